"""One switch's buffer as the checks see it: what each cable needs, and what is left to share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from fabric.checks import pause_points
from fabric.checks.rules.survey import FabricView, PortView, SwitchView
from fabric.qos import headroom
from fabric.site.catalogue import Model
from fabric.site.model import Site, Switch
from fabric.site.ports import Port
from fabric.site.units import Size

FRAMES = (headroom.TYPICAL_FRAME, headroom.WORST_FRAME)
# As the vendor's example shows them, with only xoff set.
_V200_SHOWN = {"headroom": Size(250, "cells"), "guaranteed": Size(10, "cells")}


class Reach(NamedTuple):
    """What a queue's headroom covers."""

    size: Size
    cell_bytes: int
    bytes: int  # in whole cells
    longest_m: tuple[int, ...]  # for the floor, typical traffic and the worst case; negative for no cable


class Feed(NamedTuple):
    """A port with PFC, and its cable."""

    view: PortView
    gbps: int | None
    length_m: float
    assumed: bool

    @property
    def in_flight(self) -> int | None:
        delay = self.view.policy.pfc.peer_delay_bytes
        return headroom.in_flight(self.gbps, self.length_m, self.view.mtu, delay) if self.gbps else None

    def size(self, queue: int, name: str) -> Size | None:
        dialect = self.view.model.dialect
        size = self.view.interface.queues[queue].buffer(name, dialect)
        return size or (None if dialect.limits_confirmed else _V200_SHOWN.get(name))

    def reach(self, queue: int) -> Reach | None:
        size, cells = self.size(queue, "headroom"), pause_points.cells_of(self.view.model)
        if not (size and cells and self.gbps):
            return None
        cell, delay = cells.for_capacity, self.view.policy.pfc.peer_delay_bytes
        capacity = -(-(pause_points.in_bytes(size, cell) or 0) // cell) * cell
        wastes: list[Fraction | int] = [1, *(headroom.occupancy(cell, frame) for frame in FRAMES)]
        longest = (headroom.longest_cable_m(capacity, self.gbps, w, self.view.mtu, delay) for w in wastes)
        return Reach(size, cell, capacity, tuple(longest))


@dataclass(frozen=True, eq=False)
class Chip:
    """The PFC ports of one stack member. Switches that are alike in this share one."""

    view: SwitchView
    feeds: Mapping[Feed, list[Port]]
    pool: Size | None
    switches: list[Switch] = field(default_factory=list)

    @property
    def model(self) -> Model:
        return self.view.model

    @cached_property
    def kinds(self) -> Mapping[Feed, list[Port]]:
        """One feed for all that differ only in cable length and headroom."""
        firsts: dict[object, Feed] = {}
        kinds: dict[Feed, list[Port]] = {}
        for feed, ports in self.feeds.items():
            kinds.setdefault(firsts.setdefault((feed.view.queueing, feed.gbps), feed), []).extend(ports)
        return kinds

    @cached_property
    def port_count(self) -> int:
        return sum(map(len, self.feeds.values()))

    @cached_property
    def assumed(self) -> bool:
        return any(feed.assumed for feed in self.feeds)

    @cached_property
    def typical_bytes(self) -> int | None:
        """The headroom of all ports and priorities pausing at once."""
        cells, total = pause_points.cells_of(self.model), 0
        for feed, ports in self.feeds.items():
            if not cells or not (floor := feed.in_flight):
                return None
            each = headroom.headroom_bytes(floor, cells.for_need, headroom.TYPICAL_FRAME)
            total += each * len(ports) * len(feed.view.lossless)
        return total

    @cached_property
    def guaranteed_bytes(self) -> int:
        return self._total("guaranteed", self.kinds)

    @cached_property
    def reserve_bytes(self) -> int | None:
        if self.pool:
            return self.pool.value
        return self.typical_bytes and max(self.typical_bytes, self._total("headroom", self.feeds))

    @cached_property
    def shared_bytes(self) -> int | None:
        if not self.model.buffer_bytes or self.reserve_bytes is None:
            return None
        return self.model.buffer_bytes - self.guaranteed_bytes - self.reserve_bytes

    def xoff_bytes(self, feed: Feed, queue: int, congested: int) -> int | None:
        xoff, cells = feed.size(queue, "xoff"), pause_points.cells_of(self.model)
        if not xoff or xoff.unit != "dynamic":
            return pause_points.in_bytes(xoff, cells.for_capacity) if cells else None
        if (
            self.model.dialect.xoff_dynamic != pause_points.ELEVEN_STEPS
            or xoff.value not in pause_points.ELEVEN_STEPS
        ):
            return None
        if self.shared_bytes is None:
            return None
        return pause_points.dynamic_xoff(pause_points.alpha(xoff.value), max(self.shared_bytes, 0), congested)

    def senders_to(self, egress: Feed, queue: int) -> dict[Feed, int]:
        """How many other ports of each kind can fill one of this port's queues."""
        counts = {
            feed: len(ports) - ((feed.view.queueing, feed.gbps) == (egress.view.queueing, egress.gbps))
            for feed, ports in self.kinds.items()
        }
        return {feed: count for feed, count in counts.items() if count and queue in feed.view.lossless}

    def _total(self, name: str, feeds: Mapping[Feed, list[Port]]) -> int:
        cells = pause_points.cells_of(self.model)
        return sum(
            len(ports) * (pause_points.in_bytes(feed.size(queue, name), cells.for_need if cells else 0) or 0)
            for feed, ports in feeds.items()
            for queue in feed.view.lossless
        )


def chips(survey: FabricView) -> Iterator[Chip]:
    for view in survey.views:
        alike: dict[_Cables, list[Chip]] = {}
        known: dict[object, list[Chip]] = {}  # the same, by a key that is quicker to make
        for switch in view.switches:
            links = map(survey.site.cables[switch.name].get, view.ports)
            lengths = tuple([link and link.length_m for link in links])
            key = switch if None in lengths else (lengths, *switch.speeds.items())
            if key not in known:
                cables = _cables(survey.site, switch, view)
                known[key] = alike[cables] = alike.get(cables) or _chips(view, cables)
            for chip in known[key]:
                chip.switches.append(switch)
        for members in alike.values():
            yield from members


_Cables = tuple[tuple[int | None, tuple[float, bool]], ...]


def _cables(site: Site, switch: Switch, view: SwitchView) -> _Cables:
    lanes = view.state.lane_speeds
    return tuple(
        (switch.speed(port) or lanes.get(port.parent), headroom.cable_length(site, switch, port))
        for port in view.ports
    )


def _chips(view: SwitchView, cables: _Cables) -> list[Chip]:
    slots: dict[int, dict[Feed, list[Port]]] = {}
    for (port, kind), (gbps, (length_m, assumed)) in zip(view.ports.items(), cables, strict=True):
        if kind.lossless:
            feed = Feed(kind, gbps, length_m, assumed)
            slots.setdefault(port.slot, {}).setdefault(feed, []).append(port)
    return [Chip(view, feeds, view.state.headroom_pools.get(slot)) for slot, feeds in slots.items()]
