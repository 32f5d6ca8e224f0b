"""The PRBS tests that cover both directions of every NPU-to-NPU link."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fabric.errors import FabriccError, InputError
from fabric.findings import Finding, NotEvaluated, Place
from fabric.grouping import grouped
from fabric.servers.nic.ports import npu_number
from fabric.servers.prbs.rounds import assign_rounds, fewest_possible
from fabric.site.model import Link, Server, Site

GAP_S = 16  # the tool wants more than 15 s between runs, and 15 s before a port is used again
DEFAULT_DURATION_S = 3


class NpuPort(NamedTuple):
    host: str
    number: int

    @property
    def place(self) -> Place:
        return Place(self.host, f"npu{self.number}")

    def __str__(self) -> str:
        return str(self.place)


class LinkTest(NamedTuple):
    sender: NpuPort
    receiver: NpuPort

    @property
    def hosts(self) -> tuple[str, str]:
        return self.sender.host, self.receiver.host

    def __str__(self) -> str:
        return f"{self.sender} -> {self.receiver}"


@dataclass(frozen=True)
class LinkPlan:
    rounds: tuple[tuple[LinkTest, ...], ...]
    addresses: Mapping[str, str]  # by which `mpirun` reaches each server
    fewest_rounds: int  # a lower bound, which some cablings cannot reach
    duration_s: int | None = None
    skipped: tuple[NotEvaluated, ...] = ()

    @property
    def tests(self) -> list[LinkTest]:
        return [test for tests in self.rounds for test in tests]

    @property
    def seconds(self) -> int:
        return len(self.rounds) * ((self.duration_s or DEFAULT_DURATION_S) + GAP_S)

    def command(self, test: LinkTest, logical: Mapping[NpuPort, int] | None = None) -> str:
        """The tool takes logical ids, which equal the cabling's physical ones unless an NPU is missing."""
        source, destination = (logical[npu] if logical else npu.number for npu in test)
        hosts = ",".join(f"{self.addresses[host]}:1" for host in test.hosts)
        duration = f" -dur {self.duration_s}" if self.duration_s else ""
        tool = f"ascend-dmi -pc -lt crossMesh -ds {source} -dd {destination}{duration} -q"
        return f"mpirun -n 2 --host {hosts} {tool}"


def plan_links(site: Site, limit: str | None = None, duration_s: int | None = None) -> LinkPlan:
    """With `limit`, only links with both ends selected: a test interrupts both servers."""
    links = [link for link in site.links if link.kind == "ub"]
    if problems := [problem for link in links for problem in _problems(site, link)]:
        raise FabriccError.of(problems)
    selected = {server.name for server in site.select_servers(limit)}
    tests: dict[LinkTest, None] = {}
    skipped = []
    for link in links:
        one, other = (NpuPort(host, npu_number(port) or 0) for host, port in (link.a, link.b))
        if one.host != other.host and {one.host, other.host} <= selected:
            tests |= {LinkTest(one, other): None, LinkTest(other, one): None}
        elif {one.host, other.host} & selected:
            reason = (
                "a link within one server"
                if one.host == other.host
                else "a link with one end outside `--limit`"
            )
            skipped.append(NotEvaluated("link-degraded", f"{reason} is not tested", (one.place, other.place)))
    if not tests:
        raise InputError(
            "the cabling has no NPU-to-NPU link between the selected servers",
            "list each like `a01,npu0,a02,npu0`, with `ub` in the column `kind`, and select both ends",
        )
    pairs = [test.hosts for test in tests]
    round_of = dict(zip(tests, assign_rounds(pairs), strict=True)).__getitem__
    rounds = grouped(sorted(tests, key=round_of), round_of)
    addresses = _addresses([site.servers[host] for host in dict.fromkeys(test.sender.host for test in tests)])
    return LinkPlan(rounds, addresses, fewest_possible(pairs), duration_s, tuple(skipped))


def mpi_address(server: Server) -> str:
    return str(server.data.get("mpi_address") or server.access.hostname or server.name)


def _problems(site: Site, link: Link) -> Iterator[Finding]:
    for end in (link.a, link.b):
        if end.host not in site.servers or npu_number(end.port) is None:
            message = f"`{end}` is not an NPU of a server, so it cannot end a `ub` link"
            help = "name a server of the inventory, and a port such as `npu0`"
            yield Finding("cabling-invalid", "error", message, help, (end,), link.source)


def _addresses(servers: list[Server]) -> dict[str, str]:
    owners: dict[str, str] = {}
    help = "give each server its own IPv4 address as `mpi_address` under `data`"
    for server in servers:
        address = mpi_address(server)
        # `--host` splits at commas and colons, so quoting would not be enough.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", address):
            raise InputError(f"`mpirun` cannot reach `{server.name}` as {address!r}", help, server.source)
        if owners.setdefault(address, server.name) != server.name:
            raise InputError(
                f"`{owners[address]}` and `{server.name}` share the address {address}", help, server.source
            )
    return {host: address for address, host in owners.items()}
