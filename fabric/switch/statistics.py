"""Typed rows for the QoS statistics. Their layouts are V300's; V200 is assumed to print the same."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.switch.displays import in_pairs, number, port_name, with_ports
from fabric.switch.tables import Fields, lines_of, reply_of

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


def triggers(text: str) -> tuple[TriggerRow, ...]:
    return tuple(
        TriggerRow(port, int(line["queue"]), line["mode"], int(line["threshold"]), line["status"])
        for port, line in with_ports(lines_of("display_dcb_pfc_deadlock_trigger_status.textfsm", text))
    )


def queues(text: str, port: str | None = None) -> tuple[QueueRow, ...]:
    """`port` is the one that the command asked about: the reply then does not name it."""
    return tuple(
        QueueRow(
            name,
            int(first["queue"]),
            int(first["packets"]),
            int(second["octets"]),
            int(first["dropped"]),
            number(second["rate"]),
        )
        for name, first, second in in_pairs(_queue_lines(text, port))
    )


def _queue_lines(text: str, port: str | None) -> Iterator[tuple[str, Fields]]:
    untitled, *titled = _TITLE.split(reply_of(text))
    if not titled and port is None:
        list(lines_of("display_qos_queue_statistics.textfsm", untitled))  # a fault in the text comes first
        raise UnknownError("the table names no port", "add `interface X` to the command")
    tables = zip(titled[::2], titled[1::2], strict=True) if titled else [(port, untitled)]
    for name, table in tables:
        canonical = port_name(str(name).strip())
        for line in lines_of("display_qos_queue_statistics.textfsm", table):
            yield canonical, line


def marks(text: str) -> tuple[Marks, ...]:
    return tuple(
        Marks(port_name(line["port"]), int(line["marked"]))
        for line in lines_of("display_qos_ecn_statistics.textfsm", text)
    )


def ingress_drops(text: str) -> tuple[IngressDrops, ...]:
    return tuple(
        IngressDrops(port_name(line["port"]), int(line["dropped"]))
        if "port" in line
        else IngressDrops(None, int(line["chip_total"].partition(":")[2]))
        for line in lines_of("display_qos_buffer_ingress-statistics.textfsm", text)
    )


def ecn_thresholds(text: str) -> tuple[EcnThreshold, ...]:
    rows = []
    for port, line in with_ports(lines_of("display_qos_ecn_threshold.textfsm", text)):
        tokens = [line[name] for name in ("queue", "low", "high", "probability")]
        queue, low, high, probability = (int(token.strip("*[]")) for token in tokens)
        rows.append(EcnThreshold(port, queue, low, high, probability, not all(map(str.isdigit, tokens))))
    return tuple(rows)
