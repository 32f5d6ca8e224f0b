"""Errors, flaps, light, FEC and alarms: one finding for a cable, which names the end to touch."""

import re
from dataclasses import replace

import pytest

import fabric as api
from fabric.checks.verify import examine, verify
from fabric.findings import Place
from fabric.lab.history import LinkEvent
from fabric.lab.scenarios import play
from fabric.lab.spec import End
from fabric.observe.episodes import episodes_of
from fabric.vrp import commands as show
from fabric.vrp.snapshot import GATE_COMMANDS, HEALTH_COMMANDS
from tests.support.culprits import EXPECTED, mistakes
from tests.support.observed import Fabric, clos_site, edited
from tests.support.sites import example

NEAR, FAR = Place("Leaf1", "100GE1/0/3"), Place("Spine1", "100GE1/0/1")
SERVER = Place("Leaf1", "100GE1/0/1")
NEW = {"link-flapping", "port-error-down", "optic-light", "fec-mismatch", "port-alarm"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return clos_site(tmp_path_factory.mktemp("site"), "V200", 2, 2, 2)


def busy(site):
    fabric = Fabric(site)
    play(fabric.lab, "healthy")
    return fabric


@pytest.fixture(scope="module")
def samples_of(site):
    """The later and the earlier, both with every display."""
    fabric = busy(site)
    earlier = fabric.snapshots()
    fabric.lab.advance(30)
    return fabric.snapshots(), earlier


def changed(snapshots, command, label, value, at=NEAR):
    """With the first value after `label`, in the block of one port."""
    pattern = rf"(?s)^( ?{at.port} .*?{label} *: *)[^\s,|]+"
    return edited(snapshots, at.host, command, pattern, rf"\g<1>{value}")


def faults(verdict):
    return [each for each in verdict.findings if each.severity != "info"]


def only(verdict, code, severity, where=(NEAR, FAR)):
    assert [(each.code, each.severity, each.where) for each in faults(verdict)] == [(code, severity, where)]
    return faults(verdict)[0]


def bounce(fabric, at, times, apart_s=60):
    for _ in range(times):
        for change, wait_s in ((fabric.lab.dark.add, 1), (fabric.lab.dark.discard, apart_s)):
            change(End(*at))
            fabric.lab.update_links(fabric.lab.switches[at.host])
            fabric.lab.advance(wait_s)


def test_a_healthy_fabric_is_proved_by_each_check(site, samples_of):
    verdict = verify(site, *samples_of)
    proved = {each.check: (each.count, each.of) for each in verdict.proved if each.check in NEW}
    assert (faults(verdict), proved) == ([], dict.fromkeys(NEW, (12, 12)) | {"fec-mismatch": (4, 4)})


@pytest.mark.parametrize(
    ("label", "count", "severity", "said", "help"),
    [
        ("CRC", 6, "warning", "CRC errors: 0.20 a second, 6 in 30 s", f"module at {NEAR}, then at {FAR}"),
        ("CRC", 90, "error", "CRC errors: 2.9|CRC errors: 3.0", "replace the cable"),
        ("Giants", 90, "error", "giants", f"limit of 9,216 bytes at {NEAR}, or lower the MTU at {FAR}"),
    ],
)
def test_errors_by_rate_and_kind(site, samples_of, label, count, severity, said, help):
    later, earlier = samples_of
    found = only(
        verify(site, changed(later, show.PORT_DETAILS, label, count), earlier), "link-degraded", severity
    )
    assert re.search(said, found.message)
    assert help in found.help
    assert found.source == site.cables[NEAR.host][NEAR.port].source
    assert len([line for line in found.evidence if re.search(r": module LAB\d+$", line)]) == 2


def test_old_giants_do_not_hide_new_crc_errors(site, samples_of):
    later, earlier = (changed(each, show.PORT_DETAILS, "Giants", 50) for each in samples_of)
    verdict = verify(site, changed(later, show.PORT_DETAILS, "CRC", 90), earlier)
    assert "counts CRC errors:" in only(verdict, "link-degraded", "error").message


def test_counters_cleared_between_the_samples_give_no_rate(site, samples_of):
    later, earlier = samples_of
    now = re.search("Current system time: (.*)", later["Leaf1"].outputs[show.PORT_DETAILS])[1]
    verdict = verify(site, changed(later, show.PORT_DETAILS, "last cleared", now), earlier)
    only(verdict, "sample-incomplete", "unknown", (NEAR,))


@pytest.mark.parametrize(
    ("way", "dbm", "severity", "why", "help"),
    [
        ("RX", "-10.50", "error", "below the module's limit of -10.00", f"clean the connector at {NEAR}"),
        ("RX", "-9.50", "warning", "near the module's limit of -10.00", "clean"),
        ("RX", "-6.00", "warning", "dB less than its other lanes", "clean"),
        ("RX", "-40.00", "error", "no light", "clean"),
        ("RX", "4.50", "error", "above the module's limit of 4.00", f"module at {FAR} is too strong"),
        ("TX", "-8.50", "error", "below the module's limit of -8.00", f"replace the module at {NEAR}"),
    ],
)
def test_light(site, samples_of, way, dbm, severity, why, help):
    later = changed(samples_of[0], show.TRANSCEIVERS, rf"Current {way} Power \(dBm\)", dbm)
    found = only(verify(site, later), "optic-light", severity)
    assert (f"{dbm} dBm on lane 0" in found.message, why in found.message, help in found.help) == (True,) * 3


def test_a_weak_laser_explains_the_errors_at_the_far_end(site, samples_of):
    later, earlier = samples_of
    later = changed(later, show.PORT_DETAILS, "CRC", 90)
    later = changed(later, show.TRANSCEIVERS, r"Current RX Power \(dBm\)", "-12.00")
    later = changed(later, show.TRANSCEIVERS, r"Current TX Power \(dBm\)", "-9.00", FAR)
    assert only(verify(site, later, earlier), "link-degraded", "error").help == f"replace the module at {FAR}"


def test_alarms_of_the_module_and_of_the_switch(site, samples_of):
    def alarmed(name, reason):
        text = (
            f"Sequence : 1\nAlarmId : 0x1  AlarmName : {name}\nSeverity : Major\n"
            f"StartTime : 2026-01-01 00:00:00\nDescription : (EntPhysicalName={NEAR.port}, Reason={reason})\n"
        )
        return verify(site, edited(samples_of[0], "Leaf1", show.ALARMS, r"\A", text))

    only(alarmed("hwOpticalInvalid", "The bias is too high"), "port-alarm", "warning")
    for harmless in (alarmed("hwOpticalInvalid", "not certified"), alarmed("hwFanInvalid", "stopped")):
        assert [each.severity for each in harmless.findings if each.code == "port-alarm"] == ["info"]
    for alarm, count in (("Temperature high", 1), ("Non-Huawei-certified transceiver", 0)):
        later = edited(samples_of[0], "Leaf1", show.TRANSCEIVERS, "Alarm information:", rf"\g<0>\n   {alarm}")
        assert len(faults(verify(site, later))) == count


def test_ends_that_differ_in_fec_whether_up_or_down(site, samples_of):
    found = only(
        verify(site, changed(samples_of[0], show.PORT_DETAILS, "Fec", "NONE")), "fec-mismatch", "error"
    )
    assert f"give {NEAR} the `fec mode` of {FAR}" in found.help
    fabric = busy(site)
    fabric.lab.dark.add(End(*NEAR))
    fabric.lab.update_links(fabric.lab.switches["Leaf1"])
    later = fabric.snapshots()
    only(verify(site, later), "link-degraded", "warning")
    for at, mode in ((NEAR, "none"), (FAR, "rs")):
        later = edited(
            later, at.host, show.CONFIGURATION, f"^interface {at.port}$", rf"\g<0>\n fec mode {mode}"
        )
    only(verify(site, later), "fec-mismatch", "error")


def test_error_down_is_not_also_a_missing_cable(site):
    fabric = busy(site)
    earlier = fabric.snapshots()
    fabric.lab.dark.add(End(*NEAR))
    fabric.lab.update_links(fabric.lab.switches["Leaf1"])
    fabric.lab.advance(30)
    later = fabric.snapshots()
    assert "missing cable" in only(verify(site, later, earlier), "link-degraded", "warning").message
    later = changed(later, show.PORT_DETAILS, "current state", "ERROR DOWN(crc-statistics)")
    assert "crc-statistics" in only(verify(site, later, earlier), "port-error-down", "error").message


@pytest.mark.parametrize("first", [GATE_COMMANDS, GATE_COMMANDS + HEALTH_COMMANDS])
def test_one_flap_between_the_samples_and_not_one_before(site, first):
    fabric = busy(site)
    earlier = fabric.snapshots(first)
    fabric.lab.advance(10)
    bounce(fabric, NEAR, 1, 10)
    later = fabric.snapshots()
    assert not only(verify(site, later, earlier), "link-flapping", "warning", (NEAR, FAR)).past
    earlier = fabric.snapshots(first)
    fabric.lab.advance(30)
    assert faults(verify(site, fabric.snapshots(), earlier)) == []


def test_flaps_in_the_log_count_while_they_go_on_and_are_forgotten_after_an_hour(site):
    fabric = busy(site)
    fabric.lab.advance(3600)
    bounce(fabric, SERVER, 3)
    bounce(fabric, SERVER, 1, 30)
    seen = []
    for wait_s in (0, 600, 3600):
        fabric.lab.advance(wait_s)
        report = api.verify(
            site, servers="gpu01", **dict(zip(("source", "since"), fabric.samples(10), strict=True))
        )
        seen.append((report.network, [each.message for each in faults(report.verdict)]))
    said = [f"the link at {SERVER} has gone down 4 times in 1 hour by the log"]
    assert seen == [("at-fault", said), ("clear", said), ("clear", [])]


def test_a_shutdown_at_either_end_and_a_neighbours_reboot_are_no_flaps(site):
    fabric = busy(site)
    for line in ("shutdown", "undo shutdown") * 3:
        fabric.configure(FAR.host, f"interface {FAR.port}", line)
        fabric.lab.advance(20)
    assert faults(verify(site, fabric.snapshots())) == []
    for _ in range(3):
        fabric.lab.switches["Spine2"].type(["reboot"])
        fabric.lab.advance(400)
    assert faults(verify(site, fabric.snapshots())) == []


def test_a_log_without_dates_proves_nothing(site):
    fabric = busy(site)
    fabric.lab.switches["Leaf1"].history.note(LinkEvent(fabric.lab.timeline.now() - 99, NEAR.port, False))
    later = edited(fabric.snapshots(), "Leaf1", show.LOG, r"^(\w+ \d+) \d{4}", r"\1", count=0)
    skipped = [each for each in verify(site, later).not_evaluated if each.code == "link-flapping"]
    assert NEAR in skipped[0].where


@pytest.mark.parametrize("reply", [None, "Error: Unrecognized command found at '^' position."])
def test_displays_that_are_absent_or_refused_leave_their_checks_not_evaluated(site, samples_of, reply):
    def without(snapshot):
        outputs = {name: text for name, text in snapshot.outputs.items() if name not in HEALTH_COMMANDS}
        return replace(snapshot, outputs=outputs | dict.fromkeys(HEALTH_COMMANDS if reply else (), reply))

    verdict = verify(site, *({name: without(one) for name, one in each.items()} for each in samples_of))
    assert (faults(verdict), {each.code for each in verdict.not_evaluated} >= NEW) == ([], True)
    proved = {each.check: each.count for each in verdict.proved}
    assert (NEW & proved.keys(), proved["link-degraded"]) == (set(), 8)


@pytest.mark.parametrize("command", HEALTH_COMMANDS[:-1])
def test_a_garbled_display_is_unknown(site, samples_of, command):
    later = edited(samples_of[0], "Leaf1", command, r"(?s)\A.*\Z", "Port  Count\n1  2\n")
    only(verify(site, later), "sample-incomplete", "unknown", (Place("Leaf1"),))


def test_an_older_waiver_of_the_switch_covers_the_whole_cable(tmp_path, samples_of):
    plan = example("plan") | {"waivers": [{"code": "link-degraded", "reason": "known", "hosts": ["Leaf1"]}]}
    later = changed(samples_of[0], show.TRANSCEIVERS, r"Current RX Power \(dBm\)", "-12.00")
    verdict = verify(clos_site(tmp_path, "V200", 2, 2, 2, plan=plan), later)
    assert (faults(verdict), ("optic-light", "waived: known", (NEAR, FAR)) in verdict.not_evaluated) == (
        [],
        True,
    )


def test_diagnose_reads_one_ports_displays_and_their_own_times(site, tmp_path):
    fabric = Fabric(site)
    (origin,) = play(fabric.lab, "dirty-optic", 1)
    terminal, log = fabric.lab.switches[origin.switch].terminal(), ""
    terminal.send("screen-length 0 temporary")
    for line in (f"dis int {origin.port}", f"dis int {origin.port} tra verb", f"dis int {origin.port}"):
        log += f"{terminal.prompt}{line}\n{terminal.send(line).text}\n"
        fabric.lab.advance(15)
    (tmp_path / "putty.log").write_text(log)
    found = only(api.diagnose(tmp_path / "putty.log").verdict, "link-degraded", "error", (origin[1:3],))
    assert re.search(r"CRC errors: .* in 3[01] s", found.message)
    assert "dBm on lane" in " ".join(found.evidence)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("v300/display_interface_transceiver_verbose.2.txt", ["400GE1/0/25 sends 7.98 dBm on lane 0, above"]),
        ("v300/display_interface_transceiver_verbose.1.txt", []),
        ("v200/display_interface_transceiver_verbose.1.txt", []),
        ("v200/display_interface.3.txt", ["10GE1/0/1: error-down, caused by link-flap"]),
        ("v300/display_interface.1.txt", []),
    ],
)
def test_real_output_pasted_alone(samples, file, said):
    found = faults(api.diagnose(samples / "vrp-health" / file).verdict)
    assert len(found) == len(said), found
    assert all(text in each.message for text, each in zip(said, found, strict=True))


def test_the_first_finding_names_the_true_cable(site):
    """A share of `benchmarks/culprit_sweep.py`, on a smaller fabric."""
    fabric = Fabric(site)
    assert [line for name in EXPECTED for seed in range(4) for line in mistakes(fabric, name, seed)[0]] == []


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("hwXQoSPfcDeadLockAlarm", "deadlock-detected"),
        ("hwXQoSPfcTurnOffAlarm", "pfc-auto-disabled"),
        ("hwXQoSPfcApplyFailAlarm", "port-alarm"),
    ],
)
def test_an_alarm_of_pfc_is_an_error_and_its_log_line_a_warning(site, samples_of, name, code):
    now = re.search("Current system time: (.*)", samples_of[0]["Leaf1"].outputs[show.PORT_DETAILS])[1]
    text = f"(Interface={NEAR.port})"
    line = f"\n{now} Leaf1 %%01QOS/4/{name}_active(l):CID=0x1;{text}\n"
    later = edited(samples_of[0], "Leaf1", show.LOG, r"\Z", line)
    assert only(verify(site, later), code, "warning", (NEAR,)).past
    alarm = f"Sequence : 1\nAlarmName : {name}\nSeverity : Major\nStartTime : {now}\nDescription : {text}\n"
    only(verify(site, edited(later, "Leaf1", show.ALARMS, r"\A", alarm)), code, "error", (NEAR,))


@pytest.mark.parametrize("reply", ["", "Error: The system is busy.\n"])
def test_a_busy_switch_has_not_refused_the_display(site, samples_of, reply):
    later = edited(samples_of[0], "Leaf1", show.PORT_DETAILS, r"(?s)\A.*\Z", reply)
    only(verify(site, later), "sample-incomplete", "unknown", (Place("Leaf1"),))


def test_a_link_that_falls_while_it_is_read_and_one_that_fell_just_before(site, samples_of):
    only(
        verify(site, changed(samples_of[0], show.PORT_DETAILS, "current state", "DOWN")),
        "link-degraded",
        "warning",
    )
    fabric = busy(site)
    bounce(fabric, NEAR, 1, 13)
    found = verify(site, fabric.snapshots()).findings
    assert [(each.severity, each.where) for each in found if each.code == "link-flapping"] == [
        ("info", (NEAR,))
    ]


def test_errors_at_another_rate_are_the_same_episode_and_giants_are_not(site, samples_of):
    later, earlier = samples_of

    def key(label, count):
        (episode,) = episodes_of(
            examine(site, changed(later, show.PORT_DETAILS, label, count), earlier), 0, 30
        )
        return episode.key

    assert key("CRC", 6) == key("CRC", 90) != key("Giants", 90)
