"""An inventory folder, loaded: the plan, the devices and the cables between them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from fabric.errors import InputError
from fabric.findings import Finding, Place, Source
from fabric.grouping import by_key
from fabric.site.catalogue import MODELS, Model
from fabric.site.dialects import Dialect
from fabric.site.equipment import Access, Server, Switch
from fabric.site.hostlist import fold
from fabric.site.overrides import Policies
from fabric.site.patterns import as_meant, entries, pattern
from fabric.site.plan import Plan
from fabric.site.problems import shown
from fabric.site.yamlfile import KeyPath

__all__ = ["Access", "Limit", "Link", "LinkKind", "Server", "Site", "Switch", "select"]

Limit = str | Sequence[str] | None
LinkKind = Literal["data", "peer", "management", "ub"]
TIERS = {"leaf": 0, "spine": 1, "core": 2}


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
        return Policies(self.plan, self.plan_lines, self.switches.values())

    @cached_property
    def fabric_links(self) -> tuple[Link, ...]:
        """The cables that carry the planned traffic."""
        return tuple(link for link in self.links if link.kind in ("data", "peer"))

    @cached_property
    def cables(self) -> Mapping[str, Mapping[str | None, Link]]:
        """Each host's fabric links, by its own port."""
        cables: dict[str, dict[str | None, Link]] = {name: {} for name in (*self.switches, *self.servers)}
        for link in self.fabric_links:
            for host, port in link[:2]:
                if host not in cables:
                    cables[host] = {}
                cables[host][port] = link
        return cables

    @cached_property
    def dialects(self) -> frozenset[Dialect]:
        return frozenset(switch.dialect for switch in self.switches.values())

    def uplinks(self, name: str) -> dict[str, Place]:
        """A switch's far ends that are switches of a higher tier."""
        switches, tier = self.switches, TIERS[self.switches[name].role]
        ends = ((port, link.other(name)) for port, link in self.cables[name].items() if port)
        return {
            port: end for port, end in ends if end.host in switches and TIERS[switches[end.host].role] > tier
        }

    def select_switches(self, limit: Limit = None) -> list[Switch]:
        return select(self.switches, limit, "switch")

    def select_servers(self, limit: Limit = None) -> list[Server]:
        return select(self.servers, limit, "server")


Host = TypeVar("Host", bound=Switch | Server)


def select(hosts: Mapping[str, Host], limit: Limit, kind: str) -> list[Host]:
    """The hosts that `--limit` names. A pattern that matches none is a mistake, never an empty success."""
    if limit is None:
        if not hosts:
            raise InputError(f"the inventory has no {kind}", "give hosts a `role` under `data`")
        return list(hosts.values())
    fix = "give host names, groups, globs, or ranges such as `Leaf[1-12]`"
    if not (given := entries(limit if isinstance(limit, str) else ",".join(limit))):
        raise InputError(f"an empty `--limit` matches no {kind}", fix)
    members = by_key((known.lower(), name) for name, host in hosts.items() for known in (name, *host.groups))
    chosen: set[str] = set()
    for entry in given:
        wanted = pattern(as_meant(entry, members))
        matched = list(filter(wanted.matches, members)) if wanted.globs else wanted.names & members.keys()
        if not matched:
            raise InputError(f"`--limit {entry}` matches no {kind}", fix)
        if missing := wanted.names - members.keys():
            note = f"note: `--limit` names {shown(fold(missing))}, which is no {kind}"
            logging.getLogger(__name__).warning(note)
        chosen.update(name for known in matched for name in members[known])
    return [host for name, host in hosts.items() if name in chosen]
