"""The parts of `State` that fabricc reads, to judge and to work around, and never changes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter

from fabric.qos.state import Interface, State

FIELDS = (
    *("Interface.routed", "Interface.trunk", "Interface.stacking", "Interface.ip_mtu", "Interface.foreign"),
    *(
        "State.ai_service_shared",
        "State.pfc_disabled",
        "State.foreign",
        "Domain.foreign",
        "DropProfile.foreign",
    ),
)
PORT_READS: Mapping[str, Callable[..., Interface]] = {
    "undo portswitch": lambda port: port._replace(routed=True),
    **dict.fromkeys((r"stack-port \S+", "port mode stack"), lambda port: port._replace(stacking=True)),
    r"eth-trunk (\d{1,9})(?: .*)?": lambda port, number: port._replace(trunk=f"Eth-Trunk{int(number)}"),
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


SWITCH_READS: Mapping[str, Callable[..., State]] = {
    "dcb pfc global disable": lambda state, _: replace(state, pfc_disabled=True),
}
