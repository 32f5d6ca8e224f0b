"""The shapes in what a CloudEngine prints: prompts, questions, errors, log lines and the echo."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_LOG = r"[A-Z][a-z]{2} +\d{1,2} \d{4} \d\d:\d\d:\d\d[^\n%]{0,300}%%\d\d[\w-]+/\d/[^\n]*"
LOG_LINE = re.compile(rf"^{_LOG}\n", re.MULTILINE)
_LOG_ANYWHERE = re.compile(_LOG)
_PROMPT = re.compile(r"<(?P<user>[^<>]+)>|\[(?P<mark>[~*]?)(?P<system>[^\[\]]+)\]")
_CHOICE = re.compile(r"\[y(?:es|\(yes\))?/[^\[\]]+\]\s*:?\s*$", re.IGNORECASE)
_ENTRY = re.compile(r"^\s*(?:please )?(?:enter|input) .*:\s*$|^\s*password:\s*$", re.IGNORECASE)
_ERROR = re.compile(r"^[ \t]*(Error(?:\[\d+\])?:.*)", re.MULTILINE)
_NOTICE = re.compile(r"^[ \t]*((?:Warning|Info):.*)", re.MULTILINE)
_SHORTEST_NAME = 8  # of a shortened name, that is still taken for the whole


class Prompt(NamedTuple):
    text: str
    name: str
    view: str | None  # None is the user view, "" the system view, else the suffix: "100GE1/0/1"
    mark: str = ""  # "~", or "*" with changes pending; none in the user view and in immediate mode

    @property
    def pending(self) -> bool:
        return self.mark == "*"


@dataclass(frozen=True)
class Reply:
    output: str  # without the echo, the pager, log lines and the prompt
    prompt: Prompt

    @property
    def errors(self) -> list[str]:
        return [error.strip() for error in _ERROR.findall(self.output)] if "Error" in self.output else []

    @property
    def notices(self) -> list[str]:
        """Warnings and information about a line that was accepted."""
        return [notice.strip() for notice in _NOTICE.findall(self.output) if not is_question(notice)]

    @property
    def busy(self) -> bool:
        words = "system is busy"
        return words in self.output.lower() and any(words in error.lower() for error in self.errors)


def parse_prompt(line: str, names: Iterable[str], last_view: str | None = None) -> Prompt | None:
    """A name may hold `-`, so the view is what follows a known name. Failing that, the name is new."""
    match = _PROMPT.fullmatch(line)
    if not match:
        return None
    if match["user"]:
        return Prompt(line, match["user"], None)
    body, longest_first = match["system"], sorted(names, key=len, reverse=True)
    for name in longest_first:
        if f"{body}-".startswith(f"{name}-"):
            return Prompt(line, name, body[len(name) + 1 :], match["mark"])
    for name in longest_first:
        for length in range(len(name) - 1, _SHORTEST_NAME - 1, -1):
            if shortened := re.fullmatch(rf"{re.escape(name[:length])}(?:\.\.\.)?(?:-(.+))?", body):
                return Prompt(line, name, shortened[1] or "", match["mark"])
    view = last_view if last_view and body.endswith(f"-{last_view}") else ""
    return Prompt(line, body.removesuffix(f"-{view}"), view, match["mark"])


def is_choice(line: str) -> bool:
    return bool(_CHOICE.search(line))


def is_question(line: str) -> bool:
    return is_choice(line) or bool(_ENTRY.search(line))


def question_in(output: str) -> str:
    """The question that ends the output, from its `Warning:` on, as one line."""
    lines = output.strip().split("\n")[-3:]
    starts = [index for index, line in enumerate(lines) if line.lstrip().startswith(("Warning:", "Info:"))]
    return " ".join(" ".join(lines[starts[-1] if starts else -1 :]).split())


def after_echo(text: str, line: str) -> str | None:
    """What follows the echo of `line`, which may be wrapped, or cut by a log line and printed again."""
    wanted, seen, start = "".join(line.split()), "", 0
    while (end := text.find("\n", start)) >= 0:
        seen = seen[-len(wanted) :] + "".join(_LOG_ANYWHERE.sub("", text[start:end]).split())
        if seen.endswith(wanted):
            return text[end + 1 :]
        start = end + 1
    return None
