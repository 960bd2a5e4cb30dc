"""A key column that a sink hashes is in no stored position, export or offset."""

import base64
import hmac
import json
import re

import pytest
from api import LOOPBACK, Api
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from kafka_sink import KafkaSink
from sinks import FileSink, JournalSink
from test_query import following, query, tickets
from test_routing import KEY, hashed

OTHER_KEY = KEY[::-1]


def stored(site):
    return b"".join(path.read_bytes() for path in site.state_dir.glob("state.db*"))


def exported_entries(site):
    """An export stops the connector, so it is imported again."""
    export = site.directory / "export.json"
    export.write_text(site.spanline("state", "export", site.config, "bank").wait().output)
    site.spanline("state", "import", site.config, export).wait()
    [task] = json.loads(export.read_text())["tasks"]
    return {key: base64.b64decode(value) for key, value in task["sinks"][0]["entries"].items()}


def exported(site):
    return b"".join(key.encode() + value for key, value in exported_entries(site).items())


def half_snapshot(site, sink):
    """Kills a worker while it reads Transfers, whose key starts with Region."""
    # The first range has 256 rows, and the scan that cuts the next one never ends.
    stall = "kind=silent,table=Transfers,after=280,times=0"
    simulator = site.simulate(rows=2000, backlog=8000, rate=0, faults=[stall])
    sink.settings["tables"] = ["Transfers"]
    worker = site.start(simulator, sink, start="snapshot")
    worker.wait_for_records(sink, 30)
    worker.kill()
    assert "stream follows" not in worker.log
    simulator.restart(faults=[])
    return simulator


def finish_snapshot(site, simulator, sink):
    worker = site.start(simulator, sink, start="snapshot")
    worker.wait_for_log("stream follows")
    worker.stop()
    last = {json.dumps(c["keys"]): c for c in simulator.truth() if c["table"] == "Transfers"}
    keys = [mod["keysJson"] for mod in sink.records()]
    assert len(keys) == len(set(keys)) == sum(c["mod_type"] != "DELETE" for c in last.values())


@pytest.mark.parametrize("is_hashed", [True, False])
def test_a_snapshots_position_shows_no_hashed_key(site, broker, is_hashed):
    column = "Region" if is_hashed else "Memo"
    bus = KafkaSink(broker, mask_columns=[f"Transfers.{column}=hash"], mask_key=KEY)
    simulator = half_snapshot(site, bus)
    in_store, in_export = stored(site), exported(site)
    topic = b"".join(base64.b64decode(m["value"] or "") for m in broker.read(bus.checkpoints))
    for place in in_store, in_export, topic:
        assert b"copy/Transfers" in place or place is topic
        assert bool(re.search(b"americas|apac|emea", place)) != is_hashed
    finish_snapshot(site, simulator, bus)


def test_a_sealed_position_needs_its_key_only_until_the_snapshot_is_done(site, tmp_path):
    sink = JournalSink(tmp_path, mask_columns=["Region=hash"], mask_key=KEY)
    simulator = half_snapshot(site, sink)
    sink.settings["mask_key"] = OTHER_KEY
    message = site.start(simulator, sink, start="snapshot").failure()
    assert "sealed with a mask_key which no sink has now" in message
    assert "sealed" in site.check().wait(1).output

    sink.settings["mask_key"] = KEY
    finish_snapshot(site, simulator, sink)
    sink.settings["mask_key"] = OTHER_KEY
    site.configure(simulator, sink, start="snapshot")
    site.check().wait()


def test_a_querys_shards_and_last_keys_are_sealed(site, tmp_path):
    simulator = tickets(site, 3000, throttle_rows=1500)
    sink = JournalSink(tmp_path, mask_columns=["TicketId=hash"], mask_key=KEY)
    sql = "SELECT CAST(TicketId + 77770000 AS INT64) AS TicketId, Status FROM Tickets"
    source = query(query=sql, shards=3)
    settings = {"listen": LOOPBACK, "log_level": "debug"}
    api = Api(site.start(simulator, sink, worker=settings, **source))
    api.worker.wait_for_records(sink, 300)
    offsets = api.get("/connectors/bank/offsets")["offsets"]
    shown = json.dumps([offsets, api.detail()])
    api.worker.kill()
    assert len(offsets) == 3 and len(sink.records()) < 3000
    for place in stored(site), exported(site), (shown + api.worker.log).encode():
        assert not re.search(rb"\b7777\d{4}\b", place)

    simulator.restart(throttle_rows=None)
    site.run().wait()
    ids = sorted(json.loads(mod["keysJson"])["TicketId"] for mod in sink.records())
    assert ids == sorted(hashed(str(77770001 + n)) for n in range(3000))


def test_the_rows_passed_at_a_bookmark_are_sealed_and_still_not_repeated(site, tmp_path):
    simulator = tickets(site, 2500)
    sink = JournalSink(tmp_path, mask_key=KEY)
    site.start(simulator, sink, **following("Batch")).wait()
    identity = exported_entries(site)["passed/0/query//"][:16]
    assert identity in exported(site)

    sink.settings["mask_columns"] = ["TicketId=hash"]
    for _ in range(2):
        site.start(simulator, sink, **following("Batch")).wait()
        assert identity not in exported(site) and len(sink.records()) == 2500

    # The stored form is frozen, so another library must be able to open it.
    keys = hmac.digest(b"spanline checkpoint seal", KEY.encode(), "sha512")
    token = base64.b64encode(AESSIV(keys[:32]).encrypt(b"query//", [b"", b"\0"])).decode()
    sealed = exported_entries(site)[f"passed/0/sealed/{token}"][:16]
    assert Cipher(algorithms.AES(keys[32:48]), modes.ECB()).decryptor().update(sealed) == identity


def test_a_position_whose_key_is_lost_can_be_reset(site, tmp_path):
    simulator = tickets(site, 20)
    sink = JournalSink(tmp_path, mask_columns=["TicketId=hash"], mask_key=KEY)
    site.start(simulator, sink, **following("UpdatedAt")).wait()
    sink.settings["mask_key"] = OTHER_KEY
    source = following("UpdatedAt", poll_interval="1h")
    api = Api(site.start(simulator, sink, worker={"listen": LOOPBACK}, **source))
    api.worker.wait_for_log("reset the connector's offsets")
    api.stop()
    api.expect(200, "DELETE", "/connectors/bank/offsets")
    api.resume()
    api.worker.wait_for_records(sink, 40)


@pytest.mark.parametrize(
    "settings",
    [
        {"mask_columns": ["UpdatedAt=null"]},
        {"exclude_columns": ["Tickets.Updated*"]},
        {"include_columns": ["Status"]},
    ],
)
def test_the_bookmark_is_in_every_id_so_it_cannot_be_hidden(site, tmp_path, settings):
    sink = FileSink(tmp_path, **settings)
    message = site.start(tickets(site, 20), sink, **following("UpdatedAt")).failure()
    assert "column UpdatedAt is part of every record's id" in message
