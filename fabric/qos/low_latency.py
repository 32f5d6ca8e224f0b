"""V200's low-latency fabric, which takes a reboot, and the dynamic ECN that comes with it.

The undo of both is unconfirmed: see docs/unconfirmed.md.
"""

from collections.abc import Iterator
from dataclasses import replace

from fabric.qos import ecn_limits
from fabric.qos.intent import SwitchPlan
from fabric.qos.setting import Edit, SwitchSetting, Turn, View, never, nothing, unchanged
from fabric.qos.state import State
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import Dialect

_VIEWS = (View("low-latency fabric", "low-latency-fabric"),)
_DYNAMIC_ECN = "qos dynamic-ecn-threshold enable"


def with_low_latency(state: State, on: bool) -> State:
    """It turns dynamic ECN on, which AI ECN excludes."""
    return replace(state, low_latency=on, dynamic_ecn_off=on and (state.dynamic_ecn_off or state.ai_ecn))


def _planned(state: State, plan: SwitchPlan) -> State:
    on = state.low_latency if plan.policy.low_latency is None else plan.policy.low_latency
    return with_low_latency(state, on) if plan.dialect.low_latency else state


def _removed(state: State, plan: SwitchPlan) -> State:
    return with_low_latency(state, False) if plan.policy.low_latency and not state.pfc_ports else state


def _edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    if new.low_latency and not old.low_latency:
        yield Edit(False, True, None, turn=Turn.FOLLOW, views=_VIEWS)
    elif old.low_latency and not new.low_latency:
        yield Edit(True, False, "undo low-latency fabric", turn=Turn.FOLLOW)


def _votes(port: RunningPort) -> Iterator[Vote]:
    if port.dialect.low_latency:
        yield Question("low_latency"), [Answer(low_latency=port.state.low_latency)]


LOW_LATENCY = SwitchSetting(
    fields=("State.low_latency",),
    label="low-latency fabric",
    key=("low_latency",),
    keep=None,
    stage="reboot",
    reads={
        "low-latency fabric": lambda state, lines: replace(
            state, low_latency=True, dynamic_ecn_off=f"undo {_DYNAMIC_ECN}" in lines
        )
    },
    block=(),
    planned=_planned,
    removed=_removed,
    edits=_edits,
    loses=never,  # it has an impact of its own
    reaches=never,
    limits=nothing,
    recover=_votes,
)


def _dynamic(state: State, plan: SwitchPlan) -> State:
    ecn = plan.policy.ecn
    return replace(state, dynamic_ecn_off=ecn.mode != "dynamic") if ecn and state.low_latency else state


def _dynamic_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    if new.low_latency and old.dynamic_ecn_off != new.dynamic_ecn_off:
        command = _DYNAMIC_ECN if new.dynamic_ecn else f"undo {_DYNAMIC_ECN}"
        yield Edit(old.dynamic_ecn, new.dynamic_ecn, command, turn=Turn.FOLLOW, views=_VIEWS)


DYNAMIC_ECN = SwitchSetting(
    fields=("State.dynamic_ecn_off",),
    label="dynamic ECN",
    key=("ecn",),
    keep="ecn",
    stage="ecn",
    reads={},  # its line stands in the block of `LOW_LATENCY`
    block=(f"(?:undo )?{_DYNAMIC_ECN}",),
    planned=_dynamic,
    removed=unchanged,
    edits=_dynamic_edits,
    loses=never,
    reaches=never,
    limits=ecn_limits.of_dynamic_ecn,
    recover=nothing,  # `AI_ECN` votes for the mode
)
