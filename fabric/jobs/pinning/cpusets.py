"""Sets of CPU numbers, as the kernel and the launchers spell them."""

from collections.abc import Iterable

from fabric.words import runs


def parse_list(text: str) -> frozenset[int]:
    """The kernel's form: `0-3,48-51`."""
    cpus: set[int] = set()
    for part in filter(None, text.strip().split(",")):
        first, _, last = part.partition("-")
        cpus.update(range(int(first), int(last or first) + 1))
    return frozenset(cpus)


def format_list(numbers: Iterable[int]) -> str:
    spans = runs(sorted(numbers), lambda one, other: one + 1 == other)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def mask(cpus: Iterable[int]) -> int:
    return sum(1 << cpu for cpu in set(cpus))
