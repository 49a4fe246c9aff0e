"""Which locations give an order its units. Nothing here changes the shop.

`wanted` is units by SKU. A plan is units by SKU and location.
"""

from collections import Counter, namedtuple

from .allowance import backorderable, orderable
from .expected import AnyOrder, Having
from .locations import by_preference
from .shop import Refusal

Plans = namedtuple("Plans", "held backordered")


def shortage(sku, requested, available):
    return {"sku": sku, "requested": requested, "available": available}


def insufficient(short):
    return Refusal("insufficient", Having(short=AnyOrder(short)))


def all_at(location, wanted):
    return {(sku, location): units for sku, units in wanted.items()}


def by_sku(plan):
    wanted = Counter()
    for (sku, _), units in plan.items():
        wanted[sku] += units
    return wanted


def shortages(shop, plan, figure="available"):
    return [
        shortage(sku, units, have)
        for (sku, location), units in plan.items()
        if units > (have := getattr(shop.level(sku, location), figure))
    ]


def check_stock(shop, plan, figure="available"):
    if short := shortages(shop, plan, figure):
        raise insufficient(short)


def in_turn(sku, units, offers):
    """Plan as many of the units as the offers, by location, cover in their order."""
    plan = {}
    for location, offer in offers.items():
        if taken := min(units, offer):
            plan[sku, location] = taken
            units -= taken
    return plan


def line_by_line(shop, wanted, usable):
    plans, short = Plans({}, {}), []
    for sku, units in wanted.items():
        offers = {name: shop.level(sku, name).available for name in usable}
        whole = [name for name in usable if offers[name] >= units]
        plans.held.update(in_turn(sku, units, {whole[0]: units} if whole else offers))
        rest = units - sum(offers.values())
        if rest <= 0:
            continue
        covering = [name for name in usable if backorderable(shop, sku, name) >= rest]
        if covering:
            plans.backordered[sku, covering[0]] = rest
        else:
            short.append(shortage(sku, units, units - rest))
    if short:
        raise insufficient(short)
    return plans


def units_missing(short):
    return sum(line["requested"] - line["available"] for line in short)


def beyond_allowance(shop, short, location):
    return [s for s in short if s["requested"] > orderable(shop, s["sku"], location)]


def source(shop, wanted, listed, split):
    """Plan by the first rule that works."""
    allowed = listed or by_preference(shop, None)
    usable = [name for name in allowed if shop.locations[name].sellable]
    misses = [shortages(shop, all_at(name, wanted)) for name in usable]
    if [] in misses:
        return Plans(all_at(usable[misses.index([])], wanted), {})
    if split or not usable:
        return line_by_line(shop, wanted, usable)
    unserved = [beyond_allowance(shop, *pair) for pair in zip(misses, usable)]
    if [] in unserved:
        return line_by_line(shop, wanted, [usable[unserved.index([])]])
    raise insufficient(unserved[misses.index(min(misses, key=units_missing))])
