"""Slurm host lists, such as `gpu[01-04,07],login1`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from math import prod

from fabric.errors import InputError
from fabric.words import runs

LIMIT = 1_000_000

_ENTRY = re.compile(r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++")
_SPAN = re.compile(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})")
_HELP = "write names and ranges such as `gpu[01-04,07],login1`"


def expand(text: str) -> list[str]:
    """In the order given. Commas or white space separate the entries."""
    _refuse_lone_bracket(text)
    names: list[str] = []
    for entry in _ENTRY.findall(text):
        names += expand_entry(entry, room=LIMIT - len(names))
    return names


def expand_entry(entry: str, room: int = LIMIT, globs: bool = False) -> list[str]:
    """With `globs`, brackets that hold more than numbers, as in `leaf1[ab]`, stay as they are."""
    _refuse_lone_bracket(entry)
    pieces = re.split(r"\[(\s*[0-9][0-9\s,-]*)\]" if globs else r"\[(.*?)\]", entry, flags=re.DOTALL)
    spans = [[_span(part) for part in piece.split(",")] for piece in pieces[1::2]]
    if prod(sum(len(numbers) for numbers, _ in each) for each in spans) > room:
        raise InputError(f"the host list has more than {LIMIT:,} names", _HELP)
    choices = [[piece] for piece in pieces]
    choices[1::2] = ([f"{n:0{width}}" for numbers, width in each for n in numbers] for each in spans)
    return list(map("".join, product(*choices)))


def _refuse_lone_bracket(text: str) -> None:
    if re.search(r"[\[\]]", _ENTRY.sub("", text)):
        raise InputError("the host list has a bracket without its partner", _HELP)


def _span(text: str) -> tuple[range, int]:
    match = _SPAN.fullmatch(text)
    if not match or not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise InputError(f"`[{text[:40]}]` is not a rising range of numbers", _HELP)
    return numbers, len(match[1])


def fold(names: Iterable[str]) -> str:
    """Sorted and short. Padding is kept: `gpu01` and `gpu1` are two hosts."""
    entries = []
    for prefix, found in number_runs(names).items():
        if found[0] == [""]:
            entries.append(prefix)
            del found[0]
        ranges = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in found)
        if ranges:
            entries.append(prefix + ranges if ranges.isdigit() else f"{prefix}[{ranges}]")
    return ",".join(sorted(entries))


def number_runs(names: Iterable[str]) -> dict[str, list[list[str]]]:
    """The final numbers of the names, in rising runs, by what stands before them. No number is `""`."""
    numbers: dict[str, list[str]] = defaultdict(list)
    for name in set(names):
        prefix, digits = match.groups() if (match := _NUMBERED.fullmatch(name)) else (name, "")
        numbers[prefix].append(digits)
    return {
        prefix: runs(sorted(numbers[prefix], key=lambda digits: (len(digits), digits)), _precedes)
        for prefix in sorted(numbers)
    }


def _precedes(one: str, other: str) -> bool:
    return bool(one) and other == f"{int(one) + 1:0{len(one)}}"
