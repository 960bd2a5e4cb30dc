"""How Debezium's stamps look in Kafka, and what becomes of them in a compacted topic."""

import pytest
from kafka_sink import KafkaSink
from typed import WHOLE

pytestmark = pytest.mark.slow


def test_every_partition_gets_stamps_but_for_a_compacted_topics(site, broker):
    simulator = site.simulate(backlog=100, workload="ledger", capture=WHOLE)
    settings = {"low_watermarks": True, "stamp_interval": "100ms", "tables": ["Accounts", "Vaults"]}
    bus = KafkaSink(broker, format="debezium", **settings)
    bus.settings["topic"] += ".{table}"
    broker.create(f"{bus.name}.Vaults", "cleanup.policy=compact")
    worker = site.start(simulator, bus)
    worker.wait_for_log(f"topic {bus.name}.Vaults gets no low watermark stamps, as it is compacted")
    changes = sum(change["table"] in settings["tables"] for change in simulator.truth())
    bus.wait_for(worker, changes + 6)
    worker.wait_until(lambda: sum(bool(m["key"]) for m in bus.messages()) == changes, "changes")
    assert len(worker.stop().messages("warn")) == 1

    stamps = [message for message in bus.messages() if message["key"] is None]
    assert {(m["topic"], m["partition"]) for m in stamps} == {
        (f"{bus.name}.Accounts", partition) for partition in range(3)
    }
    for stamp in stamps:
        [(name, value)] = stamp["headers"].items()
        assert (name, value[:10]) == ("spannerDataChangeRecordUid", "watermark-")
        assert stamp["value"].startswith(b"\xc3\x01")
