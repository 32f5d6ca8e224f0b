"""Typed rows for the QoS statistics. Their layouts are V300's; V200 is assumed to print the same."""

import re
from functools import lru_cache
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.switch.displays import SHARED_REPLIES, halves, number, port_name, with_ports
from fabric.switch.tables import lines_of, named_lines, reply_of

_QUEUE_TEMPLATE = "display_qos_queue_statistics.textfsm"
_RULE = re.compile(r"\n *-{20,}(?= *\n| *$)")
_TITLE = re.compile(r"Queue statistics info\s*:\s*interface[ \t]+(\S.*)")


class TriggerRow(NamedTuple):
    """What repeated deadlocks do to a queue (`mode`), and whether they have done it (`status`)."""

    port: str
    queue: int
    mode: str
    threshold: int
    status: str


class QueueRow(NamedTuple):
    port: str
    queue: int
    packets: int
    bytes: int
    dropped: int
    bit_rate: int | None  # the switch's own figure


class Marks(NamedTuple):
    port: str
    marked: int


class IngressDrops(NamedTuple):
    port: str | None  # V300-A counts for a whole chip
    dropped: int


class EcnThreshold(NamedTuple):
    port: str
    queue: int
    low_kb: int
    high_kb: int
    probability: int
    adjusted: bool  # by AI ECN, or capped by the switch


@lru_cache(maxsize=SHARED_REPLIES)
def triggers(text: str) -> tuple[TriggerRow, ...]:
    return tuple(
        TriggerRow(port, int(line["queue"]), line["mode"], int(line["threshold"]), line["status"])
        for port, line in with_ports(lines_of("display_dcb_pfc_deadlock_trigger_status.textfsm", text))
    )


def queues(text: str, port: str | None = None) -> tuple[QueueRow, ...]:
    """`port` is the one that the command asked about: the reply then does not name it."""
    untitled, *titled = _TITLE.split(reply_of(text))
    if named_lines(_QUEUE_TEMPLATE, untitled) or not titled:
        lines_of(_QUEUE_TEMPLATE, untitled)
        if port is None:
            raise UnknownError("the table names no port", "add `interface X` to the command")
        titled = [port, untitled, *titled]
    return tuple(
        QueueRow(name, *counts)
        for name, table in zip(map(port_name, map(str.strip, titled[::2])), titled[1::2], strict=True)
        for block in _RULE.split(table)
        for counts in _queue_counts(block)
    )


@lru_cache(maxsize=1024)
def _queue_counts(block: str) -> tuple[tuple[int, int, int, int, int | None], ...]:
    """The lines between two rules. Most queues are idle, and print the same."""
    lines = [line for line in named_lines(_QUEUE_TEMPLATE, block) if "heading" not in line]
    return tuple(
        (
            int(first["queue"]),
            int(first["packets"]),
            int(second["octets"]),
            int(first["dropped"]),
            number(second["rate"]),
        )
        for first, second in zip(*halves(lines), strict=True)
    )


def marks(text: str) -> tuple[Marks, ...]:
    return tuple(
        Marks(port_name(line["port"]), int(line["marked"]))
        for line in lines_of("display_qos_ecn_statistics.textfsm", text)
    )


@lru_cache(maxsize=SHARED_REPLIES)
def ingress_drops(text: str) -> tuple[IngressDrops, ...]:
    return tuple(
        IngressDrops(port_name(line["port"]), int(line["dropped"]))
        if "port" in line
        else IngressDrops(None, int(line["chip_total"].partition(":")[2]))
        for line in lines_of("display_qos_buffer_ingress-statistics.textfsm", text)
    )


@lru_cache(maxsize=SHARED_REPLIES)
def ecn_thresholds(text: str) -> tuple[EcnThreshold, ...]:
    rows = []
    for port, line in with_ports(lines_of("display_qos_ecn_threshold.textfsm", text)):
        tokens = [line[name] for name in ("queue", "low", "high", "probability")]
        queue, low, high, probability = (int(token.strip("*[]")) for token in tokens)
        rows.append(EcnThreshold(port, queue, low, high, probability, not all(map(str.isdigit, tokens))))
    return tuple(rows)
