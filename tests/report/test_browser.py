import shutil
from dataclasses import replace

import pytest

from fabric import api
from fabric.findings import Finding, Place, Proof, Verdict
from fabric.lab.scenarios import play
from fabric.rendering import render
from fabric.report.document import Report
from fabric.site.clos import Clos, clos_files
from tests.support.jobs import rail_site
from tests.support.observed import Fabric
from tests.support.reports import MARKUP, mixed_report, storm_report
from tests.support.sites import make_site

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Afterwards the console must be clean, and nothing else may have been requested."""
    file, noise, pages = tmp_path / "report.html", [], []

    def open_page(report, **options):
        file.write_text(render(report, "html"), encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error))
        page.on("request", lambda request: request.url == file.as_uri() or noise.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert noise == []


def shown(page):
    return page.locator(".finding:not([hidden]) .code").all_text_contents()


def test_the_verdict_names_errors_beside_a_storm_and_calls_an_unproved_one_possible(show, site):
    storm = storm_report(site)
    suspected = Verdict.of([replace(storm.verdict.findings[0], severity="warning")], site.switches)
    unproved = replace(storm.diagnosis, storms=(storm.storms[0]._replace(confirmed=False),))
    page = show(replace(storm, verdict=suspected, diagnosis=unproved))
    assert page.inner_text("h1") == "Passed, with warnings: pause-storm on gpu09 eth2 at Leaf3 100GE1/0/3"
    assert page.locator("#verdict .badge").all_text_contents() == ["possible stuck NIC"]
    page = show(replace(storm, verdict=storm.verdict + mixed_report(site).verdict))
    assert page.locator("#verdict .badge").all_text_contents() == ["stuck NIC", "drift", "sample-incomplete"]


def test_a_warning_is_never_green_and_notes_fold(show, site):
    def colour(severity):
        finding = Finding("link-degraded", severity, "the light is low", where=(Place("Leaf1"),))
        verdict = Verdict.of([finding, Proof("drift", 27, 27, "ports")], site.switches)
        page = show(Report("verify", verdict, site))
        assert "27 of 27 ports as planned" in page.inner_text("#verdict")
        assert page.is_visible(".finding") == (severity != "info")
        return page.eval_on_selector("h1", "heading => getComputedStyle(heading).color")

    assert colour("warning") != colour("info")


def test_findings_are_filtered_by_severity_text_and_host(show, site):
    page = show(mixed_report(site))
    assert shown(page) == ["drift", "sample-incomplete", "link-degraded"]
    page.uncheck("#filters [value=error]")
    assert shown(page) == ["sample-incomplete", "link-degraded"]
    assert not page.locator(".finding").first.is_visible()
    page.check("#filters [value=error]")
    page.fill("#search", "WEIGHT 50")
    assert shown(page) == ["drift"]
    page.click(".node[data-host=Leaf2]")
    assert shown(page) == ["sample-incomplete"]
    assert page.inner_text("#shown") == "Showing 1 of 3."


def test_a_neighbours_name_stays_text(show, site):
    page = show(mixed_report(site))
    assert page.locator(".finding.warning .message code").text_content() == MARKUP
    assert MARKUP in page.locator(".finding.warning pre").text_content()
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.title() == "fabricc verify: fail"


def test_dark_follows_the_system_and_the_button_and_paper_is_light(show, site):
    page = show(mixed_report(site), color_scheme="dark")

    def is_dark():
        return (
            page.evaluate(
                "+getComputedStyle(document.querySelector('section')).backgroundColor.match(/\\d+/)"
            )
            < 99
        )

    assert is_dark()
    page.click("#theme")
    assert not is_dark()
    page.click("#theme")
    page.emulate_media(media="print")
    assert not is_dark()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details.printed[open]").count() == 3


def test_a_storm_is_drawn_without_a_script(show, site):
    page = show(storm_report(site), java_script_enabled=False)
    assert "gpu09 eth2 on Leaf3 100GE1/0/3" in page.inner_text("#verdict")
    assert page.locator(".node.origin").get_attribute("data-host") == "gpu09"
    assert page.locator(".node.error").get_attribute("data-host") == "Leaf3"
    assert page.locator(".node.stalled").count() == 11
    assert page.locator("path.hop").count() == 12
    assert page.locator(".cells .h4").get_attribute("title").startswith("Leaf3 100GE1/0/3 to gpu09 eth2")


def test_a_thousand_switches_stay_a_small_page_with_the_origin_first(show, tmp_path):
    files = clos_files(Clos(leaves=32, spines=16, servers_per_leaf=2, pods=20, cores=64))
    site = make_site(tmp_path / "site", **{name.partition(".")[0]: text for name, text in files.items()})
    page = show(storm_report(site))
    assert page.locator(".node:not(.origin)").count() == page.locator(".heat .host").count() == 1024
    assert page.locator(".heat .host").first.inner_text() == "Leaf640"
    assert page.locator("path.hop").count() == 5  # leaf, spine, core, spine, leaf, server
    assert page.locator("*").count() < 12_000
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_rail_pods_storm_is_one_path_and_one_red_port_and_every_format_counts_alike(show, tmp_path):
    fabric = Fabric(rail_site(tmp_path / "site"))
    (origin,) = play(fabric.lab, "storm", 3)
    later, earlier = fabric.samples()
    report = api.verify(fabric.site, servers="gpu[05-06]", source=later, since=earlier)
    page = show(report)
    assert page.inner_text("h1").startswith(f"Network: at fault: pause-storm on {origin.peer} ")
    path = page.locator(".path b").all_text_contents()
    assert (path[0] in ("gpu05", "gpu06"), path[-2:]) == (True, [origin.switch, origin.peer])
    assert page.locator("path.hop").count() == len(path) - 1 == 4
    assert min(hop.rate for hop in report.storms[0].hops) > 5000
    assert page.locator(".cells .h4").get_attribute("title").startswith(f"{origin.switch} {origin.port} ")
    assert (page.locator(".nics tbody tr:visible").count(), page.locator(".nics tbody tr").count()) == (8, 16)
    assert page.locator(".finding.error .places span").count() == 1
    reach = report.storms[0].reach
    assert reach in page.inner_text("#verdict")
    assert all(reach in render(report, format) for format in ("text", "markdown", "json", "csv", "junit"))
    assert "11 more stalled" in render(report, "text") and "11\nswitches stalled" in page.inner_text(".tiles")


def test_the_ports_page_sorts_and_filters_and_keeps_text_as_text(show, tmp_path):
    fabric = Fabric(rail_site(tmp_path / "site", 2, 4))
    (origin,) = play(fabric.lab, "dirty-optic", 1)
    later, earlier = fabric.samples()
    table = api.ports(fabric.site, source=later, since=earlier)
    page = show(replace(table, rows=[*table.rows[:-1], table.rows[-1]._replace(codes=(MARKUP,))]))
    rows = page.locator("#cable-table tbody tr:not([hidden])")
    assert (rows.count(), f"{origin.switch} {origin.port}" in rows.first.inner_text()) == (table.cables, True)
    assert rows.last.locator("td").last.text_content() == MARKUP
    assert page.locator("#balance .bars").count() == 2
    page.get_by_role("button", name="Load out / in").click()
    by_load = api.ports(fabric.site, source=later, since=earlier, sort="load").rows
    assert rows.locator("td:first-child").all_text_contents() == [str(row.place) for row in by_load]
    page.fill("#search", next(iter(fabric.site.servers)))
    assert rows.count() == 2
