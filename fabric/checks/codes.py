"""What each check means, needs and counts, as `templates/findings/` declares it."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from fabric import resources
from fabric.errors import InputError
from fabric.site.problems import shown, suggestion
from fabric.site.spellings import plain_code


class Explanation(NamedTuple):
    code: str
    topic: str
    summary: str
    why: str
    example: str
    fix: str
    needs: Sequence[str] = ()  # the displays without which the check is not evaluated
    counts: str = ""  # the unit of its proof, such as "ports"


@cache
def explanations() -> Mapping[str, Explanation]:
    """By code, topic after topic."""
    found = {}
    for path in sorted((resources.folder("templates") / "findings").glob("*.toml")):
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
        topic = entries.pop("topic")
        for code, texts in entries.items():
            found[code] = Explanation(code, topic, **texts)
    return found


def explanation(code: str) -> Explanation:
    if found := explanations().get(plain_code(code)):
        return found
    raise InputError(f"{shown(code)} is not a finding's code", suggestion_for(code))


def suggestion_for(code: str) -> str:
    return suggestion(code, explanations(), "`fabricc explain` lists the codes")
