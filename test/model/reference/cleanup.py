"""Renaming an item, forgetting a buyer and dropping a shop."""

from .expected import Between, OfBuyer
from .levels import change
from .shop import Refusal, Replay, clashes, plain_change, verdict
from .upkeep import is_finished


def rename(shop, sku, new_sku):
    shop.item(sku)
    if sku == new_sku:
        raise Replay
    others = shop.items.keys() - {sku}
    if new_sku in others or clashes(new_sku, others):
        raise Refusal("exists")
    owners = [*shop.orders.values(), *shop.inbound.values()]
    for by_sku in (shop.items, *(owner.lines for owner in owners)):
        if sku in by_sku:
            by_sku[new_sku] = by_sku.pop(sku)
    for sale in shop.sales.values():
        sale.skus = {new_sku if one == sku else one for one in sale.skus}


def rename_item(shop, sku, new_sku):
    item = shop.items.get(sku)
    return change(verdict(rename, shop, sku, new_sku), item)


def details_naming(shop, buyer):
    return [
        event["detail"]
        for subscriber in shop.subscribers.values()
        for event in subscriber.backlog
        if isinstance(event["detail"], OfBuyer) and event["detail"].buyer == buyer
    ]


@plain_change
def forget_buyer(shop, buyer):
    orders = [order for order in shop.orders.values() if order.buyer == buyer]
    if not all(is_finished(shop, order) for order in orders):
        raise Refusal("open_orders")
    details = details_naming(shop, buyer)
    sales = [
        sale
        for sale in shop.sales.values()
        if buyer in sale.sold_to and shop.has_passed(sale.ends_at)
    ]
    block = shop.blocks.pop((buyer, None), None)
    if not (orders or details or sales or block):
        raise Replay
    for sale in sales:
        del sale.sold_to[buyer]
    for order in orders:
        order.buyer = order.address = None
        order.request = (order.request[0], None, *order.request[2:])
    for detail in details:
        detail.buyer = None


def drop_shop(shop, max_rows=10000):
    """As with prune, the model does at once what may take several calls."""
    rows = len(shop.items) + len(shop.orders) + len(shop.sales)
    shop.clear()
    return [{"drop_shop": Between(min(rows, 1), max_rows if rows else 0)}]
