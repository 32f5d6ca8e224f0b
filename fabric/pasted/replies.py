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
_TIME = re.compile(
    r"[\s\[]*(?:(\d{4})[-/](\d\d)[-/](\d\d)[ T]+|(?:[A-Z][a-z]{2} +){1,2}\d\d? )?"
    r"(\d\d):(\d\d):(\d\d(?:\.\d{1,9})?)"
)
_SYSNAME = re.compile(r"^ ?sysname (.+)", re.MULTILINE)
_LOGGERS_TITLE = re.compile(r"^=~=~.*", re.MULTILINE)  # PuTTY's
# Those that their heading gives away, when the command was not copied.
_HEADED = (show.PFC, show.PFC_BUFFER, show.TRIGGERS, show.INTERFACES, show.NEIGHBORS, show.QUEUES, show.MARKS)
_LABELLED = (show.PORT_DETAILS, show.TRANSCEIVERS, show.ALARMS, show.LOG)
_BARE_COMMAND = re.compile(r"^(?=dis(?:p|pl|pla|play)? [a-z][^\n,]*$)", re.MULTILINE)
# The pager was left with `q` or Ctrl-C: a prompt follows it, or nothing.
_LEFT_PAGER = re.compile(
    r"\s{0,9}---- More ----(?:[\s\x08]|(?:\x1b|\^\[)?\[[0-9]{1,3}D)*+(?=<[^<>\n]+>|\[[~*]|\Z)"
)
_CUT = "(cut at the pager)"
_OWN_TIME = re.compile(r"Current system time *:(.*)")  # in `display interface`


class LoggedReply(NamedTuple):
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


def read_logs(paths: Sequence[Path]) -> Iterator[LoggedReply | Unused]:
    """Without secrets. Text before any prompt is of the first switch named, or else named for its file."""
    for path in paths:
        text = clean(_LEFT_PAGER.sub(f"{_CUT}\n", read_text(path).replace("\xa0", " ")))
        log = exchanges(text)
        named = _SYSNAME.search(log[0].reply)
        first = named[1].strip() if named else next((each.host for each in log if each.host), path.stem)
        lines = text.split("\n")
        head = "\n".join(lines[: log[1].line - 1] if log[1:] else lines)
        if _BARE_COMMAND.search(head):  # commands that were copied without their prompts
            log = exchanges(f"<{first}>".join(_BARE_COMMAND.split(head)) + text[len(head) :])
        clocks: dict[str, float | None] = {}
        for each in log:
            host, source = each.host or first, Source(str(path), each.line)
            # A logger stamps the prompt when it appears, which may be long before the command is typed.
            stamps = (*reversed(lines[each.line - 1 : each.line + 1]), each.reply) if each.host else ()
            time = next(filter(None, map(_time, stamps)), None)
            if each.starts("display clock"):
                clocks[host] = time
            if not time and (own := _OWN_TIME.search(each.reply)):
                time = _time(own[1])
            yield from _parts(each, host, source, time or clocks.get(host))


def _parts(each: Exchange, host: str, source: Source, time: float | None) -> Iterator[LoggedReply | Unused]:
    was_cut, each = _CUT in each.reply, each._replace(reply=each.reply.replace(_CUT, ""))
    command = each.command if each.typed else _recognised(each.reply)
    is_display = bool(command) or each.starts("display")
    for what, why, _, matters in backups.unaccounted(each, command == show.CONFIGURATION, is_display):
        yield Unused(host, what, why, source, matters)
    if command and was_cut:  # a log buffer begins with its latest lines
        why = "the pager was left before its end; send `screen-length 0 temporary` first"
        yield Unused(host, f"the rest of `{command}`", why, source, command not in (show.LOG, show.VERSION))
    if command:
        yield LoggedReply(
            host, command, redact(_LOGGERS_TITLE.sub("", each.reply)), source, time, each.refused
        )
    elif each.refused or each.typed.endswith("?"):
        return  # a slip of the hand, or the switch's own help
    elif backups.is_change(each):
        yield LoggedReply(host, CHANGE, "", source)
    elif each.starts("display"):
        typed, filtered, _ = " ".join(each.words).partition("|")
        why = "a filter narrows it" if filtered else "fabricc does not read it"
        yield Unused(host, f"`{redact(typed.strip())[:80]}`", why, source, backups.is_evidence(each))
    elif len("".join(each.words)) > 2 and (each.starts("reset") or each.starts("reboot")):
        yield LoggedReply(host, RESET, "", source)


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
