"""Times and durations as an operator types them."""

import re
import time
from datetime import datetime, timedelta

from fabric.errors import InputError
from fabric.site.problems import shown

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"([0-9]{1,4}(?:\.[0-9]+)?) ?([smhd])")
_CLOCK = re.compile(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?")
_DATE_AND_TIME = re.compile(r"[0-9-]{8,10}[T ][0-9]{2}")  # a date alone would silently mean midnight


def parse_duration(text: str, option: str) -> float:
    found = _DURATION.fullmatch(text.strip())
    if not found or not float(found[1]):
        raise InputError(f"{shown(text)} is no duration for `{option}`", "write `90s`, `20m`, `12h` or `14d`")
    return float(found[1]) * _UNITS[found[2]]


def parse_time(given: str | datetime) -> float:
    """Seconds since the epoch. A time without an offset is local; one without a date, the latest such."""
    text = str(given).strip().upper()
    try:
        if clock := _CLOCK.fullmatch(text):
            return _latest(*map(int, clock.groups("0")))
        if _DATE_AND_TIME.match(text) and (epoch_s := datetime.fromisoformat(text).timestamp()) > 0:
            return epoch_s
    except (ValueError, OverflowError):
        pass
    help = "write `02:10` for the latest such local time, or ISO 8601: `2026-03-14T02:10+08:00`"
    raise InputError(f"{shown(str(given))} is no time for `--at`", help)


def _latest(hour: int, minute: int, second: int) -> float:
    """When summer time ends a time of day comes twice, and when it begins one never comes."""
    now = time.time()
    today = datetime.fromtimestamp(now).replace(hour=hour, minute=minute, second=second, microsecond=0)
    days = ((today - timedelta(days=back)).replace(fold=fold) for back in range(3) for fold in (0, 1))
    real = (day.timestamp() for day in days if datetime.fromtimestamp(day.timestamp()) == day)
    return max(each for each in real if each <= now)
