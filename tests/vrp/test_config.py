import json
from dataclasses import replace

import pytest

from fabric.errors import UnknownError
from fabric.qos.codec import dump_state, load_state
from fabric.qos.state import Curve, Lane, PfcBinding, Timers, Watchdog
from fabric.site.units import Size, kilobytes
from fabric.vrp.config import read_config

WHOLE = """\
!Software Version V200R019C10SPC800
#
sysname Row 7/leaf-1
#
device board 1 board-type CE8850-64CQ-EI
#
port split dimension interface 100GE1/0/7 to 100GE1/0/8 split-type 4*25GE
#
drop-profile roce
 ecn buffer-size cell low-limit 20 high-limit 900 discard-percentage 10
 color green low-limit 70 high-limit 90 discard-percentage 5
#
dcb pfc
 priority 3 4
 dcb pfc deadlock-detect interval 100
 priority 4 deadlock-detect time 2 deadlock-recovery time 3
 priority 4 turn-off threshold 5
#
dcb pfc storage
 priority 5
#
dcb pfc uplink group up
 adjust original-dscp 24 to priority 4 dscp 32
 group-member interface 100GE1/0/2
#
stack
 #
 stack member 1 priority 200
#
diffserv domain ds1
 ip-dscp-inbound 24 phb af4 green
 8021p-inbound 1 phb be green
#
interface Eth-Trunk3
 trust dscp
#
interface 100GE1/0/1
 description qos drr 7
 eth-trunk 3
 qos drr 0 to 1 4
 qos queue 4 drr weight 65
 qos queue 4 wred roce
 qos queue 4 ecn
 qos lr cir 95000 kbps outbound
 dcb pfc buffer 4 xoff static 1500 cells
 dcb pfc enable storage mode auto
#
low-latency fabric
 undo qos dynamic-ecn-threshold enable
#
ai-service
 #
 ai-ecn
  ai-ecn enable
#
port-group All_Using
 group-member 100GE1/0/1 to 100GE1/0/3
#
return
"""


def read_excerpt(lines):
    return read_config(f"sysname Leaf1\n#\n{lines}\nreturn\n").state


def test_every_kind_of_setting_is_read():
    reading = read_config(WHOLE)
    state, port = reading.state, reading.state.interfaces["100GE1/0/1"]
    assert (state.sysname, reading.model, reading.release) == (
        "Row 7/leaf-1",
        "CE8850-64CQ-EI",
        "V200R019C10SPC800",
    )
    assert state.priorities == {3: Watchdog(), 4: Watchdog(2, 3, 5)}
    assert state.timers == Timers(100)
    assert state.domains["ds1"].lanes[24:26] == (Lane(4), Lane(3))
    assert state.drop_profiles["roce"].ecn == Curve(Size(20, "cells"), Size(900, "cells"), 10)
    assert [(n, q.weight) for n, q in enumerate(port.queues) if q.scheduling == "drr"] == [
        (0, 1),
        (1, 1),
        (4, 65),
    ]
    assert port.queues[4].xoff == Size(1500, "cells")
    assert (port.pfc, list(state.lossless(port))) == (PfcBinding("storage", "auto"), [5])
    assert port.foreign == ("qos lr cir 95000 kbps outbound",)
    assert state.classifier(port).trust == "dscp"
    assert (state.low_latency, state.dynamic_ecn, state.ai_ecn) == (True, False, True)
    assert state.port_groups[state.port_group("all_using")] == ("100GE1/0/1", "100GE1/0/2", "100GE1/0/3")
    assert state.lane_speeds == {"100GE1/0/7": 25, "100GE1/0/8": 25}
    assert state.uplink_groups["up"] == (("100GE1/0/2",), ((24, 4, 32),))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("qos drr 0 to 1 4", "qos drr 4 1 0"),
        lambda text: text.replace(" 8021p-inbound", " ip-dscp-inbound 26 phb af3 green\n 8021p-inbound"),
        lambda text: text.replace(
            "#\nstack", 'header shell information "\nError: keep out\nreturn\n"\nstack'
        ),
    ],
)
def test_spelling_makes_no_difference(saved):
    assert read_config(saved(WHOLE)) == read_config(WHOLE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cut short"),
        (WHOLE.removesuffix("return\n"), "cut short"),
        (WHOLE[WHOLE.index("interface Eth") :], "beginning"),
        (WHOLE + WHOLE, "more than one"),
        ("Error: No permission to run the command.\n", "error message"),
        (WHOLE.replace("low-latency", "Error: The system is busy.\nlow-latency"), "error message"),
    ],
)
def test_a_damaged_configuration_is_unreadable(text, cause):
    with pytest.raises(UnknownError, match=cause):
        read_config(text)


def test_a_state_survives_json():
    state = read_config(WHOLE).state
    assert load_state(json.loads(json.dumps(dump_state(state)))) == state


def sample(samples, name):
    dialect, number = name.split(".")
    return (samples / "vrp" / dialect / f"display_current-configuration.{number}.txt").read_text()


def test_real_v200_configurations(samples):
    stack = read_config(sample(samples, "v200.1"))
    assert (stack.state.sysname, stack.model, stack.state.pfc_ports) == ("AGG1-CE8850", "CE8850-32CQ-EI", [])
    assert stack.state.interfaces["100GE2/0/1:1"].trunk == "Eth-Trunk11"
    assert stack.state.interfaces["Eth-Trunk11"].routed
    assert stack.state.interfaces["100GE1/0/29"].stacking
    assert stack.state.interfaces["100GE2/0/20"].shutdown

    shaped = read_excerpt(sample(samples, "v200.2")).interfaces["10GE1/0/48"]
    assert {n: q.weight for n, q in enumerate(shaped.queues) if q.scheduling == "drr"} == {
        0: 40,
        1: 10,
        3: 40,
        4: 10,
    }
    assert (shaped.domain, len(shaped.foreign), sum(bool(queue.shaper) for queue in shaped.queues)) == (
        "circuit",
        2,
        1,
    )

    marked = read_excerpt(sample(samples, "v200.3")).interfaces["25GE1/0/1"].queues[0]
    assert (marked.drop_profile, marked.ecn) == ("ecn-750k", True)


def test_real_v300_configurations(samples):
    assert read_config(sample(samples, "v300.1")).release == "V300R023C00SPC500"

    lines = "interface 400GE1/0/34\n" + sample(samples, "v300.2") + sample(samples, "v300.3")
    port = read_excerpt(lines).interfaces["400GE1/0/34"]
    assert port.queues[4][2:8] == (
        Size(5, "dynamic"),
        kilobytes(6),
        kilobytes(2048),
        kilobytes(5),
        "roce_ecn",
        True,
    )
    assert (port.queues[5].headroom, port.foreign) == (kilobytes(1024), ("rpfc queue 4 enable",))

    ai = read_config(sample(samples, "v300.4")).state
    assert (list(ai.priorities), ai.ai_queues, ai.dscp_mapping) == ([4], {4: ""}, {1: True})
    assert ai.headroom_pools == {1: kilobytes(4096)}

    two = read_config(sample(samples, "v300.5")).state
    assert (list(two.priorities), two.uplink_groups["myuplink"].adjustments) == (
        [3, 4],
        ((24, 4, 32), (32, 2, 16)),
    )

    static = read_config(sample(samples, "v300.6")).state
    assert static.drop_profiles["dp1"].ecn == Curve(Size(50, "percent"), Size(80, "percent"), 30)

    dcbx = read_config(sample(samples, "v300.7")).state.interfaces["100GE1/0/1"]
    assert (dcbx.pfc.mode, dcbx.foreign) == ("auto", ("dcb compliance intel-oui", "dcb ets enable ets1"))


def test_a_configuration_without_its_indentation_is_unreadable_not_empty():
    with pytest.raises(UnknownError, match="indentation"):
        read_config(WHOLE.replace("\n ", "\n"))


def test_no_break_spaces_from_a_web_page_indent_too():
    assert read_config(WHOLE.replace("\n ", "\n\N{NO-BREAK SPACE}")) == read_config(WHOLE)


def test_a_device_wide_line_that_is_not_understood_survives_json():
    state = read_excerpt("qos burst-mode enhanced slot 1\n")
    assert load_state(json.loads(json.dumps(dump_state(state)))).foreign == (
        "qos burst-mode enhanced slot 1",
    )


def test_keeps_the_lines_that_exclude_lossless_settings_but_no_key():
    state = read_excerpt(
        "qos hpc enhanced\n"
        "interface 100GE1/0/1\n mka cak-mode static ckn 0a cak s3cret\n mac-security-profile up\n"
        " abs-pfc enable far\n mice-elephant-flow enable\n"
        "ai-service\n mice-elephant-flow\n  flex-buffer enable\n"
        "  assign queue 4 adjust mice-flow to queue 5\n"
    )
    assert state.interfaces["100GE1/0/1"].foreign == (
        "mac-security-profile up",
        "abs-pfc enable far",
        "mice-elephant-flow enable",
    )
    assert state.foreign == (
        "qos hpc enhanced",
        "flex-buffer enable",
        "assign queue 4 adjust mice-flow to queue 5",
    )
    assert "s3cret" not in repr(state)


def test_switches_that_differ_only_in_name_and_vlans_share_one_state():
    one, other = (
        read_config(
            f"sysname S{n}\n#\ninterface 100GE1/0/1\n port default vlan {n}\n trust dscp\nreturn\n"
        ).state
        for n in (1, 2)
    )
    assert (one.sysname, other.sysname) == ("S1", "S2")
    assert one.nameless is other.nameless
    renamed = replace(one, sysname="S2")
    assert one != other == renamed and hash(other) == hash(renamed)
    assert replace(one, low_latency=True).nameless.low_latency
