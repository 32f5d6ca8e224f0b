"""How users pick hosts: names, globs and Slurm's ranges, in any letter case."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from fabric.site.hostlist import expand_entry

_COMMA = re.compile(r",(?![^\[\]]{0,10000}\])")
_DIGITS = re.compile(r"(?<=\[)[0-9]{2,}(?=\])")


class Pattern(NamedTuple):
    """One entry with its ranges written out, in lower case."""

    names: frozenset[str]
    globs: tuple[str, ...]

    def matches(self, name: str) -> bool:
        name = name.lower()
        return name in self.names or any(fnmatchcase(name, glob) for glob in self.globs)


def entries(text: str) -> list[str]:
    """Commas separate them, except within brackets."""
    return [entry for part in _COMMA.split(text) if (entry := part.strip())]


@lru_cache(maxsize=4096)  # each override is tried on each switch
def pattern(entry: str) -> Pattern:
    expanded = expand_entry(entry.lower(), globs=True)
    if re.search(r"[*?\[]", expanded[0]):
        return Pattern(frozenset(), tuple(expanded))
    return Pattern(frozenset(expanded), ())


def as_meant(entry: str, names: Collection[str]) -> str:
    """`Leaf[12]` is Leaf12 to Slurm. Where `names` has no such host, it is the glob for Leaf1 and Leaf2."""
    glob = _DIGITS.sub(lambda digits: ",".join(digits[0]), entry)
    return entry if glob == entry or any_match([entry], names) else glob


def any_match(patterns: Sequence[str], names: Iterable[str]) -> bool:
    """Whether one of the entries picks one of the names. No entry at all picks everything."""
    return not patterns or any(pattern(entry).matches(name) for name in names for entry in patterns)
