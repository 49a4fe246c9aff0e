"""The shops written by hand in PL/pgSQL, and the two ceilings."""

from collections.abc import Callable, Sequence
from pathlib import Path

from bench.lab import Lab
from bench.postgres import Database
from bench.shop import HOT, PLENTY, Shop

HERE = Path(__file__).parent
BUCKETS = 256

INSERT = f"INSERT INTO entry (order_key, sku, quantity) VALUES (:key, '{HOT}', 1);\n"


def install(database: Database, take: str = "update") -> Shop:
    """take names one of the take_*.sql files."""
    step = (HERE / f"take_{take}.sql").read_text()
    database.run((HERE / "shop.sql").read_text().replace("/* TAKE */", step))
    return Shop(
        database,
        units_left="SELECT sum(available) FROM item",
        problems="SELECT * FROM audit",
    )


def create_items(shop: Shop, skus: Sequence[str], units: int, slots: int = 1) -> None:
    shop.database.run("CALL create_items(%s, %s, %s)", list(skus), units, slots)


def hot_item(take: str) -> Callable[[Lab], Shop]:
    def open_shop(lab: Lab) -> Shop:
        shop = install(lab.database(), take)
        create_items(shop, [HOT], PLENTY, BUCKETS if take == "skip_locked" else 1)
        return shop

    return open_shop


def bare_counter(lab: Lab) -> Shop:
    database = lab.database()
    database.run("CREATE TABLE item (sku text PRIMARY KEY, available bigint NOT NULL)")
    database.run("INSERT INTO item VALUES (%s, %s)", HOT, PLENTY)
    return Shop(database, units_left="SELECT sum(available) FROM item")


def bare_table(lab: Lab) -> Shop:
    database = lab.database()
    database.run(
        """CREATE TABLE entry (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                               order_key text UNIQUE, sku text, quantity bigint)"""
    )
    return Shop(database, units_left="SELECT -count(*) FROM entry")


def no_table(lab: Lab) -> Shop:
    return Shop(lab.database())
