"""Typed rows for BGP peers and OSPF neighbours. NoTableError means that the protocol may not be running."""

import re
from collections.abc import Sized
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.vrp.displays import ports, rows_of
from fabric.vrp.tables import columns_of


class BgpPeer(NamedTuple):
    peer: str
    as_number: int  # a dotted one too
    state: str
    prefixes: int


class OspfNeighbor(NamedTuple):
    port: str
    neighbor: str
    state: str


def bgp_peers(text: str) -> tuple[BgpPeer, ...]:
    """Of `display bgp peer` or `display bgp ipv6 peer`."""
    columns = columns_of("display_bgp_peer.textfsm", text)
    ends = (end.rpartition(" ") for end in columns["state_and_prefixes"])
    peers = tuple(
        BgpPeer(peer.strip("*"), _plain_number(number), state, int(prefixes))
        for peer, number, (state, _, prefixes) in zip(
            columns["peer"], columns["as_number"], ends, strict=True
        )
    )
    _check_total(peers, text)
    return peers


def ospf_neighbors(text: str) -> tuple[OspfNeighbor, ...]:
    columns = columns_of("display_ospf_peer_brief.textfsm", text)
    names = (name.removesuffix("(M)") for name in columns["neighbor"])
    neighbors = rows_of(OspfNeighbor, ports(columns), names, columns["state"])
    _check_total(neighbors, text)
    return neighbors


def _plain_number(number: str) -> int:
    high, _, low = number.rpartition(".")
    return int(high or 0) * 65536 + int(low)


def _check_total(rows: Sized, text: str) -> None:
    total = sum(map(int, re.findall(r"Total number of peer(?:s|\(s\)) *: *([0-9]+)", text)))
    if len(rows) < total:
        raise UnknownError(
            f"the table lists {len(rows)} of {total} peers", "save the whole output of the command"
        )
