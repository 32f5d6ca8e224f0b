import json
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

from fabric import api, render
from fabric.errors import FabriccError
from fabric.journal import listing
from fabric.lab.faults import Fault
from fabric.rollout.migration.runs import unfinished
from fabric.rollout.operator import Operator
from fabric.servers.nic import over_ssh, undo
from tests.support.lab import lab_of
from tests.support.migrations import PORTS, Killed, fabric_of, roce, site_with
from tests.support.rollouts import configured


def named(result):
    return {
        place.host
        for each in result.verdict.findings
        if each.code == "old-path-in-use"
        for place in each.where
    }


@pytest.mark.parametrize(("dialect", "profile"), [("V200", None), ("V300-A", None), ("V300-B", "ROCE")])
def test_all_that_is_sent_stays_lossless_there_and_back(tmp_path, dialect, profile):
    with fabric_of(tmp_path, dialect, roce(24, 4, profile), roce(26, 3, profile)) as fabric:
        before = fabric.everything()
        fabric.start_jobs(26, "gpu", "plain")
        fabric.look()
        assert fabric.lossy == {("gpu", 26), ("plain", 26)}  # too early: the judge can fail
        fabric.lossy.clear()
        fabric.start_jobs(24)
        waiting = fabric.migrate()
        assert (waiting.outcome, waiting.exit_code, named(waiting)) == ("waiting", 1, set(PORTS))
        fabric.start_jobs(26)
        assert fabric.resume().exit_code == 0
        assert api.diff(fabric.site).exit_code == api.verify_nics(fabric.site).exit_code == 0

        assert named(fabric.rollback()) == set(PORTS)
        fabric.start_jobs(24)
        assert fabric.rollback().exit_code == 0
        assert (fabric.everything(), fabric.lossy) == (before, set())
        assert not fabric.rollback().proposal.has_work


def end_in(fabric, step, how, lines):
    """An operator whose run ends so many lines of the journal into that step."""
    operator, writes = Operator(), iter(range(lines))

    def end():
        notes = [note["lines"][0] for note in fabric.history().runs[1].notes if note["lines"]]
        if notes and notes[-1].startswith(f"at step {step}") and next(writes, None) is None:
            fabric.on_write = lambda: None
            operator.interrupt.set()
            if how == "kill":
                raise Killed

    fabric.on_write = lambda: fabric.history().runs and end()
    return operator


@pytest.mark.parametrize(("step", "lines"), [(1, 3), (2, 1), (3, 0), (4, 3), (5, 1)])
@pytest.mark.parametrize(("how", "way"), [("kill", "back"), ("stop", "on")])
def test_it_goes_on_or_back_after_an_end_in_any_step(tmp_path, step, lines, how, way):
    with fabric_of(tmp_path) as fabric:
        before = fabric.everything()
        with suppress(Killed):
            operator = end_in(fabric, step, how, lines)
            if fabric.migrate(operator=operator).outcome == "waiting" and not operator.interrupt.is_set():
                fabric.start_jobs(26)
                fabric.resume(operator=operator)
        assert operator.interrupt.is_set()
        fabric.lab.advance(40)  # the dead session's lock lapses
        go, dscp = (fabric.resume, 26) if way == "on" else (fabric.rollback, 24)
        for _ in range(2):
            if not unfinished(fabric.history()):
                break
            if go().outcome == "waiting":
                fabric.start_jobs(dscp)
        assert (unfinished(fabric.history()), fabric.lossy) == (None, set())
        if way == "on":
            assert api.diff(fabric.site).exit_code == api.verify_nics(fabric.site).exit_code == 0
        else:
            assert fabric.everything() == before


def test_an_old_job_that_starts_after_a_kill_in_step_4_is_waited_for(tmp_path):
    with fabric_of(tmp_path) as fabric:
        fabric.migrate()
        fabric.start_jobs(26)
        with pytest.raises(Killed):
            fabric.resume(operator=end_in(fabric, 4, "kill", 2))
        fabric.start_jobs(24, "npu")
        assert (named(fabric.resume()), fabric.lossy) == ({"npu"}, set())


def test_a_plain_remap_points_at_the_route(tmp_path):
    with fabric_of(tmp_path) as fabric:
        with pytest.raises(FabriccError) as refusal:
            api.apply(fabric.site)
        assert "`fabricc apply --migrate` avoids the loss" in refusal.value.findings[0].help
        plain, gentle = (
            json.loads(render(api.apply(fabric.site, migrate=migrate, dry_run=True), "json"))
            for migrate in (False, True)
        )
        assert (plain["needs"], gentle["needs"]) == (["loss"], ["shutdown"])
        assert [step["who"] for step in gentle["route"]] == ["switches", "NICs", "jobs", "switches", "NICs"]
        assert (plain["route"], fabric.history().runs) == (gentle["route"], {})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"migrate": True, "limit": "Leaf1"}, "whole fabric"),
        ({"migrate": True, "idle_for": 10}, "150 to 86400"),
        ({"migrate": True, "resume": True}, "no migration is under way"),
        ({"wait": 60}, "no migration is under way"),
        ({"migrate": True}, "nothing to migrate"),  # DSCP 24 enters queue 3 anyway, but the NICs differ
    ],
)
def test_what_is_no_migration_is_refused(tmp_path, options, cause):
    with fabric_of(tmp_path, old=roce(24, 3)) as fabric, pytest.raises(FabriccError, match=cause):
        api.apply(fabric.site, allow="all", **options)


def with_storage(plan, dscp=28, priority=3):
    plan["classes"]["storage"] = {"priority": priority, "dscp": dscp, "weight": 20, "lossless": True}
    return plan


@pytest.mark.parametrize(
    ("new", "jobs"), [(with_storage(roce(18, 2)), {18, 28}), (with_storage(roce(24, 4), 18, 2), {24, 18})]
)
def test_either_of_two_lossless_classes_moves_without_loss(tmp_path, new, jobs):
    def run(dscps):
        for name, port in PORTS.items():
            fabric.servers[name].traffic(port).jobs = dscps

    with fabric_of(tmp_path, old=with_storage(roce(24, 4)), new=new) as fabric:
        before = fabric.everything()
        run({24, 28})
        assert fabric.migrate().outcome == "waiting"
        run(jobs)
        assert fabric.resume().exit_code == 0
        assert fabric.rollback().outcome == "waiting"
        run({24, 28})
        assert (fabric.rollback().exit_code, fabric.everything(), fabric.lossy) == (0, before, set())


def test_a_rollback_waits_for_jobs_although_the_switches_had_the_new_path_already(tmp_path):
    with fabric_of(tmp_path) as fabric:
        both = site_with(tmp_path / "both", "V300-B", with_storage(roce(24, 4), 26, 3))
        assert api.apply(both, allow="all").exit_code == 0
        assert "2. [shutdown] NICs" in fabric.migrate().proposal.text
        fabric.start_jobs(26)
        assert (fabric.rollback().outcome, fabric.lossy) == ("waiting", set())
        fabric.start_jobs(24)
        assert (fabric.rollback(allow="all").exit_code, fabric.lossy) == (0, set())


def test_on_v200_each_spine_is_drained_before_its_ports_are_shut(tmp_path):
    old, new = (each | {"rollout": {"drain": "bgp"}} for each in (roce(24, 4), roce(26, 3)))
    with fabric_of(tmp_path, "V200", old, new, routed=True) as fabric:
        assert "# Spine2: drain" in fabric.migrate().proposal.text
        fabric.start_jobs(26)
        assert fabric.resume().exit_code == 0
        shut = [each for each in fabric.lab.events if each["event"] == "link-down"]
        assert [each["gbps"] for each in shut if "Spine" in each["switch"]] == [0] * 8  # in steps 1 and 4
        assert not fabric.lossy
        assert not any("FABRICC-DRAIN" in each.saved_configuration() for each in fabric.lab.switches.values())


def test_an_ascend_port_that_must_change_a_class_needs_loss(tmp_path):
    with fabric_of(tmp_path, old=with_storage(roce(24, 4)), new=with_storage(roce(40, 5))) as fabric:
        before = fabric.everything()
        with pytest.raises(FabriccError, match="--allow loss`"):
            fabric.migrate()
        assert "changes its class on npu\n" in fabric.migrate(allow="all").proposal.text
        fabric.start_jobs(40)
        assert fabric.resume().exit_code == 0
        fabric.rollback(allow="all")
        fabric.start_jobs(24)
        assert (fabric.rollback().exit_code, fabric.everything()) == (0, before)


def test_a_quiet_queue_does_not_end_the_wait_for_nics_that_are_moved_by_hand(tmp_path):
    with fabric_of(tmp_path, set_up=False) as fabric:
        hosts = fabric.site.folder / "hosts.yaml"
        hosts.write_text(re.sub(r"nic: ascend,?", "", hosts.read_text()))
        fabric.site = api.load(fabric.site.folder)
        waiting = fabric.migrate(allow="all", before_wave="true")
        assert (waiting.outcome, named(waiting)) == ("waiting", {"npu"})
        with pytest.raises(FabriccError, match="had hooks"):
            fabric.resume()
        assert fabric.resume(before_wave="true").exit_code == 0


def test_counters_that_were_cleared_prove_nothing(tmp_path):
    with fabric_of(tmp_path) as fabric:
        fabric.migrate()
        fabric.start_jobs(26)
        operator = Operator()
        operator.interrupt.wait = lambda _: fabric.servers["gpu"].traffic("eth2")._counted.clear()
        cleared = fabric.resume(operator=operator)
        assert (cleared.outcome, cleared.exit_code, named(cleared)) == ("waiting", 3, {"Leaf1"})


def test_a_dscp_that_keeps_its_number_goes_by_a_spare_one(tmp_path):
    with fabric_of(tmp_path, new=roce(24, 3)) as fabric:
        assert "HCCL_RDMA_TC=104 HCCL_RDMA_SL=3" in fabric.migrate().proposal.text
        fabric.start_jobs(26)
        assert fabric.resume().exit_code == 0
        assert (fabric.servers["gpu"].sent_dscps("eth2"), fabric.lossy) == ({24, 26}, set())
        with pytest.raises(FabriccError, match="cannot be taken back without loss"):
            fabric.rollback()


def test_in_one_queue_only_the_users_word_ends_the_wait(tmp_path):
    with fabric_of(tmp_path, new=roce(26, 4)) as fabric:
        assert fabric.migrate(allow="all").outcome == fabric.resume().outcome == "waiting"
        fabric.start_jobs(26)
        done = fabric.resume(allow="loss")
        assert (done.exit_code, fabric.lossy) == (0, set())
        assert "old-path-in-use" in {each.code for each in done.verdict.not_evaluated}


def test_one_old_job_or_one_unread_switch_holds_the_old_path(tmp_path):
    with fabric_of(tmp_path) as fabric:
        with pytest.raises(FabriccError, match="--allow shutdown"):
            fabric.migrate(allow=None)
        assert fabric.history().runs == {}
        fabric.migrate()
        fabric.start_jobs(26, "gpu", "plain")
        assert named(fabric.resume(allow="all", wait=600)) == {"npu"}
        assert "still send or receive in queue 4: npu" in listing.text(fabric.history())
        with pytest.raises(FabriccError, match="needs both paths"):
            api.apply_nics(fabric.site, allow="shutdown")
        fabric.start_jobs(26)
        fabric.lab.add_fault(Fault.parse("refuse:Spine1,match=queue statistics"))
        unread = fabric.resume()
        assert (unread.outcome, unread.exit_code, named(unread)) == ("waiting", 3, {"Spine1"})
        assert fabric.lab.switches["Leaf1"].running.lossless("100GE1/0/1") == [3, 4]


def test_a_nic_that_refuses_pfc_keeps_its_old_marking(tmp_path):
    with fabric_of(tmp_path) as fabric:
        real = fabric.servers["gpu"]
        fabric.servers["gpu"] = Refusing(real)
        assert (fabric.migrate().outcome, real.sent_dscps("eth2"), fabric.lossy) == ("failed", {24}, set())


class Refusing:
    def __init__(self, server):
        self.server = server

    def __getattr__(self, name):
        return getattr(self.server, name)

    def __call__(self, line, stdin):
        return ("", "Netlink error", 1) if "--pfc" in line else self.server(line, stdin)


def test_the_manuals_page_runs_over_ssh(cli, tmp_path, monkeypatch):
    old = site_with(tmp_path / "old", "V300-B", roce(24, 4))
    site = site_with(tmp_path / "new", "V300-B", roce(26, 3))
    with lab_of(old, tmp_path / "inventory", configured(old), time_scale=20) as running:
        lab, shown = running.lab, ""
        for function in (over_ssh.apply_nics, undo.undo_nics):
            monkeypatch.setitem(function.__kwdefaults__, "sleep", lab.advance)
        start = Operator.__init__

        def hurried(self):
            start(self)
            self.interrupt.wait = lab.advance

        monkeypatch.setattr(Operator, "__init__", hurried)
        monkeypatch.chdir(tmp_path)
        assert cli("nic", "apply", "--yes", "--allow", "shutdown").code == 0
        job = lab.servers["npu"].handler.traffic("npu0").jobs = {24}
        Path("inventory/plan.yaml").write_text((site.folder / "plan.yaml").read_text())
        page = (Path(__file__).parents[2] / "docs" / "migration.md").read_text()
        for line in re.findall(r"^fabricc (.*)", page, re.M):
            if "--resume" in line:
                job.clear()
            outcome = cli(*shlex.split(line, comments=True))
            assert outcome.code == ("exits 1" in line), f"{line}\n{outcome.out}{outcome.err}"
            shown += outcome.out
        assert "still send or receive in queue 4: npu" in shown
        assert lab.switches["Leaf1"].running.lossless("100GE1/0/1") == [4]
