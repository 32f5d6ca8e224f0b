"""Reads a `display` table with its template from `parsers/`, and misses no line.

A template has one rule for each kind of line, which names every token on it. TTP and TextFSM are slow, and
both skip what they do not know. So the template is asked about each line on its own, and only once for
each *shape*: the line with its numbers and spacing removed. A whole fabric prints a few dozen shapes.
"""

import io
import os
import re
import tempfile
import threading
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

from fabric import resources
from fabric.errors import UnknownError
from fabric.switch.secrets import redact
from fabric.switch.terminal_text import clean, error_in

Fields = dict[str, str]

_ZEROES = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_MANY_DIGITS = "0" * 21
_LONGEST_LINE = 600
_LEGEND = ("legend",)
# In any table: rules, prompts with their echo, notices, log lines, and the time under `timestamp enable`.
_NOISE = re.compile(
    r"|-+|<[^<>]+>(?: ?dis.*)?|\[[~*][^\[\]]+\](?: ?dis.*)?|(?:Info|Warning):.*"
    r"|.* %%0\w+/0/\w+.*|0-0-0 0:0:0(?:\.0)?(?: ?[+-]0:0)?(?: DST)?"
)
_parser_lock = threading.Lock()  # neither library's parsers can be shared between threads


class NoTableError(UnknownError):
    """There is nothing to read, or only a notice: the feature may be off."""


class RefusedError(NoTableError):
    """The switch answered with an error."""


def lines_of(template: str, text: str) -> list[Fields]:
    """The named tokens of each line that holds values, in a table under its heading."""
    text = reply_of(text)
    lines = named_lines(template, text)
    if not lines:
        notice = re.search(r"^(?:Info|Warning):.*", text, re.MULTILINE)
        raise NoTableError(f"the reply is {quoted(notice[0])}" if notice else "the reply holds no table")
    if "heading" not in lines[0]:
        raise UnknownError("the table has no heading", "save the whole output of the command")
    return [line for line in lines if "heading" not in line]


def named_lines(template: str, text: str) -> list[Fields]:
    """Of any part of a clean table, headings too. The last name takes the rest of its line."""
    lines = text.split("\n")
    shapes = text.encode(errors="replace").translate(_ZEROES).split(b"\n")
    layouts = list(map(_names, repeat(template), shapes))
    if None in layouts:
        raise not_understood(lines[layouts.index(None)])
    return [
        dict(zip(names, line.rstrip().split(None, len(names) - 1)))  # noqa: B905, `strict` doubles the time
        for line, names in zip(lines, layouts, strict=True)
        if names
    ]


def records_of(template: str, text: str) -> list[Fields]:
    """For free text, of which a TextFSM template picks a few values."""
    text = "\n".join(line[:_LONGEST_LINE] for line in reply_of(text).split("\n"))
    with _parser_lock:
        return _run_textfsm(template, text)


def reply_of(text: str) -> str:
    """Clean text, unless it is an error message."""
    text = clean(text)
    if error := error_in(text):
        raise RefusedError(f"the reply is {quoted(error)}")
    return text


def not_understood(line: str) -> UnknownError:
    return UnknownError(
        f"the line {quoted(line)} is not understood",
        "check that this is the whole output of that command; this release may print another layout",
    )


def quoted(line: str) -> str:
    return f"`{redact(' '.join(line[:_LONGEST_LINE].split()))[:120]}`"


@lru_cache(maxsize=32768)
def _names(template: str, shape: bytes) -> tuple[str, ...] | None:
    """The names of a line's tokens: none for a line without values, None for an unknown line."""
    line = " ".join(shape.decode().split())
    if len(line) > _LONGEST_LINE or _TOO_MANY_DIGITS in line:
        return None
    return _ask_template(template, re.sub("0+", "0", line))


@lru_cache(maxsize=4096)
def _ask_template(template: str, line: str) -> tuple[str, ...] | None:
    if _NOISE.fullmatch(line):
        return ()
    run = _run_ttp if template.endswith(".ttp") else _run_textfsm
    with _parser_lock:
        records = run(template, line + "\n")  # without a newline, TTP would take the text for a file's name
    if not records:
        return None
    names = tuple(name for name, value in records[0].items() if value)
    return () if names == _LEGEND else names


def _run_textfsm(template: str, text: str) -> list[Fields]:
    parser = _textfsm(template)
    parser.Reset()
    records: list[Fields] = parser.ParseTextToDicts(text)
    return records


def _run_ttp(template: str, text: str) -> list[Fields]:
    parser = _ttp()
    parser.clear_input()
    parser.clear_result()
    parser.add_input(text, template_name=template)
    parser.parse(one=True)
    return [record for record in parser.result(templates=[template], structure="flat_list") if record]


def _source(template: str) -> str:
    return (resources.folder("parsers") / template).read_text(encoding="utf-8")


@cache
def _textfsm(template: str) -> Any:
    import textfsm

    return textfsm.TextFSM(io.StringIO(_source(template)))


@cache
def _ttp() -> Any:
    """One parser with every TTP template. TTP unpickles a cache as it starts, so it gets an empty folder."""
    from ttp import ttp

    outer = os.environ.get("TTPCACHEFOLDER")
    with tempfile.TemporaryDirectory() as private:
        os.environ["TTPCACHEFOLDER"] = private
        try:
            parser = ttp()
        finally:
            del os.environ["TTPCACHEFOLDER"]
            if outer is not None:
                os.environ["TTPCACHEFOLDER"] = outer
    for path in sorted(resources.folder("parsers").glob("*.ttp")):
        parser.add_template(_source(path.name), template_name=path.name)
    return parser
