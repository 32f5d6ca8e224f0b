"""Is it the network? A diagnosis, narrowed to the cables that carry one job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from fabric.checks.codes import declared
from fabric.checks.live.diagnosis import NIC_STATES, Diagnosis, JobNic, NicState, PortRates, Storm
from fabric.checks.live.traffic import stall_rate
from fabric.checks.mesh import Mesh, far_end, peers
from fabric.errors import UnknownError
from fabric.findings import Finding, Place, Unconfirmed, Verdict, Waived
from fabric.site.model import Site

# These need no rates, yet nothing else shows their faults. The last is set aside with `display interface`,
# which alone shows a flap between the samples.
_OF_ONE_SAMPLE = ("pfc-auto-disabled", "uplink-imbalance", "port-error-down")


class JobPaths:
    """The servers' own cables, and every shortest path between their leaves: the hash may take any."""

    def __init__(self, site: Site, servers: Sequence[str]) -> None:
        self.site, self.servers = site, tuple(servers)
        self.nics = {Place(name, nic): end for name in servers for nic, end in peers(site, name).items()}
        self._mesh = Mesh.of(site, (link for link in site.fabric_links if link.kind == "data"))
        self._leaves = {end.host for end in self.nics.values() if end.host in site.switches}
        pairs = self._between_leaves() if len(servers) > 1 else set()
        carrying = self._leaves.union(*pairs)
        self.switches = [name for name in site.switches if name in carrying]
        self.ports = {*self.nics, *self.nics.values()}
        for a, b, _, kind, *_ in site.fabric_links:
            ends = frozenset((a.host, b.host))
            if ends in pairs or (kind == "peer" and ends <= carrying):
                self.ports |= {a, b}
        self._places = self.ports | {Place(host) for host in (*carrying, *servers)}

    def _between_leaves(self) -> set[frozenset[str]]:
        cables, pairs = self._mesh.cables, set[frozenset[str]]()
        for leaf in self._leaves:
            distance, order = {leaf: 0}, [leaf]
            for name in order:
                onward = [far for far in cables[name] if far not in distance]
                distance |= dict.fromkeys(onward, distance[name] + 1)
                order += onward
            used = set(self._leaves)
            for name in reversed(order):
                nearer = (
                    [far for far in cables[name] if distance[far] < distance[name]] if name in used else []
                )
                used.update(nearer)
                pairs.update(frozenset((name, far)) for far in nearer)
        return pairs

    def among(self, where: Iterable[Place]) -> tuple[Place, ...]:
        return tuple(place for place in where if place in self._places)

    def is_reached_by(self, storm: Storm) -> bool:
        return storm.origin in self.ports or any(hop.sender in self.ports for hop in storm.hops)

    def cut_off(self) -> list[str]:
        """The servers that the cabling does not join to a switch, or to each other."""
        part_of = {
            name: index for index, part in enumerate(Mesh.of(self.site).parts()) for name in part.cables
        }
        alike: dict[frozenset[int], list[str]] = defaultdict(list)
        for name in self.servers:
            hosts = (end.host for end in peers(self.site, name).values())
            alike[frozenset(part_of[host] for host in hosts if host in part_of)].append(name)
        uncabled = alike.pop(frozenset(), [])
        apart = dict.fromkeys(each for a, b in combinations(alike, 2) if not a & b for each in (a, b))
        return uncabled + [name for parts in apart for name in alike[parts]]


def untraced(paths: JobPaths, diagnosis: Diagnosis) -> set[str]:
    """While the job is paused: the switches without rates that pause one with rates."""
    site, limit = paths.site, paths.site.plan.thresholds.spreading_rate
    rows = diagnosis.ports if diagnosis.interval_s else ()
    if not any(row[:2] in paths.ports and _pauses(row) > limit for row in rows):
        return set()
    ends = [far_end(site, Place(*row[:2])) for row in rows if (row.received_rate or 0) > limit]
    ends += (storm.hops[0].receiver for storm in diagnosis.storms if storm.kind == "untraced" and storm.hops)
    return {end.host for end in ends if end and end.host in site.switches} - {row.host for row in rows}


def judge_job(paths: JobPaths, diagnosis: Diagnosis) -> Diagnosis:
    """Trouble that reaches the job becomes an error, other trouble a note, and a gap in its evidence unknown.

    So the verdict's status is the answer. The diagnosis may be of any part of the fabric.
    """
    verdict = diagnosis.verdict
    storms = tuple(filter(paths.is_reached_by, diagnosis.storms))
    reaches = {storm.origin: False for storm in diagnosis.storms} | {storm.origin: True for storm in storms}
    findings: list[Finding] = []
    for finding in verdict.findings:
        if finding.where and finding.where[0] in reaches and declared(finding.code).places == "trace":
            findings.append(_blamed(finding) if reaches[finding.where[0]] else _aside(finding))
        else:
            findings += _split(paths, finding)
    findings += list(_held(paths, diagnosis, findings))
    findings += _gaps(paths, diagnosis)
    verdict = Verdict.of([*findings, *verdict.not_evaluated, *verdict.proved], verdict.hosts)
    diagnosis = replace(diagnosis, verdict=verdict, storms=storms)
    return replace(diagnosis, nics=tuple(sorted(_nics(paths, diagnosis), key=_urgency)))


def _split(paths: JobPaths, finding: Finding) -> Iterator[Finding]:
    inside = paths.among(finding.where)
    if finding.code == "ecmp-impaired" and len(paths.switches) == 1:
        inside = ()  # the job takes no uplink
    if finding.severity == "info" or len(inside) == len(finding.where):
        yield _blamed(finding)
        return
    if inside:
        yield _blamed(_only(finding, inside))
    yield _aside(_only(finding, [place for place in finding.where if not paths.among([place])]))


def _only(finding: Finding, where: Sequence[Place]) -> Finding:
    own, _ = finding.by_place()
    others = {line for place in own.keys() - where for line in own[place]}
    evidence = tuple(line for line in finding.evidence if line not in others)
    return replace(finding, where=tuple(where), evidence=evidence)


def _blamed(finding: Finding) -> Finding:
    check = declared(finding.code)
    slows = finding.severity == "warning" and check.needs and check.slows_jobs and not finding.past
    return replace(finding, severity="error") if slows else finding


def _aside(finding: Finding) -> Finding:
    return replace(finding, severity="info", message=f"does not reach this job: {finding.message}")


def _held(paths: JobPaths, diagnosis: Diagnosis, findings: Sequence[Finding]) -> Iterator[Finding]:
    """Congestion is otherwise judged by its spread, which may be over switches that are not read."""
    told = {place for each in findings if each.severity == "error" for place in each.where}
    for skipped in diagnosis.verdict.not_evaluated:
        told.update(skipped.where if isinstance(skipped, Waived) else ())
    share, speeds = paths.site.plan.thresholds.storm_share, {end[:2]: end.gbps for end in diagnosis.links}
    for row in diagnosis.ports:
        place, gbps = Place(*row[:2]), speeds.get(row[:2])
        if gbps and place in paths.ports and place not in told and _pauses(row) >= share * stall_rate(gbps):
            message = "a cable of the job is paused often enough to hold it shut"
            help = "look for a full port with `fabricc ports`; mark earlier with ECN, or spread the load"
            evidence = f"{place}: {_pauses(row):,.0f} pauses/s"
            yield Finding("pause-rate-high", "error", message, help, (place,), evidence=(evidence,))


def _gaps(paths: JobPaths, diagnosis: Diagnosis) -> Iterator[Finding]:
    def gap(message: str, help: str, where: Iterable[Place]) -> Finding:
        return Finding(UnknownError.code, "unknown", message, help, tuple(where))

    if cut_off := paths.cut_off():
        message = "the cabling has no path that joins the server to the rest of the job"
        yield gap(message, "add its cables, or let `fabricc discover` write them", map(Place, cut_off))
    if not diagnosis.interval_s:
        help = "sample the live switches, or add `--since` with an older snapshot"
        yield gap(
            "there are no rates: it takes two samples of the counters", help, map(Place, paths.switches)
        )
        return
    if beyond := untraced(paths, diagnosis):
        message = "the job is paused, and pauses come from a switch without usable counters"
        yield gap(message, "take two new samples that cover it", map(Place, sorted(beyond)))
    told = {
        place for each in diagnosis.verdict.findings if each.severity == "unknown" for place in each.where
    }
    unmeasured = (p for p in _unmeasured(paths, diagnosis) if p not in told and Place(p.host) not in told)
    if where := sorted(unmeasured):
        help = "make it a managed port with a lossless queue, and take two samples that cover it"
        yield gap("the port carries the job, and has no measured rates", help, where)
    for code, reason, skipped in (
        each for each in diagnosis.verdict.not_evaluated if not isinstance(each, Waived | Unconfirmed)
    ):
        inside = paths.among(skipped)
        needed = declared(code).samples != "none" or code in _OF_ONE_SAMPLE
        if needed and (inside or not skipped):
            yield gap(f"the job's ports are not fully judged: {reason}", "see what was not evaluated", inside)


def _unmeasured(paths: JobPaths, diagnosis: Diagnosis) -> set[Place]:
    """A port that the plan leaves lossy has no pause counters, but some port of the job must."""
    site = paths.site
    measured = {row[:2] for row in diagnosis.ports if row.received_rate is not None}
    lossy = {
        (name, port)
        for name in paths.switches
        for applied, ports in site.policies.of_ports(site.switches[name]).items()
        if not applied.policy.lossless
        for port in ports
    }
    ports = paths.ports.difference(paths.nics)
    return (ports.difference(lossy) or ports).difference(measured)


def _pauses(row: PortRates) -> float:
    return max(row.received_rate or 0, row.transmitted_rate or 0)


def _nics(paths: JobPaths, diagnosis: Diagnosis) -> Iterator[JobNic]:
    busiest = {row[:2]: row for row in sorted(diagnosis.ports, key=_pauses)}
    origins = {storm.origin for storm in diagnosis.storms}
    named: dict[Place, list[tuple[NicState, str]]] = defaultdict(list)
    for finding in diagnosis.verdict.findings:
        is_trace = declared(finding.code).places == "trace" and origins.intersection(finding.where[:1])
        for place in finding.where if finding.severity in ("error", "unknown") else ():
            state: NicState = "stalled" if is_trace and place != finding.where[0] else "at-fault"
            named[place].append(("cannot-tell" if finding.severity == "unknown" else state, finding.code))
    unplaced = [each for each in diagnosis.verdict.findings if each.severity == "unknown" and not each.where]
    for nic, end in paths.nics.items():
        own = [*named[end], *named[nic], *named[Place(end.host)], *named[Place(nic.host)]]
        own += (("cannot-tell", each.code) for each in unplaced)
        own.sort(key=lambda each: NIC_STATES.index(each[0]))
        codes = tuple(dict.fromkeys(code for _, code in own))
        yield JobNic(nic, end, own[0][0] if own else "clear", codes, busiest.get((end.host, end.port or "")))


def _urgency(nic: JobNic) -> tuple[int, float]:
    return NIC_STATES.index(nic.state), -_pauses(nic.rates) if nic.rates else 0
