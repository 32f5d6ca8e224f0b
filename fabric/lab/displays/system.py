"""The box, its ports and its neighbours."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from fabric.lab.displays.tables import ports_of, ruled
from fabric.lab.edit import slots
from fabric.lab.ports import is_trunk, physical
from fabric.lab.registry import Commands
from fabric.lab.spec import End
from fabric.lab.timeline import stamp
from fabric.lab.traffic import line_rate

if TYPE_CHECKING:
    from fabric.lab.switch import Switch
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_LEGEND = """\
PHY: Physical
*down: administratively down
^down: standby
(l): loopback
(s): spoofing
(b): BFD down
(e): ETHOAM down
(d): Dampening Suppressed
(p): port alarm down
(dl): DLDP down
"""
_V300_LEGEND = "(c): CFM down\n(sd): STP instance discarding\n(ms): MACsec down\n(ed): error down\n"


def _uptime(seconds: float) -> str:
    minutes = int(seconds // 60)
    parts = {"day": minutes // 1440, "hour": minutes // 60 % 24, "minute": minutes % 60}
    return ", ".join(f"{count} {unit}{'s' * (count > 1)}" for unit, count in parts.items())


@COMMANDS.action("display version")
def version(terminal: Terminal) -> str:
    switch = terminal.switch
    model, uptime = switch.model.name, _uptime(switch.timeline.now() - switch.booted_at)
    family = model.partition("-")[0]
    if switch.model.dialect.v300:
        software, years = f"YunShan OS, Version 1.23.0.1 ({family} {switch.release})", "2021-2023"
    else:
        software, years = f"VRP (R) software, Version 8.191 ({family}EI {switch.release})", "2012-2020"
    return f"""\
Huawei Versatile Routing Platform Software
{software}
Copyright (C) {years} Huawei Technologies Co., Ltd.
HUAWEI {model} uptime is {uptime}

{model}(Master) 1 : uptime is  {uptime}
        StartupTime {datetime.fromtimestamp(switch.booted_at, UTC):%Y/%m/%d   %H:%M:%S}
Memory    Size    : 4096 M bytes
Flash     Size    : 4096 M bytes
{model} version information
1. PCB    Version : LAB    VER A
2. MAB    Version : 1
3. Board  Type    : {model}
"""


@COMMANDS.action("display device")
def device(terminal: Terminal) -> str:
    switch = terminal.switch
    row = "{:<5} {:<6} {:<24} {:<8} {:<5} {:<12} {:<9} {}".format
    rows = []
    for index, slot in enumerate(sorted(slots(switch.running.interfaces))):
        role = ("Master", "Standby", "Slave")[min(index, 2)]
        rows.append(row(slot, "-", switch.model.name, "Present", "On", "Registered", "Normal", role))
        rows.append(row("", "FAN1", "FAN", "Present", "On", "Registered", "Normal", "NA"))
    heading = row("Slot", "Card", "Type", "Online", "Power", "Register", "Alarm", "Primary")
    owner = f"{switch.model.name}'s " if switch.model.dialect.v300 else ""
    return f"{owner}Device status:\n{ruled(91, heading, rows)}"


@COMMANDS.action("display clock")
def clock(terminal: Terminal) -> str:
    now = terminal.switch.timeline.now()
    return f"{stamp(now)}\n{datetime.fromtimestamp(now, UTC):%A}\nTime Zone(DefaultZoneName) : UTC"


@COMMANDS.action("display users")
def users(terminal: Terminal) -> str:
    rows = (
        f"{'+' if other is terminal else ' '} {34 + vty:<3} VTY {vty:<3} 00:00:00  SSH    127.0.0.1"
        f"                 pass           no        Username : {other.user}\n"
        for vty, other in sorted(terminal.switch.terminals.items())
    )
    return "  User-Intf    Delay    Type   Network Address     AuthenStatus    AuthorcmdFlag\n" + "\n".join(
        rows
    )


def _state(switch: Switch, name: str) -> str:
    config = switch.running
    if config.is_shut(name):
        return "*down"
    if is_trunk(name):
        up = any(
            switch.is_up(port) for port, interface in config.interfaces.items() if interface.trunk == name
        )
    else:
        up = switch.is_up(name) or not physical(name)
    return "up" if up else "down"


def _utilisation(switch: Switch, port: str) -> str:
    if port not in switch.meters:
        return "0%"
    return f"{round(100 * switch.meter(port).current.packets / line_rate(switch.speed(port)), 2):g}%"


@COMMANDS.action("display interface brief")
def interface_brief(terminal: Terminal) -> str:
    switch, lab = terminal.switch, terminal.switch.lab
    row = "{:<26} {:<8} {:<8} {:>6} {:>6} {:>10} {:>10}".format
    rows = [row("Interface", "PHY", "Protocol", "InUti", "OutUti", "inErrors", "outErrors")]
    for name in switch.running.interfaces:
        state, port, peer = _state(switch, name), physical(name), lab.peers.get(End(switch.name, name))
        label = (
            f"{name}({switch.speed(name)}GE)" if port and switch.speed(name) != port.gbps else name.split()[0]
        )
        protocol = "up(s)" if name.startswith(("NULL", "LoopBack")) else state.lstrip("*")
        # A server has no counters of its own, and sends as much as it gets.
        sender = (
            (lab.switches[peer.device], peer.port) if peer and peer.device in lab.switches else (switch, name)
        )
        errors = (
            int(switch.meters[name].read(switch.timeline.now()).in_errors) if name in switch.meters else 0
        )
        rows.append(row(label, state, protocol, _utilisation(*sender), _utilisation(switch, name), errors, 0))
    legend = _LEGEND + _V300_LEGEND * switch.model.dialect.v300
    return f"{legend}InUti/OutUti: input utility rate/output utility rate\n" + "\n".join(rows)


def _speaks_lldp(switch: Switch) -> bool:
    return switch.running.has_line("lldp enable")


@COMMANDS.action("display lldp neighbor brief")
def lldp(terminal: Terminal) -> str:
    switch, lab = terminal.switch, terminal.switch.lab
    rows = ["Local Interface         Exptime(s) Neighbor Interface      Neighbor Device", "-" * 79]
    for port in ports_of(switch) if _speaks_lldp(switch) else ():
        peer = lab.peers.get(End(switch.name, port))
        other = lab.switches.get(peer.device) if peer else None
        if peer and switch.is_up(port) and (other is None or _speaks_lldp(other)):
            rows.append(
                f"{port:<23} {110:>9}  {peer.port:<23} {other.running.sysname if other else peer.device}"
            )
    return "\n".join(rows)
