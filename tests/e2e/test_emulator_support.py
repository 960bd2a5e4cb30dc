"""The stage's own tools: the comparison with SELECT must be able to fail, and a missing emulator
must be told of."""

import subprocess

import pytest
from bank_writer import TABLES, BankWriter
from emulator_process import LOCATE
from selected import assert_changes, assert_folds_to_tables
from worker import environment


@pytest.mark.emulator
@pytest.mark.parametrize("dialect", ["googlesql"])
def test_a_lost_repeated_late_or_altered_record_is_noticed(site, spanner, typed_lake):
    writer = BankWriter(spanner)
    spanner.create_stream()
    writer.write(20)
    site.drain(spanner, typed_lake)
    records = typed_lake.records()
    assert_changes(records, spanner, TABLES)
    assert_folds_to_tables(records, spanner, TABLES)

    accounts = [record for record in records if record["table"] == "Accounts"]
    last_changes = {record["key"]: record for record in accounts}.values()
    last = next(record for record in last_changes if record["op"] == "UPDATE")
    rest = [record for record in records if record is not last]

    def altered(side):
        return [*rest, last | {side: last[side] | {"Version": 0}}]

    for wrong in rest, [*records, last], [last, *rest], altered("before"), altered("after"):
        with pytest.raises(AssertionError):
            assert_changes(wrong, spanner, TABLES)
    for wrong in rest, [last, *rest], altered("after"):
        with pytest.raises(AssertionError):
            assert_folds_to_tables(wrong, spanner, TABLES)


def test_a_missing_emulator_is_named_with_how_to_get_it(tmp_path):
    program, jar = tmp_path / "emulator_main", tmp_path / "emulator.jar"
    env = environment(SPANNER_EMULATOR_PROGRAM=program, PUBSUB_EMULATOR_JAR=jar)
    program.touch()
    missing = subprocess.run([LOCATE], env=env, capture_output=True, text=True)
    assert missing.returncode == 1
    assert "Install google-cloud-cli-pubsub-emulator" in missing.stderr
    assert "spanner" not in missing.stderr
    jar.touch()
    assert subprocess.check_output([LOCATE], env=env, text=True) == f"{program}\n{jar}\n"
