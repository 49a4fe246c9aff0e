"""MongoDB as a replica set of one, driven by orders.js."""

import json
import socket
import subprocess
from pathlib import Path

from bench.lab import Lab
from bench.plan import Prepare, Run
from bench.results import Sample, summarise
from bench.shop import check_sold
from bench.system import (
    Failure,
    NotInstalled,
    output_of,
    require,
    running,
    scratch_dir,
    wait_until,
)

DRIVER = Path(__file__).with_name("orders.js")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def start(lab: Lab) -> Path:
    """Returns the socket.  A replica set also needs a TCP port to know itself by."""
    require("mongod", "node")
    try:
        output_of("node", "-e", "require('mongodb')")
    except Failure as failure:
        raise NotInstalled("MongoDB's driver") from failure
    lab.versions["MongoDB"] = output_of("mongod", "--version").split()[2].lstrip("v")

    directory = lab.cleanup.enter_context(scratch_dir())
    port = free_port()
    process = lab.cleanup.enter_context(
        running(
            *("mongod", "--replSet", "bench", "--bind_ip", "127.0.0.1", "--port", port),
            *("--dbpath", directory, "--unixSocketPrefix", directory),
            *("--quiet", "--slowms", 60_000, "--syncdelay", 3600),
            stdout=subprocess.DEVNULL,
        )
    )
    lab.cleanup.callback(process.kill)  # its data is not worth an orderly shutdown

    path = directory / f"mongodb-{port}.sock"
    wait_until("mongod listens", lambda: path.exists() or process.poll() is not None)
    if process.poll() is not None:
        raise Failure(f"mongod ended with status {process.returncode}")
    return path


def orders(items: int, clients: int = 64) -> Prepare:
    def prepare(lab: Lab) -> Run:
        path = start(lab)

        def run(seconds: float) -> Sample:
            command = ("node", DRIVER, path, clients, lab.scaled(items), seconds)
            report = json.loads(output_of(*command))
            latencies = report.pop("latencies")
            check_sold(report.pop("sold"), **report)
            return summarise(latencies, seconds)

        return run

    return prepare
