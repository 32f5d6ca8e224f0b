import math
from fractions import Fraction

import pytest

from fabric.checks import pause_points
from fabric.checks.rules.chip import chips
from fabric.checks.rules.survey import FabricView
from fabric.qos import headroom
from fabric.site.units import KB, MB
from tests.support.static import changed_site

FRAMES = (headroom.TYPICAL_FRAME, headroom.WORST_FRAME)


@pytest.mark.parametrize(
    ("gbps", "metres", "floor", "kib"),
    [
        (25, 5, 18_816, [22, 46, 23, 71]),
        (100, 5, 39_381, [46, 96, 48, 147]),
        (100, 40, 43_756, [51, 106, 53, 163]),
        (100, 100, 51_256, [59, 124, 62, 191]),
        (100, 300, 76_256, [88, 185, 92, 284]),
        (200, 100, 67_532, [78, 164, 82, 252]),
        (400, 3, 72_960, [84, 177, 88, 272]),
        (400, 100, 121_460, [140, 294, 146, 452]),
        (400, 300, 221_460, [255, 536, 266, 824]),
        (400, 500, 321_460, [370, 778, 387, 1196]),
        (400, 2000, 1_071_460, [1231, 2591, 1287, 3987]),
    ],
)
def test_headroom_table(gbps, metres, floor, kib):
    assert headroom.in_flight(gbps, metres) == floor
    cases = [(cell, frame) for cell in (208, 320) for frame in FRAMES]
    unrounded = floor + Fraction(5 * gbps * metres, 4) % 1  # 25G over 5 m has a quarter of a byte more
    assert [math.ceil(unrounded * headroom.occupancy(*case) / KB) for case in cases] == kib
    for cell, frame in cases:
        whole_cells = headroom.headroom_bytes(floor, cell, frame)
        assert whole_cells % cell == 0
        assert 0 <= whole_cells - floor * headroom.occupancy(cell, frame) <= cell


@pytest.mark.parametrize(
    ("cell", "typical", "worst"),
    [
        (96, 1.07, 1.64),
        (128, 1.10, 1.72),
        (208, 1.18, 2.48),
        (256, 1.22, 3.05),
        (288, 1.23, 3.43),
        (320, 1.23, 3.81),
    ],
)
def test_occupancy(cell, typical, worst):
    assert [round(float(headroom.occupancy(cell, frame)), 2) for frame in FRAMES] == [typical, worst]
    for smallest in FRAMES:
        every = (Fraction(math.ceil(size / cell) * cell, size + 20) for size in range(smallest, 9217))
        assert headroom.occupancy(cell, smallest) == max(every)


def test_longest_cables():
    typical = headroom.occupancy(320, headroom.TYPICAL_FRAME)
    lengths = [headroom.longest_cable_m(256 * KB, gbps, typical) for gbps in (100, 200, 400)]
    assert lengths == pytest.approx([1390, 680, 280], abs=10)
    assert headroom.longest_cable_m(256 * KB, 400, headroom.occupancy(320, headroom.WORST_FRAME)) < 0
    assert headroom.longest_cable_m(250 * 208, 100) == 105


@pytest.mark.parametrize(("second_class", "priorities"), [("{}", 1), ("classes: {oam: {lossless: true}}", 2)])
def test_the_budget_of_a_full_switch(tmp_path, second_class, priorities):
    hosts = "Spine1: {data: {ports: [100GE1/0/1-32, 200GE1/0/1-4]}}"
    (chip,) = chips(FabricView(changed_site(tmp_path, second_class, "B", hosts=hosts, cabling=None)))
    # 2,312 KB if each port is rounded up to a whole KB rather than to a cell
    assert chip.typical_bytes / KB == pytest.approx(2312 * priorities, rel=0.01)
    assert (chip.typical_bytes <= 4 * MB) == (priorities == 1)


@pytest.mark.parametrize(
    ("index", "kib"),
    [
        (3, [1445, 1228, 1024, 768, 512, 307]),
        (5, [4915, 3072, 2048, 1228, 682, 361]),
        (6, [8192, 4096, 2457, 1365, 722, 372]),
    ],
)
def test_dynamic_thresholds(index, kib):
    counts = (1, 4, 8, 16, 32, 64)
    assert [
        pause_points.dynamic_xoff(pause_points.alpha(index), 24 * MB, count) // KB for count in counts
    ] == kib


def test_the_guaranteed_bound_of_dcqcn():
    shared = 12_000_000 - 8 * 32 * 22_400
    assert pause_points.guaranteed_kmin(Fraction(1), shared, 32, 8) / 1000 == pytest.approx(21.75, abs=0.01)
