"""`accept`: the verdicts of switches and NICs as one, in which every cable must answer for itself."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from fabric.checks.codes import declared
from fabric.checks.live.cabling import CODE
from fabric.checks.waivers import apply_waivers
from fabric.errors import UnknownError
from fabric.findings import Finding, Place, Verdict, Waived
from fabric.report.acceptance import Acceptance
from fabric.report.document import Report
from fabric.site.model import Limit, Link, Server, Site, Switch

_NICS = "host-qos-mismatch"
_LLDP = "run LLDP at both ends, such as `lldp enable` on a switch and lldpd on a server"


def selected(site: Site, limit: Limit) -> tuple[list[Switch], list[Server]]:
    """The switches that `limit` names, with the servers that are cabled to them."""
    switches = site.select_switches(limit)
    near = {link.other(switch.name).host for switch in switches for link in site.cables[switch.name].values()}
    return switches, [server for name, server in site.servers.items() if limit is None or name in near]


def conclude(site: Site, switches: Report, nics: Verdict, unread: Collection[Server]) -> Acceptance:
    """`unread` are the servers whose NICs fabricc has no way to read."""
    assert switches.diagnosis
    # The NICs are read here, so what the inventory fails to say of them is no gap.
    set_aside = tuple(each for each in switches.verdict.not_evaluated if each.code != _NICS or each.where)
    verdict = replace(switches.verdict, not_evaluated=set_aside) + nics
    # A running fabric lives with a bad cable. A new one is not signed off with it.
    strict = (
        replace(each, severity="error") if _is_of_cable(each.code) and each.severity == "warning" else each
        for each in verdict.findings
    )
    verdict = replace(verdict, findings=tuple(strict))
    cables = dict(_cables(site, verdict, switches.diagnosis.cables))
    verdict += apply_waivers(site, Verdict.of(_gaps(site, cables, unread)))
    parts = {"Switches": switches.verdict, "NICs": nics}
    return Acceptance("accept", verdict, site, switches.diagnosis, parts=parts, cables=cables)


def _is_of_cable(code: str) -> bool:
    return declared(code).places == "cable"


def _cables(site: Site, verdict: Verdict, proved: Collection[Link]) -> Iterator[tuple[Link, str]]:
    grave = (each for each in verdict.findings if _is_of_cable(each.code) and each.severity == "error")
    faulty = {place for each in grave for place in each.where}
    waivers = (each for each in verdict.not_evaluated if _is_of_cable(each.code) and isinstance(each, Waived))
    waived = {place for each in waivers for place in each.where}
    hosts = site.switches.keys() & verdict.hosts
    for link in site.fabric_links:
        ends = {link.a, link.b}
        if link.a.host in hosts or link.b.host in hosts:
            settled = "confirmed" if link in proved else "unproved"
            yield link, "faulty" if ends & faulty else "waived" if ends & waived else settled


def _gaps(site: Site, cables: Mapping[Link, str], unread: Collection[Server]) -> Iterator[Finding]:
    if not site.fabric_links:
        message = "the inventory has no cabling, so no cable is proved"
        yield Finding(
            UnknownError.code, "unknown", message, "add the cabling list that the site was built to"
        )
    for a, b, *_ in (link for link, result in cables.items() if result == "unproved"):
        if a.host in site.switches and b.host in site.switches:
            yield Finding(UnknownError.code, "unknown", "a cable between switches is unproved", _LLDP, (a, b))
        else:  # many servers run no LLDP
            yield Finding(CODE, "warning", "a server's cable is unproved", _LLDP, (a, b))
    for server in unread:
        message, help = "the server's NICs were not read", "give it `nic` under `data`, and cables or `rdma`"
        yield Finding(_NICS, "warning", message, help, (Place(server.name),))
