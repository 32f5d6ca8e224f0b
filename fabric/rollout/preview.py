"""A proposal, and the end of a run, in words."""

from collections.abc import Iterator

from fabric.journal.listing import grouped
from fabric.report import wording
from fabric.report.change_document import fingerprint
from fabric.report.change_text import paste_text, route_text
from fabric.rollout.proposal import Proposal
from fabric.rollout.result import Result
from fabric.rollout.steering import NO_DRAIN, drain_text
from fabric.rollout.waves import takes_links_down
from fabric.words import counted


def preview_text(proposal: Proposal) -> str:
    if proposal.text or not proposal.waves:
        return wording.harmless(proposal.text)
    parts = [
        paste_text(proposal.changes, explained=True),
        *drain_text(proposal.drains, proposal.undrains),
        "\n".join(_waves(proposal)) + "\n",
    ]
    if steps := proposal.route:
        parts.append(route_text(steps))
    return wording.harmless("\n".join(parts))


def _waves(proposal: Proposal) -> Iterator[str]:
    yield f"{proposal.title}, in {counted(len(proposal.waves), 'wave')}:"
    for number, wave in enumerate(proposal.waves, start=1):
        yield f"  {number}. [{wave.impact}] {wording.names(wave.hosts)}"
        if wave.reboots and wave.reboots != wave.hosts:
            yield f"     of these, only {wording.names(wave.reboots)} will reboot"
        if drained := [host for host in wave.hosts if proposal.drains.get(host, NO_DRAIN) != NO_DRAIN]:
            yield f"     drained first, by {proposal.drains[drained[0]].method}: {wording.names(drained)}"
        if wave.harm.servers:
            yield f"     outage: cuts off {wording.names(sorted(wave.harm.servers))}"
        yield from (f"     outage: {breach}" for breach in wording.capped(sorted(wave.harm.breaches), 8))
    if proposal.site.plan.rollout.drain == "none" and any(map(takes_links_down, proposal.changes)):
        yield "Nothing is drained: set `rollout.drain` in the plan, or drain each switch before its wave."
    if (
        proposal.command != "migrate"
        and "loss" not in proposal.needs
        and any("loss" in stage.needs for change in proposal.changes for stage in change.rollback)
    ):
        yield "If it fails, its undo takes lossless settings away again: start no jobs until it has ended."
    if proposal.command == "apply":
        yield f"Fingerprint: {fingerprint(proposal.changes)}"
    if proposal.needs:
        yield f"It needs `--allow {','.join(proposal.needs)}`."


def summary_text(result: Result) -> str:
    if not result.proposal.has_work:
        scope = f" on {counted(len(result.switches), 'switch')}" * bool(result.switches)
        return f"Nothing to change{scope}."
    if result.outcome == "dry-run":
        return "Dry run: nothing was sent." + " It may be done now." * result.proposal.is_maintenance
    heading = f"Run {result.run} {result.outcome}{':' if result.switches else '.'}"
    proofs = (each for each in result.verdict.findings if (each.code, each.severity) == ("drained", "info"))
    loads = [f"{wording.names(place.host for place in each.where)}: {each.message}" for each in proofs]
    lines = [heading, *(f"  {load}" for load in wording.capped(loads, 8)), *grouped(result.switches)]
    return wording.harmless("\n".join(lines))
