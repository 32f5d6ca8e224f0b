"""A `State` as JSON values, for journals and saved changes. Defaults are left out, so fields can be added."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache, lru_cache
from typing import Any, TypeVar

from fabric.site.ports import Port, parse_port
from fabric.site.units import Size
from fabric.switch.state import (
    BUFFERS,
    DEFAULT_LANES,
    Curve,
    Domain,
    DropProfile,
    Interface,
    Lane,
    PfcBinding,
    Queue,
    State,
    Timers,
    UplinkGroup,
    Watchdog,
)

Record = TypeVar("Record", Interface, Queue)


def dump_state(state: State) -> dict[str, Any]:
    """Equal interfaces are stored once, with all their names."""
    names: dict[Interface, list[str]] = {}
    for name, interface in state.interfaces.items():
        names.setdefault(interface, []).append(name)
    special = {
        "interfaces": [{"names": same, **_dump_interface(interface)} for interface, same in names.items()],
        "domains": {name: _dump_domain(domain) for name, domain in state.domains.items()},
    }
    return {
        field.name: special[field.name] if field.name in special else _plain(getattr(state, field.name))
        for field in fields(State)
        if getattr(state, field.name) != getattr(_factory(), field.name)
    }


def load_state(stored: Mapping[str, Any]) -> State:
    """Raises KeyError, TypeError or ValueError on anything that `dump_state` did not write."""
    return State(**{name: _LOADERS.get(name, lambda value: value)(value) for name, value in stored.items()})


@cache
def _factory() -> State:
    return State()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(value[key]) for key in sorted(value)}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _set_fields(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record._asdict().items() if value != record._field_defaults[name]}


@lru_cache(maxsize=1024)
def _dump_interface(interface: Interface) -> dict[str, Any]:
    queues = {number: _set_fields(queue) for number, queue in enumerate(interface.queues) if queue != Queue()}
    return dict(_plain(_set_fields(interface) | {"queues": queues}))


def _dump_domain(domain: Domain) -> Any:
    lanes = {dscp: lane for dscp, lane in enumerate(domain.lanes) if lane != DEFAULT_LANES[dscp]}
    return _plain({"lanes": lanes, "foreign": domain.foreign})


def _queue(stored: Mapping[str, Any]) -> Queue:
    values: dict[str, Any] = {
        name: Size(*value) if name in BUFFERS else value for name, value in stored.items()
    }
    return Queue(**values)


def _interfaces(stored: list[Mapping[str, Any]]) -> dict[str, Interface]:
    interfaces: dict[str, Interface] = {}
    for entry in stored:
        values = {name: value for name, value in entry.items() if name != "names"}
        values["queues"] = tuple(_queue(entry["queues"].get(str(number), {})) for number in range(8))
        values["pfc"] = PfcBinding(*entry["pfc"]) if "pfc" in entry else None
        values["foreign"] = tuple(entry.get("foreign", ()))
        interfaces |= dict.fromkeys(
            (parse_port(name) or name for name in entry["names"]), Interface(**values)
        )
    return dict(sorted(interfaces.items(), key=lambda item: getattr(item[0], "order", ())))


def _domain(stored: Mapping[str, Any]) -> Domain:
    lanes = (Lane(*stored["lanes"].get(str(dscp), default)) for dscp, default in enumerate(DEFAULT_LANES))
    return Domain(tuple(lanes), tuple(stored["foreign"]))


def _drop_profile(curve: list[Any] | None, foreign: list[str]) -> DropProfile:
    return DropProfile(Curve(Size(*curve[0]), Size(*curve[1]), curve[2]) if curve else None, tuple(foreign))


def _uplink_group(members: list[str], adjustments: list[list[int]]) -> UplinkGroup:
    rules = tuple((original, priority, dscp) for original, priority, dscp in adjustments)
    return UplinkGroup(tuple(parse_port(name) or name for name in members), rules)


def _each(load: Any = lambda value: value, key: Any = str) -> Any:
    return lambda stored: {key(name): load(value) for name, value in stored.items()}


_priorities = _each(lambda values: Watchdog(*values), int)
_LOADERS: dict[str, Any] = {
    "interfaces": _interfaces,
    "port_groups": _each(lambda names: tuple(parse_port(name) or Port(name) for name in names)),
    "domains": _each(_domain),
    "drop_profiles": _each(lambda values: _drop_profile(*values)),
    "priorities": _priorities,
    "named_priorities": _each(_priorities),
    "timers": lambda values: Timers(*values),
    "dscp_mapping": _each(key=int),
    "headroom_pools": _each(lambda values: Size(*values), int),
    "recovery": _each(key=int),
    "ai_queues": _each(key=int),
    "foreign": tuple,
    "uplink_groups": _each(lambda values: _uplink_group(*values)),
}
