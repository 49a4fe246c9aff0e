"""Random calls, drawn from few names so that they run into each other.

Time takes part without making a run depend on the machine's speed: a duration
is either an instant, which is over before the next call, or outlasts the round.
A rate either refills far too slowly to matter, or is too high to reach.
"""

from datetime import timedelta

from database import clock
from reference.items import MAX_LEVEL

from .inbound import InboundCalls
from .levels import LevelCalls
from .moving import MovingCalls
from .orders import OrderCalls
from .parts import DAY, HOUR, LOCATIONS, SALE_SKUS, SALES, SKUS
from .policies import PolicyCalls
from .sales import SaleCalls
from .services import ServiceCalls

BAD_NAMES = [None, "", "x" * 256]
BAD_LINES = [[], [{"sku": "A", "quantity": 0}], [{"sku": "A", "quantity": 1, "x": 1}]]
BAD_VALUES = {
    **dict.fromkeys(("shop", "sku", "order_key", "name", "subscriber"), BAD_NAMES),
    **dict.fromkeys(("inbound_key", "from_location", "to_location"), BAD_NAMES),
    "new_sku": BAD_NAMES,
    "location": BAD_NAMES[1:],
    "locations": [[], *(["east", name] for name in BAD_NAMES)],
    "occurred_at": [clock() + 400 * DAY],
    **dict.fromkeys(("quantity", "backorder_limit"), [-1, MAX_LEVEL + 1]),
    **dict.fromkeys(("safety_stock", "low_stock"), [-1, MAX_LEVEL + 1]),
    "unset": [["colour"]],
    "ttl": [timedelta(0), -HOUR, 367 * DAY],
    "lines": BAD_LINES,
    "context": [{"colour": "red"}, {"ip": "nowhere"}],
}

# How often each function is called, relative to the others.
WEIGHTS = {
    "create_item": 1,
    "decrement": 3,
    "decrement_cas": 3,
    "increment": 6,
    "set_available": 4,
    "set_on_hand": 5,
    "set_on_hand_batch": 2,
    "lock_item": 1,
    "archive_item": 3,
    "repair": 1,
    "available": 1,
    "availability": 3,
    "place_order": 12,
    "place_cart": 12,
    "place_batch": 4,
    "begin_payment": 9,
    "fail_payment": 7,
    "confirm_payment": 10,
    "defer_payment": 4,
    "cancel_order": 4,
    "extend_order": 3,
    "amend_order": 14,
    "ship": 8,
    "cancel_lines": 3,
    "return_lines": 4,
    "resolve_payment": 2,
    "review_order": 3,
    "set_sale": 7,
    "end_sale": 1,
    "sale_status": 3,
    "block": 1,
    "unblock": 2,
    "rate_limit": 1,
    "acquire_lease": 2,
    "renew_lease": 1,
    "release_lease": 1,
    "subscribe": 1,
    "unsubscribe": 0.5,
    "take_events": 3,
    "import_orders": 4,
    "rename_item": 1,
    "forget_buyer": 1.5,
}
ONLY_IF_LOCATED = {
    "set_location": 3,
    "move_order": 8,
    "expect_inbound": 3,
    "send_transfer": 5,
    "receive_inbound": 6,
    "close_inbound": 1.5,
}
ONLY_IF_RULED = {"set_policy": 6}
WEIGHTS |= ONLY_IF_LOCATED | ONLY_IF_RULED

# A repeat may differ in one of these. Some are part of a key's request, some not.
VARIED = (
    "location",
    "to_location",
    "locations",
    "split",
    "reason",
    "due_at",
    "occurred_at",
    "force",
    "paid",
    "retry",
    "revive",
)


class Calls(
    LevelCalls,
    PolicyCalls,
    InboundCalls,
    OrderCalls,
    SaleCalls,
    ServiceCalls,
    MovingCalls,
):
    """Makes arguments for one shop, with a method for each function."""

    def __init__(self, rng, model, shop_name):
        super().__init__(rng, model, shop_name)
        self.history = []

    def draw(self, functions):
        """A new call, or a recent one again."""
        self.moments.append(clock())
        if self.history and self.chance(0.18):
            return self.again(*self.one(*self.history[-4:]))
        functions = [f for f in functions if self.located or f not in ONLY_IF_LOCATED]
        functions = [f for f in functions if self.ruled or f not in ONLY_IF_RULED]
        (function,) = self.rng.choices(functions, [WEIGHTS[f] for f in functions])
        arguments = {**getattr(self, function)(), "shop": self.shop_name}
        if self.chance(0.5):
            arguments = {k: v for k, v in arguments.items() if v is not None}
        self.history.append((function, arguments))
        return function, arguments

    def again(self, function, arguments):
        names = [name for name in VARIED if name in arguments]
        if names and self.chance(0.4):
            name = self.one(*names)
            return function, {**arguments, name: getattr(self, function)()[name]}
        return function, arguments

    def spoil(self, function, arguments):
        """The same arguments, with one that is malformed."""
        if function == "place_batch":
            bad = {"order_key": "bad", "lines": self.one(*BAD_LINES)}
            return {**arguments, "orders": [*arguments["orders"], bad]}
        name = self.one(*(name for name in arguments if name in BAD_VALUES))
        return {**arguments, name: self.one(*BAD_VALUES[name])}

    def stocking(self, sku):
        places = self.some(LOCATIONS[:3], 3) if self.located else [None]
        for number, location in enumerate(places):
            quantity = (
                self.one(8, 20, 40) if len(places) == 1 else self.one(2, 4, 9, 20)
            )
            function = "increment" if number else "create_item"
            level = {"sku": sku, "location": location}
            yield function, {**level, "quantity": quantity}
            if self.ruled and self.chance(0.6):
                yield "set_policy", {**level, **self.policy(0.6)}

    def opening(self):
        """The calls that stock a new shop."""
        calls = [("subscribe", {"subscriber": name}) for name in ("all", "some")]
        if self.located:
            for location in LOCATIONS[1:]:
                terms = {
                    "priority": self.maybe(0.5, 7, 200),
                    "sellable": location != "cage",
                }
                calls.append(("set_location", {"location": location, **terms}))
        for sku in SKUS:
            calls += self.stocking(sku)
        for sale in SALES:
            rules = {"sale_key": sale, "skus": self.some(SALE_SKUS, 2)}
            rules.update(self.rules(0.2), exclusive=self.one(None, False))
            if sale == "rated":
                rules.update(self.rates())
            if sale == "drop":
                rules["max_per_address"] = 1
            calls.append(("set_sale", rules))
        return [(f, {**arguments, "shop": self.shop_name}) for f, arguments in calls]
