"""How the imported switches are reached and cabled, and the roles that follow from the cables."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fabric.adopt.survey import Found
from fabric.checks.live.discovery import discover
from fabric.checks.live.neighbors import Neighbors
from fabric.findings import Finding, Place
from fabric.site.hosts import HOST_NAME
from fabric.site.model import Link, Site
from fabric.site.ports import Port, sort_ports
from fabric.vrp import commands as show
from fabric.vrp.backups import outputs_in
from fabric.vrp.snapshot import Snapshot

_MANAGEMENT_PORT = re.compile(r"^interface MEth\S+ *\n((?: .*\n)*)", re.MULTILINE)
_PRIMARY_ADDRESS = re.compile(r"^ ip address (\d{1,3}(?:\.\d{1,3}){3}) [\d.]+ *$", re.MULTILINE)
_NIC_PORT = re.compile(r"[A-Za-z0-9][\w.:-]{0,63}")  # a slash tells of a switch or a router
_BY_HAND = "if it carries RoCE, add it to cabling.csv, and its device to hosts.yaml"

Wired = tuple[list[Found], list[Finding]]


def with_addresses(switches: Sequence[Found], snapshots: Mapping[str, Snapshot]) -> Wired:
    """An address that two switches have, as left by the factory, reaches neither."""
    addresses = {found.name: _management_address(snapshots[found.name]) for found in switches}
    shared = {address for address, users in Counter(addresses.values()).items() if address and users > 1}
    findings = [
        Finding(
            "outlier",
            "warning",
            f"several management ports have the address {address}, so the host's name stands for it",
            "give each its `hostname` in hosts.yaml",
            (Place(name),),
        )
        for name, address in addresses.items()
        if address in shared
    ]
    own = {name: address for name, address in addresses.items() if address not in shared}
    return [replace(found, address=own.get(found.name)) for found in switches], findings


def _management_address(snapshot: Snapshot) -> str | None:
    configuration = outputs_in(snapshot.outputs[show.CONFIGURATION])[show.CONFIGURATION]
    ports = _MANAGEMENT_PORT.findall(configuration.replace("\r", ""))
    in_use = (body for body in ports if "shutdown" not in map(str.strip, body.splitlines()))
    return next((address for body in in_use for address in _PRIMARY_ADDRESS.findall(body)), None)


def with_cables(switches: Sequence[Found], site: Site, snapshots: Mapping[str, Snapshot]) -> Wired:
    """The cables of lossless ports. Their far ends become managed ports, so one without PFC is an outlier."""
    by_name = {found.name: found for found in switches}
    speaking = {name: snapshots[name] for name in by_name if snapshots[name].asked(show.NEIGHBORS)}
    heard = discover(site, speaking, strangers=True)
    # The cabling is a gift: a plan is whole without it.
    findings = [replace(each, severity="warning") for each in heard.verdict.findings]
    neighbors = Neighbors(site)
    cables: dict[str, list[Link]] = {name: [] for name in by_name}
    for link in heard.links:
        ends = [end for end in (link.a, link.b) if end.host in by_name]
        if not any(end.port in by_name[end.host].ports for end in ends):
            why = "is on no lossless port"
        elif link.a.host == link.b.host:
            why = "leads back to the same switch"
        elif any(end.port not in by_name[end.host].state.interfaces for end in ends):
            why = "ends on a port that the configuration lacks"
        elif link.b not in ends and not _is_server(link.b, neighbors):
            why = "leads to neither an imported switch nor a server that gives its name"
        else:
            for end in ends:
                cables[end.host].append(link)
            continue
        message, seen = f"a cable that {why} was left out", (f"{link.a} to {link.b}",)
        findings.append(Finding("cabling-irregular", "warning", message, _BY_HAND, (link.a,), evidence=seen))
    cabled = [
        replace(found, cables=tuple(own), ports=sort_ports({*found.ports, *_ports(found.name, own)}))
        for found, own in zip(switches, cables.values(), strict=True)
    ]
    roles = _roles(cabled)
    return [replace(found, role=found.role or roles.get(found.name)) for found in cabled], findings


def _is_server(end: Place, neighbors: Neighbors) -> bool:
    named = HOST_NAME.fullmatch(end.host) and not neighbors.is_anonymous(end.host, end)
    return bool(named and _NIC_PORT.fullmatch(end.port or ""))


def _ports(host: str, cables: Sequence[Link]) -> Iterator[Port]:
    return (port for link in cables for name, port in link[:2] if name == host and isinstance(port, Port))


def _roles(switches: Sequence[Found]) -> dict[str, str]:
    """Leaves have servers, and spines have leaves.

    Behind a spine is a core, or a leaf whose servers send no LLDP: that one has lossless ports left over.
    """
    peers = {found.name: {link.other(found.name).host for link in found.cables} for found in switches}
    leaves = {name for name, own in peers.items() if own - peers.keys()}
    spines = {name for name, own in peers.items() if own & leaves} - leaves
    cores = {f.name for f in switches if peers[f.name] & spines and len(f.cables) == len(f.ports)}
    return dict.fromkeys(cores, "core") | dict.fromkeys(spines, "spine") | dict.fromkeys(leaves, "leaf")
