"""The sweep as an SVG chart: orders a second against clients."""

import math
from html import escape

from bench.groups.orders import CLIENT_COUNTS
from bench.report import sweep_lines
from bench.results import Result

WIDTH, HEIGHT = 760, 400
LEFT, RIGHT, TOP, BOTTOM = 70, 500, 50, 345
LABEL_GAP = 17

# Colour, width and dashes, which differ also for readers who see few colours.
STROKES = {
    "stock": ("#0072b2", 3.5, "none"),
    "update": ("#b36b00", 2, "none"),
    "insert": ("#666666", 2, "6 4"),
    "redis": ("#b8467f", 2, "none"),
}


def text(x: float, y: float, words: str, anchor: str, colour: str = "#222222") -> str:
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">'
        f"{escape(words)}</text>"
    )


def x_of(clients: int) -> float:
    return LEFT + (RIGHT - LEFT) * math.log(clients) / math.log(CLIENT_COUNTS[-1])


class RateAxis:
    """From zero to a round number, in at most six steps."""

    def __init__(self, highest: float) -> None:
        power = 10 ** max(0, math.floor(math.log10(highest / 6)))
        self.step: int = next(
            power * n for n in (1, 2, 5, 10) if power * n * 6 >= highest
        )
        self.top = math.ceil(highest / self.step) * self.step

    def y_of(self, rate: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * rate / self.top


def frame(axis: RateAxis) -> list[str]:
    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, TOP - 24, "Durable orders a second on one item", "start"),
        text((LEFT + RIGHT) / 2, BOTTOM + 42, "clients", "middle"),
    ]
    for rate in range(0, axis.top + 1, axis.step):
        y = axis.y_of(rate)
        parts.append(f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="#dddddd"/>')
        parts.append(text(LEFT - 10, y + 4, f"{rate:,}", "end"))
    return parts + [text(x_of(n), BOTTOM + 22, str(n), "middle") for n in CLIENT_COUNTS]


def line(name: str, result: Result, axis: RateAxis) -> list[str]:
    """The medians, and at each a bar from the slowest run to the fastest."""
    colour, width, dashes = STROKES[name]
    points, bars = [], []
    for clients in CLIENT_COUNTS:
        row, x = f"{name}-{clients}", x_of(clients)
        rates = result.values(row, "rate")
        points.append(f"{x:.0f},{axis.y_of(result.median(row, 'rate') or 0):.1f}")
        bars.append(f"M{x:.0f} {axis.y_of(min(rates)):.1f}V{axis.y_of(max(rates)):.1f}")
    return [
        f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}"'
        f' stroke-width="{width}" stroke-dasharray="{dashes}"/>',
        f'<path d="{"".join(bars)}" stroke="{colour}"/>',
    ]


def draw(result: Result) -> str:
    axis = RateAxis(
        max(run["rate"] for runs in result.samples.values() for run in runs)
    )
    labels = sweep_lines()
    ends = {
        name: result.median(f"{name}-{CLIENT_COUNTS[-1]}", "rate") for name in labels
    }

    parts = frame(axis)
    label_y = math.inf
    for rate, name in sorted((rate, name) for name, rate in ends.items() if rate):
        label_y = min(axis.y_of(rate) + 4, label_y - LABEL_GAP)
        label = labels[name].replace("`", "")
        parts += line(name, result, axis)
        parts.append(text(RIGHT + 10, label_y, label, "start", STROKES[name][0]))

    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}"'
        f' viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
