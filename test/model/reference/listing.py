"""What a listing page is told about its items."""

from .allowance import backorderable, covered_at
from .expected import AnyOrder
from .sales import is_sale_only
from .shop import Malformed


def describe(shop, sku, locations):
    row = {"sku": sku, "available": None, "backorderable": None, "due_at": None}
    if sku not in shop.items:
        return {**row, "state": "unknown_sku"}
    row["available"] = sum(shop.level(sku, name).available for name in locations)
    row["backorderable"] = sum(backorderable(shop, sku, name) for name in locations)
    if not row["available"]:
        dates = (
            covered_at(shop, sku, name, shop.level(sku, name).backordered + 1)
            for name in locations
        )
        row["due_at"] = min(filter(None, dates), default=None)
    states = {
        "archived": shop.items[sku].archived,
        "sale_only": is_sale_only(shop, sku),
        "in_stock": row["available"],
        "backorder": row["backorderable"],
        "out_of_stock": True,
    }
    return {**row, "state": next(state for state in states if states[state])}


def availability(shop, skus=None, locations=None):
    asked = set(shop.locations if locations is None else locations)
    if not asked or asked - shop.locations.keys():
        raise Malformed
    sellable = [name for name in asked if shop.locations[name].sellable]
    if skus is None:
        return AnyOrder([describe(shop, sku, sellable) for sku in shop.items])
    return [describe(shop, sku, sellable) for sku in skus]
