"""A reference model of stock: what every call and view must answer.

It knows nothing of buckets, locks or tables, and serves one caller. Each rule
is a function with the name and the parameters of the SQL function it models.
"""

import pickle
from datetime import timedelta

from . import (
    cleanup,
    counts,
    fulfilment,
    imports,
    inbound,
    levels,
    listing,
    locations,
    orders,
    payments,
    policies,
    sales,
    services,
    upkeep,
)
from .shop import Shop
from .views import VIEWS

DEFAULT_SETTINGS = {"order_ttl": timedelta(minutes=15), "payment_timeout": None}
TOPICS = (
    locations,
    levels,
    counts,
    policies,
    listing,
    inbound,
    orders,
    payments,
    fulfilment,
    sales,
    services,
    imports,
    cleanup,
)
TRIMMED = "sku new_sku skus location locations from_location to_location".split()


def as_understood(value, name=None):
    """In an argument as in a JSON field, NULL is the default and names are trimmed."""
    if isinstance(value, dict):
        return {k: as_understood(v, k) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return [as_understood(element, name) for element in value]
    return str(value).strip(" \t\r\n\u00a0\ufeff") if name in TRIMMED else value


class Model:
    def __init__(self, shop_names, settings=None):
        settings = DEFAULT_SETTINGS | (settings or {})
        self.shops = {name: Shop(settings) for name in shop_names}

    def set_clock(self, clock):
        for shop in self.shops.values():
            shop.clock = clock

    def call(self, function, arguments):
        """Apply a call and return the rows to expect, or raise Malformed.

        A malformed call may have done a part of its work: restore() undoes that.
        """
        arguments = as_understood(arguments)
        if "shop" not in arguments:
            return getattr(upkeep, function)(self.shops.values(), **arguments)
        shop = self.shops[arguments.pop("shop")]
        topic = next(topic for topic in TOPICS if hasattr(topic, function))
        return getattr(topic, function)(shop, **arguments)

    def view(self, view):
        return [
            {"shop": name, **row}
            for name, shop in self.shops.items()
            for row in VIEWS[view](shop)
        ]

    def save(self):
        return pickle.dumps(self.shops)

    def restore(self, saved):
        """Roll back. Rate counters stay as they are."""
        shops = pickle.loads(saved)
        for name, shop in shops.items():
            shop.tries = self.shops[name].tries
        self.shops = shops
