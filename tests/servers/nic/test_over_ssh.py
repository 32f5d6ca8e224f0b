import pytest

from fabric.errors import FabriccError
from fabric.lab.servers import ethernet
from fabric.servers.nic import scripts, sudo
from fabric.servers.nic.over_ssh import apply_nics, plan_nics
from fabric.site.load import load_site
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from tests.support.lab import lab_of
from tests.support.servers import plan_with, write_mixed_site


class Bench:
    def __init__(self, cli, running):
        self.running, self.cli = running, cli
        self.servers = {name: spec.handler for name, spec in running.lab.servers.items()}

    def nic(self, command, *arguments):
        return self.cli("nic", command, "-i", self.running.inventory, *arguments)

    def apply(self, *arguments):
        return self.nic("apply", "--yes", "--allow", "shutdown", *arguments)

    @property
    def writes(self):
        marks = (" -s ", " --", " > ", " set ", " replace ", " -m ", " -t ", "systemctl enable")
        return [
            (name, command)
            for name, server in self.servers.items()
            for command in server.commands
            if any(mark in command for mark in marks)
        ]


@pytest.fixture
def bench(cli, tmp_path, request, monkeypatch):
    plan = plan_with(roce=getattr(request, "param", {}))
    with lab_of(write_mixed_site(tmp_path / "site", plan=plan), tmp_path / "lab") as running:
        monkeypatch.setitem(apply_nics.__kwdefaults__, "sleep", running.lab.advance)
        yield Bench(cli, running)


def test_from_the_factory_to_verified_and_then_nothing_more(bench):
    assert bench.nic("verify").code == 1
    preview = bench.nic("apply", "--dry-run")
    assert (preview.code, "mlnx_qos -i eth2 --trust dscp" in preview.out) == (1, True)
    assert "-pfc -s" not in preview.out  # an Ascend port has PFC on priority 4 already
    assert bench.nic("apply", "--allow", "shutdown").code == 2  # nobody confirmed
    assert bench.nic("apply", "--yes").code == 1  # PFC bounces the links of `gpu` and `plain`
    assert bench.writes == []

    applied = bench.apply("--format", "json")
    assert (applied.code, applied.json["findings"]) == (0, [])
    assert {"check": "host-qos-mismatch", "count": 31, "of": 31, "unit": "NIC settings"} in applied.json[
        "proved"
    ]
    assert bench.servers["gpu"].netdevs["eth2"].bounces == 1
    compiled = bench.nic("compile", "--format", "json").json["servers"]
    for each in compiled:
        server = bench.servers[each["name"]]
        assert server.disk.files[scripts.SCRIPT_PATH] == each["script"]
        assert server.enabled_units == {scripts.UNIT_NAME}

    writes = bench.writes
    assert (bench.nic("apply").code, bench.writes) == (0, writes)

    bench.servers["gpu"].netdevs["eth2"].dscp[24] = {3}
    bench.servers["gpu"].disk.files[scripts.SCRIPT_PATH] = "#!/bin/bash\n"
    drift = bench.nic("verify", "--limit", "gpu")
    assert drift.code == 1
    assert "DSCP 24 goes to priority 3, which has no PFC" in drift.out
    assert "is not this plan's" in drift.out
    assert bench.nic("apply", "--yes").code == 0  # the bitmap is right, so nothing bounces
    assert bench.nic("verify", "--fail-on", "not-evaluated").code == 3


def test_a_map_that_dcb_silently_failed_to_write_is_found(bench):
    bench.servers["plain"].netdevs["eth2"].takes_app = False
    assert bench.apply("--limit", "plain").code == 1
    assert not bench.servers["plain"].enabled_units


def test_a_rule_beside_the_forced_tos_is_not_passed_over(bench):
    assert bench.apply("--limit", "gpu").code == 0
    bench.servers["gpu"].disk.files["/sys/class/infiniband/mlx5_0/tc/1/traffic_class"] += (
        "tclass=0,dst_ip=a\n"
    )
    outcome = bench.nic("verify", "--limit", "gpu")
    assert (outcome.code, "tclass=0" in outcome.out) == (3, True)


def test_a_full_disk_keeps_the_outcome(bench):
    outcome = bench.apply("--limit", "gpu", "-o", "/dev/full")
    assert (outcome.code, "nic apply: pass" in outcome.err) == (0, True)


def test_a_link_that_does_not_return_stops_the_run(bench, monkeypatch):
    monkeypatch.setattr(ethernet, "BOUNCE_S", float("inf"))
    monkeypatch.setattr(sudo, "LINK_WAIT_S", 2)
    outcome = bench.apply()
    assert (outcome.code, "did not come back" in outcome.out) == (1, True)
    assert {host for host, _ in bench.writes} == {"gpu"}


@pytest.mark.parametrize("bench", [{"priority": 5}], indirect=True)
def test_a_bounce_needs_its_allowance_and_is_waited_out(bench):
    refused = bench.nic("apply", "--yes", "--allow", "loss,reboot")
    assert (refused.code, "--allow shutdown" in refused.err, bench.writes) == (1, True, [])
    site = load_site(bench.running.inventory)
    with Fleet(site, Options()) as fleet:
        changes = plan_nics(fleet, site, [site.servers["npu"]])
        with pytest.raises(FabriccError):
            apply_nics(fleet, site, changes)
        verdict = apply_nics(fleet, site, changes, allow_shutdown=True, sleep=bench.running.lab.advance)
    assert verdict.findings == ()
    assert [(npu.pfc[5], npu.bounces) for npu in bench.servers["npu"].npus.values()][:3] == [
        (1, 1),
        (1, 1),
        (0, 0),
    ]


def test_nothing_is_sent_if_one_server_cannot_be_read(bench):
    del bench.servers["plain"].netdevs["eth2"]
    outcome = bench.apply()
    assert (outcome.code, "No such device" in outcome.err, bench.writes) == (3, True, [])


def test_sudo_takes_a_password_only_from_its_own_variable(bench, monkeypatch):
    bench.servers["gpu"].sudo_password = "s3 'cret"
    assert "FABRICC_SUDO_PASSWORD" in bench.nic("verify", "--limit", "gpu").out
    monkeypatch.setenv("FABRICC_SUDO_PASSWORD", "wrong")
    assert bench.nic("verify", "--limit", "gpu").code == 3
    monkeypatch.setenv("FABRICC_SUDO_PASSWORD", "s3 'cret")
    outcome = bench.apply("--limit", "gpu")
    assert outcome.code == 0
    assert "cret" not in repr((outcome, bench.servers["gpu"].commands, bench.running.lab.events))


def test_the_rest_wait_if_the_first_server_does_not_take_the_change(bench):
    class Stubborn(type(bench.servers["gpu"].netdevs["eth2"])):
        pfc = property(lambda self: [0] * 8, lambda self, bits: None)

    bench.servers["gpu"].netdevs["eth2"] = Stubborn()
    outcome = bench.apply()
    assert (outcome.code, "which went first" in outcome.out) == (1, True)
    assert {host for host, _ in bench.writes} == {"gpu"}
    assert not bench.servers["gpu"].enabled_units


def test_a_tool_without_dcqcn_fails_that_step_only(bench):
    bench.servers["npu"].npus[0].has_dcqcn = False
    outcome = bench.apply("--limit", "npu", "--no-persist", "--format", "json")
    codes = {finding["code"] for finding in outcome.json["findings"]}
    assert (outcome.code, codes) == (1, {"command-refused", "sample-incomplete", "nic-not-persistent"})
    assert bench.servers["npu"].npus[0].dscp_tc[24] == 2
    assert not bench.servers["npu"].enabled_units
