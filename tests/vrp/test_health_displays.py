"""Ports in detail, modules, logs, alarms and the clock."""

import pytest

from fabric.errors import UnknownError
from fabric.vrp import commands as show
from fabric.vrp.parse import parse

PORT = """\
100GE1/0/7 current state : ERROR DOWN(crc-statistics) (ifindex: 9)
Line protocol current state : DOWN
Description: was CRC: 99, and 100GE1/0/8 current state : UP
Fec: RS-FEC,   Speed: 100000
Last physical down time : 03-04-2025 01:02:03+02:00 DST
Last physical up time   : -
    Input:
      Giants: --,  Discard: 1
      CRC: 12,
    Output:
      Discard: 7
"""
MODULE = """\
 100GE1/0/7 transceiver information:
   Current TX Power (dBm)  :-
   Current RX Power (dBm)  :-11.25|-40.00(Lane0|Lane1)
                            -1.00|0.50 (Lane2|Lane3)
   Default RX Power Low Threshold (dBm)  :-9.00
"""
LOGGED = " sw %%01QOS/4/hwXQoSPfcDeadLockAlarm_active(l):CID=0x1;Deadlock. (Port=400GE1/0/2:3, Queue=4)"


def holds(row, **values):
    return {name: row[name] for name in values} == values


def test_a_port_is_read_by_its_labels_and_never_from_its_description():
    (row,) = parse(show.PORT_DETAILS, PORT)
    assert holds(row, port="100GE1/0/7", state="ERROR DOWN(crc-statistics)", gbps=100, fec="RS-FEC", crc=12)
    assert holds(row, giants=None, out_discards=7, last_up=None, last_down="2025-03-04T01:02:03+02:00")


def test_lanes_continue_on_lines_without_a_label():
    (row,) = parse("display interface 100GE 1/0/7 transceiver verbose", MODULE)
    assert holds(row, rx_dbm=[-11.25, -40, -1, 0.5], tx_dbm=None, rx_low=-9, rx_high=None, serial=None)


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("Mar  4 2025 01:02:03.456+08:00 DST", "2025-03-04T01:02:03+08:00"),
        ("2025-03-04T01:02:03", "2025-03-04T01:02:03"),
        ("Mar  4 01:02:03", None),
        ("0.123456", None),
    ],
)
def test_a_log_has_a_time_only_if_it_prints_a_whole_one(stamp, time):
    (row,) = parse(show.LOG, stamp + LOGGED[:-15] + "\n" + LOGGED[-15:])
    assert holds(row, time=time, name="hwXQoSPfcDeadLockAlarm_active", severity=4, port="400GE1/0/2:3")


@pytest.mark.parametrize(
    ("command", "text"),
    [
        (show.PORT_DETAILS, PORT.replace("12,", "1x,")),
        (show.PORT_DETAILS, PORT.replace("03-04", "33-04")),
        (show.TRANSCEIVERS, MODULE.replace("-9.00", "nan")),
        (show.ALARMS, "Sequence : 1\nAlarmName : linkDown\n"),
        *(
            (each, "other text\n")
            for each in (show.PORT_DETAILS, show.TRANSCEIVERS, show.ALARMS, show.LOG, show.CLOCK)
        ),
    ],
)
def test_garbled_text_is_unknown(command, text):
    with pytest.raises(UnknownError):
        parse(command, text)


UNCERTIFIED = ["Non-Huawei-certified transceiver"]
INDEX = {
    "v300/display_interface.1": [
        {
            "port": "10GE1/0/1",
            "state": "UP",
            "routed": False,
            "frame": 9216,
            "gbps": 10,
            "out_flow_control": True,
        }
        | {"last_up": "2022-03-28T10:44:55", "last_down": "2022-03-28T10:43:49", "in_bytes": 207592}
        | {
            "in_packets": 616,
            "out_bytes": 1325324,
            "out_packets": 9268,
            "crc": 0,
            "frames": None,
            "jabbers": None,
        }
    ],
    "v300/display_interface.2": 2
    * [
        {
            "port": "100GE1/0/1",
            "state": "DOWN",
            "routed": True,
            "mtu": 1500,
            "frame": 9216,
            "gbps": None,
            "last_up": None,
        }
    ],
    "v300/display_interface.3": [{"port": "Eth-Trunk11", "state": "DOWN", "crc": None}],
    "v200/display_interface.1": [
        {"state": "DOWN", "in_errors": 4252, "crc": 0, "in_discards": 45, "out_discards": 402, "fec": None},
        {"port": "10GE1/0/2", "in_errors": 0, "in_bytes": 0, "out_discards": 0},
        {"port": "Eth-Trunk0", "in_bytes": 245},
    ],
    "v200/display_interface.2": [
        {"port": None, "in_pauses": 0, "out_pauses": 18913700, "in_unicast": 11657620879, "in_errors": 0}
    ],
    "v200/display_interface.3": [{"port": "10GE1/0/1", "state": "ERROR DOWN(link-flap)", "crc": None}],
    "v300/display_interface_transceiver_verbose.1": [
        {"rx_dbm": [-3.07], "rx_low": -12.7, "rx_high": 2.5, "tx_dbm": [-2.64], "tx_low": -9.3, "tx_high": 1}
        | {"alarms": UNCERTIFIED, "serial": "SN0000000001"}
    ],
    "v300/display_interface_transceiver_verbose.2": [
        {"port": "400GE1/0/25", "tx_dbm": [7.98, 5.49, 5.47, 5.42, 5.03, 5.47, 5.42, 5.48], "tx_high": 7},
        {"port": "400GE1/0/27", "rx_low": -10, "rx_high": 7},
        {"port": "400GE1/0/29", "tx_low": -9.5},
    ],
    "v300/display_interface_transceiver_brief.1": [
        {"rx_low": None},
        {"port": "10GE1/0/3", "rx_dbm": [1.17, -0.91, 0.88, 0.9]},
    ],
    "v200/display_interface_transceiver_verbose.1": [
        {"port": "25GE1/1/6", "rx_dbm": [-12.49], "rx_low": -16, "rx_high": 0, "tx_dbm": [0.85], "alarms": []}
    ],
    "v300/display_alarm_active_verbose.1": [
        {"name": "linkDown", "severity": "Major", "port": f"Ethernet1/0/{number}"} for number in (2, 1)
    ],
    "v300/display_alarm_history_verbose.1": [
        {"cleared": f"2012-12-27T13:30:0{second}+08:00"} for second in (8, 0)
    ],
    "v300/display_logbuffer.1": [{"time": "2020-12-19T18:11:33", "name": "SUPPRESS_LOGINFO", "severity": 4}],
    "v200/terminal_monitor.1": [
        {"time": "2024-11-26T14:05:54", "name": "linkDown_active", "port": "GE1/0/1"}
    ],
    "v300/display_clock.1": [{"time": "2020-02-02T17:02:34+08:00"}],
    "v200/display_clock.1": [{"time": "2024-11-26T15:20:21"}],
}


@pytest.mark.parametrize("name", INDEX)
def test_real_output(name, samples):
    command = name[5:-2].replace("_", " ").replace("terminal monitor", show.LOG)
    rows = parse(command, (samples / "vrp-health" / f"{name}.txt").read_text())
    found = [{key: row[key] for key in values} for row, values in zip(rows, INDEX[name], strict=True)]
    assert found == INDEX[name]
