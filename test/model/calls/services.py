"""Arguments for rate limits, leases and events."""

from datetime import timedelta

from outcomes import EVENT_KINDS

from .parts import HOUR, INSTANT, SLOW_RATE, Parts


class ServiceCalls(Parts):
    def rate_limit(self):
        key, burst = self.one(("ann", None), ("login", 2))
        return {"key": key, "rate": SLOW_RATE, "burst": burst}

    def acquire_lease(self):
        wait = self.maybe(0.3, timedelta(0), timedelta(milliseconds=1))
        return {
            "name": self.one("job", "Job"),
            "ttl": self.one(HOUR, HOUR, INSTANT),
            "wait": wait,
        }

    def release_lease(self):
        name = self.one(*self.shop.leases or ["job"])
        lease = self.shop.leases.get(name)
        token = lease.token.low if lease else 2
        return {"name": name, "token": token - self.one(0, 0, 0, 1)}

    def renew_lease(self):
        return {**self.release_lease(), "ttl": self.one(HOUR, 2 * HOUR, INSTANT)}

    def subscribe(self):
        kinds = self.maybe(0.7, sorted(self.some(EVENT_KINDS, 4)))
        return {"subscriber": "some", "kinds": kinds}

    def unsubscribe(self):
        return {"subscriber": "some"}

    def take_events(self):
        return {
            "subscriber": self.one("all", "all", "some"),
            "max_events": self.maybe(0.3, 1, 5),
        }
