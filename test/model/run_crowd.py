"""Concurrent clients, whose journals must agree with the database afterwards.

With --crashes this program asks its parent for them, since the parent owns the
server: it prints the line "crash", and reads a line once that has happened.
"""

import multiprocessing
import random
import sys
import time
import traceback
from contextlib import closing

import activities
import invariants
import preorders
import settled
from activities import OPENING_STOCK, POLICIES, SALE, SHOPS, SUBSCRIBER
from client import Client, Finished, Journal, Tickets, connect, wait_until
from database import spell
from referee import require_none
from rounds import option_parser

ACTIVITIES = activities.ACTIVITIES | preorders.ACTIVITIES
OPEN_ACTIVITIES = 5
MIN_PHASES = 5

# A run in which one of these never happened has not tested what it is meant to.
MUST_HAPPEN = (
    "rolled back",
    ("decrement", "insufficient"),
    ("decrement_cas", "version_conflict"),
    ("place_order", "insufficient"),
    ("place_order", "limit_reached"),
    ("place_order", "sale_sold_out"),
    ("confirm_payment", "late_payment"),
    ("set_available", "version_conflict"),
    ("acquire_lease", "held"),
    ("return_lines", "ok"),
    ("ship", "backordered"),
    "left waiting",
    *settled.WATCHER["kinds"],
)


def open_shops(database):
    database.require_unused()
    for shop in SHOPS:
        for sku, quantity in OPENING_STOCK.items():
            database.call(
                "create_item", {"sku": sku, "quantity": quantity, "shop": shop}
            )
        for sku, rules in POLICIES.items():
            database.call("set_policy", {"sku": sku, **rules, "shop": shop})
        database.call("set_sale", {**SALE, "shop": shop})
        for subscriber in (SUBSCRIBER, settled.WATCHER):
            database.call("subscribe", {**subscriber, "shop": shop})


def keep_busy(client):
    rng, waiting = client.rng, []
    while True:
        if len(waiting) < OPEN_ACTIVITIES:
            (activity,) = rng.choices(list(ACTIVITIES), ACTIVITIES.values())
            steps = activity(client, rng.choices(SHOPS, (4, 1))[0]) or iter(())
        else:
            steps = waiting.pop(rng.randrange(len(waiting)))
        if next(steps, Finished) is not Finished:
            waiting.append(steps)


def run_client(options, number, tickets, pipe):
    """A process's whole life. It sends back its journal, or why it failed."""
    rng = random.Random(f"{options.seed}/{number}")
    client = Client(options.dsn, f"c{number}", rng, tickets)
    try:
        keep_busy(client)
    except Finished:
        pipe.send(client.journal)
    except Exception:
        tickets.stop()
        calls = "\n  ".join(spell(*call) for call in client.log)
        pipe.send(
            f"The last calls of client {number}:\n  {calls}\n{traceback.format_exc()}"
        )


def start_client(options, number, tickets):
    ours, theirs = multiprocessing.Pipe(duplex=False)
    arguments = (options, number, tickets, theirs)
    multiprocessing.Process(target=run_client, args=arguments, daemon=True).start()
    theirs.close()
    return ours


def supervise(options, tickets):
    """Divide the run into phases; in each, crash and then audit, under load."""
    rng = random.Random(options.seed)
    phases = max(options.crashes, MIN_PHASES)
    length = options.operations / phases
    for phase in range(phases):
        tickets.limit.value = round((phase + 1) * length)
        mark = (phase + rng.uniform(0.1, 0.5)) * length
        while tickets.taken.value < min(mark, tickets.total.value):
            time.sleep(0.005)
        if tickets.total.value == 0:
            return
        if phase < options.crashes:
            print("crash", flush=True)
            input()
        with closing(connect(options.dsn)) as database:
            invariants.check_audit(database)


def collect(pipes):
    journal = Journal()
    for pipe in pipes:
        result = pipe.recv()
        if isinstance(result, str):
            sys.exit(result)
        journal.merge(result)
    return journal


def wait_for_expiry(database):
    overdue = (
        "SELECT 1 FROM stock.orders"
        " WHERE status = 'pending' AND expires_at < now() + interval '1 min' LIMIT 1"
    )
    wait_until("the worker", lambda: not database.query(overdue))


def report(options, journal, seconds):
    figures = journal.figures
    print(
        f"{figures['operations']} operations by {options.clients} clients"
        f" in {seconds:.0f} s, {figures['rolled back']} of them rolled back\n"
        f"{options.crashes} crashes; {figures['unanswered']} tries went unanswered,"
        f" and {figures['replayed after a crash']} retries were replays\n"
        f"checked: {len(journal.orders)} orders, {len(journal.movements)} movements,"
        f" {len(journal.refunds)} refunds, {len(journal.grants)} leases,"
        f" {len(journal.events)} events, {figures['backorder_filled']} fills,"
        f" {sum(figures[kind] for kind in settled.ALERTS)} alerts"
    )


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--operations", type=int, default=10000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--crashes", type=int, default=0)
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    with closing(connect(options.dsn)) as database:
        open_shops(database)

    start = time.monotonic()
    tickets = Tickets(options.operations)
    pipes = [start_client(options, n, tickets) for n in range(options.clients)]
    supervise(options, tickets)
    journal = collect(pipes)
    seconds = time.monotonic() - start

    database = connect(options.dsn)
    wait_for_expiry(database)
    settled.wait_for_fills(database)
    invariants.check_all(database, journal)
    settled.check_all(database, journal)
    required = MUST_HAPPEN + (("unanswered",) if options.crashes else ())
    require_none("never happened", [f for f in required if not journal.figures[f]])
    report(options, journal, seconds)


if __name__ == "__main__":
    main()
