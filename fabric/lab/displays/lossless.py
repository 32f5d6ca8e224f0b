"""The state in force: PFC profiles and thresholds, ECN, and priority mapping."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from fabric.lab.commands.buffers import DEFAULTS
from fabric.lab.config import Buffer, DropProfile, Limits, PfcProfile, Size, default_mapping
from fabric.lab.displays.tables import lossless_rows, ports_of, ruled
from fabric.lab.errors import Refused
from fabric.lab.registry import Commands
from fabric.lab.spec import End
from fabric.lab.timeline import stamp

if TYPE_CHECKING:
    from fabric.lab.switch import Switch
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_PORT = "[interface port:port]"
_THRESHOLDS = "Xon:        PFC backpressure stop threshold\nXoff:       PFC backpressure threshold\n"
_SIZES = "Hdrm:       Headroom buffer threshold\nGuaranteed: PFC guaranteed buffer threshold\n"
_ACTUAL = (
    "The actual PFC backpressure stop threshold is the higher value between the value of\n"
    "{} and the difference between the value of xoff and the value of xon-offset.\n"
)
_BUFFER_LEGENDS = {
    "V200": f"{_THRESHOLDS}{_SIZES}{_ACTUAL.format('xon')}"
    "C:cells   B:bytes   K:kilobytes   M:megabytes   D:dynamic alpha\n",
    "V300-A": f"{_THRESHOLDS}K:kilobytes   D:dynamic alpha\n",
    "V300-B": f"{_THRESHOLDS}{_SIZES}B:bytes   \tK:kilobytes   \tD:dynamic alpha\n"
    f"{_ACTUAL.format('xon-lowest')}",
}
_AI_MODELS = {
    "": "AI_ECN_DistributedStorage",
    "ai_ecn_centralizedstorage": "AI_ECN_CentralizedStorage",
    "ai_ecn_hpc": "AI_ECN_HPC",
    "ai_ecn_distributedfilestorage": "AI_ECN_DistributedFileStorage",
}
# A real switch computes these as it runs; the lab shows the values of the vendor's examples.
_AI_LIMITS = {False: Limits("bytes", 4896, 18874080, 40), True: Limits("bytes", 204800, 614400, 5)}
_UNSET = Limits("bytes", 0, 0, 0)
_QUEUE_BYTES = 7168 * 1024  # what a limit in percent is a share of


def _shown(switch: Switch, size: Size) -> str:
    if switch.model.dialect.v300 and size.unit == "mbytes":
        size = Size(size.value * 1024, "kbytes")
    if switch.model.dialect.v300 and size.unit == "bytes":
        size = Size(-(-size.value // switch.model.cell) * switch.model.cell, "bytes")
    return f"{size.value}({size.unit[0].upper()})"


@COMMANDS.action(f"display dcb pfc buffer {_PORT}", only="pfc")
def pfc_buffer(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    dialect = switch.model.dialect
    if "A" in dialect.tags:
        row = "{:<14}{:>6}{:>15}{:>15}".format
        heading = row("Interface", "Queue", "Xon", "Xoff")
    else:
        row = "{0:<14}{1:>6}{2:>14}{3:>15}{5:>12}{4:>11}{6:>12}".format
        xon = "Xon-Lowest" if dialect.v300 else "Xon"
        heading = row("Interface", "Queue", "Guaranteed", xon, "Xoff", "Xon-Offset", "Hdrm")

    @cache  # most ports are alike
    def cells(buffer: Buffer) -> list[str]:
        sizes = (size or default for size, default in zip(buffer, DEFAULTS[dialect.name], strict=True))
        return [f" {_shown(switch, size)}" for size in sizes if size]

    rows = [
        row(label, queue, *cells(dict(switch.running.interfaces[name].buffers).get(queue, Buffer())))
        for name, label, queue in lossless_rows(switch, port)
    ]
    return _BUFFER_LEGENDS[dialect.name] + ruled(len(heading), heading, rows)


def _negotiates(switch: Switch, port: str) -> bool:
    """DCBX needs a peer that offers the same priorities. The lab's servers do not speak it."""
    peer = switch.lab.peers.get(End(switch.name, port))
    other = switch.lab.switches.get(peer.device) if peer else None
    if not peer or not other or not switch.is_up(port):
        return False
    offers = other.running.has_line("lldp enable") and other.running.interfaces[peer.port].line(
        "lldp tlv-enable dcbx"
    )
    return bool(offers) and other.running.lossless(peer.port) == switch.running.lossless(port)


@COMMANDS.action(f"display dcb {_PORT}", only="pfc")
def dcb(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    row = "{:<17} {:<12} {:<11} {:<11} {:<10} {}".format
    rows = []
    for name in ports_of(switch, port):
        if pfc := switch.running.interfaces[name].pfc:
            negotiated = "SUCCEED(A)" if _negotiates(switch, name) else "FAILED(A)"
            rows.append(
                row(name, pfc.profile, negotiated if pfc.mode == "auto" else "ENABLE(M)", "-", "-", "-")
            )
    heading = row("Interface", "PFC Name", "PFC Status", "ETS Name", "ETS Status", "App-Profile")
    return "M:Manual;    A:Auto\n" + ruled(79, heading, rows)


@COMMANDS.action("display dcb pfc-profile [name:word]", only="pfc")
def pfc_profile(terminal: Terminal, name: str | None = None) -> str:
    profiles, rule = terminal.switch.running.profiles, "-" * 79
    if name and name not in profiles:
        raise Refused("The PFC profile does not exist.")
    lines = [f"PFC-Profile Maximum: {max(2, len(profiles))}", f"Total: {len(profiles)}", rule]
    lines += [f"{'PFC-profile Name':<38}Priority", rule]
    for shown in [name] if name else profiles:
        lines += [f"{shown:<38}{' '.join(map(str, sorted(profiles[shown].priorities)))}", rule]
    return "\n".join(lines)


@COMMANDS.action(f"display dcb pfc deadlock trigger status {_PORT}", only="pfc-counters")
def trigger_status(terminal: Terminal, port: str | None = None) -> str:
    switch, config = terminal.switch, terminal.switch.running
    rows = []
    for name, label, queue in lossless_rows(switch, port):
        interface = config.interfaces[name]
        assert interface.pfc
        mode, setting = ("ErrorDown", "error-down") if interface.error_down else ("TurnOff", "turn-off")
        link = "LinkUp" if switch.is_up(name) else "ShutDown" if config.is_shut(name) else "LinkDown"
        status = mode if name in switch.turned_off else link
        threshold = config.profiles.get(interface.pfc.profile, PfcProfile()).setting(queue, setting)
        rows.append(f"{label:<14}{queue:>6}  {mode:<11}{threshold:>10}  {status}")
    return ruled(54, "Interface      Queue  TriggerMode Threshold  Status  ", rows)


def _ai_queues(switch: Switch, port: str) -> list[int]:
    """Where AI ECN is at work: on lossless queues of a port that is up."""
    config = switch.running
    awaits_reboot = config.low_latency is not None and not switch.low_latency_booted
    if not config.ai_ecn or not config.ai_ecn.enabled or awaits_reboot or not switch.is_up(port):
        return []
    return [
        queue for queue in config.lossless(port) if queue in config.ai_queues or not switch.model.dialect.v300
    ]


@COMMANDS.action(f"display ai-ecn calculated state {_PORT}", only="pfc")
def ai_ecn(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    heading = (
        "Interface       Queue   Low-Threshold   High-Threshold   Probability{}\n"
        "                               (Byte)           (Byte)           (%)"
    )
    state, ports = switch.running.ai_ecn, ports_of(switch, port)
    if switch.model.dialect.v300:
        models, since = dict(state.queues if state else ()), stamp(switch.store.changed_at)
        rows = [
            f"{_ai_row(name, str(queue), _AI_LIMITS[True])}    NN  {_AI_MODELS[models[queue]]:>27}   {since}"
            for name in ports
            for queue in _ai_queues(switch, name)
        ]
        return (
            "AI-ECN Model Version : 1.0.1\n"
            "Mode : NN - Model inference    BBR - Heuristic inference    STATIC - Static threshold\n"
        ) + ruled(125, heading.format("   Mode                Active model       Actived time"), rows)
    enabled = bool(state and state.enabled)
    listed = [name for name in ports if enabled and (port or switch.running.interfaces[name].pfc)]
    lines = ["*: Indicates the queue where AI ECN takes effect."]
    lines += [f"AI-ECN State: {'enabled' if enabled else 'disabled'}", "-" * 68, heading.format(""), "-" * 68]
    return "\n".join([*lines, *(row for name in listed for row in _v200_ai_rows(switch, name))])


@lru_cache(maxsize=4096)
def _ai_row(label: str, queue: str, limits: Limits) -> str:
    return f"{label:<15}{queue:>6}{limits.low:>16}{limits.high:>17}{limits.probability:>14}"


def _v200_ai_rows(switch: Switch, port: str) -> list[str]:
    active = _ai_queues(switch, port)
    return [
        _ai_row(
            "" if queue else port,
            *((f"*{queue}", _AI_LIMITS[False]) if queue in active else (str(queue), _UNSET)),
        )
        for queue in range(8)
    ]


def _ecn_limits(switch: Switch, port: str, queue: int, by_ai: bool) -> tuple[int, int, int]:
    """In KB, KB and percent."""
    interface = switch.running.interfaces[port]
    limits = _UNSET
    if by_ai:
        limits = _AI_LIMITS[switch.model.dialect.v300]
    elif queue in interface.ecn:
        profile = switch.running.drop_profiles.get(dict(interface.wred).get(queue, ""), DropProfile())
        limits = dict(profile.limits).get("ecn", Limits("percent", 100, 100, 100))
    scale = {"bytes": 1, "cells": switch.model.cell, "percent": _QUEUE_BYTES / 100}[limits.unit]
    return int(limits.low * scale / 1024), int(limits.high * scale / 1024), limits.probability


@COMMANDS.action(f"display qos ecn threshold {_PORT}", only="counters")
def ecn_threshold(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    lines = [
        "* : indicates AI ECN\n[] : indicates the upper ECN threshold",
        "Interface       Queue     Min     Max  Probability  Queue Size",
        "                         (KB)    (KB)          (%)        (KB)",
        "-" * 62,
    ]
    for name in ports_of(switch, port):
        active = _ai_queues(switch, name)
        if not (port or active or switch.running.interfaces[name].ecn):
            continue
        for queue in range(switch.model.dialect.top_lossless + 1):
            low, high, probability = _ecn_limits(switch, name, queue, queue in active)
            marked = f"{'*' * (queue in active)}{queue}"
            lines.append(f"{'' if queue else name:<15}{marked:>6}{low:>8}{high:>8}{probability:>13}{0:>12}")
    return "\n".join(lines)


@COMMANDS.action("display diffserv domain name:word")
def diffserv_domain(terminal: Terminal, name: str) -> str:
    domains = terminal.switch.running.domains
    if name == "brief":
        rule = " " + "-" * 45
        rows = (f"{index:>6}         {domain}" for index, domain in enumerate(domains))
        heading = f"Diffserv Domain Maximum: 8\nTotal: {len(domains)}\n{rule}\n   index       DS name"
        return "\n".join((heading, rule, *rows, rule))
    if name not in domains:
        raise Refused("The DiffServ domain does not exist.")
    entries = dict(domains[name].entries)
    return f"Diffserv domain name:{name}\n" + "\n".join(
        f" {table} {code} phb {entries.get((code, table)) or default_mapping(table, code)}"
        for table, count in (("8021p-inbound", 8), ("ip-dscp-inbound", 64))
        for code in range(count)
    )
