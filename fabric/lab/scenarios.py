"""Scripted trouble: counter rates that follow from one cause, spread over the cabling.

A channel is one direction of a cable, named by the end that sends the data. When it is paused, that end
receives pause frames and the far end sends them. A switch that cannot send backs up, and pauses the
channels that feed it. Traffic goes up and then down, never up again.
"""

import random
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fabric.errors import InputError
from fabric.lab.history import LinkEvent
from fabric.lab.network import Lab
from fabric.lab.spec import End, check_scenario
from fabric.lab.traffic import Load, Meter, line_rate

_TIERS = {"leaf": 1, "spine": 2, "core": 3}
_HISTORY_S = 3600  # how long the healthy traffic has already run
_FEEDING_SHARE = 0.6  # of the channels that could feed a paused one


class Origin(NamedTuple):
    """The truth that a diagnosis should find."""

    kind: str
    switch: str
    port: str
    peer: str | None = None


class Trouble(NamedTuple):
    """With its beginning and its end, on the lab's clock."""

    origins: list[Origin]
    start: float
    end: float


def stall_rate(gbps: int) -> float:
    """Pause frames a second that hold a link shut."""
    return gbps * 1e9 / (512 * 65535)


class _Script:
    def __init__(self, lab: Lab, seed: int) -> None:
        self.lab = lab
        self.random = random.Random(seed)
        self.channels = [end for end, peer in lab.peers.items() if self._is_live(end) and self._is_live(peer)]
        self.pauses: dict[End, float] = {}
        self.shares: dict[End, float] = {}  # of the line rate
        self.extra: dict[End, dict[str, float]] = {}
        self.effects: list[Callable[[], None]] = []  # what happens at the start, besides the new rates
        self._into: dict[str, list[End]] = {}
        for channel in self.channels:
            self._into.setdefault(lab.peers[channel].device, []).append(channel)
            chance = self.random.random()
            self.shares[channel] = self.random.uniform(0.3, 0.8)
            self.pauses[channel] = self.random.uniform(0, 80 if chance < 0.1 else 8 if chance < 0.5 else 0)
        self._background = {end: self._load(end) for end in self.channels if end.device in lab.switches}

    def _is_live(self, end: End) -> bool:
        switch = self.lab.switches.get(end.device)
        return switch is None or end.port in switch.plugged

    def tier(self, device: str) -> int:
        switch = self.lab.switches.get(device)
        return _TIERS[switch.spec.role] if switch else 0

    def speed(self, channel: End) -> int:
        end = channel if channel.device in self.lab.switches else self.lab.peers[channel]
        return self.lab.switches[end.device].speed(end.port)

    def uplinks(self, device: str) -> list[End]:
        ends = (self.lab.peers[channel] for channel in self._into.get(device, ()))
        return [end for end in ends if self.tier(self.lab.peers[end].device) > self.tier(device)]

    def pick(self, kind: str, needed: str = "to a server") -> End:
        """A switch port that is not yet in trouble."""
        fits: Callable[[End], object] = {
            "to a server": lambda end: not self.tier(self.lab.peers[end].device),
            "between switches": lambda end: self.tier(self.lab.peers[end].device),
            "among several uplinks": lambda end: end in (ups := self.uplinks(end.device)) and ups[1:],
            "at a switch": lambda end: True,
        }[needed]
        choices = [end for end in self._background if fits(end) and end not in self.extra]
        if not choices:
            raise InputError(f"scenario `{kind}` needs a free cable {needed}", "add it to the cabling")
        chosen = self.random.choice(choices)
        self.extra[chosen] = {}
        return chosen

    def origin(self, kind: str, end: End) -> Origin:
        return Origin(kind, *end, self.lab.peers[end].device)

    def pause(self, channel: End, rate: float, share: float) -> None:
        self.pauses[channel] = max(self.pauses[channel], rate)
        self.shares[channel] = min(self.shares[channel], share)

    def feeders(self, channel: End) -> list[End]:
        """Some of the channels whose traffic goes on through this one; always one from a switch, if any."""
        here, onward = self.tier(channel.device), self.lab.peers[channel].device
        possible = [
            feeder
            for feeder in self._into.get(channel.device, ())
            if here
            and feeder.device != onward
            and (self.tier(onward) < here or self.tier(feeder.device) < here)
        ]
        switches = [feeder for feeder in possible if self.tier(feeder.device)]
        sure = self.random.choice(switches or possible) if possible else None
        return [feeder for feeder in possible if feeder == sure or self.random.random() < _FEEDING_SHARE]

    def spread(self, sources: Sequence[End], held: float, share: float, fade: float = 1.0) -> None:
        """Pause what feeds the sources at `held` times the stall rate, less by `fade` at each hop."""
        seen, waiting = set(sources), deque((source, held) for source in sources)
        while waiting:
            channel, held = waiting.popleft()
            for feeder in self.feeders(channel):
                if feeder not in seen:
                    seen.add(feeder)
                    self.pause(feeder, held * stall_rate(self.speed(feeder)), share)
                    waiting.append((feeder, held * fade))

    def _load(self, end: End) -> Load:
        packets = self.shares[end] * line_rate(self.speed(end))
        cnps = line_rate(self.speed(end)) / 5000
        load = Load(
            self.pauses[end],
            self.pauses[self.lab.peers[end]],
            packets=packets,
            marks=packets / 2000,
            cnps=cnps,
        )
        return load._replace(**self.extra.get(end, {}))

    def start(self) -> None:
        now = self.lab.timeline.now()
        _mend(self.lab)
        for end, background in self._background.items():
            switch = self.lab.switches[end.device]
            meter = switch.meters.get(end.port)
            if meter and (meter.current.drops or meter.current.ingress_drops):
                switch.history.dropped[end.port] = now
            totals = meter.read(now) if meter else Load(*(rate * _HISTORY_S for rate in background))
            switch.meters[end.port] = Meter(self._load(end), totals, now, switch.is_up(end.port))
        for effect in self.effects:
            effect()


def _mend(lab: Lab) -> None:
    for switch in lab.switches.values():
        switch.history.dim.clear()
    lab.flapping.clear()
    while lab.dark:
        lab.update_links(lab.switches[lab.dark.pop().device])


def _storm(script: _Script) -> list[Origin]:
    port = script.pick("storm")
    script.pause(port, 2 * stall_rate(script.speed(port)), 0)
    script.spread([port], held=2, share=0)
    return [script.origin("storm", port)]


def _slow_receiver(script: _Script) -> list[Origin]:
    port = script.pick("slow-receiver")
    script.pause(port, script.random.uniform(1500, 2500), 0.3)
    script.spread([port], held=0.3, share=0.4, fade=0.5)
    return [script.origin("slow-receiver", port)]


def _congested_port(script: _Script) -> list[Origin]:
    port = script.pick("congested-port")
    script.shares[port], script.pauses[port] = 0.99, 0
    script.extra[port] = {"marks": line_rate(script.speed(port)) / 5}
    script.spread([port], held=2, share=0.5, fade=0.2)
    return [script.origin("congested-port", port)]


def _cycle(script: _Script) -> list[End]:
    """The shortest loop of channels through some cable, such as a routing loop or a bounce makes."""
    peers = script.lab.peers
    first = script.pick("deadlock", "between switches")
    onward: dict[str, list[End]] = {}
    for channel in script.channels:
        if script.tier(channel.device) and script.tier(peers[channel].device) and channel != peers[first]:
            onward.setdefault(channel.device, []).append(channel)
    paths, seen = deque([[first]]), {peers[first].device}
    while paths:
        path = paths.popleft()
        for channel in onward.get(peers[path[-1]].device, ()):
            if peers[channel].device == first.device:
                return [*path, channel]
            if peers[channel].device not in seen:
                seen.add(peers[channel].device)
                paths.append([*path, channel])
    return [first, peers[first]]


def _deadlock(script: _Script) -> list[Origin]:
    cycle = _cycle(script)
    for channel in cycle:
        script.pause(channel, 2 * stall_rate(script.speed(channel)), 0)
        script.extra[channel] = {"deadlocks": 5, "recoveries": 5}
    script.spread(cycle, held=2, share=0)
    return [script.origin("deadlock", channel) for channel in cycle]


def _pfc_off(script: _Script) -> list[Origin]:
    port = script.pick("pfc-off")
    script.pauses[script.lab.peers[port]] = 0
    script.start()
    switch = script.lab.switches[port.device]
    switch.turned_off.add(port.port)
    meter = switch.meters[port.port]
    meter.totals = meter.totals._replace(deadlocks=30, recoveries=30)
    return [script.origin("pfc-off", port)]


def _lossless_drops(script: _Script) -> list[Origin]:
    port = script.pick("lossless-drops")
    script.extra[port] = {"drops": 1200, "ingress_drops": 450}
    return [script.origin("lossless-drops", port)]


def _swapped_cable(script: _Script) -> list[Origin]:
    peers = script.lab.peers
    one = script.pick("swapped-cable")
    beside = [end for end in script.channels if end.device == one.device and end != one]
    if not beside:
        raise InputError("scenario `swapped-cable` needs two cables on a leaf", "add them to the cabling")
    other = min(beside, key=lambda end: script.tier(peers[end].device))
    first, second = peers[one], peers[other]
    script.lab.connect(one, second)
    script.lab.connect(other, first)
    return [script.origin("swapped-cable", end) for end in (one, other)]


def _counter_reset(script: _Script) -> list[Origin]:
    return [script.origin("counter-reset", script.pick("counter-reset"))]


def _dirty_optic(script: _Script) -> list[Origin]:
    """One lane arrives near or below the module's limit, and frames are damaged."""
    port, dice = script.pick("dirty-optic", "at a switch"), script.random
    script.extra[port] = {"in_errors": 10 ** dice.uniform(0, 3)}
    dirt = {port.port: (dice.randrange(8), dice.uniform(9.5, 13))}
    script.effects.append(lambda: script.lab.switches[port.device].history.dim.update(dirt))
    return [script.origin("dirty-optic", port)]


def _flapping_link(script: _Script) -> list[Origin]:
    """Down for a second, several times a minute."""
    lab, port, token = script.lab, script.pick("flapping-link", "at a switch"), object()
    period = script.random.uniform(8, 25)

    def toggle(up: bool) -> None:
        if lab.flapping.get(port) is token:
            (lab.dark.discard if up else lab.dark.add)(port)
            lab.update_links(lab.switches[port.device])
            lab.timeline.after(period - 1 if up else 1, lambda: toggle(not up))

    def begin() -> None:
        lab.flapping[port] = token
        for end in (port, lab.peers[port]):
            for ago, up in ((3, False), (2, True)) if end.device in lab.switches else ():
                lab.switches[end.device].history.note(LinkEvent(lab.timeline.now() - ago, end.port, up))
        toggle(True)

    script.effects.append(begin)
    return [script.origin("flapping-link", port)]


def _hot_uplink(script: _Script) -> list[Origin]:
    """The hash puts a switch's flows on one uplink, and leaves another all but idle."""
    port = script.pick("hot-uplink", "among several uplinks")
    spared = script.random.choice([end for end in script.uplinks(port.device) if end != port])
    script.shares[port], script.shares[spared] = (
        script.random.uniform(0.95, 1),
        script.random.uniform(0.02, 0.08),
    )
    return [script.origin("hot-uplink", port)]


def _heavy_marking(script: _Script) -> list[Origin]:
    port = script.pick("heavy-marking")
    packets = script.shares[port] * line_rate(script.speed(port))
    script.extra[port] = {"marks": packets * script.random.uniform(0.6, 0.95)}
    return [script.origin("heavy-marking", port)]


def _came_and_went(script: _Script) -> list[Origin]:
    """A slow receiver's port dropped packets some minutes ago. Only totals and a drop time are left."""
    port, ago = script.pick("came-and-went"), script.random.uniform(600, 3000)
    switch = script.lab.switches[port.device]

    def leave_traces() -> None:
        meter = switch.meters[port.port]
        meter.totals = meter.totals._replace(
            received=meter.totals.received + 2000 * 1380, drops=meter.totals.drops + 5900 * 1380
        )
        switch.history.dropped[port.port] = script.lab.timeline.now() - ago

    script.effects.append(leave_traces)
    return [script.origin("came-and-went", port)]


SCENARIOS: dict[str, Callable[[_Script], list[Origin]]] = {
    "healthy": lambda script: [],
    "storm": _storm,
    "slow-receiver": _slow_receiver,
    "congested-port": _congested_port,
    "deadlock": _deadlock,
    "pfc-off": _pfc_off,
    "lossless-drops": _lossless_drops,
    "swapped-cable": _swapped_cable,
    "counter-reset": _counter_reset,
    "dirty-optic": _dirty_optic,
    "flapping-link": _flapping_link,
    "hot-uplink": _hot_uplink,
    "heavy-marking": _heavy_marking,
    "came-and-went": _came_and_went,
}
_LASTING = ("pfc-off", "swapped-cable", "counter-reset", "came-and-went")  # no timer starts or ends these


def _play(lab: Lab, names: Sequence[str], seed: int) -> list[Origin]:
    for name in names:
        check_scenario(name)
    with lab.turn():
        script = _Script(lab, seed)
        origins = [origin for name in names for origin in SCENARIOS[name](script)]
        script.start()
        for origin in origins:
            switch = lab.switches[origin.switch]
            switch.record("scenario", kind=origin.kind, port=origin.port)
            if origin.kind == "counter-reset":
                switch.meters = {port: _falling(meter) for port, meter in switch.meters.items()}
        return origins


def _falling(meter: Meter) -> Meter:
    rates = meter.rates._replace(received=max(meter.rates.received, 8))
    totals = Load(*(rate * 100 * _HISTORY_S for rate in rates))
    return Meter(rates, totals, meter.since, meter.running, falling=True)


def play(lab: Lab, name: str, seed: int = 0) -> list[Origin]:
    """Start a scenario among healthy, busy traffic. It replaces the rates of any earlier one."""
    return _play(lab, [name], seed)


def episode(lab: Lab, name: str, after_s: float, for_s: float, seed: int = 0) -> Trouble:
    """Healthy traffic now; the scenario begins `after_s` from now, and ends by itself."""
    check_scenario(name)
    if name in _LASTING:
        raise InputError(f"scenario `{name}` does not end by itself", "start it with `play`")
    with lab.turn():
        calm, trouble = _Script(lab, seed), _Script(lab, seed)
        origins = SCENARIOS[name](trouble)
        calm.start()
        lab.timeline.after(after_s, trouble.start)
        lab.timeline.after(after_s + for_s, calm.start)
        start = lab.timeline.now() + after_s
        return Trouble(origins, start, start + for_s)


def random_storm(lab: Lab, seed: int, kinds: Sequence[str] = ("storm",)) -> list[Origin]:
    """Start one or two troubles of these kinds."""
    dice = random.Random(f"origins {seed}")
    return _play(lab, dice.choices(kinds, k=dice.choice((1, 2))), seed)
