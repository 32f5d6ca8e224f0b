"""The cabling against what LLDP sees: swapped, moved, missing and extra cables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fabric.checks.live.neighbors import Neighbors
from fabric.checks.live.sample import Result, Sample
from fabric.findings import Finding, NotEvaluated, Place, Severity
from fabric.site.model import Link, Site
from fabric.site.ports import Port
from fabric.switch import commands as show
from fabric.switch import displays

CODE = "link-degraded"
Cable = tuple[Place, Place]


class Survey:
    """Takes one switch at a time, and keeps only what disagrees with the cabling."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._neighbors = Neighbors(site)
        self._speaking: set[str] = set()
        self._unplanned: dict[frozenset[Place], Cable] = {}
        self._silent: dict[Place, bool] = {}  # cabled ports without a neighbour: whether the link is down

    def add(self, sample: Sample) -> None:
        host = sample.switch.name
        if not self._site.links:
            sample.skip(CODE, "there is no cabling to compare with LLDP; `fabricc discover` writes one")
            return
        rows = sample.table(show.NEIGHBORS, displays.neighbors)
        if not rows:
            if rows is not None:
                sample.skip(CODE, "LLDP sees no neighbour, so the cabling is unproved; is `lldp enable` set?")
            return
        self._speaking.add(host)
        heard = self._compare(host, rows)
        links = sample.links or {}
        for port in self._site.cables[host]:
            if port and port not in heard and not (port in links and links[port].state.startswith("*")):
                self._silent[Place(host, port)] = port in sample.down

    def _compare(self, host: str, rows: Sequence[displays.Neighbor]) -> set[str]:
        cables = self._site.cables[host]
        plain = {row.port for row in rows if (link := cables.get(row.port)) and link.other(host) == row[1:]}
        seen = [
            (near := Place(host, row.port), self._neighbors.far_end(near, row))
            for row in rows
            if row.port not in plain
        ]
        # Beside the right neighbour, a port may hear others: a NIC's firmware, or virtual machines.
        right = {near for near, far in seen if far == self._neighbors.planned_end(near)}
        for near, far in seen:
            if near not in right and isinstance(near.port, Port):
                self._unplanned.setdefault(frozenset((near, far)), (near, far))
        return {row.port for row in rows}

    def results(self) -> Iterator[Result]:
        accounted: set[Link] = set()
        for cables, links in _tangles(list(self._unplanned.values()), self._neighbors.planned):
            accounted.update(links)
            yield self._miscabled(cables, links)
        for near, is_down in self._silent.items():
            link = self._neighbors.planned[near]
            if link in accounted:
                continue
            if is_down or link.other(near.host).host in self._speaking:
                accounted.add(link)
                message = f"missing cable: nothing is seen of {_named((link.a, link.b))}"
                help = "plug it in and check its transceivers, or take it out of the cabling"
                yield Finding(CODE, "warning", message, help, (link.a, link.b), link.source)
            else:
                yield NotEvaluated(
                    CODE, "the device on the port sends no LLDP, so the cable is unproved", (near,)
                )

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
                CODE, severity, f"extra cable: LLDP sees {seen}, which the cabling lacks", help, where
            )
        kind = "swapped cables" if len(links) > 1 and len(ends) == 2 * len(links) else "wrong cable"
        message = f"{kind}: LLDP sees {seen}, and the cabling says {planned}"
        return Finding(
            CODE, "warning", message, "move the plugs, or correct the cabling", where, links[0].source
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
