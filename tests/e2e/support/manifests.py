"""Reads and validates Kubernetes manifests, and starts their pod as a kubelet would."""

import tempfile
from pathlib import Path

import kubernetes_validate
import yaml
from api import flat_config
from container import Container, volume
from network import Network
from sinks import FileSink
from truth import assert_exactly_once

from simulator import REPOSITORY

DEPLOY = REPOSITORY / "deploy"
OLDEST_KUBERNETES, NEWEST_KUBERNETES = "1.27", "1.37"
TOKEN = "marker-api-token"
# What docs/guide/deployment.md tells the user to make.
SECRETS = {"spanline-api": {"token": TOKEN}}


def parse(text):
    return [document for document in yaml.safe_load_all(text) if document]


def read_base(directory):
    """A Kustomize base's objects. The bases patch nothing, so this needs no Kustomize."""
    base = yaml.safe_load((directory / "kustomization.yaml").read_text())
    assert set(base) <= {"apiVersion", "kind", "resources", "configMapGenerator"}
    objects = []
    for path in (directory / name for name in base["resources"]):
        objects += read_base(path) if path.is_dir() else parse(path.read_text())
    for generator in base.get("configMapGenerator", []):
        data = {name: (directory / name).read_text() for name in generator["files"]}
        metadata = {"name": generator["name"]}
        objects += [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}]
    return objects


def one(objects, *kinds):
    [found] = (each for each in objects if each["kind"] in kinds)
    return found


def workload(objects):
    return one(objects, "StatefulSet", "Deployment")


def validate(objects):
    """Against Kubernetes' schemas, with no unknown field allowed."""
    assert objects
    for each in objects:
        for version in OLDEST_KUBERNETES, NEWEST_KUBERNETES:
            kubernetes_validate.validate(each, version, strict=True)


def assert_all_refer_to_the_pod(objects):
    """What no schema can see: the selectors, the port's name and the account."""
    template = workload(objects)["spec"]["template"]
    policy, service = one(objects, "NetworkPolicy")["spec"], one(objects, "Service")["spec"]
    for selector in (
        workload(objects)["spec"]["selector"]["matchLabels"],
        one(objects, "PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        policy["podSelector"]["matchLabels"],
        service["selector"],
    ):
        assert selector and selector.items() <= template["metadata"]["labels"].items()
    [port] = template["spec"]["containers"][0]["ports"]
    assert service["ports"][0]["targetPort"] == port["name"]
    assert policy["ingress"][0]["ports"][0]["port"] == port["name"]
    assert template["metadata"]["annotations"]["prometheus.io/port"] == str(port["containerPort"])
    account = one(objects, "ServiceAccount")["metadata"]["name"]
    assert template["spec"]["serviceAccountName"] == account


def claim(path, objects):
    """A new persistent volume, as the kubelet prepares it for these objects' pods."""
    pod = workload(objects)["spec"]["template"]["spec"]
    return volume(path, 0o2775, group=pod["securityContext"]["fsGroup"])


class Pod:
    """One replica. Its claimed volumes outlast `stop`; `claims` holds those that others share.

    `images` has those of the init containers, by name. The pod reaches the site's simulator.
    """

    def __init__(self, site, image, objects, *, secrets=(), images=(), claims=()):
        self._site, self._image, self._objects = site, image, objects
        self._secrets, self._images = SECRETS | dict(secrets), dict(images)
        self._directory = Path(tempfile.mkdtemp(prefix="pod-", dir=site.directory))
        self.spec = workload(objects)["spec"]["template"]["spec"]
        [self._worker] = self.spec["containers"]
        self._group = self.spec["securityContext"]["fsGroup"]
        self._claims = dict(claims)
        templates = workload(objects)["spec"].get("volumeClaimTemplates", [])
        names = (template["metadata"]["name"] for template in templates)
        self._own_volumes = {name: claim(self._directory / name, objects) for name in names}
        self.network = site.enter_context(Network())
        self.network.admit(site.env["SPANNER_EMULATOR_HOST"])

    def admit_kafka(self, broker):
        """As kafka:9092, and at the address that it advertises."""
        self.network.admit(broker.bootstrap, 9092)
        self.network.admit(broker.bootstrap)

    def start(self):
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        self._volumes = self._own_volumes | {
            each["name"]: self._make_volume(directory / each["name"], each)
            for each in self.spec["volumes"]
        }
        for init in self.spec.get("initContainers", []):
            self._run(init, self._images[init["image"]]).wait()
        self.container = self._run(self._worker, self._image)
        self.api = self.container.api(TOKEN)
        return self

    def stop(self):
        self.container.terminate(self.spec["terminationGracePeriodSeconds"])

    def probe(self, kind):
        """Whether the "startup", "readiness" or "liveness" probe passes."""
        request = self._worker[f"{kind}Probe"]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self._worker["ports"]}
        status = self.container.api(port=ports[request["port"]]).send("GET", request["path"]).status
        return 200 <= status < 400

    def wait_until_ready(self):
        self.container.wait_until(lambda: self.probe("startup"), "the startup probe")
        assert self.probe("readiness") and self.probe("liveness")
        return self

    def outside(self, path):
        """Where this machine has a path of one of the pod's volumes."""
        mounts = self._worker["volumeMounts"]
        [mount] = (each for each in mounts if Path(path).is_relative_to(each["mountPath"]))
        return self._volumes[mount["name"]] / Path(path).relative_to(mount["mountPath"])

    def _make_volume(self, path, spec):
        if "emptyDir" in spec:
            return volume(path, 0o2777, group=self._group)
        if "persistentVolumeClaim" in spec:
            return self._claims[spec["persistentVolumeClaim"]["claimName"]]
        if "configMap" in spec:
            config_map = one(self._objects, "ConfigMap")
            assert config_map["metadata"]["name"] == spec["configMap"]["name"]
            return self._project(path, config_map["data"], 0o644)
        secret = spec["secret"]
        assert secret["secretName"] in self._secrets or secret["optional"]
        data = self._secrets.get(secret["secretName"], {})
        return self._project(path, data, secret["defaultMode"])

    def _project(self, path, files, mode):
        """In the kubelet's layout, where each file is behind two symbolic links."""
        version = volume(volume(path, 0o755) / "..1", 0o2755, group=self._group)
        (path / "..data").symlink_to(version.name)
        for name, text in files.items():
            (version / name).write_text(text)
            (version / name).chmod(mode)
            (path / name).symlink_to(f"..data/{name}")
        return path

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        reference = variable["valueFrom"]["secretKeyRef"]
        return self._secrets[reference["name"]][reference["key"]]

    def _run(self, spec, image):
        security = self.spec["securityContext"] | spec["securityContext"]
        assert security["readOnlyRootFilesystem"]
        mounts = {True: {}, False: {}}
        for mount in spec["volumeMounts"]:
            mounts[mount.get("readOnly", False)][mount["mountPath"]] = self._volumes[mount["name"]]
        default_arguments = [] if "command" in spec else image.command
        return Container(
            self._site,
            self.network,
            image,
            spec.get("command", image.entrypoint) + spec.get("args", default_arguments),
            user=(security["runAsUser"], security["runAsGroup"]),
            env=self._site.env | {each["name"]: self._value(each) for each in spec.get("env", [])},
            read_only=mounts[True],
            writable=mounts[False],
        )


def assert_runs_a_lone_worker(site, image, objects):
    """It takes a connector with a secret in it, and the pod that replaces it goes on from there."""
    simulator = site.simulate(backlog=200, rate=200, live_changes=200, repartition_every=50)
    secrets = {"spanline-secrets": {"stream": simulator.stream}}
    pod = Pod(site, image, objects, secrets=secrets).start().wait_until_ready()
    assert pod.container.uid == image.user[0] != 0
    assert pod.container.api().send("GET", "/connectors").status == 401

    data = Path("/var/lib/spanline/data")
    config = flat_config(simulator, FileSink(data), stream="${directory:/secrets:stream}")
    pod.api.create(config)
    lake = FileSink(pod.outside(data))
    pod.container.wait_for_records(lake, 1)
    pod.stop()
    assert not lake.files_in_progress()

    pod.start().wait_until_ready().container.wait_for_records(lake, 400)
    pod.stop()
    assert_exactly_once(lake.records(), simulator.truth())
