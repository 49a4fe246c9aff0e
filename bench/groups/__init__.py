"""Every group, in the order in which they run."""

from bench.groups import (
    ageing,
    backorders,
    bulk,
    client,
    endurance,
    flush,
    instructions,
    locations,
    moving,
    orders,
    reads,
    router,
    rules,
    several,
    update,
)
from bench.plan import Group

GROUPS: dict[str, Group] = {
    group.name: group
    for module in (
        orders,
        client,
        instructions,
        locations,
        backorders,
        several,
        rules,
        bulk,
        moving,
        router,
        ageing,
        reads,
        update,
        flush,
        endurance,
    )
    for group in module.GROUPS
}
