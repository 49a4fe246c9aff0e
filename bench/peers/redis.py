"""Redis with a Lua script, driven by redis-benchmark."""

import csv
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.lab import Lab
from bench.plan import Prepare, Run
from bench.results import Sample
from bench.shop import HOT, PLENTY, check_sold
from bench.system import (
    cpu_seconds,
    output_of,
    require,
    running,
    scratch_dir,
    wait_until,
)

SCRIPT = Path(__file__).with_name("redis.lua")
ITEM = f"item:{HOT}"
LEDGER = f"ledger:{HOT}"
DEADLINE = 4102444800

# redis-benchmark puts a number below 2^31 in place of each, so one would collide.
RANDOM = "__rand_int____rand_int__"


class Redis:
    def __init__(self, directory: Path, pid: int) -> None:
        self.socket = directory / "socket"
        self.pid = pid
        wait_until("Redis listens", self.socket.exists)
        self.script = self.call("SCRIPT", "LOAD", SCRIPT.read_text())
        self.call("HSET", ITEM, "available", PLENTY, "reserved", 0)

    def call(self, *command: object) -> str:
        return output_of("redis-cli", "-e", "-s", self.socket, *command)

    def log_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.socket.parent.rglob("*.aof"))

    def orders_taken(self) -> int:
        """The calls of the script, once no client is left that could add to them."""
        wait_until(
            "the clients have left",
            lambda: "\n" not in self.call("CLIENT", "LIST").strip(),
        )
        calls = re.search(
            r"cmdstat_evalsha:calls=(\d+)", self.call("INFO", "commandstats")
        )
        return int(calls[1]) if calls else 0

    def sell(self, clients: int, pipeline: int, asked: int) -> Sample:
        """With pipelines redis-benchmark can send more than asked; those count too."""
        before = self.orders_taken()
        # Its seed is the time XOR its process id, so a run can repeat the warm-up's.
        key = f"{'o' if before else 'w'}:{RANDOM}"
        cpu, log = cpu_seconds(self.pid), self.log_bytes()
        report = output_of(
            *("redis-benchmark", "--csv", "-s", self.socket, "-r", 2**31 - 1),
            *("-c", clients, "-P", pipeline, "-n", asked),
            *("EVALSHA", self.script, 3, key, ITEM, LEDGER, HOT, 1, DEADLINE),
        )
        row = next(csv.DictReader(report.splitlines()))
        orders = self.orders_taken() - before
        sample = {
            "rate": float(row["rps"]) * orders / asked,
            "cpu": (cpu_seconds(self.pid) - cpu) * 1e6 / orders,
            "wal": (self.log_bytes() - log) / orders,
        }
        # Of a pipeline, redis-benchmark times only the first answer.
        if pipeline == 1:
            sample |= {p: float(row[f"{p}_latency_ms"]) for p in ("p50", "p99")}
        return sample

    def check(self) -> None:
        check_sold(
            self.orders_taken(),
            gone=PLENTY - int(self.call("HGET", ITEM, "available")),
            ordered=int(self.call("DBSIZE")) - len((ITEM, LEDGER)),
            entered=int(self.call("XLEN", LEDGER)),
        )


@contextmanager
def server(fsync: str, *wrapper: str) -> Iterator[Redis]:
    """No snapshot or rewrite of the log is to fall into a run."""
    with scratch_dir() as directory, running(
        *wrapper,
        *("redis-server", "--port", 0, "--unixsocket", directory / "socket"),
        *("--dir", directory, "--appendonly", "yes", "--appendfsync", fsync),
        *("--save", "", "--auto-aof-rewrite-percentage", 0),
        stdout=subprocess.DEVNULL,
    ) as process:
        yield Redis(directory, process.pid)


def orders(
    fsync: str, clients: int = 64, pipeline: int = 1, wrapper: tuple[str, ...] = ()
) -> Prepare:
    def prepare(lab: Lab) -> Run:
        require("redis-server", "redis-benchmark", "redis-cli")
        lab.versions["Redis"] = re.findall(r"v=(\S+)", output_of("redis-server", "-v"))[
            0
        ]

        # redis-benchmark stops after a number of requests, so a warm-up finds the rate.
        def run(seconds: float) -> Sample:
            in_flight = clients * pipeline
            warm_up = in_flight * (1 if pipeline > 1 else max(8, 400 // clients))
            with server(fsync, *wrapper) as redis:
                rate = redis.sell(clients, pipeline, warm_up)["rate"]
                count = max(in_flight, round(rate * seconds / pipeline) * pipeline)
                with lab.profiled():
                    sample = redis.sell(clients, pipeline, count)
                redis.check()
            return sample

        return run

    return prepare
