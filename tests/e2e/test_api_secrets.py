"""Secrets come back masked, survive a round trip, and show nowhere."""

import base64
import itertools
import json
import re
import shutil
import signal

import pytest
from api import LOOPBACK, Api, all_settings, flat_config, serve
from kafka_sink import KafkaSink
from registry_server import Registry
from sinks import FileSink, Sink
from truth import assert_exactly_once
from worker import CLOSED_PORT, connector

CONFIG = "/connectors/bank/config"
VALIDATE = "/connector-plugins/spanner-change-stream/config/validate"
HIDDEN = "[hidden]"
MARKER = "MaRk3r"
SECRET = f"{MARKER}-of-sixteen-bytes"


def unreachable_kafka(directory, **settings):
    address = {"bootstrap_servers": CLOSED_PORT, "schema_registry": f"http://{CLOSED_PORT}"}
    return Sink(
        directory, "bus", **{"type": "kafka", "path": None, "timeout": "1s"} | address | settings
    )


def test_a_masked_config_that_is_sent_back_keeps_its_secret(site, tmp_path):
    simulator = site.simulate(backlog=100)
    masks = {"mask_columns": ["Accounts.Owner=hash"], "mask_key": SECRET}
    filed, lake = FileSink(tmp_path, "filed", **masks), FileSink(tmp_path, **masks)
    api = serve(site, [connector(simulator, filed, name="filed")])
    masked = api.create(flat_config(simulator, lake), initial_state="STOPPED")["config"]
    assert masked["sinks.lake.mask_key"] == HIDDEN
    assert api.expect(200, "POST", "/spanline/connectors/bank/preview", masked)["changes"] == []
    api.expect(200, "PUT", CONFIG, masked | {"source.priority": "low"})
    api.expect(200, "PATCH", CONFIG, {"source.priority": "medium"})
    assert "mask_key" in api.refusal(
        400, "PUT", "/connectors/copy/config", masked | {"name": "copy"}
    )
    api.worker.stop()

    api = Api(site.run())
    api.resume()
    for sink in filed, lake:
        api.worker.wait_for_records(sink, 100)
    assert {r["id"]: r for r in lake.records()} == {r["id"]: r for r in filed.records()}


def test_a_masked_secret_does_not_follow_a_new_address(site, tmp_path):
    account = {"schema_registry_user": "ann", "schema_registry_password": SECRET}
    bus = unreachable_kafka(tmp_path, properties=[f"sasl.password={SECRET}"], **account)
    api = serve(site)
    config = flat_config(site.simulate(), bus)
    masked = api.create(config, initial_state="STOPPED")["config"]
    assert masked["sinks.bus.properties"] == f"sasl.password={HIDDEN}"
    assert masked["sinks.bus.schema_registry_password"] == HIDDEN
    registry = site.enter_context(Registry())
    for move in (
        {"sinks.bus.bootstrap_servers": registry.url.removeprefix("http://")},
        {"sinks.bus.schema_registry": registry.url},
    ):
        assert "again" in api.refusal(400, "PUT", CONFIG, masked | move)
        assert "again" in api.refusal(400, "PATCH", CONFIG, move)
        assert api.get(CONFIG) == masked
    for properties in f"client.id={HIDDEN}", f"sasl.username={HIDDEN},sasl.password={HIDDEN}":
        api.refusal(400, "PATCH", CONFIG, {"sinks.bus.properties": properties})
    api.expect(200, "PUT", CONFIG, config | move)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_kafkas_passwords_are_kept_through_masks(site, broker):
    simulator = site.simulate(backlog=50)
    bus = KafkaSink(broker, **broker.account("admin"))
    api = serve(site, allowed_paths=[broker.directory])
    masked = api.create(flat_config(simulator, bus), initial_state="STOPPED")["config"]
    items = masked[f"sinks.{bus.name}.properties"].split(",")
    assert f"sasl.password={HIDDEN}" in items
    reordered = ",".join(["linger.ms=1", *reversed(items)])
    api.expect(200, "PUT", CONFIG, masked | {f"sinks.{bus.name}.properties": reordered})
    api.resume()
    bus.wait_for(api.worker, 50)
    assert_exactly_once(bus.records(), simulator.truth())


def bad_values(valid):
    """What a user might write by mistake in a secret's place."""
    unclosed, unknown = f"${{{SECRET}", f"${{{SECRET}}}"
    if isinstance(valid, str):
        return [MARKER, [SECRET, SECRET], unclosed, unknown]
    names = "sasl.pasword", "linger.ms", "acks", "sasl.jaas.config", ""
    return [[SECRET], [f"{SECRET}=x"], [unclosed], *([f"{name}={SECRET}"] for name in names)]


def start_and_stop(site):
    """A worker that has either refused its configuration or started."""
    worker = site.run()
    worker.wait_until(lambda: "admin API at" in worker.log or not worker.is_running, "a verdict")
    return worker.stop() if "admin API at" in worker.log else worker.wait(2)


def test_a_marker_in_every_secret_setting_shows_nowhere(site, tmp_path):
    secrets = [(s, name, takes) for s, name, takes in all_settings(site) if "secret" in takes]
    of_source = {name: SECRET for section, name, _ in secrets if section.startswith("Source")}
    secrets = [secret for secret in secrets if not secret[0].startswith("Source")]
    assert {section for section, _, _ in secrets} == {"Worker", "Every sink", "Sink `kafka`"}
    # The part after the comma would be an item of its own if the list were split carelessly.
    listed = [f"sasl.password=a,{SECRET}", f"ssl.key.password={SECRET}", "debug=conf,security"]
    valid = {n: listed if "list" in takes else SECRET for s, n, takes in secrets if s != "Worker"}
    access = {n.removeprefix("api."): SECRET for _, n, _ in secrets if n.startswith("api.")}
    (of_cluster,) = (n for s, n, _ in secrets if s == "Worker" and not n.startswith("api."))
    worker = {"log_level": "debug", "listen": LOOPBACK, "api": access | {"user": "ann"}}
    simulator = site.simulate(backlog=10)

    def bus(**changes):
        others = {"schema_registry_user": "ann", "mask_columns": ["Accounts.Owner=hash"]}
        return unreachable_kafka(tmp_path, **others | valid | changes)

    mistakes = [{name: bad} for name, value in valid.items() for bad in bad_values(value)]
    mistakes += [{name: None, name[:-1]: value} for name, value in valid.items()]
    mistakes += [{"timeout": "soon"}, {"type": "kafak"}, {"type": None}]

    processes = []
    for mistake in mistakes:
        site.configure_all([connector(simulator, bus(**mistake))], **worker)
        processes.append(start_and_stop(site))
        shutil.rmtree(site.state_dir, ignore_errors=True)
    for name, bad in itertools.product(of_source, bad_values(SECRET)):
        site.configure_all([connector(simulator, bus(), **{name: bad})], **worker)
        processes.append(start_and_stop(site))
        shutil.rmtree(site.state_dir, ignore_errors=True)
    for name in access:
        for bad in [SECRET, SECRET], f"${{{SECRET}":
            site.configure_all(None, **worker | {"api": worker["api"] | {name: bad}})
            processes.append(site.run().wait(2))

    for value in [*bad_values(listed), listed]:
        cluster = {"bootstrap_servers": "127.0.0.1:1", "group": "g"}
        cluster[of_cluster.removeprefix("cluster.")] = value
        site.configure_all(None, **worker, cluster=cluster)
        processes.append(start_and_stop(site))

    filed = connector(simulator, bus(), name="filed", **of_source)
    api = serve(site, [filed], {"Authorization": f"Bearer {SECRET}"}, **worker)
    processes += [api.worker, site.check()]
    config = flat_config(simulator, bus(), **of_source) | {"name": "bank"}
    api.create(config)
    configs = [flat_config(simulator, bus(**mistake)) | {"name": "bank"} for mistake in mistakes]
    configs += [config | {"connector.class": bad} for bad in ("x", None)]
    configs += [{k: v for k, v in config.items() if k != "connector.class"}, config | {"name": "x"}]
    bodies = [json.dumps(config).replace(SECRET, SECRET + flaw).encode() for flaw in ("\\q", '"')]
    bodies.append(json.dumps(config).replace(f'"{SECRET}"', SECRET).encode())
    for body in *configs, *bodies, config:
        api.send("PUT", VALIDATE, body)
        api.send("POST", "/spanline/connectors/bank/preview", body)
        api.send("PATCH", CONFIG, body)
        api.send("PUT", CONFIG, body)
    assert sum(reply.status == 400 for reply in api.replies) > 2 * len(mistakes)

    for name in "bank", "filed":
        api.worker.wait_until(lambda n=name: api.detail(n)["error"], f"an error of {name}")
        for route in "", "/config", "/status", "/tasks", "/tasks/0/status", "/offsets", "/topics":
            api.get(f"/connectors/{name}{route}")
    for path in "/connectors?expand=info&expand=status", "/spanline/status", "/metrics", "/":
        api.get(path)
    account = base64.b64encode(f"bob:{SECRET}".encode()).decode()
    for authorization in f"Bearer {SECRET}x", f"Basic {account}":
        api.refusal(401, "GET", "/", headers={"Authorization": authorization})
    processes[-1].wait(1)
    site.config.write_text(site.config.read_text().replace(f'"{SECRET}"', f'"a"{SECRET}"'))
    api.worker.process.send_signal(signal.SIGHUP)
    api.worker.wait_for_log("error .*spanline.conf")
    api.worker.stop()

    shown = [f"{reply.headers}{reply.text}" for reply in api.replies]
    shown += [line for process in processes for line in (process.log + process.output).split("\n")]
    leaks = {
        found for text in shown for found in re.findall(f"(?i).{{0,150}}{MARKER}.{{0,80}}", text)
    }
    assert not leaks, "\n".join(leaks)
