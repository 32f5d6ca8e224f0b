"""PFC deadlock detection and recovery, and the shutdown that V200 wants while they change."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from fabric.qos.intent import SwitchPlan, declared
from fabric.qos.limits import Problem, lacking, within
from fabric.qos.setting import Edit, Lines, PortSetting, SwitchSetting, Turn, View, never, nothing
from fabric.qos.state import DEFAULT, DEFAULT_TIMERS, DEFAULT_WATCHDOG, Interface, State, Timers, Watchdog
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import (
    DEADLOCK_INTERVALS_MS,
    DEADLOCK_TIMERS_MS,
    DETECT_TICKS,
    RECOVERY_TICKS,
    TURN_OFF_COUNTS,
    Dialect,
    deadlock_ticks,
)
from fabric.site.plan import Deadlock, Policy
from fabric.words import listed, span

Numbers = TypeVar("Numbers", Timers, Watchdog)

# By field: the words before the value, and the label.
_WATCHDOG = {
    "detect_ticks": ("deadlock-detect time", "the deadlock detection time in intervals"),
    "recovery_ticks": ("deadlock-recovery time", "the deadlock recovery time in intervals"),
    "turn_off": ("turn-off threshold", "the turn-off threshold"),
    "error_down": ("error-down threshold", "the error-down threshold"),
}
_TIMERS = {
    "interval_ms": ("dcb pfc deadlock-detect interval", "the deadlock interval in ms"),
    "detect_ms": ("dcb pfc deadlock-detect timer", "the deadlock detection time in ms"),
    "recovery_ms": ("dcb pfc deadlock-recovery timer", "the deadlock recovery time in ms"),
}
_FIELDS = {words: name for name, (words, _) in (_WATCHDOG | _TIMERS).items()}
_WATCHDOG_VALUE = rf"({'|'.join(words for words, _ in _WATCHDOG.values())}) (\d{{1,9}})"
PRIORITY_LINE = re.compile(rf"priority ([0-7])(?: {_WATCHDOG_VALUE})+")
TIMER_LINE = rf"({'|'.join(words for words, _ in _TIMERS.values())}) (\d{{1,9}})"


def profile_view(name: str) -> tuple[View]:
    return (View("dcb pfc" if name == DEFAULT else f"dcb pfc {name}", f"dcb-pfc-{name}"),)


def of_profile(name: str) -> str:
    return "" if name == DEFAULT else f" in profile `{name}`"


def read_watchdog(watchdog: Watchdog, line: str) -> Watchdog:
    return watchdog._replace(
        **{_FIELDS[words]: int(value) for words, value in re.findall(_WATCHDOG_VALUE, line)}
    )


def read_timer(state: State, _: Lines, words: str, value: str) -> State:
    return replace(state, timers=state.timers._replace(**{_FIELDS[words]: int(value)}))


def _detecting(state: State, plan: SwitchPlan) -> State:
    if not plan.policy.lossless or not (deadlock := plan.policy.pfc.deadlock):
        return _default_timers(state, plan)
    name = plan.binding.profile
    if not (profile := state.profiles.get(name)):
        return state
    known = {} if plan.first_time else plan.running.profiles.get(name, {})
    times = {state.deadlock_ms(own, plan.dialect) for own in profile.values()}
    ticks = deadlock_ticks(deadlock.detect_ms, deadlock.recovery_ms)
    timers, watchdog = Timers(), Watchdog(turn_off=deadlock.turn_off_after)
    if profile.keys() <= known.keys() and times == {(deadlock.detect_ms, deadlock.recovery_ms)}:
        pass  # the times are right, perhaps with another interval
    elif plan.dialect.deadlock_in_ticks and ticks:
        timers, watchdog = Timers(ticks[0]), Watchdog(ticks[1], ticks[2], deadlock.turn_off_after)
    else:
        timers = Timers(None, deadlock.detect_ms, deadlock.recovery_ms)
    priorities = {
        queue: _stored(watchdog, old, DEFAULT_WATCHDOG, queue not in known) for queue, old in profile.items()
    }
    return replace(
        state.with_profile(name, priorities),
        timers=_stored(timers, state.timers, DEFAULT_TIMERS, plan.first_time),
    )


def _stored(wanted: Numbers, old: Numbers, defaults: Numbers, first_time: bool) -> Numbers:
    return type(wanted)._make(
        was if value is None else declared(value, was, default, first_time)
        for value, was, default in zip(wanted, old, defaults, strict=True)
    )


def _default_timers(state: State, plan: SwitchPlan) -> State:
    return replace(state, timers=Timers()) if plan.policy.pfc.deadlock and not state.pfc_ports else state


def resets(old: State, new: State) -> Iterator[Edit]:
    """A priority cannot go while it has settings, and the default one may go as soon as another is named."""
    for name in old.profiles.keys() & new.profiles.keys():
        for queue in sorted(old.profiles[name].keys() - new.profiles[name].keys()):
            for field, was, _ in _to_write(old.profiles[name][queue], Watchdog(), DEFAULT_WATCHDOG):
                words, label = _WATCHDOG[field]
                undo = words.removesuffix(" time") if words.endswith(" time") else f"{words} {was}"
                label += f" of priority {queue}{of_profile(name)}"
                yield Edit(was, None, f"undo priority {queue} {undo}", label, views=profile_view(name))


def _detection_edits(dialect: Dialect, old: State, new: State) -> Iterator[Edit]:
    yield from resets(old, new)
    for name, profile in new.profiles.items():
        for queue, watchdog in profile.items():
            had = old.profiles.get(name, {}).get(queue, Watchdog())
            for field, was, value in _to_write(had, watchdog, DEFAULT_WATCHDOG):
                words, label = _WATCHDOG[field]
                label += f" of priority {queue}{of_profile(name)}"
                yield Edit(
                    was, value, f"priority {queue} {words} {value}", label, Turn.FOLLOW, profile_view(name)
                )
    for field, was, value in _to_write(old.timers, new.timers, DEFAULT_TIMERS):
        words, label = _TIMERS[field]
        views = profile_view(DEFAULT) if dialect.interval_in_profile else ()
        yield Edit(was, value, f"{words} {value}", label, Turn.LAST, views)


def _to_write(old: Numbers, new: Numbers, defaults: Numbers) -> Iterator[tuple[str, int | None, int | None]]:
    """A default is restored by writing it: that form is known in every dialect, unlike the undo."""
    for name, was, value, default in zip(new._fields, old, new, defaults, strict=True):
        if was != value and (value is not None or was != default):
            yield name, default if was is None else was, default if value is None else value


def _in_force(state: State, interface: Interface) -> list[object]:
    return [(own.in_force(), state.timers.in_force()) for own in state.lossless(interface).values()]


def _detection_limits(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    if deadlock := policy.pfc.deadlock:
        yield from (problem._replace(code="deadlock-timers") for problem in _times(deadlock, dialect))
        yield from within(("pfc", "deadlock", "turn_off_after"), deadlock.turn_off_after, TURN_OFF_COUNTS)


def _times(deadlock: Deadlock, dialect: Dialect) -> Iterator[Problem]:
    path = ("pfc", "deadlock")
    if not dialect.deadlock_in_ticks:
        yield from within((*path, "detect_ms"), deadlock.detect_ms, DEADLOCK_TIMERS_MS, dialect)
        yield from within((*path, "recovery_ms"), deadlock.recovery_ms, DEADLOCK_TIMERS_MS, dialect)
    elif not deadlock_ticks(deadlock.detect_ms, deadlock.recovery_ms):
        detect, recovery = min(
            ((ms * d, ms * r) for ms in DEADLOCK_INTERVALS_MS for d in DETECT_TICKS for r in RECOVERY_TICKS),
            key=lambda times: abs(times[0] - deadlock.detect_ms) + abs(times[1] - deadlock.recovery_ms),
        )
        yield Problem(
            (*path, "recovery_ms" if deadlock_ticks(deadlock.detect_ms, 0) else "detect_ms"),
            f"no interval gives {deadlock.detect_ms} ms to detect and {deadlock.recovery_ms} ms to recover",
            f"detection is {span(DETECT_TICKS)} and recovery {span(RECOVERY_TICKS)} ticks of one interval, "
            f"out of {listed(DEADLOCK_INTERVALS_MS)} ms; the nearest is "
            f"`detect_ms: {detect}, recovery_ms: {recovery}`",
        )


def _detection_votes(port: RunningPort) -> Iterable[Vote]:
    state = port.state
    found = {(*state.deadlock_ms(own, port.dialect), own.in_force()[2]) for own in state.priorities.values()}
    agreed = dict(zip(Deadlock.model_fields, found.pop(), strict=True)) if len(found) == 1 else None
    return [(Question("deadlock"), [Answer(pfc={"deadlock": agreed})])]


DETECTION = SwitchSetting(
    fields=("State.priorities", "State.named_priorities", "State.timers"),
    label="deadlock detection",
    key=("pfc", "deadlock"),
    keep="pfc.deadlock",
    stage="deadlock",
    reads={TIMER_LINE: read_timer},
    block=(PRIORITY_LINE.pattern,),
    planned=_detecting,
    removed=_default_timers,
    edits=_detection_edits,
    loses=never,
    reaches=lambda port: _in_force(port.before, port.old) != _in_force(port.after, port.new),
    limits=_detection_limits,
    recover=_detection_votes,
)


def _recovering(state: State, plan: SwitchPlan) -> State:
    if not plan.policy.lossless or not plan.intent.recovery:
        return _default_recovery(state, plan)
    for slot in plan.slots:
        if way := declared(
            plan.intent.recovery, state.recovery.get(slot), plan.dialect.recovery, plan.first_time
        ):
            state = state.put("recovery", slot, way)
    return state


def _default_recovery(state: State, plan: SwitchPlan) -> State:
    return replace(state, recovery={}) if plan.intent.recovery and not state.pfc_ports else state


def _recovery_edits(dialect: Dialect, old: State, new: State) -> Iterator[Edit]:
    line = "dcb pfc deadlock recovery-behavior {} slot {}"
    for slot in sorted({*old.recovery, *new.recovery}):
        was, way = old.recovery.get(slot, dialect.recovery), new.recovery.get(slot, dialect.recovery)
        label = f"the recovery behaviour of slot {slot}"
        if slot in new.recovery and old.recovery.get(slot) != way:
            yield Edit(was, way, line.format(way, slot), label, Turn.FOLLOW)
        elif was != way:
            yield Edit(was, way, f"undo {line.format(was, slot)}", label, Turn.FOLLOW)


def _recovery_limits(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    if policy.pfc.recovery != "auto" and dialect.recovery is None:
        yield lacking(("pfc", "recovery"), dialect, "use `auto`")


def _recovery_votes(port: RunningPort) -> Iterator[Vote]:
    if way := port.state.recovery.get(port.managed[0].slot, port.dialect.recovery):
        yield Question("recovery", by_dialect=True), [Answer(pfc={"recovery": way})]


RECOVERY = SwitchSetting(
    fields=("State.recovery",),
    label="the recovery behaviour",
    key=("pfc", "recovery"),
    keep="pfc.deadlock",
    stage="deadlock",
    reads={
        r"dcb pfc deadlock recovery-behavior (forwarding|discard) slot (\d{1,3})": (
            lambda state, _, way, slot: state.put("recovery", int(slot), way)
        )
    },
    block=(),
    planned=_recovering,
    removed=_default_recovery,
    edits=_recovery_edits,
    loses=never,
    reaches=never,
    limits=_recovery_limits,
    recover=_recovery_votes,
)


def is_tuned(state: State) -> bool:
    watchdogs = {own.in_force() for profile in state.profiles.values() for own in profile.values()}
    return state.timers.in_force() != Timers().in_force() or bool(watchdogs - {Watchdog().in_force()})


def needs_shutdown(dialect: Dialect, old: State, new: State) -> bool:
    return dialect.deadlock_needs_shutdown and any(_detection_edits(dialect, old, new))


def _shutdown_edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    if old.shutdown != new.shutdown:
        yield Edit(old.shutdown, new.shutdown, "shutdown" if new.shutdown else "undo shutdown")


SHUTDOWN = PortSetting(
    fields=("Interface.shutdown",),
    label="shutdown",
    key=(),
    keep=None,
    stage="shutdown",
    reads={"shutdown": lambda port: port._replace(shutdown=True)},
    declared=never,  # only a change shuts a port, and opens it again
    planned=lambda port, _: port,
    edits=_shutdown_edits,
    excluded_by=(),
    loses=never,  # it has an impact of its own
    limits=nothing,
    recover=nothing,
)
