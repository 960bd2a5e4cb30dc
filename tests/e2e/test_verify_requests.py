"""What `spanline verify --repair` asks of the admin API, which a mock stands in for."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sinks import FileSink
from verifying import await_position, damage_mods, rewrite, total, verify
from worker import CLOSED_PORT


class BackfillApi(HTTPServer):
    """Each backfill is seen running once, and then ends as `outcome`, after calling `on_done`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.sizes, self.refusals = [], [], 0
        self.is_running, self.outcome, self.on_done = False, {"state": "done"}, lambda: None

    def sent_keys(self):
        return [k for r in self.requests for keys in r.get("keys", {}).values() for k in keys]


class Handler(BaseHTTPRequestHandler):
    def _answer(self, status, body):
        assert self.path.removesuffix("/backfill") == "/spanline/connectors/bank"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        api = self.server
        if not self.path.endswith("/backfill"):
            return self._answer(200, {"activity": "flowing"})
        was_running, api.is_running = api.is_running, False
        if was_running and api.requests:
            api.on_done()
        return self._answer(200, {"state": "running"} if was_running else api.outcome)

    def do_POST(self):
        api, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if api.is_running:
            api.refusals += 1
            return self._answer(409, {"message": "another backfill runs"})
        api.is_running = True
        api.requests.append(json.loads(body))
        api.sizes.append(len(body))
        return self._answer(202, {"state": "requested"})

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api():
    with BackfillApi() as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def live_copy(site, rows, **settings):
    """One finished file, of a worker that runs on."""
    simulator = site.simulate(workload="uniform", backlog=rows)
    lake = FileSink(site.directory, roll_interval="1h", **settings)
    site.drain(simulator, lake, end=simulator.started_at)
    await_position(site, site.start(simulator, lake), simulator.started_at)
    (path,) = lake.files()
    return path


def test_the_differing_keys_are_sent_and_the_sink_is_verified_again(site, api):
    path = live_copy(site, 20)
    verify(site, "--repair", "--url", api.url)
    assert not api.requests

    original = path.read_bytes()
    made = damage_mods(path, "Email")
    api.is_running, api.on_done = True, lambda: path.write_bytes(original)
    result = verify(site, "--repair", "--url", api.url)["lake"]
    assert (result["result"], result["after_repair"]["result"]) == ("different", "equal")
    (request,) = api.requests
    assert (request["sinks"], list(request["keys"]), api.refusals) == (["lake"], [made[0][1]], 1)
    assert sorted(map(str, api.sent_keys())) == sorted(str(json.loads(d[2])) for d in made)


def test_pages_keep_to_the_limits_and_wait_for_each_other(site, api):
    path = live_copy(site, 2500)

    def long_keys_instead(records):
        (name,) = json.loads(records[0]["keysJson"])
        keys = (json.dumps({name: f"{n:0900}"}) for n in range(400))
        return [records[0] | {"keysJson": key} for key in keys]

    rewrite(path, long_keys_instead)
    done = site.spanline("verify", site.config, "--repair", "--url", api.url).wait(1)
    assert "Sent again: keys 2900" in done.output and "after the repair: different" in done.output
    assert len({str(key) for key in api.sent_keys()}) == 2900 and not api.refusals
    assert max(api.sizes) <= 64 << 10

    api.requests.clear()
    rewrite(path, lambda _: [])
    verify(site, "--repair", "--url", api.url, status=1)
    assert [sum(map(len, r["keys"].values())) for r in api.requests] == [1000, 1000, 500]


def test_a_table_that_lacks_most_rows_is_sent_whole(site, api):
    path = live_copy(site, 10_100)
    path.unlink()
    verify(site, "--repair", "--url", api.url, status=1)
    assert api.requests == [{"sinks": ["lake"], "tables": [path.parent.name]}]


def test_masked_keys_are_never_sent(site, api):
    masks = {"mask_columns": ["OrderId=hash"], "mask_key": "marker-mask-key-of-some-length"}
    path = live_copy(site, 20, **masks)
    damage_mods(path, "Email")
    result = verify(site, "--repair", "--url", api.url, status=1)["lake"]
    assert api.requests == [{"sinks": ["lake"], "tables": [path.parent.name]}]
    assert "its extra rows are left" in result["notes"][0]
    assert total(result["after_repair"], "extra") == 1


def test_a_repair_that_fails_says_why(site, api):
    damage_mods(live_copy(site, 20), "Email")
    api.outcome = {"state": "cancelled", "request": {"cancel": True}}
    command = "verify", site.config, "--repair", "--url"
    assert "its backfill was cancelled" in site.spanline(*command, api.url).failure()
    assert "no answer from a worker" in site.spanline(*command, CLOSED_PORT).failure()
