"""The entries of a Nornir inventory as types, and the keys under `data` that fabricc reads."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator

from fabric.site import spellings as spelt
from fabric.site.breakout import read_breakout
from fabric.site.ports import expand_ports
from fabric.site.problems import UnreadableError, shown
from fabric.site.spellings import Many, MayBeBlank, Ports, Word

# Host names become file names, on any system, and must not pass for an option or a `--limit` pattern.
HOST_NAME = re.compile(r"\w(?:[\w.+=()# -]{0,126}[\w)])?")
HOST_NAME_RULE = "use at most 128 letters, digits and `. _ -`; a switch's own name can go in `sysname`"
INTERFACE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]{0,63}")


def _tcp_port(port: int) -> int:
    if port not in range(1, 65536):
        raise UnreadableError(f"{port} is not a TCP port", "give a number from 1 to 65535")
    return port


def _trunk(value: Any) -> str:
    if not (match := re.fullmatch(r"eth-?trunk\s*([0-9]{1,5})", str(value).strip(), re.IGNORECASE)):
        raise UnreadableError(f"{shown(value)} is not the name of a trunk", "write it as `Eth-Trunk1`")
    return f"Eth-Trunk{int(match[1])}"


def _each_port(speeds: dict[str, int]) -> dict[str, int]:
    if any(speed < 1 for speed in speeds.values()):
        raise UnreadableError("a speed must be above 0", "give it in Gb/s, as in `{100GE1/0/1:1-4: 25}`")
    expand_ports(speeds)  # the limit holds for all the ranges together
    return {port: speed for ports, speed in speeds.items() for port in expand_ports([ports])}


Interface = Annotated[
    str, spelt.name("an interface", 64, INTERFACE_NAME.pattern, "letters, digits and `._:/-`")
]


class HostLogin(BaseModel, extra="forbid"):
    hostname: str | None = None
    port: Annotated[spelt.Count, AfterValidator(_tcp_port)] | None = None
    username: str | None = None
    password: str | None = None
    platform: str | None = None


class ConnectionOptions(HostLogin):
    extras: dict[str, Any] | None = None


class Entry(HostLogin):
    """A host, a group or the defaults."""

    groups: Many[str] = ()
    data: dict[str, Any] | None = None
    connection_options: dict[str, ConnectionOptions] | None = None


class Facts(BaseModel):
    """Other keys under `data` belong to the user's other tools."""

    role: Word[Literal["leaf", "spine", "core", "server", "other"]] | None = None
    model: str | None = None
    sysname: spelt.Sysname | None = None
    ports: Ports = ()
    routed: Ports = ()
    trunks: MayBeBlank[dict[Annotated[str, BeforeValidator(_trunk)], Ports]] = {}
    speeds: Annotated[MayBeBlank[dict[str, spelt.Gbps]], AfterValidator(_each_port)] = {}
    breakout: Annotated[MayBeBlank[dict[str, Any]], AfterValidator(read_breakout)] = {}
    nic: Word[Literal["connectx", "ascend", "linux"]] | None = None
    rdma: MayBeBlank[dict[Interface, Interface]] = {}
    bonds: MayBeBlank[dict[Interface, Many[Interface]]] = {}
