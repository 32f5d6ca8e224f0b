"""Cabled sites for placement tests, from a short description."""

from collections import Counter
from itertools import count
from pathlib import Path

from fabric.findings import Place
from fabric.site.model import Link, Server, Site, Switch
from tests.support.sites import write_site


def _wiring(servers, uplinks):
    """`servers` maps each to the switches of its eth0, eth1, ...; a switch's role is in its first letter."""
    used = Counter()

    def port(switch):
        used[switch] += 1
        return Place(switch, f"100GE1/0/{used[switch]}")

    cables = [
        (Place(name, f"eth{n}"), port(to)) for name, each in servers.items() for n, to in enumerate(each)
    ]
    cables += [(port(lower), port(upper)) for lower, uppers in uplinks.items() for upper in uppers]
    return {name: {"l": "leaf", "s": "spine", "c": "core"}[name[0].lower()] for name in used}, cables


def site_of(servers, uplinks):
    """In memory, with no plan or models."""
    roles, cables = _wiring(servers, uplinks)
    switches = {name: Switch(name, role, None, name, ()) for name, role in roles.items()}
    links = tuple(Link(*cable) for cable in cables)
    return Site(Path(), None, switches, {name: Server(name) for name in servers}, links)


def write_fabric(folder, servers, uplinks, data=None, management=()):
    roles, cables = _wiring(servers, uplinks)
    hosts = {name: {"data": {"role": role, "model": "CE8850-64CQ-EI"}} for name, role in roles.items()}
    hosts |= {
        name: {"data": {"role": "server", "nic": "linux", **(data or {}).get(name, {})}} for name in servers
    }
    rows = ["device_a,port_a,device_b,port_b,kind", *(",".join((*a, *b, "data")) for a, b in cables)]
    rows += [",".join((*row, "management")) for row in management]
    return write_site(folder, hosts=hosts, cabling="\n".join(rows) + "\n")


def rails(groups=2, size=3, width=4):
    """Groups of servers with a leaf for each rail, under two parallel spines."""
    numbers = count(1)
    leaves = [[f"Leaf{group * width + rail + 1}" for rail in range(width)] for group in range(groups)]
    servers = {f"gpu{next(numbers):02}": list(group) for group in leaves for _ in range(size)}
    return servers, {leaf: ["Spine1", "Spine2"] for group in leaves for leaf in group}


def four_tiers():
    """Nodes 1 and 2 share a leaf, 3 and 4 their spine, 5 their core; 6 is under another core."""
    leaves = ["LeafA", "LeafA", "LeafB", "LeafB", "LeafC", "LeafD"]
    uplinks = {"LeafA": ["Spine1"], "LeafB": ["Spine1"], "LeafC": ["Spine2"], "LeafD": ["Spine3"]}
    uplinks |= {"Spine1": ["Core1"], "Spine2": ["Core1"], "Spine3": ["Core2"], "Core1": ["Core2"]}
    return {f"node{number}": [leaf] for number, leaf in enumerate(leaves, 1)}, uplinks
