"""Transactions of two calls on one item."""

import itertools
from collections.abc import Callable

from bench import pgbench, stock
from bench.lab import Lab
from bench.peers import postgres
from bench.pgbench import Workload
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.results import Sample
from bench.shop import Shop

LAST_UNITS = 200

# With 64 clients, enough to ask for more units than there are.
PASSES_EACH = 3

ORDER = """\\set key random(1000000000000000000, 1999999999999999999)
SELECT outcome FROM SCHEMA.place_order(:key, :sku);
"""
DECREMENT = "SELECT outcome FROM stock.decrement(:sku);\n"
BARE_UPDATE = """UPDATE item SET available = available - 1
WHERE sku = :sku AND available >= 1;
"""


def sell_out(open_shop: Callable[[Lab], Shop], create: str, call: str) -> Prepare:
    """Each run sells a new item, which create makes from its SKU and its units."""

    def prepare(lab: Lab) -> Run:
        shop = open_shop(lab)
        skus = map(str, itertools.count())

        def run(_: float) -> Sample:
            sku = next(skus)
            shop.database.run(create, sku, LAST_UNITS)
            pair = Workload(f"BEGIN;\n{call}{call}COMMIT;\n", variables={"sku": sku})
            with shop.checked() as sold:
                sold(LAST_UNITS)
                return {
                    "ms": pgbench.time_ms(shop.database, shop.own(pair), PASSES_EACH)
                }

        return run

    return prepare


def stock_shop(lab: Lab) -> Shop:
    return stock.install(lab.database(), [], 0)


def one_row_shop(lab: Lab) -> Shop:
    return postgres.install(lab.database())


CREATE = "SELECT stock.create_item(%s, %s)"

GROUPS = [
    Group(
        "pairs",
        [
            Row("orders", "Two `place_order`", sell_out(stock_shop, CREATE, ORDER)),
            Row(
                "update-orders",
                "Two orders by one-row UPDATE",
                sell_out(one_row_shop, "CALL create_items(ARRAY[%s], %s, 1)", ORDER),
            ),
            Row(
                "decrements", "Two `decrement`", sell_out(stock_shop, CREATE, DECREMENT)
            ),
            Row(
                "updates",
                "Two bare UPDATEs",
                sell_out(
                    postgres.bare_counter,
                    "INSERT INTO item VALUES (%s, %s)",
                    BARE_UPDATE,
                ),
            ),
        ],
        [
            Target(
                "Time to sell 200 units in pairs of orders, against the one-row UPDATE",
                ratio("orders", "update-orders", "ms"),
                at_most=3,
            ),
            Target(
                "The same for decrements, against bare UPDATEs",
                ratio("decrements", "updates", "ms"),
                at_most=3,
            ),
        ],
        metrics=("ms",),
    )
]
