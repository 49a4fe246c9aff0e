"""The functions that read and change an item's level."""

from collections import Counter

from .expected import ANYTHING, exactly
from .shop import Item, Malformed, Refusal, Replay, trim, verdict

# Goods that really came in or left, as opposed to corrections.
TRAFFIC = ("decrement", "increment", "ship", "return")


def change(rule):
    """Make a rule answer with a stock.change that shows its item."""

    def answer(shop, sku, **arguments):
        row = verdict(rule, shop, trim(sku), **arguments)
        item = shop.items.get(trim(sku))
        row["available"] = item and item.available
        row["version"] = item and item.version
        row["attempts"] = None
        return [row]

    return answer


def keyed(rule):
    """Put the checks that all keyed level functions share before a rule."""

    def checked(shop, sku, quantity=1, expected_version=None, **rest):
        key = rest.get("idempotency_key")
        request = (rule.__name__, sku, quantity, rest.get("counted_at"))
        shop.check_key(key, request)
        item = shop.item(sku)
        if item.archived and rule.__name__ == "decrement":
            raise Refusal("archived")
        if expected_version not in (None, item.version.low):
            raise Refusal("version_conflict")
        rule(shop, sku, quantity, **rest)
        shop.remember_key(key, request)

    return change(checked)


def clashes(shop, sku):
    return any(
        other != sku and other.encode().lower() == sku.encode().lower()
        for other in shop.items
    )


def add_item(shop, sku):
    if clashes(shop, sku):
        raise Malformed
    shop.items[sku] = Item()
    return shop.items[sku]


@change
def create_item(shop, sku, quantity=0):
    if sku in shop.items:
        raise Refusal("exists")
    item = add_item(shop, sku)
    shop.move(sku, "create", on_hand=quantity)
    item.version = exactly(1)
    if quantity:
        item.counted_at = shop.now()


@keyed
def decrement(shop, sku, quantity, **origin):
    if shop.items[sku].available < quantity:
        raise Refusal("insufficient")
    shop.move(sku, "decrement", on_hand=-quantity, **origin)


def decrement_cas(shop, max_attempts=None, retry_for=None, **arguments):
    """With nobody else writing, the first attempt decides."""
    (row,) = decrement(shop, **arguments)
    tried = not row["replayed"] and row["outcome"] not in (
        "key_conflict",
        "unknown_sku",
    )
    return [{**row, "attempts": int(tried)}]


@keyed
def increment(shop, sku, quantity, **origin):
    shop.move(sku, "increment", on_hand=quantity, **origin)


@keyed
def set_available(shop, sku, quantity, **origin):
    item = shop.items[sku]
    if item.shortfall and quantity:
        raise Refusal("in_shortfall")
    shop.move(sku, "set_available", on_hand=quantity - item.available, **origin)
    item.counted_at = shop.now()


def count(shop, sku, quantity, counted_at, **origin):
    item = shop.items[sku]
    if counted_at is None:
        moment = shop.now()
    else:
        moment = exactly(counted_at)
        if item.counted_at is not None and item.counted_at > moment:
            raise Refusal("stale_count")
        if item.carried is not None and item.carried["at"] > moment:
            raise Refusal("stale_count")
        quantity += sum(
            movement["on_hand_delta"]
            for movement in item.ledger
            if movement["kind"] in TRAFFIC and movement["at"] > moment
        )
    shop.move(sku, "count", on_hand=max(0, quantity) - item.on_hand, **origin)
    item.counted_at = moment


@keyed
def set_on_hand(shop, sku, quantity, counted_at=None, **origin):
    count(shop, sku, quantity, counted_at, **origin)


def whole_number(value):
    """A quantity as JSON may spell it, or None."""
    if isinstance(value, str):
        return int(value) if value.isdigit() else None
    return int(value) if value is not None and value == int(value) >= 0 else None


def set_on_hand_batch(shop, counts, counted_at=None, create_missing=False):
    rows = [
        (trim(str(row["sku"])), whole_number(row.get("quantity"))) for row in counts
    ]
    listed = Counter(sku for sku, quantity in rows if quantity is not None)

    def count_row(sku, quantity):
        if quantity is None:
            raise Refusal("invalid")
        if listed[sku] > 1:
            raise Refusal("duplicate_sku")
        is_new = create_missing and sku not in shop.items
        if is_new and clashes(shop, sku):
            raise Refusal("invalid")
        item = add_item(shop, sku) if is_new else shop.item(sku)
        count(shop, sku, quantity, counted_at)
        if is_new:
            item.version = exactly(1)

    def answer(sku, quantity):
        row = verdict(count_row, sku, quantity)
        del row["replayed"]
        if row["outcome"] in ("invalid", "duplicate_sku"):
            return {**row, "sku": ANYTHING if quantity is None else sku}
        item = shop.items.get(sku)
        return {**row, "sku": sku, "available": item and item.available}

    return [answer(*row) for row in rows]


@change
def lock_item(shop, sku):
    shop.item(sku)


@change
def archive_item(shop, sku, archived=True):
    if shop.item(sku).archived == archived:
        raise Replay
    shop.items[sku].archived = archived


@change
def repair(shop, sku):
    """There is never anything to mend."""
    shop.item(sku)
    raise Replay


def available(shop, sku):
    item = shop.items.get(trim(sku))
    return [{"available": item and item.available}]
