"""Compares Mod records, from any sink, with the changes that the simulator made."""

import json
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta


def utc(time, **shift):
    """A datetime or RFC 3339 text, plus a timedelta's keywords, as the truth spells it."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return (time + timedelta(**shift)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _compact(value):
    # Compared as text, since to Python True is 1 and -0.0 is 0.
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _record_of(change):
    return change["commit_timestamp"], change["server_transaction_id"], change["record_sequence"]


def expected_mods(changes):
    """The Mod, less its id, that each change must become."""
    record_sizes = Counter(map(_record_of, changes))
    return [
        {
            "keysJson": _compact(c["keys"]),
            "oldValuesJson": None if c["mod_type"] == "INSERT" else _compact(c["old_values"]),
            "newValuesJson": None if c["mod_type"] == "DELETE" else _compact(c["new_values"]),
            "tableName": c["table"],
            "modType": c["mod_type"],
            "commitTimestamp": c["commit_timestamp"],
            "serverTransactionId": c["server_transaction_id"],
            "recordSequence": c["record_sequence"],
            "modIndex": c["mod_index"],
            "valueCaptureType": c["value_capture_type"],
            "transactionTag": c.get("transaction_tag", ""),
            "isSystemTransaction": c.get("is_system_transaction", False),
            "snapshot": False,
            "numberOfModsInRecord": record_sizes[_record_of(c)],
            "numberOfRecordsInTransaction": c["number_of_records_in_transaction"],
            "numberOfPartitionsInTransaction": c["number_of_partitions_in_transaction"],
            "isLastRecordInTransactionInPartition": c["is_last_record_in_transaction_in_partition"],
        }
        for c in changes
    ]


def _comparable(record):
    """Values keep Spanner's spacing and member order. The key has one spelling, so it stays."""
    mod = {name: value for name, value in record.items() if name != "id"}
    for name in ("oldValuesJson", "newValuesJson"):
        if mod[name] is not None:
            mod[name] = _compact(json.loads(mod[name]))
    return mod


def _identity(mod):
    names = ("commitTimestamp", "serverTransactionId", "recordSequence", "modIndex")
    return tuple(mod[name] for name in names)


def _by_row(mods):
    rows = defaultdict(list)
    for mod in mods:
        rows[mod["tableName"], mod["keysJson"]].append(mod)
    return rows


def assert_exactly_once(records, changes, where=lambda mod: True):
    """The records are the changes (those whose Mod passes `where`), each row's in order."""
    expected = list(filter(where, expected_mods(changes)))
    assert expected, "the test expects no changes, so it proves nothing"
    wanted, got = Counter(map(_identity, expected)), Counter(map(_identity, records))
    if wanted != got:
        lost, extra = sorted(wanted - got), sorted(got - wanted)
        raise AssertionError(
            f"of {len(expected)} changes, {len(lost)} are lost: {lost[:3]}; "
            f"{len(extra)} records are repeated or unexpected: {extra[:3]}"
        )
    rows = _by_row(records)
    for row, mods in _by_row(expected).items():
        assert list(map(_identity, rows[row])) == list(map(_identity, mods)), f"the order of {row}"
        for record, mod in zip(rows[row], mods, strict=True):
            assert _comparable(record) == mod
        ids = [record["id"].encode() for record in rows[row]]
        assert ids == sorted(ids), f"the ids of {row}"
    assert len({record["id"] for record in records}) == len(records)


def first_arrivals(records):
    """Drops the repeats, each of which must equal the first record with its id."""
    firsts = {}
    for record in records:
        assert firsts.setdefault(record["id"], record) == record
    return list(firsts.values())


def assert_at_least_once(records, changes, where=lambda mod: True):
    assert_exactly_once(first_arrivals(records), changes, where)


def time_at(changes, fraction):
    """The commit time of the change this far through a history."""
    return changes[int(len(changes) * fraction)]["commit_timestamp"]


def committed(since="", until="9"):
    """A `where` for the changes between two times, both inclusive."""
    return lambda mod: since <= mod["commitTimestamp"] <= until
