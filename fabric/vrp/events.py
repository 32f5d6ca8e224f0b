"""What a switch says has happened: its log buffer, its alarms, and the clock that dates them."""

import re
from contextlib import suppress
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.vrp.blocks import OTHER_LAYOUT, column, iso_time
from fabric.vrp.displays import port_name
from fabric.vrp.redaction import redact
from fabric.vrp.tables import no_table, reply_of

_LOG = re.compile(r" %%\d\d[\w-]+/([0-7])/([\w-]+)(?:\(\w\))?(?:\[\d+\])?:(?:CID=[^;]*;)?(.*)")
_TROUBLE = re.compile(r"/(?:linkDown_active|hwXQoS\w*Pfc)")
_RECORD = re.compile(r"^ *Sequence *:", re.MULTILINE)
_NAMED_PORT = re.compile(r"\b(?i:ifName|InterfaceName|hwIfMonitorName|E\w\wPhysicalName)=([^\s,()]+)")
_PORT = re.compile(r"\b\d+GE\d+/\d+/\d+(?::\d)?(?:\.\d+)?")  # for events whose keys are not published


class Event(NamedTuple):
    time: str | None  # ISO 8601 on the switch's clock; None if it prints no year, or the time since boot
    name: str  # in a log, an alarm's ends in `_active` or `_clear`
    severity: int | str  # of a log 0 to 7, the worst first; of an alarm a word, such as Major
    port: str | None
    text: str
    cleared: str | None = None  # when an alarm of the history ended


class Clock(NamedTuple):
    time: str


def log(text: str) -> tuple[Event, ...]:
    """In the order printed."""
    return tuple(map(_logged, _log_lines(text)))


def port_troubles(text: str) -> tuple[Event, ...]:
    """Only a log's lines on links that went down and on PFC, which is much quicker."""
    return tuple(map(_logged, filter(_TROUBLE.search, _log_lines(text))))


def _log_lines(text: str) -> list[str]:
    """A line that a narrow terminal cut is joined again."""
    text = reply_of(text)
    lines: list[str] = []
    joins = False
    for line in text.split("\n"):
        if " %%" in line:
            lines.append(line)
        elif joins:
            lines[-1] += line
        joins = " %%" in line or (joins and bool(line.strip()))
    if not lines and not re.search(r"Current messages *: *\d", text):
        raise no_table(text) or UnknownError("the text holds no log", OTHER_LAYOUT)
    return lines


def _logged(line: str) -> Event:
    if not (found := _LOG.search(line)):
        raise UnknownError("a line of the log is not understood", OTHER_LAYOUT)
    time = None
    with suppress(ValueError):
        time = iso_time(line[: found.start()].rpartition(" ")[0])
    return Event(time, found[2], int(found[1]), _port_in(found[3]), redact(found[3].strip()))


def alarms(text: str) -> tuple[Event, ...]:
    """With no alarm, a switch is taken to print nothing, or a notice."""
    text = reply_of(text)
    records = _RECORD.split(text)[1:]
    if not records and not no_table(text):
        raise UnknownError("the text holds no alarm", OTHER_LAYOUT)
    columns = zip(
        column(records, r"StartTime *:(.*)", iso_time),
        column(records, r"AlarmName *: *(\S+)", str),
        column(records, r"Severity *: *(\S+)", str),
        column(records, r"Description *:(.*(?:\n(?! *\w+ *:| *$|-).+)*)", str),
        column(records, r"ClearTime *:(.*)", iso_time),
        strict=True,
    )
    found = []
    for time, name, severity, printed, cleared in columns:
        if not (name and severity and printed):
            raise UnknownError("an alarm lacks its name, its severity or its description", OTHER_LAYOUT)
        said = redact(printed.replace("\n", "").strip())
        found.append(Event(time, name, severity, _port_in(said), said, cleared))
    return tuple(found)


def clock(text: str) -> tuple[Clock]:
    text = reply_of(text)
    # Under `timestamp enable` another time comes first, so take the one above the weekday.
    if found := re.search(r"(?m)^(.*\d.*)\n *[A-Z][a-z]+day *$", text):
        with suppress(ValueError):
            return (Clock(iso_time(found[1])),)
    raise no_table(text) or UnknownError("the text holds no date above a weekday", OTHER_LAYOUT)


def _port_in(text: str) -> str | None:
    if named := _NAMED_PORT.search(text):
        return port_name(named[1])
    shaped = _PORT.search(text)
    return port_name(shaped[0]) if shaped else None
