"""How many bytes still arrive after a port decides to pause, and what they occupy. See docs/buffers.md."""

import math
from fractions import Fraction
from functools import lru_cache

from fabric.site.model import Site, Switch
from fabric.site.plan import Mtu
from fabric.site.ports import Port

TYPICAL_FRAME = 1024  # the smallest frame of typical traffic
WORST_FRAME = 64
ROCE_HEADERS = 104
ASSUMED_TO_SERVER_M = 5
ASSUMED_BETWEEN_SWITCHES_M = 100

_DEFAULT_MTU = Mtu()
_PREAMBLE_AND_GAP = 20
_PAUSE_FRAME = 84
_BYTES_PER_GBPS_METRE = 1.25  # there and back, at 5 ns a metre
# How long a peer may take to obey a pause, in quanta of 64 bytes (IEEE 802.3, 31B.3.7).
_REACTION_QUANTA = {10: 67, 25: 80, 40: 118, 50: 147, 100: 394, 200: 453, 400: 905}


def in_flight(gbps: int, length_m: float, mtu: Mtu = _DEFAULT_MTU, peer_delay_bytes: int = 0) -> int:
    """The floor: bytes on the wire, before cells round them up."""
    quanta = next(
        (count for speed, count in _REACTION_QUANTA.items() if speed >= gbps), _REACTION_QUANTA[400]
    )
    frames = mtu.frame + mtu.roce + ROCE_HEADERS + 2 * _PREAMBLE_AND_GAP + _PAUSE_FRAME
    return frames + round(_BYTES_PER_GBPS_METRE * gbps * length_m) + 64 * quanta + peer_delay_bytes


def occupancy(cell_bytes: int, smallest_frame: int) -> Fraction:
    """The most buffer that one byte on the wire can take."""
    # The ratio peaks at the smallest frame, or at the first one that spills into another cell.
    spilling = math.ceil(smallest_frame / cell_bytes) * cell_bytes + 1
    return max(
        Fraction(math.ceil(frame / cell_bytes) * cell_bytes, frame + _PREAMBLE_AND_GAP)
        for frame in (smallest_frame, spilling)
    )


@lru_cache(maxsize=4096)
def headroom_bytes(in_flight_bytes: int, cell_bytes: int, smallest_frame: int) -> int:
    """In whole cells."""
    at_most = in_flight_bytes + Fraction(1, 2)  # it was rounded to the nearest byte
    return math.ceil(at_most * occupancy(cell_bytes, smallest_frame) / cell_bytes) * cell_bytes


def longest_cable_m(
    headroom: int, gbps: int, waste: Fraction | int = 1, mtu: Mtu = _DEFAULT_MTU, peer_delay_bytes: int = 0
) -> int:
    """What a headroom in bytes covers, with `waste` from `occupancy`; negative if it covers none."""
    spare = headroom / waste - in_flight(gbps, 0, mtu, peer_delay_bytes)
    return math.floor(spare / (_BYTES_PER_GBPS_METRE * gbps))


def cable_length(site: Site, switch: Switch, port: Port) -> tuple[float, bool]:
    """The cable's length in metres, and whether that is only assumed."""
    link = site.cables[switch.name].get(port)
    if link and link.length_m is not None:
        return link.length_m, False
    to_server = link and link.other(switch.name).host not in site.switches
    return ASSUMED_TO_SERVER_M if to_server else ASSUMED_BETWEEN_SWITCHES_M, True
