"""`apply` and `rollback` as functions. Both read, propose, ask, and then carry the proposal out."""

import getpass
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fabric.checks.static import require_sound
from fabric.compiler.change import Change
from fabric.compiler.planner import plan_change
from fabric.errors import FabriccError, InputError
from fabric.findings import Finding, Place, Verdict
from fabric.journal.history import History, Progress, Run
from fabric.journal.listing import switch_result
from fabric.journal.store import WITH_DRAINS, exclusive, state_folder
from fabric.journal.transcripts import Transcripts
from fabric.rollout import approval, leftovers
from fabric.rollout.crew import Crew
from fabric.rollout.execution import Execution
from fabric.rollout.gate import Gate
from fabric.rollout.hooks import AFTER, BEFORE
from fabric.rollout.operator import Operator, Settings
from fabric.rollout.preflight import Preflights, preflight
from fabric.rollout.proposal import MAINTENANCE, Proposal, propose
from fabric.rollout.request import Request, forget, remember, to_resume, ways_on
from fabric.rollout.result import Result, whereabouts
from fabric.rollout.steering import CannotDrainError
from fabric.site.model import Site, Switch
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from fabric.vrp.reading import Reading


def apply(
    site: Site,
    options: Options,
    settings: Settings,
    operator: Operator | None = None,
    *,
    limit: str | None = None,
    prune: bool = False,
    remove: bool = False,
    saved: Path | None = None,
    resume: bool = False,
) -> Result:
    """Bring switches to the plan. Raises only while nothing has been sent; a failure is in the result."""
    if (saved or resume) and (limit is not None or prune or remove or (saved and resume)):
        raise InputError(
            "a saved change and `--resume` each carry their own selection",
            "give only one of them, without `--limit`, `--prune` and `--remove`",
        )
    asked = None if resume else _request(site, limit, prune, remove, saved)
    with crew_of(site, options, settings, operator) as crew:
        if resume:
            crew.history.require_whole()
        request, run = (asked, None) if asked else to_resume(crew.history, site)
        remember(crew.history, request)
        return bring(crew, request, run)


def bring(crew: Crew, request: Request, run: Run | None, **facts: Any) -> Result:
    """One `apply`, or the rest of `run`. The `facts` go into the journal's first event."""
    if run:
        crew = replace(crew, settings=replace(crew.settings, allow=crew.settings.allow.union(run.allow)))
    switches = [crew.site.switches[host] for host in request.hosts]
    require_sound(crew.site, switches)
    found = preflight(crew, request.hosts)
    changes = [_plan(crew, found[switch.name].reading, switch, request, run) for switch in switches]
    if request.saved and not run:
        approval.require_unmoved(Path(request.saved), changes, crew.history.standings)
    proposal = propose(crew, f"apply (resuming run {run.id})" if run else "apply", found, changes)
    gate = None if request.remove else Gate(crew, found, proposal.waves)
    return decide(crew, proposal, found, gate, run, command="apply", request=request.model_dump(), **facts)


def _request(site: Site, limit: str | None, prune: bool, remove: bool, saved: Path | None) -> Request:
    if saved:
        approved = approval.load_change(saved)
        switches, prune, remove = approval.approved_switches(approved, site), approved.prune, approved.remove
    else:
        switches = site.select_switches(limit)
    return Request(
        hosts=[switch.name for switch in switches],
        prune=prune,
        remove=remove,
        saved=str(saved.absolute()) if saved else None,
        plan=approval.plan_fingerprint(site),
    )


def _plan(crew: Crew, reading: Reading, switch: Switch, request: Request, run: Run | None) -> Change:
    standing = crew.history.standings[switch.name]
    reopened = leftovers.as_reopened(reading, standing)
    change = plan_change(crew.site, switch, reopened, prune=request.prune, remove=request.remove)
    if run and (rest := leftovers.continued(run, change, reading, standing)):
        return rest
    if run and request.saved and leftovers.strays_from(run, change):
        return replace(change, stages=(), findings=(approval.stale(approval.MOVED, switch.name),))
    return leftovers.with_leftovers(crew.site, change, reading, standing)


def rollback(
    site: Site,
    options: Options,
    settings: Settings,
    operator: Operator | None = None,
    *,
    run: int | None = None,
    limit: str | None = None,
    keep_low_latency: bool = False,
) -> Result:
    """Take back a run, by default the latest `apply`, working from what the switches run now."""
    with crew_of(site, options, settings, operator) as crew:
        crew.history.require_whole()
        target = _last_apply(crew.history) if run is None else crew.history.find(run)
        if not target:
            raise FabriccError("the journal holds no run to roll back", "check `-i` and FABRICC_STATE")
        return take_back(crew, target, limit, keep_low_latency)


def _last_apply(history: History) -> Run | None:
    """After a drain that went wrong, a bare `rollback` is more likely meant for that."""
    runs = [run for run in history.runs.values() if run.start["command"] in ("apply", *MAINTENANCE)]
    last = max(runs, key=lambda run: run.id, default=None)
    if last and last.start["command"] != "apply" and last.outcome != "done":
        raise InputError(
            f"the `{last.start['command']}` of run {last.id} did not finish, so name the run to take back",
            f"{ways_on(last)}; `fabricc history` lists the others",
        )
    return history.latest("apply")


def take_back(
    crew: Crew, target: Run, limit: str | None = None, keep_low_latency: bool = False, **facts: Any
) -> Result:
    selected = {switch.name for switch in crew.site.select_switches(limit)}
    forget(crew.history)
    if target.start["command"] == "undrain":
        raise InputError(f"run {target.id} is an undrain", "`fabricc drain` drains the switches again")
    standings = crew.history.standings
    release = list(target.switches) if target.start["command"] == "drain" else []
    touched = [
        host
        for host, progress in target.switches.items()
        if progress.begun or host in release or standings[host].undrain_owed
    ]
    if limit is None and (missing := [host for host in touched if host not in selected]):
        raise InputError(
            f"run {target.id} changed {', '.join(missing)}, which the inventory no longer has",
            "put it back, or name the other switches with `--limit`",
        )
    found = preflight(crew, [host for host in touched if host in selected])
    changes = [_plan_back(crew, host, found[host].reading, target, keep_low_latency) for host in found]
    proposal = propose(crew, f"rollback of run {target.id}", found, changes, "rollback", release)
    proposal = replace(proposal, undoes=target.id)
    return decide(crew, proposal, found, None, None, command="rollback", undoes=target.id, **facts)


def _plan_back(crew: Crew, host: str, reading: Reading, target: Run, keep_low_latency: bool) -> Change:
    switch, standing = crew.site.switches[host], crew.history.standings[host]
    if target.start["command"] == "drain":
        standing = replace(standing, held=False)
    later = [run for run in crew.history.runs.values() if run.id > target.id and run.begun_on(host)]
    # An earlier attempt at this rollback may have stopped between two of its own stages.
    attempts = [run for run in later if run.start.get("undoes") == target.id and run.outcome != "done"]
    stages = [run.stage_of(begin) for run in (target, *attempts) for begin in run.begun_on(host)]
    reopened = leftovers.as_reopened(reading, standing)
    change = leftovers.taking_back(crew.site, switch, reopened, stages, keep_low_latency=keep_low_latency)
    if change.stages and (others := [str(run.id) for run in later if run.start.get("undoes") != target.id]):
        message = (
            f"run {', '.join(others)} changed the switch afterwards; settings that both touched go back too"
        )
        warning = Finding("later-run", "warning", message, where=(Place(host),))
        change = replace(change, findings=(*change.findings, warning))
    return leftovers.with_leftovers(crew.site, change, reading, standing, reboot=not keep_low_latency)


@contextmanager
def crew_of(site: Site, options: Options, settings: Settings, operator: Operator | None) -> Iterator[Crew]:
    state = settings.state or state_folder(site.folder)
    with ExitStack() as stack:
        if not settings.dry_run:
            stack.enter_context(exclusive(state))
        history = stack.enter_context(History(state, writable=not settings.dry_run))
        transcripts = Transcripts()
        fleet = stack.enter_context(Fleet(site, replace(options, transcript=transcripts)))
        yield Crew(site, settings, fleet, history, operator or Operator(), transcripts)


def decide(
    crew: Crew, proposal: Proposal, found: Preflights, gate: Gate | None, run: Run | None, **facts: Any
) -> Result:
    crew.operator.preview(proposal)
    if crew.settings.dry_run:
        if proposal.is_maintenance:
            proposal.require(crew.settings.allow)
        damage = (each for error in crew.history.damaged.values() for each in error.findings)
        warnings = Verdict.of(replace(each, severity="warning") for each in damage)
        return _result(crew, proposal, "dry-run", None, proposal.notes + warnings)
    outcome, verdict = "done", proposal.notes
    for change in proposal.changes:
        if run and run.begun_on(change.switch.name) and not change.stages:  # it is already at the plan
            crew.history.record(run.id, "finished", host=change.switch.name)
    if proposal.waves:
        proposal.require(crew.settings.allow)
        require_hooks(crew, proposal, run)
        crew.operator.confirm(proposal)
        if proposal.drains or proposal.undrains:
            facts["version"] = WITH_DRAINS
        run = open_run(crew, run, facts)
        execution = Execution(crew, run, proposal, found, gate)
        outcome = execution.carry_out()
        verdict += Verdict.of([*execution.failures, *execution.remarks()])
    if run:
        crew.history.record(run.id, "end", outcome=outcome)
    if failure := crew.history.write_failure:
        outcome, verdict = "failed", verdict + Verdict.of(failure.findings)
    if gate and outcome == "done":
        verdict += gate.remaining()
    return _result(crew, proposal, outcome, run, verdict)


def require_hooks(crew: Crew, proposal: Proposal, run: Run | None) -> None:
    """The journal keeps no command, since one may hold a token, so each is given again."""
    needed = set(run.start.get("hooks", ()) if run else ())
    if any(drain.method == "hooks" for drain in proposal.drains.values()):
        needed |= {BEFORE, AFTER}
    if any(drain.method == "hooks" for drain in proposal.undrains.values()):
        needed.add(AFTER)
    if missing := [flag for flag in (BEFORE, AFTER) if flag in needed - crew.settings.hooks.keys()]:
        cause = f"run {run.id} had hooks" if run else "hooks do the draining"
        raise CannotDrainError(f"{cause}, and `{'` and `'.join(missing)}` is not given", "name the program")


def open_run(crew: Crew, run: Run | None, facts: dict[str, Any]) -> Run:
    """Begin or resume the journal."""
    allow, message = sorted(crew.settings.allow), crew.settings.message
    if run:
        crew.history.record(run.id, "resume", ahead=True, allow=allow, message=message)
    else:
        user = "unknown"
        with suppress(OSError, KeyError):
            user = getpass.getuser()
        run = crew.history.start(
            allow=allow, user=user, message=message, hooks=list(crew.settings.hooks), **facts
        )
    crew.transcripts.begin(run.folder / "transcripts")
    return run


def _result(crew: Crew, proposal: Proposal, outcome: str, run: Run | None, verdict: Verdict) -> Result:
    hosts = [change.switch.name for change in proposal.changes]
    progress = run.switches if run else {}
    switches = [
        switch_result(host, progress.get(host, Progress()), crew.history.standings[host]) for host in hosts
    ]
    findings = list(whereabouts(run, switches)) if run and outcome != "done" else []
    if outcome == "stopped":
        findings.insert(0, Finding("interrupted", "error", "the run was stopped at a safe point"))
    return Result(
        outcome,
        proposal,
        verdict + Verdict.of(findings, hosts if outcome == "done" else ()),
        switches,
        run.id if run else None,
    )
