import pytest

from fabric.servers.nic.judge import Evidence, judge_nics
from fabric.servers.nic.pasted import read_pasted
from fabric.servers.nic.ports import nic_ports
from fabric.servers.nic.readback import read_output
from fabric.servers.nic.settings import Nic
from fabric.site.load import load_site
from tests.support.servers import SWITCH, Machine, server, write_mixed_site
from tests.support.sites import write_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(write_mixed_site(tmp_path_factory.mktemp("site")))


@pytest.fixture(scope="module")
def ports(site):
    return nic_ports(site, site.servers.values())


@pytest.fixture
def verify(cli, site, tmp_path):
    def run(host, inventory=site.folder, **files):
        (tmp_path / host).mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / host / f"{name}.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        outcome = cli(
            "nic", "verify", "-i", inventory, "--from", tmp_path, "--limit", host, "--format", "json"
        )
        return outcome.code, " | ".join(finding["message"] for finding in outcome.json["findings"])

    return run


def set_up(ports, *then):
    machine = Machine(ports)
    for port in ports:
        machine.set_up(port)
    for command in then:
        assert machine.as_root(command)[2] == 0
        machine.now += 10
    return machine


@pytest.mark.parametrize(
    ("host", "prompt"),
    [
        ("gpu", ""),
        ("npu", ""),
        ("plain", "$ sudo "),
        ("npu", "[root@host ~]# "),
        ("gpu", "(base) a@b:/tmp# "),
    ],
)
def test_a_transcript_of_a_good_server_passes(verify, ports, host, prompt):
    machine = set_up(ports[host])
    text = "".join(machine.transcript(port, prompt) + "\n" for port in ports[host])
    assert verify(host, all=text) == (0, "")


ECN = "/sys/class/net/eth2/ecn"
FORCED = "/sys/class/infiniband/mlx5_0/tc/1/traffic_class"


@pytest.mark.parametrize(
    ("host", "command", "code", "message"),
    [
        ("gpu", "mlnx_qos -i eth2 --dscp2prio set,24,3", 1, "DSCP 24 goes to priority 3, which has no PFC"),
        ("gpu", "mlnx_qos -i eth2 --dscp2prio set,25,4", 1, "DSCP 25 goes to priority 4, which has PFC"),
        ("gpu", "mlnx_qos -i eth2 --trust pcp", 1, "trusts 802.1p"),
        ("gpu", "mlnx_qos -i eth2 --pfc 0,0,0,1,0,0,0,0", 1, "ignores pauses on priority 4"),
        ("gpu", "mlnx_qos -i eth2 --pfc 0,0,0,1,1,0,0,0", 1, "the switch has none on priority 3"),
        ("gpu", "mlnx_qos -i eth2 --tcbw 50,0,0,0,50,0,0,0", 0, "are 50,0,0,0,50,0,0,0"),
        ("gpu", "cma_roce_mode -d mlx5_0 -p 1 -m 1", 1, "is IB/RoCE v1, not RoCE v2"),
        ("gpu", "cma_roce_tos -d mlx5_0 -t 0", 0, "only the forced TOS"),
        ("gpu", f"echo 106 > {FORCED}", 1, "DSCP 26: on the NIC that goes to priority 3, which has no PFC"),
        ("gpu", f"echo -1 > {FORCED}", 0, "no TOS is forced"),
        ("gpu", f"echo 0 > {ECN}/roce_rp/enable/4", 1, "DCQCN reaction on priority 4 is off"),
        ("gpu", f"echo 26 > {ECN}/roce_np/cnp_dscp", 1, "the switch puts them in queue 3, not 6"),
        ("npu", "hccn_tool -i 1 -dscp_to_tc -s dscp 24 tc 0", 1, "TC 0 (priority 6), which has no PFC"),
        ("npu", "hccn_tool -i 1 -prio_tc -s map 3,3,3,2,1,1,0,3", 1, "map is 3,3,3,2,1,1,0,3"),
        ("npu", "hccn_tool -i 1 -dcqcn -s enable 0 alg_mode 0", 1, "DCQCN is off"),
        ("plain", "dcb app add dev eth2 dscp-prio 24:3", 1, "priorities 3 and 4 at once"),
        ("plain", "dcb pfc set dev eth2 prio-pfc all:off", 1, "PFC is off"),
    ],
)
def test_each_fault_is_one_finding_that_says_its_effect(verify, ports, host, command, code, message):
    machine = set_up(ports[host], command)
    found, messages = verify(host, all="\n".join(map(machine.transcript, ports[host])))
    assert (found, message in messages, "|" in messages) == (code, True, False), messages


def test_a_tos_without_its_ecn_bits_is_the_same_dscp(verify, ports):
    machine = set_up(ports["gpu"], f"echo 96 > {FORCED}", "cma_roce_tos -d mlx5_0 -t 96")
    assert verify("gpu", all=machine.transcript(ports["gpu"][0])) == (0, "")


def report(machine):
    return machine.as_root("mlnx_qos -i eth2")[0]


def test_a_bare_report_is_judged_and_the_rest_is_listed_as_not_evaluated(verify, ports, tmp_path):
    assert verify("gpu", any=report(Machine(ports["gpu"])))[0] == 1
    assert verify("gpu", any=report(set_up(ports["gpu"]))) == (0, "")
    own = {"gpu": ports["gpu"]}
    (skipped,) = judge_nics(own, {"gpu": read_pasted(tmp_path, "gpu", ports["gpu"])}).not_evaluated
    assert "`cma_roce_tos -d mlx5_0`" in skipped.reason


@pytest.mark.parametrize("factory", [True, False])
def test_a_report_cut_off_anywhere_is_unknown(ports, factory):
    text = report(Machine(ports["gpu"]) if factory else set_up(ports["gpu"])).rstrip()
    for length in range(len(text) - 1, 0, -3):
        evidence = Evidence({"eth2": read_output("", text[:length])})
        assert judge_nics({"gpu": ports["gpu"]}, {"gpu": evidence}).status == "unknown", text[:length]


def test_whatever_may_overwrite_the_settings_is_named(verify, ports):
    good = report(set_up(ports["gpu"]))
    assert "firmware runs DCBX" in verify("gpu", a=good.replace("OS controlled", "Firmware controlled"))[1]
    assert "lldpad runs DCBX" in verify("gpu", a=f"****** WARNING: lldpad service is running\n{good}")[1]


def test_a_second_report_does_not_hide_the_first(verify, ports):
    good, factory = report(set_up(ports["gpu"])), report(Machine(ports["gpu"]))
    assert [verify("gpu", a=text)[0] for text in (factory + good, good + factory, good + good[:200])] == [
        3,
        1,
        3,
    ]


@pytest.mark.parametrize(
    "text", ["", " \n", "bash: mlnx_qos: command not found", "# mlnx_qos -i eth2\n", "\x00\x01"]
)
def test_no_output_is_unknown(verify, text):
    assert verify("gpu", any=text)[0] == 3


def test_a_server_with_nothing_to_read_is_not_counted_as_checked(ports):
    own = {"gpu": ports["gpu"], "storage": ()}
    assert list(judge_nics(own, dict.fromkeys(own, Evidence({}))).hosts) == ["gpu"]


def test_a_host_without_files_is_unknown(verify):
    assert verify("gpu") == (3, "there is no pasted output")


@pytest.mark.parametrize(
    ("other", "code"),
    [
        ("$ cma_roce_tos -d mlx5_0\nPermission denied\n", 3),
        ("bash: cma_roce_tos: command not found\n", 3),
        ("48\n", 3),
        ("Taken on Monday, after the driver upgrade.\n", 0),
    ],
)
def test_a_good_report_does_not_hide_an_unreadable_file(verify, ports, other, code):
    assert verify("gpu", a=report(set_up(ports["gpu"])), b=other)[0] == code


def test_bare_values_are_known_by_file_name_or_path(verify, ports):
    good = report(set_up(ports["gpu"]))
    assert "is 160, not 98" in verify("gpu", a=good, cma_roce_tos="160\n")[1]
    assert "marked DSCP 48" in verify("gpu", grep=f"{ECN}/roce_np/cnp_dscp:48\n")[1]


def test_output_is_never_credited_to_another_port(verify, ports, tmp_path):
    hosts = SWITCH | {"two": server(1, "connectx", rdma={"eth2": "mlx5_0", "eth20": "mlx5_1"})}
    inventory = write_site(tmp_path / "site", hosts=hosts, cabling=None)
    good = report(set_up(ports["gpu"]))
    assert verify("gpu", a=f"# mlnx_qos -i eth9\n{good}")[0] == 3
    assert verify("two", inventory, qos_eth20=good)[0] == 3
    assert verify("two", inventory, qos_eth2=good) == (0, "")
    assert "does not say which port" in verify("two", inventory, qos=good)[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_paste_from_windows_reads_alike(verify, ports, encoding):
    text = set_up(ports["gpu"]).transcript(ports["gpu"][0]).expandtabs().replace("\n", "  \r\n\r\n")
    assert verify("gpu", a=text.encode(encoding)) == (0, "")


def test_a_down_ascend_port_is_a_warning_and_two_prove_nothing(verify, ports):
    machine = set_up(ports["npu"])
    machine.server.npus[1].down_until = float("inf")
    assert verify("npu", a="\n".join(map(machine.transcript, ports["npu"]))) == (0, "the link is down")
    machine.server.npus[0].down_until = float("inf")
    assert verify("npu", a="\n".join(map(machine.transcript, ports["npu"])))[0] == 3


@pytest.mark.parametrize(
    ("file", "host", "rename", "expected"),
    [
        ("mlnx_qos-factory", "gpu", None, {Nic.TRUST: "pcp", Nic.PFC: ()}),
        (
            "mlnx_qos-reference-plan",
            "gpu",
            None,
            {
                Nic.DSCP_PRIORITY.of(24): 4,
                Nic.DSCP_PRIORITY.of(25): 6,
                Nic.DSCP_PRIORITY.of(32): 4,
                Nic.PFC: (4,),
                Nic.SHARES: (7, 0, 0, 0, 93, 0, 0, 0),
            },
        ),
        (
            "connectx-readback-prio5",
            "gpu",
            None,
            {
                Nic.PFC: (5,),
                Nic.CM_TOS: 160,
                Nic.FORCED_TOS: 160,
                Nic.CNP_DSCP: 48,
                Nic.REACT.of(4): 1,
            },
        ),
        ("dcb-readback", "plain", "ens64f0np0", {Nic.PFC: (3,), Nic.DSCP_PRIORITY.of(26): 3}),
        (
            "hccn_tool-qos-readback",
            "npu",
            None,
            {
                Nic.PFC: (4,),
                Nic.PRIORITY_TC: (3, 3, 3, 2, 2, 1, 0, 3),
                Nic.DSCP_TC.of(33): 2,
                Nic.DCQCN: "on",
                Nic.CNP_DSCP: 20,
            },
        ),
        ("hccn_tool-health-transcript", "npu", None, {Nic.HEALTH: "Socket failed"}),
    ],
)
def test_real_samples(samples, verify, ports, tmp_path, file, host, rename, expected):
    text = (samples / "servers" / f"{file}.txt").read_text()
    code, _ = verify(host, a=text.replace(rename or "eth2", "eth2"))
    reading = read_pasted(tmp_path, host, ports[host]).readings[ports[host][0].name]
    assert {key: reading[key] for key in expected} == expected
    assert code == {"mlnx_qos-reference-plan": 0, "hccn_tool-health-transcript": 3}.get(file, 1)


def test_dcb_prints_known_dscps_by_name():
    reading = read_output("", "dscp-prio CS3:4 AF31:3 EF:5 25:6")
    assert [reading[Nic.DSCP_PRIORITY.of(dscp)] for dscp in (24, 26, 46, 25)] == [4, 3, 5, 6]
