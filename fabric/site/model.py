"""An inventory folder, loaded: the plan, the devices and the cables between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from fabric.errors import InputError
from fabric.findings import Finding, Place, Source
from fabric.site.catalogue import MODELS, Model
from fabric.site.dialects import Dialect
from fabric.site.overrides import Policies, any_match
from fabric.site.plan import Plan
from fabric.site.ports import Port
from fabric.site.yamlfile import KeyPath

LinkKind = Literal["data", "peer", "management", "ub"]


@dataclass(frozen=True, slots=True)
class Access:
    """Nornir's connection fields, with groups and defaults applied."""

    hostname: str | None = None
    port: int | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    extras: Mapping[str, Any] = field(default_factory=dict, repr=False)  # of the netmiko connection options


@dataclass(frozen=True, eq=False, slots=True)
class Switch:
    name: str
    role: Literal["leaf", "spine", "core"]
    model: Model
    sysname: str
    ports: tuple[Port, ...]  # the managed ones, listed or cabled, in order
    groups: tuple[str, ...] = ()  # inherited ones too
    routed: frozenset[Port] = frozenset()
    trunks: Mapping[str, tuple[Port, ...]] = field(default_factory=dict)
    speeds: Mapping[Port, int] = field(default_factory=dict)  # Gb/s, where the name does not tell it
    access: Access = field(default_factory=Access)
    source: Source | None = None

    @property
    def dialect(self) -> Dialect:
        return self.model.dialect

    def speed(self, port: Port) -> int | None:
        """In Gb/s; None for a breakout lane whose speed the inventory does not give."""
        return self.speeds.get(port) or (None if port.lane else port.gbps)


@dataclass(frozen=True, eq=False, slots=True)
class Server:
    name: str
    nic: Literal["connectx", "ascend", "linux"] | None = None
    rdma: Mapping[str, str] = field(default_factory=dict)
    bonds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    groups: tuple[str, ...] = ()
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)  # all of the host's data
    access: Access = field(default_factory=Access)
    source: Source | None = None


class Link(NamedTuple):
    """One cable. At a switch, an end's port is a `Port`."""

    a: Place
    b: Place
    length_m: float | None = None
    kind: LinkKind = "data"
    source: Source | None = None
    medium: str | None = None  # as typed, in lower case: `dac`, `om4`

    def other(self, host: str) -> Place:
        return self.b if self.a.host == host else self.a


@dataclass(frozen=True, eq=False)
class Site:
    folder: Path
    plan: Plan
    switches: Mapping[str, Switch]
    servers: Mapping[str, Server] = field(default_factory=dict)
    links: tuple[Link, ...] = ()  # of every kind, each cable once
    plan_lines: Mapping[KeyPath, Source] = field(default_factory=dict)  # by path: ("classes", "roce", "dscp")
    notes: tuple[Finding, ...] = ()  # warnings and remarks from reading the files
    models: Mapping[str, Model] = field(default_factory=lambda: MODELS)  # with the plan's own

    @cached_property
    def policies(self) -> Policies:
        return Policies(self.plan, self.plan_lines)

    @cached_property
    def fabric_links(self) -> tuple[Link, ...]:
        """The cables that carry the planned traffic."""
        return tuple(link for link in self.links if link.kind in ("data", "peer"))

    @cached_property
    def cables(self) -> Mapping[str, Mapping[str | None, Link]]:
        """Each host's fabric links, by its own port."""
        cables: dict[str, dict[str | None, Link]] = {name: {} for name in (*self.switches, *self.servers)}
        for link in self.fabric_links:
            for host, port in (link.a, link.b):
                cables.setdefault(host, {})[port] = link
        return cables

    @cached_property
    def dialects(self) -> frozenset[Dialect]:
        return frozenset(switch.dialect for switch in self.switches.values())

    def select_switches(self, limit: str | None = None) -> list[Switch]:
        return _select(self.switches, limit, "switch")

    def select_servers(self, limit: str | None = None) -> list[Server]:
        return _select(self.servers, limit, "server")


Host = TypeVar("Host", Switch, Server)


def _select(hosts: Mapping[str, Host], limit: str | None, kind: str) -> list[Host]:
    """The hosts that `--limit` names. A pattern that matches none is a mistake, never an empty success."""
    if limit is None:
        if not hosts:
            raise InputError(f"the inventory has no {kind}", "give hosts a `role` under `data`")
        return list(hosts.values())
    chosen = _named(hosts, limit, kind)
    return [hosts[name] for name in hosts if name in chosen]


def _named(hosts: Mapping[str, Switch | Server], limit: str, kind: str) -> set[str]:
    chosen: set[str] = set()
    for pattern in (part.strip() for part in limit.strip(", ").split(",")):
        matched = {name for name, host in hosts.items() if any_match([pattern], (name, *host.groups))}
        if not matched:
            raise InputError(f"`--limit {pattern}` matches no {kind}", "give host names, globs or groups")
        chosen |= matched
    return chosen
