"""The scripts, run by bash. Stand-in tools hand their arguments to an emulated server."""

import os
import shlex
import shutil
import subprocess
import threading
from dataclasses import replace

import pytest

from fabric.servers.nic import scripts
from fabric.servers.nic.judge import judge_port
from fabric.servers.nic.ports import nic_ports
from fabric.site.load import load_site
from tests.support.servers import Machine, plan_with, write_mixed_site

TOOLS = ("mlnx_qos", "cma_roce_mode", "cma_roce_tos", "dcb", "ip", "hccn_tool", "sleep")
STAND_IN = """#!/bin/bash
printf '%s\\0' "${0##*/}" "$@" > "$PIPES/request"
{ read -r status; cat; } < "$PIPES/reply"
exit "$status"
"""
ODD = "e th'2\";$(touch pwned)`touch pwned`*&|#"


def run_script(ports, machine, folder):
    """With /sys under `folder`; what is written there then goes to the emulated drivers."""
    for name in ("request", "reply"):
        (folder / name).unlink(missing_ok=True)
        os.mkfifo(folder / name)
    for tool in TOOLS:
        (folder / tool).write_text(STAND_IN)
        (folder / tool).chmod(0o755)
    disk = machine.server.disk
    for path in disk.files:
        (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
    (folder / "script").write_text(scripts.script(ports).replace("/sys/", "sys/"))
    serving = threading.Thread(target=serve, args=(machine, folder), daemon=True)
    serving.start()
    environment = {"PATH": f"{folder}:/usr/bin:/bin", "PIPES": str(folder)}
    result = subprocess.run(
        ["bash", "script"], cwd=folder, env=environment, capture_output=True, text=True, timeout=60
    )
    (folder / "request").write_text("")
    serving.join()
    for path in disk.files:
        if (folder / path[1:]).exists():
            if "/rdma_cm/" in path:
                disk.make_folder(path.partition("/ports/")[0])
            disk.write(path, (folder / path[1:]).read_text())
    return result


def serve(machine, folder):
    while words := (folder / "request").read_text().split("\0")[:-1]:
        if words[0] == "sleep":
            machine.now += float(words[1])
        output, _, status = machine.as_root("true" if words[0] == "sleep" else shlex.join(words))
        (folder / "reply").write_text(f"{status}\n{output}")


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    """RoCE is on priority 7, so that an Ascend port needs both steps that bounce it."""
    site = load_site(write_mixed_site(tmp_path_factory.mktemp("site"), plan=plan_with(roce={"priority": 7})))
    ports = nic_ports(site, site.servers.values())
    odd = {f"odd-{host}": (replace(ports[host][0], name=ODD, rdma=ODD),) for host in ("gpu", "plain")}
    return ports | odd


@pytest.mark.parametrize("host", ["gpu", "npu", "plain", "odd-gpu", "odd-plain"])
def test_a_script_sets_the_plan_and_can_be_repeated(ports, host, tmp_path):
    machine = Machine(ports[host])
    for _ in range(2):
        machine.server.commands.clear()
        result = run_script(ports[host], machine, tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        for port in ports[host]:
            assert list(judge_port(port, machine.reading(port), {})) == []
    assert not any("--trust" in command for command in machine.server.commands)  # it would reload the map
    assert [npu.bounces for npu in machine.server.npus.values()][:3] == ([2, 2, 0] if host == "npu" else [])
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize("host", ["gpu", "plain"])
def test_a_new_bitmap_is_waited_out_and_an_unchanged_one_is_not_written(ports, host, tmp_path):
    machine = Machine(ports[host])
    netdev = machine.server.netdevs["eth2"]
    run_script(ports[host], machine, tmp_path)
    assert (netdev.bounces, machine.now >= netdev.down_until) == (1, True)
    machine.server.commands.clear()
    run_script(ports[host], machine, tmp_path)
    assert not [command for command in machine.server.commands if "--pfc" in command or "pfc set" in command]


def test_a_map_that_dcb_silently_failed_to_write_fails_the_script(ports, tmp_path):
    machine = Machine(ports["plain"])
    machine.server.netdevs["eth2"].takes_app = False
    assert run_script(ports["plain"], machine, tmp_path).returncode == 1


def test_the_unit_runs_before_the_network_is_online():
    assert [line for line in scripts.unit().splitlines() if "network-online" in line] == [
        "Before=network-online.target"
    ]


def test_a_failed_step_is_named_and_the_others_still_run(ports, tmp_path):
    machine = Machine(ports["npu"])
    machine.server.npus[0].has_dcqcn = False
    result = run_script(ports["npu"], machine, tmp_path)
    line = int(result.stderr.split()[2])
    assert result.returncode == 1
    assert "-i 0 -dcqcn -s enable" in scripts.script(ports["npu"]).splitlines()[line - 1]
    assert machine.server.npus[1].dcqcn == 1


def test_a_port_that_is_down_is_not_bounced_on_a_guess(ports, tmp_path, monkeypatch):
    monkeypatch.setattr(scripts, "LINK_WAIT_S", 8)
    machine = Machine(ports["npu"])
    machine.server.npus[0].down_until = float("inf")
    assert run_script(ports["npu"], machine, tmp_path).returncode == 1
    assert [machine.server.npus[number].bounces for number in (0, 1)] == [0, 2]


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_scripts_pass_shellcheck(ports, tmp_path):
    for host, each in ports.items():
        (tmp_path / f"{host}.sh").write_text(scripts.script(each))
    result = subprocess.run(["shellcheck", *tmp_path.glob("*.sh")], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / scripts.UNIT_NAME
    unit.write_text(scripts.unit().replace(scripts.SCRIPT_PATH, "/bin/true"))
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (result.returncode, scripts.UNIT_NAME in result.stderr) == (0, False)
