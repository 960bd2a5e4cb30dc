"""`spanline migrate debezium`, against a stand-in for Kafka Connect that holds chosen offsets.
test_cutover.py has the real one."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from debezium_peer import JSON_CONVERTER, converters, debezium_connector
from debezium_sink import DebeziumSink, assert_topics_hold_the_truth
from google_auth_server import SERVICE_ACCOUNT
from google_cloud import GoogleCloud
from test_connection import MutualTls, directions_of
from truth import time_at, utc
from worker import CLOSED_PORT


class OldConnect(HTTPServer):
    """Serves `parts` under /connectors/<name>/."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            connect = self.server
            found = connect.parts.get(self.path.removeprefix(f"/connectors/{connect.name}/"))
            status = 200 if found is not None else 404
            if connect.authorization not in (None, self.headers["Authorization"]):
                status = 401
            error = {"error_code": status, "message": "Connector not found"}
            body = json.dumps(found if status == 200 else error).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    def __init__(self, site, simulator, broker, name):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.site, self.simulator, self.name = site, simulator, name
        self.authorization = None
        properties = converters(JSON_CONVERTER, schemas_enable="false")
        config = debezium_connector(name, simulator, broker, **properties)
        self.config = {key: str(value) for key, value in config.items()}
        self.parts = {"config": self.config, "status": {"connector": {"state": "STOPPED"}}}
        self.store({})
        kafka = {"bootstrap_servers": broker.bootstrap, "checkpoint_topic": f"checkpoints-{name}"}
        site.configure_all(None, kafka=kafka)
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}).start()
        site.callback(self.server_close)
        site.callback(self.shutdown)

    def store(self, times):
        self.parts["offsets"] = {
            "offsets": [
                {
                    "partition": {"partitionToken": token},
                    "offset": {"offset": time, "startTime": self.simulator.origin},
                }
                for token, time in times.items()
            ]
        }

    def migrate(self, *more, name=None):
        url = f"http://127.0.0.1:{self.server_port}"
        command = "migrate", "debezium", "--url", url, self.site.config, name or self.name
        return self.site.spanline(*command, *more)

    def start(self):
        return utc(re.search(r'start = "(.*)"', self.migrate().wait().output)[1])


@pytest.fixture
def old(site, broker):
    simulator = site.simulate(backlog=1500, repartition_every=200, watch="Accounts")
    return OldConnect(site, simulator, broker, DebeziumSink(broker, "json").name)


def offsets_after(changes):
    return {change["partition_token"]: change["commit_timestamp"] for change in changes}


def test_with_no_offsets_the_printed_connector_repeats_everything(site, broker, old):
    done = old.migrate(f"gcp.spanner.end.time={old.simulator.last_commit}").wait()
    assert "starts where it did" in done.log and "# No effect here: tasks.min" in done.output
    site.config.write_text(site.config.read_text() + done.output)
    site.run().wait()
    sink = DebeziumSink(broker, "json", prefix=old.name)
    assert_topics_hold_the_truth(sink, old.simulator, old.name)


def test_finished_partitions_do_not_hold_the_start_back(old):
    changes = old.simulator.truth()
    old.store(offsets_after(changes))
    assert time_at(changes, 0.7) < old.start() <= old.simulator.last_commit
    assert re.search(r"The overlap is \d+ms, up to its newest offset", old.migrate().wait().log)


def test_empty_answers_are_not_taken_for_a_stream_without_partitions(old):
    old.store(offsets_after(old.simulator.truth()))
    old.simulator.restart(faults=["kind=ok,token=initial,times=0"])
    assert "list the partitions" in old.migrate().failure()


def test_no_change_that_debezium_has_yet_to_publish_is_before_the_start(old):
    """Each partition in turn is the one that it never began, nor therefore what descends from it.
    Such a partition has no offset, so the least offset would skip it."""
    changes = old.simulator.truth()
    tokens = list(offsets_after(changes))
    for lagging in tokens[-6:]:
        first = next(c for c in changes if c["partition_token"] == lagging)
        begun = tokens[: tokens.index(lagging)]
        old.store(offsets_after(c for c in changes if c["partition_token"] in begun))
        assert utc(old.simulator.origin) < old.start() <= first["commit_timestamp"]


@pytest.mark.parametrize("mode", ["mutable", "immutable"])
def test_with_placements_no_unpublished_change_is_before_the_start(site, broker, mode):
    simulator = site.simulate(backlog=300, watch="Accounts", partition_mode=mode, placements=2)
    old = OldConnect(site, simulator, broker, DebeziumSink(broker, "json").name)
    functions = [f"READ_{simulator.stream}_placement_p{n}" for n in range(2)]
    old.config["gcp.spanner.placement.tvf.names"] = ",".join(functions)
    changes = simulator.truth()
    lagging = changes[-1]["partition_token"]
    old.store(offsets_after(c for c in changes if c["partition_token"] != lagging))
    assert "# No effect here: gcp.spanner.placement.tvf.names" in old.migrate().wait().output
    first = next(c for c in changes if c["partition_token"] == lagging)
    assert old.start() <= first["commit_timestamp"]


def test_a_start_that_cannot_be_known_is_not_guessed(old):
    del old.config["gcp.spanner.start.time"]
    assert "give --start" in old.migrate().failure()
    done = old.migrate("--start", "earliest").wait()
    assert 'start = "earliest"' in done.output and "not held against the offsets" in done.log


def test_a_running_connector_gets_a_warning(old):
    assert "not stopped" not in old.migrate().wait().log
    old.parts["status"]["connector"]["state"] = "RUNNING"
    assert "Debezium is not stopped" in old.migrate().wait().log


def test_every_refused_property_is_named_and_can_be_removed(old):
    old.config |= {"producer.override.ssl.key.password": "marker", "transforms": "a"}
    old.config |= {"transforms.a.type": "Mine", "transforms.a.x": "1"}
    refused = old.migrate().wait(2)
    assert "ssl.key.password: " in refused.log and "transforms.a.type: " in refused.log
    assert not refused.output and "marker" not in refused.log
    old.migrate("producer.override.ssl.key.password=", "transforms*=").wait()
    assert "no such property" in old.migrate("absent=").failure(2)


def test_a_password_is_not_printed(old):
    account = {"basic_auth_credentials_source": "USER_INFO", "basic_auth_user_info": "me:marker"}
    for side in ("key", "value"):
        del old.config[f"{side}.converter.schemas.enable"]
    url = f"http://{CLOSED_PORT}"
    old.config |= converters("AvroConverter", schema_registry_url=url, **account)
    done = old.migrate().wait()
    assert "marker" not in done.output + done.log
    assert 'schema_registry_password = "${env:SCHEMA_REGISTRY_PASSWORD}"' in done.output


def migrate_to_tls(old, address, authority):
    """Appends the printed connector to the config, and returns the migration's process."""
    del old.config["gcp.spanner.emulator.host"]
    old.config |= {"gcp.spanner.host": f"https://{address}", "source.ca_file": str(authority)}
    old.config["gcp.spanner.end.time"] = old.simulator.last_commit
    old.site.env["SPANNER_EMULATOR_HOST"] = CLOSED_PORT
    done = old.migrate("--start", "earliest").wait()
    old.site.config.write_text(old.site.config.read_text() + done.output)
    old.site.env["SPANNER_EMULATOR_HOST"] = None
    return done


def test_google_credentials_are_carried_over_and_not_printed(site, broker):
    cloud = GoogleCloud(site, None, backlog=20)
    old = OldConnect(site, cloud.spanner, broker, DebeziumSink(broker, "json").name)
    key = json.dumps(cloud.auth.service_account(), indent=2)
    old.config["gcp.spanner.credentials.json"] = key
    old.config["gcp.spanner.credentials.path"] = "/ignored/by/debezium.json"
    old.config["source.replicas"] = "us-east1,read-only"
    done = migrate_to_tls(old, cloud.spanner.address, cloud.authority)
    cloud.assert_no_secret(done)
    assert "Set SPANNER_CREDENTIALS_JSON" in done.log
    site.env["SPANNER_CREDENTIALS_JSON"] = key
    cloud.assert_no_secret(site.run().wait())
    assert cloud.callers() == {SERVICE_ACCOUNT}
    assert directions_of(cloud.spanner)["include_replicas"] == [["us-east1", ""], ["", "READ_ONLY"]]


def test_omni_gets_a_client_certificate_and_no_token(site, broker):
    database = "projects/default/instances/default/databases/bank"
    simulator = site.simulate(backlog=20, database=database)
    tls = MutualTls(site, simulator)
    old = OldConnect(site, simulator, broker, DebeziumSink(broker, "json").name)
    certificate, key = map(str, tls.issue("reader"))
    old.config["spanner.type"] = "OMNI"
    old.config |= {
        "spanner.omni.client.cert.path": certificate,
        "spanner.omni.client.key.path": key,
    }
    migrate_to_tls(old, tls.relay.address, tls.source["ca_file"])
    site.run().wait()
    assert simulator.partition_queries() and set(tls.relay.clients) == {"reader"}
    assert not any("authorization" in call["headers"] for call in simulator.calls())


def test_what_debezium_ignores_is_listed_and_changes_nothing(old):
    plain = old.migrate().wait().output.splitlines()
    ignored = {
        "decimal.handling.mode": "double",
        "time.precision.mode": "connect",
        "kafka.topic.prefix": "other",
        "snapshot.mode": "initial",
    }
    old.config |= ignored
    added = set(old.migrate().wait().output.splitlines()) ^ set(plain)
    assert added == {f"# No effect here: {name}" for name in ignored}


def test_trouble_with_connect_is_named(site, old):
    assert "HTTP 404: Connector not found" in old.migrate(name="other").failure()
    old.parts["offsets"] = {"offsets": [{"partition": {}, "offset": {"lsn": 1}}]}
    assert "offset 1 lacks the partitionToken" in old.migrate().failure()
    del old.parts["offsets"]
    assert "Kafka 3.5 or later" in old.migrate().failure()
    old.config["connector.class"] = "io.debezium.connector.mysql.MySqlConnector"
    assert "can be migrated, and this is io.debezium" in old.migrate().failure(2)


def test_an_account_at_connect_comes_from_the_environment(site, old):
    old.authorization = "Basic " + base64.b64encode(b"me:secret").decode()
    assert "check CONNECT_USER and CONNECT_PASSWORD" in old.migrate().failure()
    site.env |= {"CONNECT_USER": "me", "CONNECT_PASSWORD": "secret"}
    old.migrate().wait()
