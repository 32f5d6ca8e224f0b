"""Proving by the switches' counters that nothing uses a queue any more."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fabric.checks.live.sample import Sample
from fabric.errors import InputError
from fabric.findings import Finding, Place, Proof, Verdict
from fabric.observe.collect import sample
from fabric.rollout.crew import Crew
from fabric.site.model import Site, Switch
from fabric.vrp import commands as show
from fabric.words import named

CODE = "old-path-in-use"
DEFAULT_S = 300
LEAST_S = 150  # queue statistics can lag by 120 s


@dataclass(frozen=True)
class Patience:
    idle_for: float | None = None  # how long the counters must stand still; None: as the run last had it
    wait: float = 0  # how long to go on looking after the first time

    def __post_init__(self) -> None:
        if not ((self.idle_for is None or LEAST_S <= self.idle_for <= 86400) and self.wait >= 0):
            raise InputError(
                f"`--idle-for` takes {LEAST_S} to 86400 seconds, and `--wait` 0 or more",
                "a switch's queue statistics can be two minutes old",
            )


def looks(crew: Crew, queues: Collection[int], idle_for: float, wait: float) -> Iterator[Verdict]:
    """A verdict for each stretch of time, until one passes, patience ends or the user stops it."""
    later, waited = _read(crew), 0.0
    while waited <= wait:
        with crew.operator.working(f"Watching {named('queue', queues)} for {idle_for:g} s", 1):
            if crew.operator.interrupt.wait(idle_for):
                return
        earlier, later, waited = later, _read(crew), waited + idle_for
        judged = (each for host in later for each in _judge(crew.site, earlier[host], later[host], queues))
        yield (verdict := Verdict.of(judged, later))
        if verdict.status == "pass":
            return


def _read(crew: Crew) -> dict[str, Sample]:
    switches = crew.site.switches
    with crew.operator.working("Reading counters", len(switches)):
        snapshots = sample(crew.fleet, switches.values(), _commands, crew.operator.switch_done)
    return {host: Sample(switches[host], snapshot) for host, snapshot in snapshots.items()}


def _commands(switch: Switch) -> list[str]:
    scopes = (
        ["slot 1"] if switch.dialect.statistics_confirmed else [f"interface {port}" for port in switch.ports]
    )
    return [show.INTERFACES, *(f"{show.QUEUES} {scope}" for scope in scopes)]


def _judge(site: Site, earlier: Sample, later: Sample, queues: Collection[int]) -> Iterator[Finding | Proof]:
    host = later.switch.name
    for port in later.switch.ports:
        here, idle = Place(host, port), 0
        for queue in queues:
            first, last = ((each.queues or {}).get((port, queue)) for each in (earlier, later))
            if not first or not last:
                if port in earlier.down and port in later.down:
                    idle += 1
                else:
                    failure = earlier.snapshot.failure or later.snapshot.failure
                    yield _unproved(
                        here, queue, failure.message if failure else "its counters cannot be read"
                    )
            elif last.packets < first.packets or last.dropped < first.dropped:
                yield _unproved(here, queue, "its counters were cleared meanwhile")
            elif (packets := last.packets - first.packets + last.dropped - first.dropped) or last.bit_rate:
                yield _in_use(site, here, queue, packets)
            else:
                idle += 1
        yield Proof(CODE, idle, len(queues), "queues")


def _unproved(place: Place, queue: int, cause: str) -> Finding:
    help = "look again; without counters, only a plain `apply --allow loss` takes the queue away"
    return Finding(CODE, "unknown", f"queue {queue} is not proved idle: {cause}", help, (place,))


def _in_use(site: Site, place: Place, queue: int, packets: int) -> Finding:
    """A port counts what leaves it. RoCE is acknowledged in its own queue, so that shows senders too."""
    link = site.cables[place.host].get(place.port)
    peer = link.other(place.host) if link else None
    evidence = (f"{place}: {packets:,} packets",)
    if peer and peer.host in site.servers:
        message = f"these servers still send or receive in queue {queue}"
        return Finding(CODE, "error", message, "restart their jobs", (peer,), evidence=evidence)
    message = f"queue {queue} still carries traffic on these switch ports"
    return Finding(
        CODE, "error", message, "if no server is named, look beyond them", (place,), evidence=evidence
    )
