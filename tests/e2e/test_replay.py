"""`spanline replay` sends exactly a past interval, once, and leaves the live connector alone."""

import re
import shutil
import signal
import socket
from collections import Counter

import pytest
from api import flat_config, serve
from cluster import Cluster
from kafka_sink import KafkaSink
from sinks import FaultySink, FileSink, JournalSink
from test_query import query
from truth import assert_exactly_once, committed, time_at, utc
from worker import connector


class Interval:
    """The middle of what a simulator has committed so far."""

    def __init__(self, site, simulator):
        self.site, self.simulator = site, simulator
        truth = simulator.truth()
        self.since, self.until = time_at(truth, 0.2), time_at(truth, 0.8)
        self.tables = Counter(
            c["table"] for c in truth if self.since <= c["commit_timestamp"] <= self.until
        )

    def replay(self, *flags, config=None, **options):
        """Later flags of the same name take the place of the interval's."""
        given = {"--from": self.since, "--to": self.until}
        given |= dict(flag.split("=", 1) for flag in flags)
        words = [f"{name}={value}" for name, value in given.items()]
        return self.site.spanline("replay", config or self.site.config, *words, **options)

    def assert_is(self, records, where=lambda mod: True):
        inside = committed(self.since, self.until)
        assert_exactly_once(records, self.simulator.truth(), lambda mod: inside(mod) and where(mod))


def name_of(replay):
    return replay.wait_for_log(r"replay (\S+) sends")[1]


def files_of(lake, name):
    return FileSink(lake.path / "_replays", name)


def progress_in(log):
    return [int(percent) for percent in re.findall(r"replay (\d+)%, at \S+Z, \d+ changes", log)]


def tree(*directories):
    return {p: p.read_bytes() for d in directories for p in d.rglob("*") if p.is_file()}


@pytest.fixture
def interval(site):
    return Interval(site, site.simulate(backlog=300, repartition_every=40))


@pytest.mark.slow
def test_a_replay_runs_beside_a_live_connector_and_through_a_kill(site, broker, lake):
    simulator = site.simulate(backlog=600, rate=40, repartition_every=60, throttle=300)
    bus = KafkaSink(broker, topic="{connector}.{table}")
    bus.topics = rf"{bus.name}\..*"
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    api = serve(site, [connector(simulator, lake, bus, name=bus.name)], listen=address)
    interval = Interval(site, simulator)
    api.wait_for_watermark(interval.until, bus.name)

    killed = interval.replay()
    replayed = files_of(lake, name_of(killed))
    killed.wait_for_records(replayed, 40)
    killed.kill()
    assert len(replayed.records()) < interval.tables.total()
    assert "It had run before" in interval.replay().wait().output
    interval.assert_is(replayed.records())
    assert not replayed.files_in_progress()

    until = simulator.truth()[-1]["commit_timestamp"]
    api.wait_for_watermark(until, bus.name)
    assert not api.worker.stop().messages("warn")
    so_far = committed(until=until)
    assert_exactly_once(list(filter(so_far, lake.records())), simulator.truth(), so_far)
    # The live connector had sent the whole interval before the replay began.
    firsts, repeats = {}, []
    for record in filter(so_far, bus.records()):
        if firsts.setdefault(record["id"], record) is not record:
            repeats.append(record)
    assert_exactly_once(list(firsts.values()), simulator.truth(), so_far)
    interval.assert_is(repeats)


def test_a_replay_changes_nothing_of_the_connector_and_ignores_its_bounds(site, lake, interval):
    simulator = interval.simulator
    site.drain(simulator, lake, end=time_at(simulator.truth(), 0.5))
    before = tree(site.state_dir, lake.path)
    site.configure(simulator, lake, start="snapshot", end=simulator.first_commit)
    name = name_of(interval.replay().wait())
    interval.assert_is(files_of(lake, name).records())
    own = tree(site.state_dir / "replays" / name, lake.path / "_replays" / name)
    assert tree(site.state_dir, lake.path) == before | own

    site.drain(simulator, lake)
    assert_exactly_once(lake.records(), simulator.truth())


def test_chosen_tables_go_to_chosen_sinks_and_the_summary_counts_them(site, lake, interval):
    picky = FileSink(site.directory, "picky", exclude_tables=["Transfers"])
    left_out = FileSink(site.directory, "left-out")
    site.configure(interval.simulator, lake, left_out, picky)
    replay = interval.replay("--sinks=picky, lake", "--tables=accounts,Trans*", "--name=fix").wait()
    accounts, transfers = interval.tables["Accounts"], interval.tables["Transfers"]
    assert replay.output.split("\n")[1:] == [
        f'Sink "lake" got {accounts + transfers} records, in {lake.path}/_replays/fix',
        f"{accounts:12}  Accounts",
        f"{transfers:12}  Transfers",
        f'Sink "picky" got {accounts} records, in {picky.path}/_replays/fix',
        f"{accounts:12}  Accounts",
        "",
    ]
    for sink, tables in (lake, ["Accounts", "Transfers"]), (picky, ["Accounts"]):
        interval.assert_is(files_of(sink, "fix").records(), lambda m, t=tables: m["tableName"] in t)
    assert not left_out.path.exists()


def test_a_finished_replay_is_repeated_only_under_a_new_name(site, lake, interval):
    site.configure(interval.simulator, lake)
    name = name_of(interval.replay().wait())
    before = tree(lake.path)
    in_paris = utc(interval.since, hours=1).replace("T", " ").replace("Z", " +01:00")
    again = interval.replay(f"--from={in_paris}").wait().output
    assert f"Replay {name} " in again and "was completed at" in again and "new --name" in again
    assert "was started for" in interval.replay(f"--name={name}", "--tables=Accounts").failure(2)
    site.configure(interval.simulator, lake, FileSink(site.directory, "added"))
    assert '"sinks":["lake"]' in interval.replay().failure(2)
    assert tree(lake.path) == before

    interval.replay("--name=twice", "--sinks=lake").wait()
    interval.assert_is(files_of(lake, "twice").records())


def test_a_stopped_replay_shows_its_progress_and_goes_on_past_retention(site, lake):
    simulator = site.simulate(backlog=1000, repartition_every=50, throttle=400)
    interval = Interval(site, simulator)
    site.configure(simulator, lake)
    first = interval.replay("--name=slow", terminal=["stderr"])
    first.wait_until(lambda: any(progress_in(first.log)), "progress")
    first.process.send_signal(signal.SIGHUP)
    assert "running already" in interval.replay("--name=slow").failure()
    first.stop(signal.SIGINT, status=1)
    assert "\r\033[K" in first.log and not progress_in("".join(first.messages("info")))
    assert "is unfinished" in first.output and "The same command goes on" in first.output

    simulator.restart(now=utc(interval.since, days=7, microseconds=1), retention="7d")
    assert "no longer retained" in interval.replay("--name=late").failure(2)
    simulator.restart(now=None)
    second = interval.replay("--name=slow").wait()
    percents = progress_in(second.log)
    assert percents and percents == sorted(set(percents)) and "\r" not in second.log
    interval.assert_is(files_of(lake, "slow").records())
    counts = [int(re.search(r"got (\d+) records", run.output)[1]) for run in (first, second)]
    assert all(counts) and sum(counts) == interval.tables.total()


def test_a_connector_made_through_the_api_is_found_and_held_to_its_limits(site, lake, interval):
    api = serve(site)
    assert "none was made through the API" in interval.replay().failure(2)
    api.create(flat_config(interval.simulator, lake, start="now"))
    interval.assert_is(files_of(lake, name_of(interval.replay().wait())).records())
    api.worker.stop()

    site.configure(interval.simulator, lake, name="other")
    assert 'did you mean "bank"?' in interval.replay("--connector=bnak").failure(2)
    assert "allowed_paths" in interval.replay("--connector=bank", "--name=barred").failure(2)


@pytest.mark.slow
def test_a_cluster_s_connector_is_replayed_outside_the_group(site, broker, interval):
    bus, cluster = KafkaSink(broker), Cluster(site, broker)
    member = cluster.add()
    member.create(flat_config(interval.simulator, bus, start="now"))
    member.wait_for_watermark(interval.simulator.last_commit)
    assert "--state-dir" in interval.replay(config=cluster.config).failure(2)
    # The second time, only the sink knows that it has all been sent.
    for words in f"got {interval.tables.total()} records", "It had run before":
        replay = interval.replay("--state-dir=scratch", config=cluster.config).wait()
        assert words in replay.output and "joining group" not in replay.log
        shutil.rmtree(site.directory / "scratch")
    assert not member.worker.stop().messages("warn")
    interval.assert_is(bus.records())


def test_a_replay_keeps_dead_letters_of_its_own(site, interval):
    letters = site.directory / "letters"
    settings = {"on_error": "dead-letter", "refuse_table": "Transfers", "dead_letter_path": letters}
    site.configure(interval.simulator, FaultySink(site.directory, **settings))
    output = interval.replay().wait().output
    count, directory = re.search(r"refused (\d+), which are dead letters in (.*)", output).groups()
    kept = list(letters.rglob("*.letter"))
    assert len(kept) == int(count) == interval.tables["Transfers"]
    assert {str(letter.parent) for letter in kept} == {directory}
    assert not site.spanline("dead-letters", "list", site.config).wait().output


def test_a_plugin_that_cannot_tell_writers_apart_is_not_opened(site, interval):
    journal = JournalSink(site.directory)
    site.drain(interval.simulator, journal, start=interval.since)
    before = journal.path.read_bytes()
    assert "another writer's position" in interval.replay().failure()
    assert journal.path.read_bytes() == before


def test_a_replay_that_open_refuses_is_not_said_to_go_on(site, interval):
    flag = site.directory / "fail"
    flag.touch()
    faulty = FaultySink(site.directory, fail_once=flag, fail_in="open", fail_with="fatal")
    site.configure(interval.simulator, faulty)
    replay = interval.replay()
    assert "told to fail in open" in replay.failure() and "goes on" not in replay.output


def test_a_replay_that_waits_for_spanner_can_be_interrupted(site, lake):
    simulator = site.simulate(backlog=20, faults=["kind=silent,method=CreateSession"])
    site.configure(simulator, lake)
    replay = Interval(site, simulator).replay()
    replay.wait_until(lambda: simulator.calls("CreateSession"), "the first call")
    assert "before anything was sent" in replay.stop(signal.SIGINT, status=1).failure()


def test_bad_arguments_are_explained_and_leave_nothing_behind(site, lake, interval):
    simulator = interval.simulator
    lake.settings["exclude_tables"] = ["Samples"]
    polled = connector(simulator, lake, name="polled", **query())
    site.configure_all([connector(simulator, lake), polled])
    tomorrow = utc(simulator.origin, days=1)
    for flags, words in [
        (["--connector=bnak"], 'did you mean "bank"?'),
        (["--connector=polled"], "no past to replay"),
        (["--sinks=lkae"], 'did you mean "lake"?'),
        (["--sinks="], "--sinks: the list is empty"),
        (["--tables=,"], "--tables: the list is empty"),
        (["--tables=Accounts,Transfres"], 'did you mean "Transfers"?'),
        (["--tables=Samples"], "exclude_tables still apply"),
        (["--name=../up"], "--name: write 1 to 64"),
        (["--from=2026-01-02T03:04:05"], "--from: the time has no zone"),
        (["--to=now"], "--to: write a date"),
        ([f"--to={simulator.first_commit}"], "is before --from"),
        ([f"--to={tomorrow}"], "in the future"),
        ([f"--from={utc(simulator.origin, days=-8)}"], "the earliest time that can be replayed"),
    ]:
        assert words in interval.replay("--connector=bank", *flags).failure(2)
    assert "use one of: bank, polled" in interval.replay().failure(2)
    assert "--to: missing" in site.spanline("replay", site.config, "--from=x").failure(2)
    assert not site.state_dir.exists() and not lake.path.exists()
