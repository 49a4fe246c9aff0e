"""The state of one shop, and the few steps that every rule is made of."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from .expected import ANYTHING, Between, above, exactly

MAX_LEVEL = 10**15
FIGURES = ("available", "reserved", "allocated", "on_hand", "shortfall")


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


@dataclass
class Item:
    """Three numbers; `available` and `shortfall` follow from them."""

    on_hand: int = 0
    reserved: int = 0
    allocated: int = 0
    archived: bool = False
    version: Between = field(default_factory=lambda: exactly(1))
    counted_at: Between = None  # a count from before this is stale
    ledger: list = field(default_factory=list)
    carried: dict = None  # the movement that stands for the pruned ones

    @property
    def available(self):
        return max(0, self.on_hand - self.reserved - self.allocated)

    @property
    def shortfall(self):
        return max(0, self.reserved + self.allocated - self.on_hand)

    def figures(self):
        return {name: getattr(self, name) for name in FIGURES}


class Shop:
    """One tenant. `clock` brackets the call that is being judged."""

    def __init__(self, settings):
        self.settings = settings
        self.clock = None
        self.items = {}
        self.keys = {}
        self.orders = {}
        self.sales = {}
        self.blocks = {}
        self.leases = {}
        self.subscribers = {}
        self.tries = Counter()  # rate counters, which outlive a rollback

    def now(self):
        return self.clock + timedelta(0)

    def has_passed(self, deadline):
        return deadline is not None and deadline <= self.clock

    def item(self, sku):
        if sku not in self.items:
            raise Refusal("unknown_sku")
        return self.items[sku]

    def move(self, sku, kind, on_hand=0, reserved=0, allocated=0, **origin):
        """Change an item's figures, and write the ledger."""
        item = self.items[sku]
        if on_hand == reserved == allocated == 0:
            return
        if item.on_hand + on_hand > MAX_LEVEL:
            raise Malformed
        before = item.figures()
        item.on_hand += on_hand
        item.reserved += reserved
        item.allocated += allocated
        item.version = above(item.version)
        deltas = {
            f"{name}_delta": getattr(item, name) - before[name] for name in before
        }
        blank = dict.fromkeys(("order_key", "idempotency_key", "reason"))
        item.ledger.append(
            {"kind": kind, **deltas, **blank, **origin, "at": self.now()}
        )
        if deltas["shortfall_delta"] > 0:
            self.emit("shortfall", sku=sku)

    def emit(self, kind, order_key=None, sku=ANYTHING, detail=ANYTHING):
        event = {"kind": kind, "order_key": order_key, "sku": sku, "detail": detail}
        for subscriber in self.subscribers.values():
            if subscriber.kinds is None or kind in subscriber.kinds:
                subscriber.backlog.append({**event, "at": self.now()})

    def check_key(self, key, request):
        if key in self.keys:
            if self.keys[key]["request"] == request:
                raise Replay
            raise Refusal("key_conflict")

    def remember_key(self, key, request, order_key=None):
        if key is not None:
            self.keys[key] = {"request": request, "order_key": order_key}


def trim(sku):
    return sku.strip(" \t\r\n\u00a0\ufeff")


def verdict(rule, *args, **kwargs):
    """Run a rule and return the columns that every kind of answer starts with."""
    row = {"ok": True, "outcome": "ok", "replayed": False, "detail": None}
    try:
        rule(*args, **kwargs)
    except Replay:
        row["replayed"] = True
    except Refusal as refusal:
        row.update(vars(refusal), ok=False)
    return row


def plain_change(rule):
    """Make a rule that concerns no item answer with a stock.change."""

    def answer(shop, **arguments):
        return [verdict(rule, shop, **arguments)]

    return answer
