"""Child processes, waiting, and what the kernel knows about the machine."""

import os
import platform
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))
MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class Failure(Exception):
    """A program failed or a check did not hold, so there is no figure to report."""


class NotInstalled(Exception):
    """A peer is not on this machine."""


def require(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            raise NotInstalled(program)


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed: {done.stderr or done.stdout}")
    return done.stdout.strip()


@contextmanager
def running(*command: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Runs a program for no longer than the block."""
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(what: str, condition: Callable[[], object], limit: float = 180) -> None:
    deadline = time.monotonic() + limit
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting until {what}")
        time.sleep(0.02)


@contextmanager
def scratch_dir() -> Iterator[Path]:
    """A private directory on the same disk as the clusters."""
    with tempfile.TemporaryDirectory(dir=os.environ["STOCK_SCRATCH"]) as name:
        yield Path(name)


def stat_fields(pid: int) -> list[str]:
    """Those after the process's name, or none if it has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def cpu_seconds(pid: int) -> float:
    """The user and system time of a process, or 0 if it has ended."""
    return sum(map(int, stat_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def family_suspended(parent: int) -> Iterator[None]:
    """The parent stops first, so that it neither starts nor reaps a child meanwhile."""
    with ExitStack() as resume:

        def suspend(pid: int) -> None:
            resume.callback(os.kill, pid, signal.SIGCONT)
            os.kill(pid, signal.SIGSTOP)

        suspend(parent)
        wait_until("the process has stopped", lambda: stat_fields(parent)[:1] == ["T"])
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if stat_fields(pid)[1:2] == [str(parent)]:
                suspend(pid)
        yield


def proc_fields(path: str) -> dict[str, str]:
    lines = (line.partition(":") for line in Path(path).read_text().splitlines())
    return {name.strip(): value.strip() for name, _, value in lines}


def describe_machine() -> str:
    model = proc_fields("/proc/cpuinfo").get("model name", platform.machine())
    kernel = platform.release().partition("-")[0]
    return f"{CORES} cores of {model}, {MEMORY_BYTES / 2**30:.0f} GiB, Linux {kernel}"


def flush_ms() -> float:
    """How long the disk takes to make 8 kB durable."""
    times = []
    with scratch_dir() as directory, open(directory / "probe", "wb", 0) as file:
        for _ in range(100):
            start = time.perf_counter()
            os.pwrite(file.fileno(), bytes(8192), 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000
