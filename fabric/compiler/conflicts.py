"""Settings that fabricc must not touch, but that would make the switch refuse the change halfway."""

from collections.abc import Iterator
from typing import NamedTuple

from fabric.compiler.port_settings import CONTROL_QUEUES
from fabric.findings import Finding, Place
from fabric.site.dialects import Dialect
from fabric.site.model import Switch
from fabric.switch.state import Interface, State

MOST_DOMAINS = 8  # on V300, with `default`


class _Conflict(NamedTuple):
    message: str
    help: str
    ports: list[str]


def conflicts(switch: Switch, running: State, wanted: State) -> Iterator[Finding]:
    for message, help, ports in (
        *_on_ports(running, wanted),
        *_with_wred(running, wanted),
        *_over_limits(switch.dialect, running, wanted),
    ):
        where = tuple(Place(switch.name, port) for port in ports) or (Place(switch.name),)
        yield Finding("foreign-conflict", "error", message, help, where)


def _on_ports(running: State, wanted: State) -> Iterator[_Conflict]:
    pairs = [(name, old, wanted.interfaces[name]) for name, old in running.interfaces.items() if old.foreign]
    if ports := [
        name for name, old, new in pairs if _has(old, "dcb ets enable") and _shares(old) != _shares(new)
    ]:
        yield _Conflict(
            "`dcb ets enable` schedules these ports, which excludes the plan's scheduling",
            "remove that line by hand, or give the ports `keep: [scheduling]` in the plan",
            ports,
        )
    if ports := [name for name, old, new in pairs if _has(old, "flow-control") and new.pfc and not old.pfc]:
        yield _Conflict(
            "`flow-control` pauses the whole link, which excludes PFC",
            "`undo flow-control` by hand, or give the ports `keep: [pfc]` in the plan",
            ports,
        )


def _has(interface: Interface, command: str) -> bool:
    return any(line.startswith(command) for line in interface.foreign)


def _shares(interface: Interface) -> list[tuple[str, int]]:
    return [(queue.scheduling, queue.weight) for queue in interface.queues]


def _with_wred(running: State, wanted: State) -> Iterator[_Conflict]:
    exclusive = dict.fromkeys(sorted(_ai_queues(wanted) - _ai_queues(running)), "AI ECN on that queue")
    if wanted.static_ecn and not running.static_ecn:
        exclusive |= dict.fromkeys(CONTROL_QUEUES, "`qos ecn enable`, the global switch of static ECN")
    for queue, feature in exclusive.items():
        if ports := [name for name, own in wanted.interfaces.items() if own.queues[queue].drop_profile]:
            yield _Conflict(
                f"`qos queue {queue} wred` is not fabricc's on these ports, and excludes {feature}",
                "unbind the drop profile by hand, or choose another `ecn.mode` in the plan",
                ports,
            )


def _ai_queues(state: State) -> set[int]:
    return set(state.ai_queues) if state.ai_ecn else set()


def _over_limits(dialect: Dialect, running: State, wanted: State) -> Iterator[_Conflict]:
    for kind, have, want, most in (
        ("DiffServ domains", running.domains, wanted.domains, dialect.limits_confirmed and MOST_DOMAINS),
        ("drop profiles", running.drop_profiles, wanted.drop_profiles, dialect.max_drop_profiles),
        ("queues with ECN", _marked(running), _marked(wanted), dialect.max_ecn_queues),
    ):
        if most and len(want) > max(most, len(have)):
            yield _Conflict(
                f"with those that it has, the switch would need {len(want)} {kind}, but takes {most}",
                "remove one by hand, or let the plan use one that is there",
                [],
            )


def _marked(state: State) -> set[int]:
    distinct = {id(own): own for own in state.interfaces.values()}.values()
    return _ai_queues(state).union(n for own in distinct for n, queue in enumerate(own.queues) if queue.ecn)
