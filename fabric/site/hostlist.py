"""Slurm host lists, such as `gpu[01-04,07],login1`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

from fabric.errors import InputError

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
    numbers: dict[str, list[str]] = defaultdict(list)
    entries = []
    for name in set(names):
        if match := _NUMBERED.fullmatch(name):
            numbers[match[1]].append(match[2])
        else:
            entries.append(name)
    for prefix, digits in numbers.items():
        entries.append(f"{prefix}[{','.join(_runs(digits))}]" if len(digits) > 1 else prefix + digits[0])
    return ",".join(sorted(entries))


def _runs(numbers: list[str]) -> Iterator[str]:
    runs: list[list[str]] = []
    for digits in sorted(numbers, key=lambda digits: (len(digits), digits)):
        if runs and digits == f"{int(runs[-1][-1]) + 1:0{len(runs[-1][0])}}":
            runs[-1].append(digits)
        else:
            runs.append([digits])
    return (f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)
