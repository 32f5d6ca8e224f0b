"""From one sample: whether what is configured is in force. `drift` says whether it is what was planned."""

from collections.abc import Collection, Mapping

from fabric.checks.live import buffers
from fabric.checks.live.sample import Key, Sample
from fabric.qos.state import Curve, Interface, Queue, State
from fabric.site.model import Switch
from fabric.site.units import KB
from fabric.vrp import commands as show
from fabric.vrp import displays, statistics
from fabric.vrp.reading import Reading
from fabric.vrp.terminal_text import error_in

Lossless = Mapping[Key, Queue]  # each queue that PFC should protect, with its settings

_AI_ECN_HELP = "check the AI fabric licence, and on V200 that the switch has rebooted into low-latency mode"
_TURNED_OFF = {
    "TurnOff": (
        "turned PFC off, so the queue is lossy",
        "`undo dcb pfc enable` and `dcb pfc enable mode manual`",
    ),
    "ErrorDown": ("took the port down", "`shutdown` and `undo shutdown`"),
}


def lossless_queues(switch: Switch, running: State, wanted: State) -> Lossless:
    """A planned xoff that `drift` takes for the unprinted default must be in force too."""
    default = switch.dialect.queue_defaults.get("xoff")
    found: dict[Key, Queue] = {}
    for port in switch.ports:
        interface = running.interfaces.get(port, Interface())
        for number in running.lossless(interface):
            queue = interface.queues[number]
            assumed = default and not queue.xoff and wanted.interfaces[port].queues[number].xoff == default
            found[port, number] = queue._replace(xoff=default) if assumed else queue
    return found


def check(sample: Sample, reading: Reading, lossless: Lossless) -> None:
    _links(sample, reading.state)
    if lossless:
        _priorities(sample, lossless)
        _negotiation(sample, reading.state, lossless)
        buffers.check(sample, lossless)
        triggers(sample, lossless, reading.state)
        if reading.state.ai_ecn:
            _ai_ecn(sample, reading.state, lossless)
        if reading.state.dynamic_ecn:
            sample.skip("ecn-state-wrong", "no known display shows dynamic ECN")
    _static_ecn(sample, reading.state)
    _unsaved(sample, reading)


def _links(sample: Sample, state: State) -> None:
    if sample.links is None:
        return
    down = (port for port in sample.switch.ports if port in sample.down)
    sample.skip("port-down", "the port is down, so its effective state cannot be proved", down)
    for port in sample.switch.ports:
        link = sample.links.get(port)
        if link is None:
            sample.lacks(show.INTERFACES, port)
        elif (
            link.up
            and (link.state, link.protocol) != ("up", "up")
            and _is_blocked(link, state.interfaces.get(port))
        ):
            message, help = "the link is up, but does not forward", "see `display interface` for the reason"
            sample.report(
                "link-degraded", "warning", message, help, port, f"{link.state}, protocol {link.protocol}"
            )
        elif link.gbps and link.up and (planned := sample.switch.speed(port)) and link.gbps != planned:
            message = f"the port runs at {link.gbps} Gb/s, and the inventory says {planned}"
            sample.report(
                "link-degraded", "warning", message, "check the transceiver, or the inventory", port
            )


def _is_blocked(link: displays.InterfaceRow, interface: Interface | None) -> bool:
    """A loopback, or a protocol that is down. That of a routed port is down without an IPv4 address too."""
    unaddressed = link.protocol == "down" and interface is not None and interface.routed
    return "(l)" in link.state + link.protocol or ("down" in link.protocol and not unaddressed)


def _negotiation(sample: Sample, state: State, lossless: Lossless) -> None:
    """In `mode auto`, PFC is off unless DCBX succeeds, and the configuration looks the same."""
    bindings = {port: state.interfaces[port].pfc for port, _ in lossless}
    negotiating = {port for port, pfc in bindings.items() if pfc and pfc.mode == "auto"}
    sample.tally.cover("pfc-not-negotiated", sample.switch.name, negotiating)
    rows = sample.table(show.DCB, displays.dcb, optional=not negotiating)
    if rows is None:
        return
    shown = {row.port: row for row in rows}
    for port, pfc in bindings.items():
        row = shown.get(port)
        if row is None:
            sample.lacks(show.DCB, port)
        elif row.pfc_on and pfc and row.profile != pfc.profile:
            message = f"PFC profile {row.profile} is in force, and {pfc.profile} is configured"
            sample.report("drift", "error", message, buffers.NOT_IN_FORCE, port)
        elif not row.pfc_on and port not in sample.down:
            sample.report(
                "pfc-not-negotiated",
                "error",
                "PFC is configured but did not come up, so the port is lossy",
                "use `mode manual` at both ends, or make the neighbour offer the same priorities by DCBX",
                port,
                f"PFC status {row.status}",
            )


def _priorities(sample: Sample, lossless: Lossless) -> None:
    if sample.pfc is None or sample.pfc.keys() == lossless.keys():
        return
    for key in lossless:
        if key not in sample.pfc:
            sample.lacks(show.PFC, *key)
    managed = set(sample.switch.ports)
    for port, queue in sample.pfc:
        if port in managed and (port, queue) not in lossless:
            message = f"PFC is in force on priority {queue}, which the configuration does not show"
            sample.report("drift", "error", message, f"send `undo priority {queue}` in the PFC profile", port)


def triggers(sample: Sample, lossless: Collection[Key], state: State | None = None) -> None:
    sample.cover("pfc-auto-disabled", lossless)
    if sample.triggers is None:
        return
    for key in lossless:
        row = sample.triggers.get(key)
        if row is None:
            sample.lacks(show.TRIGGERS, *key)
        elif row.status in _TURNED_OFF:
            effect, cure = _TURNED_OFF[row.status]
            sample.report(
                "pfc-auto-disabled",
                "error",
                f"repeated deadlocks on queue {row.queue} {effect}",
                f"fix the cause of the deadlocks, then send {cure} on the port",
                row.port,
                f"status {row.status} after {row.threshold} deadlocks in 20 s",
            )
        elif row.status != "LinkUp" and row.port not in sample.down:
            sample.skip("pfc-auto-disabled", "the status is that of a port that is down or shut", [row.port])
        elif state:
            _trigger_threshold(sample, state, row)


def _trigger_threshold(sample: Sample, state: State, row: statistics.TriggerRow) -> None:
    watchdog = state.lossless(state.interfaces[row.port])[row.queue]
    configured = watchdog.turn_off if row.mode == "TurnOff" else watchdog.error_down
    if configured not in (None, row.threshold):
        message = f"queue {row.queue}: the deadlock threshold in force is {row.threshold}, not {configured}"
        sample.report("drift", "error", message, buffers.NOT_IN_FORCE, row.port)


def _ai_ecn(sample: Sample, state: State, lossless: Lossless) -> None:
    assigned = sample.switch.dialect.ai_ecn_queues is not None
    expected = {key: None for key in lossless if not assigned or key[1] in state.ai_queues}
    sample.cover("ecn-state-wrong", expected)
    rows = sample.table(show.AI_ECN, displays.active_ai_ecn)
    if rows is None:
        return
    active = {row[:2]: row for row in rows}
    wrong = [key for key in expected if key not in active and key[0] not in sample.down]
    listed = {row[:2] for row in sample.table(show.AI_ECN, displays.ai_ecn) or ()} if wrong else set()
    conclusive = bool(wrong) and _lists_all_active_queues(sample, assigned)
    for port, queue in wrong:
        if (port, queue) in listed or (conclusive and port in (sample.links or ())):
            sample.report(
                "ecn-state-wrong", "error", f"AI ECN is not active on queue {queue}", _AI_ECN_HELP, port
            )
        else:
            sample.lacks(show.AI_ECN, port, queue)
    ports = {port for port, _ in lossless}
    for key, row in active.items():
        if key not in expected and row.port in ports:
            message = f"AI ECN is active on queue {row.queue}, which is not meant to have it"
            sample.report(
                "ecn-state-wrong", "error", message, "check the PFC priorities and `assign queue`", row.port
            )
        elif (
            key in expected
            and not _is_curve(row, buffers.whole(sample.switch.model))
            and row.port not in sample.down
        ):
            message = f"AI ECN has calculated no usable thresholds for queue {row.queue}"
            sample.report("ecn-state-wrong", "error", message, _AI_ECN_HELP, row.port)


def _is_curve(row: displays.AiEcnRow, buffer_bytes: int) -> bool:
    if row.low is None or not row.high or row.probability is None:
        return False
    return row.low <= row.high <= buffer_bytes and 0 < row.probability <= 100


def _lists_all_active_queues(sample: Sample, assigned: bool) -> bool:
    """V300 leaves inactive queues out of a table that ends in a rule; V200 may just say `disabled`."""
    reply = sample.snapshot.outputs.get(show.AI_ECN, "")
    return reply.rstrip().endswith("---") if assigned else displays.ai_ecn_is_disabled(reply)


def _static_ecn(sample: Sample, state: State) -> None:
    profiles = {name: profile.ecn for name, profile in state.drop_profiles.items() if profile.ecn}
    curves = {
        (port, number): profiles[queue.drop_profile]
        for port in (sample.switch.ports if profiles else ())
        if port in state.interfaces
        for number, queue in enumerate(state.interfaces[port].queues)
        if queue.ecn and queue.drop_profile in profiles
    }
    sample.cover("ecn-state-wrong", curves)
    rows = sample.table(show.ECN_THRESHOLDS, statistics.ecn_thresholds) if curves else None
    if rows is None:
        return
    shown = {row[:2]: row for row in rows}
    for key, curve in curves.items():
        row = shown.get(key)
        if row is None:
            sample.lacks(show.ECN_THRESHOLDS, *key)
        elif row.port not in sample.down and not _same_curve(curve, row):
            message = (
                f"queue {row.queue} marks from {row.low_kb} KB to {row.high_kb} KB at {row.probability}%, "
                f"and the configuration says {curve}"
            )
            sample.report("ecn-state-wrong", "error", message, buffers.NOT_IN_FORCE, row.port)
        elif row.adjusted or curve.low.unit != "bytes":
            reason = "ECN limits in cells or percent, or capped by the switch, cannot be compared"
            sample.skip("ecn-state-wrong", reason, [row.port])


def _same_curve(curve: Curve, row: statistics.EcnThreshold) -> bool:
    limits = ((curve.low, row.low_kb), (curve.high, row.high_kb))
    return curve.probability == row.probability and (
        row.adjusted or all(size.unit != "bytes" or abs(size.value - kb * KB) < 2 * KB for size, kb in limits)
    )


def _unsaved(sample: Sample, reading: Reading) -> None:
    code = "unsaved-or-pending"
    sample.tally.cover(code, sample.switch.name, [None])
    reply = sample.snapshot.outputs.get(show.UNSAVED, "")
    unsaved = displays.differs_from_startup(reply)
    if unsaved is None and sample.holds(show.UNSAVED) and not error_in(reply):
        sample.unclear(show.UNSAVED, "does not say whether the configuration is saved")
    elif unsaved is None:
        sample.skip(code, f"`{show.UNSAVED}` did not say whether the configuration is saved")
    elif unsaved:
        message = "the running configuration is not saved, so a reboot will change it"
        sample.report(code, "warning", message, f"review `{show.UNSAVED}`, then `save`")
    if reading.low_latency_active is False:
        message = "`low-latency fabric` is configured, but the switch has not rebooted since"
        sample.report(code, "warning", message, "run `fabricc apply --allow reboot`")
