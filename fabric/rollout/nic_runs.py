"""Changes to the servers' NICs as runs of the journal, and taking them back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fabric.findings import Finding, Place, Verdict
from fabric.journal.history import Run
from fabric.journal.store import EVENTS, damaged
from fabric.report import wording
from fabric.rollout.crew import Crew
from fabric.rollout.operations import open_run
from fabric.rollout.proposal import Proposal
from fabric.rollout.result import Result
from fabric.servers.nic import over_ssh, undo
from fabric.servers.nic.over_ssh import NicChange
from fabric.servers.nic.undo import Before
from fabric.words import counted

APPLY, ROLLBACK = "nic apply", "nic rollback"


def set_nics(crew: Crew, changes: Sequence[NicChange], on_done: over_ssh.OnDone, **facts: Any) -> Verdict:
    def send() -> Verdict:
        return over_ssh.apply_nics(crew.fleet, crew.site, changes, allow_shutdown=True, on_done=on_done)

    return _journalled(crew, changes, send, command=APPLY, **facts)[0]


def before(runs: Iterable[Run]) -> dict[str, Before]:
    """What each server was before the first of these runs."""
    servers: dict[str, Before] = {}
    for run in runs:
        try:
            for host, stored in run.start["servers"].items():
                servers[host] = Before.load(stored).then(servers.get(host, Before()))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise damaged(run.folder / EVENTS, 1) from None
    return servers


def take_back(crew: Crew, target: Run, limit: str | None) -> Result:
    old = before([target])
    if limit is not None:
        old = {each.name: old[each.name] for each in crew.site.select_servers(limit) if each.name in old}
    later = [
        Finding(
            "later-run",
            "warning",
            f"run {run.id} changed the NICs afterwards; settings that both touched go back too",
            where=tuple(map(Place, hosts)),
        )
        for run in crew.history.runs.values()
        if run.id > target.id and run.start["command"] == APPLY
        if (hosts := [host for host in run.start["servers"] if host in old])
    ]
    return restore(crew, old, Verdict.of(later), undoes=target.id)


def restore(crew: Crew, old: Mapping[str, Before], notes: Verdict, **facts: Any) -> Result:
    with crew.operator.working("Reading NICs", len(old)):
        changes = undo.plan_undo(crew.fleet, crew.site, old, crew.operator.switch_done)
    pending = sum(change.pending for change in changes)
    text = over_ssh.preview_of(changes, "put the boot script back as it was")
    question = f"Change {counted(pending, 'server')}?"
    proposal = Proposal(ROLLBACK, crew.site, (), (), notes, text=text * bool(pending), question=question)
    crew.operator.preview(proposal)
    if crew.settings.dry_run:
        return Result("dry-run", proposal, notes, ())
    over_ssh.require_allowance(changes, "shutdown" in crew.settings.allow)
    if pending:
        crew.operator.confirm(proposal)

    def send() -> Verdict:
        with crew.operator.working("Setting NICs", pending):
            return undo.undo_nics(crew.fleet, changes, old, crew.operator.switch_done)

    verdict, run = _journalled(crew, changes, send, command=ROLLBACK, **facts)
    return Result(_outcome(verdict), proposal, notes + verdict, (), run)


def _journalled(
    crew: Crew, changes: Sequence[NicChange], send: Callable[[], Verdict], **facts: Any
) -> tuple[Verdict, int | None]:
    """The old values are on the disk before anything is sent."""
    over_ssh.require_allowance(changes, "shutdown" in crew.settings.allow)
    old = {change.server.name: Before.of(change).dump() for change in changes if change.pending}
    if not old:
        return send(), None
    run = open_run(crew, None, {"servers": old, **facts})
    crew.history.record(run.id, "note", lines=[f"the NICs of {wording.names(old)}"])
    verdict = send()
    for finding in verdict.findings:
        if finding.severity in ("error", "unknown"):
            hosts = wording.names(dict.fromkeys(place.host for place in finding.where))
            crew.history.record(run.id, "failure", message=f"{hosts}: {finding.message}")
    crew.history.record(run.id, "end", outcome=_outcome(verdict))
    if failure := crew.history.write_failure:
        verdict += Verdict.of(failure.findings)
    return verdict, run.id


def _outcome(verdict: Verdict) -> str:
    return "done" if verdict.status == "pass" else "failed"
