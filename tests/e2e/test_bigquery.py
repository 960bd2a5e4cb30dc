"""The BigQuery sink's values, keys, names, refusals, settings and `check`."""

import json

import pytest
from bigquery_fake import DATASET
from bigquery_script import MODES, History
from bigquery_sink import KEY, BigQuerySink, assert_delivered
from extremes import Extremes
from test_api_policy import Fenced
from test_dead_letters import letters, replay
from test_plugin_kit import BUNDLED, Report
from test_routing import KEY as MASK_KEY
from test_routing import hashed
from typed import WHOLE
from worker import CLOSED_PORT


def both_modes(fake, prefix="", **settings):
    return [
        BigQuerySink(fake, prefix + mode, mode=mode, table=f"{prefix}{mode}_{{table}}", **settings)
        for mode in MODES
    ]


def has_null_element(change):
    return any(isinstance(value, list) and None in value for value in change["after"].values())


# Values


def test_extreme_values_arrive_exactly_or_follow_on_error(site, bigquery, dialect):
    table = Extremes(dialect)
    history = History(site, {"Id": "INT64"} | table.types, dialect=dialect)
    for number, row in enumerate(table.rows):
        history.insert(Id=str(number), **row)
    whole = both_modes(bigquery) + both_modes(bigquery, "text", json="text")
    repeated = {"arrays": "repeated", "on_error": "dead-letter"}
    partial = both_modes(bigquery, "repeated", **repeated)
    partial += both_modes(bigquery, "texts", json="text", **repeated)
    history.start(*whole, *partial).wait()
    for sink in whole:
        assert_delivered(sink, history.changes)
    taken = [change for change in history.changes if not has_null_element(change)]
    for sink in partial:
        assert_delivered(sink, taken)
    reasons = [letter["reason"] for letter in letters(site)]
    assert len(reasons) == 3 * len(partial) and all("NULL element" in each for each in reasons)


@pytest.mark.parametrize(
    ("code", "value", "settings", "advised"),
    [
        ("ARRAY<INT64>", ["1", None], {"arrays": "repeated"}, "arrays"),
        ("JSON", '{"n":18446744073709551616}', {}, "json"),
        ("ARRAY<JSON>", ["[0.10000000000000000001]"], {"arrays": "repeated"}, "json"),
    ],
)
def test_a_value_that_would_change_stops_the_sink_and_its_letter_fits_the_advised_table(
    site, bigquery, code, value, settings, advised
):
    history = History(site, {"Id": "INT64", "V": code})
    refused, taken = history.insert(Id="1", V=value), history.insert(Id="2")
    message = history.start(BigQuerySink(bigquery, **settings)).failure()
    assert "column V" in message and f'set {advised} = "text"' in message

    sinks = both_modes(bigquery, **settings, on_error="dead-letter")
    history.start(*sinks, name="second").wait()
    for sink in sinks:
        assert_delivered(sink, [taken])
    sinks = both_modes(bigquery, **settings | {advised: "text"})
    for sink in sinks:
        sink.settings["table"] += "_new"
    history.configure(*sinks, name="second")
    site.spanline("dead-letters", "replay", site.config, "--force").wait()
    for sink in sinks:
        assert_delivered(sink, [refused])


@pytest.mark.slow
def test_an_oversized_row_is_taken_once_a_column_is_left_out(site, warehouse):
    history = History(site, {"Id": "INT64", "A": "STRING", "B": "STRING"})
    history.insert(Id="1", A="a" * 9_600_000, B="b" * 9_600_000)
    assert "exclude_columns" in history.start(warehouse).failure()
    warehouse.settings["exclude_columns"] = ["future:B"]
    history.start(warehouse).wait()
    assert [len(row["A"]) for row in warehouse.rows("T")] == [9_600_000]


def cells_of(row):
    return row.get("row", row)


def test_row_errors_become_letters_one_by_one_which_can_be_replayed(site, bigquery):
    simulator = site.simulate(capture=WHOLE, backlog=200, rows=16)
    sinks = both_modes(bigquery, on_error="dead-letter", tables=["Accounts"])
    bigquery.row_error = lambda _, row: cells_of(row)["AccountId"] % 3 == 0 and "it is unlucky"
    site.drain(simulator, *sinks)
    changes = [change for change in simulator.truth() if change["table"] == "Accounts"]
    taken = [change for change in changes if int(change["keys"]["AccountId"]) % 3]
    reasons = [letter["reason"] for letter in letters(site)]
    assert len(reasons) == 2 * (len(changes) - len(taken)) > 0
    assert all("it is unlucky" in reason for reason in reasons)
    for sink in sinks:
        assert_delivered(sink, taken)

    assert f"{len(reasons)} dead letters are left" in replay(site).failure()
    bigquery.row_error = None
    replay(site).wait()
    for sink in sinks:
        assert_delivered(sink, changes)
    assert letters(site) == []


def test_a_row_error_stops_the_sink_by_default(site, bigquery, warehouse):
    history = History(site, {"Id": "INT64"})
    history.insert(Id="1")
    bigquery.row_error = lambda *_: "it is unlucky"
    message = history.start(warehouse).failure()
    assert "it is unlucky" in message and "on_error" in message


def test_no_masked_value_reaches_bigquery_a_log_or_a_letter(site, bigquery):
    history = History(site, {"Id": "STRING", "Card": "STRING", "Pin": "JSON", "Bad": "BOOL"})
    for is_bad in False, True:
        history.insert(Id=f"secret-{is_bad}", Card="secret-card", Pin='"secret-pin"', Bad=is_bad)
    history.insert(Id="secret-gone")
    history.delete(Id="secret-gone")
    masks = ["future:T.Id=hash", "future:T.Card=constant:n/a", "future:T.Pin=null"]
    sinks = both_modes(bigquery, on_error="dead-letter", mask_columns=masks, mask_key=MASK_KEY)
    bigquery.row_error = lambda _, row: cells_of(row)["Bad"] and f"Invalid value in {row}"
    worker = history.start(*sinks).wait()
    (row,) = sinks[0].rows("T")
    assert (row["Id"], row["Card"], row["Pin"]) == (hashed("secret-False"), "n/a", None)
    assert [hashed("secret-True") in letter["reason"] for letter in letters(site)] == [True] * 2
    stored = [path.read_bytes() for path in site.state_dir.rglob("*") if path.is_file()]
    sent = [row for request in bigquery.requests("AppendRows") for row in request.rows]
    assert not any(b"secret" in each for each in [*stored, *sent, worker.log.encode()])


# Keys and names

INSTANT = "2024-01-01T00:00:00.000000"
MANY = [f"K{number}" for number in range(17)]
# By table: its key's types, and keys of which the first is deleted again.
AWKWARD_KEYS = {
    "Floats": ({"K": "FLOAT64"}, [[0.5], [0.1], [0.10000000000000002], ["NaN"], ["Infinity"]]),
    "Times": ({"K": "TIMESTAMP"}, [[f"{INSTANT}00{last}Z"] for last in (1, 2, 3)]),
    "Nulls": ({"K": "STRING", "L": "INT64"}, [[None, "0"], ["", None], ["", "0"], [None, None]]),
    "Bytes": ({"K": "BYTES"}, [["AA=="], [""], ["AAA="]]),
    "Many": (dict.fromkeys(MANY, "INT64"), [["0"] * 16 + [last] for last in "123"]),
    "Single": ({}, [[]]),
}


def test_keys_that_bigquery_cannot_hold_merge_no_rows(site, bigquery):
    history, sinks = History(site, {}), both_modes(bigquery)
    for history.table, (types, keys) in AWKWARD_KEYS.items():
        history.columns, history.key = types | {"V": "STRING"}, list(types)
        rows = [dict(zip(types, key, strict=True)) for key in keys]
        history.insert(**rows[0], V="first")
        for row in rows[1:]:
            history.insert(**row, V=json.dumps(row))
        history.delete(**rows[0])
    history.insert(V="again")
    history.start(*sinks).wait()
    for sink in sinks:
        assert_delivered(sink, history.changes)
    assert all(bigquery.tables[f"upsert_{name}"].key == [KEY] for name in AWKWARD_KEYS)


def test_a_users_own_key_refuses_only_the_rows_that_would_merge(site, bigquery):
    bigquery.create_table("T", {"At": "TIMESTAMP", "Part": "BYTES"}, key=["At", "Part"])
    history = History(site, {"At": "TIMESTAMP", "Part": "BYTES"}, key=["At", "Part"])
    taken = [history.insert(At="2024-01-01T00:00:00Z", Part=part) for part in ("", "AA==")]
    history.insert(At=f"{INSTANT}001Z", Part="")
    history.delete(At=f"{INSTANT}002Z", Part="")
    history.delete(At="2024-01-01T00:00:00Z", Part=None)
    sink = BigQuerySink(bigquery, on_error="dead-letter")
    history.start(sink).wait()
    assert_delivered(sink, taken)
    assert ["Let the sink create" in letter["reason"] for letter in letters(site)] == [True] * 3

    del bigquery.tables["T"]
    history.start(sink, name="second").wait()
    assert_delivered(sink, history.changes)


def test_awkward_and_reserved_names_are_escaped(site, bigquery):
    names = {
        "größe": "gr_xC3_xB6_xC3_x9Fe",
        "2nd": "_x32nd",
        "a b`": "a_x20b_x60",
        "_CHANGE_TYPE": "_x5FCHANGE_TYPE",
        "_partitiontime": "_x5Fpartitiontime",
        KEY: "_x5Fspanline_key",
    } | {name: name for name in ("select", "op", "row", "Columns", "Change")}
    history, sinks = History(site, dict.fromkeys(names, "STRING"), ["2nd"]), both_modes(bigquery)
    history.table = "audit.price-list"
    history.insert(**{name: name for name in names})
    history.start(*sinks).wait()
    for mode in MODES:
        (row,) = bigquery.rows(f"{mode}_audit_price_x2Dlist")
        cells = row if mode == "upsert" else row["row"]
        assert {source: cells[name] for source, name in names.items()} == {n: n for n in names}


@pytest.mark.parametrize(
    ("other", "words"),
    [("A$", "would both be A_x24"), ("é" * 40, "too long for BigQuery")],
    ids=["alike", "long"],
)
def test_a_column_whose_name_cannot_be_kept_can_be_left_out(site, warehouse, other, words):
    history = History(site, {"Id": "INT64", "A_x24": "STRING", other: "STRING"})
    history.insert(Id="1", A_x24="kept", **{other: "lost"})
    message = history.start(warehouse).failure()
    assert words in message and "exclude_columns" in message
    assert "T" not in warehouse.fake.tables
    warehouse.settings["exclude_columns"] = [f"future:T.{other}"]
    history.start(warehouse).wait()
    assert [row["A_x24"] for row in warehouse.rows("T")] == ["kept"]


def test_two_tables_never_share_one_name(site, bigquery, warehouse):
    history = History(site, {"Id": "INT64"})
    for history.table in "a.b", "a_b":
        history.insert(Id="1")
    assert "tables a.b and a_b would both go to a_b" in history.start(warehouse).failure()

    # The table's label remembers its source after a restart.
    warehouse.settings["exclude_tables"] = ["future:a.b"]
    assert "was made for another table than a_b" in history.start(warehouse).failure()
    warehouse.settings["exclude_tables"] = ["future:a_b"]
    own = BigQuerySink(bigquery, "own", table="other", tables=["future:a_b"])
    history.start(warehouse, own, name="second").wait()
    assert_delivered(warehouse, history.changes[:1])
    assert_delivered(own, history.changes[1:])


# Settings and `check`

READS = {"datasets.get", "tables.get", "tables.testIamPermissions", "GetWriteStream"}


def test_check_names_what_is_missing_and_changes_nothing(site, bigquery):
    simulator = site.simulate(capture=WHOLE)

    def check(**settings):
        site.configure(simulator, BigQuerySink(bigquery, tables=["Accounts"], **settings))
        return site.check()

    def problem(**settings):
        command = check(**settings).wait(1)
        return command.output + command.log

    assert "CREATE SCHEMA `demo.absent`" in problem(dataset="projects/demo/datasets/absent")
    assert f"table {DATASET}/tables/Accounts does not exist" in problem(create_tables=False)
    assert "bigquery.tables.create is not checked" in check().wait().log
    bigquery.create_table("Accounts", {"AccountId": "INT64"}, key=["AccountId"])
    for verb in "get", "updateData", "update":
        bigquery.denied = {f"bigquery.tables.{verb}"}
        assert f"permission bigquery.tables.{verb}; grant it roles/bigquery.dataEditor" in problem()
    bigquery.denied = {"bigquery.datasets.get", "bigquery.tables.create"}
    assert not check(create_tables=False).wait().messages("warn")
    assert {request.method for request in bigquery.requests()} == READS


def test_bad_settings_are_refused_by_name(site, bigquery):
    simulator = site.simulate(capture=WHOLE)
    for name, settings in [
        ("dataset", {"dataset": "demo.bank"}),
        ("dataset", {"dataset": f"{DATASET}/tables/T"}),
        ("table", {"table": "{schema}.{table}"}),
        ("table", {"table": ""}),
        ("mode", {"mode": "append"}),
        ("rows", {"rows": "captured"}),
        ("format", {"format": "mutation"}),
        ("max_staleness", {"max_staleness": "15m", "mode": "changelog"}),
        ("max_staleness", {"max_staleness": "15m", "create_tables": False}),
        ("skip_lost_streams", {"skip_lost_streams": True}),
        ("rest_endpoint", {"rest_endpoint": f"https://{CLOSED_PORT}"}),
    ]:
        site.configure(simulator, BigQuerySink(bigquery, **settings))
        assert f"{name}: " in site.check().wait(2).log, settings
    assert not bigquery.requests()


@pytest.mark.parametrize("unset", ["BIGQUERY_EMULATOR_HOST", "BIGQUERY_STORAGE_EMULATOR_HOST"])
def test_one_emulator_variable_alone_is_refused(site, bigquery, unset):
    sink = BigQuerySink(bigquery, endpoint=CLOSED_PORT, rest_endpoint=CLOSED_PORT)
    site.env[unset] = None
    message = site.start(site.simulate(capture=WHOLE), sink).failure()
    assert "set both BIGQUERY_EMULATOR_HOST and BIGQUERY_STORAGE_EMULATOR_HOST" in message
    assert not bigquery.requests()


def test_the_admin_api_holds_its_addresses_and_files_to_the_policy(site, bigquery):
    simulator = site.simulate(capture=WHOLE)
    fenced = Fenced(site, simulator, allowed_endpoints=[bigquery.address])

    def sink(**settings):
        settings |= {"type": "bigquery", "dataset": DATASET}
        return {f"sinks.warehouse.{name}": str(value) for name, value in settings.items()}

    for name in "endpoint", "rest_endpoint":
        fenced.assert_allowed(sink(**{name: bigquery.address}))
        fenced.assert_refused(sink(**{name: CLOSED_PORT}), "allowed_endpoints")
    for name in "ca_file", "credentials":
        fenced.assert_refused(sink(**{name: fenced.outside / "role"}), "allowed_paths")


@pytest.mark.heavy
@pytest.mark.parametrize("mode", MODES)
def test_it_passes_plugin_test(site, bigquery, mode):
    settings = f"dataset={DATASET}", f"mode={mode}"
    report = Report(site, BUNDLED / "bigquery.so", *settings)
    assert "guarantee" in report.passed
    assert ("lost-state" in report.passed) == (mode == "changelog")
