"""Matching a typed line against command patterns, with abbreviations and caret positions.

A pattern is words separated by spaces:

    word            a keyword
    name=a|b        one of these keywords
    name=1-15       a number in this range
    name:word       any one word
    name:port       an interface, with or without a space after its type
    name:text       the rest of the line; likewise `numbers`, `queues` (with `to`) and `ports`
    [ ... ]         optional; may nest
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from fabric.lab.errors import SyntaxRefused
from fabric.lab.ports import canonical, interface_type

Meaning = TypeVar("Meaning")
_RANGE = re.compile(r"(\d+)-(\d+)")
_PORT_NUMBER = re.compile(r"\d[\d/:.]*")
_TO_THE_END = ("text", "numbers", "queues", "ports")
_WRONG = "Wrong parameter"


class Token(NamedTuple):
    text: str
    column: int


class Element(NamedTuple):
    kind: str
    name: str = ""
    keyword: str = ""
    low: int = 0
    high: int = 0


class ParsedLine(NamedTuple, Generic[Meaning]):
    meaning: Meaning
    arguments: Mapping[str, Any]
    columns: Mapping[str, int]
    text: str  # with keywords and interfaces written in full


class _Form(NamedTuple, Generic[Meaning]):
    elements: tuple[Element, ...]
    meaning: Meaning


def _expand(words: Sequence[str]) -> Iterator[tuple[Element, ...]]:
    if not words:
        yield ()
    elif words[0] == "[":
        end = next(n for n in range(2, len(words) + 1) if words[:n].count("[") == words[:n].count("]"))
        yield from _expand(words[end:])
        yield from _expand([*words[1 : end - 1], *words[end:]])
    else:
        tails = list(_expand(words[1:]))
        yield from ((element, *tail) for element in _elements(words[0]) for tail in tails)


def _elements(word: str) -> list[Element]:
    name, equals, choices = word.partition("=")
    if bounds := _RANGE.fullmatch(choices):
        return [Element("number", name, low=int(bounds[1]), high=int(bounds[2]))]
    if equals:
        return [Element("keyword", name, keyword) for keyword in choices.split("|")]
    name, colon, kind = word.partition(":")
    return [Element(kind, name) if colon else Element("keyword", keyword=word)]


def _forms(pattern: str) -> tuple[tuple[Element, ...], ...]:
    return tuple(_expand(pattern.replace("[", " [ ").replace("]", " ] ").split()))


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 10


def _tokens(line: str) -> list[Token]:
    """Words, with an interface's type and number joined where an interface can stand."""
    tokens: list[Token] = []
    for word in re.finditer(r"\S+", line):
        if (
            len(tokens) > 1
            and _PORT_NUMBER.fullmatch(word[0])
            and interface_type(tokens[-1].text)
            and ("/" in word[0] or "interface".startswith(tokens[-2].text.lower()))
        ):
            tokens[-1] = Token(tokens[-1].text + word[0], tokens[-1].column)
        else:
            tokens.append(Token(word[0], word.start()))
    return tokens


def _accepts(element: Element, word: str) -> bool:
    match element.kind:
        case "keyword":
            return element.keyword.startswith(word.lower())
        case "number":
            return _is_number(word) and element.low <= int(word) <= element.high
        case "numbers" | "queues":
            return _is_number(word)
        case "port" | "ports":
            return canonical(word) is not None
    return True


def _spans(tokens: Sequence[Token], read: Callable[[Token], Any], limit: int) -> list[tuple[Any, Any]]:
    """The items of `A B to C`, each as (first, last)."""
    spans: list[tuple[Any, Any]] = []
    rest = list(tokens)
    while rest:
        if len(spans) == limit:
            raise SyntaxRefused("Too many parameters", rest[0].column)
        first = last = read(rest.pop(0))
        if rest and rest[0].text.lower() == "to":
            if len(rest) == 1:
                raise SyntaxRefused("Incomplete command", rest[0].column + 3)
            last = read(rest[1])
            del rest[:2]
        spans.append((first, last))
    return spans


def _queue(token: Token) -> int:
    if not _is_number(token.text) or int(token.text) > 7:
        raise SyntaxRefused(_WRONG, token.column)
    return int(token.text)


def _port(token: Token) -> str:
    name = canonical(token.text)
    if name is None:
        raise SyntaxRefused(_WRONG, token.column)
    return name


def _value(element: Element, tokens: Sequence[Token], line: str) -> Any:
    match element.kind:
        case "keyword":
            return element.keyword
        case "number":
            return int(tokens[0].text)
        case "port":
            return _port(tokens[0])
        case "text":
            return line[tokens[0].column :].rstrip()
        case "numbers":
            return frozenset(map(_queue, tokens))
        case "ports":
            return tuple(_spans(tokens, _port, limit=10))
        case "queues":
            spans = _spans(tokens, _queue, limit=8)
            if any(first > last for first, last in spans):
                raise SyntaxRefused(_WRONG, tokens[0].column)
            return frozenset(queue for first, last in spans for queue in range(first, last + 1))
    return tokens[0].text


def _element_at(form: _Form[Meaning], index: int) -> Element | None:
    if index < len(form.elements):
        return form.elements[index]
    last = form.elements[-1]
    return last if last.kind == "numbers" else Element("rest") if last.kind in _TO_THE_END else None


class Grammar(Generic[Meaning]):
    """The commands of one view."""

    def __init__(self, patterns: Iterable[tuple[str, Meaning]]) -> None:
        self._forms = [_Form(form, meaning) for pattern, meaning in patterns for form in _forms(pattern)]

    def next_words(self, line: str) -> list[str]:
        """What may follow, or finish the last word, as `?` lists it."""
        tokens = _tokens(line)
        begun = tokens.pop().text if tokens and not line.endswith(" ") else ""
        try:
            forms = self._narrow(tokens)
        except SyntaxRefused:
            return []
        following = (_element_at(form, len(tokens)) for form in forms)
        words = {_describe(element) for element in following}
        return sorted(word for word in words if word.startswith(begun.lower()))

    def match(self, line: str) -> ParsedLine[Meaning] | SyntaxRefused:
        try:
            return self._match(line)
        except SyntaxRefused as refusal:
            return refusal.with_traceback(None)

    def _narrow(self, tokens: Sequence[Token]) -> list[_Form[Meaning]]:
        forms = self._forms
        for index, token in enumerate(tokens):
            steps = [(form, element) for form in forms if (element := _element_at(form, index))]
            exact = [form for form, element in steps if element.keyword == token.text.lower()]
            forms = exact or [form for form, element in steps if _accepts(element, token.text)]
            if not forms:
                takes_value = any(element.kind != "keyword" for _, element in steps)
                reason = _WRONG if takes_value else "Unrecognized command" if steps else "Too many parameters"
                raise SyntaxRefused(reason, token.column)
        return forms

    def _match(self, line: str) -> ParsedLine[Meaning]:
        tokens = _tokens(line)
        whole = [form for form in self._narrow(tokens) if len(form.elements) <= len(tokens)]
        if not whole:
            raise SyntaxRefused("Incomplete command", len(line.rstrip()) + 1)
        best = min(whole, key=lambda form: [not element.keyword for element in form.elements])
        for other in whole:
            for token, ours, theirs in zip(tokens, best.elements, other.elements, strict=False):
                if ours.keyword and theirs.keyword and ours.keyword != theirs.keyword:
                    raise SyntaxRefused("Ambiguous command", token.column)
        arguments, columns, words = {}, {}, []
        for index, element in enumerate(best.elements):
            value = _value(element, tokens[index:], line)
            words.append(str(value))
            if element.name:
                arguments[element.name], columns[element.name] = value, tokens[index].column
        return ParsedLine(best.meaning, arguments, columns, " ".join(words))


def _describe(element: Element | None) -> str:
    if element is None or element.kind == "rest":
        return "<cr>"
    if element.kind == "number":
        return f"INTEGER<{element.low}-{element.high}>"
    return element.keyword or element.kind.upper()
