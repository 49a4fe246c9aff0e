"""Single calls from one Node process: stock's client against ioredis.

CLIENT_OPTIONS, in the environment, is JSON for the options of stock's client.
"""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable

from bench import stock
from bench.lab import Lab
from bench.peers import redis
from bench.plan import Group, Prepare, Row, Run, Target, ratio
from bench.results import Sample, summarise
from bench.shop import HOT, check_sold
from bench.system import ROOT, Failure, cpu_seconds, output_of, require, running

DRIVER = ROOT / "bench/client"
CALLERS = (64, 1000)

# Which is best depends on the machine and the callers: name, label, and how to connect.
REDIS_MODES = [
    ("plain", "one connection", 1, False),
    ("auto", "auto-pipelining", 1, True),
    *((f"auto{n}", f"auto-pipelining on {n} connections", n, True) for n in (2, 4, 8)),
]


def install_driver(lab: Lab) -> None:
    require("node", "npm")
    output_of(ROOT / "scripts/npm-ci", DRIVER)
    lab.versions["Node"] = output_of("node", "--version").lstrip("v")


def measure(
    lab: Lab, seconds: float, counters: Callable[[], Sample], **settings: object
) -> tuple[Sample, int]:
    """Returns the sample, and how many orders were placed in and around its window."""
    command = ("node", DRIVER / "callers.js", json.dumps({"sku": HOT, **settings}))
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        assert driver.stdin is not None and driver.stdout is not None
        if not driver.stdout.readline():
            raise Failure("the callers ended early")
        with lab.profiled():
            before = counters()
            print("start", file=driver.stdin, flush=True)
            time.sleep(seconds)
            after = counters()
            driver.stdin.close()
        output = driver.stdout.read()
        if driver.wait() != 0:
            raise Failure("the callers failed")

    report = json.loads(output)
    sample = summarise(report["latencies"], report["seconds"])
    used = {name: after[name] - before[name] for name in before}
    for name, amount in (used | {"client_cpu": report["cpu"]}).items():
        sample[name] = amount / len(report["latencies"])
    return sample, report["sold"]


def through_client(callers: int) -> Prepare:
    def prepare(lab: Lab) -> Run:
        lab.shared(install_driver)
        shop = stock.hot_item(lab)
        connection = {
            "host": lab.cluster.host,
            "port": lab.cluster.port,
            "user": lab.cluster.user,
            "database": shop.database.name,
        }

        def run(seconds: float) -> Sample:
            with shop.checked() as sold:
                sample, orders = measure(
                    lab,
                    seconds,
                    shop.counters,
                    contender="stock",
                    callers=callers,
                    connection=connection,
                    options=json.loads(os.environ.get("CLIENT_OPTIONS", "{}")),
                )
                sold(orders)
            return sample

        return run

    return prepare


def through_ioredis(callers: int, connections: int, auto_pipelining: bool) -> Prepare:
    def prepare(lab: Lab) -> Run:
        require("redis-server", "redis-cli")
        lab.shared(install_driver)
        version = output_of("redis-server", "-v")
        lab.versions["Redis"] = re.findall(r"v=(\S+)", version)[0]

        def run(seconds: float) -> Sample:
            with redis.server("always") as server:
                sample, orders = measure(
                    lab,
                    seconds,
                    lambda: {
                        "cpu": cpu_seconds(server.pid) * 1e6,
                        "wal": server.log_bytes(),
                    },
                    contender="redis",
                    callers=callers,
                    path=str(server.socket),
                    connections=connections,
                    autoPipelining=auto_pipelining,
                    script=server.script,
                    item=redis.ITEM,
                    ledger=redis.LEDGER,
                    deadline=redis.DEADLINE,
                )
                check_sold(orders, taken=server.orders_taken())
                server.check()
            return sample

        return run

    return prepare


def rows(callers: int) -> list[Row]:
    return [
        Row(
            f"stock-{callers}",
            f"`placeOrder`, {callers:,} callers",
            through_client(callers),
        ),
        *(
            Row(
                f"redis-{name}-{callers}",
                f"Redis, `appendfsync always`, {label}, {callers:,} callers",
                through_ioredis(callers, connections, auto_pipelining),
            )
            for name, label, connections, auto_pipelining in REDIS_MODES
        ),
    ]


GROUPS = [
    Group(
        "client",
        [row for callers in CALLERS for row in rows(callers)],
        [
            Target(
                f"{callers:,} callers in Node, against durable Redis through ioredis",
                ratio(f"stock-{callers}", f"redis-*-{callers}"),
                at_least=1.25,
                headline=True,
            )
            for callers in CALLERS
        ],
        metrics=("rate", "p50", "p99", "cpu", "client_cpu"),
    )
]
