"""The emulated servers must refuse what real ones refuse, or they would approve anything."""

import pytest

from fabric.lab.servers.rack import Rack

HCCN = "sudo -n /usr/local/Ascend/driver/tools/hccn_tool"


@pytest.fixture
def server():
    return Rack().add("host", "connectx", {"eth2": "mlx5_0"}, ["eth2", "npu0"], "192.0.2.1")


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("sudo -n mlnx_qos -i eth2 --trust dscp --dscp2prio set,24,4", "same time"),
        ("sudo -n mlnx_qos -i eth2 --pfc 0,0,0,0,1", "must have 8 items"),
        ("sudo -n mlnx_qos -i eth2 --tc_bw 7,0,0,0,93,0,0,0", "no such option"),
        (
            "sudo -n mlnx_qos -i eth2 --tsa ets,ets,ets,ets,ets,ets,ets,ets --tcbw 5,0,0,0,65,0,0,0",
            "Bad value",
        ),
        ("sudo -n mlnx_qos -i eth2 --tcbw 7,0,0,0,93,0,0,0", "must be 0"),
        ("sudo -n mlnx_qos -i eth3", "No such device"),
        ("mlnx_qos -i eth2 --trust dscp", "not permitted"),
        ("sudo -n echo 25 > /sys/class/net/eth2/ecn/roce_np/cnp_dscp", "Permission denied"),
        ("sudo -n sh -c 'echo 64 > /sys/class/net/eth2/ecn/roce_np/cnp_dscp'", "invalid value"),
        ("cat /sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos", "No such file"),
        (f"{HCCN} -i 0 -dscp_to_tc -s dscp 24 tc 4", "invalid value"),
        (f"{HCCN} -i 0 -pfc -s bitmap 1,1,1,1,1,0,0,0", "At most 4"),
        (f"{HCCN} -i 0 -pfc -s bitmap 1,0,0,0,0,0,0,0 && {HCCN} -i 0 -pfc -g", "link is down"),
        ("sudo -n hccn_tool -i 0 -link -g", "not found"),
        ("echo $(id -u)", "unquoted"),
        ("true; true", "unquoted"),
        ("", "syntax error"),
    ],
)
def test_refusals(server, command, complaint):
    _, error, status = server(command)
    assert status and complaint in error


def test_the_factory_report_is_the_real_tools(server, samples):
    assert server("mlnx_qos -i eth2")[0] == (samples / "servers" / "mlnx_qos-factory.txt").read_text()
