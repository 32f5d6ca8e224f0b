"""Ports in detail, their modules, and the log of their links. Every module is optical."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING
from zlib import crc32

from fabric.lab.displays.tables import ports_of
from fabric.lab.history import LinkEvent
from fabric.lab.registry import Commands
from fabric.lab.spec import End
from fabric.lab.timeline import stamp
from fabric.lab.traffic import PACKET_BYTES, Load, line_rate

if TYPE_CHECKING:
    from fabric.lab.switch import Switch
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_RULE = "-" * 67
_CNP_BYTES = 78
_NO_LIGHT = -40.0
_IDLE = (Load(), Load())


def _counts(switch: Switch, port: str) -> tuple[Load, Load]:
    meter = switch.meters.get(port)
    return (meter.read(switch.timeline.now()), meter.current) if meter else _IDLE


def _octets(load: Load) -> int:
    return int(load.packets) * PACKET_BYTES + int(load.cnps) * _CNP_BYTES


def _moved(switch: Switch, port: str, up: bool) -> str:
    time = switch.history.moved.get((port, up), switch.booted_at if up and switch.is_up(port) else None)
    return "-" if time is None else stamp(time)


def _port(switch: Switch, port: str, index: int, now: str) -> str:
    interface, up, gbps = switch.running.interfaces[port], switch.is_up(port), switch.speed(port)
    state = "Administratively DOWN" if switch.running.is_shut(port) else "UP" if up else "DOWN"
    peer = switch.lab.peers.get(End(switch.name, port))
    sent, sending = _counts(switch, port)
    # A server has no counters of its own, and sends as much as it gets.
    far = switch.lab.switches.get(peer.device) if peer else None
    got, getting = _counts(far, peer.port) if far and peer else (sent, sending)
    frame = (interface.line("jumboframe enable ") or "jumboframe enable 9216").split()[2]
    mode = (interface.line("fec mode ") or f"fec mode {'rs' if gbps >= 25 else 'none'}").split()[2]
    fec = {"rs": "RS-FEC", "base-r": "BASE-FEC"}.get(mode, "NONE") if up else "-"
    kind = (
        f"Route Port,The Maximum Transmit Unit is {(interface.line('mtu ') or 'mtu 1500').split()[1]},"
        if interface.routed
        else "Switch Port, PVID :    1, TPID : 8100(Hex), "
    )
    packets_in, packets_out, errors = (
        int(got.packets + got.cnps),
        int(sent.packets + sent.cnps),
        int(sent.in_errors),
    )
    return f"""\
{port} current state : {state} (ifindex: {index})
Line protocol current state : {"UP" if up else "DOWN"}
Description:{(interface.line("description ") or "").removeprefix("description")}
{kind}The Maximum Frame Length is {frame}
Internet protocol processing : disabled
IP Sending Frames' Format is PKTFMT_ETHNT_2, Hardware address is 0000-5e00-5301
Port Mode:     COMMON FIBER,     Port Split/Aggregate:               -
Speed: {gbps * 1000 if up else "AUTO":>20},     Loopback:                        NONE
Duplex:                FULL,     Negotiation:                        -
Input Flow-control: DISABLE,     Output Flow-control:          DISABLE
Mdi:                      -,     Fec: {fec:>32}
Last physical up time   : {_moved(switch, port, True)}
Last physical down time : {_moved(switch, port, False)}
Current system time: {now}
Statistics last cleared:never
    Last 300 seconds input rate: {8 * _octets(getting)} bits/sec, {int(getting.packets)} packets/sec
    Last 300 seconds output rate: {8 * _octets(sending)} bits/sec, {int(sending.packets)} packets/sec
    Input peak rate 0 bits/sec, Record time: -
    Output peak rate 0 bits/sec, Record time: -
    Input : {_octets(got):>18} bytes, {packets_in:>18} packets
    Output: {_octets(sent):>18} bytes, {packets_out:>18} packets
    Input:
      Unicast: {packets_in:>22},   Multicast:                       0
      Broadcast:                    0,   Jumbo:                           0
      Discard:                      0,   Frames:                         --
      Pause: {int(sent.received):>24},   Ignoreds:                        0

      Total Error: {errors:>18}
      CRC: {errors:>26},   Giants:                          0
      Jabbers:                     --,   Fragments:                       0
      Runts:                        0,   DropEvents:                      0
      Alignments:                   0,   Symbols:                         0

    Output:
      Unicast: {packets_out:>22},   Multicast:                       0
      Broadcast:                    0,   Jumbo:                           0
      Discard: {int(sent.drops):>22},   Buffers Purged:                  0
      Pause: {int(sent.sent):>24}

    Input bandwidth utilization threshold : 90.00%
    Output bandwidth utilization threshold: 90.00%
    Last 300 seconds input utility rate: {getting.packets / line_rate(gbps):>6.2%}
    Last 300 seconds output utility rate: {sending.packets / line_rate(gbps):>5.2%}
"""


@COMMANDS.action("display interface [port:port]")
def interface(terminal: Terminal, port: str | None = None) -> str:
    """Physical ports only."""
    switch = terminal.switch
    now, asked = stamp(switch.timeline.now()), set(ports_of(switch, port))
    numbered = enumerate(switch.running.interfaces, 1)
    return "\n".join(_port(switch, name, index, now) for index, name in numbered if name in asked)


def _lanes(values: list[float]) -> str:
    if len(values) == 1:
        return f"{values[0]:.2f}"
    pairs = (f"{values[lane]:.2f}|{values[lane + 1]:.2f}" for lane in range(0, len(values), 2))
    lines = (f"{pair:<13}(Lane{2 * row}|Lane{2 * row + 1})" for row, pair in enumerate(pairs))
    return f"\n{'':42}".join(lines)


@lru_cache(maxsize=1024)
def _readings(batch: int, lanes: int, lit: bool, dim: tuple[int, float] | None) -> str:
    """Modules of a batch read alike; their lanes differ by up to 1.5 dB."""
    sent = [1 + crc32(b"%d %d" % (batch, lane)) % 100 / 100 for lane in range(lanes)]
    got = [-1.5 + crc32(b"%d %d" % (lane, batch)) % 150 / 100 if lit else _NO_LIGHT for lane in range(lanes)]
    if dim and lit:
        got[dim[0] % lanes] -= dim[1]
    return f"""\
   Temperature (Celsius)                 :{35 + batch % 12:.2f}
   Voltage (V)                           :3.30
   Bias Current (mA)                     :{_lanes([7.0] * lanes)}
   Bias High Threshold (mA)              :12.00
   Bias Low Threshold (mA)               :2.00
   Current RX Power (dBm)                :{_lanes(got)}
   Default RX Power High Threshold (dBm) :4.00
   Default RX Power Low Threshold (dBm)  :-10.00
   Current TX Power (dBm)                :{_lanes(sent)}
   Default TX Power High Threshold (dBm) :4.00
   Default TX Power Low Threshold (dBm)  :-8.00"""


def _module(switch: Switch, port: str) -> str:
    serial, gbps = crc32(f"{switch.name} {port}".encode()), switch.speed(port)
    lanes = 8 if gbps >= 400 else 4 if gbps >= 40 else 1
    warnings = f" Warning information:\n{_RULE}\n" * switch.model.dialect.v300
    return f"""\
 {port} transceiver information:
{_RULE}
 Common information:
   Transceiver Type                      :{gbps}GBASE_SR{lanes if lanes > 1 else ""}
   Connector Type                        :{"MPO" if lanes > 1 else "LC"}
   Wavelength (nm)                       :850
   Transfer Distance (m)                 :100(50um/125um OM4)
   Digital Diagnostic Monitoring         :YES
   Vendor Name                           :LAB
   Vendor Part Number                    :LAB
{_RULE}
 Manufacture information:
   Manu. Serial Number                   :LAB{serial:010}
   Manufacturing Date                    :2024-1-1
   Vendor Name                           :LAB
{_RULE}
 Alarm information:
{_RULE}
{warnings} Diagnostic information:
{_readings(serial % 251, lanes, switch.is_up(port), switch.history.dim.get(port))}
{_RULE}
"""


@COMMANDS.action("display interface [port:port] transceiver verbose")
def transceivers(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    return "\n".join(_module(switch, name) for name in ports_of(switch, port) if name in switch.plugged)


def _status(event: LinkEvent) -> str:
    state = "UP" if event.up else "DOWN"
    reason = "The interface is shut down" if event.shut else f"Interface physical link is {state.lower()}"
    return (
        f"The interface status changes. (ifName={event.port}, AdminStatus={'DOWN' if event.shut else 'UP'}, "
        f"OperStatus={state}, Reason={reason}, mainIfname={event.port})"
    )


@COMMANDS.action("display logbuffer")
def logbuffer(terminal: Terminal) -> str:
    switch = terminal.switch
    lines = (
        f"{datetime.fromtimestamp(event.time, UTC):%b %d %Y %H:%M:%S} {switch.running.sysname} %%01IFNET/2/"
        f"linkDown_{'clear' if event.up else 'active'}(l):CID=0x807a0404-alarmID=0x08520003;{_status(event)}"
        for event in reversed(switch.history.log)
    )
    return f"""\
Logging buffer configuration and contents : enabled
Allowed max buffer size : 10240
Actual buffer size : {switch.history.log.maxlen}
Channel number : 4 , Channel name : logbuffer
Dropped messages : 0
Overwritten messages : 0
Current messages : {len(switch.history.log)}

""" + "\n".join(lines)


@COMMANDS.action("display alarm active verbose")
def alarms(terminal: Terminal) -> str:
    latest = {event.port: (number, event) for number, event in enumerate(terminal.switch.history.log, 1)}
    return "\n".join(
        f"""\
Sequence    : {number}
AlarmId     : 0x8520003             AlarmName : linkDown
AlarmType   : processing_error      Severity  : Major            State : active
StartTime   : {stamp(event.time)}
Description : {_status(event)}
"""
        for number, event in sorted(latest.values(), reverse=True)
        if not event.up
    )
