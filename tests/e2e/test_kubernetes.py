"""The chart, the overlay and the Compose file, through the tools that users give them to."""

import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
import yaml
from bigquery_fake import DATASET
from bigquery_sink import assert_mirror
from container import Container, Image, accepts, hosts_file, volume
from kafka_broker import SCRIPTS
from kafka_sink import make_certificate
from manifests import (
    DEPLOY,
    Pod,
    assert_all_refer_to_the_pod,
    assert_runs_a_lone_worker,
    claim,
    one,
    parse,
    read_base,
    validate,
    workload,
)
from network import Network
from sinks import FileSink, json_lines
from truth import assert_exactly_once
from worker import TEST_PLUGINS, connector, environment, tool

from simulator import REPOSITORY, wait_until

pytestmark = pytest.mark.heavy

TOOLS = REPOSITORY / "build/kubernetes/bin"
CHART = DEPLOY / "helm/spanline"
DATA = Path("/var/lib/spanline/data")

CLUSTER = {"worker": {"cluster": {"bootstrap_servers": "kafka:9092", "group": "spanline"}}}
EVERY_OPTION = {
    "image": {"repository": "registry.example.com/spanline", "tag": "1", "pullSecrets": ["pull"]},
    "worker": {"api": {"tls_certificate": "/secrets/tls.crt", "tls_key": "/secrets/tls.key"}},
    "shutdownSeconds": 120,
    "storage": {"className": "fast", "size": "1Ti"},
    "plugins": [{"name": "mine", "image": "mine:1", "path": "/mine.so"}],
    "serviceAccount": {"annotations": {"iam.gke.io/gcp-service-account": "a@example.com"}},
    "env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "kafka", "key": "password"}}}],
    "volumes": [{"name": "lake", "persistentVolumeClaim": {"claimName": "lake"}}],
    "volumeMounts": [{"name": "lake", "mountPath": "/lake"}],
    "podAnnotations": {"example.com/note": "1"},
    "podLabels": {"team": "data"},
    "nodeSelector": {"pool": "data"},
    "tolerations": [{"key": "data", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
    "priorityClassName": "high",
}
SHARED_VOLUME = {"storage": {"existingClaim": "shared"}}
VALUES = {
    "lone": {},
    "cluster": CLUSTER,
    "lone-with-all": EVERY_OPTION,
    "lone-with-a-claim": SHARED_VOLUME,
    "cluster-with-all": EVERY_OPTION | CLUSTER | SHARED_VOLUME,
}
KUSTOMIZATIONS = "lone", "cluster", "example"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Keeps the tools from this machine's clusters and settings."""
    for name in "KUBECONFIG", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME":
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


@pytest.fixture
def image(site):
    return Image.of_build(site.directory / "image")


def helm(*arguments, values, enter=()):
    text = json.dumps(values, default=str)
    return tool(*enter, TOOLS / "helm", *arguments, CHART, "--values=-", input=text.encode())


def render(values, release="spanline"):
    return parse(helm("template", release, values=values))


def kustomize(name):
    return parse(tool(TOOLS / "kustomize", "build", DEPLOY / "kubernetes" / name))


def spawn(site, *command, **env):
    """Runs a server to the end of the test."""
    with (site.directory / "servers.log").open("ab") as log:
        process = subprocess.Popen(command, env=environment(**env), stdout=log, stderr=log)
    site.enter_context(process)
    site.callback(process.kill)


@pytest.mark.parametrize("name", KUSTOMIZATIONS)
def test_what_kustomize_builds_is_valid(name):
    objects = kustomize(name)
    validate(objects)
    assert_all_refer_to_the_pod(objects)


@pytest.mark.parametrize("name", VALUES)
def test_what_helm_renders_is_valid(name):
    helm("lint", "--strict", values=VALUES[name])
    objects = render(VALUES[name], release="a" * 53)
    validate(objects)
    assert_all_refer_to_the_pod(objects)


@pytest.mark.parametrize("name", ["lone", "cluster"])
def test_the_chart_and_the_base_agree(name):
    def specs(objects):
        text = yaml.dump({each["kind"]: each.get("spec") for each in objects})
        chart_only = r"(app.kubernetes.io/instance|checksum/config|prometheus.io/scheme)"
        return re.sub(rf" *{chart_only}: .*\n", "", text)

    assert specs(render(VALUES[name])) == specs(read_base(DEPLOY / "kubernetes" / name))


def test_the_pod_monitor_names_the_job_that_the_alerts_expect():
    objects = render({"podMonitor": {"enabled": True, "labels": {"release": "metrics"}}}, "other")
    monitor, pod = one(objects, "PodMonitor"), workload(objects)["spec"]["template"]
    labels = pod["metadata"]["labels"]
    assert monitor["metadata"]["labels"]["release"] == "metrics"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert labels[monitor["spec"]["jobLabel"]] == "spanline"
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    assert endpoint["port"] == pod["spec"]["containers"][0]["ports"][0]["name"]


def test_a_network_policy_with_no_peers_admits_nobody():
    policy = one(render({"networkPolicy": {"from": []}}), "NetworkPolicy")["spec"]
    assert "Ingress" in policy["policyTypes"] and "ingress" not in policy


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"replica": 2}, "'replica' not allowed"),
        ({"worker": {"cluster": {"group": "a"}}}, "bootstrap_servers"),
        ({"worker": {"shutdown_timeout": "1m"}}, "set shutdownSeconds"),
        ({"worker": {"listen": "127.0.0.1:8083"}}, "where the probes"),
    ],
)
def test_the_chart_refuses_values_that_cannot_work(values, message):
    with pytest.raises(AssertionError, match=message):
        render(values)


@pytest.fixture
def api_server(site):
    """Kubernetes' own, with no node. Returns the prefix of a command that can reach it."""
    network = site.enter_context(Network())
    certificate, key = make_certificate(site.directory, "kubernetes")
    (site.directory / "tokens").write_text("marker-token,admin,admin,system:masters\n")
    spawn(site, *network.enter, TOOLS / "etcd", f"--data-dir={site.directory}/etcd")
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": site.directory / "tokens",
        "service-account-issuer": "tests",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
    }
    spawn(site, *network.enter, TOOLS / "kube-apiserver", *(f"--{k}={v}" for k, v in flags.items()))
    server = "--server=https://127.0.0.1:6443", f"--certificate-authority={certificate}"
    for arguments in (
        ("set-cluster", "tests", *server),
        ("set-credentials", "admin", "--token=marker-token"),
        ("set-context", "tests", "--cluster=tests", "--user=admin"),
        ("use-context", "tests"),
    ):
        tool(TOOLS / "kubectl", "config", *arguments)
    ask = [*network.enter, TOOLS / "kubectl", "get", "--raw=/readyz"]
    wait_until(lambda: accepts(network, 6443), "the API server", timeout=200)
    wait_until(lambda: subprocess.run(ask, env=environment()).returncode == 0, "its readiness")
    return network.enter


def test_an_api_server_takes_everything_under_the_restricted_pod_standard(site, api_server):
    def kubectl(*arguments, **options):
        cache = f"--cache-dir={site.directory}/cache"
        command = *api_server, TOOLS / "kubectl", cache, "--warnings-as-errors", *arguments
        return tool(*command, **options)

    def apply(objects):
        arguments = "--namespace=spanline", "--validate=strict", "--dry-run=server", "--filename=-"
        kubectl("apply", *arguments, input=yaml.dump_all(objects).encode())

    kubectl("create", "namespace", "spanline")
    kubectl("label", "namespace", "spanline", "pod-security.kubernetes.io/warn=restricted")
    lax = kustomize("lone")
    del workload(lax)["spec"]["template"]["spec"]["securityContext"]["runAsNonRoot"]
    with pytest.raises(AssertionError, match="would violate PodSecurity"):
        apply(lax)

    for name in KUSTOMIZATIONS:
        apply(kustomize(name))
    for name, values in VALUES.items():
        apply(parse(helm("template", name, "--namespace=spanline", values=values)))
        install = "upgrade", "--install", name, "--namespace=spanline"
        helm(*install, values=values, enter=api_server)
        helm(*install, values=values | {"shutdownSeconds": 60}, enter=api_server)


def test_the_charts_lone_worker_runs(site, image):
    assert_runs_a_lone_worker(site, image, render({}))


def test_the_charts_cluster_writes_files_to_a_shared_volume_through_an_update(site, image, broker):
    simulator = site.simulate(backlog=200, rate=100, live_changes=600, repartition_every=100)
    values = SHARED_VOLUME | {
        "worker": {"cluster": {"bootstrap_servers": "kafka:9092", "group": "from-the-chart"}},
        "connectors": [connector(simulator, FileSink(DATA)) | {"tasks": 3}],
    }
    objects = render(values)
    claims = {"shared": claim(site.directory / "shared", objects)}

    def start_pod():
        pod = Pod(site, image, objects, claims=claims)
        pod.admit_kafka(broker)
        return pod.start().wait_until_ready()

    pods = [start_pod() for _ in range(workload(objects)["spec"]["replicas"])]
    lake = FileSink(pods[0].outside(DATA))
    pods[0].container.wait_for_records(lake, 1)
    for _ in range(len(pods)):
        pods.append(start_pod())
        pods.pop(0).stop()
    pods[0].container.wait_for_records(lake, 800)
    for pod in pods:
        pod.stop()
    assert_exactly_once(sorted(lake.records(), key=lambda mod: mod["id"]), simulator.truth())


def plugin_image(image, path):
    """One with `cp` and a plugin."""
    return Image(image.files | {path: TEST_PLUGINS / "short-table/minimal.so"})


def test_the_chart_passes_on_connectors_and_plugins(site, image):
    simulator = site.simulate(backlog=100)
    awkward = FileSink(DATA, path=DATA / 'a <"b">\\ é', roll_size=1 << 30, tables=None)
    settings = connector(simulator, awkward)
    settings["sinks"].append({"name": "mine", "type": "minimal", "operations": ["INSERT"]})
    values = {
        "connectors": [settings],
        "plugins": [{"name": "mine", "image": "mine:1", "path": "/minimal.so"}],
    }
    images = {"mine:1": plugin_image(image, "/minimal.so")}
    pod = Pod(site, image, render(values), images=images).start()
    lake = FileSink(DATA)
    lake.path = pod.outside(awkward.settings["path"])
    pod.container.wait_for_records(lake, 100)
    pod.stop()
    assert_exactly_once(lake.records(), simulator.truth())
    inserts = [record["id"] for record in lake.records() if record["modType"] == "INSERT"]
    assert sorted(pod.container.output.split()) == sorted(inserts)


def test_the_example_in_the_charts_values_mirrors_a_database(site, image, bigquery, warehouse):
    comment = re.search(r"^# connectors:\n(#  .*\n)+", (CHART / "values.yaml").read_text(), re.M)[0]
    values = yaml.safe_load(re.sub(r"(?m)^# ", "", comment))
    [example] = values["connectors"]
    simulator = site.simulate(
        database=example["source"]["database"], backlog=100, capture="NEW_ROW"
    )
    example["sinks"][0]["dataset"] = DATASET
    values["env"] = [{"name": name, "value": value} for name, value in bigquery.env.items()]
    pod = Pod(site, image, render(values))
    for address in bigquery.env.values():
        pod.network.admit(address.removeprefix("http://"))
    last = {(change["table"], str(change["keys"])): change for change in simulator.truth()}
    rows = sum(change["mod_type"] != "DELETE" for change in last.values())
    pod.start().container.wait_for_records(warehouse, rows)
    pod.stop()
    assert_mirror(warehouse, simulator.truth())


def test_the_example_overlay_runs(site, image):
    simulator = site.simulate(database="projects/acme/instances/main/databases/bank", backlog=100)
    images = {"registry.example.com/acme/my-sink:1.0": plugin_image(image, "/mine.so")}
    pod = Pod(site, image, kustomize("example"), images=images).start().wait_until_ready()
    pod.api.wait_for_watermark(simulator.truth()[-1]["commit_timestamp"])
    pod.stop()
    assert pod.outside("/plugins/mine.so").exists()
    assert_exactly_once(FileSink(pod.outside(DATA), "bank").records(), simulator.truth())


def start_compose_kafka(site, network, variables):
    """The tests' broker, with the settings that Kafka's image would make of the variables."""
    directory = volume(site.directory / "kafka", 0o700)
    lines = (
        f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={value}\n"
        for name, value in variables.items()
    )
    (directory / "extra.properties").write_text("".join(lines))
    options = f"-Djdk.net.hosts.file={hosts_file(directory, socket.gethostname())}"
    spawn(site, *network.enter, SCRIPTS / "broker.sh", directory, "9092", JAVA_TOOL_OPTIONS=options)


def test_the_compose_files_services_bring_changes_to_the_laptop(site, image):
    command = TOOLS / "docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format=json"
    services = json.loads(tool(*command, env={"SPANLINE_TOKEN": None}))["services"]
    spanner, kafka, worker = (services[name] for name in ("spanner", "kafka", "worker"))
    assert (Path(worker["build"]["context"]) / worker["build"]["dockerfile"]).exists()
    assert spanner["network_mode"] == "service:worker"
    network = site.enter_context(Network())
    config, state = worker["volumes"]

    # The worst order that Compose could start them in.
    running = Container(
        site,
        network,
        image,
        image.entrypoint + image.command,
        env=worker["environment"],
        read_only={config["target"]: config["source"]},
        writable={state["target"]: volume(site.directory / "volume", 0o750, *image.user)},
    )
    api = running.api("on-my-laptop", port=worker["ports"][0]["target"])
    api.wait_for_activity("retrying")
    Container(site, network, image, spanner["entrypoint"] + spanner["command"])
    start_compose_kafka(site, network, kafka["environment"])

    laptop = "{host_ip}:{published}".format(**kafka["ports"][0])
    consume = *network.enter, SCRIPTS / "consume.sh", laptop, "bank[.].*"
    wait_until(lambda: api.detail()["activity"] == "flowing", "changes to flow", timeout=120)
    running.wait_until(lambda: len(json_lines(tool(*consume))) > 10_000, "the backlog and more")
    running.terminate(int(worker["stop_grace_period"].removesuffix("s")))
