"""Prompts, wrappers, listings, and all that the reader of pasted output might pass over."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.servers.nic.judge import judge_nics
from fabric.servers.nic.pasted import Paste, verify_pasted
from fabric.servers.nic.ports import nic_ports
from fabric.site.load import load_site
from fabric.site.plan import Mtu
from tests.support.server_mutants import FOUND, sweep
from tests.support.servers import Machine, gid_table, write_mixed_site

PROMPTS = st.sampled_from(
    [
        "",
        "$ ",
        "+ ",
        "+++ ",
        "gpu:~ # ",
        "\u279c  ~ ",
        "\u276f ",
        "[a@b ~]$ ",
        "(env) a@b:/x y# ",
        "PS C:\\> ",
        "a%",
    ]
) | st.text("abc01 @:~[]()#$%>|", max_size=20).map("{} ".format)
WRAPPERS = st.lists(
    st.sampled_from(["sudo ", "sudo -n ", "sudo -i ", "time ", "ssh -i key gpu ", "env A=1 ", "timeout 5 "]),
    max_size=2,
).map("".join)
LEADS = st.builds("{}{}{}".format, PROMPTS, WRAPPERS, st.sampled_from(["", "/usr/sbin/", "./"]))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(write_mixed_site(tmp_path_factory.mktemp("site")))


@pytest.fixture(scope="module")
def ports(site):
    return nic_ports(site, site.servers.values())


def ready(ports):
    machine = Machine(ports)
    for port in ports:
        machine.set_up(port)
    return machine


@pytest.fixture(scope="module")
def good(ports):
    return ready(ports["gpu"]).as_root("mlnx_qos -i eth2")[0]


@pytest.fixture(scope="module")
def factory(ports):
    return Machine(ports["gpu"]).as_root("mlnx_qos -i eth2")[0]


def judged(ports, text):
    paste = Paste("gpu", ports, ["gpu", "plain"])
    paste.read(Path("a.txt"), text)
    return judge_nics({"gpu": ports}, {"gpu": paste.evidence()})


def said(verdict):
    return " | ".join([*(f.message for f in verdict.findings), *(n.reason for n in verdict.not_evaluated)])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(lead=LEADS)
def test_a_command_counts_whatever_stands_before_it(ports, good, factory, lead):
    two = f"{lead}mlnx_qos -i eth2\n{factory}{lead}mlnx_qos -i eth3\n{good}"
    assert judged(ports["gpu"], two).status == "fail"
    for tos, status in ((0, "fail"), (98, "pass")):
        text = f"{lead}mlnx_qos -i eth2\n{good}{lead}cma_roce_tos -d mlx5_0\n{tos}\n"
        assert judged(ports["gpu"], text).status == status


@pytest.mark.parametrize(
    ("text", "status", "named"),
    [
        ("$ showqos eth3\n{good}", "unknown", "showqos eth3"),
        ("showqos eth3\n{good}", "unknown", "showqos eth3"),
        ("$ mlnx_qos -i $dev\n{good}", "unknown", "which port"),
        ("$ mlnx_qos -i eth2; mlnx_qos -i eth3\n{good}{good}", "unknown", "which port"),
        ("root@plain:~# mlnx_qos -i eth2\n{good}", "unknown", "from `plain`"),
        ("$ mlnx_qos -i eth2\n{factory}$ mlnx_qos -i eth2\n{good}", "unknown", "second report"),
        ("$ mlnx_qos -i eth2\n{factory}$ mlnx_qos -i eth2 --trust dscp\n{good}", "pass", ""),
        ("{good}$ ethtool -A eth2 rx on tx on\n", "unknown", "PFC"),
        ("{good}$ tos mlx5_0\n0\n", "unknown", "`0`"),
        ("{good}Netlink error: Bad value\n", "unknown", "Netlink error"),
        ("{good}$ cma_roce_mode -d mlx5_0\nIB/RoCE v1\nRoCE v2\n", "unknown", "second report"),
        ("{good}$ cat /sys/class/net/eth2/ecn/roce_rp/enable/*\n0\n0\n", "unknown", "`0`"),
        ("{good}$ cat /sys/class/net/eth2/ecn/roce_np/enable/$i\n0\n", "unknown", "`0`"),
        ("{good}$ cd /sys/class/net/eth2/ecn/roce_rp/enable\n$ cat 4\n0\n", "unknown", "`0`"),
        ("{good}$ cat /sys/class/net/eth2/qos/trust\npcp\n", "unknown", "`pcp`"),
        ("{good}$ ethtool eth2\nLink detected: no\n", "unknown", "Link detected"),
        ("{good}$ ethtool eth2\nLink detected: yes\n", "pass", "`ethtool eth2`"),
        ("{good}$ uname -r\n6.1\n", "pass", "`uname -r`"),
        ("After the upgrade\n{good}", "pass", "`After the upgrade`"),
        ("{good}$ cma_roce_tos -d mlx5_0 -p 2\n98\n", "pass", "mlx5_0 port 2"),
    ],
)
def test_what_is_passed_over_is_named(ports, good, factory, text, status, named):
    verdict = judged(ports["gpu"], text.format(good=good, factory=factory))
    assert (verdict.status, named in said(verdict)) == (status, True), said(verdict)


def test_an_npu_without_a_number_is_unknown(ports):
    text = "\n".join(map(ready(ports["npu"]).transcript, ports["npu"]))
    assert judged(ports["npu"], text).status == "pass"
    extra = "hccn_tool -i $i -dcqcn -g status\ndcqcn enable status: disable\n"
    assert judged(ports["npu"], text + extra).status == "unknown"
    assert "RoCE MTU of 1024" in said(judged(ports["npu"], text + "hccn_tool -i 1 -mtu -g\nmtu:1500\n"))


@pytest.mark.parametrize(
    "form",
    [
        "$ ip a\n1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536\n4: eth2: <UP,LOWER_UP> mtu {0}\n  inet a/24",
        "eth2: flags=4163<UP,BROADCAST,RUNNING,MULTICAST>  mtu {0}\n   RX errors 0  dropped 0",
        "$ cat /sys/class/net/eth2/mtu\n{0}",
        "$ grep . /sys/class/net/*/mtu\n/sys/class/net/eth2/mtu:{0}",
        "$ ibv_devinfo\nhca_id:\tmlx5_0\n\tmax_mtu:\t4096 (5)\n\tactive_mtu:\t{1} (4)",
    ],
)
def test_the_mtu_is_read(ports, good, form):
    assert judged(ports["gpu"], good + form.format(4192, 4096)).findings == ()
    (finding,) = judged(ports["gpu"], good + form.format(4191, 2048)).findings
    assert (finding.code, finding.severity, "2048" in finding.message) == ("mtu-too-small", "warning", True)
    small = [replace(ports["gpu"][0], mtu=Mtu(roce=1024, frame=1600))]
    assert judged(small, good + form.format(9000, 4096)).status == "fail"


@pytest.mark.parametrize(
    ("table", "found"),
    [
        (gid_table("192.0.2.9"), []),
        (gid_table("2001:db8::9"), []),
        (gid_table("2001:db8::9", "192.0.2.9"), ["info"]),
        (gid_table(), ["warning"]),
        (gid_table("169.254.0.9"), ["warning"]),
        (gid_table("192.0.2.9").rpartition("n_gids")[0], ["unknown"]),
    ],
    ids=range(6),
)
def test_the_gid_table_is_read(ports, good, table, found):
    assert [each.severity for each in judged(ports["gpu"], good + table).findings] == found


@pytest.mark.parametrize(
    ("form", "up", "down"),
    [
        ("$ ibdev2netdev\nmlx5_0 port 1 ==> eth2 ({})\nmlx5_9 port 1 ==> eth9 (Down)", "Up", "Down"),
        ("$ rdma link\nlink mlx5_0/1 state {} physical_state LINK_UP netdev eth2", "ACTIVE", "DOWN"),
        ("link mlx5_0/1 state {} physical_state LINK_UP netdev eth2 netdev_index 4 ", "ACTIVE", "DOWN"),
        ("$ rdma link\nlink mlx5_0/1 state {} physical_state LINK_UP ", "ACTIVE", "DOWN"),
        ("$ rdma link\n1/1: mlx5_0/1: state {} physical_state LINK_UP netdev eth2 ", "ACTIVE", "DOWN"),
        ("0000:3b:00.0 mlx5_0 (MT4119 - X5   ) A NIC fw 16.1.2 port 1 (DOWN  ) ==> eth2 ({})", "Up", "Down"),
        ("$ cat /sys/class/net/eth2/carrier\n{}", 1, 0),
        ("$ grep . /sys/class/net/*/carrier\n/sys/class/net/eth2/carrier:{}", 1, 0),
    ],
)
def test_the_link_state_is_read(ports, good, form, up, down):
    assert judged(ports["gpu"], good + form.format(up)).findings == ()
    assert [each.message for each in judged(ports["gpu"], good + form.format(down)).findings] == [
        "the link is down"
    ]


PAUSE = "Pause parameters for eth2:\nAutonegotiate:\toff\nRX:\t\t{}\nTX:\t\t{}\n"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("$ ethtool -a eth2\n" + PAUSE.format("off", "off"), "pass"),
        ("$ ethtool -a eth2\n" + PAUSE.format("on", "on"), "fail"),
        (PAUSE.format("off", "on"), "fail"),
        ("$ ethtool --show-pause eth2 | grep RX\nRX: on\n", "fail"),
        (PAUSE.format("on", "on") + "RX negotiated: off\nTX negotiated: off\n", "pass"),
        (PAUSE.format("on", "on").replace("eth2", "eth9"), "pass"),
        ("Pause parameters for eth2:\nAutonegotiate: off\nRX: off\n", "unknown"),
        ("$ ethtool -a eth2\nRX: on\nTX: on\nRX: off\nTX: off\n", "unknown"),
        (PAUSE.format("on", "on") + "$ mlnx_qos -i eth2 --pfc 0,0,0,0,1,0,0,0\n{good}", "unknown"),
        ("$ cat /sys/class/net/eth2/carrier_changes\n0\n", "pass"),
        ("mlx5_0 port 1 ==> eth2 (NA)\n", "unknown"),
    ],
)
def test_global_pause_and_unclear_link_states(ports, good, text, status):
    verdict = judged(ports["gpu"], good + text.format(good=good))
    assert (verdict.status, bool(verdict.findings)) == (status, status != "pass"), said(verdict)


def test_global_pause_is_unknown_with_another_driver(ports):
    (port,) = ports["plain"]
    text = ready([port]).transcript(port) + "\n" + PAUSE.replace("eth2", port.name)
    assert [judged([port], text.format(each, each)).status for each in ("off", "on")] == ["pass", "unknown"]


def test_no_file_or_folder_is_silently_unused(site, good, factory, tmp_path):
    for name, text in {"gpu/z.txt": good, "gpu/notes.md": "Monday", "gpu7/a.txt": factory}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    verdict = verify_pasted(site, [site.servers["gpu"]], tmp_path)
    assert (verdict.status, "notes.md" in said(verdict), "gpu7" in said(verdict)) == ("pass", True, True)
    assert [(proof.count, proof.of) for proof in verdict.proved] == [(5, 12)]
    (tmp_path / "gpu/a.log").write_text(factory)
    verdict = verify_pasted(site, [site.servers["gpu"]], tmp_path)
    assert (verdict.status, verdict.proved[0].count) == ("unknown", 0)


def test_a_seeded_share_of_the_mutation_sweep(tmp_path):
    tally, unexplained = sweep(tmp_path, share=0.15)
    assert unexplained == []
    assert len([name for name, outcome in tally if outcome == FOUND]) == 5
