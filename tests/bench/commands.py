"""spanline's commands other than `run`, as contestants."""

import json

import outputs
from backlog import TIME_LIMIT_SECONDS
from contestants import Contestant, ToFiles, lake_files
from copies import Snapshot
from destinations import require_count
from forms import MOD
from processes import NoFigure, Program
from worker import environment

from simulator import binary


def spanline(run, *arguments):
    command = [binary("spanline"), *arguments]
    return Program(command, run.directory, environment(**run.source.env))


class Replay(ToFiles):
    def command(self, run):
        interval = ["--from", run.source.origin, "--to", run.source.end, "--name", "all"]
        return [binary("spanline"), "replay", self.configure(run), *interval]

    def output(self, run):
        return outputs.of_files(lake_files(run.directory / "lake/_replays/all"), self.form)


class TailAsJson(Contestant):
    form = MOD

    def command(self, run):
        source = run.source
        interval = ["--start", source.origin, "--end", source.end]
        return [binary("spanline"), "tail", source.database, source.stream, *interval]


class TailAsText(TailAsJson):
    def command(self, run):
        return [*super().command(run), "--output", "text"]

    def check(self, run):
        require_count((run.directory / "stdout").read_bytes().count(b"\n"), run.source)


class AfterARun:
    """For a command that reads what a worker has written. That worker is not measured."""

    def start(self, run):
        with super().start(run) as worker:
            worker.finish(TIME_LIMIT_SECONDS)
        return spanline(run, *self.arguments(run))


class Cat(AfterARun, Snapshot):
    def arguments(self, run):
        return ["cat", *lake_files(run.directory / "lake")]

    output = Contestant.output


class Verify(AfterARun, Snapshot):
    def arguments(self, run):
        return ["verify", run.directory / "worker.conf", "--json"]

    def check(self, run):
        """It has exited with 0, so it found the copy equal."""
        report = json.loads((run.directory / "stdout").read_text())
        rows = sum(table["rows"] for sink in report["sinks"] for table in sink["tables"])
        if rows != self.count(run.source):
            raise NoFigure(f"wrong output: it counted {rows:,} rows")


class Query(Snapshot):
    """A full pass over the first table of `uniform` or of `bank`."""

    KEYS = {"uniform": ("Orders", "OrderId"), "bank": ("Accounts", "AccountId")}

    def table(self, source):
        return self.KEYS[source.flags["workload"]][0]

    def connector(self, run):
        table, key = self.KEYS[run.source.flags["workload"]]
        source = {"type": "spanner-query", "database": run.source.database}
        source |= {"query": f"SELECT * FROM {table}", "table": table, "key": [key]}
        return super().connector(run) | {"source": source}
