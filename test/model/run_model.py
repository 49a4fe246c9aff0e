"""Random calls of every function, checked against the reference model.

The server must preload stock but run no worker, which would settle at any moment.
"""

import time
from contextlib import closing
from datetime import timedelta

import rounds
import stories
from calls import WEIGHTS, Calls
from calls.parts import DAY, HOUR, INSTANT
from database import Database, clock
from outcomes import NOT_ROUTED, OUTCOMES, Coverage
from referee import Difference, Referee, require_none
from reference import VIEWS, Model
from reference.expected import Undecidable

STEPS = 280
MAX_DEPTH = 4
MOMENT = timedelta(milliseconds=100)
ISOLATION_LEVELS = ["READ COMMITTED"] * 2 + ["REPEATABLE READ", "SERIALIZABLE"]
SETTINGS = [{}, {}, {"order_ttl": 4 * HOUR, "payment_timeout": 6 * HOUR}]

# Reached only through the view stats and through health.
BEHIND_REPORTS = ("stats_counters", "worker_state")

# A function of each access level, from the lowest up.
ACCESS = {"read": "available", "sell": "place_order", "admin": "set_on_hand"}


class Round:
    """Two shops that use the same names for everything, and must never meet."""

    def __init__(self, options, database, rng, name, coverage):
        self.options = options
        self.database = database
        self.rng = rng
        self.settings = {} if options.router else rng.choice(SETTINGS)
        self.model = Model([f"shop {name}", f"Shop {name}"], self.settings)
        self.referee = Referee(database, self.model, coverage)
        self.log = self.referee.log
        self.shops = [Calls(rng, self.model, shop) for shop in self.model.shops]
        self.functions = callable_functions(options, WEIGHTS)

    def play(self):
        """Returns False if the round had to be cut short."""
        direct = not self.options.router
        if direct:
            self.referee.ask("reset_stats", {})
            self.referee.send("RESET stock.order_ttl; RESET stock.payment_timeout")
        for name, duration in self.settings.items():
            self.referee.send(f"SET stock.{name} = {duration.seconds}")
        try:
            for calls in self.shops:
                for call in calls.opening():
                    self.referee.call(*call)
            for step in range(1, STEPS + 1):
                self.step()
                if step % self.options.check_every == 0:
                    self.referee.check_views()
            while self.referee.levels:
                self.referee.commit()
            self.referee.check_views()
            self.referee.call("audit", {})
            self.start_afresh(self.rng.choice(self.shops))
            if direct:
                self.referee.check_stats()
                self.change_access()
            finished = True
        except Undecidable:
            if self.referee.levels:
                self.referee.send("ROLLBACK")
            finished = False
        self.close_shops()
        return finished

    def step(self):
        steps = {
            self.call: 100,
            self.story: 7,
            self.malformed_call: 2,
            self.expire: 1.5,
            self.settle: 4,
            self.prune: 0.6,
            self.inspect: 0.8,
            self.outlive_deadline: 0.4,
            self.outlive_rule: 0.25,
            self.steer_transaction: 0 if self.options.router else 10,
        }
        (step,) = self.rng.choices(list(steps), steps.values())
        step(self.rng.choices(self.shops, (4, 1))[0])
        self.referee.check_views(["location_levels"])

    def call(self, calls):
        self.referee.call(*calls.draw(self.functions))

    def story(self, calls):
        for function, arguments in stories.tell(calls):
            if not (self.options.router and function in NOT_ROUTED):
                self.referee.call(function, arguments)

    def malformed_call(self, calls):
        function, arguments = calls.draw(self.functions)
        self.referee.call(function, calls.spoil(function, arguments), malformed=True)

    def small_limit(self, calls):
        """Through a router a limit holds for each shard, not for the sum."""
        return None if self.options.router else calls.maybe(0.5, 1, 7)

    def expire(self, calls):
        self.referee.call("expire_orders", {"max_orders": self.small_limit(calls)})

    def settle(self, _):
        self.referee.call("settle", {})

    def prune(self, calls):
        age = calls.one(INSTANT, INSTANT, DAY)
        self.referee.call(
            "prune", {"older_than": age, "max_rows": self.small_limit(calls)}
        )
        self.referee.ask("prune", {"older_than": age})
        self.referee.check_views()

    def inspect(self, calls):
        self.referee.call(calls.one("audit", "health"), {})

    def outlive_deadline(self, calls):
        """Act on an order before its deadline, and again after it."""
        order = {"order_key": calls.new_order_key(), "shop": calls.shop_name}
        self.referee.call("place_order", {**order, "sku": "A", "ttl": MOMENT})
        deadline = clock() + MOMENT
        begin = ("begin_payment", {**order, "payment_ref": "p1"})
        fail = ("fail_payment", {**order, "payment_ref": calls.one("p1", None)})
        extend = ("extend_order", {**order, "ttl": HOUR})
        self.referee.call(*calls.one(begin, begin, begin, fail, extend))
        sleep_until(deadline)
        for _ in range(3):
            self.referee.call(
                *calls.one(begin, fail, fail, extend, ("expire_orders", {}))
            )

    def outlive_rule(self, calls):
        """Order before and after a sale starts or ends, or a block runs out."""
        shop, moment = {"shop": calls.shop_name}, clock() + MOMENT
        sale = {"sale_key": "timed", "skus": ["B"], **shop}
        rule = calls.one(
            ("set_sale", {**sale, "starts_at": moment, "unset": ["ends_at"]}),
            ("set_sale", {**sale, "ends_at": moment, "unset": ["starts_at"]}),
            ("block", {"buyer": "timed", "until": moment, **shop}),
        )
        self.referee.call(*rule)
        for when in (clock(), moment):
            sleep_until(when)
            for sale_key in ("timed", None):
                order = {"order_key": calls.new_order_key(), "sku": "B", **shop}
                terms = {"buyer": "timed", "sale_key": sale_key}
                self.referee.call("place_order", order | terms)
        self.referee.call("end_sale", {"sale_key": "timed", **shop})

    def steer_transaction(self, calls):
        depth = len(self.referee.levels)
        if depth == 0 or (depth < MAX_DEPTH and calls.chance(0.35)):
            self.referee.begin(calls.one(*ISOLATION_LEVELS))
        elif calls.chance(0.6):
            self.referee.commit()
        else:
            self.referee.roll_back()

    def start_afresh(self, calls):
        """Drop one shop in steps, leaving the other alone, and open it again."""
        request = {"shop": calls.shop_name, "max_rows": calls.one(25, 200, 10000)}
        (row,) = self.referee.call("drop_shop", request)
        while row["drop_shop"]:
            self.referee.call("audit", {})
            (row,) = self.referee.ask("drop_shop", request)
            if row["drop_shop"] > request["max_rows"]:
                raise Difference("rows dropped", request, row)
        self.referee.check_views()
        for call in calls.opening():
            self.referee.call(*call)
        self.referee.check_views()

    def change_access(self):
        """Each grant replaces the last, and includes the levels below it."""
        role = "stock model role"
        self.referee.send(f'BEGIN; CREATE ROLE "{role}"')
        for level in self.rng.sample([*ACCESS, None], 4):
            if level is None:
                self.referee.ask("revoke_access", {"role": role})
            else:
                self.referee.ask("grant_access", {"role": role, "level": level})
            allowed = self.database.query(
                "SELECT f FROM unnest(%s::text[]) f"
                " WHERE has_function_privilege("
                "%s, ('stock.' || f)::regproc, 'EXECUTE')",
                [list(ACCESS.values()), role],
            )
            expected = list(ACCESS.values())[: [None, *ACCESS].index(level)]
            if [row["f"] for row in allowed] != expected:
                raise Difference(f"access level {level}", expected, allowed)
        self.referee.send("ROLLBACK")

    def close_shops(self):
        """Leave nothing for a later round's expire_orders, settle, prune or health."""
        shops = self.model.shops
        call, view = self.database.call, self.database.view
        for row in view("orders", shops):
            if row["status"] in ("pending", "paying"):
                call("cancel_order", pick(row, "order_key", force=True))
        for row in view("backorders", shops):
            call("cancel_lines", pick(row, "order_key"))
        for row in view("refunds_due", shops):
            call("resolve_payment", pick(row, "order_key", "payment_ref"))
        for row in view("location_levels", shops):
            if row["shortfall"]:
                call(
                    "increment", pick(row, "sku", "location", quantity=row["shortfall"])
                )
        for row in view("inbound", shops):
            if row["outstanding"]:
                call("close_inbound", pick(row, "inbound_key"))
        for row in view("sales", shops):
            call("end_sale", pick(row, "sale_key"))
        for row in view("subscribers", shops):
            call("unsubscribe", pick(row, "subscriber"))
        call("settle", {})
        call("prune", {"older_than": INSTANT})


def sleep_until(moment):
    time.sleep(max(0, (moment - clock()).total_seconds()))


def pick(row, *columns, **more):
    return {**{column: row[column] for column in ("shop", *columns)}, **more}


def callable_functions(options, functions):
    return [f for f in functions if not (options.router and f in NOT_ROUTED)]


def require_complete_model(dsn):
    """A new function or view has to be modelled before this test passes again."""
    with closing(Database(dsn)) as database:
        rows = database.query(
            "SELECT proname AS name FROM pg_proc"
            " WHERE pronamespace = 'stock'::regnamespace"
            " AND prorettype <> 'internal'::regtype"
            " UNION SELECT viewname FROM pg_views WHERE schemaname = 'stock'"
        )
    modelled = {*OUTCOMES, *VIEWS, "stats", *BEHIND_REPORTS}
    require_none("not modelled", [r["name"] for r in rows if r["name"] not in modelled])


def main():
    parser = rounds.option_parser(__doc__)
    rounds.add_round_options(parser)
    parser.add_argument(
        "--router", action="store_true", help="the database is a stock_router"
    )
    parser.add_argument(
        "--check-every", type=int, default=30, help="steps between reads of all views"
    )
    options = parser.parse_args()
    if not options.router:
        require_complete_model(options.dsn)
    rounds.play(options, Round, Coverage(callable_functions(options, OUTCOMES)))


if __name__ == "__main__":
    main()
