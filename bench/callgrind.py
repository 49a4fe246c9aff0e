"""Counts the instructions that a backend executes."""

import re
from pathlib import Path

from bench.postgres import Cluster
from bench.system import Failure, wait_until

# Only the log says which backend served pgbench.  The background workers are not
# counted, and each would take seconds to start.
SETTINGS = {
    "log_connections": "on",
    "log_line_prefix": "%p ",
    "max_worker_processes": "0",
}

PGBENCH_CONNECTED = re.compile(r"^(\d+) .* application_name=pgbench$", re.M)


def start(cluster: Cluster) -> None:
    """Restarts the server under callgrind.  The cluster must have SETTINGS."""
    output = f"--callgrind-out-file={cluster.host}/callgrind.%p"
    cluster.restart("valgrind", "--quiet", "--tool=callgrind", output)


def last_profile(cluster: Cluster) -> Path:
    """Waits for the profile of the backend that pgbench connected to last."""
    log = Path(cluster.environment["STOCK_SERVER_LOG"]).read_text()
    pid = PGBENCH_CONNECTED.findall(log)[-1]
    wait_until("the backend has ended", lambda: not Path("/proc", pid).exists())
    return Path(cluster.host, f"callgrind.{pid}")


def instructions(profile: Path) -> int:
    if total := re.search(rb"^totals: (\d+)", profile.read_bytes(), re.M):
        return int(total[1])
    raise Failure("callgrind did not finish its profile")
