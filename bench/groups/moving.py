"""Taking over another system's orders, against placing as many."""

import itertools

from bench import stock
from bench.lab import Lab
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.results import Sample
from bench.shop import HOT

ORDERS = 100_000
LARGEST_BATCH = 10_000

STAGE = f"""CREATE TABLE staged AS
    SELECT jsonb_agg(jsonb_build_object(
        'order_key', md5(%s || ' ' || n), 'buyer', 'buyer ' || n,
        'lines', '[{{"sku": "{HOT}", "quantity": 1}}]'::jsonb) || %s::jsonb) AS orders
    FROM generate_series(0, %s - 1) n GROUP BY n / %s"""

PENDING = '{"status": "pending", "created_at": "2024-01-31T12:00Z"}'
PAID = """{"status": "paid", "created_at": "2024-01-31T12:00Z",
           "paid_at": "2024-01-31T12:05Z", "payment_ref": "pay"}"""


def in_one_transaction(function: str, per_call: int, fields: str = "{}") -> Prepare:
    """The orders are staged as jsonb before the clock starts."""

    def prepare(lab: Lab) -> Run:
        shop = stock.hot_item(lab)
        orders = lab.scaled(ORDERS)
        runs = itertools.count()
        apply = f"SELECT count(*) FROM staged, stock.{function}(orders)"

        def run(_: float) -> Sample:
            shop.database.run("DROP TABLE IF EXISTS staged")
            shop.database.run(STAGE, str(next(runs)), fields, orders, per_call)
            with shop.checked() as sold:
                sold(orders)
                ms = lab.timed(shop.database, apply)["ms"]
            return {"ms": ms, "rate": orders / ms * 1000}

        return run

    return prepare


GROUPS = [
    Group(
        "import",
        [
            Row(
                "pending",
                "`import_orders`, 100,000 pending orders",
                in_one_transaction("import_orders", ORDERS, PENDING),
            ),
            Row(
                "paid",
                "`import_orders`, 100,000 paid orders",
                in_one_transaction("import_orders", ORDERS, PAID),
            ),
            Row(
                "batch",
                "`place_batch`, 10 × 10,000 orders",
                in_one_transaction("place_batch", LARGEST_BATCH),
            ),
        ],
        [
            Target(
                f"`import_orders` of 100,000 {status} orders, against `place_batch`",
                ratio(status, "batch"),
                at_least=0.5,
            )
            for status in ("pending", "paid")
        ],
        metrics=("rate", "ms"),
    )
]
