"""One login's uncommitted changes."""

from typing import NamedTuple

from fabric.lab.config import Config
from fabric.lab.edit import Editor, View
from fabric.lab.errors import Refused
from fabric.lab.grammar import ParsedLine
from fabric.lab.registry import Command


class PendingLine(NamedTuple):
    view: View
    match: ParsedLine[Command]
    typed: str
    changed: bool


class ConflictError(Refused):
    """A pending line no longer applies, because someone else has committed."""

    def __init__(self, line: str, reason: Refused) -> None:
        super().__init__(str(reason))
        self.line = line


class Candidate:
    def __init__(self, base: Config) -> None:
        self.base = base
        self.config = base
        self.steps: list[PendingLine] = []
        self.pfc_released: set[str] = set()

    def over(self, edit: Editor) -> Config:
        """The result of the pending lines on the configuration that `edit` starts from."""
        if edit.config is self.base:
            return self.config
        for step in self.steps:
            edit.view = step.view
            try:
                edit.require(step.view.exists(edit.config), "The object no longer exists.")
                edit.apply(step.match)
                if refusal := next(filter(None, edit.outcomes.values()), None):
                    raise refusal
            except Refused as refusal:
                raise ConflictError(step.typed, refusal) from None
        return edit.config

    def lines(self) -> list[str]:
        """As typed, each under the header of its view."""
        lines, shown = [], View("system")
        for step in (step for step in self.steps if step.changed):
            if step.view not in (shown, View("system")):
                lines.append(step.view.header)
            shown = step.view
            lines.append(step.typed if step.view.kind == "system" else f" {step.typed}")
        # A line that made an object is the header of what follows it.
        return [line for line, before in zip(lines, ["", *lines], strict=False) if line != before]
