"""What a run does when something goes wrong, or when someone else is at work on a switch."""

import os
import signal
import subprocess
import sys

import pytest

from fabric.lab.scenarios import play
from fabric.rollout import operations
from fabric.rollout.operator import Operator, Settings, parse_allowances
from fabric.site.load import load_site
from fabric.site.save import yaml_text
from fabric.transport.options import Options
from tests.support.lab import lab_of
from tests.support.mishaps import Mishap, world_of
from tests.support.rollouts import SWITCHES, Bench, bench_of, configured, hardest_plan, plan
from tests.support.sites import EXAMPLE, example


@pytest.fixture
def bench(tmp_path):
    with bench_of(tmp_path, "V300-B") as bench:
        yield bench


@pytest.fixture
def v200(tmp_path):
    with bench_of(tmp_path, new=hardest_plan("V200")) as bench:
        yield bench


class Meddler(Operator):
    """Does something once, just before the step of this title."""

    def __init__(self, title, action):
        super().__init__()
        self.actions = {title: action}

    def working(self, title, switches):
        self.actions.pop(title, lambda: None)()
        return super().working(title, switches)


def apply_meddled(bench, title, action, allow="all", interval=None):
    settings = Settings(parse_allowances(allow), interval=interval, reboot_timeout=1)
    return operations.apply(load_site(bench.inventory), Options(), settings, Meddler(title, action))


def states(result):
    return {switch.name: switch.state for switch in result.switches}


def messages(result):
    return " ".join(finding.message for finding in result.verdict.findings if finding.severity == "error")


def happened(bench, kind):
    return [event["switch"] for event in bench.lab.events if event["event"] == kind]


def describe(bench, name):
    bench.by_hand(name, "interface 100GE1/0/3", "description theirs")


@pytest.mark.parametrize("release", [(), ("no-rollback",)])
def test_a_refused_line_is_named_and_undoes_the_run_everywhere(bench, release):
    bench.fault("refuse:Spine1,match=qos queue", *release)
    outcome = bench.apply()
    assert outcome.code == 1
    assert "`qos queue 4 drr weight 70` was refused" in outcome.text
    assert outcome.states["Leaf1"] == "undone"
    assert bench.running() == bench.saved() == bench.old
    assert not happened(bench, "save")
    assert ("Leaf1" in happened(bench, "rollback")) == (not release)


def test_what_succeeded_can_be_kept(bench):
    bench.fault("refuse:Spine1,match=qos queue")
    outcome = bench.apply("--keep-on-failure")
    assert (outcome.code, outcome.states["Leaf1"], outcome.states["Spine1"]) == (1, "changed", "unchanged")
    assert happened(bench, "save") == ["Leaf1"]


@pytest.mark.parametrize("release", [(), ("no-persist",), ("no-abort-trial", "no-trial-status")])
def test_a_stage_that_does_not_read_back_is_never_confirmed(bench, monkeypatch, release):
    switch = bench.lab.switches["Leaf1"]
    printed = switch.text
    monkeypatch.setattr(switch, "text", lambda config: printed(config).replace("weight 70", "weight 69"))
    bench.fault(*release)
    outcome = bench.apply()
    assert outcome.code == 1
    assert "reads back as 69, not 70" in outcome.text
    assert (happened(bench, "trial-reverted"), happened(bench, "trial-confirmed")) == (["Leaf1"], [])
    assert bench.running() == bench.old


def test_a_trial_that_ran_out_before_its_confirmation_is_a_failure(tmp_path):
    with bench_of(tmp_path, "V300-B", time_scale=600) as bench:
        bench.fault("no-persist", "hang:Leaf1,line=2,match=commit trial,seconds=0")
        bench.fault("hang:Leaf1,line=4,match=commit,seconds=0.4")
        outcome = bench.apply("--limit", "Leaf1")
        assert (outcome.code, outcome.states) == (1, {"Leaf1": "unchanged"})
        assert bench.running() == bench.old


def test_a_commit_whose_reply_was_lost_is_read_and_not_resent(v200):
    v200.replan(plan(detect_ms=50))
    v200.fault("drop-after:Leaf1,line=2,match=commit,times=1")
    assert v200.apply().code == 0
    assert v200.lab.lines("Leaf1").count("shutdown") == 1


def test_a_new_error_stops_the_run_at_the_gate(bench):
    result = apply_meddled(bench, "Wave 1 of 2", lambda: play(bench.lab, "pfc-off"), interval=0.01)
    assert result.exit_code == 1
    assert bench.running() == bench.old
    assert set(states(result).values()) <= {"undone", "unchanged"}


def test_the_undo_stops_at_the_last_reboot(v200):
    v200.fault("refuse:Leaf2,match=dynamic-ecn", "refuse:Spine1,match=shutdown")
    outcome = v200.apply()
    assert outcome.code == 1
    assert outcome.states["Leaf1"] == "partial"
    assert "low-latency fabric" in v200.running()["Leaf1"]
    assert not any("dynamic-ecn" in line for line in v200.running()["Leaf1"])
    assert v200.running() == v200.saved()
    assert happened(v200, "reboot").count("Leaf1") == 1


def test_an_undo_after_a_save_saves_again(v200):
    v200.fault("refuse:Leaf1,match=reboot")
    outcome = v200.apply()
    assert "undone, but for `low-latency fabric`; saved; a reboot is pending" in outcome.text
    assert v200.running() == v200.saved()
    assert set(v200.running()["Leaf1"]) - set(v200.old["Leaf1"]) == {"low-latency fabric"}
    assert not happened(v200, "reboot")


def test_a_link_that_fails_after_the_preview_stops_the_next_wave(v200):
    v200.replan(plan(detect_ms=50))
    site = load_site(v200.inventory)
    cut = Meddler("Verifying", lambda: v200.by_hand("Leaf2", "interface 100GE1/0/1", "shutdown"))
    result = operations.apply(
        site, Options(), Settings(parse_allowances("all"), interval=0.01), cut, limit="Leaf1"
    )
    assert "gpu1 would be cut off" in messages(result)
    assert "shutdown" not in v200.lab.lines("Leaf1")


class TestOtherPeople:
    def test_their_unsaved_work_is_shown_before_the_question(self, bench):
        describe(bench, "Leaf2")
        outcome = bench.run("apply")
        assert "unsaved changes" in outcome.err
        assert "description theirs" in outcome.err
        assert not happened(bench, "save")

    def test_what_they_do_during_the_run_is_not_saved_unasked(self, bench):
        result = apply_meddled(bench, "Saving", lambda: describe(bench, "Leaf2"))
        assert result.exit_code == 1
        assert sorted(happened(bench, "save")) == ["Leaf1", "Spine1"]
        resumed = bench.apply("--resume")
        assert (resumed.code, "description theirs" in resumed.err) == (0, True)
        assert bench.running() == bench.saved()

    def test_an_undo_neither_saves_nor_loses_their_work(self, bench):
        bench.fault("refuse:Spine1,match=qos queue")
        result = apply_meddled(bench, "Wave 2 of 2", lambda: describe(bench, "Leaf1"))
        assert states(result)["Leaf1"] == "undone"
        assert set(bench.running()["Leaf1"]) ^ set(bench.old["Leaf1"]) == {" description theirs"}
        assert bench.saved() == bench.old

    def test_qos_that_moves_after_the_preview_is_not_overwritten(self, bench):
        def meddle():
            bench.by_hand("Spine1", "interface 100GE1/0/1", "qos queue 4 drr weight 9")

        result = apply_meddled(bench, "Wave 2 of 2", meddle)
        assert "after the preview" in messages(result)
        assert " qos queue 4 drr weight 9" in bench.running()["Spine1"]

    def test_a_rollback_keeps_their_later_settings(self, bench):
        assert bench.apply().code == 0
        bench.by_hand("Leaf1", "interface 100GE1/0/1", "qos queue 0 drr weight 6")
        assert bench.rollback().code == 0
        assert set(bench.running()["Leaf1"]) ^ set(bench.old["Leaf1"]) == {" qos queue 0 drr weight 6"}
        assert bench.rollback().states == dict.fromkeys(SWITCHES, "unchanged")


class TestASecondApply:
    def test_it_saves_what_was_left_unsaved(self, bench):
        bench.fault("save-fails:Leaf2")
        assert bench.apply().code == 1
        seen = len(bench.lab.events)
        assert bench.run("apply", "--dry-run").code == 1
        assert bench.apply().code == 0
        assert bench.typed(seen) == ["save", "Y"]
        assert bench.running() == bench.saved()

    def test_it_asks_for_the_reboot_that_never_came(self, cli, v200):
        v200.replan(plan(low_latency=True))
        v200.fault("refuse:Leaf1,match=reboot")
        assert v200.apply("--limit", "Leaf1").code == 1
        assert cli("diff", "-i", v200.inventory, "--limit", "Leaf1").code == 1
        assert "`--allow reboot`" in v200.run("apply", "--yes", "--limit", "Leaf1").text
        assert v200.apply("--limit", "Leaf1").code == 0
        assert v200.lab.switches["Leaf1"].low_latency_booted

    def test_it_accepts_a_reboot_by_hand(self, v200):
        v200.replan(plan(low_latency=True))
        v200.fault("refuse:Leaf1,match=reboot")
        assert v200.apply("--limit", "Leaf1").code == 1
        v200.lab.switches["Leaf1"].type(["reboot"])
        assert v200.run("apply", "--limit", "Leaf1").code == 0

    def test_it_reopens_ports_that_a_killed_run_left_shut(self, cli):
        with world_of("V200", ssh=True) as world:
            world.due = [Mishap("kill", None, ("Leaf1", "dcb pfc", 1))]
            world.command("apply")
            assert world.shut("Leaf1")
            assert "ports 100GE1/0/1-2 are shut" in cli("history", "-i", world.site.folder).out
            (world.site.folder / "plan.yaml").write_text(yaml_text(plan()))
            world.site = load_site(world.site.folder)
            assert "changed since the run" in str(world.command("apply --resume"))
            assert world.command("apply")[0] == 0
            assert world.running() == world.saved() == world.original
            assert world.command("rollback")[0] == 0
            assert not world.shut("Leaf1")

    def test_it_ends_the_trial_that_a_killed_run_left(self, tmp_path):
        with bench_of(tmp_path, "V300-B", time_scale=1) as bench:
            bench.fault("hang:Leaf1,match=commit persist", "unreachable:Leaf1,match=commit persist")
            assert bench.apply("--timeout", "0.1").states["Leaf1"] == "unknown"
            bench.lab.clear_faults()
            assert bench.lab.switches["Leaf1"].store.trial
            assert bench.apply("--resume").code == 0
            assert happened(bench, "trial-reverted") == ["Leaf1"]


def test_ctrl_c_reopens_the_ports_first_and_says_where_things_stand(v200):
    once_shut(v200, lambda: os.kill(os.getpid(), signal.SIGINT))
    outcome = v200.apply()
    assert (outcome.code, outcome.states["Leaf1"], outcome.states["Leaf2"]) == (130, "partial", "unchanged")
    assert "apply --resume" in outcome.text
    assert not any(map(v200.shut, SWITCHES))
    assert not happened(v200, "reboot")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert v200.run("apply", "--resume", "--yes", "--interval", "0.01").code == 0


def once_shut(bench, action):
    def watch(switch):
        if switch.name == "Leaf1" and bench.shut("Leaf1"):
            bench.lab.on_change = on_change
            action()
        on_change(switch)

    on_change, bench.lab.on_change = bench.lab.on_change, watch


def test_a_failed_switch_is_reopened_without_a_wait_for_its_links(tmp_path):
    with lab_of(EXAMPLE, tmp_path, configured(load_site(EXAMPLE))) as running:
        bench = Bench(running, "V200", {})
        bench.replan(example("plan") | {"pfc": plan(detect_ms=200)["pfc"]})
        bench.fault("hang:Leaf1,seconds=0.5,match=system-view", "refuse:Leaf1,match=deadlock-detect")
        outcome = bench.apply("--reboot-timeout", 2)
        assert [each["code"] for each in outcome.document["findings"] if each["severity"] == "error"] == [
            "command-refused"
        ]
        assert "Spine1" in happened(bench, "link-down") and not bench.shut("Leaf1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_that_takes_the_output_with_it_leaves_no_port_shut(v200, number):
    command = [sys.executable, "-m", "fabric", *v200.arguments("apply", *v200.consent)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        once_shut(v200, lambda: (child.stdout.close(), child.send_signal(number)))
        assert child.wait(60) == 130
    assert happened(v200, "link-down") and not any(map(v200.shut, SWITCHES))


@pytest.mark.parametrize("theirs", ["description theirs"])
def test_a_commit_between_two_stages_is_not_saved_until_it_has_been_shown(tmp_path, theirs):
    class Colleague(Operator):
        def status(self, text):
            if text == "Leaf1: bring the PFC ports back":
                bench.by_hand("Leaf1", "interface 100GE1/0/3", theirs)

    with bench_of(tmp_path, new=plan(weight=70, detect_ms=50)) as bench:
        settings = Settings(parse_allowances("all"), interval=0.01)
        result = operations.apply(load_site(bench.inventory), Options(), settings, Colleague())
        assert "someone else changed" in messages(result)
        assert f" {theirs}" not in bench.saved()["Leaf1"]
        assert [each.where for each in result.verdict.findings if each.severity == "error"] == [
            (("Leaf1", None),)
        ] * 2
        resumed = bench.apply("--resume")
        assert (resumed.code, theirs in resumed.err, f" {theirs}" in bench.saved()["Leaf1"]) == (
            0,
            True,
            True,
        )
        assert "unsaved-or-pending" not in str(resumed.document["not_evaluated"])
