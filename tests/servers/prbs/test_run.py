"""`link run` over SSH. The emulated servers refuse runs that are 15 s or less apart on the lab's clock."""

from functools import partial

import pytest

from fabric.servers.prbs import over_ssh
from tests.support.lab import lab_of
from tests.support.servers import write_ub_site

LINKS = ["a,npu0,b,npu3", "c,npu1,d,npu1"]


class Bench:
    def __init__(self, cli, running):
        self.lab, self.inventory, self.cli = running.lab, running.inventory, cli
        self.rack = running.lab.servers["a"].handler.rack
        self.on_wait = lambda: None

    def sleep(self, seconds):
        self.lab.advance(seconds)
        self.on_wait()

    def run(self, *arguments):
        return self.cli("link", "run", "-i", self.inventory, "--format", "json", *arguments)


@pytest.fixture
def bench(cli, tmp_path, monkeypatch):
    with lab_of(write_ub_site(tmp_path / "site", LINKS), tmp_path / "lab") as running:
        bench = Bench(cli, running)
        monkeypatch.setattr(over_ssh, "LinkRun", partial(over_ssh.LinkRun, sleep=bench.sleep))
        yield bench


def test_healthy_links_pass_in_both_directions(bench):
    del bench.rack.servers["b"].npus[1]
    bench.rack.servers["b"].npus[3].logical = 1  # with an NPU missing, logical and physical ids differ
    outcome = bench.run("--yes")
    assert (outcome.code, outcome.json["findings"], len(outcome.json["results"])) == (0, [], 4)
    (first, *there), (second, *back) = (run for run in bench.rack.runs if ("a", 0) in run)
    assert (there, back) == ([("a", 0), ("b", 3)], [("b", 3), ("a", 0)])
    assert second - first > 15
    assert bench.rack.clock() - second > 15


def test_a_bad_lane_is_named_with_both_hosts_and_devices(bench, cli, tmp_path):
    bench.rack.lane_faults[("b", 3), ("a", 0), 2] = "noisy"
    outcome = bench.run("--yes", "--save", tmp_path / "kept")
    (finding,) = outcome.json["findings"]
    assert outcome.code == 1
    assert finding["message"].startswith("b npu3 -> a npu0: lane 2 has a bit error rate of 2e-5")
    assert finding["where"] == [{"host": "b", "port": "npu3"}, {"host": "a", "port": "npu0"}]
    (again,) = cli("link", "report", tmp_path / "kept", "--format", "json").json["findings"]
    assert (again["message"], again["where"]) == (finding["message"], finding["where"])


def test_nothing_runs_unless_every_precondition_holds(bench):
    assert bench.run().code == 2  # nobody confirmed
    servers = bench.rack.servers
    servers["a"].open_mpi = "4.1.4"
    servers["b"].npus[7].process = "python"
    servers["c"].npus[1].down_until = float("inf")
    del servers["d"].npus[1]
    outcome = bench.run("--yes")
    messages = {each["where"][0]["host"]: each["message"] for each in outcome.json["findings"]}
    assert (outcome.code, bench.rack.runs) == (1, [])
    for host, cause in {"a": "4.1.4", "b": "in use by `python`", "c": "is down", "d": "lacks"}.items():
        assert cause in messages[host]


def test_a_port_that_stays_down_and_a_job_that_starts_each_end_a_servers_tests(bench, cli, tmp_path):
    bench.rack.stuck.add(("b", 3))
    bench.on_wait = lambda: setattr(bench.rack.servers["c"].npus[0], "process", "train")
    outcome = bench.run("--yes", "--save", tmp_path / "kept")
    found = {finding["code"]: finding for finding in outcome.json["findings"]}
    assert (outcome.code, len(bench.rack.runs)) == (1, 2)
    assert found["link-degraded"]["where"] == [{"host": "b", "port": "npu3"}]
    assert "in use by `train`" in found["link-test-precondition"]["message"]
    assert {place["host"] for place in found["sample-incomplete"]["where"]} == set("abcd")
    assert cli("link", "report", tmp_path / "kept").code == 3


def test_the_emulator_refuses_runs_without_the_gap(bench):
    bench.rack.clock = lambda: 0.0
    command = "bash -lc 'mpirun -n 2 --host a:1,b:1 ascend-dmi -pc -lt crossMesh -ds 0 -dd 3 -q'"
    assert [bench.rack.servers["a"](command)[2] for _ in range(2)] == [0, 1]


def test_a_full_disk_keeps_the_outcome(bench):
    outcome = bench.run("--yes", "-o", "/dev/full")
    assert (outcome.code, "link run: pass" in outcome.err) == (0, True)
