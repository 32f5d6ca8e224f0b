"""A switch and a server, as the inventory describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from fabric.findings import Source
from fabric.site.catalogue import Model
from fabric.site.dialects import Dialect
from fabric.site.ports import Port

NOTHING: Mapping[str, Any] = {}  # one for all the hosts of a large inventory


@dataclass(frozen=True, slots=True)
class Access:
    """Nornir's connection fields, with groups and defaults applied."""

    hostname: str | None = None
    port: int | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    extras: Mapping[str, Any] = field(default_factory=lambda: NOTHING, repr=False)  # of netmiko's options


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
    breakout: Mapping[Port, int] = field(default_factory=dict)  # Gb/s of a lane, by the port to split
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)  # all of the host's data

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
