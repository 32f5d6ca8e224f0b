"""`display interface transceiver verbose`: each module's light, and its own limits."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.vrp.blocks import OTHER_LAYOUT, column, split
from fabric.vrp.displays import rows_of
from fabric.vrp.tables import no_table, reply_of

_TITLE = re.compile(r" transceiver (?:diagnostic )?information *:")
_LANE_NAMES = re.compile(r"\([^)\n]*\)")
# Further lanes stand on lines without a label.
_POWER = r"Current {} Power *\(dBm\) *:(.*(?:\n[ \t]+-?[0-9|].*)*)"
_LIMIT = r"{} Power {} +Threshold *\(dBm\) *: *(\S*)"
_LIMITS = [_LIMIT.format(way, side) for way in ("RX", "TX") for side in ("Low", "High")]


class Transceiver(NamedTuple):
    """Light is in dBm, a value a lane. A copper cable has none."""

    port: str
    serial: str | None
    rx_dbm: tuple[float, ...] | None
    tx_dbm: tuple[float, ...] | None
    rx_low: float | None
    rx_high: float | None
    tx_low: float | None
    tx_high: float | None
    monitored: bool | None  # whether the module says that it measures its light
    alarms: tuple[str, ...] | None  # free text; being uncertified is one, and no fault


def transceivers(text: str) -> tuple[Transceiver, ...]:
    """An empty cage has no row."""
    text = reply_of(text)
    names, blocks = split(text, _TITLE)
    if not names:
        raise no_table(text) or UnknownError("the text names no port", OTHER_LAYOUT)
    readings = [block[max(block.find("Diagnostic information"), 0) :] for block in blocks]  # less to search
    return rows_of(
        Transceiver,
        names,
        column(blocks, r"Serial Number *: *(\S+)", str),
        *(column(readings, _POWER.format(way), _lanes) for way in ("RX", "TX")),
        *(column(readings, label, _dbm) for label in _LIMITS),
        column(blocks, r"Diagnostic Monitoring *: *(\S+)", "YES".__eq__),
        column(blocks, r"Alarm information *:((?:\n[ \t]+[^\s-](?!.*information *:).*)*)", _lines),
    )


def _lanes(printed: str) -> tuple[float, ...] | None:
    if printed.lstrip().startswith("|"):  # the other lanes would take the wrong numbers
        raise ValueError(printed)
    tokens = _LANE_NAMES.sub(" ", printed).replace("|", " ").split()
    return tuple(map(_dbm, tokens)) if "".join(tokens).strip("-") else None


@lru_cache(maxsize=8192)  # hundredths of a dB, so modules share their few values
def _dbm(token: str) -> float:
    if not math.isfinite(value := float(token)):
        raise ValueError(token)
    return value


def _lines(printed: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in printed.split("\n")[1:])
