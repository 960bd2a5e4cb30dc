"""The way from a received record to its bytes: one very large record, and the bank's mixed ones."""

from backlog import conclude, contest, drain, take_turns
from bounds import IDLE_WORKER_MIB
from contestants import Floor, ToFiles
from lineup import FLOOR
from processes import NoFigure
from report import Target

MOST_ROWS = 80_000  # Spanner's limit on a transaction's mutations.
BUDGET_MIB = 16


class Scales(Floor):
    """A floor for records of any number of rows. It notes how much it received."""

    def check(self, run):
        self.received_mib = int((run.directory / "stdout").read_text().split()[1]) / 2**20
        if self.received_mib * 2**20 < 100 * run.source.count:
            raise NoFigure(f"got only {self.received_mib:.1f} MiB")


def one_record(arena, rows):
    shape = {"backlog": rows, "large_transaction": rows, "max_record_rows": rows}
    return arena.source(partitions=1, capture="NEW_ROW_AND_OLD_VALUES", **shape)


def large_record(arena):
    worker = {"memory": f"{BUDGET_MIB}MiB"}
    debezium = {"format": "debezium", "encoding": "json", "worker": worker}
    tenth = ToFiles("A tenth of the rows, as Debezium JSON", **debezium)
    whole = ToFiles("Debezium JSON", **debezium)
    others = [
        ToFiles("`mod`", worker=worker),
        ToFiles("`mutation`", format="mutation", worker=worker),
    ]
    rows, scales = arena.scaled(MOST_ROWS, least=10), Scales(FLOOR.name)
    with one_record(arena, rows // 10) as small, one_record(arena, rows) as large:
        drain(arena, scales, large)
        sources = {tenth: small} | dict.fromkeys([whole, *others], large)
        results = take_turns(arena, sources, arena.few_runs)
    bound = round(IDLE_WORKER_MIB + scales.received_mib + BUDGET_MIB)
    targets = [Target("Ten times the rows: times the CPU", "cpu_seconds", whole, tenth, 10.5)]
    for each in whole, *others:
        targets.append(Target(f"One record, {each.name}: peak MiB", "peak_mib", each, None, bound))
    title = f"One record of {scales.received_mib:.0f} MiB, with a budget of {BUDGET_MIB} MiB"
    conclude(arena.report, title, results, targets)


def bank(arena):
    floor, files = Scales(FLOOR.name), ToFiles("spanline, `mod` to files")
    for dialect in "googlesql", "postgresql":
        name = f"The bank to files, {dialect}: CPU, times the floor's"
        target = Target(name, "cpu_micros", files, floor, 1.7)
        flags = {"workload": "bank", "partitions": 16, "dialect": dialect}
        contest(arena, f"The bank, {dialect}", [floor, files], [target], count=200_000, **flags)
