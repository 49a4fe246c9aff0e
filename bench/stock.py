"""Shops that run on stock."""

from collections.abc import Sequence

from bench import pgbench, workloads
from bench.lab import Lab
from bench.postgres import Database
from bench.shop import HOT, PLENTY, Shop
from bench.system import CORES


def install(database: Database, skus: Sequence[str], units: int) -> Shop:
    database.run("CREATE EXTENSION stock")
    database.run(
        "SELECT count(*) FROM unnest(%s::text[]) sku, stock.create_item(sku, %s)",
        list(skus),
        units,
    )
    return Shop(
        database,
        "stock",
        units_left="SELECT sum(available) FROM stock.levels",
        problems="SELECT * FROM stock.audit()",
    )


def hot_item(lab: Lab) -> Shop:
    return install(lab.database(), [HOT], PLENTY)


def store_orders(shop: Shop, orders: int) -> None:
    """Places so many orders, rounded up to whole batches for each client."""
    clients = min(2 * CORES, -(-orders // workloads.BATCH_SIZE))
    passes_each = -(-orders // (clients * workloads.BATCH_SIZE))
    with shop.checked() as sold:
        passes = pgbench.repeat(shop.database, workloads.batch(clients), passes_each)
        sold(passes * workloads.BATCH_SIZE)
