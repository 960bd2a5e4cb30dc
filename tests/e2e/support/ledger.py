"""Adds up the simulator's `ledger` workload.

A record here is a line of the truth, a Mod or a mutation, of either dialect. Tables and columns
come out in lower case.
"""

import json
from collections import Counter, defaultdict
from itertools import groupby

BALANCE_KEYS = {"accounts": "accountid", "vaults": "vaultid"}


def transactions(truth):
    """A list of changes for each transaction of the truth. All are in the order of their ids."""

    def transaction(change):
        # In an id, a colon follows the transaction.
        return change["commit_timestamp"], change["server_transaction_id"] + ":"

    ordered = sorted(truth, key=lambda c: (transaction(c), c["record_sequence"], c["mod_index"]))
    return [list(changes) for _, changes in groupby(ordered, transaction)]


def written(record):
    """The record's table, and the keys and values that it writes, which are None for a DELETE."""
    if "tableName" not in record:
        table, row = record["table"], record["after"]
    elif record["modType"] == "DELETE":
        table, row = record["tableName"], None
    else:
        table = record["tableName"]
        row = json.loads(record["keysJson"]) | json.loads(record["newValuesJson"])
    return table.lower(), row and {name.lower(): value for name, value in row.items()}


def _rows_of(tables, records):
    return ((table, row) for table, row in map(written, records) if row and table in tables)


def balances(records):
    """The last balance of each (table, id). Each row's records must be in order."""
    return {
        (table, int(row[BALANCE_KEYS[table]])): int(row["balance"])
        for table, row in _rows_of(BALANCE_KEYS, records)
    }


def total(records):
    """The sum of the balances, which is zero if the records are whole transactions."""
    return sum(balances(records).values())


def running_totals(batches):
    """The sum of the balances after each list of records, such as each commit of a sink."""
    latest, totals = {}, []
    for batch in batches:
        latest |= balances(batch)
        totals.append(sum(latest.values()))
    return totals


def booked(records):
    """What the entries of each (table, id) add up to. A repeated record counts twice."""
    amounts = Counter()
    for _, row in _rows_of({"entries"}, records):
        amounts[row["book"], int(row["holderid"])] += int(row["amount"])
    return amounts


def is_balanced(records):
    """Whether the balances add up to zero, and each is the sum of its entries."""
    # A Counter takes a missing key for zero.
    return total(records) == 0 and Counter(balances(records)) == booked(records)


def outbox_events(records):
    """The rows that the records insert in Outbox. A payload is JSON text."""
    return [row for _, row in _rows_of({"outbox"}, records)]


def sequences(events):
    """The payloads' sequence numbers for each aggregate id. In commit order they are 1, 2, 3..."""
    numbers = defaultdict(list)
    for event in events:
        numbers[event["aggregateid"]].append(json.loads(event["payload"])["sequence"])
    return dict(numbers)
