"""Counters turned into rates. A counter that fell gives no rate at all."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from fabric.checks.codes import codes_where
from fabric.checks.live.diagnosis import PortRates
from fabric.checks.live.sample import Key, Sample
from fabric.errors import InputError, UnknownError
from fabric.findings import Place
from fabric.site.dialects import QUEUES
from fabric.site.plan import Thresholds
from fabric.vrp import commands as show
from fabric.vrp import displays, statistics
from fabric.vrp.snapshot import version_of

Count = statistics.Marks | statistics.IngressDrops

QUEUE_COUNTER_LAG_S = 120
_UPTIME_SLACK_S = 120  # uptime is printed in whole minutes, and read before the counters
_LANES = 4  # the usual split, assumed for a lane of unknown speed


def stall_rate(gbps: float) -> float:
    """The pause frames a second that hold a link shut: each stops it for 65,535 times 512 bits."""
    return gbps * 1e9 / (512 * 65535)


@dataclass
class Traffic:
    """What passed through one switch between two samples. Counts are increases."""

    window: tuple[float, float] | None  # of the pause counters, on this machine's clock
    seconds: float
    speeds: Mapping[str, float]  # Gb/s
    rates: dict[Key, PortRates] = field(default_factory=dict)
    # Whether a queue stands still; absent where that cannot be told.
    stalled: dict[Key, bool] = field(default_factory=dict)
    deadlocks: dict[Key, int] = field(default_factory=dict)  # only those that rose
    loads: dict[str, list[float]] = field(default_factory=dict)  # by port and queue, as parts of line rate
    packet_rates: dict[str, float] = field(default_factory=dict)  # of all queues of a port
    drops: dict[Key, int] = field(default_factory=dict)  # only those that rose, lossy queues too
    marks: dict[str, int] = field(default_factory=dict)
    # Queues that a trace cannot follow: lossless ones without a rate, and paused ones of unmanaged ports.
    blind: list[Key] = field(default_factory=list)
    busy: dict[str, float] = field(default_factory=dict)  # the switch's own, slow, average of each port

    @property
    def has_moved(self) -> bool:
        return any(map(any, self.loads.values()))

    def is_flooded(self, key: Key, limits: Thresholds) -> bool:
        """Whether a queue receives enough pauses to hold it shut."""
        received = self.rates[key].received_rate if key in self.rates else None
        return received is not None and received >= limits.storm_share * stall_rate(self.speeds[key[0]])


def standing_rates(sample: Sample) -> list[PortRates]:
    """From one sample, with the switch's own pause rates."""
    host, links, managed = sample.switch.name, sample.links or {}, set(sample.switch.ports)
    return [
        PortRates(
            host,
            port,
            queue,
            links[port].up if port in links else None,
            got,
            sent,
            dead,
            back,
            got_rate,
            sent_rate,
        )
        for port, queue, got, got_rate, dead, sent, sent_rate, back in (sample.pfc or {}).values()
        if port in managed
    ]


def measure(
    old: Sample, new: Sample, lossless: Collection[Key], limits: Thresholds, interval_s: float | None
) -> Traffic | None:
    """None if the interval is of no use. Gaps are noted on the samples."""
    paired = new.pfc is not None and old.pfc is not None
    if not (paired or old.snapshot.pasted):
        return None
    repeated = show.PFC if paired else show.split_scope(next(iter(old.snapshot.outputs)))[0]
    seconds, window = elapsed(old, new, repeated, interval_s)
    if _has_rebooted(old, new, seconds if window else 0):
        note_reset(new, None, "it rebooted")
        return None
    traffic = Traffic(window, seconds, port_speeds(new))
    traffic.busy = {port: (link.out_percent or 0) / 100 for port, link in (new.links or {}).items()}
    if paired:
        _pauses(old, new, traffic)
    traffic.blind = [key for key in lossless if key not in traffic.rates and key[0] not in new.down] + [
        key
        for key, now in (new.pfc or {}).items()
        if now.port not in traffic.speeds
        and (now.received - (old.pfc or {}).get(key, now).received) / seconds > limits.spreading_rate
    ]
    _marks(old, new, traffic, interval_s)
    if new.queues is not None and old.queues is not None:
        queue_seconds, _ = elapsed(old, new, show.QUEUES, interval_s)
        _queues(old, new, traffic, queue_seconds)
        _progress(new, traffic, limits, queue_seconds)
    return traffic


def elapsed(
    old: Sample, new: Sample, command: str, interval_s: float | None
) -> tuple[float, tuple[float, float] | None]:
    form = new.snapshot.asked(command)[0]
    start, end = old.snapshot.taken.get(form), new.snapshot.taken.get(form)
    if start is not None and end is not None:
        if end > start:
            return end - start, (start, end)
        if end < start or not interval_s:
            raise InputError(
                f"the earlier snapshot of `{new.switch.name}` was not taken before the later one",
                "give the newer folder to `--from` and the older one to `--since`",
            )
    if not interval_s:
        raise InputError("the snapshots hold no times", "give the seconds between them with `--interval`")
    return interval_s, None


def _has_rebooted(old: Sample, new: Sample, seconds: float) -> bool:
    """After a long interval, uptime and counters may have passed their old values again."""
    with suppress(UnknownError):  # a reboot also shows as counters that fell
        before, after = version_of(old.snapshot), version_of(new.snapshot)
        if before and after and before.uptime_s is not None and after.uptime_s is not None:
            return after.uptime_s < max(before.uptime_s, seconds - _UPTIME_SLACK_S)
    return False


def note_reset(sample: Sample, port: str | None, evidence: str) -> None:
    sample.tally.doubt(codes_where(lambda check: check.samples != "none"), Place(sample.switch.name, port))
    message = "counters were reset between the samples"
    sample.report(
        "counter-reset", "info", message, "find out who cleared them, or why it rebooted", port, evidence
    )
    message = "no rate can be taken across a counter reset"
    sample.report(UnknownError.code, "unknown", message, "take two new samples", port)


def port_speeds(sample: Sample) -> dict[str, float]:
    links: Mapping[str, displays.InterfaceRow] = sample.links or {}
    return {
        port: (links[port].gbps if port in links else None) or sample.switch.speed(port) or port.gbps / _LANES
        for port in sample.switch.ports
    }


def _pauses(old: Sample, new: Sample, traffic: Traffic) -> None:
    earlier = old.pfc or {}
    for now in standing_rates(new):
        key = (now.port, now.queue)
        was = earlier.get(key)
        if was is None:
            old.lacks(show.PFC, *key)
            continue
        got, sent = now.received - was.received, now.transmitted - was.transmitted
        deadlocks = now.deadlocks - was.deadlocks
        if min(got, sent, deadlocks, now.recoveries - was.recoveries) < 0:
            note_reset(new, now.port, f"a PFC counter of queue {now.queue} fell")
            continue
        traffic.rates[key] = PortRates(*now[:8], got / traffic.seconds, sent / traffic.seconds)
        if deadlocks:
            traffic.deadlocks[key] = deadlocks


def rises(
    old: Sample, new: Sample, command: str, reader: Callable[[str], Sequence[Count]], ports: Collection[str]
) -> dict[str | None, int]:
    """How far the count of each port rose. The key None is the count for the whole switch."""
    after = totals(new, command, reader)
    before = None if after is None else totals(old, command, reader)
    if before is None or after is None:
        return {}
    if None not in after:
        new.unlisted(command, (port for port in ports if port not in before and port not in after))
    found = {}
    for port in (None, *ports):
        if (port in before) != (port in after):
            (new if port in before else old).lacks(command, port)
        elif port in after and after[port] < before[port]:
            note_reset(new, port, f"its count in `{command}` fell")
        elif port in after:
            found[port] = after[port] - before[port]
    return found


def totals(
    sample: Sample, command: str, reader: Callable[[str], Sequence[Count]]
) -> dict[str | None, int] | None:
    rows = sample.table(command, reader)
    if rows is None:
        return None
    found: dict[str | None, int] = {}
    for row in rows:
        found[row.port] = found.get(row.port, 0) + row[1]
    return found


def _marks(old: Sample, new: Sample, traffic: Traffic, interval_s: float | None) -> None:
    found = rises(old, new, show.MARKS, statistics.marks, traffic.speeds)
    traffic.marks = {port: marked for port, marked in found.items() if port}
    if not traffic.marks:
        return
    seconds, _ = elapsed(old, new, show.MARKS, interval_s)
    marked = totals(new, show.MARKS, statistics.marks) or {}
    for key, rates in traffic.rates.items():
        if (rise := traffic.marks.get(rates.port)) is not None:
            traffic.rates[key] = rates._replace(mark_rate=rise / seconds, marked=marked[rates.port])


def _queues(old: Sample, new: Sample, traffic: Traffic, seconds: float) -> None:
    before, after = old.queues or {}, new.queues or {}
    for port, gbps in traffic.speeds.items():
        for queue in QUEUES:
            key = (port, queue)
            was, now, rates = before.get(key), after.get(key), traffic.rates.get(key)
            if was is None or now is None:
                if rates:
                    (new if now is None else old).lacks(show.QUEUES, *key)
                continue
            if was == now and not rates:  # most queues are idle
                continue
            packets, octets = now.packets - was.packets, now.bytes - was.bytes
            dropped = now.dropped - was.dropped
            if packets < 0 or octets < 0 or dropped < 0:
                note_reset(new, port, f"a packet counter of queue {queue} fell")
                continue
            span = _span(octets * 8, now.bit_rate, seconds)
            load = octets * 8 / span / (gbps * 1e9)
            traffic.loads.setdefault(port, [0.0] * len(QUEUES))[queue] = load
            traffic.packet_rates[port] = traffic.packet_rates.get(port, 0) + packets / span
            if dropped:
                traffic.drops[key] = dropped
            if rates:
                traffic.rates[key] = rates._replace(
                    packet_rate=packets / span, load=load, drop_rate=dropped / seconds, dropped=now.dropped
                )


def _span(bits: int, printed_rate: int | None, seconds: float) -> float:
    """The time that a rise covers. A lagging counter catches up in one jump, which is no burst."""
    span = bits / printed_rate if printed_rate and seconds < QUEUE_COUNTER_LAG_S else 0
    return span if seconds < span <= seconds + QUEUE_COUNTER_LAG_S else seconds


def _progress(new: Sample, traffic: Traffic, limits: Thresholds, seconds: float) -> None:
    """Queue counters can lag, so over a short interval a second sign must confirm that one stands still."""
    refreshed, queues, links = traffic.has_moved, new.queues or {}, new.links or {}
    for key, rates in traffic.rates.items():
        if rates.load is None:
            continue
        if rates.load >= limits.stalled_share:
            traffic.stalled[key] = False
            continue
        average = links[rates.port].out_percent if rates.port in links else None
        port_is_quiet = average is not None and average / 100 < limits.stalled_share
        printed = queues[key].bit_rate
        rate_is_low = printed is not None and printed < limits.stalled_share * traffic.speeds[key[0]] * 1e9
        if (
            seconds >= QUEUE_COUNTER_LAG_S
            or key in traffic.deadlocks
            or (rate_is_low and refreshed)
            or (port_is_quiet and (rate_is_low or printed is None))
        ):
            traffic.stalled[key] = True
