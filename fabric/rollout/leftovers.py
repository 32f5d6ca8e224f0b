"""Changes that take the journal into account: finishing a run, and taking one back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fabric.compiler.cautions import refusals
from fabric.compiler.change import Change, Stage
from fabric.compiler.diff import differences
from fabric.compiler.readback import applies, carry, revert, undo, untouched, with_thresholds
from fabric.findings import Finding, Place
from fabric.journal.history import Run, Standing
from fabric.qos.state import State
from fabric.site.model import Site, Switch
from fabric.vrp.reading import Reading


def _with_shutdown(state: State, shut: Mapping[str, bool]) -> State:
    flipped = {
        name: interface._replace(shutdown=not interface.shutdown)
        for name, interface in state.interfaces.items()
        if shut.get(name, interface.shutdown) != interface.shutdown
    }
    return replace(state, interfaces={**state.interfaces, **flipped}) if flipped else state


def as_reopened(reading: Reading, standing: Standing) -> Reading:
    """What to plan from: the compiler would take ports that fabricc left shut for the user's choice."""
    return replace(reading, state=_with_shutdown(reading.state, dict.fromkeys(standing.shut, False)))


def reopening(site: Site, switch: Switch, reading: Reading, standing: Standing) -> tuple[Stage, ...]:
    if not standing.shut:
        return ()
    opened = as_reopened(reading, standing).state
    stages = undo(site, switch, reading, opened, reading.state, keep_low_latency=True)
    return tuple(replace(stage, purpose="reopen the ports left shut", needs=frozenset()) for stage in stages)


def _reboot(state: State) -> Stage:
    return Stage(
        "the reboot that is still due", (), state, state, frozenset({"reboot"}), save=True, reboot=True
    )


def _saving(stages: Sequence[Stage], state: State, standing: Standing) -> tuple[Stage, ...]:
    if not stages:
        purpose = "undrain" if standing.undrain_owed else "save what an earlier run left unsaved"
        return (Stage(purpose, (), state, state, save=True),) * (standing.unsaved or standing.undrain_owed)
    return (*(replace(stage, save=stage.reboot) for stage in stages[:-1]), replace(stages[-1], save=True))


def with_leftovers(
    site: Site, change: Change, reading: Reading, standing: Standing, reboot: bool = True
) -> Change:
    """Add what earlier runs left undone to a change that was planned from `as_reopened`."""
    if standing.settled or any(finding.severity == "error" for finding in change.findings):
        return change
    stages = [*reopening(site, change.switch, reading, standing)]
    if reboot and standing.reboot_owed and "reboot" not in change.needs:
        stages.append(_reboot(change.running))
    return replace(change, stages=_saving([*stages, *change.stages], change.running, standing))


def continued(run: Run, fresh: Change, reading: Reading, standing: Standing) -> Change | None:
    """The stages that the run had yet to send, if they still lead to where a fresh plan would."""
    switch, progress = fresh.switch, run.switches.get(fresh.switch.name)
    if not progress or progress.done is None:
        return None
    stages = list(run.stages(progress.batch, switch.name)[progress.done :])
    if stages and not applies(stages[0], reading.state):
        del stages[0]
    if not stages or not untouched(switch, stages[0], reading):
        return None
    end = with_thresholds(reading.state, reading.thresholds, fresh.wanted)
    for stage in stages:
        end = carry(stage.before, stage.after, end)
    if differences(switch.dialect, end, fresh.wanted):
        return None
    if standing.reboot_owed and not stages[0].reboot:
        stages.insert(0, _reboot(reading.state))
    return replace(fresh, stages=_saving(stages, reading.state, standing))


def strays_from(run: Run, change: Change) -> bool:
    """Whether a change touches a setting that the run's first, approved stages did not."""

    def touched(before: State, after: State) -> set[tuple[str, str | None]]:
        return {(each.label, each.port) for each in differences(change.switch.dialect, before, after)}

    approved = run.stages(1, change.switch.name) if change.switch.name in run.switches else ()
    allowed = {setting for stage in approved for setting in touched(stage.before, stage.after)}
    return not touched(change.running, change.wanted) <= allowed


def taking_back(
    site: Site, switch: Switch, reading: Reading, stages: Sequence[Stage], *, keep_low_latency: bool
) -> Change:
    """From what runs now to before these stages. What others have changed in other settings stays."""
    running = target = reading.state
    if wrong_box := tuple(refusals(switch, reading)):
        return Change(switch, running, running, findings=wrong_box)
    notes = []
    for stage in reversed(stages):
        if used := reading.lanes_in_use & (stage.after.lane_speeds.keys() - stage.before.lane_speeds.keys()):
            message = "the split stays, since joining the lanes would delete settings that are not fabricc's"
            where = tuple(Place(switch.name, port) for port in sorted(used))
            help = "to have whole ports again, remove those settings and roll the run back once more"
            notes.append(Finding("foreign-conflict", "warning", message, help, where))
        else:
            target = revert(target, stage.before, stage.after)
    # No run leaves a port shut or open by design, so that is never a thing to take back.
    target = _with_shutdown(target, {name: own.shutdown for name, own in running.interfaces.items()})
    back = undo(site, switch, reading, target, running, keep_low_latency=keep_low_latency)
    return Change(switch, running, back[-1].after if back else running, back, findings=tuple(notes))
