"""The benchmark's comparison of an output with the truth can fail."""

# ruff: noqa: E402
import json
import sys
from collections import defaultdict
from contextlib import nullcontext

import pytest
from sinks import FileSink, json_lines
from typed import WHOLE

from simulator import REPOSITORY

sys.path.append(str(REPOSITORY / "tests/bench"))

import forms
import outputs
from changes import Truth
from processes import NoFigure

# Each format's members for a row's key and for its values after a change.
MEMBERS = {"mod": ("keysJson", "newValuesJson"), "mutation": ("key", "after")}


def with_another_email(values):
    if isinstance(values, str):
        return json.dumps(with_another_email(json.loads(values)))
    return values | {"Email": values["Email"] + "x"}


@pytest.mark.unsanitized
@pytest.mark.parametrize("format_", MEMBERS)
def test_wrong_order_and_wrong_values_are_noticed(site, format_):
    lake = FileSink(site.directory, format=format_, encoding="json")
    simulator = site.simulate(backlog=200, rows=16, capture=WHOLE)
    site.drain(simulator, lake)
    truth = Truth(simulator.origin, lambda: nullcontext(simulator.truth_path), simulator.truth)
    records = [record for path in lake.files() for record in json_lines(path.read_bytes())]
    path, form = site.directory / "output.jsonl", forms.of_sink(lake.settings)

    def check(records, **rules):
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        with outputs.of_files([path], form) as output:
            truth.check(output, simulator.origin, **rules)

    def edited(edits):
        return [edits.get(at, record) for at, record in enumerate(records)]

    key, values = MEMBERS[format_]
    by_key = defaultdict(list)
    for at, record in enumerate(records):
        if "Email" in (record[values] or ""):
            by_key[record[key]].append(at)
    a, b, *_ = max(by_key.values(), key=len)
    changed = records[a] | {values: with_another_email(records[a][values])}

    check(records)
    check([*records, records[a]], may_repeat=True)
    for damaged, complaint in [
        (
            edited({a: records[b], b: records[a]}),
            "0 are missing, 0 repeated and [1-9]",
        ),
        (edited({a: changed}), "1 are missing, .* 1 are not in the truth"),
        (edited({a: records[a] | {key: '{"AccountId":"-1"}'}}), "1 are not in the truth"),
        (records[1:], "1 are missing"),
        ([*records, records[a]], "1 repeated"),
    ]:
        with pytest.raises(NoFigure, match=complaint):
            check(damaged)
    with pytest.raises(NoFigure, match="out of order"):
        check(sorted(records, key=lambda record: record[key]), in_commit_order=True)
