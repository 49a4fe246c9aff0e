"""Physical counts, one at a time and in batches."""

from collections import Counter

from . import traffic
from .expected import ANYTHING, exactly
from .levels import keyed
from .locations import check_known, check_level, meant, shown
from .shop import Refusal, clashes, verdict


def count(shop, sku, location, quantity, counted_at, now, **origin):
    level = shop.level(sku, location)
    if counted_at is None:
        moment = now
    else:
        moment = exactly(counted_at)
        if level.counted_at is not None and level.counted_at > moment:
            raise Refusal("stale_count")
        if level.carried is not None and level.carried["at"] > moment:
            raise Refusal("stale_count")
        quantity += sum(
            movement["on_hand_delta"]
            for movement in level.ledger
            if movement["kind"] in traffic.KINDS and movement["occurred_at"] > moment
        )
    units = max(0, quantity) - level.on_hand
    shop.move(sku, location, "count", on_hand=units, occurred_at=moment, **origin)
    shop.level(sku, location).note_count(moment, now, deficit=max(0, -quantity))


@keyed
def set_on_hand(shop, sku, location, quantity, counted_at=None, **origin):
    count(shop, sku, location, quantity, counted_at, shop.now(), **origin)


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
    now = shop.now()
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
            shop.add_item(sku)
        check_level(shop, sku, location)
        count(shop, sku, location, quantity, counted_at, now, **origin)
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
