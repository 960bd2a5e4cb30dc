"""Chronon's own classes judge `chronon`. Run by name, as docs/reference/guarantees.md says."""

import base64
import os
import re

import pytest
from framing import WHOLE_ROWS, Decoder, columns_of, fingerprint_in, kept_schemas
from kafka_sink import KafkaSink
from sinks import json_lines
from worker import tool

from simulator import REPOSITORY


@pytest.fixture(scope="module")
def class_path(tmp_path_factory):
    classes, chronon = tmp_path_factory.mktemp("chronon"), os.environ["CHRONON_CLASSPATH"]
    page = (REPOSITORY / "docs/reference/formats.md").read_text()
    [code] = re.findall(r"```java\n(.*?)```", page, re.S)
    (classes / "SpanlineDecoder.java").write_text(code)
    sources = (
        classes / "SpanlineDecoder.java",
        REPOSITORY / "tests/services/judges/chronon/ChrononJudge.java",
    )
    tool("javac", "-proc:none", "-cp", chronon, "-d", classes, *sources)
    return f"{classes}:{chronon}"


def positional(value):
    """A decoded datum as ChrononJudge prints a row."""
    if isinstance(value, dict):
        return [field if "nanos" in name else positional(field) for name, field in value.items()]
    if isinstance(value, list):
        return list(map(positional, value))
    if isinstance(value, float):
        return value.hex()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def with_floats_respelled(value):
    if isinstance(value, list):
        return list(map(with_floats_respelled, value))
    is_float = isinstance(value, dict) and "float" in value
    return float.fromhex(value["float"]).hex() if is_float else value


class Run:
    def __init__(self, site, broker, class_path, layout, **flags):
        self._class_path, self._schemas = class_path, site.directory / "schemas"
        simulator = site.simulate(backlog=600, capture=WHOLE_ROWS, **flags)
        bus = KafkaSink(broker, format="chronon", chronon_layout=layout)
        site.drain(simulator, bus, worker={"schema_path": self._schemas})
        self.values = [message["value"] for message in bus.messages()]
        self.texts = kept_schemas(self._schemas)
        self.records = list(map(Decoder(self.texts).framed, self.values))
        assert len(self.values) >= 600

    def judge(self, mode, readers, values):
        pairs = zip(readers, values, strict=True)
        lines = "".join(f"{mode} {name} {base64.b64encode(v).decode()}\n" for name, v in pairs)
        command = "java", "-cp", self._class_path, "ChrononJudge", self._schemas
        return with_floats_respelled(json_lines(tool(*command, input=lines.encode())))


@pytest.mark.parametrize("layout", ["envelope", "flat"])
def test_chronon_converts_each_schema_and_row(site, broker, class_path, dialect, layout):
    run = Run(site, broker, class_path, layout, dialect=dialect)
    rows = run.judge("convert", map(fingerprint_in, run.values), run.values)
    assert rows == positional(run.records)


def test_the_documented_decoder_gives_both_rows_and_drops_a_snapshot(
    site, broker, class_path, dialect
):
    run = Run(site, broker, class_path, "envelope", dialect=dialect)
    rows = run.judge("decode", map(fingerprint_in, run.values), run.values)
    assert rows == positional([[record["before"], record["after"]] for record in run.records])

    key = run.records[0]["key"].encode()
    snapshot = run.values[0].replace(key + b"\x00", key + b"\x01", 1)
    assert Decoder(run.texts).framed(snapshot)["snapshot"]
    assert run.judge("decode", [fingerprint_in(snapshot)], [snapshot]) == [[None, None]]


def test_the_documented_decoder_keeps_its_schema_through_changes(site, broker, class_path):
    run = Run(site, broker, class_path, "envelope", schema_changes_every=70)
    pairs = [p for p in zip(run.values, run.records, strict=True) if p[1]["table"] == "Accounts"]
    values, records = zip(*pairs, strict=True)
    assert len(set(map(fingerprint_in, values))) > 2
    columns = columns_of(records[0])
    expected = [
        [row and [row.get(name) for name in columns] for row in (record["before"], record["after"])]
        for record in records
    ]
    rows = run.judge("decode", [fingerprint_in(values[0])] * len(values), values)
    assert rows == positional(expected)
