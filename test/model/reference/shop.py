"""The state of one shop, and the few steps that every rule is made of."""

from collections import Counter
from contextlib import contextmanager
from copy import copy
from datetime import timedelta

from .expected import ANYTHING, Having, OfBuyer, OneOf, Only, above
from .items import DEFAULT, DELTAS, MAX_LEVEL, Item, Level, Location

BLANK_MOVEMENT = {
    **dict.fromkeys(DELTAS, 0),
    **dict.fromkeys(("order_key", "inbound_key", "idempotency_key", "reason")),
}


class Refusal(Exception):
    """A business "no"."""

    def __init__(self, outcome, detail=ANYTHING, replayed=False):
        self.outcome = outcome
        self.detail = detail
        self.replayed = replayed


class Replay(Exception):
    """The call has been made before: ok, and nothing changes."""


class Malformed(Exception):
    """The call must fail with an error of class 22."""


class Shop:
    """One tenant. `clock` brackets the call that is being judged."""

    def __init__(self, settings):
        self.settings = settings
        self.clock = None
        self.tries = Counter()  # rate counters, which outlive a rollback
        self.clear()

    def clear(self):
        self.locations = {DEFAULT: Location()}
        self.items = {}
        self.inbound = {}
        self.keys = {}
        self.orders = {}
        self.sales = {}
        self.blocks = {}
        self.leases = {}
        self.subscribers = {}

    def now(self):
        return self.clock + timedelta(0)

    def has_passed(self, deadline):
        return deadline is not None and deadline <= self.clock

    def item(self, sku):
        if sku not in self.items:
            raise Refusal("unknown_sku")
        return self.items[sku]

    def add_item(self, sku):
        self.items[sku] = Item(len(self.items))

    def identified(self, wanted):
        """Units by SKU as a request has them: sorted by SKU, and naming the item."""
        return wanted and [
            (self.items[sku].number if sku in self.items else sku, wanted[sku])
            for sku in sorted(wanted)
        ]

    def level(self, sku, location):
        """To read only: one that does not exist is empty, and is not kept."""
        return self.items[sku].levels.get(location) or Level(self.locations[location])

    def each_level(self):
        """The SKU and the location of every level."""
        return [(sku, name) for sku, item in self.items.items() for name in item.levels]

    def open_level(self, sku, location):
        levels = self.items[sku].levels
        if location not in levels:
            level = levels[location] = Level(self.locations[location])
            level.version = above(level.version)
        return levels[location]

    def shift(self, sku, location, kind, on_hand=0, reserved=0, allocated=0):
        """Change a level's figures, and return the deltas."""
        before = copy(self.level(sku, location))
        level = self.open_level(sku, location)
        if on_hand == reserved == allocated == 0:
            return dict.fromkeys(DELTAS, 0)
        if level.on_hand + on_hand > MAX_LEVEL:
            raise Malformed
        level.on_hand += on_hand
        level.reserved += reserved
        level.allocated += allocated
        level.version = above(before.version)
        level.adjust_buffer(before, kind in ("decrement", "transfer", "import"))
        if level.shortfall > before.shortfall and kind != "import":
            named = None if location == DEFAULT else location
            detail = Only(shortfall=level.shortfall, location=named)
            self.emit("shortfall", sku=sku, detail=detail)
        return {
            delta: getattr(level, figure) - getattr(before, figure)
            for delta, figure in DELTAS.items()
        }

    def move(self, sku, location, kind, on_hand=0, reserved=0, allocated=0, **origin):
        """Change a level's figures, and write the ledger."""
        deltas = self.shift(sku, location, kind, on_hand, reserved, allocated)
        if any(deltas.values()):
            self.record(self.level(sku, location), kind, **deltas, **origin)

    def record(self, level, kind, occurred_at=None, **columns):
        at = self.now()
        level.is_used |= kind != "close_inbound"
        times = {"at": at, "occurred_at": occurred_at or at}
        level.ledger.append({"kind": kind, **BLANK_MOVEMENT, **columns, **times})

    def emit(self, kind, order_key=None, sku=ANYTHING, detail=ANYTHING):
        event = {"kind": kind, "order_key": order_key, "sku": sku, "detail": detail}
        for subscriber in self.subscribers.values():
            if subscriber.kinds is None or kind in subscriber.kinds:
                subscriber.backlog.append({**event, "at": self.now()})

    def notify(self, kind, order, **detail):
        self.emit(kind, order.key, detail=OfBuyer(order.buyer, **detail))

    @contextmanager
    def using_key(self, key, request, order_key=None, inbound_key=None):
        """Check an idempotency key, and use it up unless the body refuses."""
        if key in self.keys:
            if self.keys[key]["request"] == request:
                raise Replay
            raise Refusal("key_conflict")
        use = {"request": request, "order_key": order_key, "inbound_key": inbound_key}
        used = {} if key is None else {key: use}
        try:
            yield
        except Replay:
            self.keys |= used
            raise
        self.keys |= used


def clashes(name, names):
    """Whether another of the names differs from this one only in ASCII case."""
    folded = name.encode().lower()
    return any(other != name and other.encode().lower() == folded for other in names)


def summed(lines):
    units = Counter()
    for line in lines:
        units[line["sku"]] += int(line["quantity"])
    return dict(units)


def refuse_skus(outcome, skus):
    """Refuse if there are any. Which of them the answer names is left open."""
    if skus:
        raise Refusal(outcome, Having(sku=OneOf(skus)))


def verdict(rule, *args, **kwargs):
    """Run a rule and return the columns that every kind of answer starts with.

    A rule may return the fields of the detail.
    """
    row = {"ok": True, "outcome": "ok", "replayed": False, "detail": Only()}
    try:
        row["detail"] = Only(**rule(*args, **kwargs) or {})
    except Replay:
        row["replayed"] = True
    except Refusal as refusal:
        row.update(vars(refusal), ok=False)
    return row


def plain_change(rule):
    """Make a rule that concerns no one item answer with a stock.change."""

    def answer(shop, **arguments):
        row = verdict(rule, shop, **arguments)
        return [{**row, "available": None, "version": None}]

    return answer
