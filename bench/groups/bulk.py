"""Large pieces of work from one connection: their time, memory and space."""

import itertools
from collections.abc import Callable

from bench import stock
from bench.lab import Lab
from bench.plan import Group, Prepare, Row, Run, Target, highest, quotient, ratio
from bench.postgres import Database
from bench.results import Sample
from bench.shop import HOT, Shop
from bench.system import Failure, proc_fields
from bench.workloads import batch_template

PLACE = f"PERFORM stock.place_order(key, '{HOT}');"
PAY = """PERFORM stock.begin_payment(key, 'pay_' || key);
         PERFORM stock.confirm_payment(key, 'pay_' || key);"""
SHIP = "PERFORM stock.ship(key);"
REFUSE = f"PERFORM stock.place_order('too many', '{HOT}', 1e15::bigint);"
COMMIT_OFTEN = "IF n % 20 = 0 THEN COMMIT; END IF;"

COUNTS = "(SELECT n::text AS sku, %s AS quantity FROM generate_series(1, %s) n) counts"


def loop(orders: int, *steps: str) -> str:
    """Takes the steps inside the server for each of so many new keys."""
    return f"""DO $$ DECLARE key text; BEGIN
        SET synchronous_commit = {"off" if COMMIT_OFTEN in steps else "on"};
        FOR n IN 1..{orders} LOOP
            key := 1000000000000000000 + (random() * 1e9)::bigint * 999999937 + n;
            {" ".join(steps)}
        END LOOP; END $$"""


def one_transaction(calls: int) -> Prepare:
    def prepare(lab: Lab) -> Run:
        shop = stock.hot_item(lab)

        def run(_: float) -> Sample:
            with shop.checked() as sold:
                sold(lab.scaled(calls))
                return lab.timed(shop.database, loop(lab.scaled(calls), PLACE))

        return run

    return prepare


def memory_mb(pid: int) -> Sample:
    """A backend's own memory, now and at its peak: without shared pages and code."""
    status = proc_fields(f"/proc/{pid}/status")
    own, peak, shared, code = (
        int(status[name].split()[0]) / 1024
        for name in ("RssAnon", "VmHWM", "RssShmem", "RssFile")
    )
    return {"memory": own, "peak": max(own, peak - shared - code)}


def memory_of_calls(lab: Lab) -> Run:
    shop = stock.hot_item(lab)
    steps = (PLACE, PLACE, REFUSE, PAY, COMMIT_OFTEN)  # five calls
    tenth = lab.scaled(1_000_000 // 5 // 10)

    def run(_: float) -> Sample:
        with shop.checked() as sold, shop.database.connect() as connection:
            connection.execute(loop(tenth, *steps))
            early = memory_mb(connection.info.backend_pid)["memory"]
            connection.execute(loop(9 * tenth, *steps))
            sold(10 * tenth)
            return {
                "early": early,
                "late": memory_mb(connection.info.backend_pid)["memory"],
            }

    return run


def memory_of_batch(size: int) -> Prepare:
    def prepare(lab: Lab) -> Run:
        shop = stock.hot_item(lab)
        suffixes = itertools.count(10**14)

        def run(_: float) -> Sample:
            orders = batch_template(size).replace("@", str(next(suffixes)))
            with shop.checked() as sold, shop.database.connect() as connection:
                connection.execute("SELECT * FROM stock.place_batch(%s)", [orders])
                sold(size)
                return {"peak": memory_mb(connection.info.backend_pid)["peak"]}

        return run

    return prepare


def count_run(
    lab: Lab, shop: Shop, items: int, stage: str, apply: str
) -> Callable[[float], Sample]:
    """Each count differs from the last, and is staged before the clock starts."""
    quantities = itertools.count(1)

    def run(_: float) -> Sample:
        quantity = next(quantities)
        shop.database.run("DROP TABLE IF EXISTS staged")
        shop.database.run(f"CREATE TABLE staged AS {stage} {COUNTS}", quantity, items)
        shop.database.run("ANALYZE staged")
        sample = lab.timed(shop.database, apply)
        if shop.database.value(shop.units_left) != quantity * items:
            raise Failure("the levels differ from the count")
        shop.audit()
        return sample

    return run


def stock_count(size: int) -> Prepare:
    def prepare(lab: Lab) -> Run:
        items = lab.scaled(size)
        shop = stock.install(lab.database(), [str(n + 1) for n in range(items)], 0)
        stage = "SELECT jsonb_agg(counts) AS counts FROM"
        apply = "SELECT count(*) FROM staged, stock.set_on_hand_batch(counts)"
        return count_run(lab, shop, items, stage, apply)

    return prepare


def plain_count(lab: Lab) -> Run:
    items = lab.scaled(100_000)
    shop = Shop(lab.database(), units_left="SELECT sum(quantity) FROM item")
    shop.database.run(
        "CREATE TABLE item (sku text PRIMARY KEY, quantity bigint NOT NULL)"
    )
    shop.database.run(f"INSERT INTO item SELECT * FROM {COUNTS}", 0, items)
    shop.database.run("ANALYZE item")
    apply = "UPDATE item SET quantity = s.quantity FROM staged s WHERE s.sku = item.sku"
    return count_run(lab, shop, items, "SELECT * FROM", apply)


def disk_bytes(database: Database) -> Sample:
    database.run("VACUUM")
    tables, indexes = database.rows(
        """SELECT sum(pg_table_size(oid)), sum(pg_indexes_size(oid)) FROM pg_class
           WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r'"""
    )[0]
    return {
        "disk": int(tables + indexes),
        "tables": int(tables),
        "indexes": int(indexes),
    }


def size_of_order(*steps: str) -> Prepare:
    def prepare(lab: Lab) -> Run:
        shop = stock.hot_item(lab)
        orders = lab.scaled(30_000)

        def run(_: float) -> Sample:
            before = disk_bytes(shop.database)
            with shop.checked() as sold:
                shop.database.run(loop(orders, *steps, COMMIT_OFTEN))
                sold(orders)
            after = disk_bytes(shop.database)
            return {name: (after[name] - before[name]) / orders for name in after}

        return run

    return prepare


GROUPS = [
    Group(
        "transaction",
        [
            Row("small", "10,000 `place_order` calls", one_transaction(10_000)),
            Row("large", "100,000 `place_order` calls", one_transaction(100_000)),
        ],
        [
            Target(
                "Time of 100,000 calls in one transaction, against 10,000",
                ratio("large", "small", "ms"),
                at_most=12,
            )
        ],
        metrics=("ms",),
    ),
    Group(
        "count",
        [
            Row("small", "`set_on_hand_batch`, 10,000 SKUs", stock_count(10_000)),
            Row("large", "`set_on_hand_batch`, 100,000 SKUs", stock_count(100_000)),
            Row("update", "`UPDATE … FROM`, 100,000 rows, no ledger", plain_count),
        ],
        [
            Target(
                "Time of a count of 100,000 SKUs, against `UPDATE … FROM`",
                ratio("large", "update", "ms"),
                at_most=3,
            ),
            Target(
                "Time of a count of 100,000 SKUs, against 10,000",
                ratio("large", "small", "ms"),
                at_most=12,
            ),
        ],
        metrics=("ms",),
    ),
    Group(
        "memory",
        [
            Row(
                "calls",
                "Orders, replays, refusals and payments",
                memory_of_calls,
                once=True,
            ),
            Row("batch-1", "A batch of 1", memory_of_batch(1)),
            Row("batch-1000", "A batch of 1,000", memory_of_batch(1000)),
            Row("batch-10000", "A batch of 10,000", memory_of_batch(10_000)),
        ],
        [
            Target(
                "Memory after 1,000,000 calls, against 100,000",
                quotient(highest("calls", "late"), highest("calls", "early")),
                at_most=1.05,
            ),
            Target(
                "Peak memory of a batch of 10,000, against 1,000",
                ratio("batch-10000", "batch-1000", "peak"),
                at_most=10,
            ),
        ],
        metrics=("early", "late", "peak"),
    ),
    Group(
        "size",
        [
            Row("pending", "A pending order", size_of_order(PLACE), once=True),
            Row(
                "shipped",
                "A paid and shipped order",
                size_of_order(PLACE, PAY, SHIP),
                once=True,
            ),
        ],
        [
            Target(
                "Bytes on disk of a paid and shipped order",
                highest("shipped", "disk"),
                at_most=1100,
                unit="",
            )
        ],
        metrics=("disk", "tables", "indexes"),
    ),
]
