"""place_batch answers and acts as the same orders do when placed one by one.

Twin shops get the same random calls. The only difference is that one gets each
list of orders as a batch, and the other gets a call for each order.
The server must run no worker, which would settle one twin before the other.
"""

from collections import Counter, deque
from datetime import datetime, timedelta
from itertools import zip_longest

import rounds
from calls import Calls
from calls.parts import LOCATIONS, SALES
from database import clock, spell
from outcomes import Coverage
from referee import Difference
from reference import VIEWS, Model

BATCHES = 12
QUARTER_HOUR = timedelta(minutes=15)
SIZES = (1, 2, 5, 12, 40)
BETWEEN_BATCHES = ["set_sale", "cancel_order", "increment"] * 3 + [
    "archive_item",
    "block",
    "unblock",
    "end_sale",
    "confirm_payment",
    "review_order",
]
IF_LOCATED = ["set_location", "move_order", "send_transfer"]
IF_RULED = ["set_policy"] * 3 + ["expect_inbound"]
# A batch may raise a version by less, and ids depend on the other shop's.
INCOMPARABLE = ("shop", "id", "version")


class Twin:
    """One of the shops. It gives answers in a form that fits the other too."""

    def __init__(self, database, shop, log):
        self.database = database
        self.shop = shop
        self.log = log
        self.start = clock()

    def comparable(self, row):
        """The twins are called at different moments, so times are rounded."""

        def blur(name, value):
            if isinstance(value, datetime):
                return round((value - self.start) / QUARTER_HOUR)
            if name == "detail" and value and "retry_after" in value:
                return {**value, "retry_after": value["retry_after"] > 0}
            return value

        return {k: blur(k, v) for k, v in row.items() if k not in INCOMPARABLE}

    def call(self, function, arguments):
        arguments = {**arguments, "shop": self.shop}
        self.log.append(spell(function, arguments))
        return list(map(self.comparable, self.database.call(function, arguments)))

    def view(self, name):
        return list(map(self.comparable, self.database.view(name, [self.shop])))


def as_single_call(order):
    if len(order["lines"]) > 1:
        return "place_cart", order
    rest = dict(order)
    (line,) = rest.pop("lines")
    return "place_order", {
        **rest,
        "sku": str(line["sku"]),
        "quantity": int(line["quantity"]),
    }


def require_same_rows(subject, expected, actual):
    left, right = (Counter(map(repr, rows)) for rows in (expected, actual))
    if left != right:
        raise Difference(subject, list(left - right), list(right - left))


class Round:
    def __init__(self, options, database, rng, name, coverage):
        self.database = database
        self.coverage = coverage
        self.log = deque(maxlen=60)
        self.single = Twin(database, f"single {name}", self.log)
        self.batched = Twin(database, f"batched {name}", self.log)
        self.calls = Calls(rng, Model([name]), name)

    def play(self):
        for call in self.calls.opening():
            self.call_both(*call)
        for _ in range(BATCHES):
            self.place([self.calls.order() for _ in range(self.calls.one(*SIZES))])
            self.compare_view("location_levels")
            for _ in range(5):
                self.call_both(*self.other_call())
            if self.calls.chance(0.5):
                self.settle()
        self.settle()
        for view in VIEWS:
            self.compare_view(view)
        take = {"subscriber": "all", "max_events": 10000}
        require_same_rows("events", *self.ask_both(Twin.call, "take_events", take))
        require_same_rows("audit", [], self.database.call("audit", {}))
        return True

    def ask_both(self, method, *arguments):
        return [method(twin, *arguments) for twin in (self.single, self.batched)]

    def compare_view(self, view):
        require_same_rows(f"view {view}", *self.ask_both(Twin.view, view))

    def call_both(self, function, arguments):
        require_same_rows(function, *self.ask_both(Twin.call, function, arguments))

    def settle(self):
        """The same orders are filled only if both queues are in the same order."""
        self.log.append(spell("settle", {}))
        self.database.call("settle", {})
        self.compare_view("backorders")

    def other_call(self):
        """A well-formed call that changes what the next batch will meet."""
        function = self.calls.one(
            *BETWEEN_BATCHES,
            *IF_LOCATED * self.calls.located,
            *IF_RULED * self.calls.ruled,
        )
        arguments = getattr(self.calls, function)()
        if "order_key" in arguments:
            arguments["order_key"] = self.calls.one(*self.calls.order_keys[-15:])
        if function == "set_sale":
            arguments["sale_key"] = self.calls.one(*SALES)
        if function == "increment":
            arguments = {
                "sku": arguments["sku"],
                "quantity": self.calls.one(3, 25),
                "location": self.calls.location(1),
            }
        if function == "set_policy":
            del arguments["unset"]
        if function == "set_location":
            arguments["location"] = self.calls.one(*LOCATIONS)
        if function == "send_transfer":
            ends = self.calls.rng.sample(LOCATIONS, 2)
            arguments["from_location"], arguments["to_location"] = ends
        return function, arguments

    def place(self, orders):
        expected = [self.single.call(*as_single_call(order))[0] for order in orders]
        actual = self.batched.call("place_batch", {"orders": orders})
        self.coverage.note("place_batch", actual)
        for number, pair in enumerate(zip_longest(expected, actual), 1):
            if pair[0] != pair[1]:
                raise Difference(f"receipt {number} of the batch", *pair)


def main():
    parser = rounds.option_parser(__doc__)
    rounds.add_round_options(parser)
    coverage = Coverage(["place_batch"])
    rounds.play(parser.parse_args(), Round, coverage)


if __name__ == "__main__":
    main()
