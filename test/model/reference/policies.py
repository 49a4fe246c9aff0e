"""A level's rules, and the alerts that `low_stock` turns on."""

from dataclasses import replace

from .expected import Only, exactly
from .items import Policy
from .levels import change
from .locations import check_level, meant, shown
from .shop import Malformed, Replay, verdict

UNSET = vars(Policy())


def state_of(level):
    if level.policy.low_stock is None:
        return None
    if level.available == 0:
        return "out"
    return "low" if level.available <= level.policy.low_stock else "ok"


def alert_for(old, new):
    if old == new:
        return None
    if new == "out":
        return "out_of_stock"
    if old == "out":
        return "back_in_stock"
    return "low_stock" if new == "low" else None


def report(shop, sku, location):
    """Write the alert that is due. Returns whether there was one."""
    level = shop.level(sku, location)
    kind = alert_for(level.reported, state_of(level))
    level.reported = state_of(level)
    if kind:
        detail = Only(location=location, available=level.available)
        shop.emit(kind, sku=sku, detail=detail)
    return kind is not None


def change_rules(shop, sku, location, rules):
    check_level(shop, sku, location)
    old = shop.level(sku, location).policy
    new = replace(old, **rules)
    if new == old:
        raise Replay
    if location not in shop.items[sku].levels:
        shop.open_level(sku, location).version = exactly(1)
    level = shop.level(sku, location)
    if new.low_stock != old.low_stock:
        report(shop, sku, location)
    level.policy = new
    level.top_up_buffer(level.surplus)
    level.version += 1
    level.is_used = True
    if new.low_stock != old.low_stock:
        level.reported = state_of(level)


def set_policy(shop, sku, location=None, unset=(), **rules):
    if any(rule in rules for rule in unset):
        raise Malformed
    rules |= {rule: UNSET[rule] for rule in unset}
    location = meant(shop, sku, location)
    row = verdict(change_rules, shop, sku, location, rules)
    return change(row, shown(shop, sku, location))
