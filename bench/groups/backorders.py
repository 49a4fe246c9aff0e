"""What backorders, safety stock and alerts cost."""

import itertools
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

from bench import history, pgbench, stock
from bench.groups import instructions
from bench.groups.instructions import Counter, budget
from bench.lab import Lab
from bench.pgbench import Workload
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.postgres import Database
from bench.results import Sample
from bench.shop import HOT, PLENTY, Shop, check_sold, under_load
from bench.system import wait_until
from bench.workloads import BATCH_SIZE, NEW_KEY, ORDER, batch

VISITS = 5

BACKORDERED = "SELECT sum(backordered) FROM stock.levels"
RESERVED = "SELECT sum(reserved) FROM stock.levels"


def expect(key: object, units: int) -> str:
    lines = f'[{{"sku": "{HOT}", "quantity": {units}}}]'
    return f"SELECT stock.expect_inbound('{key}', '{lines}')"


def sold_out(lab: Lab, rule: str) -> Shop:
    shop = stock.install(lab.database(), [HOT], 0)
    shop.database.run(f"SELECT stock.set_policy('{HOT}', {rule})")
    return replace(shop, units_left=f"SELECT -({BACKORDERED})")


def with_limit(lab: Lab) -> Shop:
    return sold_out(lab, f"backorder_limit => {PLENTY}")


def with_incoming(lab: Lab) -> Shop:
    shop = sold_out(lab, "sell_incoming => true")
    shop.database.run(expect("ship", PLENTY))
    return shop


def with_rules(lab: Lab) -> Counter:
    return Counter(
        lab,
        f"""SELECT stock.create_item('bare', {PLENTY});
            SELECT stock.create_item('kept', {PLENTY});
            SELECT stock.set_policy('kept', safety_stock => 10, low_stock => 100);
            SELECT stock.create_item('soon', 0);
            SELECT stock.set_policy('soon', backorder_limit => {PLENTY});
            SELECT stock.settle()""",
    )


def order_row(sku: str, label: str, tally: str = "placed") -> Row:
    call = f"stock.place_order(:key, '{sku}')"
    workload = Workload(f"{NEW_KEY}SELECT outcome FROM {call};")
    return instructions.row(sku, label, workload, tally, open_counter=with_rules)


def by_settle(database: Database, receive: str) -> None:
    """In one transaction, so the worker has no part in it."""
    database.run(f"{receive}; SELECT stock.settle()")


def by_worker(database: Database, receive: str) -> None:
    database.run(receive)
    wait_until("all are filled", lambda: database.value(BACKORDERED) == 0)


class FillShop:
    """A shop, and how many of its orders should have been filled by now."""

    def __init__(self, lab: Lab) -> None:
        self.shop = with_limit(lab)
        self.filled = 0


def shared_shop(lab: Lab) -> FillShop:
    return lab.shared(FillShop)


def fill(
    size: int,
    deliver: Callable[[Database, str], None],
    open_shop: Callable[[Lab], FillShop] = FillShop,
) -> Prepare:
    def prepare(lab: Lab) -> Run:
        books = open_shop(lab)
        shop = books.shop
        batches = lab.scaled(size // BATCH_SIZE)
        orders = batches * BATCH_SIZE

        def run(_: float) -> Sample:
            books.filled += orders
            filled = books.filled
            pgbench.repeat(shop.database, batch(clients=1), batches)
            check_sold(orders, backordered=shop.database.value(BACKORDERED))
            shop.database.run(expect(filled, orders))
            shop.database.run("VACUUM ANALYZE")
            with lab.profiled():
                start = time.perf_counter()
                deliver(shop.database, f"SELECT stock.receive_inbound('{filled}')")
                took = time.perf_counter() - start
            check_sold(filled, reserved=shop.database.value(RESERVED))
            shop.audit()
            return {"ms": took * 1000}

        return run

    return prepare


def watch(database: Database, items: int) -> None:
    for first in range(0, items, history.SKUS_A_CALL):
        last = min(first + history.SKUS_A_CALL, items) - 1
        database.run(history.CREATE_SKUS, first, last)
        database.run(
            f"""SELECT count(*) FROM generate_series({first}, {last}) n,
                    stock.set_policy(n::text, low_stock => 10)"""
        )


def check_watched(database: Database) -> None:
    database.run("SELECT stock.subscribe('mailer', '{out_of_stock}')")
    database.run("SELECT stock.set_available('0', 0)")
    backlog = "SELECT backlog FROM stock.subscribers"
    wait_until("the worker reports a change", lambda: database.value(backlog) == 1)


def buffers_of_visit(database: Database) -> float:
    """With no client connected, the database's count rises when a worker ends."""
    database.disconnect()
    query = "SELECT blks_hit + blks_read FROM pg_stat_database WHERE datname = %s"
    counts: set[int] = set()

    def seen_enough() -> bool:
        counts.add(database.cluster.admin.value(query, database.name))
        return len(counts) > VISITS

    wait_until("the worker has made its visits", seen_enough)
    return statistics.median(b - a for a, b in itertools.pairwise(sorted(counts)))


def visit(items: int) -> Prepare:
    def prepare(lab: Lab) -> Run:
        shop = stock.hot_item(lab)
        if items:
            watch(shop.database, lab.scaled(items))
            lab.final_checks.append(lambda: check_watched(shop.database))
        lab.final_checks.append(shop.audit)
        shop.database.run("SELECT stock.settle()")
        shop.database.run("VACUUM ANALYZE")
        return lambda _: {"buffers": buffers_of_visit(shop.database)}

    return prepare


GROUPS = [
    Group(
        "preorders",
        [
            Row("plain", "Orders from stock", under_load(stock.hot_item, ORDER)),
            Row("limit", "Against `backorder_limit`", under_load(with_limit, ORDER)),
            Row("incoming", "With `sell_incoming`", under_load(with_incoming, ORDER)),
        ],
        [
            Target(f"{text}, against plain orders", ratio(name, "plain"), at_least=0.7)
            for name, text in [
                ("limit", "Pre-orders up to a limit"),
                ("incoming", "Pre-orders of incoming units"),
            ]
        ],
    ),
    Group(
        "policies",
        [
            order_row("bare", "An item without rules"),
            order_row("kept", "With `safety_stock` and `low_stock`"),
            order_row("soon", "A backorder", "backordered"),
        ],
        [budget("an order with safety stock and alerts", "kept", "bare", 1.05)],
        metrics=("instructions",),
        timed=False,
    ),
    Group(
        "fill",
        [
            Row("settle-small", "10,000, by `settle`", fill(10_000, by_settle)),
            Row(
                "settle-large",
                "100,000, by `settle`",
                fill(100_000, by_settle, shared_shop),
            ),
            Row(
                "settle-beside",
                "10,000, by `settle`, in that same shop",
                fill(10_000, by_settle, shared_shop),
            ),
            Row("worker-small", "10,000, by the worker", fill(10_000, by_worker)),
            Row("worker-large", "100,000, by the worker", fill(100_000, by_worker)),
        ],
        [
            Target(
                f"Time of {who} to fill 100,000 orders, against 10,000{where}",
                ratio(large, small, "ms"),
                at_most=12,
            )
            for who, where, large, small in [
                ("`settle`", "", "settle-large", "settle-small"),
                ("`settle`", " in the same shop", "settle-large", "settle-beside"),
                ("the worker", "", "worker-large", "worker-small"),
            ]
        ],
        metrics=("ms",),
    ),
    Group(
        "visit",
        [
            Row("none", "One item, not watched", visit(0), once=True),
            Row("watched", "1,000,000 watched items", visit(1_000_000), once=True),
        ],
        [
            Target(
                "Buffers of a visit with 1,000,000 watched items, against none",
                ratio("watched", "none", "buffers"),
                at_most=1.1,
            )
        ],
        metrics=("buffers",),
        timed=False,
    ),
]
