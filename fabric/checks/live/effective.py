"""From one sample: whether what is configured is in force. `drift` says whether it is what was planned."""

from collections.abc import Mapping

from fabric.checks.live.sample import Key, Sample
from fabric.site.catalogue import Model
from fabric.site.model import Switch
from fabric.site.units import KB, Size, size_of
from fabric.switch import commands as show
from fabric.switch import displays, statistics
from fabric.switch.reading import Reading
from fabric.switch.state import Curve, Interface, Queue, State
from fabric.switch.terminal_text import error_in

Lossless = Mapping[Key, Queue]  # each queue that PFC should protect, with its settings

_NOT_IN_FORCE = "set it again while the port is idle: a switch can fail to apply it under congestion"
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
    _links(sample)
    if lossless:
        _priorities(sample, lossless)
        _buffers(sample, lossless)
        _triggers(sample, lossless)
        if reading.state.ai_ecn:
            _ai_ecn(sample, reading.state, lossless)
        if reading.state.dynamic_ecn:
            sample.skip("ecn-state-wrong", "no known display shows dynamic ECN")
    _static_ecn(sample, reading.state)
    _unsaved(sample, reading)


def _links(sample: Sample) -> None:
    if sample.links is None:
        return
    down = (port for port in sample.switch.ports if port in sample.down)
    sample.skip("port-down", "the port is down, so its effective state cannot be proved", down)
    for port in sample.switch.ports:
        link = sample.links.get(port)
        if link is None:
            sample.lacks(show.INTERFACES, port)
        elif link.gbps and link.up and (planned := sample.switch.speed(port)) and link.gbps != planned:
            message = f"the port runs at {link.gbps} Gb/s, and the inventory says {planned}"
            sample.report(
                "link-degraded", "warning", message, "check the transceiver, or the inventory", port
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


def _buffers(sample: Sample, lossless: Lossless) -> None:
    rows = sample.table(show.PFC_BUFFER, displays.pfc_buffer)
    if rows is None:
        return
    shown = {row[:2]: row for row in rows}
    agreeing = set()
    for key, queue in lossless.items():
        row = shown.get(key)
        if row is None or row.xoff is None:
            sample.lacks(show.PFC_BUFFER, *key)
        elif (queue, row[2:]) not in agreeing and _sizes_agree(sample, queue, row):
            agreeing.add((queue, row[2:]))


def _sizes_agree(sample: Sample, queue: Queue, row: displays.BufferRow) -> bool:
    xon = row.xon_offset if sample.switch.dialect.xon == "offset" else row.xon
    sizes = {"xoff": row.xoff, "xon": xon, "headroom": row.headroom, "guaranteed": row.guaranteed}
    agree = True
    for name, shown in sizes.items():
        configured: Size | None = getattr(queue, name)
        same = configured is None or (shown and _same_size(configured, shown, sample.switch.model))
        if same:
            continue
        agree = False
        if shown is None:
            sample.lacks(show.PFC_BUFFER, row.port, row.queue)
        elif same is None:
            sample.skip("drift", f"{name} is shown in another unit, and the cell size is unknown", [row.port])
        else:
            message = f"queue {row.queue}: {name} in force is {shown.size}, and {configured} is configured"
            sample.report("drift", "error", message, _NOT_IN_FORCE, row.port)
    return agree


def _same_size(configured: Size, shown: displays.Amount, model: Model) -> bool | None:
    """A switch rounds up to whole cells, and then to the unit that it prints."""
    size = shown.size
    if "dynamic" in (configured.unit, size.unit) or configured.unit == size.unit == "cells":
        return configured == size
    if configured.unit != size.unit and not (model.cell_confirmed and model.cell_bytes):
        return None
    cell = model.cell_bytes or KB
    wanted, actual = (value * (cell if unit == "cells" else 1) for value, unit in (configured, size))
    step = size_of(1, shown.unit).value
    return wanted - step < actual < wanted + cell + step - 1 or wanted == actual


def _triggers(sample: Sample, lossless: Lossless) -> None:
    rows = sample.table(show.TRIGGERS, statistics.triggers)
    if rows is None:
        return
    shown = {row[:2]: row for row in rows}
    for key in lossless:
        row = shown.get(key)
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


def _ai_ecn(sample: Sample, state: State, lossless: Lossless) -> None:
    rows = sample.table(show.AI_ECN, displays.active_ai_ecn)
    if rows is None:
        return
    assigned = sample.switch.dialect.ai_ecn_queues is not None
    expected = {key: None for key in lossless if not assigned or key[1] in state.ai_queues}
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
        elif key in expected and not row.high and row.port not in sample.down:
            message = f"AI ECN has calculated no thresholds for queue {row.queue}"
            sample.report("ecn-state-wrong", "error", message, _AI_ECN_HELP, row.port)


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
            sample.report("ecn-state-wrong", "error", message, _NOT_IN_FORCE, row.port)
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
    reply = sample.snapshot.outputs.get(show.UNSAVED, "")
    if error_in(reply) or "the same as" not in reply:
        sample.skip(code, f"`{show.UNSAVED}` did not say whether the configuration is saved")
    elif "not the same as" in reply:
        message = "the running configuration is not saved, so a reboot will change it"
        sample.report(code, "warning", message, f"review `{show.UNSAVED}`, then `save`")
    if reading.low_latency_active is False:
        message = "`low-latency fabric` is configured, but the switch has not rebooted since"
        sample.report(code, "warning", message, "run `fabricc apply --allow reboot`")
