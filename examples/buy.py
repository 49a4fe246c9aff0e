#!/usr/bin/python3
"""Place an order and store its address in one transaction, then pay for it.

Running it again with the same arguments changes nothing.  PGHOST, PGPORT, PGUSER,
PGPASSWORD and PGDATABASE say where to connect.
"""

import argparse
import sys
from datetime import timedelta
from typing import Any

import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

Row = dict[str, Any]


class Refused(Exception):
    """stock said no; the text is the outcome and its detail."""


def call(connection: psycopg.Connection[Row], sql: str, *parameters: object) -> Row:
    (receipt,) = connection.execute(sql, parameters).fetchall()
    if not receipt["ok"]:
        raise Refused(f"{receipt['outcome']} {receipt['detail'] or ''}".strip())
    return receipt


def buy(connection: psycopg.Connection[Row], order: argparse.Namespace) -> Row:
    with connection.transaction():
        placed = call(
            connection,
            "SELECT * FROM stock.place_cart(%s, %s, buyer => %s, ttl => %s)",
            order.order_key,
            Jsonb([{"sku": order.sku, "quantity": order.quantity}]),
            order.buyer,
            timedelta(minutes=10),
        )
        if not placed["replayed"]:
            connection.execute(
                "INSERT INTO delivery VALUES (%s, %s)", (order.order_key, order.address)
            )

    # A shop calls its gateway here, with no transaction open.
    return call(
        connection,
        "SELECT * FROM stock.confirm_payment(%s, %s)",
        order.order_key,
        f"pay-{order.order_key}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("order_key")
    parser.add_argument("sku")
    parser.add_argument("quantity", type=int)
    parser.add_argument("address")
    parser.add_argument("--buyer")
    order = parser.parse_args()

    try:
        # PgBouncer before 1.21 cannot follow prepared statements between transactions.
        with psycopg.connect(
            autocommit=True, prepare_threshold=None, row_factory=dict_row
        ) as connection:
            receipt = buy(connection, order)
    except Refused as refusal:
        sys.exit(f"refused: {refusal}")
    except psycopg.Error as error:
        sys.exit(f"error: {error}")
    print(f"order {receipt['order_key']} is {receipt['status']}")


if __name__ == "__main__":
    main()
