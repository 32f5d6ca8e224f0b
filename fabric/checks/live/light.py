"""A module's light against its own limits, and each lane against the others."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Literal, NamedTuple

from fabric.site.plan import Thresholds
from fabric.vrp.transceivers import Transceiver

NO_LIGHT = -40.0


class BadLane(NamedTuple):
    way: Literal["receives", "sends"]
    lane: int
    dbm: float
    outside: bool  # of a limit; else near one, or unlike the other lanes
    weak: bool
    why: str


def bad_lanes(module: Transceiver, limits: Thresholds, shared: bool) -> Iterator[BadLane]:
    """The lanes of a `shared` module lead to several neighbours, or to none."""
    ways: tuple[tuple[Literal["receives", "sends"], Sequence[float] | None, float | None, float | None], ...]
    ways = (
        ("sends", module.tx_dbm, module.tx_low, module.tx_high),
        ("receives", module.rx_dbm, module.rx_low, module.rx_high),
    )
    margin = limits.light_margin_db
    for way, lanes, printed_low, printed_high in ways:
        if not lanes:
            continue
        low = NO_LIGHT if printed_low is None else printed_low
        high = float("inf") if printed_high is None else printed_high
        least, most = min(lanes), max(lanes)
        if low + margin <= least and most <= high - margin and most - least <= limits.lane_spread_db:
            continue
        for lane, dbm in enumerate(lanes):
            others = [*lanes[:lane], *lanes[lane + 1 :]]
            if dbm <= NO_LIGHT:
                if not shared:
                    yield BadLane(way, lane, dbm, True, True, "which is no light")
            elif dbm < low + margin:
                why = f"{'below' if dbm < low else 'near'} the module's limit of {low:.2f} dBm"
                yield BadLane(way, lane, dbm, dbm < low, True, why)
            elif dbm > high - margin:
                why = f"{'above' if dbm > high else 'near'} the module's limit of {high:.2f} dBm"
                yield BadLane(way, lane, dbm, dbm > high, False, why)
            elif others and not shared and (short := median(others) - dbm) > limits.lane_spread_db:
                yield BadLane(way, lane, dbm, False, True, f"{short:.1f} dB less than its other lanes")
