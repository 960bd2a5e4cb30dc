"""The sinks under test. Each has `name`, `settings` for the configuration, and `records()`: what a
consumer would see now, in the order it would see it, as Mod records in their JSON form, or as
the rows of Parquet files."""

import json
import struct
from uuid import UUID

import fastavro
import pyarrow.parquet
from truth import utc


def json_lines(data):
    """The complete lines. Records can hold U+2028, so splitlines() would not do."""
    return [
        json.loads(line) for line in data.split(b"\n" if isinstance(data, bytes) else "\n")[:-1]
    ]


def _with_uuids(schema, value):
    """Parquet has them as text. `schema` is Avro's, with every named type written out."""
    if value is None or isinstance(schema, str):
        return value
    if isinstance(schema, list):
        return _with_uuids(schema[-1], value)
    if schema["type"] == "record":
        return value | {
            f["name"]: _with_uuids(f["type"], value[f["name"]]) for f in schema["fields"]
        }
    if schema["type"] == "array":
        return [_with_uuids(schema["items"], item) for item in value]
    return UUID(value) if schema.get("logicalType") == "uuid" else value


def read_parquet(path):
    """Its rows, as fastavro would give them."""
    with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
        rows = file.read(use_threads=False).to_pylist(maps_as_pydicts="strict")
        text = file.metadata.metadata[b"spanline.avro.schema"]
    if b'"uuid"' not in text:
        return rows
    schema = fastavro.schema.expand_schema(json.loads(text))
    return [_with_uuids(schema, row) for row in rows]


def read_file(path):
    if path.suffix == ".jsonl":
        assert path.read_bytes().endswith(b"\n"), path
        return json_lines(path.read_bytes())
    with path.open("rb") as file:
        mods = list(fastavro.reader(file))
    return [mod | {"commitTimestamp": utc(mod["commitTimestamp"])} for mod in mods]


PARQUET = {"format": "mutation", "encoding": "parquet"}


class Sink:
    defaults = {}

    def __init__(self, directory, name="lake", **settings):
        self.name = name
        self.path = directory / name
        common = {"name": name, "path": self.path, "commit_interval": "20ms"}
        self.settings = common | self.defaults | settings


class FileSink(Sink):
    defaults = {"type": "file", "roll_interval": "50ms"}

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self._seen = {}

    @property
    def is_json(self):
        return self.settings.get("encoding") == "json"

    def files(self):
        """The finished files, each table's in name order."""
        return sorted(self.path.glob("[!_]*/**/[!.]*.*"))

    def watermark(self):
        """What the watermark file says; "" if there is none. Call it before `files`."""
        path = self.path / f"_watermarks/bank.{self.name}.json"
        return json.loads(path.read_text())["watermark"] if path.exists() else ""

    def files_in_progress(self):
        return sorted(self.path.glob("[!_]*/**/.*"))

    def records(self):
        return [record for path in self.files() for record in self._records_of(path)]

    def _records_of(self, path):
        status = path.stat()
        version = (status.st_size, status.st_mtime_ns)
        if path not in self._seen and path.suffix == ".parquet":
            self._seen[path] = (version, read_parquet(path))
        elif path not in self._seen:
            records, table = read_file(path), path.relative_to(self.path).parts[0]
            assert {record["tableName"] for record in records} == {table}
            self._seen[path] = (version, records)
        assert self._seen[path][0] == version, f"the finished file {path} has changed"
        return self._seen[path][1]


class ParquetSink(FileSink):
    defaults = FileSink.defaults | PARQUET


class FaultySink(Sink):
    """tests/plugins/faulty.c"""

    defaults = {"type": "faulty", "encoding": "json"}

    def records(self):
        return json_lines(self.path.read_bytes()) if self.path.exists() else []


class JournalSink(Sink):
    """tests/plugins/journal.c"""

    defaults = {"type": "journal", "encoding": "json"}
    _HEADER = struct.Struct("=III")

    def _commits(self):
        data = self.path.read_bytes() if self.path.exists() else b""
        pending, at = [], 0
        while at + self._HEADER.size <= len(data):
            kind, key_size, value_size = self._HEADER.unpack_from(data, at)
            key_at = at + self._HEADER.size
            at = key_at + key_size + value_size
            pending.append(
                (chr(kind), data[key_at : key_at + key_size], data[at - value_size : at])
            )
            if chr(kind) == "C":
                yield pending
                pending = []

    def _committed_frames(self):
        return (frame for frames in self._commits() for frame in frames)

    def commits(self):
        """The records of each commit that has any."""
        lists = ([json.loads(v) for kind, _, v in each if kind == "R"] for each in self._commits())
        return list(filter(None, lists))

    def records(self):
        return [json.loads(value) for kind, _, value in self._committed_frames() if kind == "R"]

    def keys_by_commit(self):
        """The checkpoint's keys that each commit has put."""
        return [{key.decode() for kind, key, _ in each if kind == "P"} for each in self._commits()]

    def checkpoint_keys(self):
        last_kind = {key: kind for kind, key, _ in self._committed_frames() if kind in "PD"}
        return {key.decode() for key, kind in last_kind.items() if kind == "P"}
