"""Waivers silence judgement calls. They cannot silence an impossibility, or evidence that is missing."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from fabric.checks.codes import declared
from fabric.findings import Finding, Verdict, Waived
from fabric.site.model import Site
from fabric.site.patterns import any_match, as_meant
from fabric.site.plan import Waiver


def apply_waivers(site: Site, verdict: Verdict, today: date | None = None) -> Verdict:
    """Move what the plan waives from the findings to `not_evaluated`, with the reason."""
    if not site.plan.waivers:
        return verdict
    today = today or date.today()
    waivers = [_as_meant(site, waiver) for waiver in site.plan.waivers]
    results = [result for finding in verdict.findings for result in _waive(site, waivers, finding, today)]
    return Verdict.of([*results, *verdict.not_evaluated, *verdict.proved], verdict.hosts)


def _as_meant(site: Site, waiver: Waiver) -> Waiver:
    if "[" not in "".join(waiver.hosts):
        return waiver
    names = {each for name in (*site.switches, *site.servers) for each in _names(site, name)}
    return waiver.model_copy(update={"hosts": tuple(as_meant(entry, names) for entry in waiver.hosts)})


def _can_waive(finding: Finding) -> bool:
    impossible = finding.severity == "error" and declared(finding.code).waivable != "yes"
    return finding.severity != "unknown" and not impossible


def _waive(site: Site, waivers: list[Waiver], finding: Finding, today: date) -> Iterator[Finding | Waived]:
    for index, waiver in enumerate(waivers):
        if waiver.code not in (finding.code, declared(finding.code).also_waived_by):
            continue
        if not waiver.reason.strip() or not _can_waive(finding):
            continue
        covered = {host for host in {place.host for place in finding.where} if _covers(site, waiver, host)}
        if waiver.hosts and not covered:
            continue
        if waiver.expires and waiver.expires < today:
            yield Finding(
                "waiver-expired",
                "warning",
                f"the waiver of `{waiver.code}` expired on {waiver.expires}",
                "fix the cause, or give the waiver a later `expires`",
                source=site.plan_lines.get(("waivers", index)),
            )
            continue
        if (
            declared(finding.code).places == "cable"
            and len(finding.where) == 2
            and finding.where[0].host in covered
        ):
            covered.add(finding.where[1].host)  # the far end is named only to find the cable
        waived = tuple(place for place in finding.where if place.host in covered)
        yield Waived(finding.code, f"waived: {waiver.reason}", waived)
        if len(waived) == len(finding.where):
            return
        finding = replace(finding, where=tuple(place for place in finding.where if place.host not in covered))
    yield finding


def _covers(site: Site, waiver: Waiver, name: str) -> bool:
    return any_match(waiver.hosts, _names(site, name))


def _names(site: Site, name: str) -> tuple[str, ...]:
    host = site.switches.get(name) or site.servers.get(name)
    return name, *(host.groups if host else ())
