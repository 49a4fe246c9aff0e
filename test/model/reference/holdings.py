"""An order's lines, and the units that they hold at each location."""

from collections import defaultdict
from dataclasses import dataclass, field

from .items import DEFAULT
from .locations import by_preference
from .sourcing import in_turn


@dataclass
class Source:
    """What a line has from one location."""

    held: int = 0
    backordered: int = 0
    shipped: int = 0
    returned: int = 0

    @property
    def unreturned(self):
        return self.shipped - self.returned

    @property
    def unshipped(self):
        return self.held + self.backordered


@dataclass
class Line:
    quantity: int = 0
    counted: int = 0  # units that the order's sale has sold
    cancelled: int = 0
    sources: dict = field(default_factory=lambda: defaultdict(Source))

    @property
    def backordered(self):
        return sum(source.backordered for source in self.sources.values())

    @property
    def shipped(self):
        return sum(source.shipped for source in self.sources.values())

    @property
    def returned(self):
        return sum(source.returned for source in self.sources.values())

    @property
    def unshipped(self):
        return self.quantity - self.shipped - self.cancelled


def sources(shop, order):
    """Each SKU, location and Source that has units, by SKU and then preference."""
    preferred = by_preference(shop, order.locations)
    for sku, line in sorted(order.lines.items()):
        for location in preferred:
            source = line.sources.get(location)
            if source and (source.unshipped or source.shipped):
                yield sku, location, source


def holdings(shop, order, figure="held"):
    """One figure of the order's sources, as a plan."""
    return {
        (sku, location): getattr(source, figure)
        for sku, location, source in sources(shop, order)
        if getattr(source, figure)
    }


def unshipped(order):
    return {sku: line.unshipped for sku, line in order.lines.items() if line.unshipped}


def first_of(plan, wanted):
    """The part of a plan that has the wanted units, from its start."""
    part = {}
    for sku, units in wanted.items():
        offers = {place: n for (other, place), n in plan.items() if other == sku}
        part |= in_turn(sku, units, offers)
    return part


def from_last(plan, wanted):
    return first_of(dict(reversed(plan.items())), wanted)


def hold(shop, order, plan, kind, sign=1, **origin):
    """Promise the planned units to the order."""
    figure = "allocated" if order.is_allocated else "reserved"
    for (sku, location), units in plan.items():
        order.lines[sku].sources[location].held += sign * units
        change = {figure: sign * units}
        shop.move(sku, location, kind, **change, order_key=order.key, **origin)


def release(shop, order, plan, kind, **origin):
    hold(shop, order, plan, kind, -1, **origin)


def reported_sources(shop, order):
    """A placement's detail.sources, which is left out if it would tell nothing."""
    rows = [
        {
            "sku": sku,
            "location": location,
            "quantity": source.held + source.shipped,
            "backordered": source.backordered,
        }
        for sku, location, source in sources(shop, order)
    ]
    telling = any(row["location"] != DEFAULT or row["backordered"] for row in rows)
    return rows if telling else None
