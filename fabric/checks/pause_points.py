"""Where a queue in a shared buffer pauses, and whether ECN marks first. See docs/buffers.md."""

from fractions import Fraction
from typing import NamedTuple

from fabric.site.catalogue import Model
from fabric.site.units import Size

ELEVEN_STEPS = range(11)  # the only scale of `dynamic` whose factors can be inferred
MOST_ALPHA_TIMES_PORTS = 4  # four fifths of the pool
LOWEST_SOUND_INDEX = 3
V200_CELLS = (208, 288)  # the evidence fits both
_BYTES_PER_GBPS_MICROSECOND = 125


class Cells(NamedTuple):
    """Bytes a cell. Where that is in doubt, the two err on the safe side."""

    for_capacity: int
    for_need: int


def cells_of(model: Model) -> Cells | None:
    if not model.dialect.limits_confirmed and not model.cell_confirmed:
        return Cells(*V200_CELLS)
    return Cells(model.cell_bytes, model.cell_bytes) if model.cell_bytes else None


def in_bytes(size: Size | None, cell_bytes: int) -> int | None:
    if size and size.unit in ("bytes", "cells"):
        return size.value * (cell_bytes if size.unit == "cells" else 1)
    return None


def alpha(index: int) -> Fraction:
    """The inferred factor of an index on the scale 0-10."""
    return Fraction(2) ** (index - 7)


def dynamic_xoff(factor: Fraction, shared_bytes: int, congested: int) -> int:
    """Where each of so many equally congested queues pauses."""
    return int(factor * shared_bytes / (1 + factor * congested))


def guaranteed_kmin(factor: Fraction, shared_bytes: int, ports: int, priorities: int) -> int:
    """Below this, marking comes before pausing whatever the traffic."""
    return int(factor * shared_bytes / (ports * (1 + factor * priorities)))


def reaction_us(gap_bytes: int, senders: int, gbps: int) -> float:
    """How long senders have to slow down between the first mark and the first pause."""
    return gap_bytes / (max(senders - 1, 1) * gbps * _BYTES_PER_GBPS_MICROSECOND)
