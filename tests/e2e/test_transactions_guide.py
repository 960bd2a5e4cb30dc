"""The guide's ledger works as it is printed."""

import json
import shlex
import sys
from base64 import b64decode

import lake_guide
import ledger
import pytest
from lake_readers import duckdb_rows, new_duckdb
from manual import code_blocks, section
from worker import Worker, environment

from simulator import REPOSITORY

pytestmark = [pytest.mark.unsanitized, pytest.mark.slow]

GUIDE = section(REPOSITORY / "docs/guide/transactions.md", "A ledger")


def simulate_as_printed(site):
    words = shlex.split(code_blocks(GUIDE, "sh")[0].split("&")[0])[1:]
    names = (word.removeprefix("--").replace("-", "_") for word in words[::2])
    return site.simulate(**dict(zip(names, words[1::2], strict=True)))


def total_in(folder):
    database = new_duckdb().execute(lake_guide.duckdb_sql(folder))
    [row] = duckdb_rows(database, lake_guide.TOTAL)
    [total] = row.values()
    return total or 0


def test_the_consumer_prints_zero_and_the_other_sinks_deliver(site, broker):
    simulator = simulate_as_printed(site)
    (config,), (script,) = code_blocks(GUIDE), code_blocks(GUIDE, "python")
    config = config.replace("worker = {", 'worker = { listen = ""; name = "guide";')
    site.config.write_text(config.replace("127.0.0.1:9092", broker.bootstrap))
    worker = site.run()
    worker.wait_until(lambda: broker.topics("books"), "the topic")

    command = [sys.executable, "-c", script.replace("127.0.0.1:9092", broker.bootstrap)]
    consumer = Worker(site.directory / "consumer", command, environment())
    site.callback(consumer.close)
    consumer.wait_until(lambda: consumer.output.count("\n") >= 20, "sums")
    assert {line.split()[1] for line in consumer.output.split("\n")[:-1]} == {"0"}

    worker.stop()
    lake = json.loads((site.directory / "lake/_watermarks/bank.lake.json").read_text())
    assert lake["watermark"] >= simulator.truth()[0]["commit_timestamp"]
    assert total_in(site.directory / "lake/Accounts") == -total_in(site.directory / "lake/Vaults")
    mark = json.loads(b64decode(broker.read("watermarks")[-1]["value"]))
    assert mark["offsets"]["books"]["0"] > 20
    events = broker.read("outbox.event.customer")
    payloads = [{"aggregateid": m["key"], "payload": b64decode(m["value"])} for m in events]
    assert payloads
    for numbers in ledger.sequences(payloads).values():
        assert numbers == list(range(1, len(numbers) + 1))
