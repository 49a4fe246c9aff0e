"""Private clusters and their databases."""

import itertools
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from bench.system import ROOT, Failure, cpu_seconds


class Database:
    """A database, with one connection that commits each statement."""

    def __init__(self, cluster: "Cluster", name: str) -> None:
        self.cluster = cluster
        self.name = name
        self.conninfo = make_conninfo(host=cluster.host, port=cluster.port, dbname=name)
        self.connection = self.connect()

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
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
    def __init__(self, host: str, port: str, user: str) -> None:
        self.host = host
        self.port = port
        self.user = user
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
            database.connection.close()
            self.admin.run(sql.SQL("DROP DATABASE {} (FORCE)").format(identifier))

    def counters(self) -> dict[str, float]:
        """Bytes of WAL, transaction ids, and CPU microseconds of the live processes."""
        wal, xids, pids = self.admin.rows(
            """SELECT pg_current_wal_insert_lsn() - '0/0',
                      pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
                      ARRAY(SELECT pid FROM pg_stat_activity)"""
        )[0]
        return {"wal": int(wal), "xids": xids, "cpu": sum(map(cpu_seconds, pids)) * 1e6}

    def prepare_wal(self, segments: int) -> None:
        """Leaves WAL files to reuse, as in a server that has been up for a while."""
        for _ in range(
            segments - self.admin.value("SELECT count(*) FROM pg_ls_waldir()")
        ):
            self.admin.run("SELECT pg_create_restore_point('next'), pg_switch_wal()")
        self.admin.run("CHECKPOINT")


@contextmanager
def private_cluster(settings: dict[str, str]) -> Iterator[Cluster]:
    """A cluster of scripts/with-cluster, which lasts until its input is closed."""
    command = [str(ROOT / "scripts/with-cluster")]
    for name, value in settings.items():
        command += ["-c", f"{name}={value}"]
    command += ["sh", "-c", 'printf "%s\\n" "$PGHOST" "$PGPORT" "$PGUSER"; exec cat']

    # In a session of its own, Ctrl-C leaves it up until its users have cleaned up.
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as keeper:
        address = [
            line.rstrip("\n") for line in itertools.islice(keeper.stdout or (), 3)
        ]
        if len(address) < 3:
            raise Failure("the cluster did not start")
        cluster = Cluster(*address)
        with cluster.admin.connection:
            cluster.admin.run("DROP DATABASE shop (FORCE)")
            yield cluster
