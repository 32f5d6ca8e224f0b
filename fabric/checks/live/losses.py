"""Packets that one switch dropped or received damaged: between two samples, and before them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from fabric.checks.live.sample import Key, Sample
from fabric.checks.live.traffic import QUEUE_COUNTER_LAG_S, Traffic, rises
from fabric.errors import UnknownError
from fabric.vrp import commands as show
from fabric.vrp import statistics
from fabric.vrp.snapshot import version_of
from fabric.words import counted

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)\s+(\d\d:\d\d:\d\d)")
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60))
_EGRESS = "lossless queue {} drops packets on their way out"
_EGRESS_HELP = "its buffer limit is below what the senders' xoff and headroom admit: lower xoff"
INGRESS = "ingress"  # a cause
_INGRESS = "packets are dropped on their way in, although PFC is on"
_INGRESS_HELP = "raise the headroom, or check that the neighbour obeys pauses"
_OLD_HELP = "if the cause is fixed, clear the counter on the switch; else "


def check_standing(sample: Sample, lossless: Collection[Key]) -> None:
    """From one sample. Only the switch's own drop rate tells that a count still rises."""
    _drop_rates(sample, lossless)
    _past_drops(sample, lossless)


def _drop_rates(sample: Sample, lossless: Collection[Key]) -> None:
    """The switch's own rates. Between two samples they show what a lagging count does not yet."""
    queues = sample.used_queues
    dropping = [row for row in queues or () if row.dropped or row.drop_rate]
    for row in dropping:
        if row[:2] in lossless and row.drop_rate and not sample.has_finding("lossless-drop", row.port):
            evidence = f"{row.dropped:,} dropped, {row.drop_rate:,} a second"
            sample.report(
                "lossless-drop", "error", _EGRESS.format(row.queue), _EGRESS_HELP, row.port, evidence
            )
    rows = sample.ingress_drops if sample.holds(show.INGRESS_DROPS) else None
    ports = {port for port, _ in lossless}
    rates = {row.port: row.drop_rate for row in rows or () if row.drop_rate and row.port in ports}
    if queues is not None and sum(rates.values()) > sum(
        row.drop_rate or 0 for row in dropping if row[:2] not in lossless
    ):
        for port, rate in rates.items():
            if not sample.has_finding("lossless-drop", port):
                sample.report(
                    "lossless-drop",
                    "error",
                    _INGRESS,
                    _INGRESS_HELP,
                    port,
                    f"{rate:,} a second",
                    cause=INGRESS,
                )


def check(old: Sample, new: Sample, traffic: Traffic, lossless: Collection[Key]) -> None:
    new.cover("lossless-drop", lossless)
    _egress_drops(new, traffic, lossless)
    _ingress_drops(old, new, traffic, lossless)
    _drop_rates(new, lossless)
    _past_drops(new, lossless)


def _egress_drops(sample: Sample, traffic: Traffic, lossless: Collection[Key]) -> None:
    for key, dropped in traffic.drops.items():
        if key in lossless:
            deadlocked = key in traffic.deadlocks
            help = (
                "deadlock recovery discards packets: fix the deadlock first" if deadlocked else _EGRESS_HELP
            )
            sample.report(
                "lossless-drop",
                "error",
                _EGRESS.format(key[1]),
                help,
                key[0],
                f"{dropped:,} dropped",
                dropped=dropped,
            )


def _ingress_drops(old: Sample, new: Sample, traffic: Traffic, lossless: Collection[Key]) -> None:
    ports = dict.fromkeys(port for port, _ in lossless)
    drops = rises(old, new, show.INGRESS_DROPS, statistics.ingress_drops, ports)
    # The count is for all priorities, and includes packets that a lossy queue dropped on their way out.
    lossy = sum(dropped for key, dropped in traffic.drops.items() if key not in lossless)
    explained = sum(drops.values()) <= lossy
    for port, rise in drops.items():
        if rise and explained:
            new.skip("lossless-drop", "ingress drops are no more than those of the lossy queues", [port])
        elif rise:
            new.report(
                "lossless-drop",
                "error",
                _INGRESS,
                _INGRESS_HELP,
                port,
                f"{rise:,} dropped",
                cause=INGRESS,
                dropped=rise,
            )
    if drops and _tail_drops(new) > _tail_drops(old) and not lossy:
        message = "the switch began to drop at the tail of a queue, and no lossy queue dropped anything"
        evidence = "`Tail drop occurs` turned to yes between the samples"
        # A lossy queue is ruled out only once the queue counters have had time to show its drops.
        settled = traffic.seconds >= QUEUE_COUNTER_LAG_S and _queue_drops(old) == _queue_drops(new) != {}
        new.report("lossless-drop", "error" if settled else "warning", message, _INGRESS_HELP, None, evidence)


def _queue_drops(sample: Sample) -> dict[Key, int]:
    return {key: row.dropped for key, row in (sample.queues or {}).items()}


def _tail_drops(sample: Sample) -> int:
    return sum(bool(row.tail_drop) for row in sample.ingress_drops or ())


def _past_drops(sample: Sample, lossless: Collection[Key]) -> None:
    """Counts that no finding explains yet."""

    def report(message: str, help: str, port: str | None, count: str, last: str = "") -> None:
        if not sample.has_finding("lossless-drop", port):
            evidence = f"{count}{age_of_count(sample, last)}"
            sample.report("lossless-drop", "warning", message, _OLD_HELP + help, port, evidence, past=True)

    dropping = [row for row in sample.used_queues or () if row.dropped]
    for row in dropping:
        if row[:2] in lossless:
            message = f"lossless queue {row.queue} has dropped packets in the past"
            report(message, _EGRESS_HELP, row.port, f"{row.dropped:,} dropped", row.last_drop)
    if not sample.holds(show.INGRESS_DROPS):
        return
    if any(row.port is None and row.tail_drop is None for row in sample.ingress_drops or ()):
        sample.unclear(show.INGRESS_DROPS, "does not say whether tail drops occur")
    ports = {None, *(port for port, _ in lossless)}
    rows = [row for row in sample.ingress_drops or () if (row.dropped or row.tail_drop) and row.port in ports]
    lossy = sum(row.dropped for row in dropping if row[:2] not in lossless)
    unexplained = sum(row.dropped for row in rows) > lossy
    for each in rows:
        if each.dropped and unexplained:
            message = "packets have been dropped on their way in, although PFC is on"
            report(message, _INGRESS_HELP, each.port, f"{each.dropped:,} dropped", each.last_drop)
        elif each.tail_drop and not dropping:
            message = "the switch has dropped at the tail of a queue, and no queue's count explains it"
            report(message, _INGRESS_HELP, None, "`Tail drop occurs` is yes")
        elif each.tail_drop:
            sample.skip("lossless-drop", "`Tail drop occurs` is yes, and does not tell for which queue")


def age_of_count(sample: Sample, last: str = "") -> str:
    """When a count last rose, on the switch's own clock; else how old it can be."""
    version = None
    with suppress(UnknownError):
        version = version_of(sample.snapshot)
    uptime_s = version.uptime_s if version else None
    if not (found := _TIME.search(last)):
        return "" if uptime_s is None else f", within the {span(uptime_s)} since the switch booted"
    when = " ".join(found.groups())
    if version and version.started and uptime_s is not None:
        with suppress(ValueError, OverflowError):
            now = datetime.fromisoformat(version.started) + timedelta(seconds=uptime_s)
            if (seconds := (now - datetime.fromisoformat(when)).total_seconds()) >= 0:
                return f", the last {span(seconds)} ago, at {when}"
    return f", the last at {when}"


def span(seconds: float) -> str:
    unit, length = next((span for span in _SPANS if seconds >= span[1]), _SPANS[-1])
    return counted(int(seconds // length), unit)
