"""What steers traffic besides the QoS that fabricc sets: policies, sub-interfaces and load balancing.

It is only ever judged, so it stands beside the `State`, and no journal or saved change holds it.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fabric.qos.state import Interface
from fabric.vrp.interface_config import read_interface
from fabric.vrp.traffic_policies import BINDINGS, Binding, Blocks, bindings_by_port, lines_of

_SUBINTERFACE = re.compile(r"interface ((\S+)\.\d+)( mode l2)?")
_RAILS = ("rail-group", "load-balance ecmp rail-group enable")
_PATHS = re.compile(r"maximum load-balancing (?:[ei]bgp )?(\d{1,4})")
_IGP = re.compile(r"(ospf|isis) \d+( router-id \S+)?")
_BGP = re.compile(r"bgp ([\d.]+)")
_UNICAST = re.compile(r"ipv[46]-family unicast\b(.*?)(?=\S+-family|\Z)", re.DOTALL)


class SubInterface(NamedTuple):
    name: str
    parent: str
    settings: Interface


class Forwarding(NamedTuple):
    policies: tuple[tuple[str, tuple[Binding, ...]], ...] = ()  # by port or trunk
    subinterfaces: tuple[SubInterface, ...] = ()
    paths: int | None = None  # the most equal-cost paths that routing installs; None if nothing limits them
    ecmp: tuple[str, ...] = ()  # the lines of `load-balance ecmp`
    modes: tuple[str, ...] = ()  # device-wide modes of forwarding and buffering
    rails: tuple[str, ...] = ()  # which of the two parts of rail groups are there


def read_forwarding(bodies: Mapping[str, str], text: str) -> Forwarding:
    """`bodies` holds what stands under each line of column 0 in `text`."""
    has_policies = "traffic-" in text and any(start in text for start in BINDINGS)
    others = {head: body for head, body in bodies.items() if "." in head or not head.startswith("interface ")}
    modes = (
        *(head for head in others if head.startswith(("assign forward mode", "flow-matrix"))),
        *(line for line in lines_of(others.get("ai-service", "")) if line.startswith("buffer optimization")),
    )
    return Forwarding(
        tuple(bindings_by_port(Blocks(bodies))) if has_policies else (),
        tuple(_subinterfaces(others)),
        _paths(others),
        lines_of(others.get("load-balance ecmp", "")),
        modes,
        tuple(part for part in _RAILS if any(head.startswith(part) for head in others)),
    )


def _subinterfaces(bodies: Mapping[str, str]) -> Iterator[SubInterface]:
    for head, body in bodies.items():
        if found := _SUBINTERFACE.fullmatch(head):
            settings = read_interface(body)._replace(routed=not found[3])
            if not settings.shutdown:
                yield SubInterface(found[1], found[2], settings)


def _paths(bodies: Mapping[str, str]) -> int | None:
    """OSPF and IS-IS use every path unless told otherwise, and BGP only one.

    Beside an IGP, BGP may be an overlay. Its default then counts only with a direct external peer.
    """
    igps = [body for head, body in bodies.items() if _IGP.fullmatch(head)]
    limits = [int(paths) for body in igps for paths in _PATHS.findall(body)]
    for head, body in bodies.items():
        if own := _BGP.fullmatch(head):
            external = set(re.findall(r" as-number (\S+)", body)) - {own[1]} and "ebgp-max-hop" not in body
            for family in _UNICAST.findall(body):
                if stated := _PATHS.findall(family):
                    limits.append(max(map(int, stated)))
                elif (external or not igps) and re.search(r"\n\s+peer \S+ enable", family):
                    limits.append(1)
    return min(limits, default=None)
