"""The BigQuery sink creates, checks and widens tables, and never replaces one."""

import copy
import re

import pytest
from bigquery_faults import Refusal
from bigquery_rest import RestServer
from bigquery_script import MODES, History
from bigquery_sink import KEY, BigQuerySink, assert_delivered
from grpc import StatusCode
from test_bigquery import both_modes, cells_of
from typed import WHOLE

ID = {"name": "AccountId", "type": "INT64"}


@pytest.fixture
def simulator(site):
    return site.simulate(capture=WHOLE, backlog=60, rows=16)


@pytest.fixture
def accounts(bigquery):
    return BigQuerySink(bigquery, tables=["Accounts"])


def assert_accounts(sink, simulator):
    assert_delivered(sink, [c for c in simulator.truth() if c["table"] == "Accounts"])


def alter(fake, name, change):
    """Does what a user's SQL would. `change` edits the definition of a table that has no rows."""
    definition = copy.deepcopy(fake.tables[name].definition)
    change(definition)
    fake.add_table(definition)


def add_column(fake, table, name, type_):
    """To a mirror, or to a changelog's `row`."""
    with fake.lock:
        fields = copy.deepcopy(fake.tables[table].columns)
        nested = [field["fields"] for field in fields if field["name"] == "row"]
        (nested[0] if nested else fields).append({"name": name, "type": type_})
        fake.tables[table].patch({"schema": {"fields": fields}}, fake.now)


def test_tables_are_made_with_their_key_and_clustering_even_without_changes(site, bigquery):
    simulator = site.simulate(capture=WHOLE, backlog=1)
    mirror = BigQuerySink(bigquery, max_staleness="90m")
    site.drain(
        simulator, mirror, BigQuerySink(bigquery, "log", mode="changelog", table="l_{table}")
    )
    names = {"Accounts", "Transfers", "Samples", "audit_Events"}
    assert set(bigquery.tables) == names | {f"l_{name}" for name in names}
    transfers, log = bigquery.tables["Transfers"], bigquery.tables["l_Transfers"]
    assert transfers.key == ["Region", "AccountId", "TransferId"]
    assert transfers.definition["clustering"] == {"fields": transfers.key}
    assert transfers.definition["maxStaleness"] == "0-0 0 1:30:0"
    assert bigquery.tables["Samples"].key == [KEY]
    assert not log.key and log.definition["timePartitioning"]["field"] == "commit_timestamp"


def test_a_misspelt_mask_leaves_no_table_with_the_unmasked_type(site, simulator, accounts):
    accounts.settings["mask_columns"] = ["Accounts.Balanse=constant:n/a"]
    assert "matches no column" in site.start_bounded(simulator, accounts).failure()
    accounts.settings["mask_columns"] = ["Accounts.Balance=constant:n/a"]
    site.drain(simulator, accounts)
    assert {row["Balance"] for row in accounts.rows("Accounts")} == {"n/a"}


# Tables that exist


def refusal(site, simulator, sink):
    """The message, which `check` gives too. Neither changes a table."""
    earlier = len(sink.fake.requests())
    message = site.start_bounded(simulator, sink).failure()
    check = site.check().wait(1)
    assert message[-60:] in check.output + check.log
    methods = {request.method for request in sink.fake.requests()[earlier:]}
    assert methods == {"datasets.get", "tables.get"}
    return message


def test_a_users_table_keeps_its_own_columns_and_options(site, simulator, bigquery, accounts):
    columns = [
        {"name": "Mine", "type": "GEOGRAPHY", "description": "kept"},
        {"name": "accountid", "type": "INTEGER", "mode": "REQUIRED"},
        {"name": "Balance", "type": "BIGNUMERIC"},
    ]
    table = bigquery.create_table("Accounts", columns, ["accountid"], description="mine")
    before = copy.deepcopy(table.columns)
    accounts.settings["create_tables"] = False
    site.drain(simulator, accounts)
    assert table.columns[:3] == before and table.definition["description"] == "mine"
    latest = {c["keys"].get("AccountId"): c for c in simulator.truth() if c["table"] == "Accounts"}
    assert {str(row["accountid"]): row["Owner"] for row in table.rows()} == {
        key: change["after"]["Owner"] for key, change in latest.items() if change["after"]
    }


def test_a_table_without_a_key_works_after_the_advised_sql(site, simulator, bigquery, accounts):
    bigquery.create_table("Accounts", [ID])
    sql = "ALTER TABLE `demo.bank.Accounts` ADD PRIMARY KEY (`AccountId`) NOT ENFORCED"
    assert sql in refusal(site, simulator, accounts)
    key = {"primaryKey": {"columns": ["AccountId"]}}
    alter(bigquery, "Accounts", lambda table: table.update(tableConstraints=key))
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"AccountId": "INT64", "Owner": "STRING"}, ["Owner"]),
        ({"AccountId": "INT64", "Owner": "STRING"}, ["AccountId", "Owner"]),
        ({"AccountId": "STRING"}, ["AccountId"]),
        ({"Owner": "STRING"}, []),
        ([{"name": KEY, "type": "STRING", "collation": "und:ci"}], [KEY]),
    ],
    ids=["another", "longer", "retyped", "absent", "blind to case"],
)
def test_a_table_with_another_key_must_be_dropped(
    site, simulator, bigquery, accounts, columns, key
):
    bigquery.create_table("Accounts", columns, key)
    assert "DROP TABLE `demo.bank.Accounts`" in refusal(site, simulator, accounts)
    del bigquery.tables["Accounts"]
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


def test_a_required_column_works_after_the_advised_sql(site, simulator, bigquery, accounts):
    owner = {"name": "Owner", "type": "STRING", "mode": "REQUIRED"}
    bigquery.create_table("Accounts", [ID, owner], ["AccountId"])
    assert "ALTER COLUMN `Owner` DROP NOT NULL" in refusal(site, simulator, accounts)
    alter(bigquery, "Accounts", lambda table: table["schema"]["fields"][1].pop("mode"))
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


def test_a_column_that_would_round_works_after_the_advised_sql(site, simulator, bigquery, accounts):
    balance = {"name": "Balance", "type": "NUMERIC"}
    bigquery.create_table(
        "Accounts", [ID, balance | {"precision": "10", "scale": "2"}], ["AccountId"]
    )
    message = refusal(site, simulator, accounts)
    assert "is NUMERIC(10, 2)" in message
    assert "ALTER COLUMN `Balance` SET DATA TYPE NUMERIC," in message
    alter(bigquery, "Accounts", lambda table: table["schema"].update(fields=[ID, balance]))
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


def test_a_type_that_the_sink_never_writes_is_named(site, simulator, bigquery, accounts):
    bigquery.create_table(
        "Accounts", {"AccountId": "INT64", "UpdatedAt": "DATETIME"}, ["AccountId"]
    )
    assert "`demo.bank.Accounts` is DATETIME." in refusal(site, simulator, accounts)


def test_a_view_is_refused(site, simulator, bigquery, accounts, monkeypatch):
    bigquery.create_table("Accounts", [ID], ["AccountId"])
    describe = RestServer._resource
    monkeypatch.setattr(RestServer, "_resource", lambda *given: describe(*given) | {"type": "VIEW"})
    assert "is not a table with columns" in refusal(site, simulator, accounts)


@pytest.mark.parametrize(
    ("made", "used", "words"),
    [(*MODES, "lacks the columns of a changelog"), (*reversed(MODES), 'set mode = "changelog"')],
)
def test_the_other_modes_table_is_refused(site, simulator, accounts, made, used, words):
    accounts.settings["mode"] = made
    site.drain(simulator, accounts, name="earlier")
    accounts.settings["mode"] = used
    assert words in refusal(site, simulator, accounts)
    accounts.settings["table"] = "new_{table}"
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


def test_a_renamed_source_goes_on_once_the_label_is_removed(site, bigquery):
    sink = BigQuerySink(bigquery, table="kept", tables=["future:T", "future:U"])
    history = History(site, {"Id": "INT64"})
    history.insert(Id="1")
    history.start(sink).wait()
    history.changes[0] |= {"table": "U", "keys": {"Id": "2"}}
    assert "remove the label spanline_table" in history.start(sink, name="second").failure()
    bigquery.tables["kept"].patch({"labels": {"spanline_table": None}}, bigquery.now)
    history.start(sink, name="second").wait()
    assert [row["Id"] for row in bigquery.rows("kept")] == [1, 2]


def test_a_mirror_takes_no_rows_of_another_source(site, simulator, bigquery, accounts):
    site.drain(simulator, accounts)
    other = site.simulate(capture=WHOLE, backlog=60, rows=16, stream="Other")
    message = site.start_bounded(other, accounts, name="second").failure()
    assert "remove the label spanline_source" in message
    assert_accounts(accounts, simulator)
    bigquery.tables["Accounts"].patch({"labels": {"spanline_source": None}}, bigquery.now)
    site.drain(other, accounts, name="second")


def test_a_table_that_went_between_two_runs_is_named_with_its_backfill(
    site, simulator, bigquery, accounts
):
    advice = "`spanline connectors backfill bank --tables Accounts`"
    assert advice not in site.drain(simulator, accounts).log
    assert advice not in site.run().wait().log
    del bigquery.tables["Accounts"]
    assert advice in "".join(site.run().wait().messages("warn"))


def test_without_create_tables_an_absent_one_stops_the_sink(site, simulator, accounts):
    accounts.settings["create_tables"] = False
    assert "Accounts does not exist; create it" in refusal(site, simulator, accounts)


@pytest.mark.parametrize("verb", ["create", "update"])
def test_a_missing_permission_is_named(site, simulator, bigquery, accounts, verb):
    if verb == "update":
        bigquery.create_table("Accounts", [ID], ["AccountId"])
    bigquery.denied = {f"bigquery.tables.{verb}"}
    message = site.start_bounded(simulator, accounts).failure()
    assert f"lacks the permission bigquery.tables.{verb};" in message
    bigquery.denied = set()
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


# Schema changes


def test_added_and_dropped_columns_may_alternate(site, bigquery):
    history, sinks = History(site, {}), both_modes(bigquery)
    values = {"Old": "old", "At": "2024-01-01T00:00:00.000000001Z"}
    for number, (name, code) in enumerate([("Old", "STRING"), ("At", "TIMESTAMP")] * 3):
        history.columns = {"Id": "INT64", name: code}
        history.insert(Id=str(number % 3), **{name: values[name]})
    history.start(*sinks).wait()
    for sink in sinks:
        assert_delivered(sink, history.changes)
    assert len(bigquery.requests("tables.patch")) == len(sinks)


@pytest.mark.parametrize("mode", MODES)
def test_a_retyped_column_stops_the_sink_until_the_advised_one_is_added(site, bigquery, mode):
    history, sink = History(site, {}), BigQuerySink(bigquery, mode=mode)
    for number, code in enumerate(["STRING", "BYTES", "STRING"]):
        history.columns = {"Id": "INT64", "Memo": code}
        history.insert(Id=str(number), Memo="YQ==")
    message = history.start(sink).failure()
    advice = r"ADD COLUMN (\w+) (\w+)" if mode == "upsert" else r"field row\.(\w+) of type (\w+)"
    add_column(bigquery, "T", *re.search(advice, message).groups())
    site.run().wait()
    rows = [cells_of(row) for row in sink.rows("T")]
    assert sorted((row["Id"], row["Memo"], row["Memo__bytes"]) for row in rows) == [
        (0, "YQ==", None),
        (1, None, b"a"),
        (2, "YQ==", None),
    ]


def test_a_retyped_key_gets_no_second_column_as_each_row_would_have_two_keys(site, warehouse):
    history = History(site, {"Id": "BYTES"})
    history.insert(Id="YQ==")
    history.start(warehouse).wait()
    add_column(warehouse.fake, "T", "Id__string", "STRING")
    history = History(site, {"Id": "STRING"})
    history.insert(Id="a")
    assert "DROP TABLE `demo.bank.T`" in history.start(warehouse, name="second").failure()
    del warehouse.fake.tables["T"]
    site.run().wait()
    assert_delivered(warehouse, history.changes)


# Others at work


def test_a_rival_may_create_and_widen_the_table_first(site, simulator, bigquery, accounts):
    def rival(request):
        if request.method == "tables.insert":
            bigquery.create_table("Accounts", [ID], ["AccountId"])
        elif request.method == "tables.patch" and len(bigquery.requests("tables.patch")) == 1:
            add_column(bigquery, "Accounts", "Rivals", "STRING")

    bigquery.fault = rival
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)
    assert [r.outcome for r in bigquery.requests("tables.insert")] == ["ALREADY_EXISTS"]
    assert [r.outcome for r in bigquery.requests("tables.patch")] == ["FAILED_PRECONDITION", "OK"]


def test_a_limit_on_the_rate_of_table_changes_is_waited_out(site, simulator, bigquery, accounts):
    def limit(request):
        if request.method == "tables.insert" and len(bigquery.requests("tables.insert")) == 1:
            return Refusal(StatusCode.RESOURCE_EXHAUSTED)
        return None

    bigquery.fault = limit
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)


@pytest.mark.parametrize("mode", MODES)
def test_a_table_that_is_deleted_in_use_stops_the_sink(site, simulator, bigquery, accounts, mode):
    def delete(request):
        if request.method == "AppendRows":
            bigquery.tables.pop("Accounts", None)

    accounts.settings["mode"], bigquery.fault = mode, delete
    message = site.start_bounded(simulator, accounts).failure()
    assert "was deleted while in use" in message
    assert "`spanline connectors backfill bank --tables Accounts`" in message
    assert len(bigquery.requests("tables.insert")) == 1
    bigquery.fault = None
    site.drain(simulator, accounts)
    assert_accounts(accounts, simulator)
