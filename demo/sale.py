"""The drop as one of stock's sales, with rules and buyers who break them."""

import math
import time

from psycopg.types.json import Jsonb

from bench import pgbench, stock
from bench.lab import Lab
from bench.postgres import Database
from bench.system import Failure
from demo.drop import SKU, TTL, UNITS, Outcome, crowd, follow

COUNTDOWN = "3 s"

CREATE = f"""\
  SELECT * FROM stock.set_sale('drop', ARRAY['{SKU}'],
      starts_at => now() + '1 hour', per_buyer => 1, buyer_rate => 2,
      required_tags => '{{captcha}}', ttl => '{TTL}');
  SELECT * FROM stock.block(buyer => 'scalper');"""

PLACE = f"""stock.place_order(:key, '{SKU}', buyer => :key, sale_key => 'drop',
    context => jsonb_build_object('tags', ARRAY['captcha']))"""


def order(
    database: Database,
    buyer: str,
    quantity: int = 1,
    sale: str | None = "drop",
    captcha: bool = True,
) -> str:
    outcome: str = database.value(
        """SELECT outcome FROM stock.place_order(
               %s, %s, %s, buyer => %s, sale_key => %s, context => %s)""",
        f"order of {buyer}",
        SKU,
        quantity,
        buyer,
        sale,
        Jsonb({"tags": ["captcha"] if captcha else []}),
    )
    return outcome


def refused(who: str, outcome: str, expected: str) -> None:
    print(f"  {who:.<48} {outcome}")
    if outcome != expected:
        raise Failure(f"the answer should have been {expected}")


def count_down(database: Database) -> None:
    database.run(
        "SELECT stock.set_sale('drop', starts_at => now() + %s::interval)", COUNTDOWN
    )
    query = "SELECT date_part('epoch', starts_in) FROM stock.sale_status('drop')"
    print("\n  The sale opens in", end="")
    while (left := database.value(query)) > 0:
        print(f" {math.ceil(left)} ...", end="", flush=True)
        time.sleep(left % 1)
    print(" now\n")


def refuse_latecomers(database: Database) -> None:
    print()
    refused(
        "A buyer without a captcha ",
        order(database, "robot", captcha=False),
        "not_eligible",
    )
    refused("A buyer who wants two ", order(database, "greedy", 2), "limit_reached")
    for _ in range(100):
        if (outcome := order(database, "greedy", 2)) != "limit_reached":
            break
    refused("The same buyer, again and again ", outcome, "rate_limited")
    refused("A buyer after the last unit ", order(database, "slow"), "insufficient")
    database.run("SELECT stock.end_sale('drop')")
    refused("A buyer after the end ", order(database, "late"), "ended")


def run(lab: Lab) -> Outcome:
    shop = stock.install(lab.database(), [SKU], UNITS)
    database = shop.database
    print(CREATE, end="\n\n")
    database.run(CREATE)

    refused("A buyer before the start ", order(database, "early"), "not_started")
    refused(
        "A buyer who leaves out the sale's key ",
        order(database, "sly", sale=None),
        "sale_only",
    )
    refused("A buyer on the block list ", order(database, "scalper"), "blocked")

    with pgbench.steady_load(database, shop.own(crowd(PLACE))) as buyers:
        count_down(database)
        outcome = follow(shop, buyers, "the background worker")
    refuse_latecomers(database)

    replays = database.value(
        "SELECT sum(replays) FROM stock.stats WHERE function = 'place_order'"
    )
    print(f"\n  {replays} orders arrived twice, and the second copy took nothing.")
    return outcome
