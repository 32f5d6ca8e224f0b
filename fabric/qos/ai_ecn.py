"""AI ECN: the switch chooses the marking thresholds of its lossless queues."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fabric.qos import ecn_limits
from fabric.qos.intent import SwitchPlan
from fabric.qos.setting import Edit, Lines, SwitchSetting, Turn, View, never
from fabric.qos.spelling import listed
from fabric.qos.state import State
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import Dialect

_VIEWS = (View("ai-service", "ai-service"), View("ai-ecn", "ai-service-ai-ecn"))
_ASSIGNED = r"assign queue ([0-7])(?: model (\w+))?"
_BEARS_ON_LOSSLESS = re.compile(r"flex-buffer enable|assign queue [0-7] adjust mice-flow .*")


def _read(state: State, lines: Lines) -> State:
    for line in lines:
        if found := re.fullmatch(_ASSIGNED, line):
            state = state.put("ai_queues", int(found[1]), found[2] or "")
        elif line not in ("ai-ecn", "ai-ecn enable"):
            state = replace(state, ai_service_shared=True)
    foreign = (*state.foreign, *filter(_BEARS_ON_LOSSLESS.fullmatch, lines))
    return replace(state, ai_service=True, ai_ecn="ai-ecn enable" in lines, foreign=foreign)


def _planned(state: State, plan: SwitchPlan) -> State:
    policy = plan.policy
    if not policy.ecn:
        return state
    if policy.ecn.mode != "ai" or not policy.lossless:
        return _off(state)
    queues = {
        queue: "" if model == "default" else model or state.ai_queues.get(queue, "")
        for queue, model in (policy.ai_queues if plan.dialect.ai_ecn_queues else {}).items()
    }
    return replace(state, ai_service=True, ai_ecn=True, ai_queues=queues)


def _off(state: State) -> State:
    if not state.ai_ecn and not state.ai_queues:
        return state
    return replace(state, ai_service=state.ai_service_shared, ai_ecn=False, ai_queues={})


def _edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    def assigned(command: str, turn: Turn) -> Edit:
        was, now = (
            listed(f"{n} {model}".strip() for n, model in sorted(own.ai_queues.items())) for own in (old, new)
        )
        return Edit(was, now, command, "the list of AI ECN queues", turn, _VIEWS)

    if old.ai_ecn and not new.ai_ecn:
        yield Edit(True, False, "undo ai-ecn enable", turn=Turn.RESERVE, views=_VIEWS)
    for queue, _model in sorted(old.ai_queues.items() - new.ai_queues.items()):
        yield assigned(f"undo assign queue {queue}", Turn.RESERVE)
    if old.ai_service and not new.ai_service and not old.ai_service_shared:
        yield Edit(old.ai_ecn, new.ai_ecn, "undo ai-service", turn=Turn.RESERVE)
    for queue, model in sorted(new.ai_queues.items() - old.ai_queues.items()):
        yield assigned(f"assign queue {queue}" + (f" model {model}" if model else ""), Turn.FOLLOW)
    if new.ai_ecn and not old.ai_ecn:
        yield Edit(False, True, "ai-ecn enable", turn=Turn.FOLLOW, views=_VIEWS)


def _votes(port: RunningPort) -> Iterator[Vote]:
    """The modes exclude each other, so this one vote is for all of them."""
    state = port.state
    marks = any(
        state.interfaces[name].queues[queue].ecn for name in port.managed for queue in state.priorities
    )
    mode = "ai" if state.ai_ecn else "dynamic" if state.dynamic_ecn else "static" if marks else "none"
    yield Question("mode", by_dialect=True), [Answer(ecn={"mode": mode})]
    for queue, model in state.ai_queues.items():
        yield Question("model", queue, by_dialect=True), [Answer(ai_model=model or None)]


AI_ECN = SwitchSetting(
    fields=("State.ai_service", "State.ai_ecn", "State.ai_queues"),
    label="AI ECN",
    key=("ecn",),
    keep="ecn",
    stage="ecn",
    reads={"ai-service": _read},
    block=(_ASSIGNED, "ai-ecn", "ai-ecn enable"),
    planned=_planned,
    removed=lambda state, plan: _off(state) if plan.policy.ecn and not state.pfc_ports else state,
    edits=_edits,
    loses=never,
    reaches=never,
    limits=ecn_limits.of_ai_ecn,
    recover=_votes,
)
