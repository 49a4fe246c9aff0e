"""Setting up locations, and finding the one that a call means."""

from dataclasses import replace

from .expected import Having
from .items import DEFAULT, Location
from .shop import Malformed, Refusal, Replay, clashes, plain_change


@plain_change
def set_location(shop, location, **terms):
    if clashes(location, shop.locations):
        raise Malformed
    known = shop.locations.get(location)
    if known and replace(known, **terms) == known:
        raise Replay
    vars(shop.locations.setdefault(location, Location())).update(terms)


def check_known(shop, *names):
    for name in names:
        if name is not None and name not in shop.locations:
            raise Refusal("unknown_location", Having(location=name))


def meant(shop, sku, location, selling=False):
    """The location as named, or else the item's only one. None if it has several."""
    if location is not None:
        return location
    levels = shop.items[sku].levels if sku in shop.items else {}
    used = [name for name, level in levels.items() if level.is_used]
    if not used:
        return next(iter(levels)) if len(levels) == 1 else DEFAULT
    if selling and len(used) > 1:
        used = [name for name in used if shop.locations[name].sellable]
    return used[0] if len(used) == 1 else None


def check_level(shop, sku, location):
    """The refusals of a call about one level. `location` is what meant() gave."""
    shop.item(sku)
    check_known(shop, location)
    if location is None:
        raise Refusal("location_required")


def shown(shop, sku, location):
    """The level whose figures an answer has, if there is one."""
    if sku in shop.items and location in shop.locations:
        return shop.level(sku, location)
    return None


def by_preference(shop, listed):
    """All locations: those of the list, then the others by priority and name."""
    ranked = sorted(shop.locations, key=lambda n: (shop.locations[n].priority, n))
    return list(dict.fromkeys([*(listed or ()), *ranked]))
