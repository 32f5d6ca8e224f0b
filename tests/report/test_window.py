from pathlib import Path

import pytest

from fabric import api
from tests.report.test_browser import browser, pytestmark, show  # noqa: F401
from tests.support.recordings import minute
from tests.support.reports import MARKUP
from tests.support.sites import EXAMPLE

RECORDING = Path(__file__).parents[1] / "stored" / "v1" / "recording.db"  # 02:00-02:08, slow 02:02-02:06


def test_episodes_gaps_and_peaks_stand_at_their_times(show):  # noqa: F811
    report = api.verify(api.load(EXAMPLE), source=RECORDING, at=minute(5), window="10m")
    report.window.events.append(report.window.events[0]._replace(text=MARKUP))
    page = show(report)
    axis = page.locator(".plot svg").first.bounding_box()

    def minutes(selector):
        box = page.locator(selector).first.bounding_box()
        return [10 * (x - axis["x"]) / axis["width"] for x in (box["x"], box["x"] + box["width"])]

    assert "gpu01 eth2 slow receiver" in page.inner_text(".episode")
    assert MARKUP in page.locator(".episode").last.text_content()
    assert minutes(".episode .bar") == pytest.approx([2, 6], abs=0.1)
    assert minutes(".plot .gap") == pytest.approx([8, 10], abs=0.1)
    assert minutes(".plot path.line1") == pytest.approx([0, 8], abs=0.1)
    assert page.locator(".plot .key").first.inner_text().endswith("Leaf1")
    assert "H120V0H360V" in page.locator(".plot path.line1").first.get_attribute("d")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
