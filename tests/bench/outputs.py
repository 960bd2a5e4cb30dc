"""Makes JSON lines of what contestants wrote. Each function gives a context manager for an Output.

`spanline cat` decodes Avro and Parquet, since fastavro would take most of the benchmark's time. The
end-to-end tests show that they agree.
"""

import contextlib
import io
import json
import subprocess
from collections import defaultdict
from types import SimpleNamespace

import fastavro
import forms
import kafka_sink
import pyarrow
from changes import Output
from processes import NoFigure
from worker import environment

from simulator import binary

SINGLE_OBJECT_MAGIC, SINGLE_OBJECT_HEADER_BYTES = b"\xc3\x01", 10
DATUMS_PER_BLOCK = 1000


@contextlib.contextmanager
def of_files(paths, form, messages=None):
    if not paths:
        raise NoFigure("wrong output: there is none")
    if paths[0].suffix not in (".avro", ".parquet"):
        yield Output(paths, form, messages)
        return
    command = [binary("spanline"), "cat", *paths]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as cat:
        yield Output([f"/dev/fd/{cat.stdout.fileno()}"], form, messages)
    if cat.returncode != 0:
        raise NoFigure("wrong output: a file is damaged")


def _write_lines(values, directory):
    with (path := directory / "values.jsonl").open("wb") as file:
        file.writelines(value + b"\n" for value in values)
    return path


def _write_container(header, values, form, directory):
    """Of Avro values with this header. It names `Mod`, or a schema that the worker has saved."""
    fingerprint = header[len(SINGLE_OBJECT_MAGIC) :][::-1].hex()
    saved = directory / f"state/schemas/{fingerprint}.avsc"
    schema = kafka_sink.MOD if form is forms.MOD else json.loads(saved.read_text())
    with (path := directory / f"{fingerprint}.avro").open("wb") as file:
        writer = fastavro.write.Writer(file, schema)
        for first in range(0, len(values), DATUMS_PER_BLOCK):
            datums = [value[len(header) :] for value in values[first : first + DATUMS_PER_BLOCK]]
            block = SimpleNamespace(num_records=len(datums), bytes_=io.BytesIO(b"".join(datums)))
            writer.write_block(block)
    return path


def _of_triples(triples, form, directory):
    """Each is a key, a partition and a value. Those with one schema keep their order."""
    by_header = defaultdict(list)
    for triple in triples:
        is_avro = triple[2].startswith(SINGLE_OBJECT_MAGIC)
        by_header[is_avro and triple[2][:SINGLE_OBJECT_HEADER_BYTES]].append(triple)
    paths, keys, partitions = [], [], []
    for header, group in by_header.items():
        keys += [key for key, _, _ in group]
        partitions += [partition for _, partition, _ in group]
        values = [value for _, _, value in group]
        paths.append(
            _write_container(header, values, form, directory)
            if header
            else _write_lines(values, directory)
        )
    messages = {"message_key": pyarrow.array(keys, pyarrow.string()), "partition": partitions}
    return of_files(paths, form, pyarrow.table(messages))


def of_messages(messages, form, directory):
    """Passes over stamps, which have no key, and tombstones, which have no value."""
    triples = ((message.key(), message.partition(), message.value()) for message in messages)
    return _of_triples((triple for triple in triples if None not in triple), form, directory)


def of_events(messages, form, directory):
    def line(message):
        event = {"id": dict(message.headers())["id"].decode(), "payload": message.value().decode()}
        return json.dumps(event).encode()

    return _of_triples(((m.key(), m.partition(), line(m)) for m in messages), form, directory)
