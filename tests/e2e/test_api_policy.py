"""What a connector that is made through the API may reach."""

import json
from urllib.parse import quote

from api import all_settings, flat_config, serve
from google_auth_server import GoogleAuthServer
from sinks import FaultySink, FileSink
from test_connection import serve_tls
from truth import assert_exactly_once
from worker import CLOSED_PORT, TEST_PLUGINS, connector

VALIDATE = "/connector-plugins/spanner-change-stream/config/validate"
KAFKA = {"sinks.bus.type": "kafka", "sinks.bus.bootstrap_servers": CLOSED_PORT}
PUBSUB = {"sinks.feed.type": "pubsub", "sinks.feed.topic": "projects/p/topics/bank"}
BIGQUERY = {"sinks.dw.type": "bigquery", "sinks.dw.dataset": "projects/p/datasets/bank"}


class Fenced:
    """A worker that allows the directory `inside`, and a stopped connector that keeps to it."""

    def __init__(self, site, simulator=None, **worker):
        self.inside, self.outside = site.directory / "data", site.directory / "data-not"
        for directory in self.inside, self.outside:
            directory.mkdir()
            (directory / "names.properties").write_text(f"role={directory.name}-role\n")
            (directory / "role").write_text(f"{directory.name}-role\n")
        self.simulator = simulator or site.simulate(backlog=20)
        self.lake = FileSink(self.inside)
        self.config = flat_config(self.simulator, self.lake)
        self.api = serve(site, **{"allowed_paths": [self.inside]} | worker)
        self.api.create(self.config, initial_state="STOPPED")

    def errors(self, changes, path=VALIDATE):
        result = self.api.expect(200, "PUT", path, self.config | changes | {"name": "bank"})
        return [error for entry in result["configs"] for error in entry["value"]["errors"]]

    def assert_allowed(self, changes):
        assert self.errors(changes) == []

    def assert_refused(self, changes, words):
        """On every route that takes a config. Nothing would run even if one took it."""
        config, api = self.config | changes, self.api
        assert words in "".join(self.errors(changes)), changes
        created = {"name": "new", "config": config, "initial_state": "STOPPED"}
        for request in (
            ("POST", "/connectors", created),
            ("PUT", "/connectors/bank/config", config),
            ("PATCH", "/connectors/bank/config", changes),
            ("POST", "/spanline/connectors/bank/preview", config),
        ):
            assert words in api.refusal(400, *request), changes

    def run(self, changes):
        self.api.expect(200, "PATCH", "/connectors/bank/config", changes)
        self.api.resume()
        self.api.worker.wait_for_records(self.lake, len(self.simulator.truth()))
        assert_exactly_once(self.lake.records(), self.simulator.truth())


def test_a_path_must_lead_into_an_allowed_directory(site):
    fenced = Fenced(site)
    inside, outside = fenced.inside, fenced.outside
    (inside / "out").symlink_to(outside)
    (inside / "dangling").symlink_to(outside / "absent")
    (inside / "loop").symlink_to(inside / "loop")
    (inside / "in").symlink_to(inside)
    (inside / "where").write_text(str(outside))
    for path in (
        outside,
        site.directory,
        "relative",
        f"{inside}/..",
        f"{inside}/../data-not/lake",
        f"{inside}/absent/../../data-not",
        f"{inside}/absent/./..//../data-not/",
        inside / "out",
        inside / "out/absent/lake",
        inside / "in/../data-not",
        inside / "dangling",
        inside / "dangling/lake",
        inside / "loop",
        f"${{directory:{inside}:where}}",
    ):
        fenced.assert_refused({"sinks.lake.path": str(path)}, "allowed_paths")
    for path in inside, "data/lake", inside / "in/a/b", f"{outside}/../data/lake":
        fenced.assert_allowed({"sinks.lake.path": str(path)})
    assert sorted(path.name for path in outside.iterdir()) == ["names.properties", "role"]


def test_names_do_not_lead_out_of_a_directory(site):
    fenced = Fenced(site, site.simulate(workload="tickets", backlog=10))
    before = set(site.directory.iterdir())
    source = {
        "type": "spanner-query",
        "query": "SELECT TicketId FROM Tickets",
        "key": ["TicketId"],
        "stream": None,
        "start": None,
        "heartbeat": None,
    }
    refusing = FaultySink(fenced.inside, "refusing", on_error="dead-letter")
    for name in "..", "../../escaped":
        refusing.settings["refuse_table"] = name
        config = flat_config(fenced.simulator, fenced.lake, refusing, table=name, **source)
        fenced.api.create(config, name)
        fenced.api.wait_for_activity("complete", quote(name, safe=""))
    assert set(site.directory.iterdir()) == before
    assert {path.parent.parent for path in fenced.inside.rglob("*.avro")} == {fenced.lake.path}
    assert not list(site.state_dir.glob("*escaped*")) + list(site.state_dir.glob("refusing*"))


def test_every_path_setting_is_held_to_it(site):
    fenced = Fenced(site)
    sinks = {"Every sink": "lake", "Sink `file`": "lake", "Sink `kafka`": "bus"}
    prefixes = {section: f"sinks.{name}" for section, name in sinks.items()}
    prefixes |= {"Sink `pubsub`": "sinks.feed", "Source `spanner-change-stream`": "source"}
    prefixes |= {"Sink `bigquery`": "sinks.dw"}
    keys = [
        f"{prefixes[section]}.{name}"
        for section, name, kind in all_settings(site)
        if kind == "path" and section in prefixes
    ]
    assert len(keys) >= 10
    for key in keys:
        outside = {key: str(fenced.outside / "role")}
        fenced.assert_refused(KAFKA | PUBSUB | BIGQUERY | outside, "allowed_paths")


def test_the_workers_own_files_are_never_allowed(site):
    fenced = Fenced(site, allowed_paths=[site.directory, TEST_PLUGINS])
    (fenced.inside / "state").symlink_to(site.state_dir)
    for path in site.state_dir, site.state_dir / "lake", fenced.inside / "state", TEST_PLUGINS:
        fenced.assert_refused({"sinks.lake.path": str(path)}, "state_dir")
    reference = f"${{directory:{site.directory}:{site.config.name}}}"
    fenced.assert_refused({"source.role": reference}, "own configuration")


def test_an_imported_connector_is_kept_from_the_workers_own_files(site):
    fenced = Fenced(site, allowed_paths=[site.directory])
    fenced.run({})
    fenced.api.worker.stop()
    export = json.loads(site.spanline("state", "export", site.config, "bank").wait().output)
    export["name"] = export["config"]["name"] = "new"
    export["config"]["sinks.lake.path"] = str(site.state_dir / "lake")
    path = site.directory / "export.json"
    path.write_text(json.dumps(export))
    assert "state_dir" in site.spanline("state", "import", site.config, path).failure()


def test_nothing_is_allowed_by_default_but_the_file_is_free(site, lake):
    simulator = site.simulate(backlog=20)
    site.env["ROLE"] = "reader"
    api = serve(site, [connector(simulator, lake, role="${env:ROLE}")], allowed_paths=None)
    api.worker.wait_for_records(lake, 20)
    config = api.get("/connectors/bank/config") | {"name": "copy"}
    assert "allowed_" in api.refusal(400, "PUT", "/connectors/copy/config", config)
    del config["source.role"]
    assert "allowed_paths" in api.refusal(400, "PUT", "/connectors/copy/config", config)


def test_references_read_only_what_is_allowed(site):
    site.env |= {"BANK_ROLE": "bank-role", "OTHER_ROLE": "other-role"}
    fenced = Fenced(site, allowed_env=["BANK_*"])
    inside, outside = fenced.inside, fenced.outside
    (inside / "link").symlink_to(outside / "role")
    for reference, words in [
        ("${env:OTHER_ROLE}", "allowed_env"),
        ("${env:UNSET}", "allowed_env"),
        ("${env:BANK_ROLE}${env:OTHER_ROLE}", "allowed_env"),
        (f"${{file:{outside}/names.properties:role}}", "allowed_paths"),
        (f"${{file:{outside}/absent:role}}", "allowed_paths"),
        (f"${{directory:{outside}:role}}", "allowed_paths"),
        (f"${{directory:{inside}:../data-not/role}}", "allowed_paths"),
        (f"${{directory:{inside}:link}}", "allowed_paths"),
    ]:
        for key in "source.role", "tasks.max", "sinks.lake.type", "sinks.lake.tables":
            fenced.assert_refused({key: reference}, words)

    role = (
        f"${{env:BANK_ROLE}},${{file:{inside}/names.properties:role}},${{directory:{inside}:role}}"
    )
    fenced.run({"source.role": role})
    [session] = fenced.simulator.calls("CreateSession")
    assert session["role"] == "bank-role,data-role,data-role"
    assert fenced.api.get("/connectors/bank/config")["source.role"] == role
    assert not [reply.text for reply in fenced.api.replies if "-role" in reply.text]


def test_kafkas_properties_neither_read_other_files_nor_run_code(site):
    fenced = Fenced(site)

    def properties(*items):
        return KAFKA | {"sinks.bus.properties": ",".join(items)}

    files = [f"ssl.{kind}.location" for kind in ("ca", "certificate", "key", "crl", "keystore")]
    for name in files:
        fenced.assert_refused(properties(f"{name}={fenced.outside}/role"), "allowed_paths")
        fenced.assert_allowed(properties(f"{name}={fenced.inside}/role"))
    twice = (f"ssl.ca.location={directory}/role" for directory in (fenced.inside, fenced.outside))
    fenced.assert_refused(properties(*twice), "allowed_paths")

    # A Kerberos principal and keytab end up in kinit's command line, which a shell runs.
    kerberos = [f"sasl.kerberos.{name}" for name in ("kinit.cmd", "principal", "keytab")]
    for name in "plugin.library.paths", "ssl.engine.location", "ssl.providers", *kerberos:
        fenced.assert_refused(properties(f"{name}={fenced.inside}/absent"), name)
    registry = {"sinks.bus.schema_registry": f"file://{fenced.outside}/role"}
    fenced.assert_refused(KAFKA | registry, "schema_registry")
    fenced.assert_refused(properties("security.protocol=SASL_PLAINTEXT"), "GSSAPI")
    fenced.assert_refused({"sinks.lake.type": f"{fenced.inside}/absent"}, "type")


def test_googles_token_goes_to_no_endpoint_that_is_not_listed(site):
    simulator = site.simulate()
    listed = simulator.address
    fenced = Fenced(site, simulator, allowed_endpoints=[listed])

    def users_of(address):
        yield {"source.endpoint": address}
        yield PUBSUB | {"sinks.feed.endpoint": address}
        yield KAFKA | {"sinks.bus.bootstrap_servers": address, "sinks.bus.google_auth": "true"}

    for changes in users_of(listed):
        fenced.assert_allowed(changes)
    for address in CLOSED_PORT, f"{listed},{CLOSED_PORT}", f"ipv4:{CLOSED_PORT}":
        for changes in users_of(address):
            fenced.assert_refused(changes, "allowed_endpoints")
    fenced.assert_allowed(KAFKA)


def test_a_listed_endpoint_gets_the_token(site, lake):
    auth = site.enter_context(GoogleAuthServer(site.directory))
    site.env |= auth.env
    simulator, authority = serve_tls(site, backlog=20)
    source = {"endpoint": simulator.address, "ca_file": authority}
    filed = connector(simulator, FileSink(site.directory, "filed"), name="filed", **source)
    api = serve(site, [filed], allowed_endpoints=["127.0.0.*"])
    api.create(flat_config(simulator, lake, **source))
    api.worker.wait_for_records(lake, 20)
    sent = {call["headers"]["authorization"].removeprefix("Bearer ") for call in simulator.calls()}
    assert sent and sent <= auth.tokens.keys()


def test_the_policy_holds_for_a_sinks_own_settings_and_not_for_the_workers_defaults(site):
    site.env["CLIENT"] = "${env:UNSET}"  # What a reference gives is not resolved again.
    authorities = site.directory / "ca.pem"
    authorities.touch()
    defaults = {
        "bootstrap_servers": CLOSED_PORT,
        "properties": ["client.id=${env:CLIENT}"],
        "schema_registry": f"https://{CLOSED_PORT}",
        "schema_registry_ca": authorities,
        "converter": "avro",
    }
    fenced = Fenced(site, kafka=defaults)
    fenced.config = {
        "connector.class": "io.debezium.connector.spanner.SpannerConnector",
        "gcp.spanner.project.id": "p",
        "gcp.spanner.instance.id": "i",
        "gcp.spanner.database.id": "d",
        "gcp.spanner.change.stream": "Everything",
    }
    path = "/connector-plugins/SpannerConnector/config/validate"
    assert fenced.errors({"producer.override.linger.ms": "5"}, path) == []
    (error,) = fenced.errors({"producer.override.client.id": "${env:CLIENT}"}, path)
    assert "producer.override.client.id" in error and "worker.allowed_env" in error


def test_a_kafka_sink_without_brokers_takes_the_workers_and_cannot_change_its_sign_in(site):
    fenced = Fenced(site, kafka={"bootstrap_servers": CLOSED_PORT})
    bus = {"sinks.bus.type": "kafka"}
    fenced.assert_allowed(bus | {"sinks.bus.properties": "linger.ms=5"})
    fenced.assert_allowed({"sinks.bus.type": "Kafka"})
    fenced.api.expect(200, "PATCH", "/connectors/bank/config", bus)
    (fenced.inside / "key.json").touch()
    for change in (
        {"sinks.bus.properties": "security.protocol=plaintext"},
        {"sinks.bus.google_auth": "false"},
        {"sinks.bus.credentials": str(fenced.inside / "key.json")},
        {"sinks.bus.google_principal": "other@example.com"},
    ):
        fenced.assert_refused(bus | change, "give the sink bootstrap_servers")


def test_a_kafka_sink_needs_brokers_if_the_worker_has_none(site):
    words = 'Missing required configuration "sinks.bus.bootstrap_servers"'
    Fenced(site).assert_refused({"sinks.bus.type": "kafka"}, words)
