"""The checks that need no running switch: on a plan and its cabling, or on backups."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from fabric.checks import proofs
from fabric.checks.causes import fold_consequences
from fabric.checks.codes import codes_where, declared
from fabric.checks.mesh import Mesh
from fabric.checks.rules import (
    advice,
    classification,
    deadlock,
    device,
    ecn,
    egress,
    headroom,
    legal,
    links,
    routes,
    scheduling,
    topology,
)
from fabric.checks.rules.chip import chips
from fabric.checks.rules.survey import FabricView, Result, placed
from fabric.checks.sources import with_source
from fabric.checks.waivers import apply_waivers
from fabric.compiler.cautions import refusals
from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, NotEvaluated, Place, Proof, Verdict
from fabric.qos.state import State
from fabric.site.cablecheck import unreached
from fabric.site.model import Site, Switch
from fabric.vrp.forwarding import Forwarding
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import Snapshot, reading_of

_PORT_RULES = (classification.port_rules, scheduling.port_rules, ecn.port_rules, device.port_rules)
_SWITCH_RULES = (ecn.switch_rules, deadlock.switch_rules, device.switch_rules)


def impossibilities(site: Site) -> list[Finding]:
    """What a switch would refuse, or what cannot exist. The compiler relies on this being empty."""
    return list(Verdict.of(legal.problems(site)).findings)


def check(
    site: Site, switches: Sequence[Switch] | None = None, readings: Mapping[str, Reading] | None = None
) -> Verdict:
    """Judge the plan or, with `readings`, those switches as they run.

    The fabric is judged as a whole, and `switches` only narrows what is reported.
    """
    names = list(site.switches) if switches is None else [switch.name for switch in switches]
    if impossible := impossibilities(site):
        skipped = NotEvaluated("other-checks", "they need a plan and cabling that are possible")
        results: list[Result | Proof] = [*_about(site, set(names), _inputs(site)), skipped]
    elif readings is None:
        results = [*unreached(site), *judge(site, names)]
    else:
        refused = {name: list(refusals(site.switches[name], reading)) for name, reading in readings.items()}
        states = EqualStates()
        judged = {
            name: states.shared(readings[name].state, readings[name].forwarding)
            for name in readings
            if can_judge(refused[name])
        }
        results = [*(each for name in names for each in refused.get(name, ())), *judge(site, names, judged)]
    verdict = apply_waivers(site, Verdict.of(results, names))
    findings = verdict.findings if readings is None else fold_consequences(site, verdict.findings)
    located = (with_source(site, finding, planned=readings is None) for finding in findings)
    return Verdict.of(impossible) + replace(verdict, findings=tuple(located))


def check_plan(site: Site, switches: Sequence[Switch] | None = None) -> Verdict:
    return proofs.require_proof(check(site, switches))


def check_snapshots(site: Site, snapshots: Mapping[str, Snapshot]) -> Verdict:
    """Audit backups. One that cannot be read is unknown."""
    readings: dict[str, Reading] = {}
    unread: list[Finding] = []
    for name, snapshot in snapshots.items():
        try:
            readings[name] = reading_of(snapshot)
        except UnknownError as error:
            unread += error.findings
    switches = [site.switches[name] for name in snapshots]
    return proofs.require_proof(check(site, switches, readings) + passed_over(snapshots) + Verdict.of(unread))


def passed_over(snapshots: Mapping[str, Snapshot]) -> Verdict:
    """The displays that were not read, for a verdict that rests on the configuration alone."""
    return Verdict.of(
        NotEvaluated(
            "effective-state", each.message if isinstance(each, Finding) else each.reason, each.where
        )
        for snapshot in snapshots.values()
        for each in snapshot.passed_over
    )


def require_sound(site: Site, switches: Sequence[Switch] | None = None) -> Verdict:
    """The verdict on the plan, if it holds no error."""
    verdict = check(site, switches)
    if errors := [finding for finding in verdict.findings if finding.severity == "error"]:
        raise FabriccError.of(errors)
    return verdict


def judge(
    site: Site, names: Collection[str], readings: Mapping[str, Reading] | None = None
) -> list[Result | Proof]:
    """What every rule says of these switches, and what it proved; before waivers."""
    survey = FabricView(site, readings)
    running: list[Result] = [] if survey.planned else [*_left_out(survey), *device.layout_rules(survey)]
    results = list(_about(site, set(names), (*_inputs(site), *running, *_switches(survey), *_fabric(survey))))
    return [*results, *proofs.of_rules(survey, names, results)]


def can_judge(refused: Iterable[Finding]) -> bool:
    """Not if it is another box, or speaks another dialect."""
    return all(refusal.code == "cabling-invalid" for refusal in refused)


class EqualStates:
    """Switches that differ only in name get one reading, and so are judged once."""

    def __init__(self) -> None:
        self._readings: dict[tuple[State, Forwarding], Reading] = {}

    def shared(self, state: State, forwarding: Forwarding) -> Reading:
        state = state.nameless
        return self._readings.setdefault((state, forwarding), Reading(state, forwarding=forwarding))


def _inputs(site: Site) -> tuple[Finding, ...]:
    return (*site.notes, *advice.plan_rules(site))


def _left_out(survey: FabricView) -> Iterator[NotEvaluated]:
    judged = survey.by_host
    unread = survey.site.switches.keys() - judged.keys()
    if ends := [
        end
        for link in (survey.site.fabric_links if unread else ())
        for end in (link.a, link.b)
        if end.host in judged and link.other(end.host).host in unread
    ]:
        yield NotEvaluated("link-qos-mismatch", "the other end was not read", tuple(ends))
    if unlisted := [
        Place(name, port)
        for name, view in judged.items()
        for port in view.state.pfc_ports
        if port not in view.ports
    ]:
        yield NotEvaluated(
            "port-checks", "these ports have PFC, but are not in the inventory", tuple(unlisted)
        )


def _switches(survey: FabricView) -> Iterator[Result]:
    planned = survey.planned
    for port_rule in (*_PORT_RULES, *[advice.port_rules] * planned):
        yield from survey.on_ports(port_rule)
    for switch_rule in (*_SWITCH_RULES, *[advice.switch_rules] * planned):
        yield from survey.on_switches(switch_rule)
    if idle := [Place(name) for name, view in survey.by_host.items() if not view.ports]:
        yield NotEvaluated(
            "port-checks", "the inventory gives the switch no `ports` and no cables", tuple(idle)
        )
    yield from _buffers(survey)
    yield from deadlock.recovery(survey)
    yield from deadlock.prevention(survey)
    yield from links.lossy_by_override(survey)
    yield from links.hosts(survey)


def _buffers(survey: FabricView) -> Iterator[Result]:
    by_feed = cache(lambda feed: tuple(headroom.feed_rules(feed)))
    for chip in chips(survey):
        found = [(feed.view.applied, by_feed(feed), ports) for feed, ports in chip.feeds.items()]
        found += (
            (feed.view.applied, tuple(egress.feed_rules(chip, feed)), ports)
            for feed, ports in chip.kinds.items()
        )
        yield from placed(found, chip.switches, len(chip.view.ports))
        yield from chip.view.on(chip.switches, headroom.chip_rules(chip))


def _fabric(survey: FabricView) -> Iterator[Result]:
    site = survey.site
    if not site.fabric_links:
        for code in codes_where(lambda check: check.needs_cabling):
            yield NotEvaluated(code, "there is no cabling")
        return
    mesh, kinds = Mesh.of(site), links.link_kinds(survey)
    yield from links.mismatches(kinds)
    yield from topology.rules(site, mesh)
    yield from routes.rules(survey, mesh, kinds)


def _about(site: Site, names: set[str], results: Iterable[Result]) -> Iterator[Result]:
    """Without what concerns only other switches. An error between two ends keeps both."""
    others = site.switches.keys() - names
    for result in results:
        if not others or not result.where:
            yield result
        elif any(place.host in names for place in result.where):
            whole = declared(result.code).places in ("both ends", "cycle")
            where = tuple(place for place in result.where if whole or place.host not in others)
            yield (
                replace(result, where=where) if isinstance(result, Finding) else result._replace(where=where)
            )
