"""Gives each call to the database and to the model, and compares the answers."""

from collections import Counter, defaultdict, deque

import psycopg

from database import clock, spell
from reference import VIEWS
from reference.expected import Between, matches, strike_out
from reference.shop import Malformed

ERROR = "an error of class 22, or 0A000 where that is due"


class Difference(Exception):
    """The database did not answer as it should."""

    def __init__(self, subject, expected, actual):
        super().__init__(f"{subject}\n  expected: {expected}\n  actual:   {actual}")


def require_none(subject, offenders):
    if offenders:
        raise Difference(subject, "none", f"{len(offenders)}, such as {offenders[:5]}")


def compare_rows(subject, expected, actual):
    """Compare in any order, and report only the rows that have no partner."""

    def name(row):
        return row["shop"], row.get("sku"), row.get("order_key")

    pools, unexpected = defaultdict(list), []
    for row in expected:
        pools[name(row)].append(row)
    for row in actual:
        if not strike_out(pools[name(row)], [row]):
            unexpected.append(row)
    missing = [row for pool in pools.values() for row in pool]
    if missing or unexpected:
        raise Difference(subject, missing, unexpected)


class Referee:
    def __init__(self, database, model, coverage):
        self.database = database
        self.model = model
        self.coverage = coverage
        self.log = deque(maxlen=40)
        self.levels = []  # the model as it was at BEGIN and at each savepoint
        self.isolation = None  # that of the open transaction
        self.answers = Counter()  # what stock.stats has to show

    def is_unsupported(self, function):
        has_snapshot = self.levels and self.isolation != "READ COMMITTED"
        return function == "rename_item" and bool(has_snapshot)

    def ask(self, function, arguments):
        """Call the database alone."""
        self.log.append(spell(function, arguments))
        start = clock()
        try:
            rows = self.database.call(function, arguments)
        except (psycopg.DataError, psycopg.NotSupportedError) as error:
            if error.sqlstate == "0A000" and not self.is_unsupported(function):
                raise
            self.log[-1] += f" -- {error.sqlstate} {error.diag.message_primary}"
            self.answers[function, "error"] += 1
            rows = ERROR
        else:
            outcomes = [row["outcome"] for row in rows if "outcome" in row]
            self.log[-1] += f" -- {' '.join(outcomes)}"
            self.answers.update((function, outcome) for outcome in outcomes)
            self.coverage.note(function, rows)
        self.model.set_clock(Between(start, clock()))
        return rows

    def call(self, function, arguments, malformed=False):
        malformed = malformed or self.is_unsupported(function)
        actual = self.ask(function, arguments)
        saved = self.model.save() if actual is ERROR else None
        try:
            expected = ERROR if malformed else self.model.call(function, arguments)
        except Malformed:
            expected = ERROR
        if (actual is ERROR) != (expected is ERROR) or not matches(expected, actual):
            if isinstance(expected, list) and len(expected) == len(actual):
                pairs = [p for p in zip(expected, actual) if not matches(*p)]
                expected, actual = pairs[0]
            raise Difference(spell(function, arguments), expected, actual)
        if actual is ERROR and self.levels:
            self.roll_back()
        elif actual is ERROR:
            self.model.restore(saved)
        return actual

    def check_views(self, views=VIEWS):
        for view in views:
            start = clock()
            actual = self.database.view(view, self.model.shops)
            self.model.set_clock(Between(start, clock()))
            compare_rows(f"view {view}", self.model.view(view), actual)

    def check_stats(self):
        """Unlike everything else, these count calls that were rolled back too."""
        rows = self.database.query("SELECT function, outcome, calls FROM stock.stats")
        shown = Counter(
            {(row["function"], row["outcome"]): row["calls"] for row in rows}
        )
        judged = {function for function, outcome in self.answers if outcome == "ok"}
        wrong = [
            key
            for key in shown.keys() | self.answers.keys()
            if key[0] in judged and shown[key] != self.answers[key]
        ]
        if wrong:
            figures = (
                {key: side[key] for key in wrong} for side in (self.answers, shown)
            )
            raise Difference("view stats", *figures)

    def send(self, command):
        self.log.append(command)
        self.database.query(command)

    def begin(self, isolation):
        """Open a transaction, or a savepoint if there is one."""
        if not self.levels:
            self.isolation = isolation
        self.send(
            "SAVEPOINT s" if self.levels else f"BEGIN ISOLATION LEVEL {isolation}"
        )
        self.levels.append(self.model.save())

    def commit(self):
        self.levels.pop()
        self.send("RELEASE s" if self.levels else "COMMIT")

    def roll_back(self):
        self.model.restore(self.levels.pop())
        self.send("ROLLBACK TO s; RELEASE s" if self.levels else "ROLLBACK")
