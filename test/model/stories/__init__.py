"""Short runs of calls that lead to states which chance alone seldom reaches.

A story only chooses calls. The model judges them like any others, whether or
not the shop's state lets the story go as planned.
"""

from calls.parts import PLAIN_SKUS

from . import late, locations, moving, orders, policies


def tell(calls):
    story = calls.one(
        *orders.STORIES,
        *late.STORIES,
        *moving.STORIES,
        *locations.STORIES * calls.located,
        *policies.STORIES * calls.ruled,
        *policies.IF_LOCATED * (calls.ruled and calls.located),
    )
    for function, arguments in story(
        calls, calls.new_order_key(), calls.one(*PLAIN_SKUS)
    ):
        shop = {} if function in ("settle", "health") else {"shop": calls.shop_name}
        yield function, {**arguments, **shop}
