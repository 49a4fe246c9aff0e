"""Drives pgbench, and measures a window in the middle of its run."""

import re
import signal
import subprocess
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench.postgres import Database
from bench.system import CORES, Failure, running, scratch_dir, wait_until

# The length of a run that is going to be stopped by a signal.
ENDLESS_SECONDS = 86_400

# When an answer is there at once, pgbench reuses its last reading of the clock and
# logs a latency of 0.  Any meta-command makes it read the clock again.
READ_CLOCK = "\n\\set done 1\n"


@dataclass(frozen=True)
class Workload:
    script: str
    clients: int = 64
    orders: int = 1  # that one pass through the script sends
    refused: bool = False
    variables: dict[str, object] = field(default_factory=dict)


class Pgbench:
    def __init__(self, process: subprocess.Popen[str], directory: Path) -> None:
        self._process = process
        self._directory = directory

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            self.finish()
            raise Failure("pgbench ended early")

    def stop(self) -> int:
        """Lets each client finish its pass, as when the time is up."""
        self._process.send_signal(signal.SIGALRM)
        return self.finish()

    def finish(self) -> int:
        """Waits for the end, and returns how many passes the server acknowledged."""
        status = self._process.wait()
        output = (self._directory / "output").read_text()
        passes = re.search(r"actually processed: (\d+)", output)
        if status != 0 or passes is None:
            raise Failure("pgbench failed:\n" + "\n".join(output.splitlines()[:8]))
        return int(passes[1])

    @cached_property
    def passes(self) -> list[tuple[float, float]]:
        """When each pass ended, as by time.time(), and its latency in seconds."""
        passes = []
        for path in self._directory.glob("log.*"):
            with path.open() as log:
                for line in log:
                    _, _, latency, _, seconds, microseconds = line.split()
                    ended = int(seconds) + int(microseconds) / 1e6
                    passes.append((ended, int(latency) / 1e6))
        return sorted(passes)

    def latencies_ms(self, start: float, end: float) -> list[float]:
        """Of the passes that ended between two readings of time.time().  Stop first."""
        first, last = (bisect_left(self.passes, (moment,)) for moment in (start, end))
        return [took * 1000 for _, took in self.passes[first:last]]


@contextmanager
def _started(database: Database, workload: Workload, limit: str) -> Iterator[Pgbench]:
    with scratch_dir() as directory, open(directory / "output", "w") as output:
        (directory / "script").write_text(workload.script + READ_CLOCK)
        with running(
            "pgbench",
            "--no-vacuum",
            "--protocol=prepared",
            f"--client={workload.clients}",
            f"--jobs={min(workload.clients, CORES)}",
            f"--file={directory}/script",
            "--log",
            f"--log-prefix={directory}/log",
            f"--username={database.cluster.user}",
            limit,
            *(f"--define={name}={value}" for name, value in workload.variables.items()),
            database.conninfo,
            stdout=output,
            stderr=output,
        ) as process:
            yield Pgbench(process, directory)


def repeat(database: Database, workload: Workload, passes_each: int) -> int:
    """Has each client make so many passes, and returns how many there were in all."""
    with _started(database, workload, f"--transactions={passes_each}") as pgbench:
        return pgbench.finish()


def time_ms(database: Database, workload: Workload, passes_each: int) -> float:
    """From the start of the first pass to the end of the last, without connecting."""
    with _started(database, workload, f"--transactions={passes_each}") as pgbench:
        pgbench.finish()
        passes = pgbench.passes
    return 1000 * (max(e for e, _ in passes) - min(e - took for e, took in passes))


@contextmanager
def steady_load(database: Database, workload: Workload) -> Iterator[Pgbench]:
    """Enters the block when every client has connected and warmed its backend up."""
    since = database.value("SELECT clock_timestamp()")
    with _started(database, workload, f"--time={ENDLESS_SECONDS}") as pgbench:

        def all_working() -> bool:
            pgbench.check_alive()
            working: int = database.value(
                """SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name = 'pgbench'
                     AND backend_start > %s AND query <> ''""",
                since,
            )
            return working >= workload.clients

        wait_until("pgbench's clients are at work", all_working)
        time.sleep(0.2 + 0.002 * workload.clients)
        yield pgbench
