import io
from dataclasses import replace

import pytest
from rich.console import Console

from fabric.findings import Finding, NotEvaluated, Place, Proof, Source, Verdict
from fabric.report import formats, headline, terminal
from fabric.report.dashboard import board
from fabric.report.document import Report
from tests.support.reports import mixed_report, storm_report
from tests.support.sites import EXAMPLE, make_site

PORTS, CABLES = Proof("drift", 54, 54, "ports"), Proof("link-degraded", 18, 18, "cables")
MANY = [Proof(f"check-{number}", 4, 4, "switches") for number in range(48)]
WARNING = Finding("slow-receiver", "warning", "it lags", where=(Place("Leaf2", "100GE1/0/3"),))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"))


@pytest.fixture
def warned(site):
    return Report("verify", Verdict.of([WARNING, PORTS], site.switches), site)


@pytest.mark.parametrize(
    ("results", "line"),
    [
        (
            [*MANY, CABLES, PORTS, NotEvaluated("lossless-drop", "one sample: take two")],
            "54 of 54 ports as planned; 18 of 18 cables confirmed; 48 other checks passed; "
            "drops not checked: one sample",
        ),
        (
            [PORTS, *MANY[:5], *(replace(each, count=3) for each in MANY[5:8])],
            "54 of 54 ports as planned; 3 of 4 switches clear of check-5; 3 of 4 switches clear of check-6; "
            "1 more check fell short; 5 other checks passed",
        ),
        (MANY[:1], "4 of 4 switches clear of check-0"),
    ],
)
def test_many_proofs_make_one_short_line(results, line):
    assert headline.proved(Verdict.of(results)) == line


@pytest.mark.parametrize("format", ["text", "markdown", "csv", "junit", "json", "prometheus", "html"])
def test_each_format_has_the_proof_and_the_culprit(warned, format):
    text = formats.render(warned, format)
    proof = {"json": '"count": 54', "prometheus": 'fabricc_proved{check="drift",unit="ports"} 54'}
    assert proof.get(format, "54 of 54 ports") in text
    blamed = [line for line in text.splitlines() if "slow-receiver" in line and "Leaf2 100GE1/0/3" in line]
    if format == "html":
        assert "<h1>Passed, with warnings" in blamed[0]
    else:
        closing = {"junit": 2, "json": 1}.get(format, 0)
        assert blamed[-1] == text.splitlines()[-1 - closing]


def test_a_warning_is_never_green_on_a_terminal(warned):
    screen = Console(
        file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False, width=200
    )
    screen.print(board(warned, 24), terminal.verdict_line(warned))
    first, proved, *_, last = screen.file.getvalue().splitlines()
    for line in (first, last):
        assert "33mpass with warnings" in line
        assert line.endswith("worst: slow-receiver on Leaf2 100GE1/0/3: it lags")
    assert "54 of 54 ports as planned" in proved


def test_the_culprit_is_an_origin_the_first_host_or_a_file(site):
    storm = storm_report(site)
    both = replace(storm, verdict=mixed_report(site).verdict + storm.verdict)
    assert headline.blame(both).startswith("pause-storm on gpu09 eth2 at Leaf3 100GE1/0/3: ")
    spread = replace(WARNING, where=(*WARNING.where, Place("Leaf3"), Place("Leaf1")))
    assert headline.culprit(both, spread) == "Leaf2 100GE1/0/3 and 2 more hosts"
    assert headline.culprit(both, replace(WARNING, where=(), source=Source("plan.yaml", 4))) == "plan.yaml:4"


def test_the_notes_of_a_sound_fabric_fold_unless_asked_for(cli):
    full, folded = cli("check", "-i", EXAMPLE, "--verbose").out, cli("check", "-i", EXAMPLE).out
    assert ("info[drr-share]" in full, "proved:\n  " in full) == (True, True)
    assert "info[" not in folded
    assert "drr-share" in folded.splitlines()[0]


@pytest.mark.parametrize("format", ["text", "html"])
def test_notes_fold_below_a_fault(site, format):
    note = Finding("drr-share", "info", "a remark")
    text = formats.render(Report("verify", Verdict.of([note, WARNING], site.switches), site), format)
    assert text.index("it lags") < text.index("1 note: drr-share")
    assert ("a remark" in text) == (format == "html")


@pytest.mark.parametrize(
    ("unit", "one"), [("ports", "port"), ("switches", "switch"), ("processes", "process"), ("sizes", "size")]
)
def test_a_proof_of_one_thing_is_singular(unit, one):
    assert headline.counted(Proof("drift", 1, 1, unit)) == f"1 of 1 {one}"
    assert headline.counted(Proof("drift", 1, 2, unit)) == f"1 of 2 {unit}"
