"""One script of requests for any server of Kafka Connect's REST API, and its transcript."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

# Members whose values, and not only their types, must be the same everywhere.
_LITERAL = {"error_code", "status", "state", "type", "connector", "task", "id", "name", "level"}
# Maps whose keys belong to the connector.
_OPAQUE = {"config", "partition", "offset"}
# What Connect says in the midst of a rebalance. Its clients try again.
_BUSY = re.compile("stale configuration|conflicting operation|a rebalance is expected")


@dataclass
class Subject:
    """A server, and what the script must know about the connector that it is to administer."""

    api: object
    plugin: str
    config: dict
    required_key: str
    number_key: str  # Optional, and takes "500".
    logger: str
    fatal: dict  # Settings that are valid, and make the task fail.
    offsets: dict  # To be altered to.


def shape(value, member=None):
    """A JSON value with its data replaced by types. A list keeps one item of each shape."""
    if isinstance(value, dict):
        if member in _OPAQUE:
            return "map"
        return {name: shape(item, name) for name, item in sorted(value.items())}
    if isinstance(value, list):
        return [item for _, item in sorted({repr(s): s for s in map(shape, value)}.items())]
    return value if member in _LITERAL or value is None else type(value).__name__


def _text_map(config):
    return {type(value).__name__ for value in config.values()}, config.get("name")


def _members(items):
    """Of a list of objects: the types that each member has in any of them, nulls aside."""
    names = {name for item in items for name in item}
    return {name: {type(i.get(name)).__name__ for i in items} - {"NoneType"} for name in names}


class Script:
    """`transcript` maps each step to its status, the shape of its body, and its message."""

    def __init__(self, subject):
        self.subject = subject
        self.api = subject.api
        self.config = subject.config
        self.transcript = {}

    def run(self):
        self.worker_routes()
        self.unknown_connector()
        self.refused_configs()
        self.creation()
        # Connect gives no sign that a restart is over, so what shows a status comes before those.
        self.pause_and_stop()
        self.restarts()
        self.reconfiguration()
        self.offsets()
        self.deletion()
        self.failure()
        self.initial_states_and_names()
        self.plugins()
        self.loggers()
        return self.transcript

    def step(self, request, body=None, *, note="", view=shape, words=None, headers=None):
        """`words` matches the part of the message that must agree; without it, all of it must."""
        method, path = request.split()
        subject = self.subject
        path = path.replace("{plugin}", subject.plugin).replace("{logger}", subject.logger)

        def answer():
            reply = self.api.send(method, path, body, headers)
            return not (reply.status >= 400 and _BUSY.search(reply.text)) and reply

        reply = self.api.worker.wait_until(answer, f"an answer to {request}")
        entry = {"status": reply.status}
        entry["body"] = view(reply.body) if reply.status < 300 else shape(reply.body)
        if isinstance(reply.body, dict) and "message" in reply.body:
            message = self._neutral(reply.body["message"])
            found = words is not None and re.match(words, message)
            entry["message"] = found[0] if found else message
        if location := reply.headers.get("Location"):
            entry["location"] = unquote(location.removeprefix(self.api.url))
        label = f"{request} ({note})" if note else request
        assert label not in self.transcript, label
        self.transcript[label] = entry
        return reply.body

    def _neutral(self, text):
        for name in "plugin", "required_key", "number_key":
            text = text.replace(getattr(self.subject, name), f"<{name}>")
        return text

    def _without(self, key):
        return {name: value for name, value in self.config.items() if name != key}

    def _settle(self, state, name="a"):
        self.api.wait_for_state(state, name)

    def worker_routes(self):
        self.step("GET /")
        self.step("GET /health")
        self.step("GET /connectors", note="none")
        self.step("GET /connectors?expand=status", note="none")
        self.step("GET /nowhere")
        self.step("DELETE /connectors")
        self.step("GET /connectors/a/pause")
        self.step("GET /connectors/a/tasks-config")
        self.step(
            "POST /connectors", b"{}", note="text", headers={"Content-Type": "text/plain"}, words=""
        )

    def unknown_connector(self):
        for route in "", "/config", "/status", "/tasks", "/tasks/0/status", "/topics", "/offsets":
            self.step(f"GET /connectors/b{route}")
        for route in "/pause", "/resume", "/stop", "/topics/reset":
            self.step(f"PUT /connectors/b{route}")
        for route in "/restart", "/restart?includeTasks=true", "/tasks/0/restart":
            self.step(f"POST /connectors/b{route}")
        self.step("PATCH /connectors/b/config", {"tasks.max": "1"})
        self.step("PATCH /connectors/b/offsets", self.subject.offsets)
        self.step("DELETE /connectors/b/offsets")
        self.step("DELETE /connectors/b")

    def refused_configs(self):
        def post(note, body, **options):
            self.step("POST /connectors", body, note=note, **options)

        def post_config(note, config, **options):
            post(note, {"name": "a", "config": config}, **options)

        invalid = r"Connector configuration is invalid and contains the following \d+ error\(s\):\n"
        post("bad JSON", b'{"name":', words="")
        post("an array", [], words="")
        post("no body", b"", words="")
        post("no name", {"config": self.config}, words=invalid)
        post("no config", {"name": "a"}, words="")
        post("an unknown member", {"name": "a", "config": self.config, "x": 1}, words="")
        post("a bad state", {"name": "a", "config": self.config, "initial_state": "x"}, words="")
        post_config("two names", self.config | {"name": "b"})
        post_config("no class", self._without("connector.class"), words="Connector config {")
        post_config("an unknown class", self.config | {"connector.class": "x"}, words=".*matches x")
        post_config("a missing key", self._without(self.subject.required_key))
        post_config(
            "a bad number", self.config | {"tasks.max": "x"}, words=".*contains the following"
        )
        post_config("a nested value", self.config | {self.subject.number_key: {}}, words="")
        self.step("PUT /connectors/a/config", self.config | {"name": "b"}, note="two names")
        self.step("PUT /connectors/a/config", self._without(self.subject.required_key), note="bad")
        self.step("GET /connectors", note="after refusals")

    def creation(self):
        request = {"name": "a", "config": self.config | {"tasks.max": 1}}
        self.step("POST /connectors", request, view=_info_less_tasks)
        self._settle("RUNNING")
        self.step("POST /connectors", request, note="again")
        for query in "", "/", "?expand=status", "?expand=info", "?expand=status&expand=info":
            self.step(f"GET /connectors{query}")
        self.step("GET /connectors", note="names", view=list)
        self.step("GET /connectors?expand=other")
        for route in "", "/", "/status", "/tasks", "/tasks/0/status", "/tasks/7/status":
            self.step(f"GET /connectors/a{route}")
        self.step("GET /connectors/a/tasks/x/status", words="")
        self.step("GET /connectors/a/config", view=_text_map)
        self.api.worker.wait_until(
            lambda: self.api.get("/connectors/a/topics")["a"]["topics"], "a topic in use"
        )
        self.step("GET /connectors/a/topics")

    def reconfiguration(self):
        key = self.subject.number_key
        self.step("PUT /connectors/a/config", self.config | {key: "400"})
        self._settle("RUNNING")
        self.step("PATCH /connectors/a/config", {key: "500"}, view=lambda b: b["config"][key])
        self._settle("RUNNING")
        self.step(
            "PATCH /connectors/a/config",
            {key: None},
            note="null",
            view=lambda b: key in b["config"],
        )
        self._settle("RUNNING")
        self.step("PATCH /connectors/a/config", {self.subject.required_key: None}, note="bad")
        self.step("PATCH /connectors/a/config", {"name": "b"}, note="two names", view=len)
        self.step("PUT /connectors/a/config", self.config, note="as at first")
        self._settle("RUNNING")

    def restarts(self):
        for query in (
            "?onlyFailed=true",
            "?includeTasks=true&onlyFailed=true",
            "",
            "?includeTasks=False&onlyFailed=False",
        ):
            self.step(f"POST /connectors/a/restart{query}")
            self._settle("RUNNING")
        self.step("POST /connectors/a/tasks/7/restart")
        self.step("POST /connectors/a/tasks/0/restart")
        self._settle("RUNNING")
        self.step("POST /connectors/a/restart?includeTasks=True")
        self._settle("RUNNING")

    def pause_and_stop(self):
        moves = ["pause", "pause", "resume", "resume", "stop", "stop", "resume"]
        for number, move in enumerate(moves):
            self.step(f"PUT /connectors/a/{move}", note=f"move {number}")
            self._settle({"pause": "PAUSED", "resume": "RUNNING", "stop": "STOPPED"}[move])
            for route in "", "/status", "/tasks", "/tasks/0/status":
                self.step(f"GET /connectors/a{route}", note=f"after move {number}, {move}")
        self.api.stop("a")
        self.step("PUT /connectors/a/pause", note="stopped")
        self.api.worker.wait_until(lambda: self.api.states("a")[0] == "PAUSED", "a pause")
        self.step("GET /connectors/a/status", note="paused after a stop", view=_parts)
        self.api.resume("a")

    def offsets(self):
        path, offsets = "/connectors/a/offsets", self.subject.offsets
        first_sentence = r"[^.]*\."
        self.api.worker.wait_until(lambda: self.api.get(path)["offsets"], "offsets")
        self.step(f"GET {path}")
        self.step(f"PATCH {path}", offsets, note="running", words=first_sentence)
        self.step(f"DELETE {path}", note="running", words=first_sentence)
        self.api.stop("a")
        self.step("PUT /connectors/a/config", self.config, note="stopped")
        self.step("POST /connectors/a/restart?includeTasks=true", note="stopped")
        self.step("POST /connectors/a/tasks/0/restart", note="stopped")
        self._settle("STOPPED")
        self.step(f"PATCH {path}", {"offsets": []}, note="empty")
        self.step(f"PATCH {path}", {}, note="absent")
        nonsense = {"offsets": [{"partition": {"x": "y"}, "offset": {"x": "y"}}]}
        self.step(f"PATCH {path}", nonsense, note="not the connector's", words="")
        self.step(f"PATCH {path}", offsets)
        self.step(f"GET {path}", note="altered", view=lambda body: body == offsets)
        self.step(f"DELETE {path}")
        self.step(f"DELETE {path}", note="again")
        self.step(f"GET {path}", note="reset")
        self.step("PUT /connectors/a/topics/reset")
        self.api.worker.wait_until(
            lambda: not self.api.get("/connectors/a/topics")["a"]["topics"], "no topic in use"
        )

    def _delete(self, name, path):
        self.step(f"DELETE {path}")
        self.api.worker.wait_until(lambda: not self.api.states(name), f"{name} to be gone")

    def deletion(self):
        self._delete("a", "/connectors/a")
        self.step("GET /connectors/a", note="deleted")
        self.step("PUT /connectors/c/config", self.config, view=_info_less_tasks)
        self._settle("RUNNING", "c")
        self._delete("c", "/connectors/c")

    def failure(self):
        self.api.create(self.config | self.subject.fatal, "f")
        self._settle("FAILED", "f")
        self.step("GET /connectors/f/status", view=_parts)
        self.step("GET /connectors/f/tasks/0/status")
        self.step("GET /health", note="with a failed task")
        self.step("POST /connectors/f/restart?includeTasks=true&onlyFailed=true", view=_parts)
        self.api.stop("f")
        self.step("GET /connectors/f/status", note="stopped")
        self._delete("f", "/connectors/f")

    def initial_states_and_names(self):
        request = {"name": " d ", "config": self.config, "initial_state": "stopped"}
        self.step("POST /connectors", request, note="stopped, and a padded name")
        self._settle("STOPPED", "d")
        self.step("GET /connectors/d/offsets")
        self._delete("d", "/connectors/d")

        request = {"name": "e é+f", "config": self.config, "initial_state": "PAUSED"}
        self.step(
            "POST /connectors", request, note="paused, and an odd name", view=_info_less_tasks
        )
        self.api.worker.wait_until(lambda: self.api.states("e é+f")[:1] == ["PAUSED"], "a pause")
        self.step("GET /connectors/e%20%C3%A9+f/config", view=_text_map)
        self._delete("e é+f", "/connectors/e%20%C3%A9+f")

    def plugins(self):
        def validate(note, config, plugin="{plugin}", **options):
            request = f"PUT /connector-plugins/{plugin}/config/validate"
            self.step(request, config, note=note, view=self._validation, **options)

        def ours(plugins):
            [plugin] = [p for p in plugins if p["class"] == self.subject.plugin]
            return _members(plugins), shape(plugin)

        self.step("GET /connector-plugins", view=ours)
        self.step("GET /connector-plugins/?connectorsOnly=false", view=ours)
        self.step("GET /connector-plugins/{plugin}/config", view=_members)
        self.step("GET /connector-plugins/{plugin}/config?version=latest", view=_members)
        self.step("GET /connector-plugins/x/config")
        named = self.config | {"name": "a"}
        validate("valid", named)
        validate("no name", self.config)
        validate("a missing key", self._without(self.subject.required_key) | {"name": "a"})
        validate("no class", self._without("connector.class"), words="")
        validate("another class", named, plugin="x")
        request = "PUT /connector-plugins/x/config/validate"
        unknown = named | {"connector.class": "x"}
        self.step(request, unknown, note="no such class", view=lambda b: b["error_count"], words="")

    def _validation(self, body):
        values = [entry["value"] for entry in body["configs"]]
        return {
            "members": _members([body]),
            "name": self._neutral(body["name"]),
            "error_count": body["error_count"],
            "definition": _members([entry["definition"] for entry in body["configs"]]),
            "value": _members(values),
            "errors": [self._neutral(error) for value in values for error in value["errors"]],
        }

    def loggers(self):
        self.step("GET /admin/loggers/x")
        self.step("PUT /admin/loggers/{logger}", {}, note="no level")
        self.step("PUT /admin/loggers/{logger}", {"level": "x"}, note="a bad level")
        self.step("PUT /admin/loggers/{logger}", {"level": "DEBUG"})
        self.step("GET /admin/loggers/{logger}")
        for path in "/admin/loggers", "/admin/loggers/":
            self.step(f"GET {path}", view=lambda body: shape(body[self.subject.logger]))
        self.step("PUT /admin/loggers/{logger}", {"level": "warn"}, note="lower case")
        self.step("PUT /admin/loggers/{logger}?scope=x", {"level": "ERROR"})
        self.step("PUT /admin/loggers/{logger}?scope=cluster", {"level": "INFO"})


def _parts(status):
    """The state of the connector and of each task, and whether it has a trace."""
    return [(part["state"], "trace" in part) for part in (status["connector"], *status["tasks"])]


def _info_less_tasks(info):
    """Just after a creation, Connect may or may not list tasks yet."""
    return shape(info | {"tasks": type(info["tasks"]).__name__})
