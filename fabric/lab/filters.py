"""`| include` and its kin, after a `display` command."""

import re
from collections.abc import Callable
from itertools import dropwhile

from fabric.lab.errors import SyntaxRefused

_PIPE = re.compile(r"\s\|\s*")
_VERBS = ("include", "exclude", "begin", "no-more")


def split_filters(line: str) -> tuple[str, Callable[[str], str]]:
    """The command, and what to do to its output."""
    if "|" not in line or not "display".startswith(line.split()[0].lower()):
        return line, str
    command, *parts = _PIPE.split(line)
    filters = [_filter(part, line.rindex(part)) for part in parts]

    def narrow(output: str) -> str:
        lines = output.splitlines()
        for verb, pattern in filters:
            lines = _keep(lines, verb, pattern)
        return "\n".join(lines)

    return command, narrow


def _filter(text: str, column: int) -> tuple[str, re.Pattern[str]]:
    word, _, expression = text.strip().partition(" ")
    verb = next((verb for verb in _VERBS if word and verb.startswith(word.lower())), None)
    if verb is None:
        raise SyntaxRefused("Unrecognized command", column)
    if not expression and verb != "no-more":
        raise SyntaxRefused("Incomplete command", column + len(text))
    try:
        return verb, re.compile(expression.strip().strip('"'))
    except re.error:
        raise SyntaxRefused("Wrong parameter", column + len(word) + 1) from None


def _keep(lines: list[str], verb: str, pattern: re.Pattern[str]) -> list[str]:
    if verb == "begin":
        return list(dropwhile(lambda line: not pattern.search(line), lines))
    return [line for line in lines if bool(pattern.search(line)) != (verb == "exclude")]
