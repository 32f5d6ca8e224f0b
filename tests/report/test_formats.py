import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from fabric.findings import Finding, Place, Source, Verdict
from fabric.report import formats, wording
from fabric.report.document import Report
from tests.support.reports import MARKUP, mixed_report, storm_report
from tests.support.sites import make_site

FORMATS = ("text", "json", "junit", "markdown", "csv", "prometheus", "html")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"))


def report_of(*findings, hosts=()):
    return Report("check", Verdict.of(findings, hosts))


def test_the_terminal_shows_cause_line_places_and_verdict(site):
    text = formats.render(mixed_report(site), "text")
    assert text.startswith(
        "error[drift]: the weight of `queue 4` is 50, not 65\n"
        "  --> plan.yaml:5\n"
        "   5 |   roce: {weight: 65}\n"
        "  on: Leaf1 100GE1/0/1-3\n"
        "seen: qos queue 4 drr weight 50\n"
        "help: run `fabricc apply`\n"
    )
    assert text.endswith(
        "  Spine1  pass\n"
        "  Leaf1   error    drift\n"
        "  Leaf2   unknown  sample-incomplete\n"
        "  Leaf3   warning  link-degraded\n\n"
        "verify: fail (1 error, 1 unknown, 1 warning; 2 of 4 switches affected; 1 check not evaluated)"
        "; worst: drift on Leaf1 100GE1/0/1-3: the weight of `queue 4` is 50, not 65\n"
    )
    assert MARKUP in text


def test_a_thousand_switches_fit_on_a_screen():
    hosts = [f"leaf{number:04}" for number in range(1024)]
    where = tuple(Place(host, f"100GE1/0/{port}") for host in hosts for port in range(1, 65))
    lines = formats.render(report_of(Finding("drift", "error", "m", where=where), hosts=hosts), "text").split(
        "\n"
    )
    assert lines[1] == "  on: leaf[0000-1023] (1,024 hosts) 100GE1/0/1-64"
    assert len(lines) == 5


def test_many_findings_on_hosts_are_capped_but_no_mistake_in_a_file_is():
    on_hosts = [Finding("drift", "error", f"m{n}", where=(Place("a"),)) for n in range(50)]
    in_files = [Finding("invalid-input", "error", f"m{n}", source=Source("f", n + 1)) for n in range(50)]
    text = formats.render(report_of(*on_hosts, *in_files), "text")
    assert (text.count("error[drift]: m"), text.count("error[invalid-input]: m")) == (20, 50)
    assert "error[drift]: 30 more" in text


@pytest.mark.parametrize(
    ("hosts", "short"),
    [
        ("a1 a2 a3", "a1, a2, a3"),
        ("a9 a8 a10 a11 a13 b01 b02 b03 c", "a[8-11], a13, b[01-03], c (9 hosts)"),
    ],
)
def test_only_many_names_become_ranges(hosts, short):
    assert wording.names(hosts.split(), 10) == short


def test_an_error_in_the_plan_lets_no_host_pass():
    report = report_of(Finding("plan-wrong", "error", "m"), hosts=["Leaf1"])
    assert all("pass" not in formats.render(report, format) for format in ("text", "csv", "markdown"))
    assert ElementTree.fromstring(formats.render(report, "junit")).get("skipped") == "1"


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_comes_out(format):
    text = "a\x1b[2J\x07\x00\r\x9b\u202e\udc80"
    finding = Finding("drift", "error", text, text, (Place(text, text),), Source(text, 1, text), (text,))
    rendered = formats.render(report_of(finding, hosts=[text]), format)
    assert "[2J" in rendered.replace("\\", "")
    assert rendered.replace("\n", "").isprintable()


def test_json_holds_every_place_and_a_storms_path(site):
    document = json.loads(formats.render(mixed_report(site), "json"))
    assert (document["version"], document["status"]) == (1, "fail")
    assert [place["port"] for place in document["findings"][0]["where"]] == [
        f"100GE1/0/{n}" for n in (1, 2, 3)
    ]
    (storm,) = json.loads(formats.render(storm_report(site), "json"))["storms"]
    assert storm["hops"][0]["receiver"] == storm["server"] == {"host": "gpu09", "port": "eth2"}


def test_junit_tells_wrong_from_unknown_from_not_evaluated(site):
    root = ElementTree.fromstring(formats.render(mixed_report(site), "junit"))
    assert {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")} == {
        "Spine1": [],
        "Leaf1": ["failure"],
        "Leaf2": ["error"],
        "Leaf3": ["system-out"],
        "wrong-queue: the fabric is idle": ["skipped"],
    }
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "1"]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1", "a;=1", '"=1']
)
@pytest.mark.parametrize("separator", ",;")
def test_no_csv_cell_is_a_formula(text, separator):
    finding = Finding("drift", "error", text, text, (Place(text, text),), Source(text))
    rendered = formats.render(report_of(finding), "csv")
    cells = [cell for row in csv.reader(io.StringIO(rendered), delimiter=separator) for cell in row]
    assert any("1" in cell for cell in cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@", "\uff1d"))]


@pytest.mark.parametrize("text", [MARKUP, f"`{MARKUP}`", "\\`<b>`", "``<b>`", "[a](b) ![a](b) &lt; ~~a~~"])
def test_markdown_renders_device_text_as_text(text):
    finding = Finding("drift", "error", text, text, (Place(text),), evidence=(f"```\n{text}",))
    html = (
        MarkdownIt("commonmark")
        .enable("table")
        .render(formats.render(report_of(finding, hosts=[text]), "markdown"))
    )
    tags = set(re.findall(r"<(\w+)", html))
    assert tags <= {
        "h1",
        "h2",
        "h3",
        "p",
        "strong",
        "ul",
        "li",
        "pre",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert "<td>error</td>" in html


def test_the_ending_of_the_file_chooses_the_format(cli, site, tmp_path):
    assert cli("check", "-i", site.folder, "-o", tmp_path / "report.HTML").out == ""
    assert (tmp_path / "report.HTML").read_text().startswith("<!doctype html>")
