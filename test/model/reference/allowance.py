"""What a level is expecting, and how much it may sell ahead."""

from .items import MAX_LEVEL


def deliveries(shop, sku, location):
    """The due_at and the outstanding units of each inbound line that is bound here."""
    return [
        (inbound.due_at, inbound.outstanding().get(sku, 0))
        for inbound in shop.inbound.values()
        if sku in inbound.lines and inbound.lines[sku].location == location
    ]


def incoming(shop, sku, location):
    return sum(units for _, units in deliveries(shop, sku, location))


def allowance(shop, sku, location):
    """It may be below zero."""
    level = shop.level(sku, location)
    units = level.policy.backorder_limit
    if level.policy.sell_incoming:
        units += max(0, incoming(shop, sku, location) - level.debt)
    return min(units + level.earmarked, MAX_LEVEL) - level.backordered


def backorderable(shop, sku, location):
    if not shop.locations[location].sellable:
        return 0
    return max(0, allowance(shop, sku, location))


def orderable(shop, sku, location):
    return shop.level(sku, location).available + backorderable(shop, sku, location)


def covered_at(shop, sku, location, place):
    """When the unit at this place in the queue is due, if it is not here yet."""
    level = shop.level(sku, location)
    needed = level.debt + place - (level.free - level.buffer)
    if needed <= 0:
        return None
    for due_at, units in sorted(d for d in deliveries(shop, sku, location) if d[0]):
        needed -= units
        if needed <= 0:
            return due_at
    return None
