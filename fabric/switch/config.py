"""`display current-configuration`, as a `State`. Nothing but QoS is kept, so no secret is."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache
from typing import Any

from fabric.errors import UnknownError
from fabric.site.dialects import DEFAULT_PRIORITY, DSCPS
from fabric.site.ports import Port, parse_port, ports_between, sort_ports
from fabric.site.units import Size, size_of
from fabric.switch.forwarding import read_forwarding
from fabric.switch.interface_config import read_interface
from fabric.switch.reading import Reading
from fabric.switch.state import (
    DEFAULT,
    DEFAULT_LANES,
    PHBS,
    Curve,
    Domain,
    DropProfile,
    Interface,
    Lane,
    State,
    UplinkGroup,
    Watchdog,
)
from fabric.switch.traffic_policies import Lines, lines_of

# A line in column 0, and the indented lines below it.
_BLOCK = re.compile(r"\n([^\s#~].*)((?:\n+[ \t].*)*)")
# The operator's own text, between two copies of a delimiter, may look like anything.
_BANNER = re.compile(r"\nheader (?:login|shell) information (\S)(?s:.{0,4000}?)\1")
_ERROR = re.compile(r"\n(Error(?:\[\d+\])?:.*)")
_START = re.compile(r"\n(?:sysname |!Software Version )")
_END = re.compile(r"\nreturn[ \t]*\n")
_RELEASE = re.compile(r"\n!Software Version (V\d{3}R\w+)")
_MODEL = re.compile(r"\ndevice board \d+ board-type (\S+)")

_LANE = re.compile(rf"ip-dscp-inbound (\d\d?) phb ({'|'.join(PHBS)})(?: (green|yellow|red))?")
_CURVE = re.compile(
    r"ecn (buffer-size (cell )?)?low-limit (\d{1,10}) high-limit (\d{1,10}) discard-percentage (\d{1,3})"
)
_WATCHDOG_KEYWORDS = {
    "deadlock-detect time": "detect_ticks",
    "deadlock-recovery time": "recovery_ticks",
    "turn-off threshold": "turn_off",
    "error-down threshold": "error_down",
}
_WATCHDOG = re.compile(rf"({'|'.join(_WATCHDOG_KEYWORDS)}) (\d{{1,9}})")
_TIMERS = {"detect interval": "interval_ms", "detect timer": "detect_ms", "recovery timer": "recovery_ms"}
_ALWAYS_INDENTED = ("trust ", "qos drr ", "dcb pfc enable", "ip-dscp-inbound ")
_BEARS_ON_LOSSLESS = (
    "dcb pfc ",
    "qos buffer ",
    "qos burst-mode",
    "qos local-precedence-queue-map",
    "qos hpc ",
)
_AI_BEARS_ON_LOSSLESS = re.compile(r"flex-buffer enable|assign queue [0-7] adjust mice-flow .*")
_PORT_OR_RANGE = re.compile(r"(\d+GE ?[\d/:]+)(?: to (\d+GE ?[\d/:]+))?", re.IGNORECASE)


@lru_cache(maxsize=256)  # a rollout reads the same text several times
def read_config(text: str) -> Reading:
    """Read a whole configuration. One that is cut short or holds an error is unreadable, never empty."""
    text = _normalised(text)
    again = "take the configuration again with `display current-configuration`, paging off"
    if error := _ERROR.search(text):
        raise UnknownError(f"the configuration holds an error message: {error[1].strip()[:120]}", again)
    end = _END.search(text)
    if not end or _START.search(text, end.end() - 1):
        problem = "holds more than one configuration" if end else "is cut short: it has no final `return`"
        raise UnknownError(f"the configuration {problem}", again)
    if not _START.search(text):
        raise UnknownError("the configuration lacks its beginning: it has no `sysname` line", again)
    model, release = _MODEL.search(text), _RELEASE.search(text)
    blocks = _BLOCK.findall(text, 0, end.start())
    forwarding = read_forwarding({head.strip(): body for head, body in blocks}, text)
    return Reading(
        _read(blocks), model[1] if model else None, release[1] if release else None, forwarding=forwarding
    )


def read_excerpt(text: str) -> State:
    """Read any part of a configuration; what it leaves out is at its default."""
    return _read(_BLOCK.findall(_normalised(text)))


def _normalised(text: str) -> str:
    return _BANNER.sub("", "\n" + text.replace("\r", "").replace("\N{NO-BREAK SPACE}", " ") + "\n")


def _read(blocks: list[tuple[str, str]]) -> State:
    draft = _Draft()
    for head, body in blocks:
        if head.startswith("interface "):
            draft.interface(head[10:].strip(), body)
        elif head.startswith(_ALWAYS_INDENTED):
            raise UnknownError(
                f"the configuration has lost its indentation: `{head.strip()[:60]}` belongs to no block",
                "save it as the switch prints it, with the leading spaces",
            )
        elif head.startswith(_KEYWORDS):
            head = head.strip() if head.startswith("sysname ") else " ".join(head.split())
            for pattern, handler in _HANDLERS:
                if found := pattern.fullmatch(head):
                    handler(draft, lines_of(body), *found.groups())
                    break
            else:
                if head.startswith(_BEARS_ON_LOSSLESS):
                    draft.not_understood(head)
    draft.set(interfaces=draft.interfaces)
    return State(**draft.fields)


_FACTORY = State()


class _Draft:
    """A state that grows block by block."""

    def __init__(self) -> None:
        self.fields = {field.name: getattr(_FACTORY, field.name) for field in fields(State)}
        self.interfaces: dict[str, Interface] = {}

    def set(self, **values: Any) -> None:
        self.fields |= values

    def put(self, field: str, key: object, value: object) -> None:
        self.fields[field] = {**self.fields[field], key: value}

    def not_understood(self, line: str) -> None:
        self.set(foreign=(*self.fields["foreign"], line))

    def interface(self, name: str, body: str) -> None:
        interface, port = read_interface(body), parse_port(name)
        # Other kinds matter only as users of a domain.
        if port or re.fullmatch(r"Eth-Trunk\d+", name) or interface.domain != DEFAULT:
            self.interfaces[port or name] = interface

    def timer(self, _: Lines, name: str, value: str) -> None:
        self.set(timers=self.fields["timers"]._replace(**{_TIMERS[name]: int(value)}))

    def pfc_profile(self, lines: Lines, name: str | None) -> None:
        priorities: list[int] = []
        watchdogs: dict[int, dict[str, int]] = {}
        for line in lines:
            if found := re.fullmatch(r"priority((?: [0-7])+)", line):
                priorities += map(int, found[1].split())
            elif found := re.fullmatch(rf"priority ([0-7])(?: {_WATCHDOG.pattern})+", line):
                settings = {
                    _WATCHDOG_KEYWORDS[keyword]: int(value) for keyword, value in _WATCHDOG.findall(line)
                }
                watchdogs.setdefault(int(found[1]), {}).update(settings)
            elif found := re.fullmatch(r"dcb pfc deadlock-(detect interval) (\d{1,9})", line):
                self.timer((), *found.groups())
            elif name in (None, DEFAULT):
                self.not_understood(line)
        profile = {
            queue: Watchdog(**watchdogs.get(queue, {})) for queue in sorted(priorities or [DEFAULT_PRIORITY])
        }
        if name in (None, DEFAULT):
            self.set(priorities=profile)
        else:
            self.put("named_priorities", name, profile)

    def ai_service(self, lines: Lines) -> None:
        self.set(ai_service=True)
        for line in lines:
            if found := re.fullmatch(r"assign queue ([0-7])(?: model (\w+))?", line):
                self.put("ai_queues", int(found[1]), found[2] or "")
            elif line == "ai-ecn enable":
                self.set(ai_ecn=True)
            elif line != "ai-ecn":
                self.set(ai_service_shared=True)
                if _AI_BEARS_ON_LOSSLESS.fullmatch(line):
                    self.not_understood(line)

    def low_latency(self, lines: Lines) -> None:
        self.set(low_latency=True, dynamic_ecn_off="undo qos dynamic-ecn-threshold enable" in lines)

    def split(self, _: Lines, ports: str, gbps: str) -> None:
        self.set(lane_speeds={**self.fields["lane_speeds"], **dict.fromkeys(_ports(ports), int(gbps))})


@lru_cache(maxsize=64)
def _domain(lines: Lines) -> Domain:
    lanes, foreign = list(DEFAULT_LANES), []
    for line in lines:
        if (found := _LANE.fullmatch(line)) and int(found[1]) in DSCPS:
            lanes[int(found[1])] = Lane(PHBS.index(found[2]), found[3] or "green")
        else:
            foreign.append(line)
    return Domain(tuple(lanes), tuple(foreign))


def _drop_profile(lines: Lines) -> DropProfile:
    curve = None
    for found in filter(None, map(_CURVE.fullmatch, lines)):
        low, high = (
            Size(int(limit), "cells" if found[2] else "bytes" if found[1] else "percent")
            for limit in found.group(3, 4)
        )
        curve = Curve(low, high, int(found[5]))
    return DropProfile(curve, tuple(line for line in lines if not _CURVE.fullmatch(line)))


def _members(lines: Lines) -> tuple[Port, ...]:
    return _ports(" ".join(line for line in lines if line.startswith("group-member ")))


def _uplink_group(lines: Lines) -> UplinkGroup:
    text = "\n".join(lines)
    rules = re.findall(r"adjust original-dscp (\d\d?) to priority ([0-7]) dscp (\d\d?)", text)
    return UplinkGroup(
        (*_members(lines), *re.findall(r"Eth-Trunk\d+", text)),
        tuple((int(original), int(priority), int(dscp)) for original, priority, dscp in rules),
    )


def _ports(text: str) -> tuple[Port, ...]:
    ports: set[Port] = set()
    for first, last in _PORT_OR_RANGE.findall(text):
        try:
            ports.update(
                ports_between(Port(first), Port(last)) if last else [parse_port(first) or Port(first)]
            )
        except ValueError as error:
            raise UnknownError(f"the configuration has a port list that cannot be read: {error}") from None
    return sort_ports(ports)


_SLOT = r"slot (\d{1,3})"
_RULES: dict[str, Callable[..., None]] = {
    r"sysname (.+)": lambda draft, _, name: draft.set(sysname=name),
    r"diffserv domain (\S+)": lambda draft, lines, name: draft.put("domains", name, _domain(lines)),
    r"drop-profile (\S+)": lambda draft, lines, name: draft.put("drop_profiles", name, _drop_profile(lines)),
    r"port-group (\S+)": lambda draft, lines, name: draft.put("port_groups", name, _members(lines)),
    r"dcb pfc(?: (\S+))?": _Draft.pfc_profile,
    rf"dcb pfc deadlock-({'|'.join(_TIMERS)}) (\d{{1,9}})": _Draft.timer,
    rf"dcb pfc dscp-mapping enable {_SLOT}": lambda draft, _, slot: draft.put(
        "dscp_mapping", int(slot), True
    ),
    rf"dcb pfc deadlock recovery-behavior (forwarding|discard) {_SLOT}": (
        lambda draft, _, behaviour, slot: draft.put("recovery", int(slot), behaviour)
    ),
    r"dcb pfc global disable": lambda draft, _: draft.set(pfc_disabled=True),
    r"dcb pfc uplink group (\S+)": lambda draft, lines, name: draft.put(
        "uplink_groups", name, _uplink_group(lines)
    ),
    rf"qos buffer headroom-pool size (\d{{1,9}}) (kbytes|mbytes) {_SLOT}": (
        lambda draft, _, size, unit, slot: draft.put("headroom_pools", int(slot), size_of(int(size), unit))
    ),
    r"qos ecn enable": lambda draft, _: draft.set(static_ecn=True),
    r"low-latency fabric": _Draft.low_latency,
    r"ai-service": _Draft.ai_service,
    r"port split dimension interface (.+) split-type \d\*(\d{1,4})GE": _Draft.split,
}
_HANDLERS = [(re.compile(pattern), handler) for pattern, handler in _RULES.items()]
_KEYWORDS = tuple({re.split(r"[ (]", pattern)[0] for pattern in _RULES})
