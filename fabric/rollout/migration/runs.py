"""A migration as one run: proposed, carried out as far as it can go, resumed, and taken back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fabric.checks.static import require_sound
from fabric.compiler.hitless import Retiring, Route, RouteStep, once_idle, route_of, steps_of
from fabric.compiler.planner import plan_change
from fabric.errors import FabriccError
from fabric.findings import Finding, Verdict
from fabric.journal.history import History, Run
from fabric.report import wording
from fabric.report.change_text import step_lines
from fabric.rollout import leftovers, nic_runs, operations
from fabric.rollout.approval import plan_fingerprint
from fabric.rollout.crew import Crew
from fabric.rollout.migration.idle import DEFAULT_S, Patience
from fabric.rollout.migration.steps import (
    CLOSE,
    MARK,
    OPEN,
    TIDY,
    WAIT,
    Steps,
    parts,
    read_nics,
    reclasses,
    whole,
)
from fabric.rollout.operator import ALLOWANCES
from fabric.rollout.preflight import preflight
from fabric.rollout.preview import preview_text
from fabric.rollout.proposal import Proposal, propose
from fabric.rollout.request import forget
from fabric.rollout.result import Result
from fabric.servers.nic.environment import marking_variables
from fabric.servers.nic.over_ssh import preview_of
from fabric.servers.nic.profile import profile_of
from fabric.site.plan import Plan
from fabric.words import named

COMMAND = "migrate"
_OTHER_WAY = "put the old plan back, and run `fabricc apply --migrate`"


@dataclass(frozen=True)
class RouteProposal(Proposal):
    costs: Collection[str] = ()
    steps: Sequence[RouteStep] = ()

    @property
    def route(self) -> Sequence[RouteStep]:
        return self.steps

    @property
    def needs(self) -> list[str]:
        return [allowance for allowance in ALLOWANCES if allowance in self.costs]

    def require(self, allowed: frozenset[str]) -> None:
        if missing := ",".join(need for need in self.needs if need not in allowed):
            message = f"the route needs `--allow {missing}`, so nothing was sent"
            help = f"once that is acceptable, pass `--allow {','.join(self.needs)}`"
            raise FabriccError.of([Finding("not-allowed", "error", message, help)])


def unfinished(history: History) -> Run | None:
    """A migration, unless an `apply` has taken the switches elsewhere since."""
    own = (run for run in reversed(history.runs.values()) if "part_of" not in run.start)
    run = next((run for run in own if run.start["command"] in (COMMAND, "apply")), None)
    return run if run and run.start["command"] == COMMAND and run.outcome != "done" else None


def migrate(crew: Crew, patience: Patience) -> Result:
    site, standings = crew.site, crew.history.standings
    if (run := unfinished(crew.history)) and run.start.get("plan") == plan_fingerprint(site):
        return resume(crew, run, patience)
    require_sound(site)
    found = preflight(crew, list(site.switches))
    changes = [
        plan_change(site, site.switches[host], leftovers.as_reopened(each.reading, standings[host]))
        for host, each in found.items()
    ]
    propose(crew, COMMAND, found, changes)  # raises if a switch is not fit
    if not (route := route_of(site, changes)):
        if any("loss" in change.needs for change in changes):
            raise FabriccError(
                "the change may lose packets, but not by moving traffic, so a migration cannot help",
                "`fabricc diff` shows why; apply it without `--migrate`",
            )
        if any(change.steps for change in read_nics(crew)):
            raise FabriccError(
                "no lossless traffic has to leave its queue on the switches, so there is nothing to migrate",
                "run `fabricc apply`, and then `fabricc nic apply`",
            )
        forget(crew.history)
        return operations.bring(crew, whole(site), None)
    require_sound(route.interim)
    interim = replace(crew, site=route.interim)
    opening = propose(interim, f"Step {OPEN}", found, route.opening)
    old = route.old.queues
    closing = propose(crew, f"Step {CLOSE}", found, [once_idle(change, old) for change in route.closing])
    nics, steps = read_nics(interim), steps_of(route)
    marking = ["shutdown"] * any(change.bounced for change in nics)
    if marking:  # also where the switches have both paths already
        steps[MARK - 1] = steps[MARK - 1]._replace(impact="shutdown")
    marks = preview_of(nics) if nics else "The inventory describes no NIC to set."
    if hosts := [change.server.name for change in nics if reclasses(change)]:
        marking.append("loss")
        marks += f"\nloss: until the bounce, lossless traffic changes its class on {wording.names(hosts)}"
    tidying = ["shutdown"] * bool(nics and steps[TIDY - 1].impact == "shutdown")
    details = [
        preview_text(replace(opening, command=COMMAND)),
        f"Step {MARK}:\n{marks}\n",
        preview_text(replace(closing, command=COMMAND)),
    ]
    facts = _facts(route, steps, [opening.needs, marking, [], closing.needs, tidying])
    facts["plan"] = plan_fingerprint(site)
    return _carry_out(crew, None, facts, patience, details, opening.notes + closing.notes)


def _facts(route: Route, steps: Sequence[RouteStep], needs: Sequence[Sequence[str]]) -> dict[str, Any]:
    return {
        "command": COMMAND,
        "title": "apply --migrate",
        "steps": steps,
        "needs": needs,
        "interim": route.interim.plan.model_dump(exclude_unset=True, mode="json"),
        "retiring": route.old,
        "arriving": route.new,
        "spare": route.spare,
    }


def resume(crew: Crew, run: Run, patience: Patience) -> Result:
    if "undoes" not in run.start and run.start["plan"] != plan_fingerprint(crew.site):
        raise FabriccError(
            f"the plan, the switches or the cabling changed since run {run.id} began, so nothing was sent",
            "`fabricc apply --migrate` goes from where the fabric is to the new plan",
        )
    return _carry_out(crew, run, dict(run.start), patience)


def take_back(crew: Crew, target: Run) -> Result:
    """The same five steps, with the old path in the place of the new."""
    history = crew.history
    if "undoes" in target.start:
        raise FabriccError(
            f"run {target.id} is itself a rollback", "`fabricc apply --migrate` goes forward again"
        )
    patience = Patience(_idle_for(target))
    later = [run for run in history.runs.values() if run.id > target.id and "part_of" not in run.start]
    undone = {run.start.get("undoes") for run in later if run.outcome == "done"}
    if target.id in undone:
        return Result(
            "done", Proposal(f"rollback of run {target.id}", crew.site, (), (), Verdict()), Verdict(), ()
        )
    if since := [str(run.id) for run in later if run.id not in undone and _changes_the_plan(run)]:
        raise _no_way_back(target, f"run {', '.join(since)} came after it", "roll that back first; or ")
    if target.start["spare"] and parts(history, target, TIDY):
        raise _no_way_back(
            target, "jobs may use the moved DSCP again, and it would change its queue under them"
        )
    if (run := unfinished(history)) and run.start.get("undoes") == target.id:
        return resume(crew, run, patience)
    arriving = _arrived(history, target)
    forward = [RouteStep(*step) for step in target.start["steps"]]
    wait = f"wait until the counters prove {named('queue', arriving.queues)} idle"
    whats = [
        "bring the old path back",
        "mark new connections for the old path again",
        wait if arriving.queues and not arriving.shared else "wait for the new path's jobs to end",
        *["take the new path away"] * 2,
    ]
    mirrored = (CLOSE, TIDY, WAIT, OPEN, MARK)
    facts = {
        "command": COMMAND,
        "undoes": target.id,
        "title": f"rollback of run {target.id}",
        "steps": [forward[step - 1]._replace(what=what) for step, what in zip(mirrored, whats, strict=True)],
        "needs": [target.start["needs"][step - 1] * bool(parts(history, target, step)) for step in mirrored],
        "retiring": arriving,
    }
    return _carry_out(crew, None, facts, patience)


def _arrived(history: History, run: Run) -> Retiring:
    """What jobs may use by now. The NICs can have gained a path that the switches always had."""
    arriving = Retiring(*run.start["arriving"])
    marked = parts(history, run, MARK)
    if marked and not arriving.queues:
        return Retiring((profile_of(Plan.model_validate(run.start["interim"])).roce_priority,), shared=True)
    return arriving if marked or parts(history, run, OPEN) else Retiring((), shared=False)


def _changes_the_plan(run: Run) -> bool:
    if run.start["command"] == "apply":
        return any(progress.begun and progress.phase != "undone" for progress in run.switches.values())
    return run.start["command"] in (COMMAND, nic_runs.APPLY) and "undoes" not in run.start


def _no_way_back(target: Run, cause: str, first: str = "") -> FabriccError:
    return FabriccError(f"run {target.id} cannot be taken back without loss: {cause}", first + _OTHER_WAY)


def _carry_out(
    crew: Crew,
    run: Run | None,
    facts: dict[str, Any],
    patience: Patience,
    details: Sequence[str] = (),
    notes: Verdict = Verdict(),  # noqa: B008
) -> Result:
    first = _next_step(crew.history, run) if run else OPEN
    route = [RouteStep(*step) for step in facts["steps"]]
    needed = {need for own in facts["needs"][first - 1 :] for need in own}
    title = facts["title"] + (f" (resuming run {run.id} at step {first})" if run else "")
    proposal = RouteProposal(
        title, crew.site, (), (), notes, question="Take this route?", costs=needed, steps=route
    )
    lines = [*details, f"{title}:", *step_lines(route), _for_jobs(facts)]
    lines += [f"It needs `--allow {','.join(proposal.needs)}`."] * bool(needed)
    proposal = replace(proposal, text="\n".join(lines) + "\n")
    crew.operator.preview(proposal)
    if crew.settings.dry_run:
        return Result("dry-run", proposal, notes, ())
    vouched = "loss" in crew.settings.allow  # now, and not by the run's earlier allowances
    crew = replace(
        crew, settings=replace(crew.settings, allow=crew.settings.allow.union(run.allow if run else ()))
    )
    proposal.require(crew.settings.allow)
    operations.require_hooks(crew, proposal, run)
    crew.operator.confirm(proposal)
    forget(crew.history)
    idle_for = patience.idle_for or (_idle_for(run) if run else DEFAULT_S)
    run = operations.open_run(crew, run, facts | {"idle_for": idle_for})
    has_waited = any(note.get("waiting") for note in run.notes)
    steps = Steps(crew, run, idle_for, patience.wait, has_waited, vouched)
    outcome, verdict = _walk(steps, route, first)
    if outcome != "done":
        verdict += Verdict.of([_ways_on(steps.run, outcome)])
    if last := steps.last_change:
        proposal = replace(proposal, changes=last.proposal.changes)
    return Result(outcome, proposal, verdict, last.switches if last else (), steps.run.id)


def _idle_for(run: Run) -> float:
    return float(run.start["idle_for"])


def _next_step(history: History, run: Run) -> int:
    """Until the old path has gone, it is proved idle afresh: days may have passed. Shut ports cannot wait."""
    if not (closing := parts(history, run, CLOSE)):
        return OPEN
    shut = any(standing.maybe_shut or standing.undrain_owed for standing in history.standings.values())
    return WAIT if closing[-1].outcome != "done" and not shut else CLOSE


def _walk(steps: Steps, route: Sequence[RouteStep], first: int) -> tuple[str, Verdict]:
    history, run = steps.crew.history, steps.run
    outcome, verdicts = "done", {}
    for number, step in enumerate(route[first - 1 :], first):
        steps.note(f"at step {number} of {len(route)}, {step.who}: {step.what}")
        try:
            verdict = steps.take(number)
        except FabriccError as error:
            verdict = Verdict.of(error.findings)
        verdicts[step.who] = verdict  # the latest word on the switches, the NICs and the jobs
        if steps.crew.operator.interrupt.is_set() and (number < TIDY or verdict.status != "pass"):
            outcome = "stopped"
        elif verdict.status != "pass":
            outcome = "waiting" if number == WAIT else "failed"
        if outcome != "done":
            break
    if outcome in ("done", "waiting"):
        lines = run.notes[-1]["lines"] * (outcome == "waiting")
        history.record(run.id, "note", lines=lines, waiting=outcome == "waiting")
    history.record(run.id, "end", outcome=outcome)
    verdict = sum(verdicts.values(), Verdict())
    if failure := history.write_failure:
        return "failed", verdict + Verdict.of(failure.findings)
    return outcome, verdict


def _for_jobs(facts: dict[str, Any]) -> str:
    if "interim" not in facts:
        return f"After step {MARK}, restart the jobs with the variables that they had before."
    variables = marking_variables(profile_of(Plan.model_validate(facts["interim"])))
    text = f"After step {MARK}, restart the jobs with: {' '.join(map('='.join, variables.items()))}"
    spare = f"\nAfter step {TIDY}, which cannot be rolled back, start them with those of `fabricc nic env`."
    return text + spare * bool(facts["spare"])


def _ways_on(run: Run, outcome: str) -> Finding:
    ways = f"`fabricc apply --resume` goes on; `fabricc rollback {run.id}` takes it back"
    if "undoes" in run.start:
        ways = f"`fabricc rollback {run.start['undoes']}` goes on"
    where = run.notes[-1]["lines"] or ["past its last step, but its journal lacks the end"]
    message = f"run {run.id} is not finished: it is {where[0]}"
    evidence = tuple(_for_jobs(dict(run.start)).splitlines()) * (outcome == "waiting")
    return Finding(
        "run-unfinished", "error" if outcome == "stopped" else "info", message, ways, evidence=evidence
    )
