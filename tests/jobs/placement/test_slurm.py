"""A real slurmctld loads the exported topology."""

import getpass
import os
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from fabric.site.hostlist import expand, fold
from tests.support.fabrics import four_tiers, rails, write_fabric
from tests.support.judges import daemon, free_port, require, wait_until

pytestmark = pytest.mark.judges

COMPLAINT = re.compile(
    "fatal|Invalid hostnames|lack access|Multiple leaf|no switch can|(?:warning|error).*(?:topo|switch)",
    re.I,
)


@contextmanager
def slurm(folder, nodes):
    """Yields `scontrol show`. Each node is a socket of this test that never answers."""
    require("slurmctld", "scontrol")
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in nodes]
        (folder / "state").mkdir()
        lines = [
            f"ClusterName=test\nSlurmctldHost={socket.gethostname().split('.')[0]}(127.0.0.1)",
            f"SlurmctldPort={free_port()}\nSlurmUser={getpass.getuser()}\nAuthType=auth/none\nCredType=cred/none",
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nMailProg=/bin/true",
            f"StateSaveLocation={folder}/state\nSlurmctldPidFile={folder}/pid",
            "SelectType=select/cons_tres\nTopologyPlugin=topology/tree",
            *(
                f"NodeName={n} NodeAddr=127.0.0.1 Port={p} CPUs=8 State=IDLE"
                for n, p in zip(nodes, ports, strict=True)
            ),
            "PartitionName=p Nodes=ALL Default=YES\n",
        ]
        (folder / "slurm.conf").write_text("\n".join(lines))
        variables, log = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}, folder / "log"
        stack.enter_context(daemon(["slurmctld", "-D", "-c", "-i"], log, env=variables))
        wait_until(lambda: "Running as primary" in log.read_text(), log, 30)
        yield lambda *what: subprocess.check_output(["scontrol", "show", *what], env=variables, text=True)


def complaints(folder):
    return COMPLAINT.findall((folder / "log").read_text().replace(str(folder), ""))


def miscabled():
    servers, uplinks = rails()
    servers["gpu01"][0] = "Leaf5"
    return servers, uplinks


def odd_names():
    servers = {"gpu9": ["Leaf_1"], "gpu10": ["Leaf_1"], "gpu01": ["L" + "x" * 80], "r1-n_2": ["Spine1"]}
    return servers, {"Leaf_1": ["Spine1"], "L" + "x" * 80: ["Spine1"]}


@pytest.mark.parametrize("fabric", [four_tiers, rails, miscabled, odd_names])
def test_slurmctld_loads_the_topology_without_a_warning(cli, tmp_path, fabric):
    servers, uplinks = fabric()
    inventory = write_fabric(tmp_path / "inventory", servers, uplinks)
    assert cli("topology", "-i", inventory, "-o", tmp_path / "topology.conf").code == 0
    with slurm(tmp_path, servers) as show:
        reached = [set(expand(nodes)) for nodes in re.findall(r"Nodes=(\S+)", show("topology"))]
        assert show("hostnames", fold(servers)).split() == expand(fold(servers))
    assert not complaints(tmp_path)
    assert set(servers) in reached
    assert len(reached) == (tmp_path / "topology.conf").read_text().count("SwitchName=")


def test_the_judge_complains_of_unmerged_rails(tmp_path):
    lines = ["SwitchName=a Nodes=n[1-2]", "SwitchName=b Nodes=n[1-2]", "SwitchName=s Switches=a,b\n"]
    (tmp_path / "topology.conf").write_text("\n".join(lines))
    with slurm(tmp_path, ["n1", "n2"]):
        assert complaints(tmp_path)
