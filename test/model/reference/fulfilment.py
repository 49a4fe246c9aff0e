"""What happens to the units of a placed order: moves, fulfilment and reviews."""

from collections import Counter

from .backorders import give_up, given_up
from .holdings import first_of, hold, holdings, unshipped
from .locations import check_known
from .orders import announce, cancel, free_units, keyed_transition, transition
from .shop import Malformed, Refusal, Replay, refuse_skus, summed
from .sourcing import all_at, by_sku, check_stock
from .traffic import book, check_unseen, is_seen


@transition
def move_order(shop, order, location, lines=None):
    check_known(shop, location)
    if order.status == "cancelled":
        raise Refusal("already_cancelled")
    left, held = unshipped(order), holdings(shop, order)
    wanted = summed(lines) if lines else left
    refuse_skus("exceeds_order", [s for s in wanted if wanted[s] > left.get(s, 0)])
    missing = Counter(wanted) - by_sku(only_at(location, held))
    if not missing:
        raise Replay
    check_stock(shop, all_at(location, missing))
    plans = given_up(shop, order, missing, keeping=location)
    hold(shop, order, all_at(location, missing), "move")
    give_up(shop, order, plans, "move")


def only_at(location, plan):
    return {at: units for at, units in plan.items() if location in (None, at[1])}


def choose(order, wanted, movable, done_before):
    """The units to move, of those that the plan `movable` has."""
    if not order.is_allocated:
        raise Refusal("not_paid")
    left = by_sku(movable)
    wanted = wanted or left
    if not wanted and done_before:
        raise Replay
    if not wanted or any(units > left[sku] for sku, units in wanted.items()):
        raise Refusal("exceeds_order")
    return wanted


def picked(shop, held, wanted, occurred_at):
    """Plan a parcel: first what is really on hand, then what is only promised."""
    there = {
        at: units if is_seen(level, occurred_at) else min(units, level.on_hand)
        for at, units in held.items()
        for level in [shop.level(*at)]
    }
    plan = Counter(first_of(there, wanted))
    return plan + Counter(
        first_of(Counter(held) - plan, Counter(wanted) - by_sku(plan))
    )


def check_arrived(wanted, held, awaited):
    """Refuse a parcel that lacks only backordered units. All are units by SKU."""
    if wanted is None and awaited and not held:
        raise Refusal("backordered")
    lacking = Counter(wanted) - held
    if lacking <= awaited:
        refuse_skus("backordered", list(lacking))


@keyed_transition
def ship(shop, order, wanted, key, location=None, occurred_at=None):
    check_known(shop, location)
    held = only_at(location, holdings(shop, order))
    shipped = only_at(location, holdings(shop, order, "shipped"))
    awaited = holdings(shop, order, "backordered")
    if awaited and order.is_allocated:
        if key is None:
            raise Malformed
        check_arrived(wanted, by_sku(held), by_sku(only_at(location, awaited)))
    wanted = choose(order, wanted, held, shipped)
    if order.review == "open":
        raise Refusal("in_review")
    plan = picked(shop, held, wanted, occurred_at)
    check_unseen(shop, plan, "on_hand", occurred_at)
    origin = {"order_key": order.key, "idempotency_key": key}
    for (sku, place), units in plan.items():
        source = order.lines[sku].sources[place]
        source.held -= units
        source.shipped += units
    announce(shop, "shipped", order, wanted)
    return book(shop, plan, "ship", -1, occurred_at, **origin)


@keyed_transition
def cancel_lines(shop, order, wanted, key, reason=None):
    cancelled = any(line.cancelled for line in order.lines.values())
    wanted = choose(order, wanted, holdings(shop, order, "unshipped"), cancelled)
    free_units(shop, order, wanted, idempotency_key=key, reason=reason)


@keyed_transition
def return_lines(shop, order, wanted, key, restock, location=None, occurred_at=None):
    check_known(shop, location)
    away = holdings(shop, order, "unreturned")
    wanted = choose(order, wanted, away, holdings(shop, order, "returned"))
    plan = first_of(away, wanted)
    for (sku, place), units in plan.items():
        order.lines[sku].sources[place].returned += units
        order.count_for_sale(sku, -units)
    announce(shop, "returned", order, wanted)
    if not restock:
        return None
    origin = {"order_key": order.key, "idempotency_key": key}
    plan = all_at(location, wanted) if location else plan
    return book(shop, plan, "return", 1, occurred_at, **origin)


@transition
def review_order(shop, order, approve):
    decision = "approved" if approve else "rejected"
    if order.review == decision:
        raise Replay
    if order.review != "open":
        raise Refusal("not_in_review")
    order.review = decision
    if approve:
        return
    if order.status == "paid":
        free_units(shop, order, unshipped(order), reason="rejected")
        order.payments[order.payment_ref] = "rejected"
    else:
        cancel(shop, order, "rejected")
