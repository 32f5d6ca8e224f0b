"""Values as people type them. Each reader also tells the JSON Schema which spellings it takes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, TypeVar, get_args
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, BeforeValidator, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from fabric.errors import InputError
from fabric.site.dialects import DSCPS
from fabric.site.hostlist import LIMIT
from fabric.site.patterns import entries, pattern
from fabric.site.ports import expand_ports
from fabric.site.problems import UnreadableError, closest, shown
from fabric.words import in_backticks

Json = dict[str, Any]
Item = TypeVar("Item")

_NUMBER = r"[+-]?[0-9]{1,15}(?:\.[0-9]{1,20})?|\.[0-9]{1,20}"
_HEX = r"0[xX][0-9a-fA-F]{1,12}"
_QUANTITY = re.compile(rf"\s*(?:({_HEX})|({_NUMBER})\s*(\S*))\s*")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
DSCP_NAMES = {
    "be": 0,
    "default": 0,
    "ef": 46,
    **{f"cs{level}": 8 * level for level in range(8)},
    **{f"af{level}{drop}": 8 * level + 2 * drop for level in range(1, 5) for drop in range(1, 4)},
}


def any_case(*words: str) -> str:
    """A pattern without flags, which JSON Schema lacks."""
    return "|".join(re.sub("[a-z]", lambda hit: f"[{hit[0]}{hit[0].upper()}]", w.lower()) for w in words)


def _text(pattern: str) -> Json:
    return {"type": "string", "pattern": rf"^\s*(?:{pattern})\s*$"}


@dataclass(frozen=True, eq=False)
class Spelling:
    """Reads a value before pydantic does, and widens the schema of its type to match."""

    read: Callable[[Any], Any]
    widen: Callable[[Json], Json]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self.read, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return self.widen(handler(schema))


def _or(*others: Json) -> Callable[[Json], Json]:
    return lambda schema: {"anyOf": [schema, *others]}


def number(usual: range | None = None, units: Mapping[str, float] = {}, whole: bool = True) -> Spelling:
    """`usual` is only shown in the schema: a value outside it is a finding of `check`."""
    factors = {unit: Decimal(str(factor)) for unit, factor in {"": 1, **units}.items()}
    fix = "write digits" + (f", alone or with {in_backticks(units)}" if units else " only")

    def read(value: Any) -> int | float:
        match = _QUANTITY.fullmatch(str(value)) if isinstance(value, str | int | float) else None
        if match and match[1]:
            return int(match[1], 16)
        if not match or match[3].lower() not in factors:
            raise UnreadableError(f"{shown(value)} is not a number", fix)
        amount = Decimal(match[2]) * factors[match[3].lower()]
        if whole and (amount % 1 or re.fullmatch(r"[0-9]{1,3}\.000", match[2])):  # 1.000 may be a thousand
            raise UnreadableError(f"{shown(value)} is not a whole number", "write it without a point")
        return int(amount) if whole else float(amount)

    limits = {"minimum": usual[0], "maximum": usual[-1]} if usual else {}
    spelt = _text(rf"{_HEX}|(?:{_NUMBER})\s*(?:{any_case(*factors)})")
    return Spelling(read, lambda schema: {"anyOf": [schema | limits, spelt]})


def read_word(value: Any, words: tuple[str, ...], other_forms: str = "") -> str:
    for word in words:
        if isinstance(value, str) and normalize("NFKC", value).strip().lower() == word.lower():
            return word
    near = closest(value, words) if isinstance(value, str) else None
    fix = f"did you mean `{near}`?" if near else f"write one of them{other_forms}"
    raise UnreadableError(f"{shown(value)} is not {in_backticks(words)}", fix)


class _AnyCase:
    """One of a Literal's words."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        words = get_args(source)
        return core_schema.no_info_before_validator_function(lambda v: read_word(v, words), handler(source))


def word_or(section: type[BaseModel], example: str, *words: str) -> BeforeValidator:
    """Picks the side of a union by the value's shape, so that a mistake gives one error."""

    def read(value: Any) -> Any:
        if isinstance(value, dict | section):
            return section.model_validate(value)
        return read_word(value, words, f", or a value such as `{example}`")

    return BeforeValidator(read)


def plain_code(code: str) -> str:
    """A finding's code as fabricc writes it."""
    return code.strip().lower().replace("_", "-")


def _flag(value: Any) -> bool:
    if (truth := _TRUTH.get(str(value).strip().lower())) is None:
        raise UnreadableError(f"{shown(value)} is neither true nor false", "write `true` or `false`")
    return truth


def _day(value: Any) -> date:
    if match := re.fullmatch(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})", str(value).strip()):
        try:
            return date(*map(int, match.groups()))
        except ValueError:
            pass
    raise UnreadableError(f"{shown(value)} is not a date", "write year, month and day: `2030-01-31`")


def _several(value: Any) -> Any:
    if isinstance(value, str):
        return entries(value)
    if value is None:
        return ()
    return value if isinstance(value, (list, tuple, dict)) else [value]


def _patterns(texts: tuple[str, ...]) -> tuple[str, ...]:
    found = tuple(entry for text in texts for entry in entries(text) or [text])
    count = 0
    for entry in found:
        try:
            count += sum(map(len, pattern(entry)))
        except InputError as error:
            raise UnreadableError(error.findings[0].message, error.findings[0].help) from None
        if count > LIMIT:
            raise UnreadableError(f"the list has more than {LIMIT:,} names", "check its ranges")
    return found


def _one_or_several(schema: Json) -> Json:
    return {"anyOf": [schema, schema["items"], {"type": "string", "pattern": ","}, {"type": "null"}]}


_DSCP = number(DSCPS)


def read_dscps(value: Any) -> tuple[int, ...]:
    parts = _several(value)
    if isinstance(parts, dict):
        raise UnreadableError("a mapping is not a DSCP", "write a number or a list")
    return tuple(dict.fromkeys(dscp for part in parts for dscp in _dscp(part)))


def _dscp(value: Any) -> range | list[int]:
    text = str(value).strip().lower()
    if text in DSCP_NAMES:
        return [DSCP_NAMES[text]]
    if (span := re.fullmatch(r"([0-9]{1,2})\s*-\s*([0-9]{1,2})", text)) and int(span[1]) <= int(span[2]):
        return range(int(span[1]), int(span[2]) + 1)
    try:
        return [_DSCP.read(value)]
    except UnreadableError:
        fix = "write a number, a name such as `cs3` or `af41`, or a range such as `24-31`"
        raise UnreadableError(f"{shown(value)} is not a DSCP", fix) from None


def _one_dscp(value: Any) -> int:
    if len(dscps := _dscp(value)) != 1:
        raise UnreadableError(f"{shown(value)} is not one DSCP", "give a single value")
    return dscps[0]


def _dscp_schema(schema: Json) -> Json:
    one = _DSCP.widen({"type": "integer"})
    one["anyOf"].append(_text(rf"{any_case(*DSCP_NAMES)}|[0-9]+\s*-\s*[0-9]+"))
    return _one_or_several(schema | {"items": one})


def name(what: str, longest: int, pattern: str, rule: str, reserved: str | None = None) -> Spelling:
    """`reserved` is a pattern for the names that the switch would take for a keyword."""

    def read(value: Any) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value) or len(value) > longest:
            raise UnreadableError(f"{shown(value)} cannot name {what}", f"use 1 to {longest} {rule}")
        if reserved and re.fullmatch(reserved, value, re.IGNORECASE):
            raise UnreadableError(f"the switch reserves {shown(value)} as a keyword", "choose another name")
        return str(value)

    shape = {"maxLength": longest, "pattern": f"^(?:{pattern})$"}
    return Spelling(read, lambda schema: schema | shape)


def _prefixes(*words: str) -> str:
    return "|".join(word[:length] for word in words for length in range(1, len(word) + 1))


# Visible ASCII, less what the command line reads as help, quoting, an escape or a comment.
_TOKEN = r"""(?!#)(?:(?![?"'\\])[!-~])+"""
_TOKEN_RULE = "ASCII characters, without spaces, quotes, `\\` or `?`"
_PROFILE_KEYWORDS = _prefixes("brief")
_PFC_KEYWORDS = "enable|buffer|mode|global|uplink|dscp-mapping|deadlock(-detect|-recovery)?"

Word = Annotated[Item, _AnyCase()]
Many = Annotated[tuple[Item, ...], Spelling(_several, _one_or_several)]
Entries = Annotated[tuple[Item, ...], Spelling(lambda v: () if v is None else v, _or({"type": "null"}))]
MayBeBlank = Annotated[Item, Spelling(lambda v: {} if v is None else v, _or({"type": "null"}))]

Code = Annotated[str, AfterValidator(plain_code)]
Flag = Annotated[bool, Spelling(_flag, _or(_text(any_case(*_TRUTH))))]
Day = Annotated[date, Spelling(_day, lambda _: _text(r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"))]
Dscp = Annotated[int, Spelling(_one_dscp, lambda schema: {"anyOf": [schema, {"type": "string"}]})]
Dscps = Annotated[tuple[int, ...], Spelling(read_dscps, _dscp_schema)]
Ports = Annotated[Many[str], AfterValidator(expand_ports)]
Patterns = Annotated[Many[str], AfterValidator(_patterns)]
Count = Annotated[int, number()]
Real = Annotated[float, number(whole=False)]
Share = Annotated[float, number(range(2), {"%": 0.01}, whole=False)]
Percent = Annotated[int, number(range(101), {"%": 1})]
Milliseconds = Annotated[int, number(None, {"ms": 1, "s": 1000})]
Kb = Annotated[int, number(None, {"k": 1, "kb": 1, "kib": 1, "mb": 1024, "mib": 1024})]
ByteCount = Annotated[int, number(None, {"b": 1, "bytes": 1})]
Gbps = Annotated[int, number(None, {"g": 1, "ge": 1, "gbe": 1, "gbps": 1, "gb/s": 1})]

DomainName = Annotated[str, name("a DiffServ domain", 31, _TOKEN, _TOKEN_RULE, _prefixes("none", "brief"))]
GroupName = Annotated[str, name("a port group", 32, _TOKEN, _TOKEN_RULE, "all|" + _prefixes("group-member"))]
ProfileName = Annotated[str, name("a drop profile", 31, _TOKEN, _TOKEN_RULE, _PROFILE_KEYWORDS)]
ProfilePrefix = Annotated[str, name("drop profiles", 28, _TOKEN, _TOKEN_RULE, _PROFILE_KEYWORDS)]
PfcProfileName = Annotated[
    str,
    name("a PFC profile", 31, r"[A-Za-z0-9-][A-Za-z0-9_-]*", "letters, digits, `-` and `_`", _PFC_KEYWORDS),
]
Label = Annotated[str, name("this", 64, r"[^\x00-\x1f\x7f-\x9f]+", "characters on one line")]
Sysname = Annotated[
    str,
    name(
        "a switch",
        246,
        r"""(?! )(?:(?![?\\",!@\[\]'<>])[ -~])+(?<! )""",
        "ASCII characters, without ? \\ \" ' , ! @ [ ] < >",
    ),
]
