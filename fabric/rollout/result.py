"""How a run ended, and where it left each switch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fabric.findings import FailOn, Finding, Place, Verdict
from fabric.journal.history import Run
from fabric.journal.listing import SwitchResult
from fabric.report.document import Report
from fabric.rollout.proposal import Proposal
from fabric.rollout.request import ways_on


@dataclass(frozen=True)
class Result:
    outcome: str  # done, failed, stopped, or dry-run
    proposal: Proposal
    verdict: Verdict
    switches: Sequence[SwitchResult]
    run: int | None = None  # None if there was nothing to send

    @property
    def exit_code(self) -> int:
        return self.exit_code_on(frozenset())

    def exit_code_on(self, fail_on: FailOn) -> int:
        if self.outcome == "dry-run" and self.proposal.has_work and not self.proposal.is_maintenance:
            return 1
        return int(self.verdict.exit_code_on(fail_on))

    @property
    def report(self) -> Report:
        changed = {switch.name for switch in self.switches if switch.state == "changed"}
        changes = [change for change in self.proposal.changes if change.switch.name in changed]
        return Report(self.proposal.title, self.verdict, self.proposal.site, changes=changes)


def whereabouts(run: Run, switches: Sequence[SwitchResult]) -> Iterator[Finding]:
    """For a run that did not finish: where it left the switches, and the ways on."""
    ways = ways_on(run)
    for switch in switches:
        owes = switch.unsaved or switch.reboot_pending or switch.shut or switch.drained
        clean = not owes and switch.state in ("unchanged", "undone", "changed")
        message = f"after run {run.id}: {switch}"
        yield Finding("run-unfinished", "info" if clean else "error", message, ways, (Place(switch.name),))
