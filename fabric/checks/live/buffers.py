"""The buffer sizes in force: whether they are the configured ones, and whether PFC can work with them."""

from collections.abc import Mapping

from fabric.checks.live.sample import Key, Sample
from fabric.checks.pause_points import in_bytes
from fabric.qos.state import Queue
from fabric.site.catalogue import Model
from fabric.site.units import KB, Size, size_of
from fabric.vrp import commands as show
from fabric.vrp import displays

NOT_IN_FORCE = "set it again while the port is idle: a switch can fail to apply it under congestion"
# A pause waits for the frame that is leaving, and the neighbour ends the one that it has begun.
_LEAST_HEADROOM = 2 * 4 * KB
_LARGEST_CELL, _LARGEST_BUFFER = 320, KB**3  # where the catalogue does not say


def check(sample: Sample, lossless: Mapping[Key, Queue]) -> None:
    sample.cover("buffer-unusable", lossless)
    rows = sample.table(show.PFC_BUFFER, displays.pfc_buffer)
    if rows is None:
        return
    shown = {row[:2]: row for row in rows}
    agreeing = set()
    for key, queue in lossless.items():
        row = shown.get(key)
        if row is None or row.xoff is None or (row.guaranteed and not row.headroom):
            sample.lacks(show.PFC_BUFFER, *key)
        elif (queue, row[2:]) not in agreeing and _is_usable(sample, row) & _sizes_agree(sample, queue, row):
            agreeing.add((queue, row[2:]))


def _is_usable(sample: Sample, row: displays.BufferRow) -> bool:
    """Whatever the plan says, and even if it leaves the sizes to the switch."""
    cell = sample.switch.model.cell_bytes or _LARGEST_CELL
    sizes = {amount: in_bytes(amount.size, cell) for amount in row[2:] if amount}
    headroom, xoff, xon = (amount and sizes[amount] for amount in (row.headroom, row.xoff, row.xon))
    dialect = sample.switch.dialect
    index = row.xoff.size.value if row.xoff and row.xoff.unit == "dynamic" else None
    if row.headroom and headroom is not None and headroom < _LEAST_HEADROOM:
        fault = f"a headroom of {row.headroom.size} in force, so packets that arrive after a pause are lost"
    elif xoff == 0:
        fault = "an xoff of 0 in force, so every packet pauses the neighbour"
    elif xon == 0 and dialect.xon == "threshold":
        fault = "an xon of 0 in force, so a pause lasts until the queue is empty"
    elif index is not None and dialect.limits_confirmed and index not in dialect.xoff_dynamic:
        fault = f"xoff dynamic {index} in force, which {dialect.name} does not have"
    elif xoff is not None and xon is not None and xon > xoff:
        fault = "its xon above its xoff, so a pause ends as soon as it begins"
    elif any((size or 0) > whole(sample.switch.model) for size in sizes.values()):
        fault = "a size in force that is larger than the switch's whole buffer"
    else:
        return True
    help = "set the size in the plan under `pfc`, or find out why the switch gave the port none"
    sample.report("buffer-unusable", "error", f"lossless queue {row.queue} has {fault}", help, row.port)
    return False


def whole(model: Model) -> int:
    """The most bytes that the switch can hold."""
    return model.buffer_bytes or _LARGEST_BUFFER


def _sizes_agree(sample: Sample, queue: Queue, row: displays.BufferRow) -> bool:
    xon = row.xon_offset if sample.switch.dialect.xon == "offset" else row.xon
    sizes = {"xoff": row.xoff, "xon": xon, "headroom": row.headroom, "guaranteed": row.guaranteed}
    agree = True
    for name, shown in sizes.items():
        configured: Size | None = getattr(queue, name)
        default = None if configured else sample.switch.dialect.queue_defaults.get(name)
        if default and shown and _same_size(default, shown, sample.switch.model) is False:
            agree = False
            message = (
                f"queue {row.queue}: {name} in force is {shown.size}, and the documented default is {default}"
            )
            sample.report(
                "drift", "info", message, "to fix the size, set it in the plan under `pfc`", row.port
            )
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
            sample.report("drift", "error", message, NOT_IN_FORCE, row.port)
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
