"""What stands beside the stock: rate limits, leases and events."""

import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from .expected import Between, DrawnFrom, above
from .shop import Replay, plain_change

EPOCH = datetime.fromtimestamp(0, timezone.utc)


def rate_limit(shop, key, rate, burst=None):
    """The rate is so low that nothing refills during a round."""
    if shop.tries[key] >= (burst or math.ceil(rate)):
        refill = timedelta(seconds=1 / rate)
        return [{"allowed": False, "retry_after": Between(refill / 2, refill)}]
    shop.tries[key] += 1
    return [{"allowed": True}]


@dataclass
class Lease:
    token: Between
    expires_at: Between
    released: bool = False


def holder(shop, name):
    lease = shop.leases.get(name)
    if lease is None or lease.released or shop.has_passed(lease.expires_at):
        return None
    return lease


def granted(lease):
    return [
        {
            "ok": True,
            "outcome": "ok",
            "token": lease.token,
            "expires_at": lease.expires_at,
        }
    ]


def acquire_lease(shop, name, ttl, wait=None):
    lease = holder(shop, name)
    if lease:
        return [{**granted(lease)[0], "ok": False, "outcome": "held", "token": None}]
    token = Between((shop.clock.low - EPOCH) // timedelta(microseconds=1), 2**63 - 1)
    if name in shop.leases:
        token.low = max(token.low, above(shop.leases[name].token).low)
    shop.leases[name] = Lease(token, shop.now() + ttl)
    return granted(shop.leases[name])


def as_holder(rule):
    def answer(shop, name, token, **arguments):
        lease = holder(shop, name)
        if lease is None or lease.token.low != token:
            return [{"ok": False, "outcome": "not_holder"}]
        return rule(shop, lease, **arguments)

    return answer


@as_holder
def renew_lease(shop, lease, ttl):
    lease.expires_at = shop.now() + ttl
    return granted(lease)


@as_holder
def release_lease(shop, lease):
    lease.released = True
    return [{"ok": True, "outcome": "ok"}]


@dataclass
class Subscriber:
    kinds: list
    backlog: list = field(default_factory=list)


@plain_change
def subscribe(shop, subscriber, kinds=None):
    known = shop.subscribers.get(subscriber)
    if known and set(known.kinds or ()) == set(kinds or ()):
        raise Replay
    shop.subscribers.setdefault(subscriber, Subscriber(kinds)).kinds = kinds


@plain_change
def unsubscribe(shop, subscriber):
    if shop.subscribers.pop(subscriber, None) is None:
        raise Replay


def take_events(shop, subscriber, max_events=100):
    backlog = shop.subscribers.get(subscriber, Subscriber(None)).backlog
    return DrawnFrom(backlog, min(max_events, len(backlog)))
