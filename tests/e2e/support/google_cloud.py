"""A simulator behind TLS together with token servers: what credentials are tested against."""

from google_auth_server import MARKER, GoogleAuthServer, key_pair
from test_connection import serve_tls


class GoogleCloud:
    """The keywords are the simulator's. Workers log at the debug level."""

    def __init__(self, site, sink, **flags):
        self.site = site
        self.auth = site.enter_context(GoogleAuthServer(site.directory))
        self.spanner, self.authority = serve_tls(site, **flags)
        self.source_settings = {"endpoint": self.spanner.address, "ca_file": self.authority}
        self._sink = sink

    def use_tls_for_tokens(self):
        """Replaces `auth` with a server that has the simulator's certificate."""
        directory = self.site.directory
        tls = directory / "server.pem", directory / "server.key"
        self.auth = self.site.enter_context(GoogleAuthServer(directory, tls=tls))
        self.site.env["SSL_CERT_FILE"] = self.authority

    def configure(self, info=None, **source):
        """`info` is the contents of a file for the `credentials` setting."""
        if info is not None:
            source["credentials"] = self.auth.write(info)
        source |= self.source_settings
        self.site.configure(self.spanner, self._sink, worker={"log_level": "debug"}, **source)

    def start(self, info=None, **source):
        self.configure(info, **source)
        return self.site.run()

    def check(self, info=None, status=0, **source):
        """The report of `spanline check`."""
        self.configure(info, **source)
        check = self.site.check().wait(status)
        self.assert_no_secret(check)
        return check.output

    @staticmethod
    def token_of(call):
        return call["headers"]["authorization"].removeprefix("Bearer ")

    def caller_of(self, call):
        return self.auth.tokens[self.token_of(call)]

    def callers(self):
        return set(map(self.caller_of, self.spanner.calls()))

    def assert_no_secret(self, worker):
        shown = worker.output + worker.log
        assertions = [request.body.get("assertion", "") for request in self.auth.requests]
        secrets = "".join(key_pair()[0].splitlines()[1:-1] + assertions)
        pieces = [secrets[at : at + 12] for at in range(0, len(secrets) - 12, 6)]
        assert not [piece for piece in [MARKER[:6], *pieces] if piece in shown]
