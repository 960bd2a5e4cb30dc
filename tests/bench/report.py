"""Prints Markdown tables, and remembers every verdict for the summary."""

import math
import operator
import statistics
from dataclasses import dataclass, replace
from itertools import product, starmap

VERDICT_COLUMNS = "Target", "Measured", "Limit", "Verdict"
MOST_GROWTH = 12  # What ten times the size may cost, in times as much.


class Figure(float):
    """The median of some runs, or a `value` that stands for them. It prints with their range,
    unless they all print alike.

    What is worked out from it has a range too. Two figures with as many runs took turns, so their
    runs are paired. Otherwise each run meets every other.
    """

    def __new__(cls, runs, value=None):
        runs = list(runs)
        figure = super().__new__(cls, statistics.median(runs) if value is None else value)
        figure.runs = runs
        return figure

    def _combine(self, operate, other):
        ours, theirs = self.runs, getattr(other, "runs", [other])
        pair = zip if len(ours) == len(theirs) else product
        return Figure(starmap(operate, pair(ours, theirs)), operate(float(self), float(other)))

    def __add__(self, other):
        return self._combine(operator.add, other)

    def __sub__(self, other):
        return self._combine(operator.sub, other)

    def __mul__(self, other):
        return self._combine(operator.mul, other)

    def __truediv__(self, other):
        return self._combine(operator.truediv, other)

    def __rtruediv__(self, other):
        return Figure([other]) / self

    def __format__(self, style):
        every = [float(self), *self.runs]
        value, low, high = (format(n, style) for n in (float(self), min(every), max(every)))
        return value if low == high else f"{value} ({low} to {high})"


@dataclass(frozen=True)
class Target:
    """A limit on one of a contestant's figures, or on its ratio to that of the `baseline`."""

    name: str
    figure: str
    contestant: object
    baseline: object = None
    at_most: float = float("inf")
    at_least: float = 0

    def on(self, workload):
        return replace(self, name=f"{workload}: {self.name}")

    def value(self, results):
        """None unless both have a figure."""
        ours = getattr(results[self.contestant.name], self.figure, None)
        theirs = getattr(results[self.baseline.name], self.figure, None) if self.baseline else 1
        return None if None in (ours, theirs) else ours / theirs


def spread(figures):
    return f"{Figure(figures):,.2f}"


class Report:
    def __init__(self):
        self.part = None
        self._verdicts = []
        self._width = 0

    def table(self, title, *columns):
        print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        self._width = len(columns)

    def row(self, *cells):
        """Cells that are left out at the end are empty."""
        padded = [*map(str, cells), *[""] * (self._width - len(cells))]
        print(f"| {' | '.join(padded)} |", flush=True)

    def _pronounce(self, rulings):
        """Each is a name, a value or None, and the least and the most that it may be."""
        if rulings:
            self.table("Targets", *VERDICT_COLUMNS)
        for name, value, least, most in rulings:
            verdict = (
                name,
                "No figure" if value is None else f"{value:,.{3 if value < 0.1 else 2}f}",
                f"At least {least:g}" if least else f"At most {most:g}",
                "met" if value is not None and (least or -math.inf) <= value <= most else "MISSED",
            )
            self.row(*verdict)
            self._verdicts.append((self.part, *verdict))

    def limits(self, *limits):
        """Each is a name, a value and the most that it may be."""
        self._pronounce([(name, value, None, most) for name, value, most in limits])

    def judge(self, targets, results):
        """Leaves out the targets against those who did not take part."""
        judged = [t for t in targets if t.baseline is None or t.baseline.name in results]
        self._pronounce([(t.name, t.value(results), t.at_least, t.at_most) for t in judged])

    def fail(self, name, reason):
        self._verdicts.append((self.part, name, reason, "", "MISSED"))

    def excuse(self, contestant, reason):
        """A peer may be without a figure, but spanline and the floor may not. Returns `reason`."""
        if not contestant.is_peer:
            self.fail(f"A figure for: {contestant.name}", reason)
        return reason

    def summarise(self):
        """Returns the number of misses."""
        self.table("Every target", "Part", *VERDICT_COLUMNS)
        for verdict in self._verdicts:
            self.row(*verdict)
        return sum(word != "met" for *_, word in self._verdicts)
