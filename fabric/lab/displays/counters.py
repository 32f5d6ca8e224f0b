"""Counters. A port's traffic shows in its lowest lossless queue."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from fabric.lab.displays.tables import lossless_rows, ports_of, ruled
from fabric.lab.edit import slots
from fabric.lab.registry import Commands
from fabric.lab.servers.answers import answers
from fabric.lab.timeline import stamp
from fabric.lab.traffic import PACKET_BYTES, Load

if TYPE_CHECKING:
    from fabric.lab.switch import Switch
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_PORT = "[interface port:port]"
_IDLE = (Load(), Load())
_CNP_BYTES = 78
_PFC_HEADING = """\
Interface         Queue         Received(Frames)        ReceivedRate(pps)     DeadlockNum
                             Transmitted(Frames)     TransmittedRate(pps)     RecoveryNum"""
_QUEUE_RULE = " " + "-" * 94
_QUEUE_HEADING = """\
 Queue   CIR/PIR              Passed     Pass Rate             Dropped     Drop Rate  Drop Time
     (% or kbps)     (Packets/Bytes)     (pps/bps)     (Packets/Bytes)     (pps/bps)"""
_INGRESS_HEADING = """\
Interface                   Dropped        Drop Rate   Drop Time
                     (Packets/Bytes)        (pps/bps)"""


def _sample(switch: Switch, port: str) -> tuple[Load, Load]:
    """Totals and rates, in whole numbers."""
    if port not in switch.meters:
        return _IDLE
    meter = switch.meters[port]
    return Load(*map(int, meter.read(switch.timeline.now()))), Load(*map(round, meter.current))


def _busy_queue(switch: Switch, port: str) -> int:
    return next(iter(switch.running.lossless(port)), 0)


@COMMANDS.action(f"display dcb pfc {_PORT}", only="pfc")
def pfc(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    row = "{:<17}{:>7}{:>24}{:>25}{:>16}".format
    rows = []
    for name, label, queue in lossless_rows(switch, port):
        total, rate = _sample(switch, name) if label else _IDLE
        rows.append(row(label, queue, total.received, rate.received, total.deadlocks))
        rows.append(row("", "", total.sent, rate.sent, total.recoveries))
    return ruled(89, _PFC_HEADING, rows)


@COMMANDS.action(f"reset dcb pfc {_PORT}", views=("user",), only="pfc", level=2)
def reset_pfc(terminal: Terminal, port: str | None = None) -> None:
    switch = terminal.switch
    for meter in map(switch.meter, ports_of(switch, port)):
        meter.settle(switch.timeline.now())
        meter.totals = meter.totals._replace(received=0, sent=0, deadlocks=0, recoveries=0)


def _drop_time(switch: Switch, port: str, total: float, rate: float) -> tuple[str, str]:
    if not total:
        return "-", ""
    last = switch.timeline.now() if rate else switch.history.dropped.get(port, switch.booted_at)
    date, _, time = stamp(last).partition(" ")
    return date, time


@lru_cache(maxsize=256)  # most queues are idle
def _queue_lines(queue: int, pir: int, total: Load, rate: Load, size: int, dropped: tuple[str, str]) -> str:
    row = "{:>6} {:>9} {:>19} {:>13} {:>19} {:>13} {:>10}".format
    packets = row(queue, 0, total.packets, rate.packets, total.drops, rate.drops, dropped[0])
    sizes = (total.packets * size, rate.packets * size * 8, total.drops * size, rate.drops * size * 8)
    return "\n".join((packets, row("", pir, *sizes, dropped[1]), _QUEUE_RULE))


def _queue_rows(switch: Switch, port: str) -> Iterator[str]:
    total, rate = _sample(switch, port)
    cnps = Load(packets=total.cnps), Load(packets=rate.cnps), _CNP_BYTES
    loads = {switch.options.cnp_queue: cnps, _busy_queue(switch, port): (total, rate, PACKET_BYTES)}
    for queue, (packets, pace) in answers(switch, port).items():
        total, rate, size = loads.get(queue) or (*_IDLE, PACKET_BYTES)
        total, rate = (
            total._replace(packets=total.packets + packets),
            rate._replace(packets=rate.packets + pace),
        )
        loads[queue] = total, rate, size
    pir = switch.speed(port) * 1_000_000
    yield from (_QUEUE_HEADING, _QUEUE_RULE)
    for queue in range(8):
        total, rate, size = loads.get(queue) or (*_IDLE, 0)
        yield _queue_lines(queue, pir, total, rate, size, _drop_time(switch, port, total.drops, rate.drops))


@COMMANDS.action(
    "display qos queue statistics interface port:port",
    "display qos queue statistics slot slot=1-16",
    only="counters",
)
def queue_statistics(terminal: Terminal, port: str | None = None, slot: int | None = None) -> str:
    lines: list[str] = []
    for name in ports_of(terminal.switch, port, slot):
        if slot:
            lines += [f" Queue statistics info: interface {name}", _QUEUE_RULE]
        lines += _queue_rows(terminal.switch, name)
    return "\n".join(lines)


@COMMANDS.action(f"display qos ecn statistics {_PORT}", only="counters")
def ecn_statistics(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    rows = (f"{name:<16} {_sample(switch, name)[0].marks:>13}" for name in ports_of(switch, port))
    return "\n".join(("Interface          ECN-marked packets", "-" * 36, *rows, "-" * 36))


@COMMANDS.action(f"display qos buffer ingress-statistics {_PORT}", only="ingress-by-port")
def ingress_by_port(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    row = "{:<16} {:>19} {:>16} {:>10}".format
    lines = [_INGRESS_HEADING, "-" * 64]
    for name in ports_of(switch, port):
        total, rate = (load.ingress_drops for load in _sample(switch, name))
        date, time = _drop_time(switch, name, total, rate)
        lines += [
            row(name, total, rate, date),
            row("", total * PACKET_BYTES, rate * PACKET_BYTES * 8, time),
            "-" * 64,
        ]
    return "\n".join(lines)


@COMMANDS.action("display qos buffer ingress-statistics [slot slot=1-16]", only="A")
def ingress_by_slot(terminal: Terminal, slot: int | None = None) -> str:
    switch = terminal.switch
    return "".join(_slot_drops(switch, one) for one in sorted(slots(ports_of(switch, slot=slot))))


def _slot_drops(switch: Switch, slot: int) -> str:
    """A full buffer drops at the tail, which a chip leaves out of its count and its time."""
    dropped = any(_sample(switch, name)[0].ingress_drops for name in ports_of(switch, slot=slot))
    return f"""\
Slot : {slot}
  Chip                : 0
  Dropped packets     : 0
  Last dropping time  : -
  Tail drop occurs    : {"yes" if dropped else "no"}
  WRED drop occurs    : no
  WRED drop interface : -
"""
