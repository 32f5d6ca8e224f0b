"""Congestion that causes no pause: traffic that takes one of several equal paths, and heavy ECN marking."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from fabric.checks.live.sample import Sample
from fabric.checks.live.traffic import Traffic, totals
from fabric.site.model import TIERS, Site
from fabric.vrp import commands as show
from fabric.vrp import statistics

_FEWEST_PACKETS = 1000  # a share of fewer says nothing


def check_standing(site: Site, sample: Sample) -> None:
    _balance(site, sample, {})
    if not sample.holds(show.MARKS) or sample.used_queues is None:
        return
    marks = totals(sample, show.MARKS, statistics.marks) or {}
    packets: Counter[str | None] = Counter()
    for row in sample.used_queues:
        packets[row.port] += row.packets
    for port in sample.switch.ports:
        if marks.get(port, 0) > packets[port]:
            reason = "there are more marks than packets, so the two counts did not begin together"
            sample.skip("ecn-marks-heavy", reason, [port])
        elif packets[port] >= _FEWEST_PACKETS:
            _marked_share(site, sample, port, marks.get(port, 0) / packets[port], "since the counters began")


def check(site: Site, sample: Sample, traffic: Traffic) -> None:
    _balance(site, sample, {port: sum(loads) for port, loads in traffic.loads.items()})
    marking = {rates.port: rates.mark_rate for rates in traffic.rates.values()}
    sample.tally.cover("ecn-marks-heavy", sample.switch.name, marking)
    for port, mark_rate in marking.items():
        packet_rate = traffic.packet_rates.get(port, 0)
        if mark_rate and packet_rate * traffic.seconds >= _FEWEST_PACKETS:
            _marked_share(site, sample, port, min(mark_rate / packet_rate, 1), "between the samples")
        elif mark_rate and mark_rate * traffic.seconds >= _FEWEST_PACKETS and traffic.loads:
            sample.skip("ecn-marks-heavy", "packets were marked, but the queue counters lag behind", [port])


def _marked_share(site: Site, sample: Sample, port: str, share: float, period: str) -> None:
    limit = site.plan.thresholds.marked_share
    if share > limit:
        sample.report(
            "ecn-marks-heavy",
            "warning",
            f"more than {limit:.0%} of the port's packets are marked with ECN, so their senders slow down",
            "if the port is not full, raise the ECN thresholds; if it is, check that the senders obey CNPs",
            port,
            f"{share:.0%} marked {period}",
        )


def _balance(site: Site, sample: Sample, measured: Mapping[str, float]) -> None:
    """By the loads between the samples, and by the switch's own slower average."""
    groups = _equal_paths(site, sample)
    if not groups:
        return
    sample.tally.cover("uplink-imbalance", sample.switch.name, (port for ports in groups for port in ports))
    limits, links = site.plan.thresholds, sample.links or {}
    for ports in groups:
        percents = {port: links[port].out_percent for port in ports if port in links}
        averages = {port: percent / 100 for port, percent in percents.items() if percent is not None}
        unread = (port for port in percents if port not in averages and port not in measured)
        sample.skip("uplink-imbalance", "the switch prints no load for the port", unread)
        for loads in ({port: measured[port] for port in ports if port in measured}, averages):
            full = [port for port, load in loads.items() if load >= limits.saturated_share]
            idle = [port for port, load in loads.items() if load < limits.busy_share]
            for port in full if idle else ():
                beside = ", ".join(f"{other} at {loads[other]:.0%}" for other in idle)
                sample.report(
                    "uplink-imbalance",
                    "warning",
                    "a link is full, while an equal path beside it is idle",
                    "check that the routes use every path, and that the ECMP hash takes the UDP source port",
                    port,
                    f"{loads[port]:.0%} of line rate, beside {beside}",
                )
            if full and idle:
                break


def _equal_paths(site: Site, sample: Sample) -> list[list[str]]:
    """Of the links that are up: all uplinks, and parallel cables to any other switch."""
    switch = sample.switch
    groups: dict[str | None, list[str]] = defaultdict(list)
    for port, link in site.cables[switch.name].items():
        far = site.switches.get(link.other(switch.name).host)
        if far and port and link.kind == "data" and port not in sample.down:
            groups[None if TIERS[far.role] > TIERS[switch.role] else far.name].append(port)
    return [ports for ports in groups.values() if len(ports) > 1]
