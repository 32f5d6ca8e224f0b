"""A run tells the truth, whatever else happens meanwhile."""

from dataclasses import replace

import pytest

from fabric.errors import InputError
from fabric.lab.traffic import Load, Meter
from fabric.rollout.transaction import Transaction
from tests.support import mishaps
from tests.support.mishaps import DISK, KILLED, Mishap, count, world_of
from tests.support.rollouts import SWITCHES, bench_of
from tests.support.sweep import Case, play, undisturbed


def blamed(result):
    errors = (each for each in result.verdict.findings if each.code == "change-stale")
    return {place.host for each in errors for place in each.where}


@pytest.mark.parametrize("kind", ["restart", "colleague"])
@pytest.mark.parametrize("run", ["apply", "rollback"])
def test_a_switch_that_loses_its_change_during_a_later_wave_is_named(run, kind):
    with world_of("V300-B", run) as world:
        world.due = [Mishap(kind, "Leaf1", ("Spine1", "system-view", 1))]
        result = getattr(world, run)()
        assert (result.exit_code, blamed(result)) == (1, {"Leaf1"})
        assert result.switches[0].state != "changed"


@pytest.mark.parametrize("run", ["remove", "rollback"])
def test_a_restart_in_the_second_trial_saves_no_half(run):
    with world_of("V300-B", run) as world:
        before = world.running()
        world.due = [Mishap("restart", "Leaf1", ("Leaf1", "commit trial", 2))]
        assert world.command(mishaps.RUNS[run].command)[0] == 1
        assert world.running() == world.saved() == before


@pytest.mark.parametrize("lines", [("dcb pfc global disable",), ("dcb pfc theirs", "priority 5")])
def test_what_fabricc_only_reads_is_noticed_within_a_stage(monkeypatch, lines):
    monkeypatch.setitem(
        mishaps.MISHAPS, "edit", lambda world, name: world.colleague(name, *lines, save=False)
    )
    with world_of("V300-B") as world:
        world.due = [Mishap("edit", "Leaf1", ("Leaf1", "commit trial", 1))]
        assert blamed(world.apply()) == {"Leaf1"}
        assert lines[0] in world.running()["Leaf1"]
        assert world.saved() == world.original


def test_a_disk_that_fills_while_ports_are_shut_leaves_none_shut():
    mishap = Mishap("full-disk", None, ("Leaf1", "commit", 1))
    with world_of("V200") as world:
        world.due = [mishap]
        result = world.apply()
        assert any(event["event"] == "link-down" for event in world.lab.events)
        assert not any(map(world.shut, SWITCHES))
        assert [switch.state for switch in result.switches] == ["partial", "unchanged", "unchanged"]
    assert play(Case("V200", "apply", (mishap,))).codes == [1, 0]


def test_an_undo_takes_back_what_a_colleague_saved_of_the_run():
    mishap = Mishap("colleague", "Leaf1", ("Leaf1", "commit trial", 1))
    assert play(Case("V300-A", "resume", (mishap,))).codes == [1, 0]


@pytest.mark.parametrize("deadlocks", [0, 30])
def test_the_gate_waits_for_the_trigger_status_only_after_deadlocks(deadlocks):
    with world_of("V300-B") as world:
        world.lab.switches["Leaf1"].meters["100GE1/0/2"] = Meter(
            totals=Load(deadlocks=deadlocks, recoveries=deadlocks)
        )
        started = world.lab.timeline.now()
        assert world.apply().exit_code == 0
        assert (world.lab.timeline.now() - started >= 20) == bool(deadlocks)


def test_an_empty_journal_is_damaged_and_stops_only_what_writes():
    with world_of("V300-B", "rollback") as world:
        world.rollback()
        (world.state / "runs/2/journal.jsonl").write_text("")
        assert [run["status"] for run in world.history()] == ["done", "damaged"]
        with pytest.raises(InputError, match="damaged"):
            world.rollback()


def test_the_command_line(cli, tmp_path):
    with bench_of(tmp_path, "V300-B") as bench:
        bench.fault("user-lock:Leaf2")
        assert "locked for the account `controller`" in bench.apply().text
        assert not bench.typed()
        bench.lab.clear_faults()
        bench.by_hand("Leaf1", "interface 100GE1/0/3", "description theirs")
        done = cli("apply", "-i", bench.inventory, *bench.consent, "--format", "json", "-o", "/dev/full")
        assert (done.code, "Run 1 done" in done.out) == (0, True)
        bench.by_hand("Leaf1", "interface 100GE1/0/3", "description unsaved")
        assert bench.rollback("--fail-on", "warning").code == 1
        assert bench.history().latest().status == "done"
        (bench.inventory / ".fabricc/runs/2/journal.jsonl").write_text("")
        assert "damaged" in bench.run("apply", "--dry-run").text
        assert bench.run("diff").code == 1


def deadlocked(world, name="Leaf1", **rates):
    world.lab.switches[name].meters["100GE1/0/2"] = Meter(
        Load(**rates), Load(deadlocks=30, recoveries=30), world.lab.timeline.now()
    )


def test_the_gate_sees_pfc_turned_off_though_the_status_lags(monkeypatch):
    def lose_pfc(world, name):
        deadlocked(world, name)
        world.lab.timeline.after(19, lambda: world.lab.switches[name].turned_off.add("100GE1/0/2"))

    monkeypatch.setitem(mishaps.MISHAPS, "deadlocks", lose_pfc)
    with world_of("V300-B") as world:
        world.due = [Mishap("deadlocks", "Leaf1", ("Leaf1", "commit trial", 2))]
        result = world.apply()
        errors = {each.code for each in result.verdict.findings if each.severity == "error"}
        assert (result.exit_code, errors) == (1, {"pfc-auto-disabled"})
        assert world.saved() == world.original


def test_a_clean_second_look_does_not_excuse_the_first(monkeypatch):
    def burst(world, name):
        deadlocked(world, name, deadlocks=5, recoveries=5)
        world.lab.timeline.after(2, lambda: calm(world.lab.switches[name].meters["100GE1/0/2"]))

    def calm(meter):
        meter.settle(world.lab.timeline.now())
        meter.rates = Load()

    monkeypatch.setitem(mishaps.MISHAPS, "burst", burst)
    with world_of("V300-B") as world:
        world.settings = replace(world.settings, interval=3)
        world.due = [Mishap("burst", "Leaf1", ("Leaf1", "commit trial", 2))]
        result = world.apply()
        errors = {each.code for each in result.verdict.findings if each.severity == "error"}
        assert (result.exit_code, errors) == (1, {"deadlock-detected"})


def hitless_change(world):
    assert world.apply().exit_code == 0
    world.lab.switches["Leaf1"].type(
        ["system-view", "interface 100GE1/0/2", "qos queue 0 drr weight 7", "commit", "return", "save"]
    )


def test_the_second_look_blames_no_old_fault_on_a_hitless_run():
    with world_of("V300-B") as world:
        hitless_change(world)
        deadlocked(world, drops=1000)
        result = world.apply()
        assert ([wave.impact for wave in result.proposal.waves], result.exit_code) == (["hitless"], 0)


def test_the_gate_does_not_wait_for_a_switch_that_it_has_not_changed():
    with world_of("V300-B") as world:
        hitless_change(world)
        deadlocked(world, "Spine1")
        started = world.lab.timeline.now()
        assert world.apply().exit_code == 0
        assert world.lab.timeline.now() - started < 20


def test_history_keeps_what_is_owed_on_a_switch_that_a_run_did_not_reach():
    with world_of("V300-B") as world:
        world.due = [Mishap("kill", None, ("Spine1", "system-view", 1))]
        world.command("apply")
        world.steps, world.due = [], [Mishap("kill", None, ("Leaf1", "system-view", 1))]
        world.command("rollback")
        assert [each["unsaved"] for each in world.history()[-1]["switches"]] == [True, True]


def test_an_undo_saves_a_single_setting_that_it_brought_back_and_the_startup_file_lacks(monkeypatch):
    with world_of("V200") as world:
        world.due = [Mishap("refuse", "Spine1", ("Spine1", "system-view", 1))]
        roll_back = Transaction.roll_back_to_point

        def and_a_colleague(transaction):
            roll_back(transaction)
            world.colleague(transaction.contact.switch.name)

        monkeypatch.setattr(Transaction, "roll_back_to_point", and_a_colleague)
        assert world.apply(remove=True).exit_code == 1
        assert world.edited and world.running() == world.saved() == world.original


def test_a_drain_that_a_restart_took_away_is_not_reported_as_done():
    assert play(Case.parse("V200+ospf drain | restart:Spine1@Spine1:save:1")).codes == [1, 0]


def test_history_does_not_vouch_for_a_drain_once_the_disk_is_full():
    with world_of("V200+ospf") as world:
        world.due = [Mishap("full-disk", None, ("Spine1", "save", 1))]
        assert world.command("drain Spine1")[0] == 1
        assert world.history()[-1]["switches"][0]["state"] == "unknown"


@pytest.mark.parametrize("command", ["cat /usr", "systemctl is-enabled"])
def test_a_boot_script_that_cannot_be_read_is_not_taken_for_absent(command):
    with world_of("V300-B+nics") as world:
        before = world.everything()
        world.due = [Mishap("refuse", "plain", ("plain", f"sudo -n sh -c '{command}", 1))]
        assert (world.command("nic apply")[0], world.everything()) == (3, before)


def test_a_nic_value_whose_first_read_fails_still_goes_back():
    with world_of("V300-B+nics") as world:
        before = world.everything()
        world.due = [Mishap("refuse", "gpu", ("gpu", "sudo -n sh -c 'cma_roce_tos", 1))]
        assert world.command("nic apply")[0] == world.command("nic rollback")[0] == 0
        assert world.struck and world.everything() == before


def test_an_undo_leaves_a_switch_alone_that_restarted_out_of_an_earlier_runs_half():
    with world_of("V300-B") as world:
        world.due = [Mishap("kill", None, ("Leaf2", "system-view", 1))]
        world.command("apply --remove")
        world.steps, world.due = [], [Mishap("restart", "Leaf1", ("Leaf1", "trust dscp", 1))]
        code, report = world.command("rollback")
        assert (code, report["switches"][0]["state"]) == (1, "unknown")
        assert world.running() == world.saved() == world.original


def test_a_kill_just_after_ports_reopen_does_not_list_them_as_shut():
    steps = undisturbed("V200", "rollback").steps
    reopened = steps.index(("Leaf1", "commit"), steps.index(("Leaf1", "undo shutdown")))
    for write in (1, 2):
        kill = Mishap("kill", None, (DISK, "", count(steps[:reopened], DISK, "") + write))
        assert play(Case("V200", "rollback", (kill,))).codes == [KILLED, 0]


def test_a_drain_whose_answer_is_lost_is_not_taken_for_a_colleagues_commit():
    assert play(Case.parse("V200+ospf drain | drop-after:Spine1@Spine1:commit:1")).codes == [0]
