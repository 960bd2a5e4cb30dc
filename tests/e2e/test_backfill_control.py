"""Asking for a backfill, by command and by API, and following it."""

import json
import re
from collections import Counter

import pytest
from api import Api, serve
from cluster import Cluster
from prometheus import Scrape
from sinks import FaultySink
from spanner_emulator import insert
from test_snapshot import rows_at
from truth import utc
from worker import TEST_PLUGINS, connector

ROUTE = "/spanline/connectors/bank/backfill"
TABLES = ["Accounts", "Samples", "Transfers", "audit.Events"]
# Reads of Transfers are refused until the simulator restarts without it. The others finish.
NO_TRANSFERS = "kind=unavailable,table=Transfers,times=0"


def rows_now(simulator, *tables):
    rows = rows_at(simulator.truth(), "9999")
    return sorted(row for row in rows if row[0] in (tables or TABLES))


def rows_sent(sink):
    return sorted((r["tableName"], r["keysJson"]) for r in sink.records() if r["snapshot"])


class Bank:
    """A worker whose connector has none of the rows that the database had as it started."""

    def __init__(self, site, *sinks, simulated=None, **source):
        self.site = site
        self.simulator = site.simulate(**{"backlog": 300} | (simulated or {}))
        self.sinks = sinks or [FaultySink(site.directory, "lake")]
        self.sink = self.sinks[0]
        self.api = serve(
            site, [connector(self.simulator, *self.sinks, **{"start": "now"} | source)]
        )
        self.wait_for(lambda detail: detail["activity"] in ("idle", "flowing"), "a start")

    def command(self, *arguments, **options):
        return self.site.spanline("connectors", *arguments, "--url", self.api.url, **options)

    def backfill(self, *flags, **options):
        return self.command("backfill", "bank", *flags, **options)

    def wait_for(self, condition, what):
        return self.api.worker.wait_until(lambda: condition(d := self.api.detail()) and d, what)

    def wait_for_progress(self, **wanted):
        def fits(detail):
            return wanted.items() <= (detail["backfill"] or {}).items()

        return self.wait_for(fits, f"a backfill with {wanted}")["backfill"]

    def wait_until_only_transfers_is_left(self):
        tables = {"total": 4, "running": 1, "done": 3, "cancelled": 0, "dropped": 0}
        return self.wait_for_progress(tables=tables, table="Transfers")

    def restart(self):
        self.api.worker.kill()
        self.api = Api(self.site.run())


def test_the_command_says_what_it_asked_for_and_the_status_what_came_of_it(site):
    lake, other = FaultySink(site.directory, "lake"), FaultySink(site.directory, "other")
    bank = Bank(site, lake, other)
    assert bank.api.detail()["backfill"] is None
    nothing = {"state": "none", "kind": None, "consistent_at": None, "request": None, "sinks": []}
    assert bank.api.get(ROUTE) == nothing

    assert bank.backfill("--tables=accounts,audit.*,Accounts", "--sinks=lake").wait().output == (
        "bank will send the rows of tables Accounts, audit.Events to sink lake.\n"
        "`spanline connectors status bank` shows how far it is.\n"
    )
    progress = bank.wait_for_progress(state="done")
    expected = rows_now(bank.simulator, "Accounts", "audit.Events")
    assert rows_sent(lake) == expected and not other.records()
    assert utc(progress["consistent_at"]) >= max(r["commitTimestamp"] for r in lake.records())
    assert progress["text"] == (
        f"backfill done: 2 of 2 tables done, {len(expected)} rows sent; "
        f"consistent from {progress['consistent_at']}"
    )
    shown = bank.command("status", "bank").wait().output
    assert progress["text"] in shown
    for table, count in Counter(table for table, _ in expected).items():
        assert re.search(rf"lake +{table} +done +{count}\n", shown)
    status = json.loads(bank.command("status", "bank", "--json").wait().output)
    assert status["backfill"]["sinks"] == bank.api.get(ROUTE)["sinks"]
    assert "backfill" not in bank.command("list").wait().output

    metrics = Scrape(bank.api.url)
    assert metrics.value("spanline_backfill_rows") == len(expected)
    assert metrics.value("spanline_backfill_tables", state="done") == 2
    assert not any(metrics.by("kind", "spanline_backfill_running").values())
    assert metrics.value("spanline_backfill_consistent_timestamp_seconds") > 1e9


def test_wait_ends_once_the_rows_are_in_the_sinks(site):
    bank = Bank(site, simulated={"throttle_rows": 200})
    waited = bank.backfill("--wait", terminal=["stderr"]).wait()
    assert rows_sent(bank.sink) == rows_now(bank.simulator)
    assert waited.output.startswith("bank will send the rows of every table to sink lake.\n")
    assert "The rows in sink lake are consistent from 2" in waited.output
    assert re.search(r"backfill running: \d of 4 tables done", waited.log)
    report = json.loads(bank.backfill("--wait", "--json", "--tables=Samples").wait().output)
    assert (report["state"], report["request"]["tables"]) == ("done", ["Samples"])


def test_a_request_that_makes_no_sense_is_refused_and_changes_nothing(site):
    lake = FaultySink(site.directory, "lake", exclude_tables=["Samples"])
    bank = Bank(site, lake)
    for flags, words in [
        (["--tables=Acounts"], 'no table "Acounts"; did you mean "Accounts"?'),
        (["--tables=Accounts,x*"], 'no table "x*"'),
        (["--tables=/(/"], '"/(/": the regular expression is not valid'),
        (["--tables=Samples"], "takes the rows of Samples; see their tables, exclude_tables"),
        (["--tables=Sam*"], "takes the rows of Sam*"),
        (["--sinks=lak"], 'no sink "lak"; did you mean "lake"?'),
        (["--tables="], "one or more names"),
        (["--sinks=,"], "one or more names"),
        (["--cancel", "--sinks=lake"], "leave out --tables and --sinks"),
    ]:
        assert words in bank.backfill(*flags).failure(2), flags
    for body, words in [
        (b"{", "not valid JSON"),
        ([], "send an object"),
        ({"table": ["Accounts"]}, '"table" is not known'),
        ({"tables": "Accounts"}, "must be a list"),
        ({"tables": None}, "must be a list"),
        ({"sinks": [1]}, "must be a list"),
        ({"tables": ["Accounts"] * 1001}, "1000 names at most"),
        ({"keys": {}}, 'send "keys"'),
        ({"keys": {"Accounts": []}, "tables": ["Accounts"]}, 'in place of "tables"'),
    ]:
        assert words in bank.api.refusal(400, "POST", ROUTE, body), body
    assert bank.backfill("--cancel").failure() == "no backfill is running"
    for method in "GET", "POST", "DELETE":
        assert "not found" in bank.api.refusal(404, method, ROUTE.replace("bank", "bonk"))
    assert bank.api.get(ROUTE)["request"] is None
    assert bank.api.worker.log.count("starting at") == 1 and "going on" not in bank.api.worker.log


def test_a_second_request_is_refused_and_its_advice_cancels_the_first(site):
    lake, other = FaultySink(site.directory, "lake"), FaultySink(site.directory, "other")
    bank = Bank(site, lake, other, simulated={"faults": [NO_TRANSFERS]})
    first = bank.backfill("--wait", "--sinks=lake")
    progress = bank.wait_until_only_transfers_is_left()
    assert (progress["state"], progress["consistent_at"]) == ("running", None)
    assert Scrape(bank.api.url).value("spanline_backfill_running", kind="backfill") == 1
    assert "bank: backfill running: 3 of 4 tables done" in bank.command("list").wait().output

    advice = re.search("`spanline connectors (.*)`", bank.api.refusal(409, "POST", ROUTE))[1]
    assert bank.command(*advice.split(), "--wait").wait().output.endswith("is cancelled\n")
    assert first.failure() == "the backfill was cancelled"
    assert bank.wait_for_progress(state="cancelled")["consistent_at"] is None
    assert re.search(
        r"lake +Transfers +cancelled +0\n", bank.command("status", "bank").wait().output
    )
    assert "bank: backfill cancelled" in site.spanline("top", "--url", bank.api.url).wait().output

    # What another sink went without is no part of this result.
    bank.backfill("--wait", "--sinks=other", "--tables=Accounts").wait()
    assert rows_sent(other) == rows_now(bank.simulator, "Accounts")


def test_a_table_that_goes_half_way_fails_the_wait_and_shows(site):
    bank = Bank(site, simulated={"faults": [NO_TRANSFERS]})
    waiting = bank.backfill("--wait")
    bank.wait_until_only_transfers_is_left()
    bank.simulator.restart(watch="Accounts,Samples,audit.Events")
    # Until then, the rows are read as of a time when the stream had the table.
    bank.api.wait_for_watermark(bank.simulator.started_at)
    bank.simulator.restart(faults=[])
    assert "table Transfers was dropped" in waiting.failure()
    assert "3 of 4 tables done, 1 dropped" in bank.wait_for_progress(state="done")["text"]
    assert "1 dropped" in bank.command("list").wait().output
    assert Scrape(bank.api.url).value("spanline_backfill_tables", state="dropped") == 1


def test_a_snapshot_shows_its_progress_even_when_paused_and_admits_no_request(site):
    bank = Bank(site, simulated={"faults": [NO_TRANSFERS]}, start="snapshot")
    running = bank.wait_until_only_transfers_is_left()
    assert running["kind"] == bank.api.get(ROUTE)["kind"] == "snapshot"
    assert Scrape(bank.api.url).value("spanline_backfill_running", kind="snapshot") == 1
    assert "snapshot is still running" in bank.api.refusal(409, "POST", ROUTE)
    assert "cannot be cancelled" in bank.api.refusal(409, "DELETE", ROUTE)

    bank.api.pause()
    paused = bank.api.detail()["backfill"]
    assert (paused["rows"], paused["tables"]) == (running["rows"], running["tables"])
    assert (paused["table"], paused["waits_for"]) == (None, "the connector to run")
    bank.restart()
    bank.wait_for_progress(**paused)
    assert bank.api.detail()["retention_left_seconds"] > 0

    bank.simulator.restart(faults=[])
    bank.api.resume()
    assert bank.wait_for_progress(state="done")["rows"] == len(rows_now(bank.simulator))


def test_a_paused_connector_keeps_the_request_until_it_is_resumed(site):
    bank = Bank(site)
    bank.api.pause()
    bank.backfill("--tables=Samples").wait()
    assert bank.api.expect(202, "DELETE", ROUTE)["state"] == "cancelling"
    assert (
        "`spanline connectors resume bank`"
        in bank.backfill("--tables=Accounts", "--wait").failure()
    )
    assert "under way already" in bank.backfill().failure()
    bank.restart()
    bank.wait_for_progress(text="backfill requested; waiting for the connector to run")
    assert bank.api.get(ROUTE)["state"] == "requested" and not bank.sink.records()
    bank.api.resume()
    bank.wait_for_progress(state="done")
    assert rows_sent(bank.sink) == rows_now(bank.simulator, "Accounts")


def test_a_request_outlasts_a_kill_straight_after_the_answer_and_is_served_once(site, lake):
    bank = Bank(site, lake)
    bank.api.expect(202, "POST", ROUTE)
    bank.restart()
    bank.wait_for_progress(state="done")
    bank.restart()
    bank.api.wait_for_activity("idle")
    bank.api.worker.stop()
    assert rows_sent(lake) == rows_now(bank.simulator)


def test_connectors_that_can_have_no_backfill_say_why(site):
    simulator = site.simulate(backlog=20)
    sinks = {name: FaultySink(site.directory, name) for name in ("query", "ending", "unstarted")}
    query = {"type": "spanner-query", "database": simulator.database, "table": "Accounts"}
    query |= {"query": "SELECT AccountId FROM Accounts", "key": ["AccountId"]}
    api = serve(
        site,
        [
            {"name": "query", "source": query, "sinks": [sinks["query"].settings]},
            connector(simulator, sinks["ending"], name="ending", end=simulator.last_commit),
            connector(simulator, sinks["unstarted"], name="unstarted", stream="Mistyped"),
        ],
    )
    for name, status, words in [
        ("query", 400, "a spanner-query has no backfill"),
        ("ending", 400, "needs a connector without `end`"),
        ("unstarted", 409, "has yet to start"),
    ]:
        assert words in api.refusal(status, "POST", ROUTE.replace("bank", name))
        assert api.get(ROUTE.replace("bank", name))["state"] == "none"
        assert api.detail(name)["backfill"] is None


def test_a_table_that_the_role_cannot_read_is_refused_by_name(site):
    simulated = {"watch": "Accounts,Transfers", "grant": "Accounts"}
    bank = Bank(site, simulated=simulated, role="reader")
    for flags in [], ["--tables=Transfers"]:
        assert re.search("table Transfers.*grant SELECT", bank.backfill(*flags).failure(2))
    bank.backfill("--tables=Accounts", "--wait").wait()
    assert rows_sent(bank.sink) == rows_now(bank.simulator, "Accounts")


def test_keys_are_checked_sent_again_and_never_shown(site):
    masks = {"mask_columns": ["Transfers.Region=hash"], "mask_key": "0123456789abcdef" * 2}
    bank = Bank(site, FaultySink(site.directory, "lake", **masks))
    rows = rows_now(bank.simulator, "Accounts")[:3]
    keys = [json.loads(key) for _, key in rows]
    (column,) = keys[0]
    transfer = json.loads(rows_now(bank.simulator, "Transfers")[0][1])
    for asked, words in [
        ({"Nothing": keys}, 'no table "Nothing"'),
        ({"Accounts": []}, "a list of one or more"),
        ({"Accounts": [keys[0], {"Other": "1"}]}, "key 2 of table Accounts"),
        ({"Accounts": [{column: "one"}]}, "key 1 of table Accounts"),
        ({"Accounts": [keys[0] | {"Other": "1"}]}, "key 1 of table Accounts"),
        ({"Accounts": [{column: str(n)} for n in range(1001)]}, "1000 keys"),
        ({"Transfers": [transfer]}, 'sink "lake" masks the key of table Transfers'),
    ]:
        assert words in bank.api.refusal(400, "POST", ROUTE, {"keys": asked})

    accepted = bank.api.expect(202, "POST", ROUTE, {"keys": {"Accounts": keys}})
    assert (accepted["kind"], accepted["request"]["tables"]) == ("repair", ["Accounts"])
    assert column not in json.dumps(accepted)
    bank.wait_for_progress(kind="repair", state="done", rows=3)
    assert rows_sent(bank.sink) == rows


def test_during_an_outage_a_request_is_refused_and_holds_up_no_other_change(site):
    bank = Bank(site)
    bank.simulator.restart(faults=["kind=unavailable,method=CreateSession,times=0"])
    assert "no backfill was requested" in bank.api.refusal(503, "POST", ROUTE)

    bank.api.pause()
    bank.simulator.restart(faults=["kind=silent,method=CreateSession,times=0"])
    asking = bank.backfill()
    asking.wait_until(lambda: bank.simulator.calls("CreateSession"), "the call")
    bank.api.stop()
    assert asking.is_running
    bank.simulator.restart(faults=["kind=unavailable,method=CreateSession,times=0"])
    assert "ask again once Spanner answers" in asking.failure()
    assert bank.api.get(ROUTE)["state"] == "none"


def test_a_connector_that_is_backfilling_is_healthy(site):
    simulated = {"rows": 600, "backlog": 3000, "rate": 50, "throttle_rows": 500}
    bank = Bank(site, simulated=simulated)
    bank.backfill().wait()
    seen = []
    bank.wait_for(lambda d: seen.append(d) or d["backfill"]["state"] == "done", "the end")
    assert len({detail["backfill"]["rows"] for detail in seen}) > 2
    assert len({detail["watermark"] for detail in seen}) > 2
    assert [d for d in seen if d["severity"] != "none" or d["is_scanning"]] == []


def test_a_table_that_cannot_be_read_yet_is_named_with_the_reason(site):
    bank = Bank(site, simulated={"write_only": "Note"})
    bank.backfill("--tables=Accounts").wait()
    detail = bank.wait_for(lambda d: "Note" in (d["backfill"]["waits_for"] or ""), "the reason")
    assert detail["backfill"]["waits_for"].startswith("table Accounts: ")
    assert detail["backfill"]["text"].endswith(detail["backfill"]["waits_for"])


def test_a_one_off_copy_shows_its_progress_on_a_terminal(site, lake):
    simulator = site.simulate(backlog=300, faults=[NO_TRANSFERS])
    site.configure(simulator, lake, start="snapshot", end="snapshot")
    worker = site.run(terminal=["stderr"])
    worker.wait_for_log(r"bank snapshot running: 3 of 4 tables done, \d+ rows sent")
    simulator.restart(faults=[])
    worker.wait()
    assert rows_sent(lake) == rows_now(simulator)


@pytest.mark.emulator
def test_the_command_on_the_emulator(site, spanner):
    spanner.ddl("CREATE TABLE `Items` (`Id` INT64, `Size` INT64) PRIMARY KEY (`Id`)")
    spanner.commit(*(insert("Items", Id=n, Size=n) for n in range(220)))
    spanner.create_stream()
    sink = FaultySink(site.directory)
    api = serve(site, [connector(spanner, sink, start="now")])
    api.wait_for_activity("idle")
    command = ["connectors", "backfill", "bank", "--url", api.url, "--wait"]
    assert "did you mean" in site.spanline(*command, "--tables=itens").failure(2)
    assert re.search("done +220\n", site.spanline(*command, "--tables=items").wait().output)
    assert len(set(rows_sent(sink))) == len(sink.records()) == 220


@pytest.mark.slow
def test_any_worker_of_a_cluster_takes_a_request_and_shows_its_progress(site, broker):
    simulator = site.simulate(backlog=300, partitions=8)
    sink = FaultySink(site.directory, "lake")
    settings = connector(simulator, sink, start="now") | {"tasks": 2}
    cluster = Cluster(site, broker, [settings], plugin_path=[TEST_PLUGINS])
    cluster.add(2)
    without_task_0 = cluster.settle(2)["bank", 1]
    site.spanline("connectors", "backfill", "bank", "--wait", "--url", without_task_0.url).wait()
    expected = rows_now(simulator)
    assert rows_sent(sink) == expected
    wanted = {"state": "done", "rows": len(expected)}.items()
    for api in cluster.members:
        api.worker.wait_until(lambda a=api: wanted <= a.detail()["backfill"].items(), "the end")
    cluster.stop_all()
