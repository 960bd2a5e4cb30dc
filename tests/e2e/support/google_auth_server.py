"""Google's token, STS, impersonation and metadata servers, all on one loopback port."""

import base64
import functools
import json
import re
import ssl
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import exceptions, jwt

MARKER = "s3cr3tMARK"  # Part of every secret but the private key.
SERVICE_ACCOUNT = "reader@demo.iam.gserviceaccount.com"
IMPERSONATED = "target@demo.iam.gserviceaccount.com"
MACHINE = "machine@demo.iam.gserviceaccount.com"
USER = "someone@example.com"
REFRESH_TOKEN = f"1//{MARKER}+refresh/&="
CLIENT_SECRET = f"{MARKER}-client"
SUBJECT_TOKEN = f"{MARKER}.subject+/="
JWT_AUDIENCE = "https://oauth2.googleapis.com/token"

_ACCOUNT_PATH = "/computeMetadata/v1/instance/service-accounts/default/"


@functools.cache
def key_pair(name="trusted"):
    """A private and a public key, as PEM. Servers trust only the default one."""
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public.decode()


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # Names are in lower case.
    body: dict  # The form or the JSON.
    time: float = field(default_factory=time.monotonic)


class GoogleAuthServer:
    """Runs within a `with` block, over TLS if given the paths (certificate, key) in `tls`.
    These attributes may be changed meanwhile:

    lifetime       of new tokens, in seconds
    machine        whom the metadata server names
    subject_token  what STS accepts, and /subject serves
    override       None, or a function from a Request to (status, body), or to None for the usual
                   answer. It may block, to make the server slow.

    `requests` lists what was asked; `tokens` maps each token issued, in order, to its principal.
    """

    def __init__(self, directory, lifetime=3600, tls=None, port=0):
        self.directory = directory
        self.lifetime = lifetime
        self.subject_token = SUBJECT_TOKEN
        self.machine = MACHINE
        self.override = None
        self.requests = []
        self.tokens = {}
        self.expiries = {}
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._http.answer = self._answer
        self.address = f"127.0.0.1:{self._http.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    @property
    def env(self):
        """Makes this the metadata server, where Application Default Credentials end up."""
        return {"GCE_METADATA_HOST": self.address}

    def write(self, credentials, name="credentials.json"):
        """Puts credentials in a file, atomically, and returns its path."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(credentials, indent=2))
        return draft.replace(path)

    # Credentials that lead to this server. Keywords add or replace members.

    def service_account(self, **members):
        return {
            "type": "service_account",
            "client_email": SERVICE_ACCOUNT,
            "private_key": key_pair()[0],
            "private_key_id": "key-1",
            "token_uri": f"{self.url}/token",
        } | members

    def authorized_user(self, **members):
        return {
            "type": "authorized_user",
            "account": USER,
            "client_id": "client",
            "client_secret": CLIENT_SECRET,
            "refresh_token": REFRESH_TOKEN,
            "token_uri": f"{self.url}/token",
        } | members

    def external_account(self, **members):
        return {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global"
            "/workloadIdentityPools/pool/providers/provider",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/sts",
            "credential_source": {"url": f"{self.url}/subject"},
        } | members

    def impersonated(self, source, **members):
        return {
            "type": "impersonated_service_account",
            "source_credentials": source,
            "service_account_impersonation_url": self.impersonation_url,
        } | members

    @property
    def impersonation_url(self):
        return f"{self.url}/v1/projects/-/serviceAccounts/{IMPERSONATED}:generateAccessToken"

    def _answer(self, request):
        self.requests.append(request)
        override = self.override
        if override and (answer := override(request)):
            return answer
        if request.path in ("/token", "/sts"):
            principal = self._authenticate(request)
            return (200, self._grant(principal)) if principal else (400, {"error": "invalid_grant"})
        if request.path == "/subject":
            return 200, self.subject_token
        if request.path == "/subject.json":
            return 200, {"id_token": self.subject_token}
        if target := re.fullmatch(r".*/serviceAccounts/(.+):generateAccessToken", request.path):
            return self._impersonate(request, target[1])
        return self._metadata(request)

    def _authenticate(self, request):
        form = request.body
        match form.get("grant_type", "").split(":")[-1]:
            case "jwt-bearer":
                try:
                    return jwt.decode(
                        form["assertion"],
                        key_pair()[1],
                        audience=JWT_AUDIENCE,
                        clock_skew_in_seconds=2,
                    )["iss"]
                except exceptions.GoogleAuthError:
                    return None
            case "refresh_token":
                basic = "Basic " + base64.b64encode(f"client:{CLIENT_SECRET}".encode()).decode()
                known = (
                    form.get("client_secret") == CLIENT_SECRET
                    or request.headers.get("authorization") == basic
                )
                return known and form["refresh_token"] == REFRESH_TOKEN and USER
            case "token-exchange":
                return form["subject_token"] == self.subject_token and "federated"
        return None

    def _grant(self, principal):
        with self._lock:
            token = f"ya29.{MARKER}-{len(self.tokens) + 1}"
            self.expiries[token] = datetime.now(UTC) + timedelta(seconds=self.lifetime)
            self.tokens[token] = principal
        return {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}

    def _impersonate(self, request, target):
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return 401, {"error": {"code": 401, "status": "UNAUTHENTICATED"}}
        token = self._grant(target)["access_token"]
        expiry = self.expiries[token].strftime("%Y-%m-%dT%H:%M:%SZ")
        return 200, {"accessToken": token, "expireTime": expiry}

    def _metadata(self, request):
        if request.headers.get("metadata-flavor") != "Google":
            return 403, "Missing Metadata-Flavor:Google header."
        if request.path == "/":
            return 200, "computeMetadata/"
        if request.path == _ACCOUNT_PATH:
            return 200, {"email": self.machine, "aliases": ["default"], "scopes": []}
        if request.path == _ACCOUNT_PATH + "token":
            return 200, self._grant(self.machine)
        return 404, "Not found."


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        text = self.rfile.read(int(headers.get("content-length", 0))).decode()
        is_json = headers.get("content-type") == "application/json"
        body = json.loads(text) if is_json else dict(parse_qsl(text))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        status, answer = self.server.answer(request)
        is_text = isinstance(answer, str)
        payload = (answer if is_text else json.dumps(answer)).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain" if is_text else "application/json")
            self.send_header("Content-Length", str(len(payload)))
            self.send_header("Metadata-Flavor", "Google")
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # The client gave up on a slow answer.

    do_GET = do_POST = _serve

    def log_message(self, *arguments):
        pass
