"""`spanline verify --repair` with a real worker."""

import json

import pytest
from api import LOOPBACK, Api
from copies import BACKFILL, ask, serve_bank, wait_for_copy
from kafka_sink import KafkaSink
from sinks import FileSink
from test_verify import every_format
from test_verify_kafka import COMPACTED, produce
from typed import WHOLE
from verifying import await_position, damage_mods, differences, rewrite, total, verify

MASKS = {"mask_columns": ["OrderId=hash"], "mask_key": "marker-mask-key-of-some-length"}


def start(site, simulator, *sinks):
    api = Api(site.start(simulator, *sinks, worker={"listen": LOOPBACK}))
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
    lake = FileSink(tmp_path, roll_interval="1h", **MASKS)
    site.drain(simulator, lake, end=simulator.started_at)
    lake.files()[0].unlink()
    result = verify(site, "--repair", "--url", start(site, simulator, lake).url)["lake"]
    assert total(result, "missing") == 200
    verify(site)


def test_a_key_that_another_sink_masks_is_repaired_by_its_table(site, tmp_path):
    simulator = site.simulate(workload="uniform", backlog=20)
    lake, masked = FileSink(tmp_path, roll_interval="1h"), FileSink(tmp_path, "masked", **MASKS)
    site.drain(simulator, lake, masked, end=simulator.started_at)
    rewrite(lake.files()[0], lambda records: records[1:])
    api = start(site, simulator, lake, masked)
    assert total(verify(site, "--repair", "--url", api.url)["lake"], "missing") == 1


def test_another_sinks_cancelled_backfill_does_not_fail_a_repair(site, tmp_path):
    hanging = ["kind=silent,method=StreamingRead,times=0"]
    simulator = site.simulate(workload="uniform", backlog=20, faults=hanging)
    lake, other = FileSink(tmp_path, roll_interval="1h"), FileSink(tmp_path, "other")
    site.drain(simulator, lake, other, end=simulator.started_at)
    rewrite(lake.files()[0], lambda records: records[1:])
    api = serve_bank(site, simulator, lake, other)
    ask(api, sinks=["other"])
    api.worker.wait_until(lambda: api.get(BACKFILL)["state"] == "running", "the backfill")
    api.expect(202, "DELETE", BACKFILL)
    api.worker.wait_until(lambda: api.get(BACKFILL)["state"] == "cancelled", "the cancel")
    simulator.restart(faults=[])
    result = verify(site, "--repair", "--url", api.url, "--sinks", "lake")["lake"]
    assert total(result, "missing") == 1


def test_a_repair_does_not_wait_for_a_paused_connector(site, tmp_path):
    simulator = site.simulate(workload="uniform", backlog=20)
    lake = FileSink(tmp_path, roll_interval="1h")
    site.drain(simulator, lake, end=simulator.started_at)
    damage_mods(lake.files()[0], "Email")
    api = start(site, simulator, lake)
    api.pause()
    command = "verify", site.config, "--repair", "--url", api.url
    assert "the connector is paused" in site.spanline(*command).failure()
    api.resume()
    site.spanline(*command).wait()


def test_a_key_with_other_columns_does_not_keep_the_rest_from_repair(site, tmp_path):
    """As after a table is created again with another key."""
    simulator = site.simulate(workload="uniform", backlog=20)
    lake = FileSink(tmp_path, roll_interval="1h")
    site.drain(simulator, lake, end=simulator.started_at)
    rewrite(lake.files()[0], lambda all: [all[0] | {"keysJson": '{"Old":"1"}'}, *all[1:]])
    url = start(site, simulator, lake).url
    after = verify(site, "--repair", "--url", url, status=1)["lake"]["after_repair"]
    assert differences(after) == [("extra", "Orders", '{"Old":"1"}')]
    assert "other columns" in after["notes"][0]


def test_rows_that_were_backfilled_at_the_time_of_the_comparison_count(site, tmp_path):
    """A rewind keeps the position behind the backfill, so that its time is the one compared at."""
    simulator = site.simulate(workload="uniform", backlog=20, capture=WHOLE)
    api = serve_bank(site, simulator, *every_format(tmp_path), start="now")
    ask(api)
    api.wait_for_watermark(wait_for_copy(api))
    api.stop()
    rewind = "connectors", "rewind", "bank", "--to", simulator.started_at, "--url", api.url
    site.spanline(*rewind).wait()
    assert all(total(result, "rows") == 20 for result in verify(site).values())


@pytest.mark.slow
def test_the_rows_of_another_database_in_the_topic_are_never_deleted(site, broker):
    bus = KafkaSink(broker, encoding="json")
    theirs = KafkaSink(broker, encoding="json", topic=bus.name)
    larger = site.simulate(workload="uniform", backlog=30, stream="Other")
    site.drain(larger, theirs, worker={"state_dir": site.directory / "other"})
    api = start(site, site.simulate(workload="uniform", backlog=20), bus)
    result = verify(site, "--repair", "--url", api.url, status=1)[bus.name]
    assert total(result["after_repair"], "extra") == 10
    assert "another database or stream" in result["notes"][0]
    assert all(record["modType"] == "INSERT" for record in bus.records())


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
