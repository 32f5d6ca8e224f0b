"""Splitting a port into lanes. The switch deletes the port and its settings, so it must be unused."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fabric.qos.setting import Edit, Lines, SwitchSetting, Turn, never, nothing, unchanged
from fabric.qos.spelling import ports_in
from fabric.qos.state import Interface, State
from fabric.site.dialects import Dialect
from fabric.site.ports import Port, port_runs, sort_ports

_RANGES_A_LINE = 12  # of 24 items


def _read(state: State, _: Lines, ports: str, gbps: str) -> State:
    return replace(
        state, lane_speeds={**state.lane_speeds, **dict.fromkeys(ports_in([ports], ""), int(gbps))}
    )


def resplit(state: State, lane_speeds: Mapping[str, int]) -> State:
    """With these ports split and no others, and with the interfaces that come and go by that."""
    if lane_speeds == state.lane_speeds:
        return state
    coming: list[str] = []
    going: set[str] = set()
    for port in map(Port, lane_speeds.keys() - state.lane_speeds.keys()):
        coming += (Port(f"{port}:{lane + 1}") for lane in range(port.gbps // lane_speeds[port]))
        going.add(port)
    for port in map(Port, state.lane_speeds.keys() - lane_speeds.keys()):
        coming.append(port)
        going.update(name for name in state.interfaces if name.startswith(f"{port}:"))
    ports = sort_ports({name for name in (*state.interfaces, *coming) if isinstance(name, Port)})
    names = dict.fromkeys(name for name in (*ports, *state.interfaces) if name not in going)
    return replace(
        state,
        lane_speeds=lane_speeds,
        interfaces={name: state.interfaces.get(name, Interface()) for name in names},
        port_groups={name: sort_ports(set(own) - going) for name, own in state.port_groups.items()},
        uplink_groups={
            name: own._replace(members=tuple(port for port in own.members if port not in going))
            for name, own in state.uplink_groups.items()
        },
    )


def _edits(dialect: Dialect, old: State, new: State) -> Iterator[Edit]:
    edit = None
    for undo, splits, others in (
        ("undo ", old.lane_speeds, new.lane_speeds),
        ("", new.lane_speeds, old.lane_speeds),
    ):
        by_type: dict[str, list[Port]] = {}
        for port in sort_ports(map(Port, splits.keys() - others.keys())):
            by_type.setdefault(f"{port.gbps // splits[port]}*{splits[port]}GE", []).append(port)
        for kind, ports in by_type.items():
            runs = [first if first == last else f"{first} to {last}" for first, last in port_runs(ports)]
            for start in range(0, len(runs), _RANGES_A_LINE):
                which = " ".join(runs[start : start + _RANGES_A_LINE])
                command = f"{undo}port split dimension interface {which} split-type {kind}"
                was, now = (kind, None) if undo else (None, kind)
                edit = Edit(
                    was, now, command, f"the split of {which}", Turn.BIND
                )  # after groups let go of it
                yield edit
    if edit and dialect.split_needs_refresh:
        yield edit._replace(command="port split refresh")


BREAKOUT = SwitchSetting(
    fields=("State.lane_speeds",),
    label="breakout",
    key=(),  # it is the host's
    keep=None,
    stage="breakout",
    reads={r"port split dimension interface (.+) split-type \d\*(\d{1,4})GE": _read},
    block=(),
    planned=lambda state, plan: resplit(state, {**dict(plan.intent.breakout), **state.lane_speeds}),
    removed=unchanged,  # joining lanes would delete their other settings too
    edits=_edits,
    loses=never,  # a lane that goes takes its PFC with it, which `pfc.BINDING` judges
    reaches=never,
    limits=nothing,
    recover=nothing,  # `import` gives it with the host
)
