"""What the checks proved: whatever a check could judge, and none of its results names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from fabric.checks.codes import declared, explanations
from fabric.checks.rules.survey import FabricView, Result
from fabric.findings import Finding, NotEvaluated, Place, Proof, Verdict
from fabric.site.model import Site

NOTHING_PROVED = "nothing-proved"

Ports = Mapping[str, Collection[str | None]]  # by host; None stands for the host itself


class Scope(NamedTuple):
    """How many things a check applies to, and those of them that it could judge."""

    total: int
    judged: Ports


class Tally:
    """A check proves the places that it covers, unless a result names them or its evidence is in doubt."""

    def __init__(self) -> None:
        self._covered: dict[str, dict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
        self.doubted: dict[str, set[Place | None]] = defaultdict(set)  # by code; None stands for everywhere

    def cover(self, code: str, host: str, ports: Iterable[str | None]) -> None:
        self._covered[code][host].update(ports)

    def doubt(self, codes: Iterable[str], place: Place) -> None:
        for code in codes:
            self.doubted[code].add(place)

    def note(self, results: Iterable[Result]) -> None:
        """Before waivers, so that a waived place does not count as right."""
        for result in results:
            if isinstance(result, NotEvaluated) or result.severity != "info":
                code = declared(result.code).same_fault_as or result.code
                self.doubted[code].update(result.where or [None])

    def proof(self, code: str, scope: Scope, down: Iterable[Place] = ()) -> Proof:
        lost: dict[str, set[str | None]] = defaultdict(set)
        for host, port in filter(None, (*self.doubted[code], *down)):
            lost[host].update(scope.judged.get(host, ()) if port is None else (port, None))
        count = sum(
            len(set(ports) - lost[host] if host in lost else ports) for host, ports in scope.judged.items()
        )
        return Proof(code, 0 if None in self.doubted[code] else count, scope.total, declared(code).counts)

    def proofs(self, down: Collection[Place]) -> Iterator[Proof]:
        for code, ports in self._covered.items():
            scope = Scope(sum(map(len, ports.values())), ports)
            yield self.proof(code, scope, down if declared(code).counts == "ports" else ())


def of_rules(survey: FabricView, names: Collection[str], results: Collection[Result]) -> Iterator[Proof]:
    """One for each rule of `check` that declares what it counts. One that `needs` more is not for a plan."""
    scopes, tally = _scopes(survey, names), Tally()
    tally.note(results)
    for check in explanations().values():
        if check.counts and check.offline and not (survey.planned and check.needs):
            yield tally.proof(check.code, scopes[check.counts])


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
    for a, b, _, _, _, _ in site.fabric_links:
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
