"""Logs behind prefixes, cut, split and mixed, and the lines that a reader could pass over."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.servers.speedup.bandwidth import judge_benchmarks
from fabric.servers.speedup.benchmark import COLLECTIVES
from fabric.servers.speedup.logs import read_benchmarks
from fabric.servers.speedup.measure import Setup
from tests.support.benchmark_logs import SIZES, hccl, nccl, servers
from tests.support.speedup_mutants import INPUTS, all_mutants, fate, reported

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)
NPUS = {"collective": "all_reduce", "ranks": 16, "nodes": 2}
PREFIXES = [
    " 0: ",
    "    ",
    "\t",
    "> ",
    "[1,0]<stdout>:",
    "[job@1,0]<stdout>: ",
    "[0] ",
    "gpu01: ",
    "(worker, rank=0, pid=77) ",
    "2026-03-01T10:00:00.123456Z stdout F ",
    "Mar  1 10:00:00 gpu01 bench[77]: ",
    "1772359200.25 ",
    "launcher-1  | ",
    "17 ",
]


def judged(text, line_gbps=100, **setup):
    return judge_benchmarks(read_benchmarks("run.log", text), Setup(None, line_gbps, **setup))


def found(outcome):
    return [(finding.code, finding.severity) for finding in outcome.verdict.findings]


def column(outcome, key):
    return [run[key] for run in outcome.facts["benchmarks"]]


def shares(outcome):
    return column(outcome, "percent_of_line_rate")


@quick
@given(st.lists(st.sampled_from(PREFIXES), max_size=3).map("".join), st.booleans())
def test_a_prefix_changes_nothing(prefix, npus):
    good, bad, setup = (hccl(), hccl(check="failed"), NPUS) if npus else (nccl(), nccl(4), {})
    plain = judged(good + bad, **setup)
    prefixed = judged(good + "".join(prefix + line for line in bad.splitlines(True)), **setup)
    assert (prefixed.facts, found(prefixed)) == (plain.facts, found(plain))
    assert (prefixed.standing, len(shares(prefixed))) == ("fail", 2)


@quick
@given(st.sampled_from(COLLECTIVES), st.from_regex(r"[-_.a-z0-9]{0,8}", fullmatch=True))
def test_a_build_may_add_any_suffix(name, suffix):
    outcome = judged(nccl(2, name=name, suffix=suffix))
    assert (column(outcome, "collective"), found(outcome)) == ([name], [("bandwidth-low", "error")])


@quick
@given(st.sampled_from([2, 4, 8]), st.integers(2, 4), st.sampled_from(COLLECTIVES[:3]))
def test_the_groups_of_a_split_share_the_nics(groups, nodes, name):
    hosts = servers(nodes, 8)
    across = judged(nccl(360 / groups, hosts, name, group=lambda rank: rank % groups), 3200)
    assert (across.standing, shares(across), column(across, "groups")) == ("pass", [90.0], [groups])
    inside = judged(nccl(470, hosts, name, group=lambda rank: rank // groups), 3200)
    assert (inside.standing, shares(inside), inside.verdict.proved) == ("unknown", [None], ())
    assert [skipped.code for skipped in inside.verdict.not_evaluated] == ["bandwidth-low"]


def test_unequal_groups_get_no_share():
    outcome = judged(nccl(hosts=servers(2, 4), group=lambda rank: rank % 3))
    assert (outcome.standing, shares(outcome)) == ("unknown", [None])


@quick
@given(st.sets(st.integers(0, 15), min_size=1, max_size=15), st.sampled_from(["", "...\n"]))
def test_a_shortened_list_of_ranks_never_passes(removed, dots):
    def shortened(busbw):
        lines = nccl(busbw, servers(2, 8)).splitlines(True)
        return "".join(dots if at - 3 in removed else line for at, line in enumerate(lines))

    outcome = judged(shortened(11.5))
    assert (outcome.standing, column(outcome, "ranks")) == ("unknown", [None])
    assert judged(shortened(11.5), ranks=16, nodes=2).standing == "pass"


def test_a_collapse_shows_without_the_ranks():
    lines = nccl(0.4, servers(2, 8)).splitlines(True)
    assert found(judged("".join(lines[:3] + lines[18:]))) == [("bandwidth-low", "error")]


def test_a_rank_after_the_footer_starts_the_next_run():
    outcome = judged(nccl() + "".join(nccl(hosts=servers(4, 2)).splitlines(True)[10:]))
    assert (column(outcome, "ranks"), column(outcome, "nodes")) == ([2, None], [2, None])


@quick
@given(st.integers(2, 4), st.randoms(use_true_random=True))
def test_copies_without_mpi_are_not_dead_and_prove_nothing(count, chance):
    copies = [nccl(900, [host]).splitlines(True) for host in servers(count, 1)]
    lines = [copy.pop(0) for _ in range(2) for copy in copies]
    while copies := [copy for copy in copies if copy]:
        lines.append(chance.choice(copies).pop(0))
    outcome = judged("".join(lines))
    assert (shares(outcome), found(outcome)) == ([None], [("sample-incomplete", "unknown")])
    assert f"{count} copies" in outcome.verdict.not_evaluated[0].reason


def test_two_jobs_in_one_file_are_unknown():
    pairs = zip(nccl().splitlines(True), nccl(2).splitlines(True), strict=True)
    assert judged("".join(map("".join, pairs))).standing == "unknown"


@pytest.mark.parametrize("at", [1, 5, 13])
def test_wrong_values_on_any_npu_fail_the_run(at):
    lines = hccl().splitlines(True)
    lines.insert(at, "local rank_id 5, check result failed, 1048576 | 174.76 | 5.58794 | failed\n")
    (finding,) = judged("".join(lines), **NPUS).verdict.findings
    assert (finding.severity, finding.message, finding.source.line) == (
        "error",
        "rank 5 received wrong values",
        at + 1,
    )


@pytest.mark.parametrize(
    ("line", "inside", "after"),
    [
        ("gpu02:9:9 [0] NCCL INFO NET/Plugin: Failed to find a plugin", "pass", "pass"),
        ("$ NCCL_IB_TIMEOUT=22 NCCL_DEBUG=WARN ./run 2>error.log", "pass", "pass"),
        ("gpu02:9:9 [0] net_ib.cc:9 NCCL WARN NET/IB : Got async event", "warning", "unknown"),
        ("srun: error: gpu02: task 1: Segmentation fault", "unknown", "unknown"),
        ("2147483648 536870912 quad sum -1 2147483.6 1.00 1.00 0", "unknown", "unknown"),
        ("2147483648 536870912 float sum -1 2147483.6 1,00 1.00 0.00 0.00", "unknown", "unknown"),
        ("gpu02: Test NCCL failure common.cu:9 'remote process exited'", "fail", "fail"),
    ],
)
def test_a_line_that_is_passed_over_is_named(line, inside, after):
    for text, standing in ((nccl().replace("# Out", f"{line}\n# Out"), inside), (nccl() + line, after)):
        outcome = judged(text)
        named = [finding.source.text for finding in outcome.verdict.findings]
        assert (outcome.standing, named) == (standing, [line] * (standing != "pass"))


def test_a_row_that_nccl_broke_in_two_is_joined():
    head = f"{SIZES[-1]} {SIZES[-1] // 4} float sum -1"
    outcome = judged(nccl(last=5).replace(head, f"{head}gpu01:7:7 [0] NCCL INFO Connected all rings\n"))
    assert (shares(outcome), found(outcome)) == ([40.0], [("bandwidth-low", "error")])


def test_a_slow_in_place_half_is_a_warning():
    assert found(judged(nccl(in_place=0.3))) == [("bandwidth-low", "warning")]


def test_the_page_is_not_green_beside_a_warning_and_fail_on_counts_it(cli):
    too_good = ("speedup", "--single", 1, "--total", 9, "--nodes", 2, "--pass-mark", 90)
    page = cli(*too_good, "--format", "html")
    assert (page.code, 'class="verdict warning"' in page.out, "benchmark-implausible</h1>" in page.out) == (
        0,
        True,
        True,
    )
    assert cli(*too_good, "--fail-on", "warning").code == 1
    assert cli("speedup", "--single", 1, "--total", 2, "--nodes", 2, "--fail-on", "not-evaluated").code == 3


@pytest.mark.parametrize(
    ("extra", "code", "severities"), [("", 0, []), ("# 16,900\n", 0, ["info"]), ("16,900\n", 3, ["unknown"])]
)
def test_figures_outside_the_table_are_named(cli, tmp_path, extra, code, severities):
    (tmp_path / "runs.csv").write_text(extra + INPUTS["table"][0])
    outcome = cli("speedup", tmp_path / "runs.csv", "--pass-mark", 90, "--format", "json")
    assert (outcome.code, [each["severity"] for each in outcome.json["findings"]]) == (code, severities)
    assert {"check": "speedup-low", "count": 2, "of": 2, "unit": "sizes"} in outcome.json["proved"]


def test_a_share_of_the_mutants(tmp_path):
    assert not any(reported(name, text, tmp_path) for name, (text, _) in INPUTS.items())
    share = random.Random(12).sample(all_mutants(), 300)
    assert [str(mutant) for name, mutant in share if not fate(name, mutant, tmp_path)] == []
