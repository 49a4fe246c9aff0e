"""Runs a release's own model test, which must be on PYTHONPATH, across an update.

  fill    plays on the release, and saves the model with all its orders still open
  resume  goes on with that model, through the users' objects in the schema app
  rounds  plays the usual rounds on an empty database

Every call passes its arguments up to shop by position, as the release has them.
"""

import pickle
import random
from collections import Counter
from functools import partial
from pathlib import Path

import rounds
import run_model
from calls import INSTANT, Calls
from database import Database, as_parameter
from outcomes import OUTCOMES
from referee import Referee
from reference import Model
from run_model import Coverage, Round, callable_functions

SHOPS = 6
UNPAID = ("pending", "paying")

PARAMETERS = """
    SELECT proname::text AS function, name, pg_get_function_arg_default(oid, n::int)
    FROM pg_proc, unnest(proargnames[:pronargs]) WITH ORDINALITY a (name, n)
    WHERE pronamespace = 'stock'::regnamespace AND 'shop' = ANY (proargnames[:pronargs])
    ORDER BY n"""


def read_signatures(dsn):
    """For each function that takes a shop: its parameters, with their defaults."""
    signatures = {}
    for row in Database(dsn).query(PARAMETERS):
        function, name, default = row.values()
        signatures.setdefault(function, {})[name] = default
    return signatures


class ByPosition(Database):
    def __init__(self, dsn, signatures, schema="stock"):
        super().__init__(dsn)
        self.signatures = signatures
        self.schema = schema

    def call(self, function, arguments):
        if function in self.signatures:
            places = [
                f"%({name})s" if name in arguments else default
                for name, default in self.signatures[function].items()
            ]
        else:
            places = [f"{name} => %({name})s" for name in arguments]
        return self.query(
            f"SELECT * FROM {self.schema}.{function}({', '.join(places)})",
            {name: as_parameter(name, value) for name, value in arguments.items()},
        )

    def view(self, name, shops):
        return self.query(
            f"SELECT * FROM {self.schema}.{name} WHERE shop = ANY (%s::text[])",
            [list(shops)],
        )


def without_bad_twins(counts):
    """The release applied a good row although its SKU had a bad one too."""

    def sku(row):
        return row["sku"].strip(" \t\u00a0\ufeff")

    def is_good(row):
        return row["quantity"] not in (None, -1)

    counted = {sku(row) for row in counts if is_good(row)}
    return [row for row in counts if is_good(row) or sku(row) not in counted]


def units_of(order):
    return Counter({sku: line.quantity for sku, line in order.lines.items()})


class LenientReferee(Referee):
    """Steers clear of the two answers that were wrong in the release."""

    def call(self, function, arguments, malformed=False):
        if malformed:
            return super().call(function, arguments, malformed)
        if function == "set_on_hand_batch":
            arguments = arguments | {"counts": without_bad_twins(arguments["counts"])}
        order = self.order_of(arguments)
        if function == "confirm_payment" and order and order.status in UNPAID:
            if arguments["payment_ref"] in getattr(order, "outdated", ()):
                arguments = arguments | {"payment_ref": "never begun"}
        before = order and units_of(order)
        rows = super().call(function, arguments)
        order = self.order_of(arguments)
        if before and units_of(order) - before:
            order.outdated = set(order.payments)
        return rows

    def order_of(self, arguments):
        shop = self.model.shops.get(arguments.get("shop"))
        return shop and shop.orders.get(arguments.get("order_key"))


class LongRound(Round):
    """A round that prunes only when told, and that no deadline can cut short."""

    def __init__(self, options, database, all_shops):
        first = all_shops[0]
        super().__init__(options, database, first.rng, "", Coverage([]))
        self.model = first.model
        self.referee = LenientReferee(database, self.model, Coverage([]))
        self.all_shops = all_shops

    outlive_deadline = outlive_rule = prune = Round.story

    def small_limit(self, calls):
        return None

    def trade(self, steps_each):
        for calls in self.all_shops:
            self.shops = [calls, calls]
            for _ in range(steps_each):
                self.step()
        while self.referee.levels:
            self.referee.commit()
        self.referee.check_views()

    def prune_all(self):
        self.referee.call("prune", {"older_than": INSTANT})
        self.referee.check_views()

    def reject_paid_order(self, calls):
        """Random calls seldom get this far."""
        steps = [
            ("create_item", {"sku": "rare", "quantity": 9}),
            ("set_sale", {"sale_key": "rare", "skus": ["rare"], "max_per_address": 1}),
        ]
        terms = {"sku": "rare", "sale_key": "rare", "context": {"address": "1 Main St"}}
        steps += [("place_order", {"order_key": key, **terms}) for key in "xyz"]
        steps += [
            ("confirm_payment", {"order_key": "z", "payment_ref": "p1"}),
            ("review_order", {"order_key": "z", "approve": False}),
        ]
        for function, arguments in steps:
            self.referee.call(function, arguments | {"shop": calls.shop_name})

    def repeat_requests(self, calls):
        """The keys that were stored before the update must be recognised after it."""
        for function, arguments in calls.history:
            keyed = function.startswith("place_") or arguments.get("idempotency_key")
            if keyed and function in self.functions:
                self.referee.call(function, arguments)

    def finish_orders(self, calls):
        endings = [
            [("cancel_order", {"force": True})],
            [("confirm_payment", {"payment_ref": "p1"}), ("cancel_lines", {})],
            [
                ("confirm_payment", {"payment_ref": "p2"}),
                ("ship", {}),
                ("return_lines", {"restock": True}),
            ],
        ]
        for key in list(calls.shop.orders):
            order = {"order_key": key, "shop": calls.shop_name}
            for function, arguments in self.rng.choice(endings):
                self.referee.call(function, order | arguments)


def fill(options):
    signatures = read_signatures(options.dsn)
    rng = random.Random(options.seed)
    model = Model([f"shop {n}" for n in range(SHOPS)])
    shops = [Calls(rng, model, name) for name in model.shops]
    play = LongRound(options, ByPosition(options.dsn, signatures), shops)
    for calls in shops:
        for call in calls.opening():
            play.referee.call(*call)
    play.trade(80)
    play.prune_all()
    play.trade(200)
    play.reject_paid_order(shops[0])
    options.state.write_bytes(pickle.dumps((signatures, shops)))


def resume(options):
    signatures, shops = pickle.loads(options.state.read_bytes())
    play = LongRound(options, ByPosition(options.dsn, signatures, "app"), shops)
    for calls in shops:
        calls.shop.tries.clear()  # rate limits do not outlive a restart
    play.referee.check_views()
    for calls in shops:
        play.repeat_requests(calls)
    play.trade(40)
    for calls in shops:
        play.finish_orders(calls)
    play.referee.check_views()
    play.referee.call("audit", {})
    play.prune_all()
    play.referee.call("audit", {})


def play_rounds(options):
    signatures, _ = pickle.loads(options.state.read_bytes())
    rounds.Database = partial(ByPosition, signatures=signatures)
    run_model.Referee = LenientReferee
    rounds.play(options, Round, Coverage(callable_functions(options, OUTCOMES)))


def main():
    actions = {"fill": fill, "resume": resume, "rounds": play_rounds}
    parser = rounds.option_parser(__doc__)
    rounds.add_round_options(parser)
    parser.add_argument("action", choices=actions)
    parser.add_argument("--state", type=Path, required=True, help="what fill saves")
    parser.add_argument("--router", action="store_true")
    parser.set_defaults(check_every=30)
    options = parser.parse_args()
    actions[options.action](options)


if __name__ == "__main__":
    main()
