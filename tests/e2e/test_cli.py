"""The commands, their output and their exit statuses."""

import re
import signal
import subprocess

import pytest
from sinks import json_lines
from truth import assert_exactly_once, committed, time_at, utc
from worker import environment

from simulator import REPOSITORY

COMMANDS = [
    "run",
    "check",
    "verify",
    "tail",
    "cat",
    "schema",
    "connectors",
    "top",
    "replay",
    "dead-letters",
    "state",
    "migrate",
    "plugins",
    "plugin-test",
    "settings",
]
PROGRESS = r"bank \d+%, at \S+, \S+( \S+)? behind \| \d+ changes"


def contents(*directories):
    paths = [path for directory in directories for path in [directory, *directory.rglob("*")]]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def tail(site, simulator, *flags, **options):
    return site.spanline("tail", simulator.database, simulator.stream, *flags, **options)


def test_check_reports_each_part_and_creates_nothing(site, lake):
    simulator = site.simulate(backlog=10)
    site.configure(simulator, lake)
    report = site.check().wait().output
    for words in "GoogleSQL", 'sink "lake": file, exactly once', "would start at":
        assert words in report
    assert not site.state_dir.exists()
    assert not lake.path.exists()


def test_check_changes_nothing_after_a_run(site, lake):
    site.drain(site.simulate(backlog=100), lake)
    before = contents(site.state_dir, lake.path)
    assert site.stored_position()
    assert contents(site.state_dir, lake.path) == before


def test_check_passes_beside_a_busy_worker_and_does_not_disturb_it(site, lake):
    simulator = site.simulate(rate=500, repartition_every=50)
    worker = site.start(simulator, lake)
    worker.wait_for_records(lake, 1)
    positions = [utc(site.stored_position()) for _ in range(8)]
    assert positions == sorted(positions)
    assert not worker.stop().messages("warn")
    end = simulator.truth()[-1]["commit_timestamp"]
    site.drain(simulator, lake, end=end)
    assert_exactly_once(lake.records(), simulator.truth(), committed(until=end))


def test_check_does_not_wait_for_a_server_that_is_down(site, lake):
    site.configure(site.simulate(), lake)
    del site.env["SPANNER_EMULATOR_HOST"]  # Which leaves a closed port.
    assert re.search("FAILED .*127.0.0.1:1.*UNAVAILABLE", site.check().wait(1).output)


def test_a_worker_stops_cleanly_while_the_server_is_down(site, lake):
    site.configure(site.simulate(), lake)
    del site.env["SPANNER_EMULATOR_HOST"]
    worker = site.run()
    worker.wait_for_log("UNAVAILABLE.*trying again")
    worker.stop()


def test_tail_prints_json_on_a_pipe_and_keeps_no_state(site, dialect, tmp_path):
    simulator = site.simulate(dialect=dialect, backlog=300, repartition_every=40)
    worker = tail(site, simulator, "--start", "earliest", "--end", simulator.last_commit).wait()
    assert_exactly_once(json_lines(worker.output), simulator.truth())
    assert worker.log == ""
    assert {path.name.partition("-")[0] for path in tmp_path.iterdir()} == {"simulator", "process"}


def test_tail_filters(site):
    simulator = site.simulate(backlog=400, rows=16)
    start = time_at(simulator.truth(), 0.3)
    flags = [f"--start={start}", f"--end={simulator.last_commit}", "--operations=insert,update"]
    worker = tail(site, simulator, *flags, "--tables=Accounts,Samples", "--exclude-tables=S*")

    def passes(mod):
        return committed(start)(mod) and mod["tableName"] == "Accounts" and mod["newValuesJson"]

    assert_exactly_once(json_lines(worker.wait().output), simulator.truth(), passes)


def test_tail_follows_from_now_until_interrupted(site):
    simulator = site.simulate(backlog=100, rate=200)
    worker = tail(site, simulator)
    worker.wait_until(lambda: worker.output.count("\n") > 10, "live changes")
    records = json_lines(worker.stop(signal.SIGINT).output)
    assert min(record["commitTimestamp"] for record in records) > simulator.last_commit


def test_tail_prints_harmless_text_on_a_terminal(site):
    simulator = site.simulate(backlog=400)
    flags = ["--start=earliest", f"--end={simulator.last_commit}"]
    output = tail(site, simulator, *flags, terminal=["stdout"]).wait().output
    heads = sorted(tuple(line.split(" ")[:3]) for line in output.split("\n")[:-1])
    truth = simulator.truth()
    assert heads == sorted((c["commit_timestamp"], c["mod_type"], c["table"]) for c in truth)
    assert re.search(r'UPDATE Accounts \{"\w+":"-?\d+"\} was \{.+\} now \{.+\}\n', output)
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", output)


def test_tail_ends_quietly_when_its_reader_does(site):
    simulator = site.simulate(backlog=2000, rate=100)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["head", "-n", "3"], env=environment(), **pipes) as head:
        worker = tail(site, simulator, "--start=earliest", stdout=head.stdin).wait()
        assert len(json_lines(head.stdout.read())) == 3
    assert worker.log == ""


def test_tail_fails_when_it_cannot_write(site):
    with open("/dev/full", "wb") as full:
        worker = tail(site, site.simulate(backlog=10), "--start=earliest", stdout=full)
    assert "No space left on device" in worker.failure()


def test_cat_names_a_bad_file_and_goes_on(site, lake, tmp_path):
    site.drain(site.simulate(backlog=100), lake)
    (tmp_path / "cut.avro").write_bytes(lake.files()[0].read_bytes()[:100])
    for bad in "absent.avro", "cut.avro", site.config.name:
        worker = site.spanline("cat", bad, *lake.files())
        assert bad in worker.failure()
        assert json_lines(worker.output) == lake.records()


def test_plugins_lists_the_file_sink_with_its_options(site):
    output = site.spanline("plugins").wait().output
    assert "roll_interval" in output
    assert "faulty" not in output


def test_help_lists_every_command_and_each_has_its_own(site):
    overview = site.spanline("--help").wait().output
    assert re.findall(r"^  ([\w-]+) ", overview, re.MULTILINE) == COMMANDS
    for command in COMMANDS:
        output = site.spanline(command, "--help").wait().output
        assert output.startswith(f"Usage: spanline {command}")


def test_version_is_the_projects(site):
    version = re.search(r"spanline VERSION (\S+)", (REPOSITORY / "CMakeLists.txt").read_text())[1]
    assert site.spanline("--version").wait().output.startswith(f"spanline {version} ")


def test_no_arguments_print_the_usage_as_an_error(site):
    worker = site.spanline().wait(2)
    assert "Usage: spanline COMMAND" in worker.log
    assert worker.output == ""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("rnu x", '"run"'),
        ("run", "usage: spanline run FILE"),
        ("run a b", "usage: spanline run FILE"),
        ("run --log-levle info x", "log-level"),
        ("run --log-level loud x", "debug"),
        ("run x --log-level", "needs a value"),
        ("cat", "usage: spanline cat"),
        ("tail bank Everything", "projects/PROJECT"),
        ("tail projects/p/instances/i/databases/d S --start yesterday", "start"),
    ],
)
def test_bad_usage_exits_with_2(site, arguments, words):
    worker = site.spanline(*arguments.split())
    assert words in worker.failure(2)
    assert worker.output == ""


def test_a_bounded_run_shows_progress_on_a_terminal(site, lake):
    simulator = site.simulate(backlog=3000, throttle=500)
    site.configure(simulator, lake, end=simulator.last_commit)
    worker = site.run(terminal=["stderr"])
    worker.wait_until(lambda: len(set(re.findall(r"bank (\d+)%", worker.log))) > 1, "progress")
    assert re.search(PROGRESS, worker.stop().log)
    assert "behind" not in worker.log.rpartition("\r\033[K")[2]


def test_a_catch_up_shows_progress_on_a_terminal(site, lake):
    simulator = site.simulate(backlog=3000, throttle=100)
    simulator.restart(now=utc(simulator.origin, hours=1))
    site.configure(simulator, lake)
    worker = site.run(terminal=["stderr"])
    worker.wait_for_log(PROGRESS)
    worker.stop()


def test_a_pipe_gets_log_lines_and_no_progress(site, lake):
    worker = site.drain(site.simulate(backlog=600, throttle=500), lake)
    assert len(worker.messages("info")) == worker.log.count("\n") == 2
    assert "\r" not in worker.log
    assert worker.output == ""


def test_json_logs_are_one_object_to_a_line_also_on_a_terminal(site, lake):
    simulator = site.simulate(backlog=100, faults=['kind=status,after=5,code=14,message=a "b"\nc'])
    site.configure(simulator, lake, end=simulator.last_commit, worker={"log_format": "json"})
    lines = json_lines(site.run("--log-level=debug", terminal=["stderr"]).wait().log)
    assert {line["level"] for line in lines} == {"debug", "info", "warn"}
    assert all(line["connector"] == "bank" and utc(line["time"]) for line in lines)
    assert any('a "b"' in line["message"] for line in lines)


def test_a_configuration_error_is_json_too_when_asked(site):
    (line,) = json_lines(site.run("--log-format=json").wait(2).log)
    assert line["level"] == "error"
