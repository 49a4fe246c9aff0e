"""Orders on a cloud disk, simulated by slowing every flush."""

from collections.abc import Callable

from bench import stock
from bench.groups import orders
from bench.lab import SERVER_SETTINGS, Lab
from bench.peers import postgres, redis
from bench.pgbench import Workload
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.postgres import private_cluster
from bench.shop import Shop, under_load
from bench.system import ROOT, Failure, output_of, scratch_dir
from bench.workloads import ORDER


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
    lab.timed_clusters.append(cluster)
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
]
