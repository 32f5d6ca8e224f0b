"""Checks on one switch's counters."""

from collections.abc import Collection

from fabric.checks.live.sample import Key, Sample
from fabric.checks.live.traffic import Traffic, note_reset, port_speeds, rises, stall_rate
from fabric.site.model import Site
from fabric.site.plan import Policy
from fabric.switch import commands as show
from fabric.switch import statistics

Lossless = Collection[Key]

# The checks that one sample cannot serve.
RATE_CHECKS = (
    *("pause-storm", "slow-receiver", "pause-spreading", "pause-asymmetry"),
    *("lossless-drop", "ecn-never-marks", "ecn-without-cnp", "wrong-queue"),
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
    """What one sample shows: deadlocks since the counters began, and the switch's own pause rates."""
    limits, links, speeds = site.plan.thresholds, sample.links or {}, port_speeds(sample)
    for key, row in (sample.pfc or {}).items():
        received, transmitted = row.received_rate or 0, row.transmitted_rate or 0
        if not (row.deadlocks or max(received, transmitted) > limits.noise_floor) or key not in lossless:
            continue
        counts = f"{row.deadlocks:,} deadlocks, {row.recoveries:,} recoveries"
        if row.deadlocks > row.recoveries:
            message = f"queue {row.queue} has deadlocked more often than it has recovered"
            sample.report("deadlock-detected", "error", message, _DEADLOCK_HELP, row.port, counts)
        elif row.deadlocks:
            message = f"queue {row.queue} has deadlocked in the past"
            sample.report(
                "deadlock-detected",
                "warning",
                message,
                f"{_SAMPLE_TWICE} to see if it goes on",
                row.port,
                counts,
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


def check(site: Site, old: Sample, new: Sample, traffic: Traffic, lossless: Lossless) -> None:
    _deadlocks(old, new, traffic)
    _egress_drops(new, traffic, lossless)
    _ingress_drops(old, new, traffic, lossless)
    _wrong_queue(site, new, traffic)
    _link_errors(old, new)
    paused = any(rates.received_rate or rates.transmitted_rate for rates in traffic.rates.values())
    if traffic.rates and not paused and not any(rates.load for rates in traffic.rates.values()):
        seen = "carried nothing" if traffic.loads else "saw no pause"
        new.skip("idle", f"the lossless queues {seen} between the samples, so nothing is proved under load")


def _deadlocks(old: Sample, new: Sample, traffic: Traffic) -> None:
    for key, now in traffic.rates.items():
        if not now.deadlocks:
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
            new.report(
                "deadlock-detected", "warning", message, "find the time in the switch's log", now.port, counts
            )


def _egress_drops(sample: Sample, traffic: Traffic, lossless: Lossless) -> None:
    for key, dropped in traffic.drops.items():
        if key in lossless:
            help = (
                "deadlock recovery discards packets: fix the deadlock first"
                if key in traffic.deadlocks
                else "its buffer limit is below what the senders' xoff and headroom admit: lower xoff"
            )
            message = f"lossless queue {key[1]} drops packets on their way out"
            sample.report("lossless-drop", "error", message, help, key[0], f"{dropped:,} dropped")


def _ingress_drops(old: Sample, new: Sample, traffic: Traffic, lossless: Lossless) -> None:
    ports = dict.fromkeys(port for port, _ in lossless)
    drops = rises(old, new, show.INGRESS_DROPS, statistics.ingress_drops, ports)
    # The count is for all priorities, and includes packets that a lossy queue dropped on their way out.
    lossy = sum(dropped for key, dropped in traffic.drops.items() if key not in lossless)
    explained = sum(drops.values()) <= lossy
    for port, rise in drops.items():
        if rise and explained:
            new.skip("lossless-drop", "ingress drops are no more than those of the lossy queues", [port])
        elif rise:
            message = "packets are dropped on their way in, although PFC is on"
            help = "raise the headroom, or check that the neighbour obeys pauses"
            new.report("lossless-drop", "error", message, help, port, f"{rise:,} dropped")


def _wrong_queue(site: Site, sample: Sample, traffic: Traffic) -> None:
    limits, host = site.plan.thresholds, sample.switch.name
    help = "check the servers' DSCP with `fabricc nic verify`, and the port's trust with `fabricc explain`"
    planned: dict[str, tuple[int, ...]] = {}
    for applied, ports in site.policies.of_ports(sample.switch).items():
        queues = applied.policy.lossless
        planned |= dict.fromkeys(ports, queues)
        if not queues or _has_bulk_class(applied.policy, limits.busy_share):
            continue
        for port in ports:
            loads = traffic.loads.get(port)
            if not loads or (total := sum(loads)) <= limits.busy_share or not faces_server(site, host, port):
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


def _link_errors(old: Sample, new: Sample) -> None:
    if new.links is None or old.links is None:
        return
    for port in new.switch.ports:
        was, now = old.links.get(port), new.links.get(port)
        if not was or not now:
            continue
        if was.up != now.up:
            message, states = "the link went up or down between the samples", f"{was.state}, then {now.state}"
            new.report("link-degraded", "warning", message, "check the cable and transceivers", port, states)
        errors = [(now.in_errors or 0) - (was.in_errors or 0), (now.out_errors or 0) - (was.out_errors or 0)]
        if min(errors) < 0:
            note_reset(new, port, "an error counter fell")
        elif any(errors):
            message = "the port counts damaged frames, which PFC cannot prevent"
            counts = f"{errors[0]:,} in, {errors[1]:,} out"
            new.report(
                "link-degraded",
                "warning",
                message,
                "clean or replace the cable and transceivers",
                port,
                counts,
            )
