"""An UPDATE record whose rows were each given other columns."""

import pytest
from typed import TypedSink, assert_mutations, paired

MIXED = {"mixed_updates": True, "backlog": 600, "partitions": 1, "rows": 16}


def assert_mixed(truth):
    written = {}
    for change in filter(lambda change: change["mod_type"] == "UPDATE", truth):
        record = change["server_transaction_id"], change["record_sequence"]
        columns = frozenset(change["old_values"] or change["new_values"])
        written.setdefault(record, set()).add(columns)
    assert any(len(sets) > 1 for sets in written.values())


@pytest.mark.parametrize("capture", ["OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW_AND_OLD_VALUES"])
def test_look_ups_complete_each_row(site, tmp_path, capture):
    simulator = site.simulate(capture=capture, **MIXED)
    assert_mixed(simulator.truth())
    sink = TypedSink(tmp_path, rows="lookup")
    site.drain(simulator, sink)
    assert_mutations(sink, simulator.truth())


def test_each_captured_row_names_what_it_lacks(site, tmp_path):
    simulator = site.simulate(**MIXED)
    assert_mixed(simulator.truth())
    sink = TypedSink(tmp_path, rows="captured")
    site.drain(simulator, sink)
    for change, record in paired(sink.records(), simulator.truth()):
        if change["mod_type"] == "UPDATE":
            unwritten = change["after"].keys() - change["keys"] - change["new_values"].keys()
            assert set(record["missing_before"]) == set(record["missing_after"]) == unwritten
