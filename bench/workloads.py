"""The pgbench scripts that stock and its peers share.  SCHEMA stands for the shop's.

Keys are random, as UUIDs would be, so that no index is spared by their order.
"""

import json

from bench.pgbench import Workload
from bench.shop import HOT

BATCH_SIZE = 1000

NEW_KEY = "\\set key random(1000000000000000000, 1999999999999999999)\n"
PLACE = f"SELECT outcome FROM SCHEMA.place_order(:key, '{HOT}');\n"
ORDER = Workload(NEW_KEY + PLACE)


def held_open(statement: str) -> Workload:
    return Workload(f"{NEW_KEY}BEGIN;\n{statement}\\sleep 2 ms\nCOMMIT;\n")


def batch_template(size: int, **fields: str) -> str:
    """With 15 digits in place of each @, the keys are spread like NEW_KEY's."""
    lines = [{"sku": HOT, "quantity": 1}]
    orders = [
        {"order_key": f"{1000 + n}@", "lines": lines, **fields} for n in range(size)
    ]
    return json.dumps(orders, separators=(",", ":"))


def batch(clients: int) -> Workload:
    """With each call the server parses the whole text and answers every order."""
    return Workload(
        """\\set suffix random(0, 999999999999999)
        SELECT outcome FROM stock.place_batch(
            replace(:orders, '@', lpad(:suffix, 15, '0'))::jsonb);
        """,
        clients=clients,
        orders=BATCH_SIZE,
        variables={"orders": batch_template(BATCH_SIZE)},
    )
