"""Filters and masks, in every format."""

import hmac
import json

import pytest
from sinks import FaultySink, FileSink
from truth import assert_exactly_once
from typed import PARTIAL, WHOLE, TypedSink, key_of, paired

KEY = "0123456789abcdef-secret"
FORMATS = ["mod", "mutation", "chronon", "record", "debezium"]


def hashed(text):
    return text if text is None else hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


def of_accounts(simulator):
    return [change for change in simulator.truth() if change["table"].lower() == "accounts"]


def test_system_deletes_and_tagged_transactions_are_skipped_for_each_sink(site, tmp_path):
    simulator = site.simulate(backlog=800)
    human = FileSink(tmp_path, "human", exclude_system_deletes=True)
    untagged = FileSink(tmp_path, "untagged", exclude_tags=["*"])
    everything = FileSink(tmp_path)
    site.drain(simulator, human, untagged, everything)
    truth = simulator.truth()
    assert_exactly_once(everything.records(), truth)
    assert_exactly_once(human.records(), truth, lambda mod: not mod["isSystemTransaction"])
    assert_exactly_once(untagged.records(), truth, lambda mod: not mod["transactionTag"])
    assert len(untagged.records()) < len(human.records()) < len(truth)


@pytest.mark.parametrize("capture", [WHOLE, *PARTIAL])
def test_only_updates_that_write_a_named_column_pass(site, tmp_path, capture):
    simulator = site.simulate(backlog=600, capture=capture)
    sink = FileSink(tmp_path, update_columns=["accounts.bal*"])
    warnings = site.drain(simulator, sink).messages("warn")

    def passes(mod):
        written = mod["oldValuesJson" if capture == WHOLE else "newValuesJson"]
        return (mod["tableName"], mod["modType"]) != ("Accounts", "UPDATE") or "Balance" in written

    assert_exactly_once(sink.records(), simulator.truth(), passes)
    assert (len(sink.records()) == 600) == (capture == "NEW_ROW") == bool(warnings)


def test_masks_give_their_values_and_types(site, tmp_path):
    simulator = site.simulate(backlog=500, capture="NEW_VALUES")
    masks = [
        "AccountId=hash",
        "Accounts.Balance=constant:0",
        "Owner=hash",
        "Accounts.*At=constant:a, b",
    ]
    settings = {"tables": ["Accounts"], "mask_key": KEY, "rows": "lookup"}
    masked = TypedSink(tmp_path, "masked", mask_columns=masks, **settings)
    fewer = TypedSink(
        tmp_path, "fewer", exclude_columns=["Owner"], mask_columns=["Balance=null"], **settings
    )
    site.drain(simulator, masked, fewer)

    changes = of_accounts(simulator)
    for change, record in paired(fewer.records(), changes):
        for side in filter(change.get, ["before", "after"]):
            assert set(record[side]) == set(change[side]) - {"Owner"}
            assert record[side]["Balance"] is None
    rekeyed = [c | {"keys": {"AccountId": hashed(c["keys"]["AccountId"])}} for c in changes]
    for change, record in paired(masked.records(), rekeyed):
        assert record["key"] == key_of(change)
        for side in filter(change.get, ["before", "after"]):
            assert record[side]["AccountId"] == hashed(change[side]["AccountId"])
            assert record[side]["Owner"] == hashed(change[side]["Owner"])
            assert record[side]["Balance"] == 0
            assert {v for name, v in record[side].items() if name.endswith("At")} == {"a, b"}


def test_a_hidden_value_is_in_no_format_key_dead_letter_or_log(site, tmp_path):
    simulator = site.simulate(backlog=300, capture=WHOLE)
    hiding = {
        "encoding": "json",
        "tables": ["Accounts"],
        "mask_columns": ["AccountId=hash", "Owner=null"],
        "exclude_columns": ["Balance"],
        "mask_key": KEY,
    }
    sinks = [TypedSink(tmp_path, format_, format=format_, **hiding) for format_ in FORMATS]
    refusing = FaultySink(
        tmp_path, "refusing", on_error="dead-letter", refuse_table="Accounts", **hiding
    )
    worker = site.start_bounded(simulator, *sinks, refusing, worker={"log_level": "debug"}).wait()

    rows = [change["after"] for change in of_accounts(simulator) if change["after"]]
    secrets = {row[name] for row in rows for name in ("AccountId", "Owner", "Balance") if row[name]}
    secrets = {
        json.dumps(secret, ensure_ascii=False)[1:-1] for secret in secrets if len(secret) > 6
    } | {KEY}
    assert len(secrets) > 20
    letters = list(site.state_dir.rglob("*.letter"))
    assert len(letters) == len(of_accounts(simulator)) and all(sink.records() for sink in sinks)
    written = "".join(
        path.read_text() for path in [*letters, *(p for sink in sinks for p in sink.files())]
    )
    assert hashed(rows[0]["AccountId"]) in written and "Balance" not in written
    assert not [secret for secret in secrets if secret in written + worker.log]


@pytest.mark.parametrize(
    "settings",
    [
        {"exclude_columns": ["*Id"]},
        {"mask_columns": ["AccountId=null"]},
        {"mask_columns": ["*.*=constant:x"]},
    ],
)
def test_a_key_column_can_only_be_hashed(site, tmp_path, settings):
    simulator = site.simulate(backlog=20)
    message = site.start(simulator, FileSink(tmp_path, **settings)).failure()
    assert "is in the primary key" in message and "=hash" in message
    assert "is in the primary key" in site.check().wait(1).output


def test_a_name_that_hides_nothing_is_only_warned_of(site, tmp_path):
    simulator = site.simulate(backlog=20, capture=WHOLE)
    settings = {"tables": ["Accounts", "Transfer"], "ts_column": "Accounts.UpdateAt"}
    for process in site.drain(simulator, TypedSink(tmp_path, **settings)), site.check().wait():
        tables, ts_column = process.messages("warn")
        assert 'tables: "Transfer" matches no table; did you mean "Transfers"' in tables
        assert 'matches no column; did you mean "Accounts.UpdatedAt"' in ts_column


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mask_columns": ["Owner"]}, "Table.Column=hash"),
        ({"mask_columns": ["Owner=hash"]}, "mask_key"),
        ({"mask_columns": ["Owner=hash"], "mask_key": "short"}, "could be guessed"),
        ({"rows": "lookup"}, 'no effect on the format "mod"'),
        ({"format": "mutation", "rows": "debezium"}, "only for the format of that name"),
        ({"include_columns": []}, "the list is empty"),
        ({"format": "chronon", "rows": "captured"}, "needs whole ones"),
    ],
)
def test_settings_that_cannot_work_are_refused(site, tmp_path, settings, words):
    simulator = site.simulate(backlog=1)
    assert words in site.start(simulator, FileSink(tmp_path, **settings)).failure(2)
