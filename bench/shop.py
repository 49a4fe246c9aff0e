"""Any contender that lives in PostgreSQL: how it is loaded, measured and checked."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench import pgbench
from bench.lab import Lab
from bench.pgbench import Workload
from bench.plan import Prepare
from bench.postgres import Database
from bench.results import Sample, summarise
from bench.system import Failure

HOT = "hot"
PLENTY = 10**12


def check_sold(sold: int, **counts: int) -> None:
    """The units that clients were promised must equal each of the server's counts."""
    for name, count in counts.items():
        if count != sold:
            raise Failure(f"{sold:,} units were sold, but {count:,} are {name}")


@dataclass(frozen=True)
class Shop:
    database: Database
    schema: str = "public"
    units_left: str = "SELECT 0"
    problems: str | None = None  # a query that must find nothing
    router: Database | None = None  # where clients connect, if not to the database

    def find_problems(self) -> list[tuple[object, ...]]:
        return self.database.rows(self.problems) if self.problems else []

    def audit(self) -> None:
        if found := self.find_problems():
            raise Failure(f"the audit is not empty: {found[:3]}")

    @contextmanager
    def checked(self) -> Iterator[Callable[[int], None]]:
        """The block reports the units that it sold.  As many must be gone after it."""
        sold: list[int] = []
        before = int(self.database.value(self.units_left))
        yield sold.append
        check_sold(sum(sold), gone=before - int(self.database.value(self.units_left)))
        self.audit()

    def counters(self) -> dict[str, float]:
        counters = self.database.cluster.counters()
        if self.router is not None:
            counters["router_cpu"] = self.router.cluster.counters()["cpu"]
        return counters

    def own(self, workload: Workload) -> Workload:
        return replace(workload, script=workload.script.replace("SCHEMA", self.schema))

    def measure(self, lab: Lab, workload: Workload, seconds: float) -> Sample:
        workload = self.own(workload)
        with self.checked() as sold:
            with pgbench.steady_load(self.router or self.database, workload) as load:
                with lab.profiled():
                    before, start = self.counters(), time.time()
                    time.sleep(seconds)
                    after, end = self.counters(), time.time()
                passes = load.stop()
                sold(0 if workload.refused else passes * workload.orders)
                latencies = load.latencies_ms(start, end)

        sample = summarise(latencies, end - start, workload.orders)
        for name in before:
            sample[name] = (after[name] - before[name]) / (
                len(latencies) * workload.orders
            )
        return sample


def under_load(open_shop: Callable[[Lab], Shop], workload: Workload) -> Prepare:
    """A row that runs the workload in a shop of its own."""

    def prepare(lab: Lab) -> Callable[[float], Sample]:
        shop = open_shop(lab)
        return lambda seconds: shop.measure(lab, workload, seconds)

    return prepare
