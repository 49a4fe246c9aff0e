"""Private clusters and their databases."""

import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from bench.system import ROOT, Failure, cpu_seconds, family_suspended, output_of

Connection = psycopg.Connection[tuple[Any, ...]]

# What scripts/with-cluster sets to say where its server is.
ENVIRONMENT = (
    "PGHOST",
    "PGPORT",
    "PGUSER",
    "PGDATA",
    "PATH",
    "STOCK_STAGE",
    "STOCK_SERVER_LOG",
)

# From the second file ahead, which the server cannot be making at the same time.
MISSING_WAL = """SELECT name, size
                 FROM pg_size_bytes(current_setting('wal_segment_size')) size,
                      generate_series(2, %s) n,
                      pg_walfile_name(pg_current_wal_insert_lsn() + n * size) name
                 WHERE name NOT IN (SELECT name FROM pg_ls_waldir())"""


class Database:
    """A database, with one connection that commits each statement."""

    def __init__(self, cluster: "Cluster", name: str) -> None:
        self.cluster = cluster
        self.name = name
        self.conninfo = make_conninfo(host=cluster.host, port=cluster.port, dbname=name)
        self._connection: Connection | None = None
        cluster.databases.append(self)

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            self._connection = self.connect()
        return self._connection

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def connect(self) -> Connection:
        return psycopg.connect(
            self.conninfo,
            user=self.cluster.user,
            autocommit=True,
            prepare_threshold=None,
        )

    def run(self, query: str | sql.Composed, *arguments: object) -> None:
        self.connection.execute(query, arguments or None)

    def rows(self, query: str, *arguments: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, arguments or None).fetchall()

    def value(self, query: str, *arguments: object) -> Any:
        return self.rows(query, *arguments)[0][0]


class Cluster:
    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.host = environment["PGHOST"]
        self.port = environment["PGPORT"]
        self.user = environment["PGUSER"]
        self.databases: list[Database] = []
        self.admin = Database(self, "postgres")
        self._numbers = itertools.count(1)

    @contextmanager
    def database(self) -> Iterator[Database]:
        name = f"shop_{next(self._numbers)}"
        identifier = sql.Identifier(name)
        self.admin.run(sql.SQL("CREATE DATABASE {}").format(identifier))
        database = Database(self, name)
        try:
            yield database
        finally:
            database.disconnect()
            self.admin.run(sql.SQL("DROP DATABASE {} (FORCE)").format(identifier))

    def disconnect(self) -> None:
        for database in self.databases:
            database.disconnect()

    def restart(self, *wrapper: str) -> None:
        """Each database connects again when it is next used."""
        self.disconnect()
        variables = (f"{name}={value}" for name, value in self.environment.items())
        output_of("env", *variables, ROOT / "bench/restart", *wrapper)

    def suspended(self) -> AbstractContextManager[None]:
        """None of the server's processes runs during the block."""
        lock_file = Path(self.environment["PGDATA"], "postmaster.pid")
        return family_suspended(int(lock_file.read_text().split()[0]))

    def counters(self) -> dict[str, float]:
        """Bytes of WAL, transaction ids, and CPU microseconds of the live processes."""
        wal, xids, pids = self.admin.rows(
            """SELECT pg_current_wal_insert_lsn() - '0/0',
                      pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
                      ARRAY(SELECT pid FROM pg_stat_activity)"""
        )[0]
        return {"wal": int(wal), "xids": xids, "cpu": sum(map(cpu_seconds, pids)) * 1e6}

    def prepare_wal(self, segments: int) -> None:
        """Has the next WAL files ready, as a server that has been up for a while has.

        The server gets them from checkpoints, and the runs must have none.  Without
        them, every writer would wait while it fills and flushes each new file.
        """
        directory = Path(self.environment["PGDATA"], "pg_wal")
        owner = directory.stat()
        for name, size in self.admin.rows(MISSING_WAL, segments):
            with tempfile.NamedTemporaryFile(dir=directory) as file:
                file.write(bytes(size))
                file.flush()
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
                os.fsync(file.fileno())
                os.link(file.name, directory / name)


@contextmanager
def private_cluster(settings: dict[str, str], source: Path = ROOT) -> Iterator[Cluster]:
    """A cluster of scripts/with-cluster, which lasts until its input is closed.

    Another source tree is built, and installed into a copy of the server of its own.
    """
    command = [str(source / "scripts/with-cluster")]
    if source != ROOT:
        original = f"PG_CONFIG={os.environ['STOCK_ORIGINAL']}"
        command = ["env", "--unset=STOCK_STAGE", original, *command]
    for name, value in settings.items():
        command += ["-c", f"{name}={value}"]
    command += ["sh", "-c", f"printenv {' '.join(ENVIRONMENT)}; exec cat"]

    # In a session of its own, Ctrl-C leaves it up until its users have cleaned up.
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as keeper:
        lines = (line.rstrip("\n") for line in keeper.stdout or ())
        environment = dict(zip(ENVIRONMENT, lines))
        if len(environment) < len(ENVIRONMENT):
            raise Failure("the cluster did not start")
        cluster = Cluster(environment)
        try:
            cluster.admin.run("DROP DATABASE shop (FORCE)")
            yield cluster
        finally:
            cluster.disconnect()
