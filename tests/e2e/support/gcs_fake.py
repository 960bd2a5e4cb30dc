"""Runs fake-gcs-server behind a gate that injects faults, and reads it with Google's client."""

import contextlib
import http.client
import json
import os
import random
import re
import ssl
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qs, quote, unquote, urlsplit

from google.auth.credentials import AnonymousCredentials
from google.cloud import storage
from sinks import FileSink

from simulator import REPOSITORY, wait_until

BUCKET = "lake"


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def query(self):
        return {name: values[0] for name, values in parse_qs(urlsplit(self.target).query).items()}

    @property
    def kind(self):
        """multipart, resumable, chunk, compose, list, get, delete, layout or folder."""
        resource = urlsplit(self.target).path.split("/")[5:6]
        if resource in (["storageLayout"], ["folders"]):
            return "folder" if resource == ["folders"] else "layout"
        if self.method == "PUT":
            return "chunk"
        if self.method == "POST":
            return self.query.get("uploadType", "compose")
        if self.method == "DELETE":
            return "delete"
        return "list" if urlsplit(self.target).path.endswith("/o") else "get"

    @property
    def name(self):
        """The object's, where the request says."""
        if self.kind in ("multipart", "resumable"):
            return json.loads(re.search(rb'"name":("[^"]*")', self.body)[1])
        return unquote(urlsplit(self.target).path.partition("/o/")[2].removesuffix("/compose"))


def _error(status, message="injected"):
    return status, {}, json.dumps({"error": {"code": status, "message": message}}).encode()


def _json(value):
    return 200, {}, json.dumps(value).encode()


def folders_of(name):
    return {name[: at + 1] for at, character in enumerate(name) if character == "/"}


class GcsFake:
    """A running fake with one bucket, which a `with` block stops. It is built first if need be.

    `fault(request)` may give a status to refuse with, or one of these:

      "lose"     carry it out, and close the connection without a reply
      "damage"   change a byte of an upload
      "halve"    keep only the first half of a resumable upload's bytes, and answer 503

    The gate adds what the fake lacks of the real service: a compose's precondition and its 404,
    and the answer to how much of an upload has arrived. `tls` is a certificate and its key.

    Set `is_hierarchical` for a bucket with a hierarchical namespace. A new object then adds the
    folders on its path to `folders`, where they stay until each is deleted while empty.
    """

    def __init__(self, directory, tls=None):
        subprocess.run([REPOSITORY / "tests/services/gcs/build.sh"], check=True)
        self.fault = lambda request: None
        self.requests = []
        self.is_hierarchical = False
        self.folders = set()
        self._namespace = threading.Lock()
        self._halves = {}
        self._composing = threading.Lock()
        self._start_fake(directory / "fake-gcs-server.log")
        self._gate = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._gate.request_queue_size = 128
        self._gate.handle_error = lambda *_: None  # Workers are killed in mid-request.
        self._gate.fake = self
        self._gate.server_bind()
        self._gate.server_activate()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._gate.socket = context.wrap_socket(self._gate.socket, server_side=True)
        self.address = f"127.0.0.1:{self._gate.server_port}"
        self._origin = f"{'https' if tls else 'http'}://{self.address}"
        threading.Thread(target=self._gate.serve_forever, args=(0.01,)).start()

        # With these two, the client looks for no credentials, and so for no metadata server.
        with mock.patch.dict(os.environ, STORAGE_EMULATOR_HOST=f"http://{self._fake_address}"):
            client = storage.Client(project="demo", credentials=AnonymousCredentials())
        client._http.trust_env = False
        self.bucket = client.create_bucket(BUCKET)

    def _start_fake(self, log):
        flags = ["-backend=memory", "-scheme=http", "-host=127.0.0.1", "-log-level=error"]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [REPOSITORY / "build/gcs/fake-gcs-server", *flags, "-port=0"],
                stdout=output,
                stderr=output,
            )
        self._fake_address = f"127.0.0.1:{wait_until(self._fake_port, 'the fake to listen')}"

    def _fake_port(self):
        """It does not say which port it got."""
        proc = f"/proc/{self._process.pid}"
        sockets = set()
        for descriptor in os.listdir(f"{proc}/fd"):
            with contextlib.suppress(FileNotFoundError):
                sockets.add(os.readlink(f"{proc}/fd/{descriptor}"))
        with open(f"{proc}/net/tcp") as table:
            rows = [line.split() for line in table]
        return next((int(r[1][-4:], 16) for r in rows if f"socket:[{r[9]}]" in sockets), None)

    @property
    def env(self):
        return {"STORAGE_EMULATOR_HOST": f"http://{self.address}"}

    def names(self, prefix=""):
        return [blob.name for blob in self.bucket.list_blobs(prefix=prefix)]

    def count(self, kind):
        return sum(request.kind == kind for request in list(self.requests))

    def misbehave(self, seed, probability):
        """Strikes requests at random. Returns the list of the faults so far."""
        chance, struck = random.Random(seed), []

        def fault(request):
            if chance.random() < probability:
                struck.append(chance.choice([429, 500, 503, "lose", "lose", "damage"]))
                return struck[-1]
            return None

        self.fault = fault
        return struck

    def _forward(self, request):
        with contextlib.closing(http.client.HTTPConnection(self._fake_address)) as connection:
            headers = request.headers | {"content-length": len(request.body)}
            connection.request(request.method, request.target, request.body, headers)
            reply = connection.getresponse()
            location = urlsplit(reply.getheader("Location", ""))
            kept = {"Location": f"{self._origin}{location.path}?{location.query}"}
            return reply.status, kept if location.path else {}, reply.read()

    def _exists(self, name):
        target = f"/storage/v1/b/{BUCKET}/o/{quote(name, safe='')}"
        return self._forward(Request("GET", target, {}, b""))[0] == 200

    def _compose(self, request):
        with self._composing:
            sources = json.loads(request.body)["sourceObjects"]
            if not all(self._exists(source["name"]) for source in sources):
                return _error(404)
            if request.query.get("ifGenerationMatch") == "0" and self._exists(request.name):
                return _error(412)
            return self._forward(request)

    def _go_on_uploading(self, request):
        half = self._halves[request.target]
        first, total = re.match(
            r"bytes (\d+|\*).*/(\d+)", request.headers["content-range"]
        ).groups()
        if first == "*":
            return 308, {"Range": f"bytes=0-{len(half) - 1}"}, b""
        whole = self._halves.pop(request.target)[: int(first)] + request.body
        headers = request.headers | {"content-range": f"bytes 0-{int(total) - 1}/{total}"}
        return self._forward(Request("PUT", request.target, headers, whole))

    def _list_folders(self, query):
        prefix, size = query.get("prefix", ""), int(query.get("pageSize", 1000))
        if prefix and not prefix.endswith("/"):
            return _error(400, "the prefix must end with a slash")
        first = max(query.get("startOffset", ""), query.get("pageToken", ""))
        end = query.get("endOffset", "\U0010ffff")
        names = sorted(n for n in self.folders if n.startswith(prefix) and first <= n < end)
        more = {"nextPageToken": names[size]} if len(names) > size else {}
        return _json({"items": [{"name": name} for name in names[:size]]} | more)

    def _delete_folder(self, name):
        if name not in self.folders:
            return _error(404, "the folder does not exist")
        if any(other.startswith(name) for other in self.folders - {name}) or self.names(name):
            return _error(409, "the folder is not empty")
        self.folders.remove(name)
        return 204, {}, b""

    def _answer_on_folders(self, request):
        if not self.is_hierarchical:
            return _error(409, "the bucket has no hierarchical namespace")
        with self._namespace:
            if request.method == "GET":
                return self._list_folders(request.query)
            return self._delete_folder(unquote(request.target.partition("/folders/")[2]))

    def _make_folders(self, request, reply):
        if self.is_hierarchical and request.method in ("POST", "PUT") and reply[0] == 200:
            with self._namespace:
                self.folders |= folders_of(json.loads(reply[2] or "{}").get("name", ""))

    def answer(self, request):
        """None closes the connection."""
        self.requests.append(request)
        fault = self.fault(request)
        if isinstance(fault, int):
            return _error(fault)
        if fault == "halve":
            self._halves[request.target] = request.body[: len(request.body) // 2]
            return _error(503)
        at = len(request.body) - 50  # Before the last boundary.
        has_contents = request.kind == "chunk" or b'"crc32c":"AAAAAA=="' not in request.body
        if fault == "damage" and request.kind in ("multipart", "chunk") and has_contents and at > 0:
            body = request.body[:at] + bytes([request.body[at] ^ 1]) + request.body[at + 1 :]
            request = Request(request.method, request.target, request.headers, body)
        if request.kind == "layout":
            reply = _json({"hierarchicalNamespace": {"enabled": self.is_hierarchical}})
        elif request.kind == "folder":
            reply = self._answer_on_folders(request)
        elif request.kind == "compose":
            reply = self._compose(request)
        elif request.target in self._halves:
            reply = self._go_on_uploading(request)
        else:
            reply = self._forward(request)
        self._make_folders(request, reply)
        return None if fault == "lose" else reply

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._gate.shutdown()
        self._gate.server_close()
        self._process.kill()
        self._process.wait()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        size = int(self.headers.get("Content-Length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(size))
        reply = self.server.fake.answer(request) if len(request.body) == size else None
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def log_message(self, *arguments):
        pass


class BucketSink(FileSink):
    """A file sink whose `path` mirrors what Google's client finds in the bucket."""

    def __init__(self, fake, directory, name="lake", **settings):
        self.prefix = f"my data/{name}/"
        super().__init__(directory, name, **{"path": f"gs://{BUCKET}/{self.prefix}"} | settings)
        self._fake = fake
        self._generations = {}

    def own_objects(self, folder):
        return self._fake.names(f"{self.prefix}_spanline/{folder}")

    def watermark(self):
        name = f"_watermarks/bank.{self.name}.json"
        if self._fake.names(self.prefix + name):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(
                self._fake.bucket.blob(self.prefix + name).download_as_bytes()
            )
        return super().watermark()

    def files(self):
        for blob in self._fake.bucket.list_blobs(prefix=self.prefix):
            name = blob.name.removeprefix(self.prefix)
            is_own = name.startswith(("_spanline/", "_watermarks/"))
            if not is_own and name not in self._generations:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(blob.download_as_bytes(checksum="crc32c"))
                self._generations[name] = blob.generation
            assert self._generations.get(name, blob.generation) == blob.generation, name
        return super().files()

    def files_in_progress(self):
        return self.own_objects("parts/")

    def folders_of_parts(self):
        parts = f"{self.prefix}_spanline/parts/"
        return {name for name in set(self._fake.folders) if name.startswith(parts)} - {parts}
