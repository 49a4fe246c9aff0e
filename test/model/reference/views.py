"""The rows that each view must show for a shop. Naming columns come first."""

from ipaddress import ip_interface

from . import payments as payment_rules
from . import sales as sale_rules
from .allowance import covered_at, incoming
from .holdings import holdings, sources
from .items import FIGURES
from .policies import UNSET
from .services import holder


def columns(source, names):
    return {name: getattr(source, name) for name in names.split()}


def locations(shop):
    if not shop.items and len(shop.locations) == 1:
        return
    for name, location in shop.locations.items():
        yield {"location": name, **vars(location)}


def each_level(shop):
    for sku, location in shop.each_level():
        yield {"sku": sku, "location": location}, shop.level(sku, location)


def location_levels(shop):
    for names, level in each_level(shop):
        yield {
            **names,
            **{figure: getattr(level, figure) for figure in FIGURES},
            "incoming": incoming(shop, **names),
            **{
                rule: None if value == UNSET[rule] else value
                for rule, value in vars(level.policy).items()
            },
            **columns(level, "version counted_at"),
        }


def levels(shop):
    for sku, item in shop.items.items():
        yield {
            "sku": sku,
            **{figure: item.total(figure) for figure in FIGURES},
            "incoming": sum(incoming(shop, sku, location) for location in item.levels),
            **columns(item, "archived version"),
        }


def movements(shop):
    for names, level in each_level(shop):
        for movement in filter(None, [level.carried, *level.ledger]):
            yield {**names, **movement}


def inbound(shop):
    for key, delivery in shop.inbound.items():
        for sku, line in delivery.lines.items():
            yield {
                "inbound_key": key,
                "sku": sku,
                **vars(line),
                "outstanding": delivery.outstanding().get(sku, 0),
                **columns(delivery, "from_location due_at closed"),
            }


def orders(shop):
    names = (
        "status buyer sale_key cancel_reason payment_ref deferred"
        " created_at expires_at paid_at cancelled_at"
    )
    for key, order in shop.orders.items():
        in_review = order.review == "open"
        yield {"order_key": key, "in_review": in_review, **columns(order, names)}


def order_lines(shop):
    for key, order in shop.orders.items():
        for sku, line in order.lines.items():
            held = line.unshipped - line.backordered
            yield {
                "order_key": key,
                "sku": sku,
                **columns(line, "quantity shipped cancelled returned backordered"),
                "to_ship": held if order.is_allocated else 0,
            }


def order_sources(shop):
    for key, order in shop.orders.items():
        for sku, location, source in sources(shop, order):
            names = {"order_key": key, "sku": sku, "location": location}
            yield {**names, **columns(source, "held backordered shipped")}


def pick_list(shop):
    for key, order in shop.orders.items():
        if order.is_allocated and order.review != "open":
            for (sku, location), units in holdings(shop, order).items():
                names = {"order_key": key, "sku": sku, "location": location}
                since = order.deferred_at or order.paid_at
                yield {**names, "quantity": units, "since": since}


def backorders(shop):
    for names, level in each_level(shop):
        place = 0
        for backorder in level.queue:
            place += backorder.quantity
            due_at = covered_at(shop, **names, place=place)
            yield {**names, **vars(backorder), "due_at": due_at}


def payment_rows(shop, fates):
    for key, order in shop.orders.items():
        for ref, fate in fates(order).items():
            yield {"order_key": key, "payment_ref": ref, "state": fate}


def payments(shop):
    return payment_rows(shop, lambda order: order.payments)


def refunds_due(shop):
    return payment_rows(shop, payment_rules.refunds_due)


def stuck_payments(shop):
    for key, order in shop.orders.items():
        if payment_rules.is_stuck(shop, order):
            names = "buyer payment_ref paying_since expires_at"
            yield {"order_key": key, **columns(order, names)}


def sales(shop):
    for key, sale in shop.sales.items():
        yield {
            "sale_key": key,
            "skus": sorted(sale.skus),
            **columns(sale, "sold " + " ".join(sale_rules.RULES)),
            "exclusive": sale.exclusive is not False,
        }


def reviews(shop):
    for key, order in shop.orders.items():
        if order.review == "open":
            yield {"order_key": key, **columns(order, "sale_key buyer address status")}


def blocks(shop):
    for (buyer, network), terms in sale_rules.blocks_in_force(shop).items():
        if network is not None:  # as psycopg reads an inet
            single = network.num_addresses == 1
            network = network.network_address if single else ip_interface(network)
        yield {"buyer": buyer, "network": network, **terms}


def leases(shop):
    for name, lease in shop.leases.items():
        if holder(shop, name):
            yield {"name": name, **columns(lease, "token expires_at")}


def subscribers(shop):
    for name, subscriber in shop.subscribers.items():
        backlog = len(subscriber.backlog)
        yield {"subscriber": name, "kinds": subscriber.kinds, "backlog": backlog}


VIEWS = {
    view.__name__: view
    for view in (
        locations,
        location_levels,
        levels,
        movements,
        inbound,
        orders,
        order_lines,
        order_sources,
        pick_list,
        backorders,
        payments,
        refunds_due,
        stuck_payments,
        sales,
        reviews,
        blocks,
        leases,
        subscribers,
    )
}
