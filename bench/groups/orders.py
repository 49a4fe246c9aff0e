"""stock against its peers."""

from collections.abc import Callable
from dataclasses import replace

from bench import stock, workloads
from bench.lab import Lab
from bench.peers import mongodb, postgres, redis
from bench.pgbench import Workload
from bench.plan import Group, Prepare, Row, Run, Target, highest, ratio
from bench.shop import HOT, PLENTY, Shop, under_load
from bench.system import CORES
from bench.workloads import BATCH_SIZE, NEW_KEY, ORDER, PLACE, held_open

STOCK = "`stock.place_order`"
ONE_ROW = "One-row conditional UPDATE"
BUCKETS = "Bucket rows with SKIP LOCKED"
CEILING = "Ceiling: one INSERT, two indexes"
REDIS = "Redis, `appendfsync always`"
MONGODB = "MongoDB transaction"

ITEMS = 100_000
CLIENT_COUNTS = (1, 4, 16, 64, 256)

INSERT = Workload(NEW_KEY + postgres.INSERT)
LIFE = Workload(
    NEW_KEY
    + PLACE
    + "SELECT outcome FROM SCHEMA.begin_payment(:key, 'payment');\n"
    + "SELECT outcome FROM SCHEMA.confirm_payment(:key, 'payment');\n"
)
DECREMENT = Workload(f"SELECT outcome FROM stock.decrement('{HOT}');")
BARE_UPDATE = Workload(
    f"UPDATE item SET available = available - 1 WHERE sku = '{HOT}' AND available >= 1;"
)

one_row = postgres.hot_item("update")
buckets = postgres.hot_item("skip_locked")


def stock_and_one_row(workload: Workload, label: str = STOCK) -> list[Row]:
    return [
        Row("stock", label, under_load(stock.hot_item, workload)),
        Row("update", ONE_ROW, under_load(one_row, workload)),
    ]


def spread(open_shop: Callable[[Lab, list[str]], Shop]) -> Prepare:
    def prepare(lab: Lab) -> Run:
        items = lab.scaled(ITEMS)
        shop = open_shop(lab, [str(n) for n in range(items)])
        workload = Workload(
            f"""{NEW_KEY}\\set sku random(0, {items - 1})
            SELECT outcome FROM SCHEMA.place_order(:key, :sku);"""
        )
        return lambda seconds: shop.measure(lab, workload, seconds)

    return prepare


def stock_catalogue(lab: Lab, skus: list[str]) -> Shop:
    return stock.install(lab.database(), skus, PLENTY)


def one_row_catalogue(lab: Lab, skus: list[str]) -> Shop:
    shop = postgres.install(lab.database())
    postgres.create_items(shop, skus, PLENTY)
    return shop


def sweep_rows(clients: int) -> list[Row]:
    def row(name: str, label: str, make: Callable[[Lab], Shop], work: Workload) -> Row:
        prepare = under_load(
            lambda lab: lab.shared(make), replace(work, clients=clients)
        )
        return Row(f"{name}-{clients}", label, prepare)

    return [
        row("stock", STOCK, stock.hot_item, ORDER),
        row("update", ONE_ROW, one_row, ORDER),
        row("insert", CEILING, postgres.bare_table, INSERT),
        Row(f"redis-{clients}", REDIS, redis.orders("always", clients)),
    ]


GROUPS = [
    Group(
        "hot",
        # The rows that have targets run close in time to stock's: next, or last.
        [
            *stock_and_one_row(ORDER),
            Row("buckets", BUCKETS, under_load(buckets, ORDER)),
            Row(
                "for-update",
                "SELECT FOR UPDATE",
                under_load(postgres.hot_item("for_update"), ORDER),
                pace=0.5,
            ),
            Row(
                "cas",
                "Version compare-and-swap loop",
                under_load(postgres.hot_item("cas"), ORDER),
                pace=0.5,
            ),
            Row(
                "queued",
                "One-row UPDATE behind an advisory lock",
                under_load(postgres.hot_item("queued"), ORDER),
                pace=0.5,
            ),
            Row("mongodb", MONGODB, mongodb.orders(items=1), pace=0.5),
            Row("redis", REDIS, redis.orders("always")),
            Row(
                "everysec",
                "Redis, `everysec` (can lose orders)",
                redis.orders("everysec"),
                pace=0.5,
            ),
            Row("insert", CEILING, under_load(postgres.bare_table, INSERT)),
        ],
        [
            Target(
                "One item, against the one-row UPDATE",
                ratio("stock", "update"),
                at_least=6.5,
                headline=True,
            ),
            Target(
                "One item, against SKIP LOCKED buckets",
                ratio("stock", "buckets"),
                at_least=1.7,
                headline=True,
            ),
            Target(
                "One item, against a bare INSERT",
                ratio("stock", "insert"),
                at_least=0.8,
                headline=True,
            ),
            Target(
                "One item, without batching, against durable Redis",
                ratio("stock", "redis"),
                headline=True,
            ),
            Target(
                "One item, against the UPDATE behind an advisory lock",
                ratio("stock", "queued"),
            ),
            Target("One item, against MongoDB", ratio("stock", "mongodb")),
            Target(
                "WAL bytes of an order", highest("stock", "wal"), at_most=700, unit=""
            ),
        ],
        pace=1,
    ),
    Group(
        "held",
        [
            *stock_and_one_row(held_open(PLACE)),
            Row("buckets", BUCKETS, under_load(buckets, held_open(PLACE))),
            Row(
                "insert",
                CEILING,
                under_load(postgres.bare_table, held_open(postgres.INSERT)),
            ),
        ],
        [
            Target(
                "With 2 ms before COMMIT, against the one-row UPDATE",
                ratio("stock", "update"),
                at_least=25,
                headline=True,
            )
        ],
    ),
    Group(
        "spread",
        [
            Row("stock", STOCK, spread(stock_catalogue)),
            Row("update", ONE_ROW, spread(one_row_catalogue)),
            Row("mongodb", MONGODB, mongodb.orders(ITEMS), pace=0.5),
        ],
        [
            Target(
                "100,000 items, against the one-row UPDATE",
                ratio("stock", "update"),
                at_least=1.25,
                headline=True,
            )
        ],
    ),
    Group(
        "single",
        stock_and_one_row(replace(ORDER, clients=1)),
        [
            Target(
                "One client, against the one-row UPDATE",
                ratio("stock", "update"),
                at_least=1.1,
                headline=True,
            )
        ],
    ),
    Group(
        "life",
        stock_and_one_row(LIFE, "`place_order`, `begin_payment`, `confirm_payment`"),
        [
            Target(
                "Place, begin and confirm, against the one-row UPDATE",
                ratio("stock", "update"),
                at_least=4.5,
                headline=True,
            )
        ],
    ),
    Group(
        "decrement",
        [
            Row("stock", "`stock.decrement`", under_load(stock.hot_item, DECREMENT)),
            Row(
                "update",
                "Bare conditional UPDATE, no ledger",
                under_load(postgres.bare_counter, BARE_UPDATE),
            ),
        ],
        [
            Target(
                "`decrement`, against a bare conditional UPDATE",
                ratio("stock", "update"),
                at_least=3,
            )
        ],
    ),
    Group(
        "batch",
        [
            *(
                Row(
                    f"stock-{n}",
                    f"`stock.place_batch`, {n} clients",
                    under_load(stock.hot_item, workloads.batch(n)),
                )
                for n in (CORES, 2 * CORES, 4 * CORES)
            ),
            *(
                Row(
                    f"redis-{n}",
                    f"{REDIS}, pipelined, {n} clients",
                    redis.orders("always", n, BATCH_SIZE),
                )
                for n in (8, 32)
            ),
        ],
        [
            Target(
                "Batches of 1,000, against durable Redis, pipelined",
                ratio("stock-*", "redis-*"),
                at_least=1.5,
                headline=True,
            )
        ],
    ),
    Group(
        "sweep",
        [row for n in CLIENT_COUNTS for row in sweep_rows(n)],
        metrics=("rate",),
        pace=0.25,
    ),
]
