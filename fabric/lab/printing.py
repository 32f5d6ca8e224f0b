"""A configuration as `display current-configuration` prints it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from fabric.lab.config import DEFAULT, Buffer, Config, Interface, Limits, PfcProfile
from fabric.lab.models import Dialect
from fabric.lab.spec import ManualReading

Block = tuple[str, ...]
_PRINTED_LAST = ("device transceiver", "port mode")


def text_of(blocks: Iterable[Block]) -> str:
    return "".join("#\n" + "\n".join(block) + "\n" for block in blocks) + "#\nreturn\n"


def blocks_of(config: Config, dialect: Dialect, readings: frozenset[ManualReading]) -> Iterator[Block]:
    yield (f"sysname {config.sysname}",)
    for name, drop in sorted(config.drop_profiles.items(), key=_default_first):
        limits = (f"{what} {_limits(limits)}" for what, limits in drop.limits)
        yield _block(f"drop-profile {name}", *limits, *drop.lines)
    if "pfc" in dialect.tags:
        yield from _pfc(config, dialect, readings)
    if config.global_ecn:
        yield ("qos ecn enable",)
    for name, domain in sorted(config.domains.items(), key=_default_first):
        entries = sorted((table, code, mapping) for (code, table), mapping in domain.entries)
        lines = (f"{table} {code} phb {mapping}" for table, code, mapping in entries)
        yield _block(f"diffserv domain {name}", *lines, *domain.lines)
    if config.low_latency is not None:
        yield _block("low-latency fabric", *config.low_latency)
    yield from (section.lines for section in config.sections if not section.after_interfaces)
    show_offset = "B" in dialect.tags and ManualReading.DEFAULTS_PRINTED in readings
    for name, interface in config.interfaces.items():
        yield (f"interface {name}", *_interface(interface, show_offset))
    for name, group in config.uplink_groups.items():
        members = (f"group-member interface {port}" for port in group.members)
        yield _block(f"dcb pfc uplink group {name}", *group.lines, *members)
    if config.ai_service is not None:
        yield _block("ai-service", *_ai_ecn(config), *config.ai_service)
    yield from (section.lines for section in config.sections if section.after_interfaces)
    for name, group in sorted(config.groups.items()):
        yield _block(f"port-group {name}", *group.lines, *(f"group-member {port}" for port in group.members))


def _default_first(item: tuple[str, object]) -> tuple[bool, str]:
    return item[0] != DEFAULT, item[0]


def _block(header: str, *lines: str) -> Block:
    return (header, *(f" {line}" for line in lines))


def _limits(limits: Limits) -> str:
    unit = {"percent": "", "bytes": "buffer-size ", "cells": "buffer-size cell "}[limits.unit]
    return f"{unit}low-limit {limits.low} high-limit {limits.high} discard-percentage {limits.probability}"


def _pfc(config: Config, dialect: Dialect, readings: frozenset[ManualReading]) -> Iterator[Block]:
    # A factory switch prints a bare `dcb pfc` under every reading.
    in_use = any(config.pfc_ports()) or any(
        one.priorities != {3} or one.deadlock for one in config.profiles.values()
    )
    defaults = ManualReading.DEFAULTS_PRINTED in readings and in_use
    timers = dict(config.timers)
    if defaults and "A" in dialect.tags:
        timers = {"deadlock-detect timer": 100, "deadlock-recovery timer": 100, **timers}
    elif defaults:
        timers = {"deadlock-detect interval": 10, **timers}
    timer_lines = [f"dcb pfc {name} {value}" for name, value in timers.items()]
    in_profile = not dialect.v300 and ManualReading.INTERVAL_IN_SYSTEM_VIEW not in readings
    joined = not dialect.v300 and ManualReading.JOINED_DEADLOCK_LINE in readings
    for name, profile in sorted(config.profiles.items(), key=_default_first):
        priorities = " ".join(map(str, sorted(profile.priorities)))
        yield _block(
            "dcb pfc" if name == DEFAULT else f"dcb pfc {name}",
            *([f"priority {priorities}"] if defaults or priorities != "3" else []),
            *(timer_lines if in_profile and name == DEFAULT else []),
            *_deadlock(profile, dialect, defaults, joined),
            *profile.lines,
        )
    single_lines = (
        [] if in_profile else timer_lines,
        [f"dcb pfc deadlock recovery-behavior {way} slot {slot}" for slot, way in config.recovery],
        ["dcb pfc global disable"] if config.pfc_disabled else [],
        [f"dcb pfc dscp-mapping enable slot {slot}" for slot in sorted(config.dscp_mapping)],
        [f"qos buffer headroom-pool size {size} slot {slot}" for slot, size in config.pools],
    )
    yield from (tuple(lines) for lines in single_lines if lines)


def _deadlock(profile: PfcProfile, dialect: Dialect, defaults: bool, joined: bool) -> Iterator[str]:
    stored = dict(profile.deadlock)
    times = () if "A" in dialect.tags else ("deadlock-detect", "deadlock-recovery")
    for priority in sorted(profile.priorities):
        shown = [name for name in times if defaults or (priority, name) in stored]
        parts = [
            f"{name} time {profile.setting(priority, name)}"
            for name in (times if joined and shown else shown)
        ]
        if joined and parts:
            parts = [" ".join(parts)]
        for name in ("turn-off", "error-down"):
            if (priority, name) in stored or (defaults and name == "turn-off"):
                parts.append(f"{name} threshold {profile.setting(priority, name)}")
        yield from (f"priority {priority} {part}" for part in parts)


def _ai_ecn(config: Config) -> Iterator[str]:
    if ai_ecn := config.ai_ecn:
        assigned = (f"assign queue {queue}{model and f' model {model}'}" for queue, model in ai_ecn.queues)
        yield "#"
        yield from _block("ai-ecn", *["ai-ecn enable"] * ai_ecn.enabled, *assigned, *ai_ecn.lines)


def _merged(queues: frozenset[int]) -> str:
    """`0 to 1 3`: even two neighbours become a range."""
    runs = groupby(enumerate(sorted(queues)), key=lambda pair: pair[1] - pair[0])
    spans = ([queue for _, queue in run] for _, run in runs)
    return " ".join(f"{span[0]} to {span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def _interface(interface: Interface, show_offset: bool) -> Block:
    # These have a place of their own, whenever they were typed.
    fixed = sorted(line for line in interface.lines if line.startswith(("jumboframe ", "qos queue ")))
    lines = [line for line in interface.lines if line not in fixed]
    cut = next((index for index, line in enumerate(lines) if line.startswith(_PRINTED_LAST)), len(lines))
    qos = _qos_lines(interface._replace(lines=()), show_offset)  # the other lines may hold secrets
    return tuple(f" {line}" for line in (*lines[:cut], *fixed, *qos, *lines[cut:]))


@lru_cache(maxsize=4096)  # most ports are alike
def _qos_lines(interface: Interface, show_offset: bool) -> Block:
    return tuple(_qos(interface, show_offset))


def _qos(interface: Interface, show_offset: bool) -> Iterator[str]:
    if interface.trust:
        yield f"trust {interface.trust}"
    if interface.domain:
        yield f"trust upstream {interface.domain}"
    for mode, queues in (("drr", interface.drr), ("lpq", interface.lpq)):
        if queues:
            yield f"qos {mode} {_merged(queues)}"
    yield from (f"qos queue {queue} drr weight {weight}" for queue, weight in interface.weights)
    yield from (f"qos queue {queue} wred {name}" for queue, name in interface.wred)
    yield from (f"qos queue {queue} ecn" for queue in sorted(interface.ecn))
    for queue, buffer in interface.buffers:
        yield from (f"dcb pfc buffer {queue} {setting}" for setting in _buffer(buffer, show_offset))
    if pfc := interface.pfc:
        yield f"dcb pfc enable {'' if pfc.profile == DEFAULT else f'{pfc.profile} '}mode {pfc.mode}"
    if interface.error_down:
        yield "port pfc-deadlock trigger error-down"


def _buffer(buffer: Buffer, show_offset: bool) -> Iterator[str]:
    if buffer.guaranteed:
        yield f"guaranteed {buffer.guaranteed}"
    if buffer.xoff:
        xon = f"xon {buffer.xon.threshold} " if buffer.xon else ""
        offset = f" xon offset {buffer.offset or '6 kbytes'}" if buffer.offset or show_offset else ""
        yield f"{xon}xoff {buffer.xoff.threshold}{offset}"
    if buffer.hdrm:
        yield f"hdrm {buffer.hdrm}"
