"""The cells of one cabling row: devices, ports, a length and a kind. Nothing is guessed.

A long list repeats a few ports and lengths, so the caches here save a third of the time to load it.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from fabric.findings import Place
from fabric.grouping import by_key
from fabric.site.columns import METRES
from fabric.site.hosts import INTERFACE_NAME
from fabric.site.model import TIERS, LinkKind
from fabric.site.ports import parse_port
from fabric.site.problems import UnreadableError, shown, suggestion

if TYPE_CHECKING:
    from fabric.site.inventory import Host

_BLANKS = frozenset(("n/a", "null", "none", "无"))
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xad"))
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|0\d)(?: .*)?|[34]\d{4}|.*\d月.*"
    r"|\d\d:\d\d:\d\d|(?:\d\d?[- ])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[- ]\d+)?",
    re.IGNORECASE,
)
_MANAGEMENT_PORT = re.compile(
    r"(?:meth|mgmt|mgt|management|i?bmc|ipmi|ilo|idrac|console|con|serial|ttys)[ 0-9/-]*|管理网?口",
    re.IGNORECASE,
)
_POWER_PORT = re.compile(
    r"(?:psu?|pwr|pem|power(?:[ _-]?(?:supply|port|outlet|feed|inlet))?|outlet|inlet|电源|插座)"
    r"[ _#-]*[ab]?[0-9/.-]*[ab]?",
    re.IGNORECASE,
)
_LABELLED = re.compile(r"([^()]+)\((?:[^()]|\([^()]*\))*\)")
_IDLE = re.compile(r"planned|decommission(?:ing|ed)|removed|已?[规计]划中?|已?(?:拆除|报废|退役)中?")
_NUMBERED_NETDEV = re.compile(r"(eth|npu|bond|ib) ?([0-9]+)", re.IGNORECASE)
_LENGTH = re.compile(r"((?:[0-9]{1,7}(?:[.,][0-9]{1,20})?|[.,][0-9]{1,20})(?:[eE][+-]?0?[0-9])?)\s*(\D*)")
_KINDS: dict[str, LinkKind] = {
    **dict.fromkeys(("data", "业务", "数据"), "data"),
    **dict.fromkeys(("peer", "peer-link", "peerlink"), "peer"),
    **dict.fromkeys(("management", "mgmt", "oob", "管理"), "management"),
    "ub": "ub",
}


def clean(cell: str) -> str:
    """Without padding, invisible or full-width characters; a dash or `N/A` is an empty cell."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_INVISIBLE)
    cell = cell.strip()
    return cell if cell.strip("-:/\u2013\u2014") and cell.lower() not in _BLANKS else ""


def is_management_port(port: str) -> bool:
    return bool(_MANAGEMENT_PORT.fullmatch(port))


def is_power_cable(cable_type: str, *ports: str) -> bool:
    """NetBox's table does not tell what kind of port an end is, and its `Type` may be empty."""
    named = cable_type.lower() in ("power", "usb", "电源") or any(map(_POWER_PORT.fullmatch, ports))
    return named and not any(map(parse_port, ports))


def is_idle(status: str) -> bool:
    return bool(_IDLE.fullmatch(status.lower()))


def unlabelled(port: str) -> str:
    """NetBox prints `port (label)`."""
    match = port.endswith(")") and _LABELLED.fullmatch(port)
    return match[1].rstrip() if match else port


def read_kind(cell: str) -> LinkKind:
    if kind := _KINDS.get(cell.lower()):
        return kind
    kinds = ("data", "peer", "management", "ub")
    fix = suggestion(cell, kinds, "write `data`, `peer`, `management` or `ub`")
    raise UnreadableError(f"{shown(cell)} is not a kind of cable", fix)


@lru_cache(maxsize=1024)
def read_length(cell: str, unit: str) -> float:
    """In metres. `unit` holds where the cell names none."""
    match = _LENGTH.fullmatch(cell)
    if not match or (unit := (match[2] or unit).lower()) not in METRES:
        cause = "is a date, not a length" if _DATE.fullmatch(cell) else "is not a length in a known unit"
        raise UnreadableError(f"{shown(cell)} {cause}", "write metres, as in `3`, `2.5` or `3m`")
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", match[1]):
        fix = "write it without a thousands separator, or with fewer decimals"
        raise UnreadableError(f"the length {shown(cell)} may be a decimal or thousands", fix)
    return round(float(match[1].replace(",", ".")) * METRES[unit], 4)


class NamedDevice(NamedTuple):
    """What the inventory says of the name in a cell."""

    name: str
    facts: Mapping[str, Any]
    known: bool = False
    may_be_panel: bool = True
    idle: str = ""  # why its cables carry nothing, if so


class EndReader:
    """Turns a device and a port into a place, under the names that the inventory uses."""

    def __init__(self, hosts: Iterable["Host"]) -> None:
        hosts = list(hosts)
        by_sysname = by_key(
            (sysname.lower(), host) for host in hosts if (sysname := host.layer.facts.get("sysname"))
        )
        self._hosts = {name: named[0] for name, named in by_sysname.items() if len(named) == 1}
        self._hosts |= {unicodedata.normalize("NFKC", host.name).lower(): host for host in hosts}
        self.device = cache(partial(_find, self._hosts))
        # The switches and servers in service, each with what decides how its ports are read.
        self.plain = {
            host.name: (host.name, facts.get("role") in TIERS or id(facts))
            for name, host in self._hosts.items()
            if (facts := host.layer.facts).get("role") != "other" and not host.out_of_service
            if name == host.name.lower() and name.isascii() and name[:1].isalnum() and clean(name) == name
        }

    def place(self, device: str, port: str, kind: LinkKind) -> Place:
        name, facts, known, _, _ = self.device(device)
        if not known and not (device.isprintable() and len(device) <= 256):
            raise UnreadableError(f"{shown(device)} is not a device name", "write one name in each cell")
        if parsed := parse_port(port):
            return Place(name, parsed)
        if kind == "management" and port.isprintable():
            return Place(name, port)
        if facts.get("role") in ("leaf", "spine", "core"):
            _refuse_date(port)
            raise UnreadableError(
                f"{shown(port)} is not a physical port of switch `{name}`",
                "write one port in full, as in `100GE1/0/1`; a management cable needs `kind` `management`",
            )
        netdev = _netdev(port)
        if netdev not in facts.get("rdma", ()):
            declared = [
                *facts.get("rdma", ()),
                *(n for bond in facts.get("bonds", {}).values() for n in bond),
            ]
            netdev = next((each for each in declared if each.lower() == netdev.lower()), netdev)
        return Place(name, netdev)


def _find(hosts: Mapping[str, "Host"], device: str) -> NamedDevice:
    """NetBox prints `device (asset tag)`, and a host's own name may hold brackets too."""
    name = device[:512].lower()
    while name not in hosts and device.endswith(")") and " (" in name:
        name = name.rpartition(" (")[0]
    if not (host := hosts.get(name)):
        return NamedDevice(device, {})
    idle = host.out_of_service and f"whose device `{host.name}` is {host.out_of_service}"
    return NamedDevice(host.name, host.layer.facts, True, host.layer.facts.get("role") == "other", idle)


def _refuse_date(port: str) -> None:
    if _DATE.fullmatch(port):
        raise UnreadableError(
            f"the port {shown(port)} looks like a date, which a spreadsheet makes of text such as `1/1/2`",
            "format the column as text, and type the port again in full, as in `100GE1/0/1`",
        )


def _netdev(port: str) -> str:
    """Linux names start in lower case, but some hold capitals: `enP5p1s0`."""
    _refuse_date(port)
    if numbered := _NUMBERED_NETDEV.fullmatch(port):
        return numbered[1].lower() + numbered[2]
    if not INTERFACE_NAME.fullmatch(port):
        raise UnreadableError(f"{shown(port)} is not a port name", "write a server's as `eth2` or `npu0`")
    return port.lower() if port.isupper() or port.istitle() else port[0].lower() + port[1:]
