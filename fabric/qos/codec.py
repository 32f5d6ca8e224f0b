"""A `State` as JSON values, for journals and saved changes. Defaults are left out, so fields can be added."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from fabric.grouping import by_key
from fabric.qos.reading import with_lines
from fabric.qos.state import DEFAULT_LANES, Domain, Interface, Queue, State
from fabric.site.dialects import QUEUES
from fabric.site.ports import parse_port

_FACTORY = State()


def dump_state(state: State) -> dict[str, Any]:
    """Equal interfaces are stored once, with all their names; queues and DSCPs only where they are set."""
    names = by_key((interface, name) for name, interface in state.interfaces.items())
    packed = {
        "interfaces": [{"names": same, **_packed_interface(interface)} for interface, same in names.items()],
        "domains": {name: _packed_domain(domain) for name, domain in state.domains.items()},
    }
    values = ((field.name, getattr(state, field.name)) for field in fields(State))
    return {
        name: packed[name] if name in packed else _plain(value)
        for name, value in values
        if value != getattr(_FACTORY, name)
    }


def load_state(stored: Mapping[str, Any]) -> State:
    """Raises KeyError, TypeError or ValueError on anything that `dump_state` did not write."""
    interfaces: dict[str, Interface] = {}
    for entry in stored.get("interfaces", ()):
        values = {**entry, "queues": [entry["queues"].get(str(number), {}) for number in QUEUES]}
        names = (parse_port(name) or name for name in values.pop("names"))
        foreign = values.pop("foreign", ())  # an earlier release may not have known what a line sets
        interfaces |= dict.fromkeys(names, with_lines(_adapter(Interface).validate_python(values), foreign))
    plain = {name: value for name, value in stored.items() if name != "interfaces"}
    if "domains" in stored:
        plain["domains"] = {
            name: {
                **own,
                "lanes": [own["lanes"].get(str(dscp), lane) for dscp, lane in enumerate(DEFAULT_LANES)],
            }
            for name, own in stored["domains"].items()
        }
    state: State = _adapter(State).validate_python(plain)
    return replace(
        state, interfaces=dict(sorted(interfaces.items(), key=lambda item: getattr(item[0], "order", ())))
    )


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(value[key]) for key in sorted(value)}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _set_fields(record: Interface | Queue) -> dict[str, Any]:
    return {name: value for name, value in record._asdict().items() if value != record._field_defaults[name]}


def _packed_interface(interface: Interface) -> Any:
    queues = {number: _set_fields(queue) for number, queue in enumerate(interface.queues) if queue != Queue()}
    return _plain(_set_fields(interface) | {"queues": queues})


def _packed_domain(domain: Domain) -> Any:
    lanes = {dscp: lane for dscp, lane in enumerate(domain.lanes) if lane != DEFAULT_LANES[dscp]}
    return _plain({"lanes": lanes, "foreign": domain.foreign})
