"""YAML with line numbers and limits. Scalars stay text: `no`, `010` and `1:30` arrive as typed."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from sys import intern
from typing import Any

import yaml

from fabric.errors import InputError
from fabric.files import read_text
from fabric.findings import Source
from fabric.site.problems import Problems, shown
from fabric.site.redaction import MAX_SHOWN, names_secret, showable_lines

KeyPath = tuple[str | int, ...]

MAX_DEPTH = 32
MAX_ALIAS_VALUES = 100_000  # and ALIAS_VALUES_PER_LINE more for each line read so far
ALIAS_VALUES_PER_LINE = 50

_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = (f"the nesting is deeper than the limit of {MAX_DEPTH} levels", "check the brackets")
_QUOTE_IT = "put text that starts with a symbol in quotes"


class YamlMapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class Items(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


class Quoted(str):
    """A scalar that was marked as text."""

    __slots__ = ()


class Document:
    """One file. A duplicate key goes to `problems`; what stops the reading raises InputError."""

    def __init__(self, name: str, text: str, problems: Problems) -> None:
        self.name = name
        self._text = text
        try:
            self.root: Any = _Builder(self, _LOADER(text), problems).build()
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise InputError("the line holds a control character", "remove it", self.at(line)) from None

    @classmethod
    def read(cls, path: Path, limit: int, problems: Problems) -> "Document":
        return cls(str(path), read_text(path, limit), problems)

    def source(self, path: Iterable[str | int] = ()) -> Source:
        """The line of the value at `path`, or of the nearest one around it."""
        node, line = self.root, 1
        for key in path:
            try:
                line, node = node.lines[key], node[key]
            except (AttributeError, LookupError, TypeError):
                break
        return self.at(line)

    def at(self, line: int) -> Source:
        return Source(self.name, line, self._lines[line - 1] if line <= len(self._lines) else "")

    def stop_at(self, mark: Any) -> Source:
        """Where reading ends. The rest of the file, which may be huge, is not looked at."""
        line = mark.line + 1
        return Source(self.name, line, showable_lines(self._text[: mark.index + MAX_SHOWN])[line - 1])

    @cached_property
    def _lines(self) -> list[str]:
        return showable_lines(self._text)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> InputError:
        lines = self._text.rstrip().split("\n")
        found = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
        if "nesting depth" in str(error.problem):  # the scanner reads ahead, and may have a limit of its own
            return InputError(*_TOO_DEEP, self.at(found))
        if "\t" in lines[found - 1]:
            return InputError("YAML does not allow a tab here", "indent with spaces", self.at(found))
        context = error.context or ""
        if error.context_mark and any(word in context for word in ("flow", "quoted", "simple key")):
            found = min(error.context_mark.line + 1, found)  # where the unfinished thing began
        fix = f"check the indentation, the brackets and the space after each colon; {_QUOTE_IT}"
        if re.search("[\xa0\u3000\uff0c\uff1a]", "".join(lines[max(found - 2, 0) : found])):
            fix = "replace the no-break or full-width spaces, colons and commas with plain ones"
        elif re.search(r"\w\[[0-9]", lines[found - 1]):
            fix = 'put a range of hosts in quotes, as in `"Leaf[1-12]"`'
        elif lines[found - 1].startswith("```"):
            fix = "remove the Markdown fence"
        return InputError(f"this is not valid YAML: {error.problem} {context}".strip(), fix, self.at(found))


class _Builder:
    """Builds values from the parser's events, so that a limit stops the work as soon as it is passed."""

    def __init__(self, document: Document, parser: Any, problems: Problems) -> None:
        self.document = document
        self.parser = parser
        self.problems = problems
        self.anchors: dict[str, Any] = {}
        self.repeated = 0  # values, by aliases
        self._measured: dict[int, tuple[int, int, Any]] = {}  # holds the value, so that its id stays its own

    def build(self) -> Any:
        self.parser.get_event()
        if isinstance(self.parser.get_event(), yaml.StreamEndEvent):
            return None
        root = self._value(self.parser.get_event(), 0)
        self.parser.get_event()
        while not isinstance(event := self.parser.get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                raise self._error(event, "the file holds a second YAML document", "remove the `---` above")
        return root

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag and not _PLAIN_TAG.fullmatch(event.tag):
            raise self._error(event, "YAML tags (`!name`) are not supported", _QUOTE_IT)
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value
            if event.style or event.tag == "tag:yaml.org,2002:str":
                value = Quoted(value)
            elif value in _NULLS:
                if event.anchor and not value:
                    raise self._error(event, "an anchor (`&name`) has no value", _QUOTE_IT)
                value = None
        elif depth >= MAX_DEPTH:
            raise self._error(event, *_TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            value = self._table(depth + 1)
        else:
            value = self._items(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _table(self, depth: int) -> YamlMapping:
        table = YamlMapping()
        lines = table.lines = {}
        merged: list[Any] = []
        next_event = self.parser.get_event
        while type(event := next_event()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + 1
            if type(event) is not yaml.ScalarEvent:
                raise self._error(event, "a key must be plain text", _QUOTE_IT)
            key = intern(event.value)
            value = self._value(next_event(), depth)
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(other, YamlMapping) for other in merged):
                    raise self._error(event, "`<<` can only merge keys and values", "write `<<: *name`")
            elif key in table:
                self.problems.add(
                    f"the key {shown(key)} is given twice, first on line {lines[key]}",
                    "keep one of them",
                    self.document.at(line),
                )
            else:
                table[key], lines[key] = value, line
        for other in merged:
            for key in [key for key in other if key not in table]:
                table[key], lines[key] = other[key], other.lines[key]
        return table

    def _items(self, depth: int) -> Items:
        items = Items()
        items.lines = []
        while type(event := self.parser.get_event()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth))
            items.lines.append(event.start_mark.line + 1)
        return items

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self._error(event, "an alias (`*name`) has no anchor before it", _QUOTE_IT)
        value = self.anchors[event.anchor]
        size, height = self._measure(value)
        self.repeated += size
        if depth + height > MAX_DEPTH:
            raise self._error(event, *_TOO_DEEP)
        limit = MAX_ALIAS_VALUES + ALIAS_VALUES_PER_LINE * event.start_mark.line
        if self.repeated > limit:
            raise self._error(
                event, f"aliases repeat more than the limit of {limit:,} values", "use fewer aliases"
            )
        return value

    def _measure(self, value: Any) -> tuple[int, int]:
        """How many values and levels this is when written out. Long text counts as several values."""
        if not isinstance(value, YamlMapping | Items):
            return 1 + len(value or "") // 64, 0
        if id(value) not in self._measured:
            parts = [
                self._measure(part) for part in (value.values() if isinstance(value, YamlMapping) else value)
            ]
            height = max((height for _, height in parts), default=0)
            self._measured[id(value)] = (1 + sum(size for size, _ in parts), 1 + height, value)
        return self._measured[id(value)][:2]

    def _error(self, event: Any, message: str, fix: str) -> InputError:
        return InputError(message, fix, self.document.stop_at(event.start_mark))


def typed(value: Any) -> Any:
    """Free-form data, with unquoted numbers and booleans as such. Secrets and `010` stay text."""
    if isinstance(value, dict):
        return {
            key: str(part) if isinstance(part, str) and names_secret(str(key)) else typed(part)
            for key, part in value.items()
        }
    if isinstance(value, list):
        return [typed(part) for part in value]
    if type(value) is not str:
        return str(value) if isinstance(value, Quoted) else value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if number := re.fullmatch(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?", value):
        return float(value) if number[1] else int(value)
    return value
