"""A cabling sheet from LLDP."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fabric.checks.live.neighbors import Neighbors
from fabric.errors import UnknownError
from fabric.findings import Finding, Place, Severity, Verdict
from fabric.site.model import Link, Site
from fabric.site.ports import Port
from fabric.site.save import CABLING_HEADER, cabling_text
from fabric.vrp import commands as show
from fabric.vrp import displays
from fabric.vrp.snapshot import Snapshot

# A neighbour chooses its own names, so only those that a spreadsheet takes for text reach the sheet.
_PLAIN = re.compile(r"\w[\w./:-]*")
_LLDP_HELP = "check that `lldp enable` is set"


class Discovery(NamedTuple):
    links: tuple[Link, ...]
    verdict: Verdict  # what was left out, and why

    @property
    def records(self) -> list[dict[str, object]]:
        rows = ((*link.a, *link.b, link.length_m, link.kind) for link in self.links)
        return [dict(zip(CABLING_HEADER, row, strict=True)) for row in rows]

    @property
    def csv(self) -> str:
        detailed = any(link.kind != "data" for link in self.links)
        rows = (
            [*link.a, *link.b]
            + ([] if link.length_m is None and not detailed else [_length(link.length_m)])
            + ([link.kind] if detailed else [])
            for link in self.links
        )
        return cabling_text(rows)


def discover(site: Site, snapshots: Mapping[str, Snapshot], *, strangers: bool = False) -> Discovery:
    """Each cable once. One that the cabling already has keeps its length and kind."""
    neighbors = Neighbors(site)
    links: dict[Place, Link] = {}
    findings: list[Finding] = []
    for near, row in _heard(snapshots, findings):
        far = neighbors.far_end(near, row)
        if far.host in site.switches and not isinstance(far.port, Port):
            continue  # a management port
        if far.host not in site.servers and far.host not in site.switches and not strangers:
            why, help = "is not in the inventory", "add it to hosts.yaml, or pass `--all`"
        elif not _PLAIN.fullmatch(far.port or "") or not (
            neighbors.is_known(far) or _PLAIN.fullmatch(far.host)
        ):
            why, help = "has a name that is not plain text", "add the cable by hand"
        elif (taken := links.get(near) or links.get(far)) and {taken.a, taken.b} != {near, far}:
            why, help = "contradicts another that LLDP reports", "trace the cable, and add it by hand"
        else:
            known = neighbors.planned[near] if neighbors.planned_end(near) == far else None
            links[near] = links[far] = taken or known or Link(near, far)
            continue
        findings.append(
            _finding("warning", f"a neighbour that {why} was left out", help, near, f"{near}: {far}")
        )
    return Discovery(tuple(dict.fromkeys(links.values())), Verdict.of(findings, snapshots))


def _heard(
    snapshots: Mapping[str, Snapshot], findings: list[Finding]
) -> Iterator[tuple[Place, displays.Neighbor]]:
    for host, snapshot in snapshots.items():
        if snapshot.failure:
            findings.append(snapshot.failure)
            continue
        try:
            rows = snapshot.rows(show.NEIGHBORS, displays.neighbors)
        except UnknownError as error:
            findings.append(
                _finding("unknown", f"`{show.NEIGHBORS}` cannot be read: {error}", _LLDP_HELP, Place(host))
            )
            continue
        if not rows:
            findings.append(_finding("unknown", "LLDP sees no neighbour", _LLDP_HELP, Place(host)))
        yield from ((Place(host, row.port), row) for row in rows if isinstance(row.port, Port))


def _finding(severity: Severity, message: str, help: str, place: Place, *evidence: str) -> Finding:
    code = UnknownError.code if severity == "unknown" else "cabling-irregular"
    return Finding(code, severity, message, help, (place,), evidence=evidence)


def _length(metres: float | None) -> str:
    return "" if metres is None else f"{metres:.10g}"
