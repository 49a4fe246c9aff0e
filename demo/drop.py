"""One drop: a crowd buys until every unit is paid for."""

import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from bench.pgbench import Pgbench, Workload
from bench.shop import Shop
from bench.system import Failure
from bench.workloads import NEW_KEY


def units_wanted() -> int:
    text = os.environ.get("UNITS") or "1000"
    if not text.isdecimal() or not 10 <= int(text) <= 10_000:
        sys.exit("demo: UNITS must be a number from 10 to 10000")
    return int(text)


SKU = "SNEAKER"
UNITS = units_wanted()
TTL = "2 s"
LIMIT_SECONDS = 120
BAR_WIDTH = 30


def crowd(place: str) -> Workload:
    """One buyer in five sends the order twice, and one in ten never pays."""
    return Workload(
        rf"""{NEW_KEY}
        BEGIN;
        SELECT (outcome = 'ok')::int AS placed FROM {place} \gset
        \if :placed
            \sleep 2 ms
            COMMIT;
            \if random(1, 5) = 1
                SELECT outcome FROM {place};
            \endif
            \if random(1, 10) > 1
                SELECT outcome FROM SCHEMA.confirm_payment(:key, 'payment');
            \endif
        \else
            COMMIT;
            \sleep 20 ms
        \endif
        """
    )


@dataclass(frozen=True)
class Tally:
    paid: int = 0
    unpaid: int = 0
    expired: int = 0

    @property
    def oversold(self) -> int:
        return max(0, self.paid + self.unpaid - UNITS)

    def __str__(self) -> str:
        paid = BAR_WIDTH * self.paid // UNITS
        held = math.ceil(BAR_WIDTH * (self.paid + self.unpaid) / UNITS)
        bar = ("#" * paid).ljust(held, "+").ljust(BAR_WIDTH, ".")
        counts = f"{self.paid:5,} paid {self.unpaid:4} unpaid {self.expired:4} expired"
        return f"[{bar}] {counts}"


class Progress:
    """One line that changes on a terminal; elsewhere a new line now and then."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._live = sys.stdout.isatty()
        self._last = Tally()
        self._quiet_until = 0.0

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def say(self, news: object, end: str = "\n") -> None:
        erase = "\r\033[K" if self._live else ""
        print(f"{erase}  {self.elapsed():4.1f} s  {news}", end=end, flush=True)

    def show(self, tally: Tally) -> None:
        if self._live:
            self.say(tally, end="")
        elif tally != self._last and self.elapsed() >= self._quiet_until:
            self.say(tally)
            self._last, self._quiet_until = tally, self.elapsed() + 0.5


@dataclass(frozen=True)
class Outcome:
    sold: int
    expired: int
    oversold: int
    problems: int
    rate: float


def count_orders(shop: Shop) -> Tally:
    """Every order is for one unit."""
    query = f"""SELECT count(*) FILTER (WHERE status = 'paid'),
                       count(*) FILTER (WHERE status = 'pending'),
                       count(*) FILTER (WHERE status = 'cancelled')
                FROM {shop.schema}.orders"""
    return Tally(*shop.database.rows(query)[0])


def opening_rate(shop: Shop) -> float:
    """Orders a second from the first order to the one for the last unit."""
    rate: float = shop.database.value(
        f"""SELECT (count(*) - 1)
                   / date_part('epoch', max(created_at) - min(created_at))
            FROM (SELECT created_at FROM {shop.schema}.orders
                  ORDER BY created_at LIMIT {UNITS}) opening"""
    )
    return rate


def follow(
    shop: Shop, buyers: Pgbench, expirer: str, sweep: Callable[[], None] | None = None
) -> Outcome:
    """Shows the drop until it is over.  sweep expires orders, if nothing else does."""
    progress = Progress()
    tally = Tally()
    oversold = announced = 0
    next_news = 0.0

    while tally.paid < UNITS:
        buyers.check_alive()
        if progress.elapsed() > LIMIT_SECONDS:
            raise Failure(f"the drop did not finish: {tally}")
        progress.show(tally)
        time.sleep(0.1)
        if sweep is not None:
            sweep()

        earlier, tally = tally, count_orders(shop)
        oversold = max(oversold, tally.oversold)
        settled = tally.expired == earlier.expired and progress.elapsed() > next_news
        if tally.expired > announced and (settled or tally.paid >= UNITS):
            progress.say(
                f"{expirer} gave {tally.expired - announced} back to be sold again"
            )
            announced, next_news = tally.expired, progress.elapsed() + 1.5

    buyers.stop()
    tally = count_orders(shop)
    progress.say(tally)
    return Outcome(
        sold=tally.paid,
        expired=tally.expired,
        oversold=max(oversold, tally.oversold),
        problems=len(shop.find_problems()),
        rate=opening_rate(shop),
    )
