"""How well a group's rounds pin its ratios down."""

import random
from dataclasses import replace

from bench.plan import Group, Target
from bench.results import Result

ENOUGH = 0.1
RESAMPLINGS = 400


def margin(target: Target, result: Result) -> float | None:
    """Half the figure's 90% interval, as a share of it, by resampling whole rounds."""
    figure = target.figure(result)
    rounds = max(map(len, result.samples.values()))
    if not figure or rounds < 3:
        return None
    chance = random.Random(0)
    figures = []
    for _ in range(RESAMPLINGS):
        drawn = chance.choices(range(rounds), k=rounds)
        samples = {
            row: [runs[n] for n in drawn if n < len(runs)] or runs
            for row, runs in result.samples.items()
        }
        figures.append(target.figure(replace(result, samples=samples)) or 0)
    figures.sort()
    tail = RESAMPLINGS // 20
    return (figures[-tail] - figures[tail]) / 2 / figure


def is_precise(group: Group, result: Result) -> bool:
    return all(
        (margin(target, result) or 0) <= ENOUGH
        for target in group.targets
        if target.unit == "×" and target.verdict(0)
    )
