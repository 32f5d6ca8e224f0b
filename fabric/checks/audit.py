"""The configurations that `verify` read: how they differ from the plan, and what the rules say of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fabric.checks import causes, static
from fabric.checks.codes import declared
from fabric.checks.proofs import Scope, Tally
from fabric.checks.rules.survey import Result
from fabric.checks.sources import with_source
from fabric.checks.waivers import apply_waivers
from fabric.compiler.cautions import refusals
from fabric.compiler.drift import drift
from fabric.compiler.planner import plan_change
from fabric.findings import Finding, Place, Proof, Verdict
from fabric.qos.intent import intent_of
from fabric.qos.state import State
from fabric.site.model import Site, Switch
from fabric.vrp.reading import Reading


class Audit:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._states = static.EqualStates()
        self._running: dict[str, Reading] = {}
        self._repaired: dict[str, Reading] = {}  # the switches that drift, as `apply` would leave them
        self._comparisons: dict[object, tuple[Reading, list[Finding]]] = {}  # equal switches share one
        self._compared: list[Switch] = []
        self._results: list[Result] = []

    def add(self, switch: Switch, reading: Reading) -> State | None:
        """Returns the wanted state; None if this is not the box that the inventory describes."""
        running = self._states.shared(reading.state, reading.forwarding)
        if refused := list(refusals(switch, reading)):
            self._results += refused
            if static.can_judge(refused):
                self._running[switch.name] = running
            return None
        self._running[switch.name] = running
        self._compared.append(switch)
        named = reading.state.sysname == switch.sysname or switch.name
        known = (tuple(reading.thresholds.items()), reading.low_latency_active)
        key = (intent_of(self._site, switch), id(running), named, known)
        if not (compared := self._comparisons.get(key)):
            compared = self._comparisons[key] = self._compare(switch, reading)
        wanted, found = compared
        findings = [
            replace(each, where=tuple(Place(switch.name, port) for _, port in each.where)) for each in found
        ]
        self._results += findings
        if _has_drift(findings) and _has_drift(apply_waivers(self._site, Verdict.of(findings)).findings):
            self._repaired[switch.name] = wanted
        return wanted.state

    def _compare(self, switch: Switch, reading: Reading) -> tuple[Reading, list[Finding]]:
        change = plan_change(self._site, switch, reading)
        own = (each for each in change.findings if each.code != "risky-line")  # the rules judge those lines
        wanted = self._states.shared(change.wanted, reading.forwarding)
        return wanted, [*map(_as_running, own), *drift(self._site, change)]

    def conclude(self, hosts: Sequence[str], displayed: Sequence[Result | Proof], tally: Tally) -> Verdict:
        """The whole verdict, with what was found in the displays."""
        site = self._site
        audited = Verdict.of(static.judge(site, hosts, self._running))
        tally.note(self._results)
        ports = sum(len(site.switches[name].ports) for name in hosts)
        compared = {switch.name: switch.ports for switch in self._compared}
        as_planned = tally.proof("drift", Scope(ports, compared))

        own = apply_waivers(site, Verdict.of([as_planned, *self._results], hosts))
        audited = apply_waivers(site, audited)
        findings = [
            *(each for each in own.findings if each.code != "drift"),
            *self._beside_drift([each for each in own.findings if each.code == "drift"], audited, hosts),
        ]
        findings = causes.fold_consequences(site, findings)
        return (
            replace(own, findings=())
            + apply_waivers(site, Verdict.of(displayed, hosts))
            + replace(audited, findings=tuple(findings))
        )

    def _beside_drift(self, drifts: list[Finding], audited: Verdict, hosts: Sequence[str]) -> list[Finding]:
        found = [with_source(self._site, _as_running(each), planned=False) for each in audited.findings]
        notes = [each for each in found if each.severity == "info"]
        faults = [each for each in found if each.severity != "info"]
        if not (faults and self._repaired):
            return [*drifts, *found]
        repaired = static.judge(self._site, hosts, self._running | self._repaired)
        lasting = (each for each in repaired if isinstance(each, Finding))
        return [*causes.fold_drift(self._site, drifts, faults, lasting), *notes]


def _has_drift(findings: Iterable[Finding]) -> bool:
    return any(finding.code == "drift" for finding in findings)


def _as_running(finding: Finding) -> Finding:
    warned = finding.severity == "warning"
    return replace(finding, severity=declared(finding.code).running_warning) if warned else finding
