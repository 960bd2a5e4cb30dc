"""The benchmark's parts for a cluster: how long a task's move pauses it, and what sharing costs."""

import contextlib
import io
import itertools
import shutil
import time

import forms
import outputs
from api import flat_config
from cluster import Cluster
from contestants import lake_files
from deployment import Deployment
from kafka_sink import KafkaSink
from processes import Meter, rates_over
from report import Figure, spread
from sinks import FileSink
from source import simulated_truth

from simulator import wait_until

SESSION_SECONDS = 10
SHARING_COST = 1.25
MANY_PARTITIONS = 10_000
SETTLE_SECONDS = 12  # Each partition's entry is written for its first heartbeat.
IDLE_SECONDS = 10
UNIFORM = {"workload": "uniform", "repartition_every": 0, "truth": False}


@contextlib.contextmanager
def deployment(arena):
    with arena.directory() as directory:
        site = Deployment(directory)
        try:
            yield site
        finally:
            with contextlib.redirect_stdout(io.StringIO()):  # The workers' logs.
                site.close()


def meters(members):
    return [Meter(member.worker.process.pid) for member in members]


def cpu_seconds(members):
    return sum(meter.cpu_seconds() for meter in meters(members))


def pause_around(lake, cluster, disturb):
    """The longest time in which no file appeared. The Kafka sink starts and stops with this one."""

    def appearances(since):
        return sorted(t for path in lake.files() if (t := path.stat().st_ctime) >= since)

    def next_appearance():
        now = time.time()
        time.sleep(1)
        return wait_until(lambda: appearances(now), "a new file")[-1]

    owner = cluster.settle(1)["bank", 0]
    last_before = next_appearance()
    disturb(owner)
    cluster.settle(1)
    next_appearance()
    times = appearances(last_before)
    cluster.add()
    return max(later - earlier for earlier, later in itertools.pairwise(times))


def handover(arena):
    report, broker, runs = arena.report, arena.broker, arena.few_runs
    with deployment(arena) as site:
        simulator = site.simulate(rate=1000, partitions=20, **UNIFORM)
        lake, session = FileSink(site.directory), {"session_timeout": f"{SESSION_SECONDS}s"}
        cluster = Cluster(site, broker, cluster=session)
        cluster.add(2).create(flat_config(simulator, lake, KafkaSink(broker), start="now"))
        ways = [("SIGTERM", cluster.stop, 2), ("kill -9", cluster.kill, SESSION_SECONDS + 2)]
        report.table(
            f"A task moves, with a session_timeout of {SESSION_SECONDS} s, median of {runs}",
            *("Its worker gets", "Pause in delivery, s"),
        )
        limits = []
        for name, disturb, aim in ways:
            pauses = [pause_around(lake, cluster, disturb) for _ in range(runs)]
            report.row(name, spread(pauses))
            limits.append((f"The pause after {name}, in s", Figure(pauses), aim))
        cluster.stop_all()
    report.limits(*limits)


def start_shared(site, broker, config, workers):
    """Paused until each worker has its task, so that none moves."""
    cluster = Cluster(site, broker, threads=0)
    api = cluster.add(workers)
    api.create(config | {"tasks.max": str(workers)}, initial_state="PAUSED")
    cluster.await_owners(workers)
    api.expect(202, "PUT", "/connectors/bank/resume")
    return cluster, api


def await_detail(api, condition):
    """Seldom, since the answers are among what is measured."""
    while not condition(detail := api.detail()):
        if detail["state"] == "FAILED":
            raise RuntimeError(detail["error"])
        time.sleep(0.5)


def drain_shared(site, broker, simulator, workers, truth):
    lake = site.directory / "lake"
    config = flat_config(simulator, end=simulator.last_commit, heartbeat=None)
    config |= {"sinks.lake.type": "file", "sinks.lake.path": str(lake)}
    cluster, api = start_shared(site, broker, config, workers)
    await_detail(api, lambda detail: detail["activity"] == "complete")
    cost = cpu_seconds(cluster.members)
    cluster.stop_all()
    with outputs.of_files(lake_files(lake), forms.MOD) as output:
        truth.check(output, simulator.origin)
    shutil.rmtree(lake)
    return cost


def sharing(arena):
    report, broker, runs = arena.report, arena.broker, arena.few_runs
    count, costs = arena.scaled(300_000), {1: [], 2: []}
    with deployment(arena) as site:
        history = {"workload": "uniform", "backlog": count, "partitions": 100}
        simulator = site.simulate(**UNIFORM | history)
        truth = simulated_truth(history | {"origin": simulator.origin})
        for _ in range(runs):
            for workers, micros in costs.items():
                cost = drain_shared(site, broker, simulator, workers, truth)
                micros.append(cost / count * 1e6)
    ratio = Figure(costs[2]) / Figure(costs[1])
    report.table(
        f"A cluster drains a backlog of {count:,} to files, median of {runs}",
        *("One worker, CPU µs per change", "Two workers, together"),
    )
    report.row(*map(spread, costs.values()))
    report.limits(("Two workers: CPU, times one's", ratio, SHARING_COST))


def idle_cluster(arena):
    report, broker, seconds = arena.report, arena.broker, arena.scaled(IDLE_SECONDS, least=2)
    report.table(
        f"A cluster follows {MANY_PARTITIONS:,} idle partitions, with a heartbeat every 10 s",
        *("Workers", "Cores, each", "MiB, each", "State topic, KB a second"),
    )
    with deployment(arena) as site:
        simulator = site.simulate(partitions=MANY_PARTITIONS, query_log=False, **UNIFORM)
        for workers in 1, 2, 4:
            lake = FileSink(site.directory, f"lake{workers}", commit_interval="1s")
            config = flat_config(simulator, lake, start="now", heartbeat="10s")
            cluster, api = start_shared(site, broker, config, workers)
            await_detail(api, lambda detail: detail["partitions"]["reading"] == MANY_PARTITIONS)
            time.sleep(SETTLE_SECONDS)
            logs = broker.directory / "data" / f"{cluster.group}-state-0"

            def used(cluster=cluster, logs=logs):
                written = sum(path.stat().st_size for path in logs.glob("*.log"))
                return cpu_seconds(cluster.members), written

            cpu, written = rates_over(seconds, used)
            memory = max(meter.sample().resident_mib for meter in meters(cluster.members))
            report.row(workers, f"{cpu / workers:.3f}", f"{memory:.0f}", f"{written / 1000:.0f}")
            cluster.stop_all()
