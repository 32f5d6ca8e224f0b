"""`diagnose` on logs of sessions with the lab."""

import json
import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import fabric
from fabric.cli.main import run
from fabric.findings import Place
from fabric.lab.scenarios import play
from fabric.twins.lab import build_lab
from fabric.vrp.snapshot import ALL_COMMANDS
from tests.support.rollouts import SWITCHES, backups, plan, three_switches

PLAN = plan(ecn={"mode": "static", "low_kb": 100, "high_kb": 400, "probability": 20})
COUNTERS = ["dis clock", "dis dcb pfc", "disp qos que stat slot 1", "dis int br"]


@cache
def site(dialect="V300-B"):
    with TemporaryDirectory() as folder:
        return three_switches(Path(folder), dialect, PLAN)


class Session:
    """A terminal's log."""

    def __init__(self, folder, scenario="healthy", dialect="V300-B"):
        self.lab = build_lab(site(dialect), backups(dialect, PLAN))
        self.origin = next(iter(play(self.lab, scenario, seed=1)), None)
        self.lab.advance(5)
        self.path = folder / "putty.log"
        self.text = "=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2026.03.01 02:10:00 =~=~=~=~=~=~=~=~=~=~=~=\n"

    def type(self, lines, hosts=SWITCHES):
        for host in hosts:
            terminal = self.lab.switches[host].terminal()
            for line in lines:
                self.text += f"{terminal.prompt}{line}\n{terminal.send(line).text}"
            terminal.close()
        return self

    def twice(self, lines, hosts=SWITCHES):
        self.type(lines, hosts).lab.advance(30)
        return self.type(lines, hosts)

    def save(self):
        self.path.write_text(self.text, newline="\r\n")
        return str(self.path)

    def verdict(self, *inventory, **options):
        return fabric.diagnose([self.save()], *inventory, **options).verdict


def faults(verdict):
    return [(each.severity, each.code) for each in verdict.findings if each.severity != "info"]


def said(verdict, code):
    return "\n".join(each.message for each in verdict.findings if each.code == code)


@pytest.mark.parametrize("dialect", ["V200", "V300-A", "V300-B"])
@pytest.mark.parametrize("planned", [False, True])
def test_a_whole_log_of_a_healthy_fabric_passes(tmp_path, dialect, planned):
    session = Session(tmp_path, dialect=dialect).twice(["dis clock", *ALL_COMMANDS])
    verdict = session.verdict(site(dialect) if planned else None)
    assert (faults(verdict), said(verdict, "run-next")) == ([], "")
    proved = {proof.check for proof in verdict.proved}
    assert {"pause-storm", "link-qos-mismatch"} <= proved
    assert ("drift" in proved) == planned


def test_a_storm_is_traced_with_no_inventory_or_configuration(tmp_path):
    session = Session(tmp_path, "storm").type(["dis lldp nei br"]).twice(COUNTERS)
    first = session.verdict().findings[0]
    assert (first.severity, first.code) == ("error", "pause-storm")
    assert (first.where[0], first.where[1].host) == (session.origin[1:3], "gpu1")


def test_a_trace_stops_at_a_switch_that_is_not_in_the_log(tmp_path):
    session = Session(tmp_path, "storm")
    others = [host for host in SWITCHES if host != session.origin.switch]
    storms = said(session.twice(["dis lldp nei br", *COUNTERS], others).verdict(), "pause-storm")
    assert (storms.startswith("the trace stops at Spine1"), "congested" in storms) == (True, False)


def test_the_next_switch_is_the_one_that_the_pauses_come_from(tmp_path):
    session = Session(tmp_path, "storm").type(["dis lldp nei br", "dis dcb pfc"], ["Spine1"])
    assert f"pauses come from {session.origin.switch}: there, run" in said(session.verdict(), "run-next")


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(
    ("scenario", "once", "repeated", "expected"),
    [
        ("pfc-off", ["dis dcb pfc dead trig stat"], [], ("error", "pfc-auto-disabled")),
        (
            "lossless-drops",
            ["dis dcb pfc"],
            ["dis clock", "dis qos queue stat int {}"],
            ("error", "lossless-drop"),
        ),
        ("deadlock", [], ["dis clock", "dis dcb pfc int {}"], ("error", "deadlock-detected")),
        ("storm", ["dis dcb pfc"], ["dis clock", "dis int br"], ("warning", "pause-storm")),
    ],
)
def test_a_few_displays_show_their_fault(tmp_path, scenario, once, repeated, expected, planned):
    session = Session(tmp_path, scenario)
    _, host, port, _ = session.origin
    session.type(once, [host]).twice([line.format(port.lower()) for line in repeated], [host])
    verdict = session.verdict(site() if planned else None)
    assert any(
        Place(host, port) in one.where for one in verdict.findings if (one.severity, one.code) == expected
    )
    assert ("unknown", fabric.UnknownError.code) not in faults(verdict)


def test_drops_in_a_queue_of_unknown_kind_do_not_pass(tmp_path):
    verdict = Session(tmp_path, "lossless-drops").type(["dis qos queue stat slot 1"]).verdict()
    assert ("unknown", "lossless-drop") in faults(verdict)


def test_a_repeat_needs_a_time_between_the_two(tmp_path):
    session = Session(tmp_path, "slow-receiver").twice(["dis lldp nei br", "dis dcb pfc"])
    assert "pass `--interval SECONDS`" in said(session.verdict(), "input-ignored")
    assert session.verdict().status == "unknown"
    assert "holding up" in (timed := said(session.verdict(interval=30), "slow-receiver"))
    stamps = iter(["[23:10:00] "] * 6 + ["[23:10:30] "] * 6)
    session.text = "".join(
        next(stamps) + line if line[0] == "<" else line for line in session.text.splitlines(True)
    )
    assert said(session.verdict(), "slow-receiver") == timed


@pytest.mark.parametrize(
    ("lines", "why", "status"),
    [
        (["dis dcb pfc | include 1/0/1"], "a filter narrows it", "unknown"),
        (["dis users"], "fabricc does not read it", "pass"),
        (["dis dcb pfc buffer"], "its checks need `display", "unknown"),
        (["dis cur"], "its checks need `display", "unknown"),
        (["dis cur", "sys", "vlan 7", "commit"], "the configuration changed after it", "pass"),
        (["reset dcb pfc", "dis dcb pfc"], "a `reset` or a reboot came between", "pass"),
    ],
)
def test_what_was_not_used_is_named(tmp_path, lines, why, status):
    verdict = Session(tmp_path).type(["dis dcb pfc", *lines], ["Leaf1"]).verdict()
    assert (why in said(verdict, "input-ignored"), verdict.status) == (True, status)


def test_a_port_that_is_watched_after_a_look_at_all_is_judged(tmp_path):
    session = Session(tmp_path).type(["dis dcb pfc"])
    watch = ["dis clock", "dis dcb pfc int 100ge1/0/1", "dis dcb pfc int 100ge1/0/2"]
    assert faults(session.twice(watch).verdict()) == []
    (_, host, port, _), *_ = play(session.lab, "deadlock", seed=1)
    session.lab.advance(5)
    verdict = session.type(watch).verdict()
    assert any(Place(host, port) in one.where for one in verdict.findings if one.code == "deadlock-detected")
    assert verdict.status == "fail"


@pytest.mark.parametrize("lines", [["dis dcb pfc"], ["dis lldp nei br", *COUNTERS]])
@pytest.mark.parametrize("repeated", [False, True])
def test_no_switch_that_a_slow_receiver_pauses_passes_in_silence(tmp_path, lines, repeated):
    session = Session(tmp_path, "slow-receiver")
    for host in SWITCHES:
        session.text = ""
        verdict = (session.twice if repeated else session.type)(["dis clock", *lines], [host]).verdict()
        assert faults(verdict), host
        if host == session.origin.switch and (repeated or lines[1:]):
            assert faults(verdict) == [("warning", "slow-receiver")]


def each_line(margin):
    return lambda text: "".join(margin + line for line in text.splitlines(True))


def with_messages(text):
    message = "Mar  1 2026 02:10:07 Leaf1 %%01SHELL/5/LOGIN(l):" + "A user has logged in. " * 3 + "(User=bob)"
    cut = f"\n{message[:80]}\n{message[80:]}\n"
    return re.sub(r"(?m)^(?= dcb pfc enable| +\d+ +\d+ +\d+$)", cut, text)


@pytest.mark.parametrize(
    "pasted",
    [
        each_line("> "),
        each_line("    "),
        each_line("02:10:07.123: "),
        each_line("[Sun Mar 01 02:10:07.123 2026] "),
        lambda text: text.replace("  ", "\xa0 "),
        lambda text: text.replace("<Leaf1>", "[~Leaf1-100GE1/0/1]"),
        lambda text: text.replace("<Leaf1>", ""),
        lambda text: text.partition("<Leaf1>")[2],
        with_messages,
    ],
)
def test_a_log_reads_alike_however_it_was_pasted(tmp_path, pasted):
    session = Session(tmp_path, "storm")
    session.type(["dis ver", "dis cur", "dis lldp nei br"], ["Leaf1"]).twice(
        [*COUNTERS, "dis int"], ["Leaf1"]
    )
    session.path = tmp_path / "Leaf1.log"
    plain = session.verdict(interval=30)
    session.text = pasted(session.text)
    verdict = session.verdict(interval=30)
    assert (faults(verdict), verdict.proved, verdict.hosts) == (faults(plain), plain.proved, ("Leaf1",))
    assert verdict.status == "fail"


def test_a_logger_stamps_the_prompt_before_the_wait_and_the_reply_after_it(tmp_path):
    session = Session(tmp_path).twice(["dis dcb pfc"], ["Leaf1"])
    first, prompt, second = session.text.rpartition("<Leaf1>dis dcb pfc\n")
    session.text = each_line("02:10:00 ")(first) + f"02:10:01 {prompt}" + each_line("02:10:30 ")(second)
    assert fabric.diagnose([session.save()]).diagnosis.interval_s == 30


def test_tables_without_their_commands_do_not_hide_each_other(tmp_path):
    session = Session(tmp_path, "lossless-drops")
    switch = session.lab.switches[session.origin.switch]
    session.text = "".join(
        switch.type([line]) for line in ("dis dcb pfc", "dis qos queue stat slot 1", "dis int")
    )
    assert ("unknown", "input-ignored") in faults(session.verdict())


@pytest.mark.parametrize("end", ["", "\n<Leaf1>", "\x1b[16D                \x1b[16D<Leaf1>"])
def test_a_table_that_was_left_at_the_pager_is_unknown(tmp_path, end):
    session = Session(tmp_path).type(["dis dcb pfc"], ["Leaf1"])
    session.text = session.text[: session.text.index("100GE1/0/2")] + f"  ---- More ----{end}"
    verdict = session.verdict()
    assert (verdict.status, "the rest of `display dcb pfc`" in said(verdict, "input-ignored")) == (
        "unknown",
        True,
    )


def test_a_message_of_a_link_going_down_is_not_passed_over(tmp_path):
    session = Session(tmp_path).type(["dis dcb pfc"], ["Leaf1"])
    session.text += "Mar  1 2026 02:10:07 Leaf1 %%01IFNET/2/linkDown_active(l):Down. (ifName=100GE1/0/1)\n"
    assert faults(session.verdict()) == [("unknown", "input-ignored")]


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        (
            "dis logb | i Down",
            "Mar  1 2026 02:10:07 Leaf1 %%01IFNET/2/linkDown_active(l):(ifName=100GE1/0/1)",
        ),
        ("dis alarm active", "1  0x8130059  Major  2026-03-01 02:10:07  The optical module is abnormal"),
        ("dis diagnostic-information", "Interface  Queue  Received(Frames)  ReceivedRate(pps)  DeadlockNum"),
    ],
)
def test_an_unread_display_that_shows_trouble_is_unknown(tmp_path, command, reply):
    session = Session(tmp_path).type(["dis dcb pfc"], ["Leaf1"])
    session.text += f"<Leaf1>{command}\n{reply}\n"
    assert faults(session.verdict()) == [("unknown", "input-ignored")]


def test_the_clock_dates_the_log_buffer(tmp_path):
    session = Session(tmp_path, "flapping-link")
    session.lab.advance(90)
    ask = ["dis dcb pfc", "dis logb", "dis clock"]
    assert faults(session.type(ask, [session.origin.switch]).verdict()) == [("warning", "link-flapping")]
    play(session.lab, "healthy")
    session.lab.advance(7200)
    session.text = ""
    assert faults(session.type(ask, [session.origin.switch]).verdict()) == []


def test_a_configuration_is_audited_without_a_plan(tmp_path):
    session = Session(tmp_path).type(["sys", "int 100ge1/0/2", "undo trust upstream", "commit"], ["Leaf1"])
    verdict = session.type(["dis cur"]).verdict(model=site().switches["Leaf1"].model.name)
    assert any(
        Place("Leaf1", "100GE1/0/2") in one.where for one in verdict.findings if one.severity == "error"
    )


def test_a_table_without_its_prompt_is_known_by_its_heading(tmp_path):
    session = Session(tmp_path, "deadlock")
    session.text = session.lab.switches[session.origin.switch].type(["dis dcb pfc"])
    assert session.verdict().hosts == ("putty",)
    assert ("warning", "pause-rate-high") in faults(session.verdict())


def test_two_files_are_two_samples_in_either_order(tmp_path):
    session = Session(tmp_path, "storm").type(["dis clock", "dis lldp nei br", *COUNTERS])
    (older := tmp_path / "older.log").write_text(session.text)
    session.lab.advance(30)
    session.text = ""
    report = fabric.diagnose([session.type(COUNTERS).save(), older])
    assert (report.storms[0].kind, round(report.diagnosis.interval_s)) == ("stuck-nic", 30)


def test_a_switch_that_the_inventory_lacks_is_unknown(tmp_path):
    session = Session(tmp_path).type(["dis dcb pfc"])
    session.text = session.text.replace("<Leaf2>", "<Leaf9>")
    verdict = session.verdict(site())
    assert (verdict.status, verdict.hosts) == ("unknown", ("Leaf1", "Spine1"))


@pytest.mark.parametrize("format", ["text", "json", "html", "junit", "markdown", "csv", "prometheus"])
def test_no_format_holds_a_secret(tmp_path, capsys, format):
    session = Session(tmp_path, "storm").type(["sys", "snmp-agent community read cipher hunter2", "commit"])
    session.type(["hunter2", "dis ver", "dis cur", "dis cur | i hunter2", "dis lldp nei br"]).twice(COUNTERS)
    session.text += "<Leaf1>dis dcb pfc buffer\nlocal-user admin password cipher hunter2\n"
    assert run(["diagnose", session.save(), "--format", format]) == 1
    shown = "".join(capsys.readouterr())
    assert "pause-storm" in shown
    assert "hunter2" not in shown


def test_exit_codes(tmp_path, capsys):
    log = Session(tmp_path).type(["dis dcb pfc"]).save()
    (notes := tmp_path / "notes.txt").write_text("it was slow at ten past two\n")
    commands = ([log], [log, "--fail-on", "not-evaluated"], [log, "--interval", "0"], [log, "--model", "x"])
    assert [run(["diagnose", *more]) for more in commands] == [0, 3, 2, 2]
    capsys.readouterr()
    assert run(["diagnose", str(notes), "--format", "json"]) == 3
    assert "no display" in json.loads(capsys.readouterr().out)["findings"][0]["message"]
