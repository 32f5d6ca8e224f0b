"""The output of `ascend-dmi -pc`, in its table and JSON forms, as lanes."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

from fabric.servers.stray import plain_lines

BER_LIMIT = Decimal("1e-5")
FULL_COUNTER = 67_092_480  # where Atlas A2 and A3 stop; the 650E stops a little later, at 2**26 - 1

Condition = Literal["pass", "weak-signal", "saturated", "too-many-errors", "no-result"]

_START = re.compile(r'^[ \t]*(PRBS[0-9]{1,2}) on device ([0-9]{1,4}) *:|\{\s{0,200}"prbs"', re.M | re.I)
_COUNT = r"([0-9]{1,15})"
_ROW = re.compile(
    rf"{_COUNT} {_COUNT} ([0-9]{{1,3}}(?:\.[0-9]{{1,30}})?(?:[eE]-[0-9]{{1,2}})?) ?% ([01]) {_COUNT}"
)
_HEADER = "lane error count error rate alos time(ms)"
looks_like_result = re.compile(
    r"[0-9] ?% [0-9]|\bPRBS[0-9]* on\b|\b(alos|error_cnt|error_rate|prbs_result)\b", re.I
).search
_EXPECTED = re.compile(
    r"Authorized users only\. All activities may be monitored and reported\."
    r"|Do you want to continue\?\(Y/N\) ?[yY]?"
    r"|This operation will make network port on devices down, "
    r"please make sure no business is running on devices\."
    r"|(\[.*\]|\S*) ?[#$]"
)
# Bits a millisecond; the examples work out at 112 Gb/s.
_SLOWEST_LANE, _FASTEST_LANE = 25_000_000, 250_000_000


class SerdesLane(NamedTuple):
    number: int
    errors: int
    ber: Decimal  # the printed rate is a percentage; this is not
    weak: bool
    time_ms: int

    @property
    def condition(self) -> Condition:
        """The rate comes last: a weak signal may count no errors, and a full counter print a low rate."""
        if self.weak:
            return "weak-signal"
        if self.errors >= FULL_COUNTER:
            return "saturated"
        if not self.time_ms:
            return "no-result"
        return "pass" if self.ber < BER_LIMIT else "too-many-errors"


class Measurement(NamedTuple):
    device: int
    pattern: str
    lanes: tuple[SerdesLane, ...]

    def flaws(self) -> Iterator[str]:
        """Signs that the output was edited or garbled, so that its good lanes prove nothing."""
        numbers = sorted(lane.number for lane in self.lanes)
        first = numbers[0] - numbers[0] % len(numbers)
        if numbers != list(range(first, first + len(numbers))):
            yield f"a lane is missing or repeated among {', '.join(map(str, numbers[:16]))}"
        longest = max(lane.time_ms for lane in self.lanes)
        for lane in (lane for lane in self.lanes if lane.condition == "pass"):
            if 2 * lane.time_ms < longest:
                yield f"lane {lane.number} ran for only {lane.time_ms:,} of {longest:,} ms"
            elif lane.errors > max(lane.ber * _FASTEST_LANE, BER_LIMIT * _SLOWEST_LANE) * lane.time_ms:
                yield f"lane {lane.number} has {lane.errors:,} errors, far more than its rate accounts for"


class PrbsOutput(NamedTuple):
    measurements: list[Measurement | None]  # one for each device; None if it is cut off or damaged
    strays: list[str]  # the lines that are part of none, less the documented banner and question


def read_output(text: str) -> PrbsOutput:
    starts = list(_START.finditer(text))
    ends = [start.start() for start in starts] + [len(text)]
    found: list[Measurement | None] = []
    around = [text[: ends[0]]]
    for start, end in zip(starts, ends[1:], strict=True):
        try:
            if start[1]:
                lanes, rest = _table(text[start.end() : end])
                found.append(Measurement(int(start[2]), start[1].upper(), lanes))
            else:
                document, length = _JSON.raw_decode(text[start.start() : end])
                found += list(_devices(document))
                rest = text[start.start() + length : end]
            around.append(rest)
        except (ValueError, KeyError, TypeError, RecursionError):
            found.append(None)
    return PrbsOutput(found, list(filterfalse(_EXPECTED.fullmatch, plain_lines("\n".join(around)))))


def _table(text: str) -> tuple[tuple[SerdesLane, ...], str]:
    """The lanes, and the text after them. Only the closing rule shows that no lane is cut off."""
    above, header, rows, rest = re.split(r"^[ \t]*-{4,}[ \t]*$", text, maxsplit=3, flags=re.M)
    if "".join(header.lower().split()) != _HEADER.replace(" ", ""):
        raise ValueError(header)
    return _lanes(plain_lines(rows)), above + rest


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError(pairs)
    return dict(pairs)


_JSON = json.JSONDecoder(object_pairs_hook=_each_key_once)


def _devices(document: Any) -> Iterator[Measurement]:
    for device in document["prbs"] or [{}]:
        rows = [
            "{lane} {error_cnt} {error_rate} {alos} {time}".format_map(lane) for lane in device["prbs_result"]
        ]
        pattern = str(device["pattern"]).upper()
        if not re.fullmatch("PRBS[0-9]{1,2}", pattern):
            raise ValueError(pattern)
        yield Measurement(int(str(device["device"])), pattern, _lanes(rows))


def _lanes(rows: list[str]) -> tuple[SerdesLane, ...]:
    matches = [match for row in rows if (match := _ROW.fullmatch(row))]
    if not rows or len(matches) < len(rows):
        raise ValueError(rows)
    return tuple(
        SerdesLane(int(m[1]), int(m[2]), Decimal(m[3]) / 100, m[4] == "1", int(m[5])) for m in matches
    )
