"""Physical counts, one at a time and in batches."""

from collections import Counter

from .expected import ANYTHING, exactly
from .items import Item
from .levels import keyed
from .locations import check_known, check_level, meant, shown
from .shop import Refusal, clashes, verdict

# Goods that really came in or left, as opposed to corrections.
TRAFFIC = ("decrement", "increment", "ship", "return", "transfer", "receive")


def count(shop, sku, location, quantity, counted_at, **origin):
    level = shop.level(sku, location)
    if counted_at is None:
        moment = shop.now()
    else:
        moment = exactly(counted_at)
        if level.counted_at is not None and level.counted_at > moment:
            raise Refusal("stale_count")
        if level.carried is not None and level.carried["at"] > moment:
            raise Refusal("stale_count")
        quantity += sum(
            movement["on_hand_delta"]
            for movement in level.ledger
            if movement["kind"] in TRAFFIC and movement["occurred_at"] > moment
        )
    units = max(0, quantity) - level.on_hand
    shop.move(sku, location, "count", on_hand=units, occurred_at=moment, **origin)
    shop.level(sku, location).counted_at = moment


@keyed
def set_on_hand(shop, sku, location, quantity, counted_at=None, **origin):
    count(shop, sku, location, quantity, counted_at, **origin)


def whole_number(value):
    """A quantity as JSON may spell it, or None."""
    if isinstance(value, str):
        return int(value) if value.isdigit() else None
    return int(value) if value is not None and value == int(value) >= 0 else None


def set_on_hand_batch(
    shop, counts, counted_at=None, create_missing=False, location=None, **origin
):
    rows = [
        (
            row["sku"],
            meant(shop, row["sku"], row.get("location", location)),
            whole_number(row.get("quantity")),
        )
        for row in counts
    ]
    listed = Counter(row[:2] for row in rows if row[1] in shop.locations)

    def count_row(sku, location, quantity):
        if quantity is None:
            raise Refusal("invalid")
        if listed[sku, location] > 1 and location in shop.locations:
            raise Refusal("duplicate_sku")
        is_new = create_missing and sku not in shop.items
        if is_new:
            check_known(shop, location)
            if clashes(sku, shop.items):
                raise Refusal("invalid")
            shop.items[sku] = Item()
        check_level(shop, sku, location)
        count(shop, sku, location, quantity, counted_at, **origin)
        if is_new:
            shop.level(sku, location).version = exactly(1)

    def answer(sku, location, quantity):
        row = verdict(count_row, sku, location, quantity)
        del row["replayed"]
        if row["outcome"] in ("invalid", "duplicate_sku"):
            return {**row, "sku": ANYTHING if quantity is None else sku}
        level = shown(shop, sku, location)
        return {**row, "sku": sku, "available": level and level.available}

    return [answer(*row) for row in rows]
