"""Sizes and lists of ports, as a switch writes them."""

import re
from collections.abc import Iterable

from fabric.errors import UnknownError
from fabric.site.ports import Port, parse_port, ports_between, sort_ports
from fabric.site.units import KB, MB, Size

_PORT_OR_RANGE = re.compile(r"(\d+GE ?[\d/:]+)(?: to (\d+GE ?[\d/:]+))?", re.IGNORECASE)


def listed(items: Iterable[object]) -> str:
    return " ".join(map(str, items)) or "none"


def with_unit(size: Size, largest: str = "kbytes") -> str:
    if size.unit == "bytes" and largest == "mbytes" and size.value % MB == 0:
        return f"{size.value // MB} mbytes"
    if size.unit == "bytes" and size.value % KB == 0:
        return f"{size.value // KB} kbytes"
    return f"{size.value} {size.unit}"


def ports_in(lines: Iterable[str], start: str = "group-member ") -> tuple[Port, ...]:
    ports: set[Port] = set()
    for first, last in _PORT_OR_RANGE.findall(" ".join(line for line in lines if line.startswith(start))):
        try:
            ports.update(
                ports_between(Port(first), Port(last)) if last else [parse_port(first) or Port(first)]
            )
        except ValueError as error:
            raise UnknownError(f"the configuration has a port list that cannot be read: {error}") from None
    return sort_ports(ports)
