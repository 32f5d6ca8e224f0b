"""`--resume` and `rollback` work on the journal's last run, which may be a migration or one of the NICs."""

from fabric.errors import FabriccError, InputError
from fabric.journal.history import History, Run
from fabric.rollout import nic_runs
from fabric.rollout.crew import Crew
from fabric.rollout.migration import runs
from fabric.rollout.migration.idle import Patience
from fabric.rollout.result import Result


def apply(crew: Crew, resume: bool, patience: Patience) -> Result | None:
    """For `--migrate` and `--resume`. None if what is to be resumed is no migration."""
    crew.history.require_whole()
    if not resume:
        return runs.migrate(crew, patience)
    run = runs.unfinished(crew.history)
    return runs.resume(crew, run, patience) if run else None


def rollback(
    crew: Crew, number: int | None, limit: str | None, nics: bool, keep_low_latency: bool
) -> Result | None:
    """None if the run to take back is one of the switches alone."""
    if not (target := _target(crew.history, number, nics)):
        return None
    if target.start["command"] != runs.COMMAND:
        require_no_migration(crew.history)
        return nic_runs.take_back(crew, target, limit)
    if limit is not None or keep_low_latency:
        raise InputError("a migration goes back as a whole", "leave out `--limit` and `--keep-low-latency`")
    return runs.take_back(crew, target)


def _target(history: History, number: int | None, nics: bool) -> Run | None:
    history.require_whole()
    run = history.latest(nic_runs.APPLY if nics else "apply") if number is None else history.find(number)
    if number is None and not nics and (open_one := runs.unfinished(history)):
        run = history.runs[open_one.start.get("undoes", open_one.id)]
    if nics and not run:
        raise FabriccError("the journal holds no `nic apply` to roll back", "check `-i` and FABRICC_STATE")
    if run and "part_of" in run.start:
        if nics:
            whole = run.start["part_of"]
            raise FabriccError(
                f"the NICs were last set by a migration, run {whole}", f"run `fabricc rollback {whole}`"
            )
        return history.find(run.start["part_of"])
    return run if run and run.start["command"] in (runs.COMMAND, nic_runs.APPLY, nic_runs.ROLLBACK) else None


def require_no_migration(history: History) -> None:
    if run := runs.unfinished(history):
        raise FabriccError(
            f"run {run.id} is a migration that still needs both paths on the NICs, so nothing was sent",
            "`fabricc apply --resume` sets the NICs as that run needs them",
        )
