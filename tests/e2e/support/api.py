"""A client of the admin API, or of Kafka Connect's."""

import http.client
import json
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from truth import utc
from worker import connector

from simulator import TIMEOUT_SECONDS

LOOPBACK = "127.0.0.1:0"
ANNOUNCEMENT = r"admin API at (https?://[\w.]+:\d+)"


def flat_config(simulator, *sinks, **source):
    """The same as worker.connector gives, less its name, as the API spells it."""
    settings = connector(simulator, *sinks, **source)
    flat = {"connector.class": settings["source"].pop("type")}
    flat |= {f"source.{name}": value for name, value in settings["source"].items()}
    for sink in settings["sinks"]:
        flat |= {f"sinks.{sink['name']}.{k}": v for k, v in sink.items() if k != "name"}
    return {key: _flat_value(value) for key, value in flat.items() if value is not None}


def _flat_value(value):
    if isinstance(value, list):
        items = list(map(str, value))
        return json.dumps(items) if any("," in item for item in items) else ",".join(items)
    return str(value) if isinstance(value, str | Path) else json.dumps(value)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def body(self):
        """The JSON, any other text as it is, or None if there is none."""
        # Connect gives some of its errors no type.
        is_json = "json" in self.headers.get("Content-Type", "application/json")
        return json.loads(self.text) if is_json and self.text else self.text or None


class Api:
    """Waits until `worker` listens. `headers` go with each request; `replies` keeps each reply."""

    def __init__(self, worker, headers=None, authority=None, announcement=ANNOUNCEMENT):
        self.worker = worker
        self.url = worker.wait_for_log(announcement)[1]
        self.port = urlsplit(self.url).port
        self.headers = headers or {}
        self.replies = []
        self._authority = authority

    def connect(self):
        if self.url.startswith("http:"):
            return http.client.HTTPConnection("127.0.0.1", self.port, TIMEOUT_SECONDS)
        context = ssl.create_default_context(cafile=self._authority)
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=TIMEOUT_SECONDS, context=context
        )

    def send(self, method, path, body=None, headers=None):
        """A body of bytes goes as it is, any other as JSON. A header that is None is left out."""
        typed = {} if body is None else {"Content-Type": "application/json"}
        merged = {
            k: v for k, v in (typed | self.headers | (headers or {})).items() if v is not None
        }
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = self.connect()
        try:
            connection.request(method, path, data, merged)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()
        self.replies.append(reply)
        return reply

    def call(self, method, path, body=None, headers=None):
        reply = self.send(method, path, body, headers)
        return reply.status, reply.body

    def expect(self, status, method, path, body=None, headers=None):
        """The body of a reply that must have this status."""
        reply = self.send(method, path, body, headers)
        assert reply.status == status, f"{method} {path}: {reply.text}"
        return reply.body

    def get(self, path):
        return self.expect(200, "GET", path)

    def refusal(self, status, method, path, body=None, headers=None):
        """The message of an error, which must have Connect's shape."""
        error = self.expect(status, method, path, body, headers)
        assert error.keys() == {"error_code", "message"} and error["error_code"] == status
        return error["message"]

    def create(self, config, name="bank", **more):
        return self.expect(201, "POST", "/connectors", {"name": name, "config": config} | more)

    def states(self, name="bank"):
        """The connector's state, then its tasks'. Empty while it has no status."""
        status, body = self.call("GET", f"/connectors/{quote(name, safe='')}/status")
        parts = [body["connector"], *body["tasks"]] if status == 200 else []
        return [part["state"] for part in parts]

    def wait_for_state(self, state, name="bank"):
        """Of the connector and its task. A stopped one has none, and a task may fail alone."""
        wanted = [[state]] if state == "STOPPED" else [[state, state]]
        wanted += [["RUNNING", state]] if state == "FAILED" else []
        self.worker.wait_until(lambda: self.states(name) in wanted, f"{name} to be {state}")

    def pause(self, name="bank"):
        self.expect(202, "PUT", f"/connectors/{name}/pause")
        self.wait_for_state("PAUSED", name)

    def stop(self, name="bank"):
        self.expect(204, "PUT", f"/connectors/{name}/stop")
        self.wait_for_state("STOPPED", name)

    def resume(self, name="bank"):
        self.expect(202, "PUT", f"/connectors/{name}/resume")
        self.wait_for_state("RUNNING", name)

    def detail(self, name="bank"):
        return self.get(f"/spanline/connectors/{name}")

    def wait_for_activity(self, activity, name="bank"):
        def detail_then():
            detail = self.detail(name)
            return detail["activity"] == activity and detail

        return self.worker.wait_until(detail_then, f"{name} to be {activity}")

    def wait_for_watermark(self, time, name="bank"):
        def is_past():
            watermark = self.detail(name)["watermark"]
            return watermark and utc(watermark) >= time

        self.worker.wait_until(is_past, f"the watermark to reach {time}")


def serve(site, connectors=(), headers=None, authority=None, **worker):
    """Starts a worker whose API may use the site's directory, and returns a client of it."""
    defaults = {"listen": LOOPBACK, "allowed_paths": [site.directory]}
    site.configure_all(list(connectors) or None, **defaults | worker)
    return Api(site.run(), headers, authority)


def all_settings(site):
    """Each row of `spanline settings`, as its section, its name and what it takes."""
    for section in site.spanline("settings").wait().output.split("\n## ")[1:]:
        for name, takes in re.findall(r"^\| `(.+?)` \| (.+?) \|", section, re.MULTILINE):
            yield section.partition("\n")[0], name, takes
