"""What the format outbox makes of rows, and what the commands do for such a sink."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import ledger
import pytest
from api import flat_config, serve
from copies import BACKFILL, ask, finish, serve_bank
from kafka_sink import KafkaSink
from sinks import FileSink, json_lines
from spanner_emulator import delete, insert, update
from truth import utc

pytestmark = pytest.mark.slow

LEDGER = {"workload": "ledger", "backlog": 400, "rate": 0}
TABLE = (
    "CREATE TABLE `Outbox` (`Id` INT64, `AggregateType` STRING(MAX), `AggregateId` STRING(MAX), "
    "`Payload` STRING(MAX), `Note` STRING(MAX)) PRIMARY KEY (`Id`)"
)


def outbox_sink(broker, **settings):
    bus = KafkaSink(broker, format="outbox", partitions=1, tables=["Outbox"])
    bus.settings |= {"topic": bus.name + ".{route}"} | settings
    return bus


def event(number, route="a", key="k", payload="p", **more):
    row = {"AggregateType": route, "AggregateId": key, "Payload": payload}
    return insert("Outbox", Id=number, **row | more)


def parts(bus):
    """The key and the value of each message, by its header id."""

    def decoded(text):
        return None if text is None else base64.b64decode(text)

    messages = bus.broker.read(bus.topics, "settled")
    found = {m["headers"]["id"]: (decoded(m["key_bytes"]), decoded(m["value"])) for m in messages}
    assert len(found) == len(messages)
    return found


def ids(bus):
    return sorted(message["headers"]["id"] for message in bus.messages())


def ids_inserted(truth):
    return sorted(row["id"] for row in ledger.outbox_events(truth))


def ids_left(truth):
    deletes = [c for c in truth if (c["table"], c["mod_type"]) == ("Outbox", "DELETE")]
    return sorted(set(ids_inserted(truth)) - {change["keys"]["id"] for change in deletes})


def letters(site):
    return json_lines(site.spanline("dead-letters", "list", site.config, "--json").wait().output)


def resend(site):
    return site.spanline("dead-letters", "replay", site.config)


@pytest.fixture
def outbox(spanner):
    spanner.ddl(TABLE)
    spanner.create_stream(None)
    return spanner


in_googlesql = pytest.mark.parametrize("dialect", ["googlesql"])


# Rows ---------------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "capture", ["OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW", "NEW_ROW_AND_OLD_VALUES"]
)
def test_each_insert_is_an_event_in_its_aggregates_order(site, broker, dialect, capture):
    simulator = site.simulate(**LEDGER, dialect=dialect, capture=capture, repartition_every=100)
    bus, truth = outbox_sink(broker), simulator.truth()
    site.drain(simulator, bus)
    rows = {row["id"]: row for row in ledger.outbox_events(truth)}
    messages = bus.messages()
    assert any(c["table"].lower() == "outbox" and c["mod_type"] == "DELETE" for c in truth)
    assert sorted(m["headers"]["id"] for m in messages) == sorted(rows)
    sent = [rows[m["headers"]["id"]] for m in messages]
    assert [(m["topic"], m["key"], m["value"].decode()) for m in messages] == [
        (f"{bus.name}.{row['aggregatetype']}", row["aggregateid"], row["payload"]) for row in sent
    ]
    for numbers in ledger.sequences(sent).values():
        assert numbers == list(range(1, len(numbers) + 1))


# A type, a value, and its bytes in an event.
TYPED = [
    ("BOOL", True, b"true"),
    ("INT64", -(2**63), b"-9223372036854775808"),
    ("FLOAT32", 0.10000000149011612, b"0.1"),
    ("FLOAT64", 1500.0, b"1500"),
    ("NUMERIC", Decimal("0.000000001"), b"0.000000001"),
    ("STRING(MAX)", 'é "\\\n😀', 'é "\\\n😀'.encode()),
    ("BYTES(MAX)", b"\0\xff\n", b"\0\xff\n"),
    ("DATE", date(2026, 1, 2), b"2026-01-02"),
    ("TIMESTAMP", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), b"2026-01-02T03:04:05Z"),
    ("JSON", '["é"]', '["é"]'.encode()),
    ("ARRAY<INT64>", [1, -2], b"[1,-2]"),
    ("ARRAY<STRING(MAX)>", ["a", ""], b'["a",""]'),
]


def test_every_type_has_the_same_bytes_in_a_change_and_in_a_snapshot(site, broker, spanner):
    tables = {f"T{n}": typed for n, typed in enumerate(TYPED)}
    columns = "`id` STRING(MAX), `aggregatetype` STRING(MAX), `v`"
    spanner.ddl(
        *(f"CREATE TABLE `{n}` ({columns} {t[0]}) PRIMARY KEY (`id`)" for n, t in tables.items())
    )
    spanner.create_stream(None)
    spanner.commit(
        *(insert(name, id=name, aggregatetype="a", v=typed[1]) for name, typed in tables.items()),
        *(insert(name, id=f"null {name}", aggregatetype="a") for name in tables),
    )
    for name, bounds in {"changes": {}, "rows": {"start": "snapshot", "end": "snapshot"}}.items():
        bus = outbox_sink(
            broker, tables=None, outbox={"key": "v", "payload": "v", "headers": ["v"]}
        )
        site.drain(spanner, bus, name=name, **bounds)
        expected = {table: typed[2] for table, typed in tables.items()}
        expected |= {f"null {table}": None for table in tables}
        assert parts(bus) == {id_: (value, value) for id_, value in expected.items()}
        assert {m["headers"]["id"]: m["headers"]["v"] for m in bus.messages()} == {
            id_: value and value.decode(errors="replace") for id_, value in expected.items()
        }


def test_an_update_and_a_null_route_follow_on_error(site, broker, outbox):
    outbox.commit(event(1), event(2, payload=""))
    outbox.commit(update("Outbox", Id=1, Payload="q"))
    unrouted = outbox.commit(event(3, route=None))
    outbox.commit(delete("Outbox", 1), event(4))
    bus = outbox_sink(broker)
    assert 'set operations = ["INSERT"]' in site.start_bounded(outbox, bus).failure()
    bus.settings["operations"] = ["INSERT"]
    message = site.start_bounded(outbox, bus).failure()
    assert "outbox.route names is NULL" in message and 'on_error = "dead-letter"' in message

    bus.settings["on_error"] = "dead-letter"
    site.drain(outbox, bus)
    assert parts(bus) == {"1": (b"k", b"p"), "2": (b"k", b""), "4": (b"k", b"p")}
    assert [letter["key"] for letter in letters(site)] == ['{"Id":"3"}']
    kept = resend(site)
    assert "1 dead letters are left" in kept.failure() and "is no event, so it is kept" in kept.log

    bus.settings["outbox"] = {"route": "AggregateId"}
    site.configure(outbox, bus)
    site.spanline("replay", site.config, "--from", unrouted, "--to", unrouted).wait()
    assert ids(bus) == ["1", "2", "3", "4"]


@in_googlesql
def test_hidden_columns_reach_no_topic_reason_or_letter(site, broker, outbox):
    secrets = {"route": "marker route", "key": "marker key", "Note": "marker note"}
    outbox.commit(event(1, **secrets), event(2, payload="x" * 2000, **secrets))
    outbox.commit(update("Outbox", Id=1, AggregateId="marker 2", Note="marker 3"))
    masks = ["AggregateType=constant:all", "AggregateId=hash"]
    hiding = {"mask_columns": masks, "mask_key": "k" * 16, "exclude_columns": ["Note"]}
    bus = outbox_sink(broker, on_error="dead-letter", outbox={"headers": ["AggregateId"]}, **hiding)
    broker.create(f"{bus.name}.all", "max.message.bytes=1000")
    log = site.drain(outbox, bus).log
    (message,) = bus.messages()
    assert message["key"] == message["headers"]["AggregateId"] and len(letters(site)) == 2
    stored = b"".join(p.read_bytes() for p in site.state_dir.rglob("*") if p.is_file())
    for seen in (stored.decode("latin-1"), log, repr(message)):
        assert "marker" not in seen and b"marker".hex() not in seen

    bus.settings["outbox"] = {"headers": ["Note"]}
    site.configure(outbox, bus)
    assert "withholds column Outbox.Note" in site.check().wait(1).output


def test_a_table_that_is_no_outbox_is_named_before_anything_runs(site, broker):
    simulator, bus = site.simulate(**LEDGER), outbox_sink(broker, tables=None)
    site.configure(simulator, bus)
    problem = "outbox.route: table Accounts comes without a column aggregatetype"
    assert problem in site.check().wait(1).output
    assert problem in site.run().failure()
    assert not broker.topics(bus.topics)


@in_googlesql
def test_a_column_may_be_added_and_dropped_while_it_runs(site, broker, outbox):
    bus = outbox_sink(broker, outbox={"headers": ["Note"]})
    outbox.commit(event(1))
    worker = site.start(outbox, bus)
    bus.wait_for(worker, 1)
    outbox.ddl("ALTER TABLE `Outbox` ADD COLUMN `Trace` STRING(MAX)")
    outbox.commit(event(2, Trace="t"))
    bus.wait_for(worker, 2)
    outbox.ddl("ALTER TABLE `Outbox` DROP COLUMN `Note`")
    outbox.commit(event(3, Trace="t"))
    assert "outbox.headers: table Outbox comes without a column Note" in worker.failure()

    bus.settings["outbox"] = {"headers": ["Trace"]}
    site.drain(outbox, bus)
    assert [m["headers"].get("Trace") for m in bus.messages()] == [None, None, "t"]


# Rows that are read from the table ----------------------------------------------------------------


def test_a_later_sink_is_backfilled_only_when_asked(site, broker):
    simulator, first, later = site.simulate(**LEDGER), outbox_sink(broker), outbox_sink(broker)
    finish(serve_bank(site, simulator, first, start="snapshot"), simulator, "snapshot")
    assert ids(first) == ids_left(simulator.truth()) != []

    api = serve_bank(site, simulator, first, later, start="snapshot")
    api.worker.wait_for_log(f"spanline connectors backfill bank --sinks {later.name}")
    assert api.get(BACKFILL)["kind"] == "snapshot" and ids(later) == []
    ask(api, sinks=[later.name])
    finish(api, simulator)
    assert ids(later) == ids(first) == ids_left(simulator.truth())


def test_an_event_that_comes_and_goes_during_a_snapshot_is_sent(site, broker):
    past = utc(datetime.now(UTC), hours=-2)
    simulator = site.simulate(**LEDGER | {"rate": 1}, live_changes=3000, throttle_rows=1, now=past)
    bus = outbox_sink(broker)
    serve_bank(site, simulator, bus, start="snapshot").worker.stop()
    earlier = set(ids_inserted(simulator.truth()))
    simulator.restart(now=None, throttle_rows=None)
    finish(serve_bank(site, simulator, bus, start="snapshot"), simulator, "snapshot")
    later = set(ids_inserted(simulator.truth())) - earlier
    assert later - set(ids_left(simulator.truth())) and later <= set(ids(bus))


@in_googlesql
def test_a_querys_rows_are_events(site, broker, outbox):
    outbox.commit(event(1), event(2, key=None, payload=""))
    bus = outbox_sink(broker)
    source = {"type": "spanner-query", "stream": None, "start": None, "heartbeat": None}
    site.start(
        outbox, bus, **source, query="SELECT * FROM Outbox", table="Outbox", key=["Id"]
    ).wait()
    assert parts(bus) == {"1": (b"k", b"p"), "2": (None, b"")}


# Commands -----------------------------------------------------------------------------------------


def test_the_commands_answer_for_such_a_sink(site, broker):
    simulator, bus = site.simulate(**LEDGER), outbox_sink(broker)
    site.drain(simulator, bus)
    assert "so it has no schema" in site.spanline("schema", site.config).failure()
    refused = site.spanline("verify", site.config)
    refused.process.wait()
    assert refused.process.returncode != 0
    assert "does not hold a table's rows" in refused.output + refused.log
    interval = "--from", simulator.first_commit, "--to", simulator.last_commit
    site.spanline("replay", site.config, *interval).wait()
    assert ids(bus) == sorted(2 * ids_inserted(simulator.truth()))


def test_the_preview_names_a_setting_that_cannot_work(site, broker):
    config, api = flat_config(site.simulate(**LEDGER), bus := outbox_sink(broker)), serve(site)
    path, sink = "/spanline/connectors/bank/preview", f"sinks.{bus.name}."
    assert api.expect(200, "POST", path, config | {sink + "outbox.key": "type"})["changes"]
    for setting, value, reason in [
        ("encoding", "json", "sends its columns as they are"),
        ("outbox.headers", "id", "the name id is taken"),
        ("outbox.headers", "a=", "write item 1 as"),
        ("outbox.expand_json", "true", "no effect unless outbox.value_converter"),
        ("outbox.expand_keeps", "nulls", "no effect without outbox.expand_json"),
        ("outbox.envelope", "type", "it needs outbox.value_converter"),
    ]:
        assert reason in api.refusal(400, "POST", path, config | {sink + setting: value})


def test_a_sink_without_topics_is_refused(site):
    files = FileSink(site.directory, format="outbox", encoding=None)
    assert "needs a sink with topics" in site.start(site.simulate(**LEDGER), files).failure(2)


# Dead letters -------------------------------------------------------------------------------------


@in_googlesql
def test_a_resent_event_is_what_it_would_have_been(site, broker, outbox):
    outbox.commit(event(1), event(2, "b", None, None), event(3, "b", "", "", Note=""))
    outbox.commit(event(4, "b", Note="é\0"))
    settings = {"outbox": {"headers": ["Note"]}, "on_error": "dead-letter"}
    direct, late = outbox_sink(broker, **settings), outbox_sink(broker, **settings, max_routes=1)
    site.drain(outbox, direct, late)
    kept = letters(site)
    with open(kept[0]["path"], "rb") as file:
        header = json.loads(file.readline())
    assert len(kept) == 3 and (header["route"], header["format_key"]) == ("b", None)
    assert header["headers"] == [{"name": "id", "value": "32"}, {"name": "Note", "value": None}]
    assert (header["transaction_index"], header["transaction_count"]) == (1, 3)

    as_mods = KafkaSink(broker, name=late.name, encoding="json")
    site.configure(outbox, as_mods)
    assert "is an event of an outbox" in resend(site).failure()

    late.settings["max_routes"] = 2
    site.configure(outbox, late)
    resend(site).wait()
    ours, theirs = (
        sorted(
            (m | {"topic": m["topic"][-1], "offset": 0} for m in bus.messages()),
            key=lambda message: message["headers"]["id"],
        )
        for bus in (late, direct)
    )
    assert ours == theirs and len(ours) == 4 and letters(site) == []


def test_a_topic_without_a_route_needs_no_column_for_one(site, broker):
    simulator, bus = site.simulate(**LEDGER), outbox_sink(broker)
    bus.settings |= {"topic": bus.name + ".events", "outbox": {"route": "absent"}}
    assert 'or "", if topic has no {route}' in site.start(simulator, bus).failure()
    bus.settings["outbox"] = {"route": ""}
    site.drain(simulator, bus)
    assert ids(bus) == ids_inserted(simulator.truth())


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"operations": ["UPDATE"]}, "only an INSERT"), ({"outbox": {"key": ""}}, "name a column")],
)
def test_settings_that_would_give_no_event_are_refused(site, broker, settings, words):
    site.configure(site.simulate(**LEDGER), outbox_sink(broker, **settings))
    assert words in site.check().failure(2)
