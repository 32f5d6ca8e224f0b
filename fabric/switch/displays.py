"""Typed rows for the displays that show a switch's state. Each reader raises UnknownError on other text."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.site.dialects import QUEUES
from fabric.site.ports import parse_port
from fabric.site.units import Size, size_of
from fabric.switch.tables import Fields, lines_of, not_understood, records_of

_UNITS = {"C": "cells", "B": "bytes", "K": "kbytes", "M": "mbytes", "D": "dynamic"}
_SECONDS = {"year": 365 * 86400, "week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_QUEUES = {None, *(form.format(queue) for queue in QUEUES for form in ("{}", "*{}", "{}*"))}
_SECOND_COMMIT = re.compile(r"\n *2[) ]")
_IDLE_QUEUE = re.compile(r"\n +[0-7] +0 +0 +0 *(?=\n)")
SHARED_REPLIES = 32  # equal switches print equal tables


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


def pfc(text: str) -> tuple[PfcRow, ...]:
    firsts, seconds = halves(lines_of("display_dcb_pfc.ttp", text))
    return tuple(
        PfcRow(
            port,
            int(first["queue"]),
            int(first["received"]),
            number(first["received_rate"]),
            int(first["deadlocks"]),
            int(second["transmitted"]),
            number(second["transmitted_rate"]),
            int(second["recoveries"]),
        )
        for (port, first), second in zip(with_ports(firsts), seconds, strict=True)
    )


@lru_cache(maxsize=SHARED_REPLIES)
def pfc_buffer(text: str) -> tuple[BufferRow, ...]:
    return tuple(
        BufferRow(port, int(line["queue"]), *(_amount(line.get(name)) for name in BufferRow._fields[2:]))
        for port, line in with_ports(lines_of("display_dcb_pfc_buffer.ttp", text))
    )


@lru_cache(maxsize=SHARED_REPLIES)
def ai_ecn(text: str) -> tuple[AiEcnRow, ...]:
    enabled = not ai_ecn_is_disabled(text)
    return tuple(
        AiEcnRow(
            port,
            int(line["queue"].lstrip("*")),
            enabled and ("mode" in line or line["queue"][0] == "*"),
            number(line["low"]),
            number(line["high"]),
            number(line["probability"]),
        )
        for port, line in with_ports(lines_of("display_ai-ecn_calculated_state.ttp", text))
    )


def active_ai_ecn(text: str) -> list[AiEcnRow]:
    """Quicker than `ai_ecn`: seven of V200's eight rows for a port are all zeroes."""
    return [row for row in ai_ecn(_IDLE_QUEUE.sub("", text)) if row.active]


def ai_ecn_is_disabled(text: str) -> bool:
    return bool(re.search("AI-ECN State *: *disabled", text))


def neighbors(text: str) -> tuple[Neighbor, ...]:
    return tuple(
        Neighbor(port_name(line["port"]), line.get("neighbor", ""), port_name(line["neighbor_port"]))
        for line in lines_of("display_lldp_neighbor_brief.textfsm", text)
    )


@lru_cache(maxsize=SHARED_REPLIES)
def interfaces(text: str) -> tuple[InterfaceRow, ...]:
    return tuple(
        InterfaceRow(
            port_name(line["port"]),
            line["state"],
            _speed(line["port"]),
            _percent(line["in_use"]),
            _percent(line["out_use"]),
            number(line["in_errors"]),
            number(line["out_errors"]),
        )
        for line in lines_of("display_interface_brief.textfsm", text)
    )


@lru_cache(maxsize=SHARED_REPLIES)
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


def with_ports(lines: Iterable[Fields]) -> Iterator[tuple[str, Fields]]:
    """Each line with its port, which only a port's first line names."""
    port = None
    for line in lines:
        if "port" in line:
            port = port_name(line["port"])
        if port is None:
            raise UnknownError("the first row names no port", "save the whole output of the command")
        if line.get("queue") not in _QUEUES:
            raise not_understood(" ".join(line.values()))
        yield port, line


def halves(lines: list[Fields]) -> tuple[list[Fields], list[Fields]]:
    """The first and the second lines of a table in which each queue takes two."""
    if ["queue" in line for line in lines] != [True, False] * (len(lines) // 2):
        raise UnknownError("a queue lacks one of its two lines", "save the whole output of the command")
    return lines[::2], lines[1::2]


@lru_cache(maxsize=4096)
def port_name(token: str) -> str:
    """The canonical name of a switch port; any other name as it is."""
    return parse_port(token.partition("(")[0]) or token


def number(token: str) -> int | None:
    return None if token[0] == "-" else int(token)


@lru_cache(maxsize=1024)
def _amount(token: str | None) -> Amount | None:
    return Amount(int(token[:-3]), _UNITS[token[-2]]) if token and token[0] != "-" else None


def _speed(name: str) -> int | None:
    found = re.search(r"\(([0-9]+)GE\)$", name) if name[-1] == ")" else None
    return int(found[1]) if found else None


def _percent(token: str) -> float | None:
    return None if token[0] == "-" else float(token[:-1])
