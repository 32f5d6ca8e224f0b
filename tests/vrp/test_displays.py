import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from fabric.errors import UnknownError
from fabric.vrp import displays
from fabric.vrp.parse import parse
from fabric.vrp.terminal_text import clean

PFC = """\
--------------------------------------------------------------------
Interface   Queue   Received(Frames)   ReceivedRate(pps)  DeadlockNum
                 Transmitted(Frames) TransmittedRate(pps) RecoveryNum
--------------------------------------------------------------------
100GE1/0/1      3   18446744073709551615      2980    7
                                      11         -    6
                4                     21        22   23
                                      24        25   26
400GE2/1/10:3   4                      1         2    3
                                       4         5    6
--------------------------------------------------------------------
"""
PFC_ROWS = [
    ("100GE1/0/1", 3, 2**64 - 1, 2980, 7, 11, None, 6),
    ("100GE1/0/1", 4, 21, 22, 23, 24, 25, 26),
    ("400GE2/1/10:3", 4, 1, 2, 3, 4, 5, 6),
]
V200_AI_ECN = """\
*: Indicates the queue where AI ECN takes effect.
AI-ECN State: enabled
Interface Queue Low-Threshold High-Threshold Probability
 (Byte) (Byte) (%)
25GE1/0/2 3 0 0 0
  *4 100 900 15
"""
V300_AI_ECN = """\
Interface Queue Low-Threshold High-Threshold Probability Mode Active model Actived time
100GE1/0/2 3 100 900 5 NN AI_ECN_HPC 2024-05-06 07:08:09
           4 - - - - - -
"""
QUEUES = """\
 Queue CIR/PIR Passed Pass Rate Dropped Drop Rate Drop Time
 (% or kbps) (Packets/Bytes) (pps/bps) (Packets/Bytes) (pps/bps)
 4 0 10 1 3 0 2024-05-06
 100000000 40960 - 12288 0 07:08:09
"""
LLDP = """\
Local Interface Exptime(s) Neighbor Interface Neighbor Device
100GE1/0/1 101 100ge1/0/7 Spine 1
100GE1/0/2 102 0c42-a1b2-c3d4
"""
VERSION = "VRP (R) software, Version 8.191 (CE8861EI V200R019C10SPC800)\nHUAWEI CE8861-4C-EI uptime is {}\n"


def size(value, unit):
    return {"value": value, "unit": unit}


def values(rows):
    return [tuple(row.values()) for row in rows]


@pytest.mark.parametrize(
    ("command", "text", "rows"),
    [
        ("display dcb pfc", PFC, PFC_ROWS),
        ("Display  DCB pfc interface 100ge 1/0/1", PFC, PFC_ROWS),
        (
            "display dcb pfc buffer",
            "Interface Queue Xon Xoff\n25GE1/0/1 3 1(M) 2(M)\n 4 4(D) 5(D)\n",
            [
                ("25GE1/0/1", 3, size(1, "mbytes"), size(2, "mbytes")),
                ("25GE1/0/1", 4, size(4, "dynamic"), size(5, "dynamic")),
            ],
        ),
        (
            "display ai-ecn calculated state",
            V200_AI_ECN,
            [("25GE1/0/2", 3, False, 0, 0, 0), ("25GE1/0/2", 4, True, 100, 900, 15)],
        ),
        (
            "display ai-ecn calculated state",
            V200_AI_ECN.replace("enabled", "disabled"),
            [("25GE1/0/2", 3, False, 0, 0, 0), ("25GE1/0/2", 4, False, 100, 900, 15)],
        ),
        (
            "display ai-ecn calculated state",
            V300_AI_ECN,
            [("100GE1/0/2", 3, True, 100, 900, 5), ("100GE1/0/2", 4, True, None, None, None)],
        ),
        (
            "display lldp neighbor brief",
            LLDP,
            [("100GE1/0/1", "Spine 1", "100GE1/0/7"), ("100GE1/0/2", "", "0c42-a1b2-c3d4")],
        ),
        (
            "display qos queue statistics interface 100ge 1/0/3",
            QUEUES,
            [("100GE1/0/3", 4, 10, 40960, 3, None)],
        ),
        (
            "display qos queue statistics slot 1",
            "".join(f" Queue statistics info: interface 25GE1/0/{port}\n{QUEUES}" for port in (1, 2)),
            [(f"25GE1/0/{port}", 4, 10, 40960, 3, None) for port in (1, 2)],
        ),
        (
            "display version",
            VERSION.format("1 week, 2 days, 1 hour, 5 minutes"),
            [("CE8861-4C-EI", "V200R019C10SPC800", 9 * 86400 + 3900)],
        ),
        (
            "display configuration commit list",
            "No. CommitId Label User TimeStamp\n1 1000000007 - ops 2024-05-06 07:08:09+08:00\n",
            [(1000000007, None, "2024-05-06 07:08:09")],
        ),
    ],
)
def test_rows(command, text, rows):
    assert values(parse(command, text)) == rows


def test_columns_do_not_matter():
    chance = random.Random(1)
    for _ in range(20):
        lines = (
            "".join(chance.choice([" ", "\t", "     "]) + token for token in line.split())
            + " " * chance.randrange(3)
            for line in PFC.splitlines()
        )
        assert list(displays.pfc("\r\n".join(lines))) == PFC_ROWS


@pytest.mark.parametrize(
    "debris",
    [
        "  ---- More ----\x1b[16D                \x1b[16D",
        "  ---- More ----\x1b[42D" + " " * 42 + "\x1b[42D",
        "  ---- More ----[16D                [16D",
        "  ---- More ----                ",
        "  ---- More ----\r\n",
    ],
)
def test_a_pager_leaves_the_indent_as_it_was(debris):
    assert clean(f"interface 25GE1/0/1\r\n{debris} trust dscp\r\n") == "interface 25GE1/0/1\n trust dscp\n"


def test_escapes_and_a_wrapped_echo_are_removed():
    assert clean("\x1b[1;31mdisp \x1b[1Dlay\x1b]0;title\x07 vx\x08er\x00\x9b") == "display ver"


def test_prompts_times_and_log_lines_are_not_rows():
    log = "Jan 23 2020 06:09:58+00:00 Leaf1 %%01RM/4/ROUTERID_CHANGE(l)[1]:The router ID is 0.0.0.0.\n"
    text = f"<Leaf1>display dcb pfc\n2024-05-06 07:08:09.123 +08:00\n{PFC}{log}<Leaf1>"
    assert list(displays.pfc(text)) == PFC_ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("    ^\nError: Unrecognized command found at '^' position.\n", "Unrecognized command"),
        (PFC + "Error[1]: The system is busy.\n", "busy"),
        (PFC.replace(" 22 ", " many "), "many"),
        (PFC.replace("24        25", "25"), "not understood"),
        (PFC.replace(" 4                     21", " 9 21"), "queue 9"),
        (PFC.replace("18446744073709551615", "9" * 400), "not understood"),
        (PFC[: PFC.rindex("   4         5")], "lacks one of its two lines"),
        (PFC.replace("100GE1/0/1", ""), "names no port"),
        (PFC.replace("DeadlockNum", "Other"), "not understood"),
        (PFC[PFC.index("100GE") :], "no heading"),
        (LLDP, "not understood"),
        (__file__, "not understood"),
    ],
)
def test_what_is_not_understood_is_unknown(text, cause):
    with pytest.raises(UnknownError, match=cause):
        displays.pfc(text)


def test_a_line_that_is_quoted_holds_no_secret():
    with pytest.raises(UnknownError) as caught:
        displays.pfc(" local-user a password cipher S3CRET\n")
    assert "S3CRET" not in str(caught.value)


def test_threads_get_their_own_rows():
    def read(number):
        name = "n" * number
        return displays.neighbors(LLDP.replace("Spine 1", name))[0].neighbor == name

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(read, range(1, 200)))


def test_parse_command(cli, tmp_path):
    saved = tmp_path / "pfc.txt"
    saved.write_text(PFC, encoding="utf-16")
    result = cli("parse", "display dcb pfc", saved)
    assert (result.code, result.json["version"]) == (0, 1)
    assert result.json["rows"][1] == {
        "port": "100GE1/0/1",
        "queue": 4,
        "received": 21,
        "received_rate": 22,
        "deadlocks": 23,
        "transmitted": 24,
        "transmitted_rate": 25,
        "recoveries": 26,
    }
    assert cli("parse", "dis dcb pfc", saved).code == 2
    assert cli("parse", "display dcb pfc", tmp_path / "absent").code == 2
    wrong = cli("parse", "display dcb pfc buffer", saved)
    assert (wrong.code, wrong.out) == (3, "")
    assert "pfc.txt" in wrong.err


PORT = "100GE1/0/1"
V300_B_SIZES = (size(6, "kbytes"), size(5, "dynamic"), size(40, "kbytes"))
REAL = {  # a sample's number of rows, and one of them
    "v200/display_dcb_pfc.1": (1, (PORT, 4, 0, 0, 0, 0, 0, 0)),
    "v300/display_dcb_pfc.1": (1, (PORT, 5, 0, 0, 0, 0, 0, 0)),
    "v200/display_dcb_pfc_buffer.1": (
        1,
        (PORT, 4, *(size(cells, "cells") for cells in (10, 100, 20)), size(5, "dynamic"), size(250, "cells")),
    ),
    "v300/display_dcb_pfc_buffer.1": (1, (PORT, 3, size(3, "kbytes"), size(4, "kbytes"))),
    "v300/display_dcb_pfc_buffer.2": (1, (PORT, 3, size(1600, "bytes"), size(640, "bytes"), *V300_B_SIZES)),
    "v300/display_dcb_pfc_buffer.3": (1, (PORT, 3, size(1632, "bytes"), size(192, "bytes"), *V300_B_SIZES)),
    "v200/display_ai-ecn_calculated_state.1": (8, (PORT, 4, True, 4896, 18874080, 40)),
    "v300/display_ai-ecn_calculated_state.1": (2, (PORT, 4, True, 204800, 614400, 5)),
    "v300/display_ai-ecn_calculated_state.2": (2, ("100GE1/0/2", 4, True, 204800, 614400, 5)),
    "v200/display_lldp_neighbor_brief.1": (4, (PORT, "leaf-s21", "100GE1/0/3")),
    "v200/display_lldp_neighbor_brief.2": (4, ("100GE1/0/55", "spine-g1", "100GE1/0/4")),
    "v200/display_lldp_neighbor_brief.3": (2, ("10GE4/0/1", "HUAWEI2", "10GE4/0/26")),
    "v200/display_lldp_neighbor_brief.4": (2, (PORT, "spine1.pod1.stg", PORT)),
    "v300/display_lldp_neighbor_brief.1": (4, ("100GE1/0/2", "HUAWEI", "10GE1/0/2")),
    "v300/display_lldp_neighbor_brief.2": (0, None),
    "v200/display_interface_brief.1": (6, ("40GE3/0/2", "up", None, 0.01, 0.01, 0, 0)),
    "v300/display_interface_brief.1": (4, (PORT, "*down", None, 0, 0, 0, 0)),
    "v300/display_interface_brief.2": (2, ("400GE1/1/1:2", "up", 200, 0.01, 0.01, 0, 0)),
    "v200/display_version.1": (1, ("CE8850-64CQ-EI", "V200R000C00SPC000", 278393460)),
    "v200/display_version.2": (1, ("CE6850-48S6Q-HI", "V100R005C10SPC200", 43200)),
    "v300/display_version.1": (1, ("CE6866-48S8CQ-P", "V300R023C00", 19920)),
    "v300/display_version.2": (1, ("CE6866-48S8CQ-P", "V300R023C00", 19920)),
    "v300/display_version.3": (1, ("CE6881H-48S6CQ", "V300R023C00SPC500", 788820)),
    "v300/display_configuration_commit_list.1": (1, (1000052271, "ROLLBACK", "2020-11-26 10:53:13")),
    "v300/display_configuration_commit_list.2": (3, (1000000112, "SNMP", "2012-06-30 15:16:56")),
    "v300/display_dcb_pfc_deadlock_trigger_status.1": (4, (PORT, 4, "TurnOff", 100, "TurnOff")),
    "v300/display_qos_queue_statistics.1": (8, ("10GE1/0/1", 6, 1330, 195356, 0, 152)),
    "v300/display_qos_queue_statistics.2": (8, (PORT, 4, 11511125, 112653485, 0, 15352321)),
    "v300/display_qos_ecn_statistics.1": (1, ("10GE1/0/1", 0)),
    "v300/display_qos_ecn_threshold.1": (8, (PORT, 0, 2048, 2048, 100, False)),
    "v300/display_qos_ecn_threshold.2": (6, ("100GE1/0/2", 3, 3584, 5734, 30, False)),
    "v300/display_qos_buffer_ingress-statistics.1": (1, (None, 89)),
    "v300/display_qos_buffer_ingress-statistics.2": (1, (PORT, 78600000)),
}


@pytest.mark.parametrize("name", REAL)
def test_real_output(cli, samples, name):
    command = name[5:-2].replace("_", " ") + (f" interface {PORT}" if "queue" in name else "")
    rows = values(cli("parse", command, samples / "vrp" / f"{name}.txt").json["rows"])
    count, row = REAL[name]
    assert len(rows) == count
    assert not count or row in rows


@pytest.mark.parametrize("rate", ["100G", "100GE"])
@pytest.mark.parametrize("protocol", ["", "down", "up(s)"])
def test_a_rate_without_its_e_and_a_blank_protocol(rate, protocol):
    heading = "Interface PHY Protocol InUti OutUti inErrors outErrors\n"
    text = f"{heading}400GE1/0/7({rate}) up {protocol} 2% 3% 4 5\n"
    assert parse("display interface brief", text) == [
        {
            "port": "400GE1/0/7",
            "state": "up",
            "gbps": 100,
            "in_percent": 2,
            "out_percent": 3,
            "in_errors": 4,
            "out_errors": 5,
        }
    ]


def test_the_dcbx_status_of_a_port():
    heading = "M:Manual; A:Auto\nInterface PFC Name PFC Status ETS Name ETS Status App-Profile\n"
    rows = parse("display dcb interface 25ge 1/0/3", f"{heading}25GE1/0/3 roce FAILED(A) - - -\n")
    assert rows == [{"port": "25GE1/0/3", "profile": "roce", "status": "FAILED(A)"}]
