"""What the rows of one group share while they run."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from bench.postgres import Cluster, Database
from bench.results import Sample
from bench.system import MEMORY_BYTES, Failure, running

T = TypeVar("T")

# Commits are durable, as by default.  No checkpoint or vacuum is to fall into one
# contender's run and miss another's, and no order is to expire unasked.
SERVER_SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": "400",
    "shared_buffers": f"{min(MEMORY_BYTES // 4 // 2**20, 8192)}MB",
    "min_wal_size": "1GB",
    "max_wal_size": "32GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "jit": "off",
    "stock.order_ttl": "1d",
}


@dataclass(frozen=True)
class Options:
    duration: float = 3
    rounds: int = 3
    scale: float = 1
    perf: str | None = None


class Lab:
    def __init__(self, cluster: Cluster, options: Options, cleanup: ExitStack) -> None:
        self.cluster = cluster
        self.options = options
        self.cleanup = cleanup
        self.versions = {
            "PostgreSQL": cluster.admin.value("SHOW server_version").split()[0]
        }
        self.final_checks: list[Callable[[], None]] = []
        self.timed_clusters: list[Cluster] = []
        self._shared: dict[object, Any] = {}

    def database(self) -> Database:
        return self.cleanup.enter_context(self.cluster.database())

    def shared(self, make: Callable[["Lab"], T]) -> T:
        """Calls make once, however many rows ask."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: T = self._shared[make]
        return made

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.options.scale))

    @contextmanager
    def profiled(self) -> Iterator[None]:
        if self.options.perf is None:
            yield
            return
        command = ["perf", "record", "--quiet", "-a", "-g", "-o", self.options.perf]
        with running(*command, stdout=subprocess.DEVNULL) as perf:
            yield
            perf.send_signal(signal.SIGINT)
            if perf.wait() > 0:
                raise Failure("perf record failed")

    def timed(self, database: Database, query: str, *arguments: object) -> Sample:
        with self.profiled():
            start = time.perf_counter()
            database.run(query, *arguments)
            return {"ms": (time.perf_counter() - start) * 1000}
