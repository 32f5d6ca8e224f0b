"""The input line for a finding that rests on defaults, and so on no line of the plan."""

from collections.abc import Iterator
from dataclasses import replace

from fabric.checks.codes import declared
from fabric.findings import Finding
from fabric.site.model import Link, Site


def with_source(site: Site, finding: Finding, planned: bool) -> Finding:
    """The row of the cable that matters most, or else the first host's entry.

    This comes after merging, since a line for each place would split one cause into many findings.
    """
    if finding.source or not finding.where:
        return finding
    if link := _telling_cable(site, finding):
        return replace(finding, source=link.source)
    switch = site.switches.get(finding.where[0].host)
    return replace(finding, source=switch.source) if switch and planned else finding


def _telling_cable(site: Site, finding: Finding) -> Link | None:
    links, which = _cables(site, finding), declared(finding.code).cable
    if which == "longest":  # or else one between switches, which is assumed to be
        return max(links, key=lambda link: (link.length_m or 0, _joins_switches(site, link)), default=None)
    return (
        next((link for link in links if which == "first" or link.length_m is None), None) if which else None
    )


def _cables(site: Site, finding: Finding) -> Iterator[Link]:
    for host, port in finding.where:
        cables = site.cables.get(host, {})
        if port is None:
            yield from cables.values()
        elif port in cables:
            yield cables[port]


def _joins_switches(site: Site, link: Link) -> bool:
    return link.a.host in site.switches and link.b.host in site.switches
