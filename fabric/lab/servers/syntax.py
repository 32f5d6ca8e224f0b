"""The little of the shell that the servers understand: words, quotes, `>` and `&&`."""

import re
from typing import NamedTuple

_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\]*")+"""
_TOKEN = re.compile(rf" *(?:(&&|>)|({_WORD})) *", re.ASCII)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


class CommandError(Exception):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Simple(NamedTuple):
    words: list[str]
    target: str | None  # of `>`


def parse_line(line: str) -> list[Simple]:
    """Whatever a real shell would expand, or read as an operator, is refused."""
    commands: list[list[str | None]] = [[]]  # None stands for `>`
    position = 0
    while position < len(line):
        token = _TOKEN.match(line, position)
        if not token:
            raise CommandError(f"sh: unquoted `{line[position]}` is not emulated", 2)
        position = token.end()
        if token[1] == "&&":
            commands.append([])
        else:
            commands[-1].append(
                token[2] and _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", token[2])
            )
    return [_simple(tokens) for tokens in commands]


def _simple(tokens: list[str | None]) -> Simple:
    target = tokens[-1] if tokens[-2:-1] == [None] else None
    body = tokens if target is None else tokens[:-2]
    words = [word for word in body if word is not None]
    if not words or len(words) < len(body):
        raise CommandError("sh: syntax error", 2)
    return Simple(words, target)


def number(text: str, highest: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) > highest:
        raise CommandError(f"invalid value `{text}`: expected 0 to {highest}")
    return int(text)


def eight(text: str, what: str) -> list[str]:
    items = text.split(",")
    if len(items) != 8:
        raise CommandError(f"{what} list must have 8 items")
    return items


def options(words: list[str], valued: set[str], flags: frozenset[str] = frozenset()) -> dict[str, str]:
    found: dict[str, str] = {}
    rest = iter(words)
    for word in rest:
        if word not in valued | flags:
            raise CommandError(f"error: no such option: {word}", 2)
        value = "" if word in flags else next(rest, None)
        if value is None or word in found:
            raise CommandError(f"error: {word} takes one value", 2)
        found[word] = value
    return found
