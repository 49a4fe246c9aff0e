"""One of many concurrent clients, and its journal of what it has been told."""

import multiprocessing
import os
import time
from collections import Counter, deque
from dataclasses import dataclass, field

import psycopg

from database import Database, spell
from referee import Difference

PATIENCE_S = float(os.environ.get("PG_TEST_TIMEOUT_DEFAULT", 180))
LINGER_S = 0.003


class Finished(Exception):
    """The run has made all its calls."""


def wait_until(what, condition):
    give_up = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


def connect(dsn):
    """Connect, waiting for the server if it is recovering."""

    def attempt():
        try:
            database = Database(dsn)
            database.query(f"SET statement_timeout = {int(PATIENCE_S * 1000)}")
            return database
        except psycopg.OperationalError:
            return None

    return wait_until("the server", attempt)


class Tickets:
    """Numbers the calls of all processes, and holds them back at `limit`."""

    def __init__(self, total):
        self.total = multiprocessing.RawValue("q", total)
        self.limit = multiprocessing.RawValue("q", 0)
        self.taken = multiprocessing.RawValue("q", 0)
        self.lock = multiprocessing.Lock()

    def take(self):
        while True:
            with self.lock:
                if self.taken.value >= self.total.value:
                    raise Finished
                if self.taken.value < self.limit.value:
                    self.taken.value += 1
                    return
            time.sleep(0.01)

    def stop(self):
        self.total.value = 0


@dataclass
class Journal:
    """What clients know from answers alone. Every key starts with the shop."""

    movements: dict = field(default_factory=dict)  # shop, key, sku: change of on_hand
    orders: dict = field(default_factory=dict)  # shop, key: status and lines
    shared_ends: set = field(default_factory=set)  # shop, key, status, payment_ref
    refunds: set = field(default_factory=set)  # shop, key, payment_ref
    firsts: Counter = field(default_factory=Counter)  # answers that were not replays
    holds: list = field(default_factory=list)  # what, capacity, units, since, until
    turns: dict = field(default_factory=dict)  # shop, key: when sent and answered
    grants: list = field(default_factory=list)  # shop, token, expires_at
    events: Counter = field(default_factory=Counter)  # shop, key, kind
    events_in_doubt: set = field(default_factory=set)  # their COMMIT was not answered
    figures: Counter = field(default_factory=Counter)

    def merge(self, other):
        for name, part in vars(self).items():
            add = part.extend if isinstance(part, list) else part.update
            add(getattr(other, name))


class Client:
    def __init__(self, dsn, name, rng, tickets):
        self.dsn = dsn
        self.name = name
        self.rng = rng
        self.tickets = tickets
        self.database = connect(dsn)
        self.journal = Journal()
        self.log = deque(maxlen=15)
        self.keys = 0

    def new_key(self):
        self.keys += 1
        return f"{self.name}-{self.keys}"

    def persist(self, action):
        """Repeat an action until the server answers. Any other error ends the run."""
        retried = False
        while True:
            try:
                return action(), retried
            except psycopg.Error:
                if not self.database.connection.broken:
                    raise
            self.journal.figures["unanswered"] += 1
            self.log.append(("connection lost", {}))
            self.database.close()
            self.database = connect(self.dsn)
            retried = True

    def send(self, function, arguments):
        self.log.append((function, arguments))
        return self.database.call(function, arguments)

    def linger(self, function, arguments, end="COMMIT"):
        """Keep a call's locks for a moment, or others would hardly ever wait."""
        self.database.query("BEGIN")
        rows = self.send(function, arguments)
        time.sleep(LINGER_S)
        self.database.query(end)
        return rows

    def operation(self, action):
        self.tickets.take()
        self.journal.figures["operations"] += 1
        return self.persist(action)

    def call(self, function, allowed, **arguments):
        """Make and commit a call that must end in an allowed outcome."""
        send = self.linger if self.rng.random() < 0.3 else self.send
        (row,), retried = self.operation(lambda: send(function, arguments))
        if row["outcome"] not in allowed.split():
            raise Difference(spell(function, arguments), allowed, row)
        self.journal.figures[function, row["outcome"]] += 1
        if retried and row.get("replayed"):
            self.journal.figures["replayed after a crash"] += 1
        return {**row, "retried": retried}

    def change(self, function, allowed, **arguments):
        """The same, for a change that nobody has asked for before."""
        if self.rng.random() < 0.06:
            self.roll_back(function, arguments)
        row = self.call(function, allowed, **arguments)
        if row["replayed"] and not row["retried"]:
            raise Difference(spell(function, arguments), "not a replay", row)
        return row

    def roll_back(self, function, arguments):
        self.operation(lambda: self.linger(function, arguments, "ROLLBACK"))
        self.journal.figures["rolled back"] += 1
