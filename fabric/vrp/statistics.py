"""Typed rows for the QoS statistics. Their layouts are V300's; V200 is assumed to print the same."""

import re
from functools import lru_cache
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.vrp.displays import SHARED_REPLIES, numbers, port_name, ports, queue_numbers, rows_of
from fabric.vrp.tables import columns_of

_TITLE = re.compile(r"Queue statistics info\s*:\s*interface(?=[ \t])")
_IDLE_QUEUE = re.compile(r"\n *[0-7] +0 +0 +0 +0 +0 +- *\n +[0-9]+ +0 +0 +0 +0 *\n *-+ *(?=\n|$)")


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
    drop_rate: int | None = None  # packets a second, also its own
    last_drop: str = ""  # as printed


class Marks(NamedTuple):
    port: str
    marked: int


class IngressDrops(NamedTuple):
    port: str | None  # V300-A counts for a whole chip
    dropped: int
    drop_rate: int | None = None
    last_drop: str = ""
    tail_drop: bool | None = (
        None  # a chip leaves these out of its count, and only says whether there were any
    )


class EcnThreshold(NamedTuple):
    port: str
    queue: int
    low_kb: int
    high_kb: int
    probability: int
    adjusted: bool  # by AI ECN, or capped by the switch


@lru_cache(maxsize=SHARED_REPLIES)
def triggers(text: str) -> tuple[TriggerRow, ...]:
    columns = columns_of("display_dcb_pfc_deadlock_trigger_status.textfsm", text)
    rest = (columns["mode"], numbers(columns["threshold"]), columns["status"])
    return rows_of(TriggerRow, ports(columns), queue_numbers(columns), *rest)


def queues(text: str, port: str | None = None) -> tuple[QueueRow, ...]:
    """`port` is the one that the command asked about: the reply then does not name it."""
    columns = columns_of("display_qos_queue_statistics.textfsm", _TITLE.sub("", text), paired=True)
    names = [name or port for name in columns["port"]]
    if None in names:
        raise UnknownError("the table names no port", "add `interface X` to the command")
    counts = (numbers(columns[name]) for name in ("packets", "octets", "dropped", "bit_rate", "drop_rate"))
    times = map(" ".join, zip(columns["drop_time"], columns["drop_clock"], strict=True))
    return rows_of(QueueRow, map(port_name, names), queue_numbers(columns), *counts, times)


@lru_cache(maxsize=SHARED_REPLIES)
def used_queues(text: str, port: str | None = None) -> tuple[QueueRow, ...]:
    """Quicker than `queues`: most queues have never carried a packet."""
    return queues(_IDLE_QUEUE.sub("", text), port)


@lru_cache(maxsize=SHARED_REPLIES)
def marks(text: str) -> tuple[Marks, ...]:
    columns = columns_of("display_qos_ecn_statistics.textfsm", text)
    return rows_of(Marks, ports(columns), numbers(columns["marked"]))


@lru_cache(maxsize=SHARED_REPLIES)
def ingress_drops(text: str) -> tuple[IngressDrops, ...]:
    columns = columns_of("display_qos_buffer_ingress-statistics.textfsm", text)
    names = ("port", "dropped", "rate", "time", "chip_total", "chip_time", "tail")
    rows: list[IngressDrops] = []
    for port, dropped, rate, time, chip_total, chip_time, tail in zip(
        *(columns[name] for name in names), strict=True
    ):
        if dropped:
            rows.append(IngressDrops(port_name(port), int(dropped), numbers([rate])[0], time))
        elif chip_total:
            rows.append(IngressDrops(None, int(chip_total.partition(":")[2])))
        elif not rows:
            raise UnknownError("the table lacks its first count", "save the whole output of the command")
        elif tail:
            rows[-1] = rows[-1]._replace(tail_drop=tail.lower().endswith("yes"))
        else:
            rows[-1] = rows[-1]._replace(last_drop=f"{rows[-1].last_drop} {time or chip_time}")
    return tuple(rows)


@lru_cache(maxsize=SHARED_REPLIES)
def ecn_thresholds(text: str) -> tuple[EcnThreshold, ...]:
    columns = columns_of("display_qos_ecn_threshold.textfsm", text)
    printed = [columns[name] for name in ("queue", "low", "high", "probability")]
    limits = ([int(token.strip("*[]")) for token in column] for column in printed[1:])
    adjusted = [not "".join(tokens).isdigit() for tokens in zip(*printed, strict=True)]
    return rows_of(EcnThreshold, ports(columns), queue_numbers(columns), *limits, adjusted)
