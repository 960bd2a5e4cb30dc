"""The fake's REST API: datasets, tables and their data."""

import base64
import json
import re
import ssl
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from bigquery_faults import LOSE, Refusal, Request
from bigquery_values import EPOCH
from grpc import StatusCode

_PATH = re.compile(
    r"/bigquery/v2/(projects/[^/]+/datasets/[^/]+)(/tables)?(?:/([^/:]+)(/data|:\w+)?)?"
)
# By the verb, and the path without the names in it.
_METHODS = {
    ("GET", ""): "datasets.get",
    ("POST", "/tables"): "tables.insert",
    ("GET", "/tables/T"): "tables.get",
    ("PATCH", "/tables/T"): "tables.patch",
    ("DELETE", "/tables/T"): "tables.delete",
    ("POST", "/tables/T:testIamPermissions"): "tables.testIamPermissions",
    ("GET", "/tables/T/data"): "tabledata.list",
}
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: (400, "invalid"),
    StatusCode.UNAUTHENTICATED: (401, "authError"),
    StatusCode.PERMISSION_DENIED: (403, "accessDenied"),
    StatusCode.RESOURCE_EXHAUSTED: (403, "rateLimitExceeded"),
    StatusCode.NOT_FOUND: (404, "notFound"),
    StatusCode.ALREADY_EXISTS: (409, "duplicate"),
    StatusCode.FAILED_PRECONDITION: (412, "conditionNotMet"),
    StatusCode.INTERNAL: (500, "internalError"),
    StatusCode.UNAVAILABLE: (503, "backendError"),
}


def _error(refusal):
    status, reason = _STATUSES[refusal.code]
    detail = {"message": refusal.message, "domain": "global", "reason": refusal.reason or reason}
    # BigQuery reports a rate limit as a denial, which only the reason tells apart.
    name = "PERMISSION_DENIED" if status == 403 else refusal.code.name
    error = {"code": status, "message": refusal.message, "errors": [detail], "status": name}
    return status, {"error": error}


def _cell(column, value, has_int64_times):
    if value is None:
        return None
    if isinstance(value, list):
        return [{"v": _cell(column, element, has_int64_times)} for element in value]
    match column["type"]:
        case "RECORD":
            return _row(column["fields"], value, has_int64_times)
        case "BYTES":
            return base64.b64encode(value).decode()
        case "TIMESTAMP" if has_int64_times:
            return str((value - EPOCH) // timedelta(microseconds=1))
        case "TIMESTAMP":
            return f"{(value - EPOCH).total_seconds():.15E}"
        case "BOOLEAN" | "FLOAT":
            return json.dumps(value)
        case "NUMERIC" | "BIGNUMERIC":
            return f"{value:f}".rstrip("0").rstrip(".")
    return str(value)


def _row(columns, row, has_int64_times):
    return {"f": [{"v": _cell(c, row[c["name"]], has_int64_times)} for c in columns]}


class RestServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, fake, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._fake = fake
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def handle_error(self, *_):
        """Workers are killed in mid-request. `watching` reports the fake's own failures."""

    def answer(self, verb, target, headers, data):
        """The status and the body, or None for no reply."""
        fake, url = self._fake, urlsplit(target)
        path = _PATH.fullmatch(url.path)
        dataset, tables, name, rest = path.groups("") if path else ("", "?", "", "")
        method = _METHODS.get((verb, tables + ("/T" if name else "") + rest))
        if not method:
            return _error(Refusal(StatusCode.NOT_FOUND, f"Not found: {verb} {url.path}"))
        try:
            body = json.loads(data) if data else dict(parse_qsl(url.query))
        except ValueError:
            return _error(Refusal(StatusCode.INVALID_ARGUMENT, "Invalid JSON payload received."))
        name = unquote(name) or body.get("tableReference", {}).get("tableId", "")
        request = Request(method, name, headers, body)
        with fake.watching():
            fault = fake.receive(request)
            try:
                if isinstance(fault, Refusal):
                    raise fault
                with fake.lock:
                    fake.admit(request, unquote(dataset))
                    reply = 200, self._carry_out(request)
                request.outcome = "OK"
            except Refusal as refusal:
                request.outcome, reply = refusal.code.name, _error(refusal)
        return None if fault == LOSE else reply

    def _carry_out(self, request):
        try:
            return getattr(self, "_" + request.method.replace(".", "_").lower())(request)
        except ValueError as error:
            raise Refusal(StatusCode.INVALID_ARGUMENT, str(error)) from None

    def _resource(self, table):
        return table.definition | {
            "kind": "bigquery#table",
            "id": f"{self._fake.dataset_id}.{table.name}",
            "etag": base64.b64encode(table.version.to_bytes(16)).decode(),
            "type": "TABLE",
            "location": self._fake.location,
        }

    def _datasets_get(self, request):
        self._fake.require("bigquery.datasets.get")
        return {
            "kind": "bigquery#dataset",
            "id": self._fake.dataset_id,
            "datasetReference": self._fake.reference,
            "location": self._fake.location,
        }

    def _tables_get(self, request):
        return self._resource(self._fake.find(request.table, "bigquery.tables.get"))

    def _tables_insert(self, request):
        fake = self._fake
        fake.require("bigquery.tables.create")
        if request.body.get("tableReference") != fake.reference | {"tableId": request.table}:
            raise ValueError("The table reference does not match the URL")
        if request.table in fake.tables:
            message = f"Already Exists: Table {fake.dataset_id}.{request.table}"
            raise Refusal(StatusCode.ALREADY_EXISTS, message)
        return self._resource(fake.add_table(request.body))

    def _tables_patch(self, request):
        table = self._fake.find(request.table, "bigquery.tables.update")
        if request.headers.get("if-match") not in (None, self._resource(table)["etag"]):
            raise Refusal(StatusCode.FAILED_PRECONDITION, "Precondition check failed.")
        table.patch(request.body, self._fake.now)
        return self._resource(table)

    def _tables_delete(self, request):
        del self._fake.tables[self._fake.find(request.table, "bigquery.tables.delete").name]
        return {}

    def _tables_testiampermissions(self, request):
        self._fake.find(request.table)
        asked = request.body.get("permissions", [])
        for permission in asked:
            if not permission.startswith("bigquery.tables."):
                raise ValueError(f"Permission {permission} is not valid for this resource.")
        held = [permission for permission in asked if permission not in self._fake.denied]
        return {"permissions": held} if held else {}

    def _tabledata_list(self, request):
        table, query = self._fake.find(request.table, "bigquery.tables.getData"), request.body
        rows, start = table.rows(), int(query.get("pageToken") or query.get("startIndex", 0))
        end = start + min(int(query.get("maxResults", len(rows))), self._fake.page_rows)
        has_int64_times = query.get("formatOptions.useInt64Timestamp", "").lower() == "true"
        reply = {"kind": "bigquery#tableDataList", "totalRows": str(len(rows))}
        if page := [_row(table.columns, row, has_int64_times) for row in rows[start:end]]:
            reply["rows"] = page
        return reply | ({"pageToken": str(end)} if end < len(rows) else {})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.answer(self.command, self.path, headers, data)
        if not reply:
            self.close_connection = True
            return
        body = json.dumps(reply[1]).encode()
        self.send_response(reply[0])
        self.send_header("Content-Type", "application/json; charset=UTF-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass
