"""The functions that read and change an item's level."""

from .expected import exactly
from .locations import check_known, check_level, meant, shown
from .shop import Malformed, Refusal, Replay, clashes, verdict
from .traffic import book, check_unseen


def change(row, subject):
    """A stock.change that shows a level, or an item's sums."""
    figures = {
        name: subject and getattr(subject, name) for name in ("available", "version")
    }
    return [{**row, **figures, "attempts": None}]


def item_change(rule):
    """Make a rule that spans all locations answer with a stock.change."""

    def answer(shop, sku, **arguments):
        return change(verdict(rule, shop, sku, **arguments), shop.items.get(sku))

    return answer


def keyed(rule):
    """Put the checks that all keyed level functions share before a rule."""
    selling = rule.__name__ == "decrement"

    def answer(shop, sku, quantity=1, expected_version=None, location=None, **rest):
        key = rest.get("idempotency_key")
        units = shop.identified({sku: quantity})
        request = (rule.__name__, units, location, rest.get("counted_at"))
        location = meant(shop, sku, location, selling)

        @shop.using_key(key, request)
        def checked():
            check_level(shop, sku, location)
            if selling and shop.items[sku].archived:
                raise Refusal("archived")
            if expected_version not in (None, shop.level(sku, location).version.low):
                raise Refusal("version_conflict")
            return rule(shop, sku, location, quantity, **rest)

        return change(verdict(checked), shown(shop, sku, location))

    return answer


def create_item(shop, sku, quantity=0, location=None):
    location = meant(shop, sku, location)

    def create():
        check_known(shop, location)
        if sku in shop.items:
            raise Refusal("exists")
        if clashes(sku, shop.items):
            raise Malformed
        shop.add_item(sku)
        shop.move(sku, location, "create", on_hand=quantity)
        level = shop.level(sku, location)
        level.version = exactly(1)
        if quantity:
            level.counted_at = shop.now()

    return change(verdict(create), shown(shop, sku, location))


@keyed
def decrement(shop, sku, location, quantity, occurred_at=None, force=False, **origin):
    plan = {(sku, location): quantity}
    check_unseen(shop, plan, "on_hand" if force else "removable", occurred_at)
    return book(shop, plan, "decrement", -1, occurred_at, **origin)


def decrement_cas(shop, max_attempts=None, retry_for=None, **arguments):
    """With nobody else writing, the first attempt decides."""
    (row,) = decrement(shop, **arguments)
    tried = not row["replayed"] and row["outcome"] in ("ok", "archived", "insufficient")
    return [{**row, "attempts": int(tried)}]


@keyed
def increment(shop, sku, location, quantity, **origin):
    return book(shop, {(sku, location): quantity}, "increment", 1, **origin)


@keyed
def set_available(shop, sku, location, quantity, **origin):
    level = shop.level(sku, location)
    if quantity and level.shortfall:
        raise Refusal("in_shortfall")
    if quantity and not level.location.sellable:
        raise Refusal("not_sellable")
    if quantity and level.backordered:
        raise Refusal("backordered")
    units = quantity - level.available + (level.debt if quantity else 0)
    shop.move(sku, location, "set_available", on_hand=units, **origin)
    shop.level(sku, location).note_count(shop.now(), shop.now())


@item_change
def lock_item(shop, sku):
    shop.item(sku)


@item_change
def archive_item(shop, sku, archived=True):
    if shop.item(sku).archived == archived:
        raise Replay
    shop.items[sku].archived = archived


@item_change
def repair(shop, sku):
    """There is never anything to mend."""
    shop.item(sku)
    raise Replay


def available(shop, sku):
    item = shop.items.get(sku)
    return [{"available": item and item.available}]
