"""`drain`, `undrain` and `reboot`: runs that leave QoS as it is."""

from collections.abc import Sequence
from dataclasses import replace

from fabric.compiler.cautions import refusals
from fabric.compiler.change import Change, Stage
from fabric.errors import FabriccError
from fabric.findings import Finding, Place
from fabric.journal.history import PLAIN_REBOOT
from fabric.rollout import vitals
from fabric.rollout.crew import Crew
from fabric.rollout.live_cables import down_around, drained_ports
from fabric.rollout.operations import decide
from fabric.rollout.preflight import Preflight, Preflights, preflight
from fabric.rollout.proposal import Proposal, propose
from fabric.rollout.result import Result
from fabric.rollout.steering import CannotDrainError, unknown_drain
from fabric.rollout.waves import Wave, harm_of
from fabric.site.hostlist import fold
from fabric.vrp.routing import Routing


def maintain(crew: Crew, command: str, hosts: Sequence[str]) -> Result:
    """Raises only while nothing has been sent. A dry run raises unless the switches may go now."""
    crew.history.require_whole()
    if command == "drain" and crew.site.plan.rollout.drain == "none":
        raise CannotDrainError(
            "the plan does not let fabricc touch routing",
            "set `rollout.drain` to `bgp`, `ospf`, `maintenance` or `hooks`",
        )
    found = preflight(crew, hosts)
    changes = [_change(crew, command, host, found[host]) for host in hosts]
    title = f"{command} {fold(hosts)}"
    proposal = propose(crew, title, found, changes, command, release=hosts if command == "undrain" else ())
    if command != "reboot" and proposal.waves:
        proposal = replace(proposal, waves=(_one_wave(crew, proposal),))
    if command == "undrain" and crew.settings.dry_run and not crew.settings.force:
        _require_back(crew, proposal, found)
    return decide(crew, proposal, found, None, None, command=command, title=title)


def _change(crew: Crew, command: str, host: str, found: Preflight) -> Change:
    switch, standing, state = crew.site.switches[host], crew.history.standings[host], found.reading.state
    findings = [each for each in refusals(switch, found.reading) if each.severity == "error"]
    if standing.shut or (standing.reboot_owed and command != "reboot"):
        message = f"run {standing.run} left ports shut or a reboot pending, so nothing was sent"
        help = "`fabricc apply --resume` and `fabricc rollback` both see to that, and undrain the switch"
        findings.append(Finding("run-unfinished", "error", message, help, (Place(host),)))
    stages: tuple[Stage, ...] = (Stage(command, (), state, state, save=True),)
    if command == "reboot":
        purpose = "the reboot that is still due" if standing.reboot_owed else PLAIN_REBOOT
        stages = (Stage(purpose, (), state, state, frozenset({"reboot"}), save=True, reboot=True),)
    elif command == "undrain" and not standing.drain:
        stages = ()
        if signs := Routing(found.configuration).drain_signs:
            findings += (replace(each, where=(Place(host),)) for each in unknown_drain(signs).findings)
    return Change(switch, state, state, stages, findings=tuple(findings))


def _one_wave(crew: Crew, proposal: Proposal) -> Wave:
    """Drained switches stay out together, so they are judged as if all of them rebooted at once."""
    changes = [change for change in proposal.changes if change.stages]
    hosts = tuple(change.switch.name for change in changes)
    if proposal.command == "undrain":
        return Wave(hosts)
    out = (replace(each, stages=(replace(each.stages[0], needs=frozenset({"reboot"})),)) for each in changes)
    return Wave(hosts, harm=harm_of(crew.site, out, down_around(crew, hosts) | drained_ports(crew, hosts)))


def _require_back(crew: Crew, proposal: Proposal, found: Preflights) -> None:
    def look(host: str) -> None:
        event = crew.history.standings[host].drain
        if event and event["method"] != "hooks":  # its hook may be what brings the peers back
            vitals.await_back(crew.contact(host), Routing(found[host].configuration), event["before"], 0)

    if failures := crew.each("Reading peers", proposal.undrains, look)[1]:
        raise FabriccError.of(failures)
