"""The cabling against what LLDP sees: swapped, moved, shut, missing and extra cables."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from fabric.checks.codes import declared
from fabric.checks.live.neighbors import Neighbors
from fabric.checks.live.sample import Sample
from fabric.checks.proofs import Tally
from fabric.findings import Finding, NotEvaluated, Place, Proof, Severity, Unconfirmed
from fabric.qos.state import State
from fabric.site.model import Link, Site
from fabric.site.ports import Port
from fabric.vrp import commands as show
from fabric.vrp import displays

CODE = "link-degraded"
Cable = tuple[Place, Place]


class CableCheck:
    """Takes one switch at a time, and keeps only what disagrees with the cabling."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._neighbors = Neighbors(site)
        self._speaking: set[str] = set()
        self._unplanned: dict[frozenset[Place], Cable] = {}
        self._cables: set[Link] = set()
        self._confirmed: set[Link] = set()
        self.proved: frozenset[Link] = frozenset()  # known after `results`
        self._vague: dict[Place, str] = {}  # heard, without proof, and why
        self._silent: list[Place] = []  # cabled, not known to be down, and without a neighbour
        self._down: dict[Place, str] = {}  # with the state as printed

    def add(self, sample: Sample) -> None:
        host = sample.switch.name
        if not self._site.links:
            sample.skip(CODE, "there is no cabling to compare with LLDP; `fabricc discover` writes one")
            return
        self._cables.update(self._site.cables[host].values())
        cabled, links = self._site.cables[host], sample.links or {}
        self._down |= {
            Place(host, port): links[port].state for port in cabled if port and port in sample.down
        }
        rows = sample.table(show.NEIGHBORS, displays.neighbors)
        if not rows:
            if rows is not None:
                reason = "LLDP sees no neighbour, so the cabling is unproved; is `lldp enable` set?"
                sample.skip(CODE, reason, kind=Unconfirmed)
            return
        self._speaking.add(host)
        self._compare(host, rows)
        heard = {row.port for row in rows}
        self._silent += (
            Place(host, port) for port in cabled if port not in heard and port not in sample.down
        )

    def add_configuration(self, host: str, state: State) -> None:
        """A backup has no link states, but it does tell which ports are shut."""
        for port in self._site.cables[host]:
            own = state.interfaces.get(port or "")
            if own and (own.shutdown or state.classifier(own).shutdown):
                self._down[Place(host, port)] = "*down"

    def _compare(self, host: str, rows: Sequence[displays.Neighbor]) -> None:
        cables = self._site.cables[host]
        plain = {row.port for row in rows if (link := cables.get(row.port)) and link.other(host) == row[1:]}
        self._confirmed.update(map(cables.__getitem__, plain))
        seen = [
            (near := Place(host, row.port), self._neighbors.far_end(near, row), row)
            for row in rows
            if row.port not in plain
        ]
        # Beside the right neighbour, a port may hear others: a NIC's firmware, or virtual machines.
        fitting = [(near, far, row) for near, far, row in seen if far == self._neighbors.planned_end(near)]
        named = {near for near, far, row in fitting if not self._neighbors.is_anonymous(row.neighbor, far)}
        for near, far, row in fitting:
            if doubt := self._neighbors.doubt(far, row):
                self._vague[near] = doubt
            else:
                self._confirmed.add(self._neighbors.planned[near])
        right = {near for near, _, _ in fitting}
        for near, far, _ in seen:
            # Firmware fits any cable, so it does not outweigh the name of another host of the inventory.
            outweighs = (
                near not in named
                and far != self._neighbors.planned_end(near)
                and self._neighbors.is_known(far)
            )
            if (near not in right or outweighs) and isinstance(near.port, Port):
                self._unplanned.setdefault(frozenset((near, far)), (near, far))

    def results(self, tally: Tally, explained: Collection[Link]) -> Iterator[Finding | NotEvaluated | Proof]:
        """Another finding says why the `explained` cables are down."""
        faulty = set(explained)
        for cables, links in _tangles(list(self._unplanned.values()), self._neighbors.planned):
            faulty.update(links)
            yield self._miscabled(cables, links)
        for near in (*self._down, *self._silent):
            link = self._neighbors.planned[near]
            if link in faulty:
                continue
            if near in self._down or link.other(near.host).host in self._speaking:
                faulty.add(link)
                yield self._dead(link)
            else:
                yield Unconfirmed(
                    CODE, "the device on the port sends no LLDP, so the cable is unproved", (near,)
                )
        for near, doubt in self._vague.items():
            if (link := self._neighbors.planned[near]) not in self._confirmed and link not in faulty:
                yield Unconfirmed(CODE, f"{doubt}, so the cable is unproved", (near,))
        # A cable with a wrong speed or damaged frames is not right, even if it leads to the right port.
        doubted = {self._site.cables[host].get(port) for host, port in filter(None, tally.doubted[CODE])}
        self.proved = frozenset((self._cables & self._confirmed) - faulty - doubted)
        yield Proof(CODE, len(self.proved), len(self._cables), declared(CODE).counts)

    def _dead(self, link: Link) -> Finding:
        cable = (link.a, link.b)
        shut = [end for end in cable if self._down.get(end, "").startswith("*")]
        if shut:
            message = f"shut port: {shut[0]} is shut, so {link.other(shut[0].host)} is cut off from it"
            help = "send `undo shutdown` on the port, or take the cable out of the cabling"
        else:
            message = f"missing cable: nothing is seen of {_named(cable)}"
            help = "plug it in and check its transceivers and the far end, or take it out of the cabling"
        where = tuple(dict.fromkeys((*shut, *cable)))
        states = tuple(f"{end}: {self._down[end]}" for end in where if end in self._down)
        return Finding(CODE, "warning", message, help, where, link.source, states, located=True)

    def _miscabled(self, cables: list[Cable], links: list[Link]) -> Finding:
        seen = " and ".join(map(_named, cables))
        planned = " and ".join(_named((link.a, link.b)) for link in links)
        ends = dict.fromkeys(
            end for cable in (*cables, *((link.a, link.b) for link in links)) for end in cable
        )
        where = tuple(end for end in ends if self._neighbors.is_known(end))
        if not links:
            severity: Severity = "warning" if len(where) > 1 else "info"
            help = "add it to the cabling, or unplug it"
            return Finding(
                CODE,
                severity,
                f"extra cable: LLDP sees {seen}, which the cabling lacks",
                help,
                where,
                located=True,
            )
        kind = "swapped cables" if len(links) > 1 and len(ends) == 2 * len(links) else "wrong cable"
        message = f"{kind}: LLDP sees {seen}, and the cabling says {planned}"
        return Finding(
            CODE,
            "warning",
            message,
            "move the plugs, or correct the cabling",
            where,
            links[0].source,
            located=True,
        )


def _tangles(cables: list[Cable], planned: Mapping[Place, Link]) -> Iterator[tuple[list[Cable], list[Link]]]:
    """Unplanned cables and the planned ones that they displace. Shared ports make them one mistake."""
    at: dict[Place, list[Cable]] = defaultdict(list)
    for cable in cables:
        for end in cable:
            if end == cable[0] or end in planned:  # strangers may share one name
                at[end].append(cable)
    done: set[Cable] = set()
    for first in cables:
        if first in done:
            continue
        done.add(first)
        group, links = [first], dict[Link, None]()
        for cable in group:
            displaced = [planned[end] for end in cable if end in planned]
            links.update(dict.fromkeys(displaced))
            for end in (*cable, *(end for link in displaced for end in (link.a, link.b))):
                group += (other for other in at.get(end, ()) if other not in done)
                done.update(at.pop(end, ()))
        yield group, list(links)


def _named(cable: Cable) -> str:
    return f"{cable[0]} to {cable[1]}"
