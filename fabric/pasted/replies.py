"""The displays in terminal logs: whose each is, when it was shown, and what is of no use."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.files import read_text
from fabric.findings import Source
from fabric.vrp import backups
from fabric.vrp import commands as show
from fabric.vrp.parse import parse
from fabric.vrp.redaction import redact
from fabric.vrp.terminal_log import Exchange, exchanges
from fabric.vrp.terminal_text import clean

# A logger's before the prompt; or the switch's own, in `display clock` and under `timestamp enable`.
_TIME = re.compile(r"[\s\[]*(?:(\d{4})[-/](\d\d)[-/](\d\d)[ T]+)?(\d\d):(\d\d):(\d\d(?:\.\d{1,9})?)")
_SYSNAME = re.compile(r"^ ?sysname (.+)", re.MULTILINE)
_LOGGERS_TITLE = re.compile(r"^=~=~.*", re.MULTILINE)  # PuTTY's
# Those that their heading gives away, when the command was not copied.
_HEADED = (show.PFC, show.PFC_BUFFER, show.TRIGGERS, show.INTERFACES, show.NEIGHBORS, show.QUEUES, show.MARKS)
_LABELLED = (show.PORT_DETAILS, show.TRANSCEIVERS, show.ALARMS, show.LOG)
_OWN_TIME = re.compile(r"Current system time *:(.*)")  # in `display interface`


class Reply(NamedTuple):
    host: str
    command: str  # in full; `CHANGE` and `RESET` stand for those lines
    text: str
    source: Source
    time: float | None = None
    refused: bool = False


class Unused(NamedTuple):
    host: str
    what: str
    why: str
    source: Source
    matters: bool = False  # it may show a fault that is now not reported


CHANGE, RESET = "commit", "reset"


def read_logs(paths: Sequence[Path]) -> Iterator[Reply | Unused]:
    """Without secrets. Text before any prompt is of the first switch named, or else named for its file."""
    for path in paths:
        text = clean(read_text(path))
        log, lines = exchanges(text), text.split("\n")
        named = _SYSNAME.search(log[0].reply)
        first = named[1].strip() if named else next((each.host for each in log if each.host), path.stem)
        clocks: dict[str, float | None] = {}
        for each in log:
            host, source = each.host or first, Source(str(path), each.line)
            stamps = (lines[each.line - 1], each.reply) if each.host else ()
            time = next(filter(None, map(_time, stamps)), None)
            if each.starts("display clock"):
                clocks[host] = time
            else:
                yield from _parts(each, host, source, time or clocks.get(host))


def _parts(each: Exchange, host: str, source: Source, time: float | None) -> Iterator[Reply | Unused]:
    command = each.command if each.typed else _recognised(each.reply)
    if backups.holds_stray_output(
        each, command == show.CONFIGURATION, bool(command) or each.starts("display")
    ):
        yield Unused(host, "some output", "no prompt and `display` stand before it", source, True)
    if command:
        if (own := _OWN_TIME.search(each.reply)) and not time:
            time = _time(own[1])
        yield Reply(host, command, redact(_LOGGERS_TITLE.sub("", each.reply)), source, time, each.refused)
    elif each.refused or each.typed.endswith("?"):
        return  # a slip of the hand, or the switch's own help
    elif backups.is_change(each):
        yield Reply(host, CHANGE, "", source)
    elif each.starts("display"):
        typed, filtered, _ = " ".join(each.words).partition("|")
        why = "a filter narrows it" if filtered else "fabricc does not read it"
        yield Unused(host, f"`{redact(typed.strip())[:80]}`", why, source, backups.is_evidence(each))
    elif len("".join(each.words)) > 2 and (each.starts("reset") or each.starts("reboot")):
        yield Reply(host, RESET, "", source)


def _recognised(text: str) -> str | None:
    if _SYSNAME.search(text):
        return show.CONFIGURATION
    text = _LOGGERS_TITLE.sub("", text)
    for command in (*_HEADED, *_LABELLED, show.VERSION) if text.strip() else ():
        with suppress(UnknownError):
            if parse(command, text):
                return command
    return None


def _time(text: str) -> float | None:
    """Only differences count, so the zone does not, and a time of day needs no date."""
    if found := _TIME.match(text):
        year, month, day, hour, minute = (int(part or 0) for part in found.groups()[:5])
        with suppress(ValueError):
            start = datetime(year or 2000, month or 1, day or 1, hour, minute, tzinfo=UTC)
            return start.timestamp() + float(found[6])
    return None
