"""Keeps a change from shutting the port that carries its own SSH connection."""

import re
import socket
from collections.abc import Iterator
from contextlib import suppress

from fabric.compiler.change import Change
from fabric.findings import Finding, Place
from fabric.site.model import Site
from fabric.site.ports import parse_port


def lifeline_risks(site: Site, change: Change, configuration: str) -> Iterator[Finding]:
    host = change.switch.name
    shut = {port for stage in change.stages for port in stage.shuts}
    if not shut:
        return
    cabled = {
        end.port for link in site.links if link.kind == "management" for end in link[:2] if end.host == host
    }
    owner = _interface_with(configuration, _addresses(change.switch.access.hostname or host))
    if owner is None or owner.lower().startswith("meth"):
        carriers = cabled
    elif members := _ports_of(owner.partition(".")[0], change):
        carriers = cabled | members
    else:  # a VLAN or a loopback is reached through any port, unless the cabling names one
        carriers = cabled or set(shut)
    if at_risk := sorted(shut & carriers):
        yield Finding(
            "management-in-band",
            "error",
            "the change would shut a port that may carry the SSH connection, so nothing was sent",
            "connect through MEth, or through a port without PFC that the cabling lists as `management`",
            tuple(Place(host, port) for port in at_risk),
        )


def _addresses(name: str) -> set[str]:
    with suppress(OSError, UnicodeError):
        return {str(entry[4][0]) for entry in socket.getaddrinfo(name, None)}
    return {name}


def _interface_with(configuration: str, addresses: set[str]) -> str | None:
    for name, body in re.findall(r"^interface (\S+).*\n((?: .*\n)*)", configuration, re.MULTILINE):
        if addresses & set(re.findall(r"^ ip(?:v6)? address ([^\s/]+)", body.lower(), re.MULTILINE)):
            return str(name)
    return None


def _ports_of(interface: str, change: Change) -> set[str | None]:
    if port := parse_port(interface):
        return {port}
    return {name for name, member in change.running.interfaces.items() if member.trunk == interface}
