"""The output of `ascend-dmi -pc`, in its table and JSON forms, as lanes."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

BER_LIMIT = Decimal("1e-5")
FULL_COUNTER = 67_092_480  # where Atlas A2 and A3 stop; the 650E stops a little later, at 2**26 - 1

Condition = Literal["pass", "weak-signal", "saturated", "too-many-errors", "no-result"]

_START = re.compile(r'^[ \t]*(PRBS[0-9]{1,2}) on device ([0-9]{1,4}) *:|\{\s{0,200}"prbs"', re.M | re.I)
_COUNT = r"([0-9]{1,15})"
_ROW = re.compile(
    rf"{_COUNT} {_COUNT} ([0-9]{{1,3}}(?:\.[0-9]{{1,30}})?(?:[eE]-[0-9]{{1,2}})?) ?% ([01]) {_COUNT}"
)
_HEADER = "lane error count error rate alos time(ms)"


class Lane(NamedTuple):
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
    lanes: tuple[Lane, ...]


def read_measurements(text: str) -> list[Measurement | None]:
    """One for each device, among banners and prompts. None stands for one that is cut off or damaged."""
    starts = list(_START.finditer(text))
    ends = [start.start() for start in starts[1:]] + [len(text)]
    found: list[Measurement | None] = []
    for start, end in zip(starts, ends, strict=False):
        try:
            if start[1]:
                found.append(Measurement(int(start[2]), start[1].upper(), _table(text[start.end() : end])))
            else:
                found += list(_json(text[start.start() : end]))
        except (ValueError, KeyError, TypeError, RecursionError):
            found.append(None)
    return found


def _table(text: str) -> tuple[Lane, ...]:
    """Only its closing rule shows that no lane is missing."""
    _, header, rows, _ = re.split(r"^[ \t]*-{4,}[ \t]*$", text, maxsplit=3, flags=re.M)
    if "".join(header.lower().split()) != _HEADER.replace(" ", ""):
        raise ValueError(header)
    return _lanes([" ".join(row.split()) for row in rows.splitlines() if row.strip()])


def _json(text: str) -> Iterator[Measurement]:
    document: Any = json.JSONDecoder().raw_decode(text)[0]
    for device in document["prbs"] or [{}]:
        rows = [
            "{lane} {error_cnt} {error_rate} {alos} {time}".format_map(lane) for lane in device["prbs_result"]
        ]
        pattern = re.sub("[^A-Z0-9]", "", str(device["pattern"]).upper())
        yield Measurement(int(str(device["device"])), pattern, _lanes(rows))


def _lanes(rows: list[str]) -> tuple[Lane, ...]:
    matches = [match for row in rows if (match := _ROW.fullmatch(row))]
    if not rows or len(matches) < len(rows):
        raise ValueError(rows)
    return tuple(Lane(int(m[1]), int(m[2]), Decimal(m[3]) / 100, m[4] == "1", int(m[5])) for m in matches)
