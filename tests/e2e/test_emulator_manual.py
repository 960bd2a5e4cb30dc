"""Getting started, followed on Google's emulator with the page's own commands."""

import json
import os
import re
import shlex
import signal
from datetime import UTC, datetime

import pytest
from api import LOOPBACK, Api
from bank_writer import TABLES, BankWriter
from emulator_process import EmulatorProcess, free_ports, locate
from manual import GETTING_STARTED, code_blocks, section
from selected import assert_changes
from sinks import json_lines
from truth import utc
from typed import TypedSink
from worker import tool

pytestmark = pytest.mark.emulator

ON_THE_EMULATOR = section(GETTING_STARTED, "Try it on the emulator")


def shell(script):
    return tool("bash", "-ec", script)


def start_command(site, line):
    """A line of the page that runs spanline."""
    program, *arguments = shlex.split(line, comments=True)
    assert program == "spanline"
    return site.spanline(*arguments)


def test_the_steps_on_the_emulator_print_and_deliver_each_write(site):
    gateway, ports = locate("spanner").with_name("gateway_main"), free_ports(2)
    page = re.sub(r"\b90([12])0\b", lambda port: str(ports[int(port[1]) - 1]), ON_THE_EMULATOR)
    if os.environ.get("SPANNER_EMULATOR_PROGRAM"):
        page = re.sub(r"\$\(dpkg .*\)", shlex.quote(str(gateway)), page)
    start, create, write, watch, deliver = code_blocks(page, "sh")
    emulator = EmulatorProcess(site.directory / "gateway.log", ["bash", "-ec", start])
    site.enter_context(emulator).wait_for_log("REST server listening")
    shell(
        f"curl --retry 10 --retry-connrefused http://127.0.0.1:{ports[1]}/v1/projects/x/instances"
    )
    shell(create)

    def write_row():
        return utc(json.loads(shell(write))["commitTimestamp"])

    commits = [write_row()]
    export, tail = watch.splitlines()
    site.env |= [export.removeprefix("export ").split("=")]
    tail = start_command(site, tail)
    commits.append(write_row())
    tail.wait_until(lambda: len(json_lines(tail.output)) == 2, "both changes")
    mods = json_lines(tail.stop(signal.SIGINT).output)
    assert [mod["commitTimestamp"] for mod in mods] == commits

    (config,) = code_blocks(page)
    config = config.replace("worker = {", f'worker = {{ listen = "{LOOPBACK}";')
    (site.directory / "bank.conf").write_text(config)
    check, run = deliver.splitlines()
    start_command(site, check).wait()
    api = Api(start_command(site, run))
    api.worker.wait_for_log("snapshot: every table is read")
    commit = write_row()
    api.wait_for_watermark(utc(datetime.now(UTC)))
    api.worker.stop()
    files = sorted(site.directory.glob(re.search(r"`spanline cat (\S+)`", page)[1]))
    copied, changed = json_lines(site.spanline("cat", *files).wait().output)
    balance = int(json.loads(mods[-1]["newValuesJson"])["Balance"])
    assert copied["after"] == changed["before"] == {"Id": 1, "Owner": None, "Balance": balance}
    assert changed["commit_timestamp"] == commit


def test_each_choice_for_an_existing_stream_works_under_default_options(site, spanner):
    writer = BankWriter(spanner)
    spanner.create_stream(None)
    writer.write(10)
    choices = re.findall(r"^\| (?:`(.*?)`|Neither)", section(GETTING_STARTED, "Read an .*?"), re.M)
    (config,) = code_blocks(ON_THE_EMULATOR)
    config = config.replace("worker = {", 'worker = { listen = "";')
    config = config.replace('"snapshot";', f'"earliest"; end = "{spanner.last_commit}";')
    config = re.sub(r"^ *(format|rows) .*\n", "", config, flags=re.M)
    ids = []
    for number, choice in enumerate(choices):
        own = config.replace('path = "lake";', f'path = "lake{number}"; {choice}')
        site.config.write_text(own.replace('"state"', f'"state{number}"'))
        site.run().wait()
        files = site.directory.glob(f"lake{number}/*/*.avro")
        ids.append({r["id"] for r in json_lines(site.spanline("cat", *files).wait().output)})
    assert ids == [ids[0]] * 3
    assert_changes(TypedSink(site.directory, "lake0").records(), spanner, TABLES)


def test_the_pages_stream_sends_whole_rows(site, spanner, typed_lake):
    writer = BankWriter(spanner)
    googlesql, postgresql = code_blocks(section(GETTING_STARTED, "Create a stream .*?"), "sql")
    spanner.ddl_as_written(postgresql if spanner.dialect == "postgresql" else googlesql)
    writer.write(10)
    site.drain(spanner, typed_lake)
    assert_changes(typed_lake.records(), spanner, TABLES)
