"""The switch's name, and the port group through which equal ports get their lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from fabric.qos.intent import SwitchPlan
from fabric.qos.setting import Edit, SwitchSetting, Turn, View, never, nothing, unchanged
from fabric.qos.spelling import listed, ports_in
from fabric.qos.state import State
from fabric.qos.votes import Answer, Question
from fabric.site.dialects import Dialect
from fabric.site.plan import Policy
from fabric.site.ports import Port, port_ranges, port_runs, sort_ports

MOST_MEMBERS = 512
RANGES_A_LINE = 10


def _rename(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    if old.sysname != new.sysname:
        yield Edit(old.sysname, new.sysname, f"sysname {new.sysname}", turn=Turn.RESERVE)


SYSNAME = SwitchSetting(
    fields=("State.sysname",),
    label="the switch's name",
    key=(),  # it is the host's
    keep=None,
    stage="name",
    reads={r"sysname (.+)": lambda state, _, name: replace(state, sysname=name)},
    block=(),
    planned=unchanged,  # `resolve` names the switch last, so that equal switches share all other work
    removed=unchanged,
    edits=_rename,
    loses=never,
    reaches=never,
    limits=nothing,
    recover=nothing,
)


def group_view(name: str) -> View:
    return View(f"port-group {name}", f"port-group-{name}")


def stray_members(running: State, policy: Policy, managed: Iterable[Port]) -> tuple[Port, ...]:
    """Members of fabricc's port group that the inventory does not list."""
    group = running.port_group(policy.names.port_group) if policy.names.port_group else None
    return sort_ports(set(running.port_groups[group]).difference(managed)) if group else ()


def _with_members(state: State, plan: SwitchPlan, managed: tuple[Port, ...]) -> State:
    planned = plan.policy.names.port_group
    strays = () if plan.prune else stray_members(state, plan.policy, plan.intent.ports)
    members = sort_ports({*strays, *managed})
    if not planned or len(members) > MOST_MEMBERS:
        return state
    name = state.port_group(planned) or planned
    groups = {**state.port_groups, name: members}
    return replace(state, port_groups={key: ports for key, ports in groups.items() if ports or key != name})


def _group_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for name, members in new.port_groups.items():
        if (was := old.port_groups.get(name)) != members:
            shown = None if was is None else listed(port_ranges(was)), listed(port_ranges(members))
            leaving, joining = set(was or ()) - set(members), set(members) - set(was or ())
            for command in (None, *_member_lines("undo ", leaving), *_member_lines("", joining)):
                yield Edit(*shown, command, f"port group `{name}`", Turn.RESERVE, (group_view(name),))
    for name in sorted(old.port_groups.keys() - new.port_groups.keys()):
        yield Edit("present", "absent", f"undo port-group {name}", f"port group `{name}`", Turn.DELETE)


def _member_lines(undo: str, ports: Iterable[Port]) -> Iterator[str]:
    runs = [first if first == last else f"{first} to {last}" for first, last in port_runs(ports)]
    for start in range(0, len(runs), RANGES_A_LINE):
        yield f"{undo}group-member {listed(runs[start : start + RANGES_A_LINE])}"


PORT_GROUP = SwitchSetting(
    fields=("State.port_groups",),
    label="the port group",
    key=("names", "port_group"),
    keep=None,
    stage="port group",
    reads={r"port-group (\S+)": lambda state, lines, name: state.put("port_groups", name, ports_in(lines))},
    block=(r"group-member .+",),
    planned=lambda state, plan: _with_members(state, plan, plan.intent.ports),
    removed=lambda state, plan: _with_members(state, plan, ()),
    edits=_group_edits,
    loses=never,
    reaches=never,
    limits=nothing,
    recover=lambda port: [(Question("group"), [Answer(names={"port_group": port.group})])],
)
