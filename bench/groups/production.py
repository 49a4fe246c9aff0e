"""Runs that are closer to production: a cloud disk, and ten minutes with upkeep on."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

from bench import pgbench, stock
from bench.groups import orders
from bench.lab import SERVER_SETTINGS, Lab
from bench.peers import postgres, redis
from bench.pgbench import Workload
from bench.plan import Group, Prepare, Row, Run, Target, quotient, ratio
from bench.postgres import private_cluster
from bench.results import Sample, summarise
from bench.shop import HOT, Shop, check_sold, under_load
from bench.system import ROOT, Failure, output_of, scratch_dir
from bench.workloads import NEW_KEY, ORDER

MINUTES = 10

# With these left out, the server has its defaults.
UPKEEP = ("autovacuum", "checkpoint_timeout", "min_wal_size", "max_wal_size")

WHOLE_ORDERS = Workload(
    f"""{NEW_KEY}\\set luck random(1, 1000)
    \\if :luck <= 100
        SELECT outcome FROM stock.place_order(:key, '{HOT}', ttl => '10 s');
    \\else
        SELECT outcome FROM stock.place_order(:key, '{HOT}');
        SELECT outcome FROM stock.begin_payment(:key, :key);
        SELECT outcome FROM stock.confirm_payment(:key, :key);
        SELECT outcome FROM stock.ship(:key);
    \\endif
    \\if :luck = 1
        SELECT outcome FROM stock.increment('{HOT}', 900);
    \\endif"""
)

SIZES = """SELECT sum(pg_table_size(oid)), sum(pg_indexes_size(oid)) FROM pg_class
           WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r' """


def slow_disk(lab: Lab) -> tuple[str, ...]:
    """What to put before a server's command."""
    directory = lab.cleanup.enter_context(scratch_dir())
    directory.chmod(0o755)
    library = directory / "slow_flush.so"
    output_of("cc", "-shared", "-fPIC", "-o", library, ROOT / "bench/slow_flush.c")
    library.chmod(0o755)
    return "env", f"LD_PRELOAD={library}"


def slow_lab(lab: Lab) -> Lab:
    cluster = lab.cleanup.enter_context(private_cluster(SERVER_SETTINGS))
    cluster.prepare_wal(lab.scaled(16))
    cluster.restart(*lab.shared(slow_disk))
    slow = Lab(cluster, lab.options, lab.cleanup)
    probe = "CREATE TABLE flushed (); DROP TABLE flushed"
    if min(slow.timed(cluster.admin, probe)["ms"] for _ in range(20)) < 1:
        raise Failure("the server's flushes have not been slowed")
    return slow


def on_slow_disk(
    open_shop: Callable[[Lab], Shop], workload: Workload = ORDER
) -> Prepare:
    return under_load(lambda lab: open_shop(lab.shared(slow_lab)), workload)


def slow_redis(lab: Lab) -> Run:
    return redis.orders("always", wrapper=lab.shared(slow_disk))(lab)


def counters(shop: Shop, load: pgbench.Pgbench) -> Sample:
    return shop.counters() | {"client_cpu": load.cpu_seconds() * 1e6}


def endure(lab: Lab) -> list[Sample]:
    """One run, as a sample for each minute."""
    shop = stock.hot_item(lab)
    minutes, samples = [], []
    with pgbench.steady_load(shop.database, WHOLE_ORDERS) as load:
        for _ in range(MINUTES):
            start, before = time.time(), counters(shop, load)
            time.sleep(60 * lab.options.scale)
            end, after = time.time(), counters(shop, load)
            minutes.append((start, end, before, after, shop.database.rows(SIZES)[0]))
        passes = load.stop()
        for start, end, before, after, (tables, indexes) in minutes:
            latencies = load.latencies_ms(start, end)
            samples.append(
                summarise(latencies, end - start)
                | {
                    name: (after[name] - before[name]) / len(latencies)
                    for name in after
                }
                | {
                    "table_mb": int(tables) / 2**20,
                    "index_mb": int(indexes) / 2**20,
                }
            )
    check_sold(passes, stored=shop.database.value("SELECT count(*) FROM stock.orders"))
    shop.audit()
    return samples


def runs_by_round(lab: Lab) -> Callable[[int], list[Sample]]:
    """The rows of a round share one run, which has a new server."""
    settings = {k: v for k, v in SERVER_SETTINGS.items() if k not in UPKEEP}

    @cache
    def run(_: int) -> list[Sample]:
        with private_cluster(settings) as cluster, ExitStack() as cleanup:
            samples = endure(Lab(cluster, lab.options, cleanup))
        return samples

    return run


def minute(number: int) -> Row:
    def prepare(lab: Lab) -> Run:
        rounds = itertools.count()
        return lambda _: lab.shared(runs_by_round)(next(rounds))[number - 1]

    return Row(f"minute-{number}", f"Minute {number}", prepare)


GROUPS = [
    Group(
        "flush",
        [
            Row("stock", orders.STOCK, on_slow_disk(stock.hot_item)),
            Row("update", orders.ONE_ROW, on_slow_disk(orders.one_row)),
            Row("buckets", orders.BUCKETS, on_slow_disk(orders.buckets)),
            Row("redis", orders.REDIS, slow_redis),
            Row(
                "insert",
                orders.CEILING,
                on_slow_disk(postgres.bare_table, orders.INSERT),
            ),
        ],
        [
            Target(
                "With a simulated 1 ms flush, against the one-row UPDATE",
                ratio("stock", "update"),
                at_least=10,
                headline=True,
            )
        ],
        timed=False,
    ),
    Group(
        "endurance",
        [minute(number) for number in range(1, MINUTES + 1)],
        [
            Target(
                "The tenth minute of whole orders, against the second",
                ratio("minute-10", "minute-2"),
                at_least=0.9,
            ),
            Target(
                "The same, corrected by pgbench's CPU time for an order",
                quotient(
                    ratio("minute-10", "minute-2"),
                    ratio("minute-2", "minute-10", "client_cpu"),
                ),
            ),
        ],
        metrics=("rate", "p50", "p99", "wal", "client_cpu", "table_mb", "index_mb"),
        timed=False,
    ),
]
