"""`spanline verify --repair` with a real worker."""

import json

import pytest
from api import LOOPBACK, Api
from kafka_sink import KafkaSink
from sinks import FileSink
from test_verify_kafka import COMPACTED, produce
from typed import WHOLE
from verifying import await_position, damage_mods, differences, total, verify


def start(site, simulator, sink):
    api = Api(site.start(simulator, sink, worker={"listen": LOOPBACK}))
    await_position(site, api.worker, simulator.started_at)
    return api


def test_a_changed_cell_a_missing_row_and_an_extra_row_are_repaired(site, tmp_path, dialect):
    simulator = site.simulate(dialect=dialect, workload="uniform", backlog=200, rate=20)
    lake = FileSink(tmp_path, roll_interval="1h")
    site.drain(simulator, lake, end=simulator.started_at)
    made = damage_mods(lake.files()[0], "Email" if dialect == "googlesql" else "email")
    api = start(site, simulator, lake)

    result = verify(site, "--repair", "--url", api.url)["lake"]
    assert differences(result) == made and result["after_repair"]["result"] == "equal"
    verify(site)
    api.worker.stop()
    last = {record["keysJson"]: record for record in lake.records()}
    assert [last[key]["modType"] for _, _, key, *_ in made] == ["DELETE", "INSERT", "INSERT"]
    assert sum(r["snapshot"] and r["modType"] == "INSERT" for r in lake.records()) == 2


def test_a_table_with_masked_keys_is_filled_again(site, tmp_path):
    simulator = site.simulate(workload="uniform", backlog=200)
    masks = {"mask_columns": ["OrderId=hash"], "mask_key": "marker-mask-key-of-some-length"}
    lake = FileSink(tmp_path, roll_interval="1h", **masks)
    site.drain(simulator, lake, end=simulator.started_at)
    lake.files()[0].unlink()
    result = verify(site, "--repair", "--url", start(site, simulator, lake).url)["lake"]
    assert total(result, "missing") == 200
    verify(site)


@pytest.mark.slow
def test_a_compacted_topic_is_repaired(site, broker):
    simulator = site.simulate(workload="uniform", backlog=30, capture=WHOLE)
    bus = KafkaSink(broker, encoding="json", tombstones=True, **COMPACTED)
    api = start(site, simulator, bus)
    changed, removed = bus.records()[:2]
    extra = '{"OrderId":"-7"}'
    damage = [
        (changed["keysJson"], json.dumps(changed | {"newValuesJson": "{}"}), {}),
        (removed["keysJson"], None, {"table": "Orders", "id": removed["id"]}),
        (extra, json.dumps(changed | {"keysJson": extra}), {}),
    ]
    produce(broker, bus.name, damage)
    assert len(differences(verify(site, "--repair", "--url", api.url)[bus.name])) == 3
    verify(site)
