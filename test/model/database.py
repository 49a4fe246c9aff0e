"""Calls to stock's functions and reads of its views, by name."""

import json
from datetime import datetime, timezone
from functools import cache

import psycopg
from psycopg import sql
from psycopg.rows import dict_row

JSON_PARAMETERS = ("lines", "context", "orders", "counts")


def clock():
    """The server runs on this machine, so this is its clock too."""
    return datetime.now(timezone.utc)


@cache
def call_statement(function, parameters):
    """Both are names from the tests' own code. Values are always bound."""
    named = ", ".join(f'"{name}" => %s' for name in parameters)
    return f"SELECT * FROM stock.{function}({named})"


def as_parameter(name, value):
    if name in JSON_PARAMETERS and value is not None:
        return json.dumps(value, default=lambda ttl: f"{ttl.total_seconds():f} s")
    return value


def spell(function, arguments):
    """A call as a person would read it in a failure report."""
    shown = ", ".join(
        f"{name} => {'NULL' if value is None else repr(str(as_parameter(name, value)))}"
        for name, value in arguments.items()
    )
    return f"stock.{function}({shown})"


class Database:
    """One connection, in autocommit mode until BEGIN is sent."""

    def __init__(self, dsn):
        self.connection = psycopg.connect(dsn, autocommit=True, row_factory=dict_row)
        self.cursor = self.connection.cursor()

    def query(self, statement, parameters=None):
        self.cursor.execute(statement, parameters)
        return self.cursor.fetchall() if self.cursor.rownumber is not None else []

    def call(self, function, arguments):
        parameters = [as_parameter(*argument) for argument in arguments.items()]
        return self.query(call_statement(function, tuple(arguments)), parameters)

    def view(self, name, shops):
        statement = sql.SQL("SELECT * FROM {} WHERE shop = ANY (%s::text[])")
        return self.query(
            statement.format(sql.Identifier("stock", name)), [list(shops)]
        )

    def require_unused(self):
        """These tests expire and prune in every shop."""
        if self.query("SELECT 1 FROM stock.levels LIMIT 1"):
            raise SystemExit("this database has items: give the test an empty one")

    def close(self):
        self.connection.close()
