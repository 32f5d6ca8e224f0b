"""Lines that are not fabricc's, and the settings that a switch refuses beside them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fabric.qos.state import CONTROL_QUEUES, Interface, State
from fabric.site.dialects import Dialect

_MICE_QUEUE = re.compile(r"assign queue (\d) adjust mice-flow")
_MICE_PRIORITY = 1


class Exclusion(NamedTuple):
    line: str
    excludes: str
    keep: str | None  # the feature that the plan could leave alone instead
    port: str | None = None


def exclusions(dialect: Dialect, state: State) -> Iterator[Exclusion]:
    """Each pair in the state that cannot stand together."""
    if state.static_ecn and has_line(state, "flex-buffer enable"):
        yield Exclusion("flex-buffer enable", "`qos ecn enable`, the global switch of static ECN", "ecn")
    judged: dict[int, list[Exclusion]] = {}
    for name, interface in state.interfaces.items():
        if id(interface) not in judged:
            judged[id(interface)] = list(_on_port(dialect, state, interface))
        for exclusion in judged[id(interface)]:
            yield exclusion._replace(port=name)


def has_line(holder: State | Interface, start: str) -> bool:
    return any(line.startswith(start) for line in holder.foreign)


def _on_port(dialect: Dialect, state: State, interface: Interface) -> Iterator[Exclusion]:
    if dialect.mice_flows_exclude_pfc and has_line(interface, "mice-elephant-flow enable"):
        taken = {int(found[1]) for found in map(_MICE_QUEUE.match, state.foreign) if found}
        for priority in sorted(state.lossless(interface).keys() & {*taken, _MICE_PRIORITY}):
            yield Exclusion("mice-elephant-flow enable", f"PFC on priority {priority}", "pfc")
    for number, queue in enumerate(interface.queues):
        if number in CONTROL_QUEUES and queue.scheduling != "pq" and has_line(state, "qos hpc enhanced"):
            yield Exclusion("qos hpc enhanced", f"{queue.scheduling.upper()} on queue {number}", "scheduling")
        if queue.drop_profile:
            wred = f"qos queue {number} wred"
            if interface.pfc and state.ai_ecn and number in state.ai_queues:
                yield Exclusion(wred, "AI ECN on that queue of a port with PFC", "ecn")
            if state.static_ecn and number in CONTROL_QUEUES:
                yield Exclusion(wred, "`qos ecn enable`, the global switch of static ECN", "ecn")
