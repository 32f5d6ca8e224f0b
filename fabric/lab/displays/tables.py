"""What the tables of the `display` commands share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fabric.lab.edit import slots
from fabric.lab.errors import WrongParameter
from fabric.lab.ports import physical

if TYPE_CHECKING:
    from fabric.lab.switch import Switch


def ports_of(switch: Switch, port: str | None = None, slot: int | None = None) -> list[str]:
    """The physical ports that a command asks about: one, those of a slot, or all."""
    ports = [name for name in switch.running.interfaces if physical(name)]
    if port is not None:
        if port not in ports:
            raise WrongParameter("port")
        return [port]
    if slot is not None and slot not in slots(ports):
        raise WrongParameter("slot")
    return [name for name in ports if slot is None or slots([name]) == {slot}]


def lossless_rows(switch: Switch, port: str | None) -> Iterator[tuple[str, str, int]]:
    """The port, its label and the queue of each row. Only a port's first row names it."""
    for name in ports_of(switch, port):
        for index, queue in enumerate(switch.running.lossless(name)):
            yield name, "" if index else name, queue


def ruled(width: int, heading: str, rows: Iterable[str]) -> str:
    rule = "-" * width
    return "\n".join((rule, heading, rule, *rows, rule))
