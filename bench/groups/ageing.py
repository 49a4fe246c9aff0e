"""Whether stock keeps its speed with an old snapshot, a backlog or a long history."""

import itertools
import os
import time
from dataclasses import replace

from bench import pgbench, stock
from bench.lab import Lab
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.results import Sample
from bench.shop import under_load
from bench.system import Failure, wait_until
from bench.workloads import BATCH_SIZE, ORDER, batch_template

SNAPSHOT_SECONDS = 60
EXPIRY_LIMIT_SECONDS = 10


def with_old_snapshot(lab: Lab) -> Run:
    shop = stock.hot_item(lab)

    def run(_: float) -> Sample:
        with shop.database.connect() as reader:
            reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            reader.execute("SELECT * FROM stock.levels")
            return shop.measure(lab, ORDER, lab.scaled(SNAPSHOT_SECONDS))

    return run


class Backlog:
    """Orders that all fall due at one moment."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.shop = stock.hot_item(lab)
        self.batches = lab.scaled(100_000 // BATCH_SIZE)
        self._template = batch_template(BATCH_SIZE, ttl="#")
        self._suffixes = itertools.count(10**14)

        start = time.time()
        for _ in range(5):
            self._place_batch(due=start + 86_400)
        self._seconds_to_place = (time.time() - start) / 5 * self.batches

    def _place_batch(self, due: float) -> None:
        orders = self._template.replace("@", str(next(self._suffixes)))
        orders = orders.replace("#", f"{max(due - time.time(), 0.001):.3f} s")
        self.shop.database.run("SELECT count(*) FROM stock.place_batch(%s)", orders)

    def _expired(self) -> int:
        query = (
            "SELECT coalesce(sum(calls), 0) FROM stock.stats WHERE function = 'expiry'"
        )
        return int(self.shop.database.value(query))

    def _none_overdue(self) -> bool:
        return not self.shop.database.rows(
            """SELECT 1 FROM stock.orders
               WHERE cancelled_at IS NULL AND expires_at < now() LIMIT 1"""
        )

    def run(self, _: float) -> Sample:
        before, orders = self._expired(), self.batches * BATCH_SIZE
        with self.shop.checked() as sold:
            due = time.time() + 1.5 * self._seconds_to_place + 2
            for _ in range(self.batches):
                self._place_batch(due)

            with pgbench.steady_load(self.shop.database, self.shop.own(ORDER)) as load:
                if time.time() > due:
                    raise Failure("the orders fell due before the load had started")
                time.sleep(max(0, due - time.time()))
                with self.lab.profiled():
                    wait_until(
                        "the backlog is cleared",
                        lambda: self._expired() - before >= orders
                        or time.time() > due + EXPIRY_LIMIT_SECONDS,
                    )
                    cleared, end = self._expired() - before, time.time()
                sold(load.stop())
                placed = len(load.latencies_ms(due, end))
            wait_until("the rest of the backlog is cleared", self._none_overdue)
        return {"rate": cleared / (end - due), "meanwhile": placed / (end - due)}


def with_history(orders: int) -> Prepare:
    def prepare(lab: Lab) -> Run:
        # An audit of so many orders takes long, so there is one, at the end.
        audited = stock.hot_item(lab)
        lab.final_checks.append(audited.audit)
        shop = replace(audited, problems=None)
        stock.store_orders(shop, lab.scaled(orders))
        os.sync()
        return lambda seconds: shop.measure(lab, ORDER, seconds)

    return prepare


UNHINDERED = Row(
    "plain", "`place_order`, unhindered", under_load(stock.hot_item, ORDER)
)

GROUPS = [
    Group(
        "expiry",
        [
            UNHINDERED,
            Row(
                "worker",
                "The worker, under 64 clients' orders",
                lambda lab: Backlog(lab).run,
            ),
        ],
        [
            Target(
                "Expiring 100,000 orders under load, against placing them",
                ratio("worker", "plain"),
                at_least=1,
            )
        ],
        metrics=("rate", "meanwhile"),
    ),
    Group(
        "snapshot",
        [
            UNHINDERED,
            Row(
                "held",
                "Over 60 s with a snapshot held open",
                with_old_snapshot,
                once=True,
            ),
        ],
        [
            Target(
                "With a snapshot held for 60 s, against none",
                ratio("held", "plain"),
                at_least=0.8,
            )
        ],
    ),
    Group(
        "stored",
        [
            Row("small", "1,000,000 orders stored", with_history(1_000_000)),
            Row("large", "10,000,000 orders stored", with_history(10_000_000)),
        ],
        [
            Target(
                "With 10,000,000 orders stored, against 1,000,000",
                ratio("large", "small"),
                at_least=0.8,
            )
        ],
    ),
]
