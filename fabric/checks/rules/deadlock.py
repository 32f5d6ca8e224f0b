"""Deadlock detection, recovery and prevention."""

from collections.abc import Iterator
from typing import NamedTuple

from fabric.checks.rules.survey import FabricView, Result, SwitchView
from fabric.findings import Finding, NotEvaluated, Place
from fabric.qos.limits import Problem
from fabric.qos.state import DEFAULT_TIMERS, DEFAULT_WATCHDOG, UplinkGroup, Watchdog
from fabric.site.dialects import DEADLOCK_INTERVALS_MS, DEADLOCK_TIMERS_MS, DETECT_TICKS, RECOVERY_TICKS
from fabric.site.model import Switch
from fabric.words import counted

WINDOW_MS = 20_000
_PREVENTION = "deadlock-prevention-incomplete"


class _Times(NamedTuple):
    detect_ms: int
    recovery_ms: int
    turn_off: int
    legal: bool


def switch_rules(view: SwitchView) -> Iterator[Problem]:
    dogs = {dog for kind in view.kinds for dog in view.state.lossless(kind.interface).values()}
    for times in sorted({_times(view, dog) for dog in dogs}):
        yield from _timers(view, times)


def _times(view: SwitchView, dog: Watchdog) -> _Times:
    interval, detect_ms, recovery_ms = (
        (default if value is None else value) or 0
        for value, default in zip(view.state.timers, DEFAULT_TIMERS, strict=True)
    )
    detect, recovery, turn_off, _ = (
        (default if value is None else value) or 0
        for value, default in zip(dog, DEFAULT_WATCHDOG, strict=True)
    )
    if not view.model.dialect.deadlock_in_ticks:
        legal = detect_ms in DEADLOCK_TIMERS_MS and recovery_ms in DEADLOCK_TIMERS_MS
        return _Times(detect_ms, recovery_ms, turn_off, legal)
    legal = interval in DEADLOCK_INTERVALS_MS and detect in DETECT_TICKS and recovery in RECOVERY_TICKS
    return _Times(interval * detect, interval * recovery, turn_off, legal)


def _timers(view: SwitchView, times: _Times) -> Iterator[Problem]:
    def doubtful(key: str, message: str, help: str) -> Problem:
        return Problem(view.path("pfc", "deadlock", key), message, help, "deadlock-timers", "warning")

    detect, recovery, turn_off, legal = times
    usual = "100 ms for detection and for recovery suits most fabrics"
    if not legal:
        message = f"{detect} ms to detect and {recovery} ms to recover are not legal tick counts or timers"
        confirmed = view.model.dialect.limits_confirmed
        yield doubtful("detect_ms", message, usual)._replace(severity="error" if confirmed else "warning")
    if detect < 100:
        yield doubtful("detect_ms", f"at {detect} ms, ordinary congestion can pass for a deadlock", usual)
    elif detect > 1000:
        yield doubtful("detect_ms", f"a deadlock stalls the queue for {detect} ms before it is seen", usual)
    total_ms = turn_off * (detect + recovery)
    sum_text = f"{turn_off} x ({detect} + {recovery} ms) = {total_ms / 1000:g} s"
    if not recovery:
        yield doubtful("recovery_ms", "a recovery time of 0 means that a deadlock is never broken", usual)
    elif total_ms > WINDOW_MS:
        yield doubtful(
            "turn_off_after",
            f"the turn-off threshold cannot be reached: {sum_text}, and deadlocks are counted over 20 s",
            f"set `turn_off_after` to {WINDOW_MS // (detect + recovery)} or less",
        )
    else:
        declared = view.applied.policy.pfc.deadlock is not None
        yield Problem(
            view.path("pfc", "deadlock", "turn_off_after") if declared else (),
            f"{'by default, ' if view.planned and not declared else ''}"
            f"a lasting deadlock turns PFC off on its port after {sum_text}",
            "the port then stays lossy until PFC is enabled again: watch for `pfc-auto-disabled`",
            "deadlock-turn-off",
            "info",
        )


def recovery(survey: FabricView) -> Iterator[Result]:
    if any(dialect.demands_discard for dialect in survey.site.dialects):
        yield from survey.on_switches(_recovery)


def _recovery(view: SwitchView) -> Iterator[Problem]:
    default, code = view.model.dialect.recovery, "recovery-action-mixed"
    slots = {port.slot for port, kind in view.ports.items() if kind.lossless}
    if slots and default is None:
        yield Problem(
            (),
            "with V300-A in the fabric every switch must discard during deadlock recovery, "
            "and V200 has no known command for that",
            "ask the vendor what these switches do, then waive this code",
            code,
            "warning",
        )
    elif any(view.state.recovery.get(slot, default) == "forwarding" for slot in slots):
        yield Problem(
            view.path("pfc", "recovery"),
            "packets are forwarded during deadlock recovery, but with V300-A in the fabric all must discard",
            "leave `pfc.recovery` at `auto`, which sets `discard`",
            code,
        )


def prevention(survey: FabricView) -> Iterator[Result]:
    for view in survey.views:
        for switch in view.switches:
            for name, group in view.state.uplink_groups.items():
                yield from _uplink_group(survey, switch, name, group)


def _uplink_group(survey: FabricView, switch: Switch, name: str, group: UplinkGroup) -> Iterator[Result]:
    def incomplete(message: str, help: str, *where: Place) -> Finding:
        return Finding(_PREVENTION, "error", f"uplink group `{name}` {message}", help, where)

    view, here = survey.by_host[switch.name], Place(switch.name)
    state, policy = view.state, view.applied.policy
    if len(group.adjustments) > 2:
        yield incomplete(f"has {counted(len(group.adjustments), '`adjust` rule')}", "keep at most 2", here)
    protected = {dscp for traffic in policy.classes.values() if traffic.lossless for dscp in traffic.dscp}
    for original, priority, _ in group.adjustments:
        if original in protected and priority not in view.lossless:
            message = f"uplink group `{name}` moves bouncing DSCP {original} to lossy queue {priority}"
            help = "such packets can be dropped: to keep them, enable PFC for that priority"
            yield Finding(_PREVENTION, "info", message, help, (here,))
    queues = {dscp: traffic.priority for traffic in policy.classes.values() for dscp in traffic.dscp}
    marked = all(traffic.dscp for traffic in policy.classes.values() if traffic.lossless)
    moves = any(was in protected and queues[was] != to for was, to, _ in group.adjustments)
    if protected and marked and not moves:
        message = f"uplink group `{name}` moves no lossless DSCP to another queue, so it prevents nothing"
        help = "rewrite the DSCP of a lossless class, to another priority"
        yield Finding(_PREVENTION, "warning", message, help, (here,))
    if bridged := tuple(Place(switch.name, port) for port in group.members if view.defeats_prevention(port)):
        needs = f"on {switch.dialect.name}, deadlock prevention acts only on routed ports"
        if view.planned:
            yield NotEvaluated(_PREVENTION, f"{needs}, and these are not listed as `routed`", bridged)
        else:
            help = "put the addresses on the ports or their trunks, not on a VLANIF or a sub-interface"
            yield Finding(_PREVENTION, "warning", f"{needs}, and these uplinks are not", help, bridged)
    if not (above := survey.site.uplinks(switch.name)):
        yield NotEvaluated(_PREVENTION, "the cabling gives no uplinks to compare the group with", (here,))
    members = {member for each in state.uplink_groups.values() for member in each.members}
    missing = [
        Place(switch.name, port)
        for port in above
        if port not in members
        and (port not in state.interfaces or state.interfaces[port].trunk not in members)
    ]
    if missing and switch.dialect.groups_all_uplinks:
        yield incomplete("misses an uplink, where a bounce stays in its queue", "add every uplink", *missing)
    for peer in above.values():
        kind = survey.at(peer)
        lanes = kind and kind.lanes
        for _, priority, dscp in group.adjustments:
            if lanes and dscp < len(lanes) and lanes[dscp].queue != priority:
                yield incomplete(
                    f"moves traffic to DSCP {dscp} and priority {priority}, "
                    f"but the next switch puts that DSCP in queue {lanes[dscp].queue}",
                    f"map DSCP {dscp} to queue {priority} there",
                    peer,
                )
