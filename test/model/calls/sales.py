"""Arguments for the functions about sales and the block list."""

from reference.sales import RULES

from .parts import (
    BUYERS,
    DAY,
    FAST_RATE,
    HOUR,
    INSTANT,
    NETWORKS,
    SALE_SKUS,
    SALES,
    SKUS,
    SLOW_RATE,
    Parts,
)


class SaleCalls(Parts):
    def rules(self, probability):
        choices = {
            "quantity": (2, 6, 15),
            "per_buyer": (1, 3, 5),
            "ttl": (HOUR, 3 * HOUR, INSTANT),
            "exclusive": (True, False),
            "required_tags": (["captcha"], ["captcha", "member"]),
            "min_account_age": (30 * DAY,),
            "min_spend": (100,),
            "max_per_address": (1, 2),
            "address_window": (DAY,),
        }
        return {rule: self.maybe(probability, *choices[rule]) for rule in choices}

    def rates(self):
        """Set once: what a change of rate does to the tries so far is left open."""
        pairs = [(SLOW_RATE, None), (None, SLOW_RATE), (SLOW_RATE, SLOW_RATE)]
        return dict(
            zip(("buyer_rate", "ip_rate"), self.one(*pairs, (FAST_RATE, SLOW_RATE)))
        )

    def set_sale(self):
        rules = self.rules(0.12)
        rules["skus"] = self.maybe(
            0.2, [self.sku(SALE_SKUS + ["none"]), self.sku(SKUS)]
        )
        if self.chance(0.4):
            rule = self.one("starts_at", "ends_at")
            rules[rule] = self.moments[-1] + self.one(-DAY, -INSTANT, DAY, DAY)
        free = [r for r in RULES if rules.get(r) is None and not r.endswith("_rate")]
        unset = self.maybe(0.6, self.some(free, len(free)))
        return {"sale_key": self.one(*SALES * 5, "late"), **rules, "unset": unset}

    def sale_status(self):
        return {"sale_key": self.one(*SALES, "late")}

    end_sale = sale_status

    def unblock(self):
        buyer, network = self.one(*BUYERS[:3]), self.one(*NETWORKS)
        return self.one(
            {"buyer": buyer}, {"network": network}, dict(buyer=buyer, network=network)
        )

    def block(self):
        until = self.maybe(0.4, self.moments[0] + DAY)
        return {**self.unblock(), "until": until, "reason": self.reason()}
