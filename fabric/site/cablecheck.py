"""Cables and ports that cannot exist."""

import re
from collections.abc import Iterator
from functools import lru_cache

from fabric.findings import Finding, Place, Source
from fabric.grouping import by_key
from fabric.site.breakout import gone
from fabric.site.catalogue import Model
from fabric.site.model import Link, Site, Switch
from fabric.site.ports import Port, port_ranges
from fabric.site.problems import suggestion

_MOST_SUGGESTIONS = 20  # each one is a search through all names
_NIC = re.compile(r"(?:eth|npu|nic|bond|ib|em)[0-9]+|en[opsxP][0-9a-zP]+")


def unreached(site: Site) -> Iterator[Finding]:
    """A fault of a plan, but not of backups, which show by themselves which ports are lossless."""
    if site.switches and not any(switch.ports for switch in site.switches.values()):
        yield _invalid(
            "the plan reaches no port: no switch has `ports`, or a cable that carries traffic",
            "list the cables (`fabricc discover` finds them), or give each switch its `ports`",
            next(iter(site.switches.values())).source,
        )


def cabling_faults(site: Site) -> Iterator[Finding]:
    yield from _unknown_hosts(site)
    yield from _reused_ports(site)
    yield from _bad_links(site)
    for switch in site.switches.values():
        yield from _bad_ports(site, switch)


def unlisted_servers(site: Site) -> list[str]:
    """An inventory of switches alone may come with a cabling list that shows the servers too."""
    return [
        host
        for host, cables in ({} if site.servers else site.cables).items()
        if host not in site.switches and all(_NIC.fullmatch(port or "") for port in cables)
    ]


def _invalid(message: str, help: str, source: Source | None, *where: Place) -> Finding:
    return Finding("cabling-invalid", "error", message, help, where, source)


def _unknown_hosts(site: Site) -> Iterator[Finding]:
    known = dict.fromkeys([*site.switches, *site.servers, *unlisted_servers(site)])
    fix = "add the host or correct the row; to leave the port alone, give the row `kind` `management`"
    for count, host in enumerate(host for host in site.cables if host not in known):
        yield _invalid(
            f"the cabling names `{host}`, which is no switch or server of the inventory",
            suggestion(host, known, fix) if count < _MOST_SUGGESTIONS else fix,
            next(iter(site.cables[host].values())).source,
            *(Place(host, port) for port in site.cables[host]),
        )


def _reused_ports(site: Site) -> Iterator[Finding]:
    if sum(map(len, site.cables.values())) == 2 * len(site.links):
        return  # every end has a place of its own there
    first: dict[Place, Link] = {}
    for link in site.links:
        if link.kind == "ub":  # an NPU has several
            continue
        for end in (link.a, link.b):
            if (earlier := first.setdefault(end, link)) is not link:
                row = f" ({earlier.source})" if earlier.source else ""
                yield _invalid(
                    f"{end} is cabled both to {earlier.other(end.host)}{row} and to {link.other(end.host)}",
                    "a port takes one cable: correct one of the two rows",
                    link.source,
                    end,
                )


def _bad_links(site: Site) -> Iterator[Finding]:
    switches = site.switches
    for a, b, _, _, source, _ in site.fabric_links:
        if a.host == b.host:
            yield _invalid(f"`{a.host}` is cabled to itself", "correct one end of the row", source, a, b)
        elif (
            a.host in switches
            and b.host in switches
            and isinstance(a.port, Port)
            and isinstance(b.port, Port)
            and (a.port.gbps != b.port.gbps or switches[a.host].speeds or switches[b.host].speeds)
        ):
            here, there = switches[a.host].speed(a.port), switches[b.host].speed(b.port)
            if here != there and here and there:
                yield _invalid(
                    f"{a} runs at {here} Gb/s, but its peer {b} at {there} Gb/s",
                    "correct the row, or give the port's real speed in the host's `speeds`",
                    source,
                    a,
                    b,
                )


def _bad_ports(site: Site, switch: Switch) -> Iterator[Finding]:
    missing, split = _odd_ports(switch.model, switch.ports)
    for source, ports in _by_source(site, switch, missing).items():
        yield _invalid(
            f"model {switch.model.name} has no port {', '.join(port_ranges(ports))}",
            f"it has {_banks(switch.model)}; if that is wrong, describe the model under `models` in the plan",
            source,
            *(Place(switch.name, port) for port in ports),
        )
    for source, ports in _by_source(site, switch, gone(switch.breakout, switch.ports)).items():
        yield _invalid(
            f"{', '.join(port_ranges(ports))} does not exist after the `breakout` of `{switch.name}`",
            "a split port exists only as its lanes, which count from `:1`: correct one of the two",
            source,
            *(Place(switch.name, port) for port in ports),
        )
    split = tuple(port for port in split if port not in switch.breakout)
    for source, ports in _by_source(site, switch, split).items():
        lanes = tuple(port for port in switch.ports if port.lane and port.parent in ports)
        others = [str(other) for other in _by_source(site, switch, lanes) if other and other != source]
        yield _invalid(
            f"{', '.join(port_ranges(ports))} is used both whole and split into lanes"
            + f" ({', '.join(others)})" * bool(others),
            "a split port exists only as its lanes: correct one of the two",
            source,
            *(Place(switch.name, port) for port in ports),
        )


def _by_source(site: Site, switch: Switch, ports: tuple[Port, ...]) -> dict[Source | None, list[Port]]:
    """By the cabling row, or else the inventory entry, that names them."""
    cables = site.cables[switch.name]
    return by_key((cables[port].source if port in cables else switch.source, port) for port in ports)


@lru_cache(maxsize=256)  # most switches of a model use the same ports
def _odd_ports(model: Model, ports: tuple[Port, ...]) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The ports that the model lacks, and those that are used beside their own lanes."""
    parents = {port.parent for port in ports if port.lane}
    return (
        tuple(port for port in ports if not model.has_port(port)),
        tuple(port for port in ports if port in parents),
    )


def _banks(model: Model) -> str:
    def span(numbers: range) -> str:
        return f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0])

    return ", ".join(
        f"{speed}GE1/{span(bank.cards)}/{span(bank.numbers)}" for bank in model.banks for speed in bank.types
    )
