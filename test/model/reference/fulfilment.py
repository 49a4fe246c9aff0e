"""What happens to the units of a placed order: moves, fulfilment and reviews."""

from collections import Counter

from .backorders import give_up, given_up
from .holdings import first_of, hold, holdings
from .locations import check_known
from .orders import announce, cancel, keyed_transition, transition
from .shop import Malformed, Refusal, Replay, refuse_skus, summed
from .sourcing import all_at, by_sku, check_stock


def unshipped(order):
    return {sku: line.unshipped for sku, line in order.lines.items() if line.unshipped}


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
    if order.status != "paid":
        raise Refusal("not_paid")
    left = by_sku(movable)
    wanted = wanted or left
    if not wanted and done_before:
        raise Replay
    if not wanted or any(units > left[sku] for sku, units in wanted.items()):
        raise Refusal("exceeds_order")
    return wanted


def picked(shop, held, wanted):
    """Plan a parcel: first what is really on hand, then what is only promised."""
    there = {at: min(units, shop.level(*at).on_hand) for at, units in held.items()}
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
def ship(shop, order, wanted, key, location=None):
    check_known(shop, location)
    held = only_at(location, holdings(shop, order))
    shipped = only_at(location, holdings(shop, order, "shipped"))
    awaited = holdings(shop, order, "backordered")
    if awaited and order.status == "paid":
        if key is None:
            raise Malformed
        check_arrived(wanted, by_sku(held), by_sku(only_at(location, awaited)))
    wanted = choose(order, wanted, held, shipped)
    if order.review == "open":
        raise Refusal("in_review")
    plan = picked(shop, held, wanted)
    check_stock(shop, plan, "on_hand")
    origin = {"order_key": order.key, "idempotency_key": key}
    for (sku, place), units in plan.items():
        source = order.lines[sku].sources[place]
        source.held -= units
        source.shipped += units
        shop.move(sku, place, "ship", on_hand=-units, allocated=-units, **origin)
    announce(shop, "shipped", order, wanted)


def free_units(shop, order, wanted, **origin):
    give_up(shop, order, given_up(shop, order, wanted), "cancel_lines", **origin)
    for sku, units in wanted.items():
        order.lines[sku].cancelled += units
        order.count_for_sale(sku, -units)
    if wanted:
        announce(shop, "lines_cancelled", order, wanted)


@keyed_transition
def cancel_lines(shop, order, wanted, key, reason=None):
    cancelled = any(line.cancelled for line in order.lines.values())
    wanted = choose(order, wanted, holdings(shop, order, "unshipped"), cancelled)
    free_units(shop, order, wanted, idempotency_key=key, reason=reason)


@keyed_transition
def return_lines(shop, order, wanted, key, restock, location=None):
    check_known(shop, location)
    away = holdings(shop, order, "unreturned")
    wanted = choose(order, wanted, away, holdings(shop, order, "returned"))
    plan = first_of(away, wanted)
    for (sku, place), units in plan.items():
        order.lines[sku].sources[place].returned += units
        order.count_for_sale(sku, -units)
    if restock:
        origin = {"order_key": order.key, "idempotency_key": key}
        for at, units in (all_at(location, wanted) if location else plan).items():
            shop.move(*at, "return", on_hand=units, **origin)
    announce(shop, "returned", order, wanted)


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
