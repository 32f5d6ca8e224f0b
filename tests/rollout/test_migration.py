import re
import shlex
from pathlib import Path

import pytest

from fabric import api
from fabric.errors import FabriccError
from fabric.journal import listing
from fabric.lab.faults import Fault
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


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_it_goes_on_after_an_end_at_every_step(tmp_path, how):
    """Each attempt may write one more line of the journal than the last."""
    with fabric_of(tmp_path) as fabric:
        ended_at = set()
        for attempt in range(1, 40):
            operator, writes = Operator(), iter(range(attempt))

            def end(operator=operator, writes=writes):
                if next(writes, None) is None:
                    operator.interrupt.set()
                    if how == "kill":
                        raise Killed

            fabric.on_write = end
            try:
                result = (
                    fabric.resume(operator=operator) if attempt > 1 else fabric.migrate(operator=operator)
                )
            except Killed:
                result = None
            fabric.look()
            if result and result.outcome == "done":
                break
            step = [
                int(note["lines"][0].split()[2]) for note in fabric.history().runs[1].notes if note["lines"]
            ][-1:]
            ended_at.update(step)
            if step == [3]:
                fabric.start_jobs(26)
        assert (result.exit_code, fabric.lossy) == (0, set())
        assert ended_at >= {1, 3, 4}
        assert api.diff(fabric.site).exit_code == api.verify_nics(fabric.site).exit_code == 0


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
