"""Typed rows for the displays that show a switch's state. Each reader raises UnknownError on other text."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from fabric.errors import UnknownError
from fabric.site.dialects import QUEUES
from fabric.site.ports import parse_port
from fabric.site.units import Size, size_of
from fabric.vrp.tables import Columns, columns_of, records_of
from fabric.vrp.terminal_text import error_in

Row = TypeVar("Row", bound=tuple[object, ...])

_UNITS = {"C": "cells", "B": "bytes", "K": "kbytes", "M": "mbytes", "D": "dynamic"}
_SECONDS = {"year": 365 * 86400, "week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_QUEUES = {form.format(queue): queue for queue in QUEUES for form in ("{}", "*{}", "{}*")}
_SECOND_COMMIT = re.compile(r"\n *2[) ]")
_IDLE_QUEUE = re.compile(r"\n +[0-7] +0 +0 +0 *(?=\n)")
SHARED_REPLIES = 32  # equal switches print equal tables, and most of `verify` is reading them


class PfcRow(NamedTuple):
    """Pause frames. Received ones stop this port; transmitted ones stop its neighbour."""

    port: str
    queue: int
    received: int
    received_rate: int | None
    deadlocks: int
    transmitted: int
    transmitted_rate: int | None
    recoveries: int


class DcbRow(NamedTuple):
    port: str
    profile: str
    status: str  # as printed: ENABLE(M), SUCCEED(A), FAILED(A), or a dash

    @property
    def pfc_on(self) -> bool:
        return self.status.startswith(("ENABLE", "SUCCEED"))


class Amount(NamedTuple):
    """A size in the unit that the switch printed."""

    value: int
    unit: str

    @property
    def size(self) -> Size:
        return size_of(self.value, self.unit)


class BufferRow(NamedTuple):
    port: str
    queue: int
    guaranteed: Amount | None
    xon: Amount | None
    xon_offset: Amount | None
    xoff: Amount | None
    headroom: Amount | None


class AiEcnRow(NamedTuple):
    """Limits are in bytes, and None where the switch failed to calculate them."""

    port: str
    queue: int
    active: bool
    low: int | None
    high: int | None
    probability: int | None


class Neighbor(NamedTuple):
    port: str
    neighbor: str
    neighbor_port: str


class InterfaceRow(NamedTuple):
    port: str
    state: str  # as printed: up, down, *down when shut, down(ed) after an error
    gbps: int | None  # only where it differs from the name
    in_percent: float | None
    out_percent: float | None
    in_errors: int | None
    out_errors: int | None
    protocol: str = ""  # as printed, and it may be blank

    @property
    def up(self) -> bool:
        return self.state.startswith("up")


class Version(NamedTuple):
    model: str | None
    release: str
    uptime_s: int | None
    started: str | None = None  # `YYYY-MM-DD hh:mm:ss` on the switch's own clock


class Commit(NamedTuple):
    id: int
    kind: str | None  # RESTORE is the one that a boot makes
    time: str | None  # as `Version.started`


@lru_cache(maxsize=SHARED_REPLIES)
def dcb(text: str) -> tuple[DcbRow, ...]:
    columns = columns_of("display_dcb.textfsm", text)
    return rows_of(DcbRow, ports(columns), columns["profile"], columns["status"])


@lru_cache(maxsize=SHARED_REPLIES)
def pfc(text: str) -> tuple[PfcRow, ...]:
    columns = columns_of("display_dcb_pfc.ttp", text, paired=True)
    counts = (numbers(columns[name]) for name in PfcRow._fields[2:])
    return rows_of(PfcRow, ports(columns), queue_numbers(columns), *counts)


@lru_cache(maxsize=SHARED_REPLIES)
def pfc_buffer(text: str) -> tuple[BufferRow, ...]:
    columns = columns_of("display_dcb_pfc_buffer.ttp", text)
    sizes = (map(_amount, columns[name]) for name in BufferRow._fields[2:])
    return rows_of(BufferRow, ports(columns), queue_numbers(columns), *sizes)


@lru_cache(maxsize=SHARED_REPLIES)
def ai_ecn(text: str) -> tuple[AiEcnRow, ...]:
    enabled = not ai_ecn_is_disabled(text)
    columns = columns_of("display_ai-ecn_calculated_state.ttp", text)
    marks = zip(columns["queue"], columns["mode"], strict=True)
    active = [enabled and (mode != "" or queue[0] == "*") for queue, mode in marks]
    limits = (numbers(columns[name]) for name in AiEcnRow._fields[3:])
    return rows_of(AiEcnRow, ports(columns), queue_numbers(columns), active, *limits)


def active_ai_ecn(text: str) -> list[AiEcnRow]:
    """Quicker than `ai_ecn`: seven of V200's eight rows for a port are all zeroes."""
    return [row for row in ai_ecn(_IDLE_QUEUE.sub("", text)) if row.active]


def ai_ecn_is_disabled(text: str) -> bool:
    return bool(re.search("AI-ECN State *: *disabled", text))


def neighbors(text: str) -> tuple[Neighbor, ...]:
    columns = columns_of("display_lldp_neighbor_brief.textfsm", text)
    return rows_of(Neighbor, ports(columns), columns["neighbor"], map(port_name, columns["neighbor_port"]))


@lru_cache(maxsize=SHARED_REPLIES)
def interfaces(text: str) -> tuple[InterfaceRow, ...]:
    columns = columns_of("display_interface_brief.textfsm", text)
    return rows_of(
        InterfaceRow,
        ports(columns),
        columns["state"],
        map(_speed, columns["port"]),
        map(_percent, columns["in_use"]),
        map(_percent, columns["out_use"]),
        numbers(columns["in_errors"]),
        numbers(columns["out_errors"]),
        columns["protocol"],
    )


def version(text: str) -> Version:
    records = records_of("display_version.textfsm", text)
    if not records or not records[0]["release"]:
        raise UnknownError("the text names no release", "check that it is the output of `display version`")
    found = records[0]
    spans = re.findall(rf"\b([0-9]{{1,9}}) ({'|'.join(_SECONDS)})", found["uptime"])
    return Version(
        found["model"] or found["board"] or None,
        found["release"],
        sum(int(count) * _SECONDS[unit] for count, unit in spans) if spans else None,
        " ".join(found["started"].replace("/", "-").split()) or None,
    )


def commits(text: str) -> tuple[Commit, ...]:
    """Newest first."""
    return tuple(
        Commit(int(record["id"]), record["kind"] or None, record["time"] or None)
        for record in records_of("display_configuration_commit_list.textfsm", text)
    )


def newest_commit(text: str) -> tuple[Commit, ...]:
    """One, or none. The list may hold a hundred."""
    return commits(_SECOND_COMMIT.split(text, maxsplit=1)[0])[:1]


def differs_from_startup(changes: str) -> bool | None:
    """From `display configuration changes`, which may list the differences and say no more."""
    if error_in(changes):
        return None
    if "not the same as" in changes or re.search(r"^[-+] +\S", changes, re.MULTILINE):
        return True
    return False if "the same as" in changes else None


def rows_of(kind: type[Row], *columns: Iterable[object]) -> tuple[Row, ...]:
    """Several times quicker than calling `kind` for each row."""
    return tuple(map(partial(tuple.__new__, kind), zip(*columns, strict=True)))


def ports(columns: Columns) -> Iterable[str]:
    if "" in columns["port"][:1]:
        raise UnknownError("the first row names no port", "save the whole output of the command")
    return map(port_name, columns["port"])


def queue_numbers(columns: Columns) -> list[int]:
    try:
        return list(map(_QUEUES.__getitem__, columns["queue"]))
    except KeyError as error:
        raise UnknownError(f"the table has a queue {error.args[0]}", "a port has queues 0 to 7") from None


def numbers(tokens: Sequence[str]) -> Sequence[int | None]:
    """A dash is a value that the switch lacks."""
    try:
        return list(map(int, tokens))
    except ValueError:
        return [None if token[0] == "-" else int(token) for token in tokens]


@lru_cache(maxsize=4096)  # asked for every row of every table
def port_name(token: str) -> str:
    """The canonical name of a switch port; any other name as it is."""
    return parse_port(token.partition("(")[0]) or token


@lru_cache(maxsize=1024)  # five to a row, and nearly all alike
def _amount(token: str) -> Amount | None:
    return Amount(int(token[:-3]), _UNITS[token[-2]]) if token and token[0] != "-" else None


def _speed(name: str) -> int | None:
    found = re.search(r"\(([0-9]+)GE?\)$", name) if name[-1] == ")" else None
    return int(found[1]) if found else None


def _percent(token: str) -> float | None:
    return None if token[0] == "-" else float(token[:-1])
