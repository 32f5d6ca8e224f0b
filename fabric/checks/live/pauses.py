"""Findings about pauses and ECN that take the whole fabric's counters."""

from collections.abc import Collection, Iterator, Mapping

from fabric.checks.live.counters import faces_server
from fabric.checks.live.diagnosis import Storm
from fabric.checks.live.storms import UNLISTED, Trace, trace
from fabric.checks.live.traffic import QUEUE_COUNTER_LAG_S, Traffic
from fabric.checks.mesh import far_end
from fabric.checks.proofs import Tally
from fabric.findings import Finding, Place, Severity
from fabric.site.model import Site

_SPREAD_HOPS = 2
_EVIDENCE_HOPS = 40
_HELP = {
    "stuck-nic": "shut the port or reset the NIC, then check its driver and firmware",
    "slow-receiver": "check the server: PCIe width and speed, page size, NIC firmware",
    "congested-port": "the port is offered more than it carries: mark earlier with ECN, or spread the load",
    "deadlock": "shut one cable of the cycle, then repair the links or routes that made traffic bounce",
    "untraced": "take two new samples that cover it, with its cables in the cabling",
}


def check(
    site: Site, traffic: Mapping[str, Traffic], down: Collection[Place], tally: Tally
) -> tuple[list[Finding], tuple[Storm, ...]]:
    """The findings, and the storms that gave one, the widest first."""
    traces = trace(site, traffic, down)
    traces.sort(key=lambda found: (not found.stalled, -len(found.storm.servers), -len(found.storm.hops)))
    findings: list[Finding] = []
    storms = []
    for found in traces:
        storm = found.storm._replace(lead=_origin(traffic, found))
        if own := list(_of_trace(site, traffic, found._replace(storm=storm))):
            findings += own
            suspected = storm.kind in ("stuck-nic", "deadlock") and own[0].severity != "error"
            storms.append(storm._replace(confirmed=not suspected))
    stalled = {place for found in traces if found.stalled for place in _places(found.storm)}
    findings += _high_rates(site, traffic, stalled)
    findings += _asymmetries(site, traffic, tally)
    findings += _marks_without_cnp(site, traffic)
    _cover(site, traffic, tally)
    return findings, tuple(storms)


def _cover(site: Site, traffic: Mapping[str, Traffic], tally: Tally) -> None:
    has_cnp = bool(_cnp_queues(site))
    for host, measured in traffic.items():
        ports = {port for port, _ in (*measured.rates, *measured.blind) if port in measured.speeds}
        for code in ("pause-storm", "pause-spreading", "pause-rate-high", "ecn-never-marks"):
            tally.cover(code, host, ports)
        served = {port for port in ports if faces_server(site, host, port)}
        tally.cover("slow-receiver", host, served)
        tally.cover("ecn-without-cnp", host, served if has_cnp else ())


def _of_trace(site: Site, traffic: Mapping[str, Traffic], found: Trace) -> Iterator[Finding]:
    storm, limits = found.storm, site.plan.thresholds

    def finding(code: str, severity: Severity, help: str = "") -> Finding:
        evidence, where = _evidence(traffic, storm, limits.saturated_share), _places(storm)
        cause, help = f"{storm.kind} at {storm.origin}, priority {storm.priority}", help + _HELP[storm.kind]
        located = storm.origin.port is not None
        return Finding(
            code, severity, storm.message, help, where, None, evidence, cause=cause, located=located
        )

    if found.stalled or (storm.kind == "deadlock" and any(channel.deadlocking for channel in found.start)):
        yield finding("pause-storm", "error")
    elif storm.kind != "congested-port" and found.start[0].suspect:
        yield finding("pause-storm", "warning", f"{_how_to_confirm(traffic, storm)}; if so, ")
    elif _may_be_a_server(site, found) and storm.rate > limits.slow_receiver_rate:
        doubt = "if that is a server, it is slow to receive; " * (storm.kind == "untraced")
        yield finding("slow-receiver", "warning", doubt)
    elif storm.depth >= _SPREAD_HOPS:
        yield finding("pause-spreading", "warning")
    elif storm.kind == "congested-port" and storm.rate > limits.pause_rate_high:
        yield finding("pause-rate-high", "warning")
    if storm.kind == "congested-port" and _never_marks(site, traffic[storm.origin.host], storm.origin):
        yield Finding(
            "ecn-never-marks",
            "warning",
            "a congested switch pauses its senders, and marks no packet with ECN",
            "turn ECN on, lower its low threshold, or make the servers send ECN-capable packets",
            (storm.origin,),
            evidence=(f"{storm.origin.host}: up to {storm.rate:,.0f} pauses/s sent, 0 marks",),
        )


def _may_be_a_server(site: Site, found: Trace) -> bool:
    """Without a cabling, that is any neighbour of a leaf."""
    switch, unlisted = site.switches.get(found.storm.origin.host), found.start[0].receiver == UNLISTED.host
    return found.storm.kind == "slow-receiver" or bool(unlisted and switch and switch.role == "leaf")


def _origin(traffic: Mapping[str, Traffic], found: Trace) -> str:
    storm = found.storm
    pauses = f"{storm.rate:,.0f} pauses/s on priority {storm.priority}"
    if storm.kind == "deadlock":
        cycle = " -> ".join(str(channel.hops[0].sender) for channel in found.start)
        return f"deadlock cycle {cycle} -> {found.start[0].sender}: {pauses}"
    measured = traffic.get(storm.origin.host)
    rates = measured.rates.get((storm.origin.port or "", storm.priority)) if measured else None
    moving = f", {rates.packet_rate:,.0f} packets/s" if rates and rates.packet_rate is not None else ""
    origin = f"{storm.origin} -> {storm.server}" if storm.server else str(storm.origin)
    if storm.kind == "untraced" and found.start[0].receiver == storm.origin.host:
        subject = "which is" if storm.origin.port else "where ports are"
        return f"the trace stops at {origin}, {subject} unmanaged or without usable counters: {pauses}"
    if storm.kind == "untraced":
        far = found.start[0].hops[0].receiver
        beyond = (
            "a device that the cabling lacks" if far == UNLISTED else f"{far}, whose counters were not read"
        )
        return f"the trace stops at {origin}, paused by {beyond}: {pauses}{moving}"
    kind = {
        "stuck-nic": "stuck NIC" if found.stalled else "possibly stuck NIC",
        "slow-receiver": "slow receiver",
        "congested-port": "congested port" if storm.origin.port else "congested switch",
    }[storm.kind]
    return f"{kind} at {origin}: {pauses}{moving}"


def _places(storm: Storm) -> tuple[Place, ...]:
    """The origin, its server, and then the victims, the nearest first."""
    victims = (place for hop in storm.hops for place in (hop.receiver, hop.sender))
    return tuple(dict.fromkeys((storm.origin, *([storm.server] if storm.server else []), *victims)))


def _evidence(traffic: Mapping[str, Traffic], storm: Storm, full: float) -> tuple[str, ...]:
    lines = [f"{hop.receiver} pauses {hop.sender}: {hop.rate:,.0f}/s" for hop in storm.hops[:_EVIDENCE_HOPS]]
    if len(storm.hops) > _EVIDENCE_HOPS:
        lines.append(f"and {len(storm.hops) - _EVIDENCE_HOPS:,} more paused cables")
    on_the_way = dict.fromkeys(hop.receiver.host for hop in storm.hops if hop.receiver.host in traffic)
    saturated = [
        f"{rates.host} {rates.port} is saturated ({rates.load:.0%}), and may be a cause too"
        for host in list(on_the_way)[:_EVIDENCE_HOPS]
        for rates in traffic[host].rates.values()
        if rates.queue == storm.priority and (rates.load or 0) >= full and rates[:2] != storm.origin
    ]
    return (*lines, *saturated[:_EVIDENCE_HOPS])


def _how_to_confirm(traffic: Mapping[str, Traffic], storm: Storm) -> str:
    if storm.origin.host in traffic and traffic[storm.origin.host].loads:
        return (
            f"queue counters can lag, so confirm with `--interval {QUEUE_COUNTER_LAG_S}` that nothing moves"
        )
    return "there are no queue counters, so check on the switch that nothing moves"


def _never_marks(site: Site, traffic: Traffic, origin: Place) -> bool:
    ecn, marks = site.policies.of_switch(site.switches[origin.host]).policy.ecn, traffic.marks
    counted = origin.port in marks if origin.port else bool(marks)
    return counted and not any(marks.values()) and not (ecn and ecn.mode == "none")


def _high_rates(site: Site, traffic: Mapping[str, Traffic], stalled: Collection[Place]) -> Iterator[Finding]:
    limit = site.plan.thresholds.pause_rate_high
    for measured in traffic.values():
        for rates in measured.rates.values():
            received, sent = rates.received_rate or 0, rates.transmitted_rate or 0
            if (received > limit or sent > limit) and (place := Place(*rates[:2])) not in stalled:
                yield Finding(
                    "pause-rate-high",
                    "warning",
                    f"priority {rates.queue} pauses more than {limit:,.0f} times a second",
                    "nothing is lost, but latency suffers: raise xoff, or mark earlier with ECN",
                    (place,),
                    evidence=(f"{place}: receives {received:,.0f} and sends {sent:,.0f} pauses/s",),
                )


def _asymmetries(site: Site, traffic: Mapping[str, Traffic], tally: Tally) -> Iterator[Finding]:
    limits = site.plan.thresholds
    for host, near in traffic.items():
        for (port, queue), rates in near.rates.items():
            end = far_end(site, Place(host, port)) or UNLISTED
            far = traffic.get(end.host)
            if not far or not _overlap(near.window, far.window):
                continue
            tally.cover("pause-asymmetry", host, [port])
            if not (facing := far.rates.get((end.port or "", queue))):
                tally.doubt(["pause-asymmetry"], Place(host, port))
                continue
            sent, received = rates.transmitted_rate or 0, facing.received_rate or 0
            if abs(sent - received) > max(
                limits.spreading_rate, limits.asymmetry_share * max(sent, received)
            ):
                yield Finding(
                    "pause-asymmetry",
                    "warning",
                    "the two ends of a cable count different pauses",
                    "the cabling is wrong about this cable, or the link loses frames",
                    (Place(host, port), end),
                    evidence=(f"{host} {port} sends {sent:,.0f}/s, {end} receives {received:,.0f}/s",),
                )


def _overlap(one: tuple[float, float] | None, other: tuple[float, float] | None) -> bool:
    return not one or not other or (one[0] < other[1] and other[0] < one[1])


def _cnp_queues(site: Site) -> set[int]:
    return {
        found.priority for name, found in site.plan.classes.items() if site.plan.purpose_of(name) == "cnp"
    }


def _marks_without_cnp(site: Site, traffic: Mapping[str, Traffic]) -> Iterator[Finding]:
    plan, queues = site.plan, _cnp_queues(site)
    loads = (loads for measured in traffic.values() for loads in measured.loads.values())
    if not queues or any(load[queue] for load in loads for queue in queues):
        return
    for host, measured in traffic.items():
        for port, marked in measured.marks.items() if measured.has_moved else ():
            if marked > plan.thresholds.marks_without_cnp and faces_server(site, host, port):
                yield Finding(
                    "ecn-without-cnp",
                    "warning",
                    "packets to a server are marked, but the CNP queues carry nothing",
                    "check the NICs' congestion control and CNP DSCP with `fabricc nic verify`",
                    (Place(host, port),),
                    evidence=(f"{host} {port}: {marked:,} marks",),
                )
