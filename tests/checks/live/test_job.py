"""`verify --servers`. `python -m benchmarks.job_sweep` runs the full set of random jobs."""

import json
from dataclasses import replace

import pytest

from fabric import api
from fabric.checks.live.job import JobPaths, judge_job
from fabric.errors import InputError
from fabric.findings import Finding, NotEvaluated, Place, Verdict, Waived
from fabric.lab.scenarios import play
from fabric.report.formats import render
from fabric.site.clos import Clos, clos_files
from fabric.site.hostfile import job_servers
from tests.support.jobs import rail_site, trials
from tests.support.lab import lab_of
from tests.support.observed import Fabric, apply_plan, clos_site, edited
from tests.support.sites import make_site

LEAF1, LEAVES = ["gpu01", "gpu02"], ["gpu01", "gpu03"]  # on one leaf, and on two


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return clos_site(tmp_path_factory.mktemp("site"), "V300-B")


@pytest.fixture(scope="module")
def healthy(site):
    fabric = Fabric(site)
    play(fabric.lab, "healthy", 1)
    return fabric.samples()


@pytest.fixture(scope="module")
def storm(site):
    """A stuck NIC, two samples, and a job of two servers on other leaves."""
    fabric = Fabric(site)
    (origin,) = play(fabric.lab, "storm", 5)
    others = [name for name in site.servers if origin.switch not in JobPaths(site, [name]).switches]
    return origin, *fabric.samples(), others[::2][:2]


def ask(site, servers, later, earlier):
    return api.verify(site, servers=servers, source=later, since=earlier)


@pytest.mark.parametrize(("trouble", "seed"), [("slow-receiver", 1), ("lossless-drops", 5)])
def test_random_jobs_on_a_rail_pod_get_the_labs_truth(tmp_path, trouble, seed):
    results = list(trials(rail_site(tmp_path), trouble, seed, 3))
    assert [report.network for *_, report in results] == [truth for _, truth, _ in results]


def test_only_what_carries_the_job_is_read(site, healthy):
    assert ask(site, LEAF1, *healthy).verdict.hosts == ("Leaf1",)
    report = ask(site, LEAVES, *healthy)
    assert set(report.verdict.hosts) == {"Leaf1", "Leaf2", "Spine1", "Spine2"}
    assert (report.network, report.verdict.exit_code) == ("clear", 0)
    assert render(report, "text").endswith("\nnetwork: clear\n")


def test_cores_carry_only_a_job_that_spans_pods(tmp_path):
    files = clos_files(Clos(leaves=2, spines=2, servers_per_leaf=1, pods=2, cores=2))
    site = make_site(tmp_path, **{name.partition(".")[0]: text for name, text in files.items()})
    first, second, third, _ = site.servers
    assert [len(JobPaths(site, [first, other]).switches) for other in (second, third)] == [4, 8]


def test_a_storm_from_outside_is_traced_to_its_origin(site, storm):
    origin, later, earlier, job = storm
    report = ask(site, job, later, earlier)
    assert (report.network, report.verdict.exit_code) == ("at-fault", 1)
    assert report.verdict.findings[0].where[0] == origin[1:3]
    assert set(report.verdict.hosts) == {origin.switch, *JobPaths(site, job).switches}
    assert report.nics[0].state == "stalled"
    lost = ask(site, job, {name: each for name, each in later.items() if name != origin.switch}, earlier)
    assert (lost.network, {each.kind for each in lost.storms}) == ("at-fault", {"untraced"})


def test_every_format_has_the_nics_worst_first_and_the_answer(site, storm):
    origin, later, earlier, job = storm
    report = ask(site, [*job, origin.peer], later, earlier)
    document = json.loads(render(report, "json"))
    first = document["servers"][0]
    assert (document["network"], document["status"], len(document["servers"])) == ("at-fault", "fail", 3)
    assert [first[key] for key in ("host", "switch", "switch_port")] == [origin.peer, *origin[1:3]]
    assert (first["state"], round(first["pauses_from_nic"], -2)) == ("at-fault", 6000)
    rows = {
        "text": "\n{} eth2  ",
        "markdown": "| {} eth2 |",
        "csv": ',{},eth2,"Switch port',
        "junit": 'name="{} eth2"',
        "html": "<td>{} eth2</td>",
        "prometheus": 'job_nic{{host="{}"',
    }
    for format, row in rows.items():
        text = render(report, format)
        found = [text.index(row.format(nic.place.host)) for nic in report.nics]
        assert found == sorted(found)
        assert "etwork: at fault" in text or 'network="at-fault"' in text


@pytest.mark.parametrize(
    ("finding", "answer"),
    [
        (Finding("lossless-drop", "error", "", where=(Place("Leaf1", "100GE1/0/1"),)), "at-fault"),
        (Finding("lossless-drop", "error", "", where=(Place("Leaf1", "100GE1/0/2"),)), "clear"),
        (Finding("lossless-drop", "error", "", where=(Place("Leaf1"),)), "at-fault"),
        (Finding("lossless-drop", "warning", "", where=(Place("Leaf1"),), past=True), "clear"),
        (Finding("link-degraded", "warning", "", where=(Place("Spine1", "100GE1/0/1"),)), "at-fault"),
        (Finding("drift", "error", "", where=(Place("Leaf3"),)), "clear"),
        (Finding("unsaved-or-pending", "warning", "", where=(Place("Leaf1"),)), "clear"),
        (Finding("sample-incomplete", "unknown", "", where=(Place("Leaf3"),)), "clear"),
        (Finding("sample-incomplete", "unknown", ""), "cannot-tell"),
        (NotEvaluated("lossless-drop", "refused", (Place("Spine2"),)), "cannot-tell"),
        (Waived("lossless-drop", "waived: known", (Place("Spine2"),)), "clear"),
    ],
)
def test_only_what_can_reach_the_job_counts(site, healthy, finding, answer):
    report = ask(site, LEAVES, *healthy)
    added = replace(report.diagnosis, verdict=report.verdict + Verdict.of([finding]))
    assert replace(report, verdict=judge_job(JobPaths(site, LEAVES), added).verdict).network == answer


def test_a_job_on_one_leaf_is_not_blamed_for_its_uplinks_hash(site, healthy):
    found = Verdict.of([Finding("ecmp-impaired", "warning", "", where=(Place("Leaf1"),))])
    for job, status in ((LEAF1, "pass"), (LEAVES, "fail")):
        diagnosis = ask(site, job, *healthy).diagnosis
        added = replace(diagnosis, verdict=diagnosis.verdict + found)
        assert judge_job(JobPaths(site, job), added).verdict.status == status


def test_a_nic_that_its_leaf_holds_shut_is_not_clear_below_the_vendors_limit(site, healthy):
    def more(found):
        return f"{found[1]}{int(found[2]) + 4000 * 30}"

    later = edited(healthy[0], "Leaf1", "display dcb pfc", r"^(100GE1/0/1 .*\n +)(\d+)", more)
    report = ask(site, LEAF1, later, healthy[1])
    assert (report.network, report.nics[0].place.host, report.nics[0].state) == (
        "at-fault",
        "gpu01",
        "at-fault",
    )
    assert ask(site, ["gpu02"], later, healthy[1]).network == "clear"


def test_missing_evidence_is_never_clear(site, healthy):
    later, earlier = healthy
    commands = ("display dcb pfc", "display qos queue statistics", "display qos ecn statistics")
    gaps = [(edited(later, "Spine1", command, "", None), earlier) for command in commands]
    gaps += [(later, None), (later, {}), ({"Leaf1": later["Leaf1"]}, earlier)]
    reports = [ask(site, LEAVES, *gap) for gap in gaps]
    for kept in (
        lambda link: "gpu03" not in (link.a.host, link.b.host),
        lambda link: "Spine" not in str(link),
    ):
        reports.append(ask(replace(site, links=tuple(filter(kept, site.links))), LEAVES, *healthy))
    assert "clear" not in [report.network for report in reports]
    assert {(report.network, report.verdict.exit_code) for report in reports[:6]} == {("cannot-tell", 3)}


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("display interface", "cannot-tell"),
        ("display dcb pfc deadlock trigger status", "cannot-tell"),
        ("display interface transceiver verbose", "clear"),
        ("display logbuffer", "clear"),
    ],
)
def test_clear_takes_the_displays_that_alone_show_a_flap_or_lost_pfc(site, healthy, command, answer):
    assert ask(site, LEAVES, edited(healthy[0], "Spine1", command, "", None), healthy[1]).network == answer


def test_servers_that_send_no_lldp_leave_the_network_clear(site, healthy):
    later = edited(healthy[0], "Leaf1", "display lldp neighbor brief", r"^.*gpu01.*\n", "")
    report = ask(site, LEAVES, later, healthy[1])
    assert "link-degraded" in {each.code for each in report.verdict.not_evaluated}
    assert report.network == "clear"


@pytest.mark.parametrize(
    "text",
    [
        "gpu01 slots=8 max_slots=8\r\n\r\ngpu02 slots = 8  # spare\r\n",
        "\ufeff# job 4711\ngpu01:8\nGPU02.example.org:8:ifhn=ib0",
        "gpu01\ngpu01\ngpu02\n",
        "gpu[01-02]",
    ],
)
def test_host_files_of_every_launcher_are_read(site, tmp_path, text):
    (tmp_path / "hosts").write_text(text, encoding="utf-8")
    assert job_servers(site, None, tmp_path / "hosts") == LEAF1


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("gpu01\ngpu[02,99]\n", "gpu99", 2),
        ("Leaf1", "no server", 1),
        ("gpu01\n host=gpu02\n", "host=gpu02", 2),
        ("gpu01.example.org;gpu02.example.org", "no server", 1),
        ("gpu01 slots=8;gpu02 slots=8", "no server", 1),
        ("gpu01:8:gpu02:8", "no server", 1),
        ("gpu[01", "bracket", 1),
        ("#", "no", None),
    ],
)
def test_a_host_file_with_a_wrong_name_is_refused(site, tmp_path, text, cause, line):
    (tmp_path / "hosts").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        job_servers(site, None, tmp_path / "hosts")
    assert raised.value.findings[0].source.line == line


def test_over_ssh_only_displays_are_sent_and_only_along_the_trace(cli, site, storm, tmp_path):
    origin, *_, job = storm
    (tmp_path / "hosts").write_text("".join(f"{name} slots=8\n" for name in job))
    with lab_of(site.folder, tmp_path / "lab") as running:
        lab, options = running.lab, ("-i", running.inventory, "--hostfile", tmp_path / "hosts")
        apply_plan(lab, site)
        lab.advance(600)
        play(lab, "storm", 5)
        typed = {name: len(lab.lines(name)) for name in lab.switches}
        result = cli("verify", *options, "--interval", 0.2, "--format", "json")
        sent = {name: lab.lines(name)[count:] for name, count in typed.items()}
        assert cli("verify", *options, "--limit", "Leaf1").code == 2
    assert (result.code, result.json["network"]) == (1, "at-fault")
    assert result.json["storms"][0]["origin"] == {"host": origin.switch, "port": origin.port}
    assert {name for name in sent if sent[name]} == {origin.switch, *JobPaths(site, job).switches}
    allowed = ("display ", "screen-length 0 temporary", "undo terminal ", "quit")
    assert all(line.startswith(allowed) for lines in sent.values() for line in lines if line)
