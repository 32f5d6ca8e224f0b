"""What the smaller commands return."""

from typing import Any, NamedTuple

from fabric.findings import Verdict


class Answer(NamedTuple):
    document: dict[str, Any]  # the values, as in the command's JSON
    text: str
    verdict: Verdict = Verdict()
