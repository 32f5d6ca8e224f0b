"""The HTML page: one file, with its plots as SVG and no script."""

import math
from collections.abc import Callable
from typing import Any

from fabric import resources
from fabric.report.headline import counted
from fabric.servers.speedup.benchmark import size_text
from fabric.servers.speedup.outcome import Chart, Outcome

_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 870, 16, 350


def render(outcome: Outcome) -> str:
    template = resources.templates().get_template("speedup/page.html.j2")
    return template.render(
        outcome=outcome,
        counted=counted,
        plots=list(map(_plot, outcome.charts)),
        box={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
    )


def _plot(chart: Chart) -> dict[str, Any]:
    xs, ys = zip(*(point for line in chart.lines for point in line.points), strict=True)
    y_ticks = _round_ticks(max(ys) or 1)
    to_y = _scale(0, y_ticks[-1], _BOTTOM, _TOP)
    x_label: Callable[[float], str]
    if not chart.x_is_bytes:
        x_ticks = _round_ticks(max(xs), smallest_step=1)
        to_x, x_label = _scale(0, x_ticks[-1], _LEFT, _RIGHT), _figure
    else:
        low, high = math.floor(math.log2(min(xs))), math.floor(math.log2(max(xs))) + 1
        x_ticks = [2**power for power in range(low, high + 1, 1 + (high - low) // 9)]
        by_power = _scale(low, high, _LEFT, _RIGHT)
        to_x, x_label = (lambda size: by_power(math.log2(size))), size_text
    return {
        "chart": chart,
        "x_ticks": [(to_x(tick), x_label(tick)) for tick in x_ticks],
        "y_ticks": [(to_y(tick), _figure(tick)) for tick in y_ticks],
        "lines": [
            (line, [(to_x(x), to_y(y), f"{x_label(x)}: {_figure(y)}") for x, y in line.points])
            for line in chart.lines
        ],
    }


def _scale(low: float, high: float, start: int, end: int) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def _round_ticks(highest: float, smallest_step: float = 0) -> list[float]:
    """From 0 to at least `highest`, in steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(highest / 10))
    step = max(
        smallest_step, next(each * power for each in (1, 2, 5, 10, 20) if each * power * 10 >= highest)
    )
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= value < 1e7 else f"{value:,.4g}"
