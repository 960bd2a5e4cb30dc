"""The fake's Storage Write API, on Google's message classes."""

import functools
import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from urllib.parse import parse_qsl

import grpc
from bigquery_faults import HOLD, SILENCE, Call, Closure, Refusal, Request
from bigquery_tables import Table
from bigquery_values import (
    CHANGE_TYPE,
    SEQUENCE_NUMBER,
    ExtraFields,
    SchemaMismatch,
    filled,
    message_class,
    row_reader,
)
from google.cloud.bigquery_storage_v1 import types
from google.protobuf.message import DecodeError
from google.rpc import status_pb2
from grpc import StatusCode
from grpc_status import rpc_status

SERVICE = "google.cloud.bigquery.storage.v1.BigQueryWrite"
STREAM_LIFETIME = timedelta(days=7)
AppendRowsRequest, AppendRowsResponse = types.AppendRowsRequest.pb(), types.AppendRowsResponse.pb()
_NAME = re.compile(r"(projects/[^/]+/datasets/[^/]+)/tables/([^/]+)(?:/streams/[^/]+|/_default)?")
_PSEUDO_COLUMNS = [
    {"name": name, "type": "STRING", "mode": "NULLABLE"} for name in (CHANGE_TYPE, SEQUENCE_NUMBER)
]
_TYPES = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_invalid = functools.partial(Closure, StatusCode.INVALID_ARGUMENT)


@dataclass
class Stream:
    """A BUFFERED stream. The first `flushed` of its rows are in the table."""

    table: Table
    used: timedelta
    rows: list = field(default_factory=list)
    flushed: int = 0
    is_finalized: bool = False


def _is_default(stream):
    return stream.endswith("/_default")


def _status(refusal, entity):
    status = status_pb2.Status(code=refusal.code.value[0], message=refusal.message)
    if refusal.storage_code:
        detail = types.StorageError.pb()(
            code=refusal.storage_code, entity=entity, error_message=refusal.message
        )
        status.details.add().Pack(detail)
    return status


def _fields(columns):
    return [
        {"name": c["name"], "type_": _TYPES.get(c["type"], c["type"]), "mode": c["mode"]}
        | {"fields": _fields(c.get("fields", ()))}
        for c in columns
    ]


def _headers(context):
    """Google's Python client sends an empty routing header after the caller's."""
    return {name: value for name, value in context.invocation_metadata() if value}


def _routing(headers):
    return dict(parse_qsl(headers.get("x-goog-request-params", "")))


def _table_in(name):
    return match[2] if (match := _NAME.fullmatch(name)) else ""


class WriteServer:
    def __init__(self, fake, tls):
        self._fake = fake
        self._numbers = itertools.count(1)
        unary = {
            "CreateWriteStream": (types.CreateWriteStreamRequest, "parent", self._create),
            "GetWriteStream": (types.GetWriteStreamRequest, "name", self._get),
            "FlushRows": (types.FlushRowsRequest, "write_stream", self._flush),
            "FinalizeWriteStream": (types.FinalizeWriteStreamRequest, "name", self._finalize),
        }
        handlers = {
            method: grpc.unary_unary_rpc_method_handler(
                functools.partial(self._unary, method, member, action), type_.pb().FromString
            )
            for method, (type_, member, action) in unary.items()
        }
        handlers["AppendRows"] = grpc.stream_stream_rpc_method_handler(self.append_rows)
        self._threads = ThreadPoolExecutor(512)
        self._server = grpc.server(
            self._threads,
            [grpc.method_handlers_generic_handler(SERVICE, handlers)],
            options=[("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)],
        )
        if tls:
            certificate, key = (Path(path).read_bytes() for path in tls)
            credentials = grpc.ssl_server_credentials([(key, certificate)])
            port = self._server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self._server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{port}"
        self._server.start()

    def stop(self):
        self._server.stop(None).wait()
        self._threads.shutdown()

    def _serve(self, request, context, action):
        """The serialized reply that `action` gives, unless a fault comes between."""
        fake = self._fake

        def carry_out():
            with fake.lock:
                return action()

        with fake.watching():
            fault = fake.receive(request)
            while fault == SILENCE and context.is_active():
                time.sleep(0.01)
                fault = fake.fault_for(request)
            try:
                if isinstance(fault, Refusal):
                    raise fault
                if fault == HOLD:
                    fake.held.append(carry_out)
                elif fault != SILENCE:
                    reply = carry_out()
                if fault:
                    raise Closure(StatusCode.UNAVAILABLE, "The connection was reset.")
            except Refusal as refusal:
                request.outcome, status = refusal.code.name, _status(refusal, request.stream)
                if request.call and not isinstance(refusal, Closure):
                    reply = AppendRowsResponse(error=status, write_stream=request.stream)
                    return reply.SerializeToString()
            else:
                request.outcome = "ROW_ERRORS" if getattr(reply, "row_errors", ()) else "OK"
                return reply.SerializeToString()
        return context.abort_with_status(rpc_status.to_status(status))

    def _table(self, request, permission="bigquery.tables.updateData"):
        fake, name = self._fake, _NAME.fullmatch(request.stream)
        if not name:
            raise _invalid(f"Invalid stream name. Entity: {request.stream}")
        try:
            fake.admit(request, name[1])
            table = fake.find(request.table, permission)
            if fake.now < table.created + fake.creation_delay:
                raise Refusal(StatusCode.NOT_FOUND, "Requested entity was not found.")
        except Refusal as refusal:
            detail = "TABLE_NOT_FOUND" if refusal.code == StatusCode.NOT_FOUND else ""
            raise Closure(refusal.code, refusal.message, detail) from None
        return table

    def _stream(self, request, table):
        fake, stream = self._fake, self._fake.streams.get(request.stream)
        if not stream or stream.table is not table or fake.now - stream.used > STREAM_LIFETIME:
            message = f"Stream is not found. Entity: {request.stream}"
            raise Closure(StatusCode.NOT_FOUND, message, "STREAM_NOT_FOUND")
        stream.used = fake.now
        return stream

    def _columns(self, table):
        return table.columns_at(self._fake.now - self._fake.schema_delay)

    # Unary calls

    def _unary(self, method, member, action, body, context):
        name, headers = getattr(body, member), _headers(context)
        request = Request(method, _table_in(name), headers, body, name)

        def routed():
            if _routing(headers).get(member) != name:
                raise _invalid(f"Cannot route without {member} in x-goog-request-params")
            return action(request)

        return self._serve(request, context, routed)

    def _describe(self, name, table, has_schema):
        return types.WriteStream.pb()(
            name=name,
            type_="COMMITTED" if _is_default(name) else "BUFFERED",
            location=self._fake.location.lower(),
            table_schema={"fields": _fields(self._columns(table))} if has_schema else None,
        )

    def _create(self, request):
        table = self._table(request)
        if request.body.write_stream.type_ != types.WriteStream.Type.BUFFERED:
            raise Refusal(StatusCode.UNIMPLEMENTED, "The fake makes only BUFFERED streams.")
        name = f"{request.stream}/streams/Cic{next(self._numbers):052}"
        self._fake.streams[name] = Stream(table, self._fake.now)
        return self._describe(name, table, True)

    def _get(self, request):
        table = self._table(request, "bigquery.tables.get")
        if not _is_default(request.stream):
            self._stream(request, table)
        return self._describe(
            request.stream, table, request.body.view == types.WriteStreamView.FULL
        )

    def _flush(self, request):
        if _is_default(request.stream) or not request.body.HasField("offset"):
            raise _invalid("FlushRows needs a BUFFERED stream and an offset.")
        stream, offset = self._stream(request, self._table(request)), request.body.offset.value
        if not 0 <= offset < len(stream.rows):
            message = f"Offset {offset} is beyond the end of the stream"
            raise Refusal(StatusCode.OUT_OF_RANGE, message, "OFFSET_OUT_OF_RANGE")
        if offset < stream.flushed:
            message = f"Offset {offset} is already flushed"
            raise Refusal(StatusCode.ALREADY_EXISTS, message, "OFFSET_ALREADY_EXISTS")
        stream.table.write(stream.rows[stream.flushed : offset + 1], self._fake.now)
        stream.flushed = offset + 1
        return types.FlushRowsResponse.pb()(offset=offset)

    def _finalize(self, request):
        if _is_default(request.stream):
            raise _invalid("The default stream cannot be finalized.")
        stream = self._stream(request, self._table(request))
        stream.is_finalized = True
        return types.FinalizeWriteStreamResponse.pb()(row_count=len(stream.rows))

    # AppendRows

    def append_rows(self, messages, context):
        call = Call(_headers(context), context.peer())
        self._fake.calls.append(call)
        stream, descriptor, seen = "", b"", {}
        try:
            for data in messages:
                body = AppendRowsRequest.FromString(data)
                if body.write_stream not in ("", stream):
                    stream, descriptor = body.write_stream, b""
                # Only a default stream takes a new descriptor in the middle of a call.
                if body.proto_rows.HasField("writer_schema") and (
                    _is_default(stream) or not descriptor
                ):
                    descriptor = body.proto_rows.writer_schema.proto_descriptor.SerializeToString()
                request = Request(
                    "AppendRows", _table_in(stream), call.headers, body, stream, call, descriptor
                )
                call.requests.append(request)
                append = functools.partial(self._append, request, len(data), seen)
                yield self._serve(request, context, append)
        finally:
            call.is_open = False

    def _check_envelope(self, request, size):
        fake, first = self._fake, request.call.requests[0].stream
        streams = {earlier.stream for earlier in request.call.requests}
        location = f"projects/{fake.reference['projectId']}/locations/{fake.location}".lower()
        routing = _routing(request.headers)
        if size > fake.request_limit:
            raise _invalid(f"AppendRows request too large: {size} limit {fake.request_limit}")
        if routing.get("write_stream") != first and (
            routing.get("write_location", "").lower() != location
        ):
            raise _invalid("Cannot route without write_stream in x-goog-request-params")
        if len(streams) > 1 and not all(map(_is_default, streams)):
            raise _invalid("Only default streams can share a connection.")
        if len(streams) > 1 and not request.body.write_stream:
            raise _invalid("Each request on a multiplexed connection must name its stream.")
        if not request.descriptor:
            raise _invalid("The first request for a destination must have a writer schema.")
        if not request.body.proto_rows.rows.serialized_rows:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "Rows must be specified.")

    def _append(self, request, size, seen):
        """`seen` has the columns of each table as the call first saw them, and under CHANGE_TYPE
        whether its rows have one."""
        table = self._table(request)
        self._check_envelope(request, size)
        stream = None if _is_default(request.stream) else self._stream(request, table)
        self._check_offset(request, stream)
        columns = seen.setdefault(table, self._columns(table))
        reply = AppendRowsResponse(write_stream=request.stream)
        if columns != self._columns(table):
            reply.updated_schema.MergeFrom(
                types.TableSchema.pb()(fields=_fields(self._columns(table)))
            )
        takes_changes = table.key and not stream and len(columns) <= 2000
        rows = self._read(
            request, table, columns + _PSEUDO_COLUMNS * bool(takes_changes), seen, reply
        )
        if reply.row_errors:
            message = "Errors found while processing rows. Please refer to the row_errors field."
            reply.error.CopyFrom(_status(_invalid(message), request.stream))
        elif stream:
            reply.append_result.offset.value = len(stream.rows)
            stream.rows += rows
        else:
            reply.append_result.SetInParent()
            table.write(rows, self._fake.now)
        return reply

    @staticmethod
    def _check_offset(request, stream):
        if stream and stream.is_finalized:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "Stream is finalized", "STREAM_FINALIZED")
        if not request.body.HasField("offset"):
            return
        if not stream:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "The default stream takes no offset.")
        offset, end = request.body.offset.value, len(stream.rows)
        message = f"expected offset {end}, received {offset}"
        if offset < end:
            raise Refusal(StatusCode.ALREADY_EXISTS, message, "OFFSET_ALREADY_EXISTS")
        if offset > end:
            raise Refusal(StatusCode.OUT_OF_RANGE, message, "OFFSET_OUT_OF_RANGE")

    def _read(self, request, table, columns, seen, reply):
        """The good rows. The others go in the reply's row_errors."""
        try:
            message = message_class(request.descriptor)
            read = row_reader(message.DESCRIPTOR, columns)
        except SchemaMismatch as error:
            detail = "SCHEMA_MISMATCH_EXTRA_FIELDS" if isinstance(error, ExtraFields) else ""
            raise _invalid(f"{error} Entity: {request.stream}", detail) from None
        rows = []
        for index, data in enumerate(request.rows):
            try:
                row = read(message.FromString(data))
                table.check_row(row, seen.setdefault(CHANGE_TYPE, CHANGE_TYPE in row))
                if self._fake.row_error and (
                    problem := self._fake.row_error(table.name, filled(row, table.columns))
                ):
                    raise ValueError(problem)
                rows.append(row)
            except (ValueError, DecodeError) as error:
                reply.row_errors.add(index=index, code="FIELDS_ERROR", message=str(error))
        return rows
