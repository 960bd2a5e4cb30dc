"""The part of Confluent's Schema Registry REST API that a producer and a consumer use."""

import base64
import http.server
import json
import ssl
import threading
import time
import urllib.parse

import avro.compatibility
import avro.errors
import avro.schema

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
FIRST_ID = 0x01020304  # No byte order but the right one gives it back.


class _Handler(http.server.BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urllib.parse.urlsplit(self.path).path.split("/")[1:]
        status, answer = self.server.answer(
            self.command, list(map(urllib.parse.unquote, path)), self.headers, body
        )
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", MEDIA_TYPE)
        self.send_header("Connection", "close")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = _serve  # noqa: N815

    def log_message(self, *arguments):
        pass


def _error(code, message):
    return int(str(code)[:3]), {"error_code": code, "message": message}


def _obstacles(reader, writer):
    checker = avro.compatibility.ReaderWriterCompatibilityChecker()
    return sorted(checker.get_compatibility(reader, writer).messages)


def _incompatibilities(level, schema, earlier):
    """What Apache Avro's own checker holds against a schema, given the subject's versions."""
    direction, _, transitive = level.partition("_")
    found = []
    for old in map(avro.schema.parse, earlier if transitive else earlier[-1:]):
        if direction in ("BACKWARD", "FULL"):
            found += _obstacles(schema, old)
        if direction in ("FORWARD", "FULL"):
            found += _obstacles(old, schema)
    return found


class Registry(http.server.ThreadingHTTPServer):
    """`account` is "user:password". `tls` is a certificate, its key, and any client's certificate.
    With `token`, it takes that bearer token alone.

    `compatibility` is the level of all subjects. `refusals` holds a (code, message) for each of the
    next registrations. Each answer is `delay` seconds late.
    """

    request_queue_size = 128  # Kafka Connect's converters all ask at once.

    def __init__(self, account=None, tls=None, token=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.refusals, self.posts = {}, {}, [], 0
        self.compatibility = "BACKWARD"
        self._authorization = account and "Basic " + base64.b64encode(account.encode()).decode()
        self._authorization = f"Bearer {token}" if token else self._authorization
        self.may_list, self.delay = True, 0
        self._lock = threading.Lock()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls[:2])
            if tls[2:]:
                context.load_verify_locations(tls[2])
                context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def _id_of(self, schema):
        known = (n for n, text in self.schemas.items() if json.loads(text) == json.loads(schema))
        return next(known, None)

    def register(self, subject, schema):
        number = self._id_of(schema) or FIRST_ID + len(self.schemas)
        self.schemas[number] = schema
        if number not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(number)
        return number

    def versions(self, subject):
        return [self.schemas[number] for number in self.subjects.get(subject, [])]

    def _judge_and_register(self, subject, schema):
        if self._id_of(schema) not in self.subjects.get(subject, []):
            try:
                parsed = avro.schema.parse(schema)
            except avro.errors.AvroException as error:
                return _error(42201, f"Invalid schema: {error}")
            if found := _incompatibilities(self.compatibility, parsed, self.versions(subject)):
                return _error(409, f"Schema being registered is incompatible: {found}")
        return 200, {"id": self.register(subject, schema)}

    def _look_up(self, subject, schema):
        if subject not in self.subjects:
            return _error(40401, f"Subject '{subject}' not found.")
        if (number := self._id_of(schema)) not in self.subjects[subject]:
            return _error(40403, "Schema not found")
        version = self.subjects[subject].index(number) + 1
        return 200, {"subject": subject, "id": number, "version": version, "schema": schema}

    def answer(self, method, path, headers, body):
        time.sleep(self.delay)
        with self._lock:
            return self._answer(method, path, headers, body)

    def _answer(self, method, path, headers, body):
        if headers.get("Authorization") != self._authorization:
            return _error(401, "Unauthorized")
        if method == "POST" and headers["Content-Type"] != MEDIA_TYPE:
            return _error(415, "HTTP 415 Unsupported Media Type")
        self.posts += method == "POST"
        match method, path:
            case "GET", ["subjects"]:
                return (200, list(self.subjects)) if self.may_list else _error(40301, "Denied")
            case "GET", ["schemas", "ids", number] if int(number) in self.schemas:
                return 200, {"schema": self.schemas[int(number)]}
            case "GET", ["subjects", subject, "versions", "latest"] if subject in self.subjects:
                return self._look_up(subject, self.versions(subject)[-1])
            case "POST", ["subjects", _, "versions"] if self.refusals:
                return _error(*self.refusals.pop(0))
            case "POST", ["subjects", subject, "versions"]:
                return self._judge_and_register(subject, json.loads(body)["schema"])
            case "POST", ["subjects", subject]:
                return self._look_up(subject, json.loads(body)["schema"])
        return _error(404, "HTTP 404 Not Found")


class _Refuser(http.server.BaseHTTPRequestHandler):
    def _serve(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(403)

    do_GET = do_POST = do_CONNECT = _serve  # noqa: N815
    log_message = _Handler.log_message


class RefusingProxy(http.server.ThreadingHTTPServer):
    """Answers every request with 403, and passes nothing on."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Refuser)
        self.address = f"127.0.0.1:{self.server_port}"

    __enter__, __exit__ = Registry.__enter__, Registry.__exit__
