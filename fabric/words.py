"""Wording that the messages share."""

from collections.abc import Iterable


def span(legal: range) -> str:
    return f"{legal[0]}-{legal[-1]}"


def listed(items: Iterable[object]) -> str:
    """`a, b and c`."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def numbers(values: Iterable[int]) -> str:
    """`1, 2 and 32-39`."""
    runs: list[list[int]] = []
    for value in sorted(values):
        if runs and runs[-1][-1] == value - 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return listed(
        part for run in runs for part in ([f"{run[0]}-{run[-1]}"] if len(run) > 3 else map(str, run))
    )


def named(noun: str, values: Iterable[int]) -> str:
    """`queue 4`, or `queues 3 and 4`."""
    distinct = set(values)
    return f"{noun if len(distinct) == 1 else _plural(noun)} {numbers(distinct)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else _plural(noun)}"


def kib(count: float) -> str:
    """Bytes as the switch's KB of 1,024, rounded up."""
    return f"{-int(-count // 1024):,} KB"


def _plural(noun: str) -> str:
    return noun[:-1] + "ies" if noun.endswith("ty") else noun + ("es" if noun.endswith("ch") else "s")
