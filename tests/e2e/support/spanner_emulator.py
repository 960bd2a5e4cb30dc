"""A database on Google's Spanner emulator, which a test changes and reads with Google's client.

Tests write their SQL once, in GoogleSQL with every name in backticks, and `spell` gives it in the
database's dialect. Emulator 1.5.28 differs from Spanner in ways that a test must keep clear of:

- Change records drop the fractions of TIMESTAMP values, have null for NaN and the infinities, and
  show a commit timestamp column as the end of year 9999.
- Change records have null for every PROTO and ENUM value.
- It crashes on a NULL array element in a watched table, and on sorting PostgreSQL numerics, or
  floats with a NULL.
- A REPLACE gives no DELETE, and a renamed table's records go on only if it keeps a synonym.
- It writes all changes to one partition, and after a repartition to any one, not to a child of the
  last. No reader can keep a row's changes in order across that.
- It has no UUID, INTERVAL, roles or mutable key ranges. Its catalogue lists no exclusions and no
  version retention, and still says FOR ALL after DROP FOR ALL.
"""

import base64
import contextlib
import re
from datetime import date, datetime
from decimal import Decimal

from emulator_process import EmulatorProcess, client_on, local_channel, locate
from google.api_core import exceptions
from google.cloud import spanner_admin_database_v1 as databases
from google.cloud import spanner_admin_instance_v1 as instances
from google.cloud.spanner_v1 import types
from google.cloud.spanner_v1.services.spanner import SpannerClient
from google.protobuf.json_format import MessageToDict, ParseDict
from truth import utc
from typed import WHOLE, typed_value

from simulator import TIMEOUT_SECONDS, wait_until

PROJECT = "projects/acme"
INSTANCE = f"{PROJECT}/instances/main"

_TO_POSTGRESQL = [
    ("`", '"'),
    (r"TIMESTAMP OPTIONS \(allow_commit_timestamp = true\)", "spanner.commit_timestamp"),
    (r"ARRAY<(.*?)>", r"\1[]"),
    (r"\bINT64\b", "bigint"),
    (r"\bFLOAT32\b", "float4"),
    (r"\bFLOAT64\b", "float8"),
    (r"\bSTRING\(MAX\)", "varchar"),
    (r"\bSTRING\b", "varchar"),
    (r"\bBYTES\(\w+\)", "bytea"),
    (r"\bTIMESTAMP\b", "timestamptz"),
    (r"\bJSON\b", "jsonb"),
    (r"\)\s+(PRIMARY KEY \(.*?\)),?", r", \1)"),
    (r"\bAS (\(.*?\)) STORED", r"GENERATED ALWAYS AS \1 STORED"),
    (r"\bSET OPTIONS\b", "SET"),
    (r"\bOPTIONS\b", "WITH"),
]


def _wire(value):
    """A Python value as Spanner's API spells it."""
    if isinstance(value, list):
        return [_wire(element) for element in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime):
        return utc(value)
    return str(value) if type(value) in (int, Decimal, date) else value


def _write(kind, table, row):
    return {kind: {"table": table, "columns": list(row), "values": [_wire(list(row.values()))]}}


def insert(table, **row):
    return _write("insert", table, row)


def update(table, **row):
    return _write("update", table, row)


def delete(table, *key):
    return {"delete": {"table": table, "key_set": {"keys": [_wire(list(key))]}}}


def _request(kind, **fields):
    return kind.wrap(ParseDict(fields, kind.pb()()))


def _in_turn(call):
    """The emulator runs one write or schema change at a time, and refuses others meanwhile."""

    def attempt():
        try:
            return [call()]
        except (exceptions.Aborted, exceptions.FailedPrecondition) as error:
            if isinstance(error, exceptions.Aborted) or "concurrent" in error.message:
                return None
            raise

    return wait_until(attempt, "the emulator to take a write")[0]


class SpannerEmulator(contextlib.ExitStack):
    """An emulator of its own with one empty database. It stands where a Simulator would.

    Its change streams split and merge their partitions every one to two times `partition_seconds`.
    With `log_requests`, `process.log` has each request and its outcome.
    """

    database = f"{INSTANCE}/databases/bank"
    stream = "Everything"

    def __init__(self, directory, dialect, *, partition_seconds=3600, log_requests=False):
        super().__init__()
        self.dialect = dialect
        self.commits = []
        command = [
            locate("spanner"),
            "--host_port=127.0.0.1:0",
            f"--override_change_stream_partition_token_alive_seconds={partition_seconds}",
            f"--log_requests={log_requests}",
        ]
        with contextlib.ExitStack() as stack:
            self.process = stack.enter_context(EmulatorProcess(directory / "spanner.log", command))
            self.address = self.process.wait_for_log(r"Server address: (\S+)\n")[1]
            self._create_database(stack.enter_context(local_channel(self.address)))
            self.push(stack.pop_all())

    def _create_database(self, channel):
        instance = {"config": f"{PROJECT}/instanceConfigs/emulator-config", "node_count": 1}
        client_on(channel, instances.InstanceAdminClient).create_instance(
            parent=PROJECT, instance_id="main", instance=instance
        ).result(TIMEOUT_SECONDS)
        self._admin = client_on(channel, databases.DatabaseAdminClient)
        dialect = "POSTGRESQL" if self.dialect == "postgresql" else "GOOGLE_STANDARD_SQL"
        self._admin.create_database(
            {
                "parent": INSTANCE,
                "create_statement": "CREATE DATABASE bank",
                "database_dialect": dialect,
            }
        ).result(TIMEOUT_SECONDS)
        self._client = client_on(channel, SpannerClient)
        self._session = self._client.create_session(database=self.database).name

    @property
    def env(self):
        """What a client's environment needs to find this emulator."""
        return {"SPANNER_EMULATOR_HOST": self.address}

    @property
    def last_commit(self):
        return self.commits[-1]

    def spell(self, sql):
        if self.dialect == "postgresql":
            for pattern, replacement in _TO_POSTGRESQL:
                sql = re.sub(pattern, replacement, sql)
        return sql

    def ddl(self, *statements):
        self.ddl_as_written(*map(self.spell, statements))

    def ddl_as_written(self, *statements, proto_descriptors=b""):
        request = {
            "database": self.database,
            "statements": statements,
            "proto_descriptors": proto_descriptors,
        }
        _in_turn(lambda: self._admin.update_database_ddl(request).result(TIMEOUT_SECONDS))

    def create_stream(self, capture=WHOLE, watching="ALL"):
        """With a `capture` of None, the stream has Spanner's default options."""
        options = f" OPTIONS (value_capture_type = '{capture}')" if capture else ""
        self.ddl(f"CREATE CHANGE STREAM `{self.stream}` FOR {watching}{options}")

    def commit(self, *mutations):
        """Commits the results of `insert`, `update` and `delete`, and returns the commit time."""
        single_use = {"read_write": {}}
        return _in_turn(
            lambda: self._commit(single_use_transaction=single_use, mutations=list(mutations))
        )

    def execute(self, dml):
        """Commits a statement, and returns the commit time."""

        def transact():
            result = self._execute(dml, {"begin": {"read_write": {}}})
            return self._commit(transaction_id=result["metadata"]["transaction"]["id"])

        return _in_turn(transact)

    def _commit(self, **fields):
        reply = self._client.commit(_request(types.CommitRequest, session=self._session, **fields))
        self.commits.append(utc(reply.commit_timestamp))
        return self.last_commit

    def _execute(self, sql, transaction):
        request = _request(
            types.ExecuteSqlRequest,
            session=self._session,
            sql=self.spell(sql),
            transaction=transaction,
        )
        reply = types.ResultSet.pb(self._client.execute_sql(request))
        return MessageToDict(reply, preserving_proto_field_name=True)

    def now(self):
        """A time after every commit so far."""
        read_only = {"strong": True, "return_read_timestamp": True}
        result = self._execute("SELECT 1", {"single_use": {"read_only": read_only}})
        return utc(result["metadata"]["transaction"]["read_timestamp"])

    def select(self, sql, at=None, convert=typed_value):
        """The rows as dicts, now or at a past time. Values are as fastavro gives a typed record's,
        unless `convert` makes something else of a type and a value in Spanner's spelling."""
        read_only = {"read_timestamp": at} if at else {"strong": True}
        result = self._execute(sql, {"single_use": {"read_only": read_only}})
        fields = result["metadata"]["row_type"]["fields"]
        return [
            {f["name"]: convert(f["type_"], value) for f, value in zip(fields, row, strict=True)}
            for row in result.get("rows", [])
        ]

    def rows(self, table, at=None, **options):
        """All of a table, which is named as in records."""
        name = ".".join(f"`{part}`" for part in table.split("."))
        return self.select(f"SELECT * FROM {name}", at, **options)
