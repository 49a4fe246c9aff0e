"""Goods that really came in or left, and that a count may have seen already."""

from .expected import exactly
from .sourcing import check_stock

KINDS = ("decrement", "increment", "ship", "return", "transfer", "receive")


def is_seen(level, occurred_at):
    if occurred_at is None or level.counted_at is None:
        return False
    return exactly(occurred_at) <= level.counted_at


def check_unseen(shop, plan, figure, occurred_at):
    """What a count has seen leave is never insufficient."""
    unseen = {at: plan[at] for at in plan if not is_seen(shop.level(*at), occurred_at)}
    check_stock(shop, unseen, figure)


def pay_deficit(level, units, occurred_at):
    """Returns how many of these units the standing count had missed."""
    if units < 0 or occurred_at is None or not level.deficit:
        return 0
    if level.entered_at <= exactly(occurred_at):
        return 0
    paid = min(units, level.deficit)
    level.deficit -= paid
    return paid


def book_line(shop, at, kind, units, occurred_at, origin):
    level = shop.level(*at)
    promised = units if kind == "ship" else 0
    moment = occurred_at and exactly(occurred_at)
    seen = is_seen(level, occurred_at)
    known = units if seen else pay_deficit(level, units, occurred_at)
    if not known:
        shop.move(*at, kind, units, allocated=promised, occurred_at=moment, **origin)
        return False
    reported = {
        "on_hand_delta": units,
        "allocated_delta": promised,
        "available_delta": units - promised,
    }
    real = shop.shift(*at, kind, units - known, allocated=promised)
    rest = {name: real[name] - reported.get(name, 0) for name in real}
    shop.record(level, kind, moment, **reported, **origin)
    shop.record(level, "correction", level.counted_at, **rest, **origin)
    return seen


def book(shop, plan, kind, sign, occurred_at=None, **origin):
    """Move the planned units in or out. Returns the answer's detail."""
    seen = [
        book_line(shop, at, kind, sign * units, occurred_at, origin)
        for at, units in plan.items()
    ]
    return {"counted": any(seen) or None}
