"""Every small damage to a text that passes: each line removed, and each value removed or altered."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_VALUE = re.compile(r"[0-9]+(?:\.[0-9]+)?|[A-Za-z_][A-Za-z_]*")


class Mutant(NamedTuple):
    text: str
    number: int  # of the line, from 1
    line: str  # as it was
    changed: str | None  # None: the line is removed
    value: re.Match[str] | None = None  # the number or word in `line` that was changed

    def __str__(self) -> str:
        """The line, with `«old→new»` at the change. Tables of harmless changes match this."""
        if self.value is None or self.changed is None:
            return f"removed: {self.line.strip()}"
        before, after = self.line[: self.value.start()], self.line[self.value.end() :]
        new = self.changed[len(before) : len(self.changed) - len(after)]
        return f"{before}«{self.value[0]}→{new}»{after}".strip()


def mutants(text: str, opposites: Mapping[str, str] | None = None) -> Iterator[Mutant]:
    """`opposites` gives a word the other value that the tool prints there, such as `off` for `on`."""
    lines = text.splitlines()
    for index, line in enumerate(lines):
        if not line.strip():
            continue
        before, after = lines[:index], [*lines[index + 1 :], ""]
        yield Mutant("\n".join([*before, *after]), index + 1, line, None)
        for value in _VALUE.finditer(line):
            for other in _others(value[0], opposites or {}):
                changed = line[: value.start()] + other + line[value.end() :]
                yield Mutant("\n".join([*before, changed, *after]), index + 1, line, changed, value)


def _others(value: str, opposites: Mapping[str, str]) -> list[str]:
    """A word goes or is garbled. A number also becomes 0, one more, and ten thousand times as much."""
    others = ["", "xx", opposites.get(value, "")]
    if value[0].isdigit():
        number, places = float(value), len(value.partition(".")[2])
        others += [f"{other:.{places}f}" for other in (0, number + 1, number * 10_000) if other != number]
    return list(dict.fromkeys(others))


def reason_for(mutant: Mutant, harmless: Mapping[str, str]) -> str | None:
    """`harmless` has a pattern for each reason."""
    return next((reason for reason, pattern in harmless.items() if re.search(pattern, str(mutant))), None)
