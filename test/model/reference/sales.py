"""Flash sales and the block list: who may order what, and when."""

import math
from collections import Counter
from datetime import datetime, timedelta
from ipaddress import ip_address, ip_network

from .allowance import orderable
from .expected import Between, Having, exactly
from .shop import Malformed, Refusal, Replay, plain_change

RULES = (
    "quantity starts_at ends_at per_buyer ttl exclusive required_tags min_account_age"
    " min_spend max_per_address address_window buyer_rate ip_rate"
).split()


class Sale:
    """A sale's rules, as attributes named after set_sale's parameters."""

    def __init__(self):
        self.skus = set()
        self.sold = 0
        self.sold_to = Counter()
        for rule in RULES:
            setattr(self, rule, None)

    def quota_left(self):
        if self.quantity is None:
            return math.inf
        return max(0, self.quantity - self.sold)


@plain_change
def set_sale(shop, sale_key, skus=None, unset=(), **rules):
    if skus is None and sale_key not in shop.sales:
        raise Malformed
    for sku in skus or ():
        shop.item(sku)
    sale = shop.sales.setdefault(sale_key, Sale())
    if skus is not None:
        sale.skus = set(skus)
    for rule, value in rules.items():
        setattr(sale, rule, exactly(value) if isinstance(value, datetime) else value)
    for rule in unset:
        setattr(sale, rule, None)


def find(shop, sale_key):
    if sale_key not in shop.sales:
        raise Refusal("unknown_sale")
    return shop.sales[sale_key]


@plain_change
def end_sale(shop, sale_key):
    sale = find(shop, sale_key)
    if shop.has_passed(sale.ends_at):
        raise Replay
    sale.ends_at = shop.now()


def remaining(shop, sale):
    units = (orderable(shop, sku, name) for sku in sale.skus for name in shop.locations)
    return min(sale.quota_left(), sum(units))


def phase(shop, sale):
    if shop.has_passed(sale.ends_at):
        return "ended"
    if sale.starts_at is not None and not shop.has_passed(sale.starts_at):
        return "upcoming"
    return "live" if remaining(shop, sale) else "sold_out"


def sale_status(shop, sale_key):
    sale = shop.sales.get(sale_key)
    if sale is None:
        return [{"phase": "unknown", "server_time": shop.now(), "remaining": None}]
    row = {"phase": phase(shop, sale), "server_time": shop.now()}
    row.update(starts_at=sale.starts_at, ends_at=sale.ends_at)
    row["remaining"] = remaining(shop, sale)
    if row["phase"] == "upcoming":
        start = sale.starts_at.low
        row["starts_in"] = Between(start - shop.clock.high, start - shop.clock.low)
    elif row["phase"] != "ended":
        row["starts_in"] = timedelta(0)
    return [row]


def entries(buyer, network):
    named = [(buyer, None), (None, network and ip_network(network, strict=False))]
    return [entry for entry in named if entry != (None, None)]


def blocks_in_force(shop):
    return {
        entry: terms
        for entry, terms in shop.blocks.items()
        if terms["until"] is None or not shop.has_passed(exactly(terms["until"]))
    }


@plain_change
def block(shop, buyer=None, network=None, until=None, reason=None):
    terms = {"until": until, "reason": reason}
    if all(shop.blocks.get(entry) == terms for entry in entries(buyer, network)):
        raise Replay
    shop.blocks.update(dict.fromkeys(entries(buyer, network), terms))


@plain_change
def unblock(shop, buyer=None, network=None):
    if not any([shop.blocks.pop(entry, None) for entry in entries(buyer, network)]):
        raise Replay


def ip_of(context):
    if context.get("ip") is None:
        return None
    ip = ip_address(context["ip"])
    return getattr(ip, "ipv4_mapped", None) or ip


def check_not_blocked(shop, buyer, context):
    ip = ip_of(context)
    for name, network in blocks_in_force(shop):
        if (name and name == buyer) or (network and ip and ip in network):
            raise Refusal("blocked")


def is_sale_only(shop, sku):
    return any(
        sale.exclusive is not False and not shop.has_passed(sale.ends_at)
        for sale in shop.sales.values()
        if sku in sale.skus
    )


def check_not_sale_only(shop, skus, named):
    for sku in skus:
        if (named is None or sku not in named.skus) and is_sale_only(shop, sku):
            raise Refusal("sale_only")


def count_try(shop, sale_key, buyer, context):
    """Rates are so low that nothing refills during a round, or too high to reach."""
    sale = shop.sales[sale_key]
    limits = [
        ((sale_key, kind, who), rate)
        for kind, who, rate in (
            ("buyer", buyer, sale.buyer_rate),
            ("ip", ip_of(context), sale.ip_rate),
        )
        if who is not None and rate is not None
    ]
    for key, rate in limits:
        if shop.tries[key] >= math.ceil(rate):
            raise Refusal(
                "rate_limited", Having(retry_after=Between(0.5 / rate, 1 / rate))
            )
    shop.tries.update(key for key, _ in limits)


def check_window(shop, sale):
    refusal = {"ended": "ended", "upcoming": "not_started"}.get(phase(shop, sale))
    if refusal:
        raise Refusal(refusal)


def check_eligible(shop, sale, buyer, context):
    def require(fact, holds):
        if not holds:
            raise Refusal("not_eligible", Having(fact=fact))

    if sale.per_buyer is not None or sale.buyer_rate is not None:
        require("buyer", buyer is not None)
    if sale.ip_rate is not None:
        require("ip", "ip" in context)
    if sale.max_per_address is not None:
        require("address", "address" in context)
    if sale.required_tags:
        require("tags", set(sale.required_tags) <= set(context.get("tags", ())))
    if sale.min_account_age is not None:
        require("registered_at", "registered_at" in context)
        registered = exactly(datetime.fromisoformat(context["registered_at"]))
        require("registered_at", shop.has_passed(registered + sale.min_account_age))
    if sale.min_spend is not None:
        require("spend", context.get("spend", -1) >= sale.min_spend)


def check_caps(sale, buyer, units):
    if units <= 0:
        return
    if sale.per_buyer is not None:
        if buyer is None:
            raise Refusal("not_eligible", Having(fact="buyer"))
        if sale.sold_to[buyer] + units > sale.per_buyer:
            raise Refusal("limit_reached")
    if units > sale.quota_left():
        raise Refusal("sale_sold_out")


def needs_review(shop, sale, address):
    """Whether one more order to this address is one too many."""

    def folded(text):
        return "".join(text.lower().split())

    if sale is None or sale.max_per_address is None:
        return False
    window = sale.address_window
    earlier = [
        order
        for order in shop.orders.values()
        if order.sale is sale
        and order.address is not None
        and order.counts_for_address
        and folded(order.address) == folded(address)
        and order.status != "cancelled"
        and order.review != "rejected"
        and (window is None or not shop.has_passed(order.created_at + window))
    ]
    return len(earlier) >= sale.max_per_address
