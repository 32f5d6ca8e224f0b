"""A whole emulated fabric, without sockets: switches, servers, the cables between them, and time."""

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from fabric.errors import InputError
from fabric.files import write_text
from fabric.grouping import by_key
from fabric.lab.access import Device
from fabric.lab.faults import Fault
from fabric.lab.grammar import Grammar
from fabric.lab.history import LinkEvent
from fabric.lab.ports import canonical, listing_order
from fabric.lab.routing.underlay import Underlay
from fabric.lab.spec import Cable, End, LabOptions, ManualReading, ServerSpec, SwitchSpec
from fabric.lab.switch import Switch
from fabric.lab.timeline import Event, Timeline
from fabric.lab.traffic import line_rate


class Server(Device):
    def __init__(self, spec: ServerSpec, timeline: Timeline) -> None:
        super().__init__(spec.name, timeline)
        self.handler = spec.handler


class Lab:
    """Safe to use from several threads. A cable may end at a device that the lab does not play."""

    def __init__(
        self,
        switches: Iterable[SwitchSpec],
        cables: Iterable[Cable] = (),
        servers: Iterable[ServerSpec] = (),
        options: LabOptions | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.options = options or LabOptions()
        self.events: list[Event] = []
        self.keeps_events = True
        self._file: TextIO | None = None
        self.timeline = Timeline(clock, self._note)
        self.session_numbers = itertools.count(1)
        self.on_change: Callable[[Device], None] = lambda device: None  # it may have become (un)reachable
        self.match = lru_cache(maxsize=4096)(Grammar.match)  # the lab's own, since a line may hold a secret
        self._lock = threading.RLock()
        self.dark: set[End] = set()  # ends whose module gives no light for now
        self.flapping: dict[End, object] = {}  # each with the token of the timers that toggle it
        self.peers: dict[End, End] = {}
        for cable in cables:
            self.connect(End(*cable[:2]), End(*cable[2:]))
        cabled = by_key((end.device, end.port) for end in self.peers)
        self.switches = {
            spec.name: Switch(self, spec, _plugged(spec, cabled.get(spec.name, []))) for spec in switches
        }
        self.servers = {spec.name: Server(spec, self.timeline) for spec in servers}
        self.devices: dict[str, Device] = {**self.switches, **self.servers}
        ends = (End(switch.name, port) for switch in self.switches.values() for port in switch.cabled)
        self.down = {end for end in ends if not self._carries(end)}
        self.underlay = Underlay(self)
        self.underlay.update(*self.switches)
        for fault in self.options.faults:
            self.add_fault(fault)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have the lab to oneself, with every timer that is due already run."""
        with self._lock:
            self.timeline.advance()
            yield

    def advance(self, seconds: float) -> None:
        """Jump the clock: trials expire, reboots end and counters run."""
        with self._lock:
            self.timeline.advance(seconds)

    @contextmanager
    def recording(self, path: Path) -> Iterator[None]:
        """Also write the events to a file, as JSON lines."""
        with self._lock:
            write_text(path, "".join(json.dumps(event) + "\n" for event in self.events), mode=0o600)
            self._file = path.open("a", encoding="utf-8", buffering=1)
        try:
            yield
        finally:
            with self._lock:
                self._file.close()
                self._file = None

    def _note(self, event: Event) -> None:
        if self.keeps_events:
            self.events.append(event)
        if self._file:
            self._file.write(json.dumps(event) + "\n")

    def lines(self, switch: str) -> list[str]:
        """What the switch has received, in order."""
        return [
            event["line"] for event in self.events if event["event"] == "line" and event["switch"] == switch
        ]

    def add_fault(self, fault: Fault) -> None:
        with self.turn():
            hit = [
                one
                for name, one in self.devices.items()
                if name == fault.switch or fnmatchcase(name, fault.switch)
            ]
            if not hit:
                raise InputError(
                    f"fault `{fault.kind}` names `{fault.switch}`, which is not in the lab",
                    "give a host's name, or a glob",
                )
            for device in hit:
                device.faults.add(fault)
                self.on_change(device)

    def clear_faults(self) -> None:
        with self.turn():
            for device in self.devices.values():
                device.faults.clear()
                if isinstance(device, Switch):
                    device.recover()
                self.on_change(device)

    def connect(self, one: End, other: End) -> None:
        self.peers[one], self.peers[other] = other, one

    def update_links(self, switch: Switch) -> None:
        """Record each link that a commit or a reboot of this switch has moved."""
        for port in sorted(switch.cabled, key=listing_order):
            end = End(switch.name, port)
            if (up := self._carries(end)) == (end not in self.down):
                continue
            peer = self.peers.get(end)
            switch.record(
                "link-up" if up else "link-down",
                port=port,
                peer=peer and peer.device,
                peer_port=peer and peer.port,
                **({} if up else {"gbps": self.gbps(end, peer)}),
            )
            for side in filter(None, (end, peer)):
                self._set_link(side, up)
        self.underlay.update(switch.name)
        self.on_change(switch)

    def gbps(self, *ends: End | None) -> float:
        """What leaves these ports now."""
        played = (end for end in ends if end and end.device in self.switches)
        packets = sum(self.switches[end.device].meter(end.port).current.packets for end in played)
        return round(packets / line_rate(1), 3)

    def _set_link(self, end: End, up: bool) -> None:
        (self.down.discard if up else self.down.add)(end)
        if up:
            self.underlay.link_came_up(end)
        switch = self.switches.get(end.device)
        if switch and end.port in switch.running.interfaces:
            switch.history.note(
                LinkEvent(self.timeline.now(), end.port, up, switch.running.is_shut(end.port))
            )
        if switch and (meter := switch.meters.get(end.port)):
            meter.settle(self.timeline.now())
            meter.running = up

    def _carries(self, end: End) -> bool:
        peer = self.peers.get(end)
        if end in self.dark or peer in self.dark:
            return False
        return self._is_lit(end) and (peer is None or self._is_lit(peer))

    def _is_lit(self, end: End) -> bool:
        switch = self.switches.get(end.device)
        return switch is None or (
            switch.up and end.port in switch.plugged and not switch.running.is_shut(end.port)
        )


def _plugged(spec: SwitchSpec, cabled: Sequence[str]) -> Iterator[str]:
    return (str(canonical(port) or port) for port in (*spec.ports, *cabled))


def lone_switch(
    model: str = "CE8861-4C-EI",
    ports: Sequence[str] = (),
    configuration: str | None = None,
    readings: Iterable[ManualReading | str] = (),
    dialect: str | None = None,
) -> Switch:
    """One switch in a lab of its own, named `switch`."""
    spec = SwitchSpec("switch", model, ports, configuration, dialect=dialect)
    return Lab([spec], options=LabOptions(readings=frozenset(map(ManualReading, readings)))).switches[
        spec.name
    ]
