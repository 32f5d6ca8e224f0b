"""PFC deadlock prevention: a flow that enters and leaves by uplinks is moved to another queue and DSCP."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fabric.qos.classification import lanes_of
from fabric.qos.intent import SwitchPlan
from fabric.qos.limits import Problem, lacking, within
from fabric.qos.setting import Edit, Lines, PortChange, SwitchSetting, Turn, View, never
from fabric.qos.spelling import listed, ports_in
from fabric.qos.state import State, UplinkGroup
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import DSCPS, QUEUES, Dialect
from fabric.site.plan import Policy, Rewrite
from fabric.site.ports import port_ranges

MOST_MEMBERS = 96
_NEW_NAME = "fabricc"
_KEY = ("pfc", "deadlock_prevention")
_RULE = r"adjust original-dscp (\d\d?) to priority ([0-7]) dscp (\d\d?)"


def _read(state: State, lines: Lines, name: str) -> State:
    text = "\n".join(lines)
    rules = tuple((int(was), int(priority), int(dscp)) for was, priority, dscp in re.findall(_RULE, text))
    return state.put(
        "uplink_groups", name, UplinkGroup((*ports_in(lines), *re.findall(r"Eth-Trunk\d+", text)), rules)
    )


def _planned(state: State, plan: SwitchPlan) -> State:
    """A switch holds one group, so one that is there keeps its name; without cabling, its members too."""
    if not (rewrites := plan.policy.pfc.deadlock_prevention):
        return _removed(state, plan)
    name, group = next(iter(state.uplink_groups.items()), (_NEW_NAME, UplinkGroup()))
    rules = tuple((each.dscp, each.to_priority, each.to_dscp) for each in rewrites)
    members = plan.intent.uplinks or group.members
    group = UplinkGroup(members, group.adjustments if set(rules) == set(group.adjustments) else rules)
    return state.put("uplink_groups", name, group) if members else state


def _removed(state: State, plan: SwitchPlan) -> State:
    return state if plan.policy.pfc.deadlock_prevention is None else replace(state, uplink_groups={})


def _edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for name in sorted(old.uplink_groups.keys() - new.uplink_groups.keys()):
        yield Edit(
            "present", "absent", f"undo dcb pfc uplink group {name}", f"uplink group `{name}`", Turn.RESERVE
        )
    for name, group in new.uplink_groups.items():
        views = (View(f"dcb pfc uplink group {name}", f"dcb-pfc-uplink-group-{name}"),)
        was = old.uplink_groups.get(name, UplinkGroup())
        if name not in old.uplink_groups:
            yield Edit("absent", "present", None, f"uplink group `{name}`", views=views)
        # With only some uplinks as members, V300-A rewrites normal traffic: so members come before rules.
        ports = listed(port_ranges(was.members)), listed(port_ranges(group.members))
        for command in _changes(
            *([f"group-member interface {port}" for port in own.members] for own in (was, group))
        ):
            yield Edit(*ports, command, f"the membership of uplink group `{name}`", views=views)
        had, rules = (sorted(map(_spelt, own.adjustments)) for own in (was, group))
        for command in _changes(had, rules):
            yield Edit(", ".join(had) or "none", ", ".join(rules) or "none", command, views=views)


def _changes(old: list[str], new: list[str]) -> list[str]:
    """A rule does not replace another, so the old lines go first."""
    return [f"undo {line}" for line in old if line not in new] + [line for line in new if line not in old]


def _spelt(rule: tuple[int, int, int]) -> str:
    return "adjust original-dscp {} to priority {} dscp {}".format(*rule)


def _moves_flows(port: PortChange) -> bool:
    return bool(port.protected) and any(_edits(port.dialect, port.before, port.after))


def _limits(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    if not (rewrites := policy.pfc.deadlock_prevention):
        return
    if not dialect.deadlock_prevention:
        yield lacking(_KEY, dialect)
    values = zip(*((each.dscp, each.to_priority, each.to_dscp) for each in rewrites), strict=True)
    if len(rewrites) > 2 or any(len(set(column)) < len(rewrites) for column in values):
        message = "a switch takes at most two rewrites, which differ in `dscp`, `to_priority` and `to_dscp`"
        yield Problem(_KEY, message, "remove or change one")
    for index, each in enumerate(rewrites):
        for key, legal in (("dscp", DSCPS), ("to_priority", QUEUES), ("to_dscp", DSCPS)):
            yield from within((*_KEY, index, key), getattr(each, key), legal)
        if each.to_dscp in DSCPS and (queue := lanes_of(policy)[each.to_dscp].queue) != each.to_priority:
            yield Problem(
                (*_KEY, index, "to_dscp"),
                f"the next switch puts DSCP {each.to_dscp} in queue {queue}, not in {each.to_priority}",
                f"give a class of priority {each.to_priority} that DSCP",
                "deadlock-prevention-incomplete",
            )


def _votes(port: RunningPort) -> Iterator[Vote]:
    """Only switches that have a group vote: the top tier never has one."""
    for group in port.state.uplink_groups.values():
        rewrites = [dict(zip(Rewrite.model_fields, rule, strict=True)) for rule in sorted(group.adjustments)]
        answer = Answer(pfc={"deadlock_prevention": rewrites or None})
        yield Question("prevention", by_dialect=True), [answer]


PREVENTION = SwitchSetting(
    fields=("State.uplink_groups",),
    label="deadlock prevention",
    key=_KEY,
    keep="pfc.deadlock",
    stage="deadlock",
    reads={r"dcb pfc uplink group (\S+)": _read},
    block=(_RULE, r"group-member interface .+"),
    planned=_planned,
    removed=_removed,
    edits=_edits,
    loses=_moves_flows,
    reaches=never,
    limits=_limits,
    recover=_votes,
)
