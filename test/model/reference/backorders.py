"""A level's queue: joining it, leaving it, and being filled from it."""

from collections import Counter

from .holdings import from_last, hold, holdings, release
from .items import Backorder
from .sourcing import Plans, by_sku


def enqueue(shop, order, plan, since=None):
    """Only an import has a `since`, and may get ahead of others."""
    for (sku, location), units in plan.items():
        order.lines[sku].sources[location].backordered += units
        queue = shop.level(sku, location).queue
        behind = sum(b.since.low > since.high for b in queue if since)
        backorder = Backorder(order.key, units, since or shop.now())
        queue.insert(len(queue) - behind, backorder)


def dequeue(level, backorders, units):
    """Take units out of these backorders in turn. Returns how many of each order."""
    taken = Counter()
    for backorder in backorders:
        part = min(units - taken.total(), backorder.quantity)
        backorder.quantity -= part
        taken[backorder.order_key] += part
    level.queue = [backorder for backorder in level.queue if backorder.quantity]
    return +taken


def withdraw(shop, order, plan):
    """What had been earmarked for these units goes to missing safety stock first."""
    for (sku, location), units in plan.items():
        order.lines[sku].sources[location].backordered -= units
        level = shop.level(sku, location)
        own = [
            backorder for backorder in level.queue if backorder.order_key == order.key
        ]
        dequeue(level, reversed(own), units)
        level.top_up_buffer(level.surplus)


def given_up(shop, order, wanted, keeping=None):
    """Plan which units the order lets go. It keeps those it holds at `keeping`."""
    backordered = from_last(holdings(shop, order, "backordered"), wanted)
    held = {at: n for at, n in holdings(shop, order).items() if at[1] != keeping}
    return Plans(from_last(held, Counter(wanted) - by_sku(backordered)), backordered)


def take(shop, order, plans, kind, **origin):
    hold(shop, order, plans.held, kind, **origin)
    enqueue(shop, order, plans.backordered)


def give_up(shop, order, plans, kind, **origin):
    withdraw(shop, order, plans.backordered)
    release(shop, order, plans.held, kind, **origin)


def fill(shop, sku, location):
    """Hand out the earmarked units. Returns to how many orders."""
    level = shop.level(sku, location)
    if not level.location.sellable:
        return 0
    shares = dequeue(level, level.queue, level.earmarked)
    for key, units in shares.items():
        order = shop.orders[key]
        order.lines[sku].sources[location].backordered -= units
        hold(shop, order, {(sku, location): units}, "fill")
        lines = [{"sku": sku, "quantity": units}]
        shop.notify("backorder_filled", order, location=location, lines=lines)
    return len(shares)
