"""Reads a `display` table with its template from `parsers/`, and misses no line.

A template has one rule for each kind of line, which names every token on it. TTP and TextFSM are slow, and
both skip what they do not know. So the template is asked about each line on its own, and only once for
each *shape*: the line with its numbers and spacing removed. A whole fabric prints a few dozen shapes,
and tables of the same shapes share one layout, so reading another is little more than a split.
"""

import io
import os
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from fabric import resources
from fabric.errors import UnknownError
from fabric.vrp.redaction import redact
from fabric.vrp.terminal_text import clean, error_in

Fields = dict[str, str]
Columns = Mapping[str, Sequence[str]]

_ZEROES = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_MANY_DIGITS = "0" * 21
_LONGEST_LINE = 600
_HEADING, _LEGEND, _TITLE = ("heading",), ("legend",), ("port",)
_SAVE_ALL = "save the whole output of the command"
# In any table: rules, prompts with their echo, notices, log lines, and the time under `timestamp enable`.
_NOISE = re.compile(
    r"|-+|<[^<>]+>(?: ?dis.*)?|\[[~*][^\[\]]+\](?: ?dis.*)?|(?:Info|Warning):.*"
    r"|.* %%0\w+/0/\w+.*|0-0-0 0:0:0(?:\.0)?(?: ?[+-]0:0)?(?: DST)?"
)
_parser_lock = threading.Lock()  # neither library's parsers can be shared between threads


class NoTableError(UnknownError):
    """The command was not asked, or gave only a notice: the feature may be off."""


class DisplayRefusedError(NoTableError):
    """The switch answered with an error, or with nothing."""


class _Line(NamedTuple):
    names: tuple[str, ...]  # of its first tokens; the last takes the rest of the line
    width: int  # how many tokens it has


class _Layout(NamedTuple):
    """Where a table's values stand among its tokens. The joined ones follow the tokens, then an empty one."""

    rows: int
    columns: Mapping[str, Sequence[int]]
    joined: Sequence[slice]


def columns_of(template: str, text: str, *, paired: bool = False) -> Columns:
    """The tokens of each name, one for each row: empty where a row has none. A port holds until the next.

    In a `paired` table, a row takes two lines.
    """
    text = reply_of(text)
    shapes = text.encode(errors="replace").translate(_ZEROES).split(b"\n")
    lines = tuple(map(_line, repeat(template), shapes))
    if None in lines:
        line = text.split("\n")[lines.index(None)]
        raise UnknownError(
            f"the line {quoted(line)} is not understood",
            "check that this is the whole output of that command; this release may print another layout",
        )
    layout = _layout(lines, paired)
    if layout is None:
        raise _empty(text)
    tokens = text.split()
    tokens += [*(" ".join(tokens[span]) for span in layout.joined), ""]
    found = {name: list(map(tokens.__getitem__, places)) for name, places in layout.columns.items()}
    return defaultdict(lambda: [""] * layout.rows, found)


def no_table(text: str) -> NoTableError | None:
    """The error for a reply of nothing but notices and prompts; None if it holds more."""
    shapes = (re.sub("[0-9]+", "0", " ".join(line[:_LONGEST_LINE].split())) for line in text.split("\n"))
    return _empty(text) if all(map(_NOISE.fullmatch, shapes)) else None


def _empty(text: str) -> NoTableError:
    if notice := re.search(r"^(?:Info|Warning):.*", text, re.MULTILINE):
        return NoTableError(f"the reply is {quoted(notice[0])}")
    return DisplayRefusedError("the reply holds no table")


@lru_cache(maxsize=128)
def _layout(lines: tuple[_Line, ...], paired: bool) -> _Layout | None:
    """None if no line is part of a table."""
    named = [line.names for line in lines if line.names]
    if not named:
        return None
    if named[0] not in (_HEADING, _TITLE):
        raise UnknownError("the table has no heading", _SAVE_ALL)
    rows, joined = _rows(lines)
    if paired:
        if ["queue" in row for row in rows] != [True, False] * (len(rows) // 2):
            raise UnknownError("a queue lacks one of its two lines", _SAVE_ALL)
        rows = [second | first for first, second in zip(rows[::2], rows[1::2], strict=True)]
    names = {name for row in rows for name in row}
    return _Layout(len(rows), {name: [row.get(name, -1) for row in rows] for name in names}, joined)


def _rows(lines: Sequence[_Line]) -> tuple[list[dict[str, int]], list[slice]]:
    rows: list[dict[str, int]] = []
    joined: list[slice] = []
    end, total, port = 0, sum(line.width for line in lines), -1
    for names, width in lines:
        start, end = end, end + width
        if not names or names == _HEADING:
            continue
        row = {name: start + offset for offset, name in enumerate(names)}
        if width > len(names):
            joined.append(slice(row[names[-1]], end))
            row[names[-1]] = total + len(joined) - 1
        port = row.setdefault("port", port)
        if names != _TITLE:
            rows.append(row)
    return rows, joined


def records_of(template: str, text: str) -> list[Fields]:
    """For free text, of which a TextFSM template picks a few values."""
    text = "\n".join(line[:_LONGEST_LINE] for line in reply_of(text).split("\n"))
    with _parser_lock:
        return _run_textfsm(template, text)


def reply_of(text: str) -> str:
    """Clean text, unless it is an error message."""
    text = clean(text)
    if error := error_in(text):
        raise DisplayRefusedError(f"the reply is {quoted(error)}")
    return text


def quoted(line: str) -> str:
    return f"`{redact(' '.join(line[:_LONGEST_LINE].split()))[:120]}`"


@lru_cache(maxsize=32768)
def _line(template: str, shape: bytes) -> _Line | None:
    """None for an unknown line."""
    tokens = shape.decode().split()
    line = " ".join(tokens)
    if len(line) > _LONGEST_LINE or _TOO_MANY_DIGITS in line:
        return None
    names = _ask_template(template, re.sub("0+", "0", line))
    return None if names is None else _Line(names, len(tokens))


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


@cache  # compiling a template takes longer than running it
def _textfsm(template: str) -> Any:
    import textfsm

    return textfsm.TextFSM(io.StringIO(_source(template)))


@cache  # TTP takes 30 ms to start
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
