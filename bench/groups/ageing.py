"""Whether stock keeps its speed with an old snapshot, a backlog or a long history."""

import itertools
import os
import time
from collections.abc import Callable
from dataclasses import replace

from bench import pgbench, stock
from bench.lab import Lab
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.results import Result, Sample
from bench.shop import Shop, under_load
from bench.system import Failure, wait_until
from bench.workloads import BATCH_SIZE, ORDER, batch_template

SNAPSHOT_SECONDS = 60
EXPIRY_LIMIT_SECONDS = 10

LOOKUPS = [
    ("levels", "sku"),
    ("order_lines", "sku"),
    ("movements", "sku"),
    ("orders", "order_key"),
    ("order_lines", "order_key"),
    ("movements", "order_key"),
    ("payments", "order_key"),
    ("refunds_due", "order_key"),
    ("stuck_payments", "order_key"),
    ("reviews", "order_key"),
]

# Timed in the server, where the client's share cannot hide a difference.
TIME_QUERY = """
    CREATE FUNCTION microseconds_each(query text, seconds float8) RETURNS float8
    LANGUAGE plpgsql AS $$
    DECLARE
        start timestamptz;
        calls integer := 0;
        spent float8 := 0;
    BEGIN
        EXECUTE query;
        start := clock_timestamp();
        WHILE spent < seconds LOOP
            EXECUTE query;
            calls := calls + 1;
            spent := extract(epoch FROM clock_timestamp() - start);
        END LOOP;
        RETURN spent * 1e6 / calls;
    END $$"""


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


def shop_to_search(orders: int) -> Callable[[Lab], Shop]:
    """One order in twenty is being paid.  'wanted' is a SKU and its only order."""

    def open_shop(lab: Lab) -> Shop:
        shop = stock.hot_item(lab)
        stock.store_orders(replace(shop, problems=None), lab.scaled(orders))
        shop.database.run(
            f"""SELECT count(*) FROM (SELECT order_key FROM stock.orders
                                      LIMIT {lab.scaled(orders // 20)}) o,
                                     stock.begin_payment(o.order_key, 'payment');
                SELECT stock.create_item('wanted', 1);
                SELECT stock.place_order('wanted', 'wanted');
                SELECT stock.confirm_payment('wanted', 'payment');
                {TIME_QUERY}"""
        )
        shop.database.run("ANALYZE")
        lab.final_checks.append(shop.audit)
        return shop

    return open_shop


small_shop = shop_to_search(100_000)
large_shop = shop_to_search(1_000_000)


def lookup(view: str, column: str) -> Row:
    query = f"SELECT * FROM stock.{view} WHERE {column} = 'wanted'"

    def prepare(lab: Lab) -> Run:
        shops = {"small_us": lab.shared(small_shop), "large_us": lab.shared(large_shop)}
        return lambda seconds: {
            metric: shop.database.value(
                "SELECT microseconds_each(%s, %s)", query, seconds
            )
            for metric, shop in shops.items()
        }

    return Row(f"{view}.{column}", f"`{view}` by `{column}`", prepare)


def worst_lookup(result: Result) -> float | None:
    medians = (
        (result.median(row, "large_us"), result.median(row, "small_us"))
        for row in result.samples
    )
    return max(
        (large / small for large, small in medians if large and small), default=None
    )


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
        "lookup",
        [lookup(view, column) for view, column in LOOKUPS],
        [
            Target(
                "Time of the worst look-up among 1,000,000 orders, against 100,000",
                worst_lookup,
                at_most=1.25,
            )
        ],
        metrics=("small_us", "large_us"),
        pace=1 / 30,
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
