"""A switch's configuration as one immutable value. An edit copies only what it touches.

A setting at its default is not stored, so typing the default is the same as undoing it.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

Key = TypeVar("Key", int, str, tuple[int, str])
Value = TypeVar("Value")
# A small mapping that can be hashed: sorted pairs.
Pairs = tuple[tuple[Key, Value], ...]

FACTORY_NAME = "HUAWEI"
DEFAULT = "default"
PHBS = ("be", "af1", "af2", "af3", "af4", "ef", "cs6", "cs7")
DEADLOCK_DEFAULTS = {"deadlock-detect": 10, "deadlock-recovery": 10, "turn-off": 30, "error-down": 30}


def put(pairs: Pairs[Key, Value], key: Key, value: Value | None) -> Pairs[Key, Value]:
    """The pairs with `key` set, or removed for None."""
    mapping = without(dict(pairs), key)
    if value is not None:
        mapping[key] = value
    return tuple(sorted(mapping.items()))


def without(mapping: Mapping[Key, Value], key: Key) -> dict[Key, Value]:
    return {other: value for other, value in mapping.items() if other != key}


def default_mapping(table: str, code: int) -> str:
    """The PHB and colour that a new DiffServ domain gives a code point."""
    if table == "8021p-inbound":
        return f"{PHBS[code]} green"
    colour = {4: "yellow", 6: "red"}.get(code % 8, "green") if 8 <= code < 40 else "green"
    return f"{PHBS[code // 8]} {colour}"


class Size(NamedTuple):
    value: int
    unit: str  # dynamic, cells, bytes, kbytes or mbytes

    def __str__(self) -> str:
        return f"{self.value} {self.unit}"

    @property
    def threshold(self) -> str:
        return f"dynamic {self.value}" if self.unit == "dynamic" else f"static {self}"

    def in_bytes(self, cell: int = 0) -> int:
        return self.value * {"cells": cell, "bytes": 1, "kbytes": 1024, "mbytes": 1024 * 1024}[self.unit]


class Buffer(NamedTuple):
    guaranteed: Size | None = None
    xon: Size | None = None
    xoff: Size | None = None
    offset: Size | None = None
    hdrm: Size | None = None


class PfcBinding(NamedTuple):
    profile: str
    mode: str


class Interface(NamedTuple):
    lines: tuple[str, ...] = ()  # all that is not QoS, as it prints
    trust: str | None = None
    domain: str | None = None
    drr: frozenset[int] = frozenset()
    lpq: frozenset[int] = frozenset()
    weights: Pairs[int, int] = ()
    wred: Pairs[int, str] = ()
    ecn: frozenset[int] = frozenset()
    buffers: Pairs[int, Buffer] = ()
    pfc: PfcBinding | None = None
    error_down: bool = False

    @property
    def shut(self) -> bool:
        return "shutdown" in self.lines

    @property
    def routed(self) -> bool:
        return "undo portswitch" in self.lines

    @property
    def trunk(self) -> str | None:
        line = self.line("eth-trunk ")
        return line and f"Eth-Trunk{line.split()[1]}"

    def line(self, start: str) -> str | None:
        return next((line for line in self.lines if line.startswith(start)), None)


class Domain(NamedTuple):
    entries: Pairs[tuple[int, str], str] = ()  # (code point, table): "af4 green"
    lines: tuple[str, ...] = ()


class PfcProfile(NamedTuple):
    chosen: frozenset[int] = frozenset()  # empty until someone types `priority`
    deadlock: Pairs[tuple[int, str], int] = ()  # (priority, setting): value
    lines: tuple[str, ...] = ()

    @property
    def priorities(self) -> frozenset[int]:
        return self.chosen or frozenset({3})

    def setting(self, priority: int, name: str) -> int:
        return dict(self.deadlock).get((priority, name), DEADLOCK_DEFAULTS[name])


class Limits(NamedTuple):
    unit: str  # percent, bytes or cells
    low: int
    high: int
    probability: int


class DropProfile(NamedTuple):
    limits: Pairs[str, Limits] = ()  # by "ecn" or "color green"
    lines: tuple[str, ...] = ()


class PortGroup(NamedTuple):
    members: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()


class AiEcn(NamedTuple):
    enabled: bool = False
    queues: Pairs[int, str] = ()  # queue: model, or "" for the default one
    lines: tuple[str, ...] = ()


class TextBlock(NamedTuple):
    """Lines that the lab keeps without understanding them."""

    lines: tuple[str, ...]
    after_interfaces: bool = False


class Config(NamedTuple):
    sysname: str = FACTORY_NAME
    interfaces: Mapping[str, Interface] = {}
    domains: Mapping[str, Domain] = {DEFAULT: Domain()}
    profiles: Mapping[str, PfcProfile] = {DEFAULT: PfcProfile()}
    drop_profiles: Mapping[str, DropProfile] = {DEFAULT: DropProfile()}
    groups: Mapping[str, PortGroup] = {}
    uplink_groups: Mapping[str, PortGroup] = {}
    dscp_mapping: frozenset[int] = frozenset()  # slots
    pools: Pairs[int, Size] = ()  # by slot
    recovery: Pairs[int, str] = ()  # by slot
    timers: Pairs[str, int] = ()  # by what follows `dcb pfc`: "deadlock-detect interval"
    pfc_disabled: bool = False
    global_ecn: bool = False
    low_latency: tuple[str, ...] | None = None  # the lines of the view, if it exists
    ai_service: tuple[str, ...] | None = None
    ai_ecn: AiEcn | None = None
    sections: tuple[TextBlock, ...] = ()

    @property
    def dynamic_ecn(self) -> bool:
        return self.low_latency is not None and DYNAMIC_ECN_OFF not in self.low_latency

    @property
    def ai_queues(self) -> frozenset[int]:
        """The queues that are assigned to AI ECN while it is on."""
        return frozenset(dict(self.ai_ecn.queues) if self.ai_ecn and self.ai_ecn.enabled else ())

    def has_line(self, line: str) -> bool:
        return any(line in section.lines for section in self.sections)

    def lossless(self, port: str) -> list[int]:
        pfc = self.interfaces[port].pfc
        return sorted(self.profiles.get(pfc.profile, PfcProfile()).priorities) if pfc else []

    def pfc_ports(self) -> Iterator[str]:
        return (name for name, interface in self.interfaces.items() if interface.pfc)

    def is_shut(self, port: str) -> bool:
        """Whether the port, or its trunk, is shut down."""
        interface = self.interfaces[port]
        trunk = self.interfaces.get(interface.trunk or "") if interface.lines else None
        return interface.shut or (trunk is not None and trunk.shut)


DYNAMIC_ECN_OFF = "undo qos dynamic-ecn-threshold enable"
