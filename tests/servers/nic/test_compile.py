from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.errors import InputError
from fabric.servers.nic.judge import judge_port
from fabric.servers.nic.ports import NicPort, nic_ports
from fabric.servers.nic.profile import profile_of
from fabric.servers.nic.recipes import recipe_of
from fabric.site.load import load_site
from fabric.site.plan import Plan
from tests.support.servers import SWITCH, Machine, plan_with, server, write_mixed_site
from tests.support.sites import EXAMPLE, example, write_site

COMMANDS = {
    "gpu": """\
cma_roce_mode -d mlx5_0 -p 1 -m 2
mlnx_qos -i eth2 --trust dscp
mlnx_qos -i eth2 --dscp2prio set,24,4
mlnx_qos -i eth2 --dscp2prio set,25,6
mlnx_qos -i eth2 --pfc 0,0,0,0,1,0,0,0
mlnx_qos -i eth2 --prio_tc 0,1,2,3,4,5,6,7 --tsa ets,strict,strict,strict,ets,strict,strict,strict \
--tcbw 7,0,0,0,93,0,0,0
cma_roce_tos -d mlx5_0 -t 98
echo 98 > /sys/class/infiniband/mlx5_0/tc/1/traffic_class
echo 1 > /sys/class/net/eth2/ecn/roce_np/enable/4
echo 1 > /sys/class/net/eth2/ecn/roce_rp/enable/4
echo 25 > /sys/class/net/eth2/ecn/roce_np/cnp_dscp
echo 6 > /sys/class/net/eth2/ecn/roce_np/cnp_802p_prio""",
    "npu": """\
hccn_tool -i 0 -dscp_to_tc -s dscp 24 tc 2
hccn_tool -i 0 -dscp_to_tc -s dscp 25 tc 0
hccn_tool -i 0 -prio_tc -s map 3,3,3,2,2,1,0,3
hccn_tool -i 0 -pfc -s bitmap 0,0,0,0,1,0,0,0
hccn_tool -i 0 -dcqcn -s enable 1 alg_mode 0
hccn_tool -i 0 -dcqcn -s cnp_dscp 25""",
    "plain": """\
dcb app replace dev eth2 dscp-prio 24:4 25:6
dcb pfc set dev eth2 prio-pfc all:off 4:on
dcb ets set dev eth2 prio-tc 0:0 1:1 2:2 3:3 4:4 5:5 6:6 7:7 tc-tsa all:strict 0:ets 4:ets \
tc-bw all:0 0:7 4:93
mkdir -p /sys/kernel/config/rdma_cm/mlx5_0
echo 'RoCE v2' > /sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_mode
echo 98 > /sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos""",
}


def ports_of(folder, host):
    site = load_site(folder)
    return nic_ports(site, [site.servers[host]])[host]


@pytest.mark.parametrize("host", COMMANDS)
def test_the_example_plan_gives_the_vendors_commands(cli, tmp_path, host):
    folder = write_mixed_site(tmp_path / "site")
    steps = recipe_of(ports_of(folder, host)[0]).steps
    assert [command for step in steps for command in step.commands] == COMMANDS[host].splitlines()
    assert cli("nic", "compile", "-i", folder, "-o", tmp_path / "out").code == 0
    script = (tmp_path / "out" / f"{host}.sh").read_text()
    assert all(command in script for command in COMMANDS[host].splitlines())
    assert "Type=oneshot" in (tmp_path / "out" / f"{host}.service").read_text()


def test_what_a_nic_cannot_do_is_stated(cli, tmp_path):
    document = cli("nic", "compile", "-i", write_mixed_site(tmp_path), "--format", "json").json
    stated = {(each["where"][0]["host"], each["reason"][:30]) for each in document["not_evaluated"]}
    assert ("plain", "`dcb` can neither set nor read") in stated
    assert ("npu", "`hccn_tool` cannot mark RoCE t") in stated
    assert "gpu" not in dict(stated)


def test_the_environment_of_the_example(cli):
    assert cli("nic", "env", "-i", EXAMPLE).out.splitlines() == [
        "export NCCL_IB_TC=98",
        "export NCCL_IB_SL=4",
        "export UCX_IB_TRAFFIC_CLASS=98",
        "export HCCL_RDMA_TC=96",
        "export HCCL_RDMA_SL=4",
        "export NCCL_IB_HCA='=mlx5_0:1'",
        "export UCX_NET_DEVICES=mlx5_0:1",
    ]
    assert cli("nic", "env", "-i", EXAMPLE, "--mpirun").out.startswith("-x NCCL_IB_TC=98 -x NCCL_IB_SL=4")


def test_one_edit_moves_switches_nics_and_environment_together(cli, tmp_path):
    folder = write_mixed_site(tmp_path, plan=plan_with(roce={"dscp": 26, "priority": 5}))
    switches = cli("compile", "-i", folder).out
    assert "ip-dscp-inbound 26 phb ef" in switches
    assert "ip-dscp-inbound 24" not in switches
    nics = cli("nic", "compile", "-i", folder).out
    for expected in ("set,26,5", "--pfc 0,0,0,0,0,1,0,0", "-t 106", "dscp 26 tc 1", "26:5", "enable/5"):
        assert expected in nics
    variables = cli("nic", "env", "-i", folder, "--format", "json").json["variables"]
    assert [variables[name] for name in ("NCCL_IB_TC", "HCCL_RDMA_TC", "HCCL_RDMA_SL")] == ["106", "104", "5"]


def test_a_nic_follows_the_override_of_its_switch_port(cli, tmp_path):
    plan = example("plan") | {"overrides": [{"match": {"host": "Leaf2"}, "classes": {"roce": {"dscp": 40}}}]}
    folder = write_site(tmp_path, plan=plan)
    assert [ports_of(folder, host)[0].profile.roce_dscp for host in ("gpu01", "gpu04")] == [24, 40]
    assert cli("nic", "env", "-i", folder).code == 1
    assert "NCCL_IB_TC=162" in cli("nic", "env", "-i", folder, "--limit", "gpu04").out


def test_ports_come_from_bonds_rdma_and_npus_without_cabling(tmp_path):
    hosts = {
        "bonded": server(1, "connectx", bonds={"bond0": ["eth10", "eth2"]}, rdma={"bond0": "mlx5_bond_0"}),
        "npu": server(2, "ascend", npus=2),
    }
    folder = write_site(tmp_path, hosts=SWITCH | hosts, cabling=None)
    bonded = ports_of(folder, "bonded")
    assert [(port.name, port.rdma) for port in bonded] == [("eth2", "mlx5_bond_0"), ("eth10", "mlx5_bond_0")]
    assert [port.name for port in ports_of(folder, "npu")] == ["npu0", "npu1"]


@pytest.mark.parametrize(
    ("classes", "code"),
    [
        ({"roce": {"dscp": 64}}, "value-unsupported"),
        ({"roce": {"priority": 8}}, "value-unsupported"),
        ({"roce": {"weight": 0}}, "value-unsupported"),
        ({"cnp": {"dscp": 24}}, "dscp-conflict"),
        ({"roce": {"dscp": []}}, "host-qos-mismatch"),
        ({f"c{n}": {"priority": n, "lossless": True} for n in (1, 2, 3, 5)}, "value-unsupported"),
    ],
)
def test_an_impossible_plan_compiles_to_nothing(cli, tmp_path, classes, code):
    folder = write_mixed_site(tmp_path / "site", plan=plan_with(**classes))
    outcome = cli("nic", "compile", "-i", folder, "-o", tmp_path / "out")
    assert (outcome.code, code in outcome.err, (tmp_path / "out").exists()) == (1, True, False)


def test_servers_without_a_nic_are_no_success(cli, tmp_path):
    folder = write_site(tmp_path, hosts=SWITCH | {"bare": {"data": {"role": "server"}}}, cabling=None)
    assert cli("nic", "compile", "-i", folder).code == 2


@pytest.mark.parametrize("name", ["-rf", "a/../b", "eth2\nreboot"])
def test_a_name_that_quoting_cannot_tame_is_refused(name):
    site = load_site(EXAMPLE)
    with pytest.raises(InputError, match="cannot be the name of a device"):
        nic_ports(site, [replace(site.servers["gpu01"], rdma={"eth2": name})])


@st.composite
def plans(draw):
    priorities = draw(st.permutations(range(8)))
    dscps = draw(st.lists(st.integers(0, 63), min_size=4, max_size=4, unique=True))
    classes = {
        name: {"priority": priority, "dscp": [dscp], "weight": draw(st.none() | st.integers(1, 100))}
        for name, priority, dscp in zip(("roce", "cnp", "storage", "oam"), priorities, dscps, strict=False)
    }
    classes["roce"]["lossless"], classes["storage"]["lossless"] = True, draw(st.booleans())
    return Plan(classes=classes, other_queues={"scheduling": draw(st.sampled_from(["pq", "drr"]))})


@settings(max_examples=20, derandomize=True, deadline=None)
@given(plans())
def test_the_emulator_accepts_any_plan_and_then_holds_it(plan):
    profile = profile_of(plan)
    for name, kind in (("eth2", "connectx"), ("eth2", "linux"), ("npu3", "ascend")):
        port = NicPort(name, kind, None if kind == "ascend" else "mlx5_0", profile)
        machine = Machine([port])
        assert list(judge_port(port, machine.reading(port), {}))
        machine.set_up(port)
        assert list(judge_port(port, machine.reading(port), {})) == []
    npu = machine.server.npus[3]
    paused = {tc for tc, on in zip(npu.prio_tc, npu.pfc, strict=True) if on}
    for traffic in plan.classes.values():
        assert (npu.dscp_tc[traffic.dscp[0]] in paused) == traffic.lossless
    assert paused <= {1, 2}  # unplanned DSCPs stay lossy
