"""What is known of one running switch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fabric.qos.state import State
from fabric.site.units import Size
from fabric.vrp.forwarding import Forwarding


@dataclass(frozen=True)
class Reading:
    state: State
    model: str | None = None
    release: str | None = None
    # The xoff in force by port and queue, from `display dcb pfc buffer`: a configuration omits defaults.
    thresholds: Mapping[tuple[str, int], Size] = field(default_factory=dict)
    # Whether the switch has booted since `low-latency fabric` was committed; None if nothing proves either.
    low_latency_active: bool | None = None
    unused: frozenset[str] = frozenset()  # the ports without a setting or a sub-interface
    forwarding: Forwarding = field(default_factory=Forwarding)
    lanes_in_use: frozenset[str] = frozenset()  # the split ports with more than QoS on a lane
    drain_signs: tuple[str, ...] = ()  # the routing lines that steer traffic away from the switch
