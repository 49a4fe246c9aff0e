"""What a router in front of one shard costs."""

from dataclasses import replace

from bench import stock, workloads
from bench.lab import SERVER_SETTINGS, Lab
from bench.pgbench import Workload
from bench.plan import Group, Row, Target, ratio
from bench.postgres import Cluster, private_cluster
from bench.shop import Shop, under_load
from bench.system import CORES, NotInstalled


def router_server(lab: Lab) -> Cluster:
    """A server of its own keeps the router's CPU time apart from the shard's."""
    query = "SELECT 1 FROM pg_available_extensions WHERE name = 'plproxy'"
    if not lab.cluster.admin.rows(query):
        raise NotInstalled("PL/Proxy")
    settings = SERVER_SETTINGS | {"shared_buffers": "128MB"}
    return lab.cleanup.enter_context(private_cluster(settings))


def routed(lab: Lab) -> Shop:
    router = lab.cleanup.enter_context(lab.shared(router_server).database())
    shard = stock.hot_item(lab)
    router.run("CREATE EXTENSION stock_router CASCADE")
    router.run("SELECT stock_router.create_shards(%s)", [shard.database.conninfo])
    return replace(shard, router=router)


def both_ways(name: str, label: str, workload: Workload) -> list[Row]:
    return [
        Row(f"direct-{name}", f"{label}, direct", under_load(stock.hot_item, workload)),
        Row(f"routed-{name}", f"{label}, routed", under_load(routed, workload)),
    ]


GROUPS = [
    Group(
        "router",
        [
            *both_ways(
                "single", "`place_order`, 1 client", replace(workloads.ORDER, clients=1)
            ),
            *both_ways("order", "`place_order`, 64 clients", workloads.ORDER),
            *both_ways(
                "batch",
                f"`place_batch` of 1,000, {2 * CORES} clients",
                workloads.batch(2 * CORES),
            ),
        ],
        [
            Target(
                "A routed order, against a direct one",
                ratio("routed-order", "direct-order"),
            ),
            Target(
                "A routed batch, against a direct one",
                ratio("routed-batch", "direct-batch"),
                at_least=0.8,
            ),
        ],
        metrics=("rate", "p50", "p99", "wal", "cpu", "router_cpu"),
        pace=0.5,
    )
]
