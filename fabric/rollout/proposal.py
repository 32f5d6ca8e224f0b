"""All that a run would do, for the user to see before anything is sent."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from fabric.checks.waivers import apply_waivers
from fabric.compiler.change import Change
from fabric.compiler.hitless import RouteStep, route_steps
from fabric.errors import FabriccError
from fabric.findings import Finding, Place, Verdict
from fabric.report import wording
from fabric.rollout.crew import Crew
from fabric.rollout.drain_planning import configurations, plan_drains, still_drained
from fabric.rollout.live_cables import down_around, drained_ports
from fabric.rollout.management_path import lifeline_risks
from fabric.rollout.operator import ALLOWANCES
from fabric.rollout.preflight import Preflight, Preflights
from fabric.rollout.redundancy import Harm
from fabric.rollout.steering import Drain
from fabric.rollout.waves import Wave, plan_waves, takes_links_down
from fabric.site.model import Site

MAINTENANCE = ("drain", "undrain", "reboot")
_MEANINGS = {
    "loss": "lossless traffic may be dropped",
    "shutdown": "ports are shut for a moment",
    "reboot": "switches reboot",
}


@dataclass(frozen=True)
class Proposal:
    title: str  # such as "apply", or "rollback of run 3"
    site: Site
    changes: Sequence[Change]  # one for each selected switch
    waves: Sequence[Wave]
    notes: Verdict
    undoes: int | None = None  # the run that a rollback takes back
    text: str = ""  # the preview of work that is not one list of waves
    question: str = ""  # what to ask about such work
    command: str = "apply"
    drains: Mapping[str, Drain] = field(default_factory=dict)  # of the switches that go out of service
    undrains: Mapping[str, Drain] = field(default_factory=dict)  # what earlier runs left, and this one ends

    @property
    def is_maintenance(self) -> bool:
        return self.command in MAINTENANCE

    @property
    def has_work(self) -> bool:
        return bool(self.waves or self.text)

    @property
    def harm(self) -> Harm:
        return Harm.total(wave.harm for wave in self.waves)

    @property
    def needs(self) -> list[str]:
        needed = {"outage"} if self.harm else set()
        needed.update(impact for change in self.changes for impact in change.needs)
        return [allowance for allowance in ALLOWANCES if allowance in needed]

    @property
    def route(self) -> Sequence[RouteStep]:
        """The steps of `apply --migrate`, if this moves lossless traffic."""
        return (
            route_steps(self.site, self.changes) if self.command == "apply" and "loss" in self.needs else ()
        )

    def require(self, allowed: frozenset[str]) -> None:
        if missing := [allowance for allowance in self.needs if allowance not in allowed]:
            gentler = "; `fabricc apply --migrate` avoids the loss" * bool("loss" in missing and self.route)
            finding = Finding(
                "not-allowed",
                "error",
                f"the change needs `--allow {','.join(missing)}`, so nothing was sent",
                f"once that is acceptable, pass `--allow {','.join(self.needs)}`{gentler}",
                tuple(Place(server) for server in sorted(self.harm.servers) if "outage" in missing),
                evidence=tuple(line for allowance in missing for line in self._reasons(allowance)),
            )
            raise FabriccError.of([finding])

    def _reasons(self, allowance: str) -> Iterator[str]:
        if allowance != "outage":
            hosts = (change.switch.name for change in self.changes if allowance in change.needs)
            yield f"{allowance}: {_MEANINGS[allowance]}: {wording.names(hosts)}"
            return
        if self.harm.servers:
            yield f"outage: servers are cut off: {wording.names(sorted(self.harm.servers))}"
        yield from (f"outage: {breach}" for breach in wording.capped(sorted(self.harm.breaches), 8))


def propose(
    crew: Crew,
    title: str,
    found: Preflights,
    changes: Sequence[Change],
    command: str = "apply",
    release: Collection[str] = (),
) -> Proposal:
    """Raises if any switch is not fit for its change. Only `release` ends a drain that was asked for."""
    standings = crew.history.standings
    undrains = {
        host: Drain.journalled(event)
        for host in found
        if (event := standings[host].drain)
        and command != "drain"
        and (host in release or not standings[host].held)
    }
    out = [change.switch.name for change in changes if takes_links_down(change)]
    going = list(found) if command == "drain" else out
    drains, remarks = plan_drains(crew.site, standings, going, partial(configurations, crew, found), command)
    findings = [
        finding for change in changes for finding in _findings(crew.site, found[change.switch.name], change)
    ]
    findings += [*remarks, *still_drained(crew, undrains)]
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise FabriccError.of(errors)
    shut = [host for host in found if standings[host].shut]
    down = down_around(crew, {*out, *shut}) | drained_ports(crew, undrains)
    waves = plan_waves(crew.site, changes, down, first=[*shut, *undrains])
    notes = apply_waivers(crew.site, Verdict.of(findings))
    return Proposal(
        title, crew.site, changes, waves, notes, command=command, drains=drains, undrains=undrains
    )


def _findings(site: Site, found: Preflight, change: Change) -> Iterator[Finding]:
    yield from change.findings
    yield from found.unsaved_work(will_save=bool(change.stages))
    if change.stages:
        yield from found.obstacles()
    yield from lifeline_risks(site, change, found.configuration)
