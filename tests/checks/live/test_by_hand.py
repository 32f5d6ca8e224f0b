"""Snapshots as an operator pastes them: a few commands, no times, and gaps."""

import pytest

import fabric
from fabric.errors import InputError
from fabric.vrp import commands as show
from tests.support.observed import Fabric, summary
from tests.support.sites import make_site

PFC_HEADING = "Interface Queue Received(Frames) ReceivedRate(pps) DeadlockNum\n"
MARKS_HEADING = "Interface ECN-marked packets\n"
INGRESS_HEADING = "Interface Dropped Drop Rate Drop Time\n"
QUEUE_HEADING = "Queue CIR/PIR Passed Pass Rate Dropped Drop Rate Drop Time\n"
TRIGGER_HEADING = "Interface Queue TriggerMode Threshold Status\n"
STATE = (show.CONFIGURATION, show.PFC_BUFFER, show.AI_ECN, show.INTERFACES)
UNKNOWN = ("sample-incomplete", "unknown")
# By switch and port: pauses received and sent in 10 s, and deadlocks. From Leaf3's server to Leaf1.
PATH = {
    "Leaf1": {4: (0, 40_000, 0)},
    "Spine1": {1: (40_000, 0, 0), 7: (0, 40_000, 0)},
    "Leaf3": {4: (40_000, 0, 0), 1: (0, 40_000, 0)},
}


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    site = make_site(tmp_path_factory.mktemp("site"))
    return site, Fabric(site).snapshots()


@pytest.fixture
def judge(configured, tmp_path):
    """`old` and `new` add replies to Leaf1; `leaf1` adds to its rises, or takes a row away with None."""
    site, snapshots = configured

    def judge(rises=None, leaf1=None, old=None, new=None, state=STATE):
        rises = dict(rises or {})
        rises["Leaf1"] = rises.get("Leaf1", {}) | (leaf1 or {})
        for name, step, own in (("old", 0, old), ("new", 1, new)):
            for host, switch in site.switches.items():
                ports = dict.fromkeys(range(1, len(switch.ports) + 1), (0, 0, 0)) | rises.get(host, {})
                replies = {command: snapshots[host].outputs[command] for command in state}
                replies[show.PFC] = pfc_table(ports, step)
                (tmp_path / name / host).mkdir(parents=True)
                for command, text in (replies | (own if own and host == "Leaf1" else {})).items():
                    (tmp_path / name / host / f"{command.replace(' ', '_')}.txt").write_text(text)
        return fabric.verify(site, source=tmp_path / "new", since=tmp_path / "old", interval=10).verdict

    return judge


def pfc_table(ports, step):
    return PFC_HEADING + "".join(
        f"100GE1/0/{port} 4 {500 + step * rise[0]} 0 {step * rise[2]}\n"
        f"{500 + step * rise[1]} 0 {step * rise[2]}\n"
        for port, rise in ports.items()
        if rise
    )


def queue_table(lossy_bytes, lossy_rate):
    """Port 1 carries traffic in queue 0 alone."""
    return "".join(
        f"Queue statistics info: interface 100GE1/0/{port}\n{QUEUE_HEADING}"
        + f"0 0 {lossy_bytes // 1000} 0 0 0 -\n100 {lossy_bytes} {lossy_rate} 0 0\n" * (port == 1)
        + "4 0 0 0 0 0 -\n100 0 0 0 0\n"
        for port in range(1, 7)
    )


def test_pause_counters_alone_pass_nothing_that_they_cannot_show(judge):
    verdict = judge()
    assert summary(verdict) == set()
    assert {"pause-storm", "lossless-drop", "pfc-auto-disabled"} <= {s.code for s in verdict.not_evaluated}


@pytest.mark.parametrize(
    ("leaf1", "origin", "words", "status"),
    [
        ({2: (40_000, 0, 0)}, "Leaf1 100GE1/0/2", "possibly stuck NIC", "pass"),
        ({2: None}, "Leaf1 100GE1/0/2", "the trace stops", "unknown"),
        ({2: (-400, 0, 0)}, "Leaf1 100GE1/0/2", "the trace stops", "unknown"),
        ({2: None, 3: None}, "Leaf1", "the trace stops", "unknown"),
        ({20: (40_000, 0, 0)}, "Leaf1 100GE1/0/20", "the trace stops", "pass"),
    ],
)
def test_no_other_port_is_blamed_for_one_that_cannot_be_seen(judge, leaf1, origin, words, status):
    verdict = judge(PATH, leaf1)
    (storm,) = (found for found in verdict.findings if found.severity == "warning")
    assert (storm.code, str(storm.where[0]), verdict.status) == ("pause-storm", origin, status)
    assert storm.message.startswith(words)


def test_counters_are_judged_without_a_configuration(judge):
    assert summary(judge(PATH, {2: (40_000, 0, 3)}, state=())) == {
        (*UNKNOWN, "Spine1"),
        ("deadlock-detected", "error", "Leaf1 100GE1/0/2"),
        ("pause-storm", "warning", "Leaf1 100GE1/0/2"),
    }


@pytest.mark.parametrize(
    ("command", "old", "new", "place"),
    [
        (show.INTERFACES, None, "", "Leaf1"),
        (show.PFC, None, pfc_table({1: (9, 0, 0)}, 0) + pfc_table({1: (9, 0, 0)}, 1), "Leaf1"),
        (show.TRIGGERS, None, f"{TRIGGER_HEADING}100GE1/0/1 4 TurnOff 5 Blocked\n", "Leaf1"),
        (show.INGRESS_DROPS, INGRESS_HEADING, f"{INGRESS_HEADING}100GE1/0/2 0 0 -\n", "Leaf1 100GE1/0/2"),
        (show.INGRESS_DROPS, "Slot : 1\nDropped packets : 3\n", "Slot : 1\n", "Leaf1"),
        (show.MARKS, f"{MARKS_HEADING}100GE1/0/2 7\n", MARKS_HEADING, "Leaf1 100GE1/0/2"),
    ],
)
def test_a_gap_is_unknown(judge, command, old, new, place):
    assert summary(judge(old=old and {command: old}, new={command: new})) == {(*UNKNOWN, place)}


def test_a_table_without_rows_does_not_show_that_nothing_is_marked(judge):
    empty = {show.MARKS: MARKS_HEADING}
    verdict = judge(PATH, old=empty, new=empty)
    assert {found[0] for found in summary(verdict)} == {"pause-spreading"}
    assert any(s.code == "ecn-never-marks" and "does not list" in s.reason for s in verdict.not_evaluated)


@pytest.mark.parametrize(
    ("printed_gbps", "pauses", "expected"),
    [
        (24, 0, {"wrong-queue"}),
        (2, 0, set()),  # two minutes at 2% of line rate, counted in one jump
        (24, 40_000, {"pause-storm"}),  # the lossless queue is empty because it is stopped
    ],
)
def test_a_port_is_in_the_wrong_queue_only_if_busy_and_free_to_send(judge, printed_gbps, pauses, expected):
    old, new = ({show.QUEUES: queue_table(octets, printed_gbps * 10**9)} for octets in (0, 30 * 10**9))
    assert {found[0] for found in summary(judge(None, {1: (pauses, 0, 0)}, old, new))} == expected


@pytest.mark.parametrize("arguments", [{"interval": -1, "since": {}}, {"interval": 5}])
def test_the_api_refuses_what_the_command_refuses(configured, arguments):
    with pytest.raises(InputError):
        fabric.verify(configured[0], source={}, **arguments)
