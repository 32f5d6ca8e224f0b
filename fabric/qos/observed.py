"""The parts of `State` that fabricc reads, to judge and to work around, and never changes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter

from fabric.qos.setting import Lines
from fabric.qos.spelling import ports_in
from fabric.qos.state import Interface, State, UplinkGroup

FIELDS = (
    *("Interface.routed", "Interface.trunk", "Interface.stacking", "Interface.max_frame", "Interface.ip_mtu"),
    *("State.named_priorities", "State.ai_service_shared", "State.pfc_disabled", "State.uplink_groups"),
    *("State.lane_speeds", "State.foreign", "Interface.foreign", "Domain.foreign", "DropProfile.foreign"),
)
PORT_READS: Mapping[str, Callable[..., Interface]] = {
    "undo portswitch": lambda port: port._replace(routed=True),
    **dict.fromkeys((r"stack-port \S+", "port mode stack"), lambda port: port._replace(stacking=True)),
    r"eth-trunk (\d{1,9})(?: .*)?": lambda port, number: port._replace(trunk=f"Eth-Trunk{int(number)}"),
    r"jumboframe enable (\d{1,9})(?: .*)?": lambda port, size: port._replace(max_frame=int(size)),
    r"mtu (\d{1,9})(?: .*)?": lambda port, size: port._replace(ip_mtu=int(size)),
}


def part_of(state: State) -> list[object]:
    """These fields of the switch, and of each interface that sets any."""
    on_switch, on_port = (
        attrgetter(*(field.removeprefix(holder) for field in FIELDS if field.startswith(holder)))
        for holder in ("State.", "Interface.")
    )
    ports, blank = {name: on_port(own) for name, own in state.interfaces.items()}, on_port(Interface())
    return [on_switch(state), {name: own for name, own in ports.items() if own != blank}]


def _uplink_group(state: State, lines: Lines, name: str) -> State:
    text = "\n".join(lines)
    rules = re.findall(r"adjust original-dscp (\d\d?) to priority ([0-7]) dscp (\d\d?)", text)
    group = UplinkGroup(
        (*ports_in(lines), *re.findall(r"Eth-Trunk\d+", text)),
        tuple((int(original), int(priority), int(dscp)) for original, priority, dscp in rules),
    )
    return state.put("uplink_groups", name, group)


def _split(state: State, _: Lines, ports: str, gbps: str) -> State:
    return replace(
        state, lane_speeds={**state.lane_speeds, **dict.fromkeys(ports_in([ports], ""), int(gbps))}
    )


SWITCH_READS: Mapping[str, Callable[..., State]] = {
    "dcb pfc global disable": lambda state, _: replace(state, pfc_disabled=True),
    r"dcb pfc uplink group (\S+)": _uplink_group,
    r"port split dimension interface (.+) split-type \d\*(\d{1,4})GE": _split,
}
