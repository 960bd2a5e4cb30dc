"""A seeded workload for a SpannerEmulator: accounts, and transfers that are interleaved in them."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from spanner_emulator import delete, insert, update

from simulator import wait_until

TABLES = ["Accounts", "Transfers"]
SCHEMA = [
    "CREATE TABLE `Accounts` (`Id` INT64 NOT NULL, `Owner` STRING(MAX), `Balance` NUMERIC, "
    "`Version` INT64) PRIMARY KEY (`Id`)",
    "CREATE TABLE `Transfers` (`Id` INT64 NOT NULL, `Number` INT64 NOT NULL, `Amount` NUMERIC) "
    "PRIMARY KEY (`Id`, `Number`), INTERLEAVE IN PARENT `Accounts` ON DELETE CASCADE",
]


class BankWriter:
    """Creates the tables. `write` commits at once, and a `with` block commits in the background.

    A transaction inserts, updates in part or deletes up to three of `accounts` accounts. Each write
    changes its row, so SELECT can tell of every one. The same seed gives the same transactions.
    """

    def __init__(self, spanner, seed=1, *, accounts=12, pause_seconds=0.05):
        spanner.ddl(*SCHEMA)
        self._spanner = spanner
        self._random = random.Random(seed)
        self._accounts = range(accounts)
        self._pause_seconds = pause_seconds
        self._open = set()
        self._serials = itertools.count(1)
        self._stopping = threading.Event()

    def _mutations(self, account):
        serial, chance = next(self._serials), self._random.random()
        amount = Decimal(self._random.randrange(-(10**6), 10**6)) / 100
        if account not in self._open:
            self._open.add(account)
            return [insert("Accounts", Id=account, Owner=f"é{serial}", Version=serial)]
        if chance < 0.15:
            self._open.remove(account)
            return [delete("Accounts", account)]
        if chance < 0.5:
            owner = self._random.choice([None, f"ø{serial}"])
            return [update("Accounts", Id=account, Owner=owner, Version=serial)]
        return [
            update("Accounts", Id=account, Balance=amount, Version=serial),
            insert("Transfers", Id=account, Number=serial, Amount=amount),
        ]

    def write(self, transactions):
        for _ in range(transactions):
            accounts = self._random.sample(self._accounts, self._random.randint(1, 3))
            self._spanner.commit(*(m for account in accounts for m in self._mutations(account)))

    def wait_for(self, transactions):
        """Waits until the background has committed this many more."""
        goal = len(self._spanner.commits) + transactions
        wait_until(
            lambda: len(self._spanner.commits) >= goal or self._writing.done(), "more transactions"
        )

    def _write_until_stopped(self):
        while not self._stopping.wait(self._pause_seconds):
            self.write(1)

    def __enter__(self):
        self._stopping.clear()
        self._thread = ThreadPoolExecutor(1)
        self._writing = self._thread.submit(self._write_until_stopped)
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        self._thread.shutdown()
        self._writing.result()
