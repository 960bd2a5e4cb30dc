"""`spanline verify` on Kafka topics, and in a cluster."""

import json

import pytest
from api import Api
from cluster import Cluster
from confluent_kafka import Producer
from copies import ask, serve_bank, wait_for_copy, wait_for_rows
from kafka_sink import KafkaSink
from test_snapshot import rows_at
from truth import utc
from typed import WHOLE
from verifying import await_position, differences, total, verify
from worker import connector

pytestmark = pytest.mark.slow

COMPACTED = {"topic_config": ["cleanup.policy=compact"]}


def per_table(broker, **settings):
    sink = KafkaSink(broker, **{"partitions": 2, "commit_interval": "200ms"} | settings)
    sink.settings["topic"] += ".{table}"
    return sink


def produce(broker, topic, messages, **settings):
    """Each is a key, a value and headers. With a transactional.id they are aborted."""
    producer = Producer(
        {"bootstrap.servers": broker.bootstrap, "partitioner": "murmur2"} | settings
    )
    if settings:
        producer.init_transactions()
        producer.begin_transaction()
    for key, value, headers in messages:
        producer.produce(topic, value, key, headers=headers)
    assert producer.flush(30) == 0
    if settings:
        producer.abort_transaction()


def test_a_true_copy_passes_under_live_writes(site, broker, registry):
    simulator = site.simulate(capture=WHOLE, backlog=600, rate=50)
    two = {"tables": ["Accounts", "Samples"]}
    unwrap = {"format": "debezium", "unwrap": True}
    sinks = [
        KafkaSink(broker, delivery="at-least-once"),
        KafkaSink(broker, format="record"),
        per_table(broker, format="mutation", tombstones=True, **two, **COMPACTED),
        per_table(broker, format="debezium", schema_registry=registry.url, **two, **COMPACTED),
        per_table(broker, format="debezium", encoding="json", **two),
        per_table(broker, unwrap_deletes="tombstone", **unwrap, **two),
        per_table(broker, unwrap_deletes="null", encoding="json", **unwrap, **two),
    ]
    worker = site.start(simulator, *sinks, worker={"schema_path": site.directory / "schemas"})
    await_position(site, worker, simulator.started_at)
    worker.kill()
    worker = site.start(simulator, *sinks, worker={"schema_path": site.directory / "schemas"})
    await_position(site, worker, simulator.truth()[-1]["commit_timestamp"])
    site.configure(simulator, *sinks)  # So that the schemas must come from the sinks.
    for result in verify(site).values():
        assert total(result, "rows") > 20 and not total(result, "changed_since")


@pytest.mark.parametrize("policy", ["delete", "compact"])
def test_the_three_faults_are_found_and_aborted_records_do_not_count(site, broker, policy):
    simulator = site.simulate(workload="uniform", backlog=30, capture=WHOLE)
    bus = KafkaSink(broker, encoding="json", topic_config=[f"cleanup.policy={policy}"])
    site.drain(simulator, bus, end=simulator.started_at)
    changed, removed, copied = bus.records()[:3]
    table, (column, *_) = changed["tableName"], json.loads(changed["newValuesJson"])
    values = json.loads(changed["newValuesJson"]) | {column: "damaged"}
    extra = json.dumps(dict.fromkeys(json.loads(copied["keysJson"]), "-7"), separators=(",", ":"))
    damage = [
        (changed["keysJson"], json.dumps(changed | {"newValuesJson": json.dumps(values)}), {}),
        (removed["keysJson"], None, {"table": table, "id": removed["id"]}),
        (extra, json.dumps(copied | {"keysJson": extra}), {}),
    ]
    produce(broker, bus.name, damage, **{"transactional.id": f"{bus.name}-vandal"})
    verify(site)
    produce(broker, bus.name, damage)
    assert differences(verify(site, status=1)[bus.name]) == [
        ("extra", table, extra),
        ("missing", table, removed["keysJson"]),
        ("unequal", table, changed["keysJson"], column),
    ]


@pytest.mark.parametrize(("policy", "status"), [("compact", 0), ("delete", 1)])
def test_a_record_that_compaction_may_have_removed_is_no_false_alarm(site, broker, policy, status):
    """The topic gets only each key's last record, of which some are past the stored position."""
    simulator = site.simulate(capture=WHOLE, backlog=1000, rows=30)
    settings = {"encoding": "json", "tables": ["Accounts"], "delivery": "at-least-once"}
    early, late = KafkaSink(broker, **settings), KafkaSink(broker, **settings)
    site.drain(simulator, late, worker={"state_dir": site.directory / "other"})
    site.drain(simulator, early, end=simulator.truth()[700]["commit_timestamp"])

    broker.create(topic := f"{early.name}.left", f"cleanup.policy={policy}")
    last = {record["keysJson"]: record for record in late.records()}
    produce(broker, topic, [(key, json.dumps(record), {}) for key, record in last.items()])
    early.settings["topic"] = topic
    site.configure(simulator, early)
    result = verify(site, status=status)[early.name]
    assert (total(result, "changed_since") > 0) == (policy == "compact")


def test_an_old_record_that_comes_last_counts_only_where_it_replaces_the_newer(site, broker):
    simulator = site.simulate(capture=WHOLE, backlog=500, rows=20)
    settings = {"encoding": "json", "tables": ["Accounts"]}
    log, table = KafkaSink(broker, **settings), KafkaSink(broker, **settings, **COMPACTED)
    site.drain(simulator, log, table, end=simulator.started_at)
    first = log.records()[0]
    for sink in log, table:
        produce(broker, sink.name, [(first["keysJson"], json.dumps(first), {})])
    results = verify(site, status=1)
    assert not differences(results[log.name])
    assert [d[2] for d in differences(results[table.name])] == [first["keysJson"]]


def test_an_old_record_is_judged_although_it_has_replaced_a_later_one(site, broker):
    simulator = site.simulate(capture=WHOLE, backlog=500, rows=20)
    bus = KafkaSink(broker, encoding="json", tables=["Accounts"], **COMPACTED)
    site.drain(simulator, bus, end=simulator.started_at)
    first = bus.records()[0]
    soon = utc(simulator.started_at, seconds=5).replace("-", "").replace(":", "")[:15]
    later = first | {"id": soon + first["id"][15:]}
    produce(broker, bus.name, [(first["keysJson"], json.dumps(r), {}) for r in (later, first)])
    assert [d[2] for d in differences(verify(site, status=1)[bus.name])] == [first["keysJson"]]


def test_a_topic_that_the_broker_has_compacted_equals_the_database(site, broker):
    """After a backfill and a kill under live writes."""
    simulator = site.simulate(capture=WHOLE, rows=200, backlog=1000, rate=200, throttle_rows=150)
    bus = KafkaSink(broker, encoding="json", tombstones=True, tables=["Accounts"])
    eager = "cleanup.policy=compact", "segment.ms=500", "min.cleanable.dirty.ratio=0"
    broker.create(bus.name, *eager, partitions=2)
    api = serve_bank(site, simulator, bus, start="now")
    ask(api)
    wait_for_rows(api)
    api.worker.kill()
    api = Api(site.run())
    api.wait_for_state("RUNNING")
    wait_for_copy(api)
    sent = {(m["partition"], m["offset"]) for m in broker.read(bus.topics)}

    def has_lost_records_everywhere():
        kept = {(m["partition"], m["offset"]) for m in broker.read(bus.topics)}
        return {partition for partition, _ in sent - kept} == {0, 1}

    api.worker.wait_until(has_lost_records_everywhere, "the log cleaner")
    assert total(verify(site)[bus.name], "rows") > 100

    api.worker.stop()
    next_change = simulator.wait_for_truth(len(simulator.truth()) + 1)[-1]
    until = utc(next_change["commit_timestamp"], microseconds=1)
    site.drain(simulator, bus, start="now", end=until)
    last = {message["key"]: message["value"] for message in bus.messages()}
    mods = {key: json.loads(value) for key, value in last.items() if value}
    rows = {key: json.loads(key) | json.loads(mod["newValuesJson"]) for key, mod in mods.items()}
    truth = rows_at(simulator.truth(), until)
    assert rows == {key: c["after"] for (table, key), c in truth.items() if table == "Accounts"}
    result = verify(site)[bus.name]
    assert (total(result, "rows"), total(result, "changed_since")) == (len(rows), 0)


def test_a_compacted_topic_of_partial_rows_is_refused(site, broker):
    simulator, bus = site.simulate(backlog=50), KafkaSink(broker, **COMPACTED)
    site.drain(simulator, bus)
    assert "NEW_ROW_AND_OLD_VALUES" in verify(site, status=2)[bus.name]["error"]


def test_dead_letters_are_differences_and_are_pointed_out(site, broker):
    simulator = site.simulate(capture=WHOLE, backlog=600, rows=60, large_value="40KiB")
    bus = KafkaSink(broker, on_error="dead-letter", topic_config=["max.message.bytes=30000"])
    site.drain(simulator, bus, end=simulator.started_at)
    assert "dead letters" in verify(site, status=1)[bus.name]["notes"][0]


def test_a_clusters_copy_passes_with_all_its_tasks(site, broker, lake):
    simulator = site.simulate(backlog=500, rate=100, partitions=8, repartition_every=60)
    bus = KafkaSink(broker)
    lake.settings |= {"roll_interval": "1s", "commit_interval": "100ms"}
    cluster = Cluster(site, broker, [connector(simulator, lake, bus) | {"tasks": 3}])
    member = cluster.add()
    member.wait_for_watermark(simulator.wait_for_truth(600)[-1]["commit_timestamp"])
    assert all(total(r, "rows") > 100 for r in verify(site, config=cluster.config).values())
    cluster.stop_all()
    verify(site, config=cluster.config)
    for path in lake.path.glob("*/bank.lake.2.*"):
        path.unlink()
    assert verify(site, config=cluster.config, status=1)["lake"]["result"] == "different"
