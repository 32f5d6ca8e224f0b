"""What the checks proved: whatever a check could judge, and none of its results names."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from fabric.checks.codes import explanations
from fabric.checks.rules.survey import FabricView, Result
from fabric.findings import Finding, NotEvaluated, Place, Proof, Verdict
from fabric.site.model import Site

NOTHING_PROVED = "nothing-proved"

Ports = Mapping[str, Collection[str | None]]  # by host; None stands for the host itself


class Scope(NamedTuple):
    """How many things a check applies to, and those of them that it could judge."""

    total: int
    judged: Ports


def proof(code: str, unit: str, scope: Scope, results: Iterable[Result]) -> Proof:
    """`results` are taken before waivers, so that a waived place does not count as right."""
    doubted: set[Place] = set()
    for result in results:
        if result.code == code and (isinstance(result, NotEvaluated) or result.severity != "info"):
            if not result.where:
                return Proof(code, 0, scope.total, unit)
            doubted.update(result.where)
    wholly = {host for host, port in doubted if port is None}
    right = {host: set(scope.judged[host]) for host, _ in doubted if host in scope.judged}
    for host, port in doubted:
        right.get(host, set()).difference_update((port, None))
    count = sum(len(right.get(host, ports)) for host, ports in scope.judged.items() if host not in wholly)
    return Proof(code, count, scope.total, unit)


def of_rules(survey: FabricView, names: Collection[str], results: Collection[Result]) -> Iterator[Proof]:
    """One for each rule of `check` that declares what it counts. One that `needs` more is not for a plan."""
    scopes = _scopes(survey, names)
    for check in explanations().values():
        if check.counts and "(check)" in check.topic and not (survey.planned and check.needs):
            yield proof(check.code, check.counts, scopes[check.counts], results)


def _scopes(survey: FabricView, names: Collection[str]) -> dict[str, Scope]:
    site = survey.site
    views = {name: survey.by_host[name] for name in names if name in survey.by_host}
    protected = {
        view: [port for kind, ports in view.kinds.items() if kind.lossless for port in ports]
        for view in survey.views
    }
    lossless = {name: protected[view] for name, view in views.items()}
    ports, promised = [], []
    for name in names:  # PFC that no plan asks for is judged too, and so are the ports of a bare inventory
        switch = site.switches[name]
        groups = site.policies.of_ports(switch).items()
        planned = sum(len(members) for applied, members in groups if applied.policy.lossless)
        ports.append(len(switch.ports) or (len(views[name].ports) if name in views else 0))
        promised.append(max(planned, len(lossless.get(name, ()))))
    return {
        "ports": Scope(sum(ports), {name: view.ports for name, view in views.items()}),
        "lossless ports": Scope(sum(promised), lossless),
        "lossless switches": Scope(sum(map(bool, promised)), {n: [None] for n in lossless if lossless[n]}),
        "links": _links(survey, set(names)),
        "declared ports": _declared(site, names, views),
    }


def _links(survey: FabricView, names: Collection[str]) -> Scope:
    """A link between switches goes by one end, as a finding on it names both."""
    site, total = survey.site, 0
    judged: dict[str, list[str | None]] = {}
    views = survey.by_host
    for a, b, *_ in site.fabric_links:
        if a.host in site.switches and b.host in site.switches and (a.host in names or b.host in names):
            total += 1
            here, there = views.get(a.host), views.get(b.host)
            if here and there and a.port in here.ports and b.port in there.ports:
                judged.setdefault(a.host, []).append(a.port)
    return Scope(total, judged)


def _declared(site: Site, names: Collection[str], read: Collection[str]) -> Scope:
    switches = (site.switches[name] for name in names)
    ports = {switch.name: switch.routed.union(*switch.trunks.values()) for switch in switches}
    return Scope(sum(map(len, ports.values())), {name: ports[name] for name in read})


def require_proof(verdict: Verdict) -> Verdict:
    """A pass that proved nothing is unknown. A check that was set aside everywhere did not run."""
    failed = {finding.code for finding in verdict.findings}
    verdict = replace(verdict, proved=tuple(p for p in verdict.proved if p.count or p.check in failed))
    if verdict.status != "pass" or any(each.count for each in verdict.proved):
        return verdict
    finding = Finding(
        NOTHING_PROVED,
        "unknown",
        "no check found a port, a link or a switch that it could prove right",
        "give the switches their `ports` or cables, and see what was waived or not evaluated",
    )
    return replace(verdict, findings=(finding, *verdict.findings))
