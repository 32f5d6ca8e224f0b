"""Checks on one switch's counters."""

from collections.abc import Collection

from fabric.checks.live import load, losses
from fabric.checks.live.sample import Key, Sample
from fabric.checks.live.traffic import Traffic, port_speeds, stall_rate
from fabric.findings import TooSoon
from fabric.site.model import Site
from fabric.site.plan import Policy

Lossless = Collection[Key]

TRIGGER_REFRESH_S = 20
_STALE_TRIGGERS = (
    "the queue has deadlocked often enough to lose PFC, and the status that shows this "
    f"can be {TRIGGER_REFRESH_S} s old: take two samples at least that far apart"
)
_DEADLOCK_HELP = (
    "on a server's port suspect its NIC; between switches look for a routing loop or a failed link"
)
_SAMPLE_TWICE = "run `fabricc verify --interval 30`"


def faces_server(site: Site, host: str, port: str) -> bool:
    """A cabling sheet may leave a leaf's servers out."""
    link = site.cables[host].get(port)
    if link:
        return link.other(host).host not in site.switches
    return site.switches[host].role == "leaf" and bool(site.cables[host])


def check_standing(site: Site, sample: Sample, lossless: Lossless) -> None:
    """What one sample shows: the counts since the counters began, and the switch's own rates."""
    _standing_pauses(site, sample, lossless)
    _stale_triggers(sample, lossless, steady=())
    losses.check_standing(sample, lossless)
    load.check_standing(site, sample)


def _standing_pauses(site: Site, sample: Sample, lossless: Lossless) -> None:
    for code in ("deadlock-detected", "pause-rate-high"):
        sample.cover(code, lossless)
    limits, links, speeds = site.plan.thresholds, sample.links or {}, port_speeds(sample)
    for key, row in (sample.pfc or {}).items():
        received, transmitted = row.received_rate or 0, row.transmitted_rate or 0
        if key not in lossless:
            continue
        if row.received_rate is None or row.transmitted_rate is None:
            sample.skip("pause-rate-high", "the switch prints no pause rate for the port", [row.port])
        if not (row.deadlocks or row.recoveries or max(received, transmitted) > limits.noise_floor):
            continue
        counts = f"{row.deadlocks:,} deadlocks, {row.recoveries:,} recoveries"
        if row.deadlocks > row.recoveries:
            message = f"queue {row.queue} has deadlocked more often than it has recovered"
            sample.report("deadlock-detected", "error", message, _DEADLOCK_HELP, row.port, counts)
        elif row.recoveries:
            message = f"queue {row.queue} has deadlocked in the past"
            sample.report(
                "deadlock-detected",
                "warning",
                message,
                f"{_SAMPLE_TWICE} to see if it goes on",
                row.port,
                counts,
                past=True,
            )
        rates = f"receives {received:,} and sends {transmitted:,} pauses/s"
        link = links.get(row.port)
        quiet = link and link.out_percent is not None and link.out_percent / 100 < limits.stalled_share
        if quiet and received >= limits.storm_share * stall_rate(speeds[row.port]):
            message = f"queue {row.queue} receives enough pauses to hold the link shut, and the port is idle"
            sample.report(
                "pause-storm", "warning", message, f"{_SAMPLE_TWICE} to trace them", row.port, rates
            )
        elif max(received, transmitted) > limits.pause_rate_high:
            message = f"priority {row.queue} pauses more than {limits.pause_rate_high:,.0f} times a second"
            sample.report(
                "pause-rate-high", "warning", message, f"{_SAMPLE_TWICE} to trace them", row.port, rates
            )
        elif received > limits.slow_receiver_rate and faces_server(site, sample.switch.name, row.port):
            message = (
                f"a server pauses queue {row.queue} over {limits.slow_receiver_rate:,.0f} times a second"
            )
            sample.report("slow-receiver", "warning", message, f"{_SAMPLE_TWICE} to confirm", row.port, rates)


def check(site: Site, old: Sample, new: Sample, traffic: Traffic, lossless: Lossless) -> None:
    new.cover("deadlock-detected", lossless)
    _deadlocks(old, new, traffic)
    _late_pauses(site, new, traffic)
    refreshed = traffic.seconds >= TRIGGER_REFRESH_S
    _stale_triggers(new, lossless, traffic.rates.keys() - traffic.deadlocks.keys() if refreshed else ())
    losses.check(old, new, traffic, lossless)
    load.check(site, new, traffic)
    _wrong_queue(site, new, traffic)
    paused = any(rates.received_rate or rates.transmitted_rate for rates in traffic.rates.values())
    if traffic.rates and not paused and not any(rates.load for rates in traffic.rates.values()):
        seen = "carried nothing" if traffic.loads else "saw no pause"
        new.skip("idle", f"the lossless queues {seen} between the samples, so nothing is proved under load")


def _late_pauses(site: Site, sample: Sample, traffic: Traffic) -> None:
    """Pauses that began late in the interval show in the switch's own rate, and little in the count."""
    limits = site.plan.thresholds
    for key, rates in traffic.rates.items():
        row = (sample.pfc or {})[key]
        printed = max(row.received_rate or 0, row.transmitted_rate or 0)
        measured = max(rates.received_rate or 0, rates.transmitted_rate or 0)
        if printed > limits.pause_rate_high >= measured:
            message = f"priority {row.queue} pauses more heavily now than it did between the samples"
            evidence = f"the switch shows {printed:,} pauses/s"
            sample.report("pause-rate-high", "warning", message, "take two new samples", row.port, evidence)


def _stale_triggers(sample: Sample, lossless: Lossless, steady: Collection[Key]) -> None:
    """The status lags, but the deadlock count does not, and PFC stays on until that reaches the threshold."""
    for key, row in (sample.pfc or {}).items():
        if row.deadlocks and key in lossless and key not in steady:
            trigger = (sample.triggers or {}).get(key)
            if trigger and trigger.status == "LinkUp" and row.deadlocks >= trigger.threshold:
                sample.skip("pfc-auto-disabled", _STALE_TRIGGERS, [row.port], TooSoon)


def _deadlocks(old: Sample, new: Sample, traffic: Traffic) -> None:
    for key, now in traffic.rates.items():
        if not (now.deadlocks or now.recoveries):
            continue
        was = (old.pfc or {})[key]
        counts = (
            f"deadlocks {was.deadlocks} to {now.deadlocks}, recoveries {was.recoveries} to {now.recoveries}"
        )
        unrecovered = was.deadlocks > was.recoveries and now.deadlocks > now.recoveries
        if unrecovered:
            message = f"queue {now.queue} stays deadlocked: it has not recovered in either sample"
            new.report("deadlock-unrecovered", "error", message, "isolate the port", now.port, counts)
        if key in traffic.deadlocks:
            message = f"queue {now.queue} deadlocked between the samples"
            new.report("deadlock-detected", "error", message, _DEADLOCK_HELP, now.port, counts)
        elif not unrecovered:
            message = f"queue {now.queue} has deadlocked in the past, but not between the samples"
            help = "find the time in the switch's log"
            new.report("deadlock-detected", "warning", message, help, now.port, counts, past=True)


def _wrong_queue(site: Site, sample: Sample, traffic: Traffic) -> None:
    limits, host = site.plan.thresholds, sample.switch.name
    help = "check the servers' DSCP with `fabricc nic verify`, and the port's trust with `fabricc explain`"
    planned: dict[str, tuple[int, ...]] = {}
    for applied, ports in site.policies.of_ports(sample.switch).items():
        queues = applied.policy.lossless
        planned |= dict.fromkeys(ports, queues)
        if not queues or _has_bulk_class(applied.policy, limits.busy_share):
            continue
        served = [port for port in ports if faces_server(site, host, port)]
        sample.tally.cover("wrong-queue", sample.switch.name, served)
        for port in served:
            loads = traffic.loads.get(port)
            if not loads or (total := sum(loads)) <= limits.busy_share:
                continue
            paused = any(traffic.is_flooded((port, queue), limits) for queue in queues)
            if not paused and sum(loads[queue] for queue in queues) < limits.stalled_share * total:
                message = f"a busy server port carries its traffic in lossy queue {loads.index(max(loads))}"
                sample.report("wrong-queue", "error", message, help, port, f"{total:.0%} of line rate")
    for rates in traffic.rates.values():
        if rates.queue not in planned[rates.port] and (rates.received_rate or 0) > limits.noise_floor:
            message = f"pauses arrive for priority {rates.queue}, which the plan does not make lossless"
            sample.report(
                "wrong-queue", "error", message, help, rates.port, f"{rates.received_rate:,.0f} pauses/s"
            )


def _has_bulk_class(policy: Policy, busy_share: float) -> bool:
    """A lossy class that the plan gives a DSCP, or enough weight to keep a port busy."""
    weights = sum(traffic.weight or 0 for traffic in policy.classes.values())
    return any(
        traffic.dscp or (traffic.weight or 0) > busy_share * weights
        for name, traffic in policy.classes.items()
        if not traffic.lossless and policy.purpose_of(name) == "other"
    )
