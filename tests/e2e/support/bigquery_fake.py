"""A strict fake of BigQuery's REST and Storage Write APIs, written from Google's documents.

Where they leave a case open, it refuses. Nothing in it has been compared with BigQuery itself.
"""

import contextlib
import threading
from datetime import timedelta

from bigquery_faults import Refusal
from bigquery_rest import RestServer
from bigquery_tables import Table
from bigquery_write import WriteServer
from grpc import StatusCode

DATASET = "projects/demo/datasets/bank"


class BigQueryFake:
    """A running fake with one dataset, which a `with` block stops. `tls` is a certificate and key.

    A test may set these at any time:

      fault(request)         None, or a fault of bigquery_faults.py
      row_error(table, row)  None, or the message with which to refuse the row
      accepts(token)         whether a bearer token is good; if unset, none is needed
      denied                 permissions that the caller lacks, such as bigquery.tables.create
      schema_delay           how long new calls of the Write API go without seeing a new column
      creation_delay         how long that API does not find a new table

    Its clock stands still but for `advance`, which so ends those delays, makes it forget deletes
    after two days, and makes idle streams expire after seven.
    """

    def __init__(self, tls=None, write_server=WriteServer):
        self.fault = self.row_error = self.accepts = None
        self.denied = set()
        self.now = self.schema_delay = self.creation_delay = timedelta()
        self.request_limit = 20_000_000
        self.page_rows = 1000
        self.location = "europe-west1"
        self.reference = {"projectId": "demo", "datasetId": "bank"}
        self.dataset_id = "demo:bank"
        self.tables, self.streams = {}, {}
        self.calls, self.held = [], []
        self.lock = threading.RLock()
        self._requests, self._failures = [], []
        self._rest, self._write = RestServer(self, tls), write_server(self, tls)
        self.url, self.address = self._rest.url, self._write.address
        self.rest_address = self.url.partition("://")[2]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._write.stop()
        self._rest.shutdown()
        self._rest.server_close()
        if self._failures:
            raise self._failures[0]

    @property
    def env(self):
        """What a client's environment needs to find this fake."""
        return {"BIGQUERY_EMULATOR_HOST": self.url, "BIGQUERY_STORAGE_EMULATOR_HOST": self.address}

    def create_table(self, name, columns, key=(), **members):
        """`columns` is a list of REST's fields, or a dict of types by name."""
        if isinstance(columns, dict):
            columns = [{"name": column, "type": type_} for column, type_ in columns.items()]
        if key:
            members["tableConstraints"] = {"primaryKey": {"columns": list(key)}}
        reference = self.reference | {"tableId": name}
        return self.add_table(
            {"tableReference": reference, "schema": {"fields": columns}} | members
        )

    def rows(self, table):
        """What a query would give, as dicts. JSON is text. A table that is not there has none."""
        with self.lock:
            return self.tables[table].rows() if table in self.tables else []

    def requests(self, method=None, outcome=None):
        """The log, in the order of arrival."""
        with self.lock:
            log = list(self._requests)
        return [r for r in log if method in (None, r.method) and outcome in (None, r.outcome)]

    def advance(self, **duration):
        """Moves the clock by a timedelta's keywords."""
        with self.lock:
            self.now += timedelta(**duration)

    def release_held(self):
        """Carries out the requests that were held back, the newest first."""
        while self.held:
            with contextlib.suppress(Refusal):
                self.held.pop()()

    # For the two servers

    @contextlib.contextmanager
    def watching(self):
        """Keeps a failure of the fake or of a test's callback, which a client would just retry."""
        try:
            yield
        except Exception as failure:
            self._failures.append(failure)
            raise

    def receive(self, request):
        with self.lock:
            self._requests.append(request)
            return self.fault_for(request)

    def fault_for(self, request):
        with self.lock:
            return fault(request) if (fault := self.fault) else None

    def admit(self, request, dataset):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self.accepts and not (scheme == "Bearer" and self.accepts(token)):
            message = "Request had invalid authentication credentials."
            raise Refusal(StatusCode.UNAUTHENTICATED, message)
        if dataset != DATASET:
            _, project, _, name = dataset.split("/")
            raise Refusal(StatusCode.NOT_FOUND, f"Not found: Dataset {project}:{name}")

    def require(self, permission, table=""):
        if permission in self.denied:
            kind, name = ("Table", f".{table}") if table else ("Dataset", "")
            raise Refusal(
                StatusCode.PERMISSION_DENIED,
                f"Access Denied: {kind} {self.dataset_id}{name}: Permission {permission} denied "
                f"on {kind.lower()} {self.dataset_id}{name} (or it may not exist).",
            )

    def find(self, name, permission=None):
        self.require(permission, name)
        if name not in self.tables:
            raise Refusal(StatusCode.NOT_FOUND, f"Not found: Table {self.dataset_id}.{name}")
        return self.tables[name]

    def add_table(self, definition):
        with self.lock:
            table = Table(definition, self.now)
            self.tables[table.name] = table
            return table
