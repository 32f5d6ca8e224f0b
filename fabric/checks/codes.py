"""What each finding's code means. The texts are in `templates/findings/`."""

import tomllib
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from fabric import resources


class Explanation(NamedTuple):
    code: str
    topic: str
    summary: str
    why: str
    example: str
    fix: str


@cache
def explanations() -> Mapping[str, Explanation]:
    """By code, topic after topic."""
    found = {}
    for path in sorted((resources.folder("templates") / "findings").glob("*.toml")):
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
        topic = entries.pop("topic")
        for code, texts in entries.items():
            found[code] = Explanation(code, topic, **{key: text.strip() for key, text in texts.items()})
    return found
