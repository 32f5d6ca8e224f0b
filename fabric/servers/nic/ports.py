"""The RoCE ports of each server, each with the profile of the switch port that it is cabled to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from fabric.errors import InputError
from fabric.servers.nic.profile import NicProfile, profile_of
from fabric.site.model import Server, Site
from fabric.site.plan import Mtu

Kind = Literal["connectx", "ascend", "linux"]


@dataclass(frozen=True)
class NicPort:
    name: str  # a netdev, or npu0, npu1, ...
    kind: Kind | None  # None: the inventory does not say how to set it
    rdma: str | None
    profile: NicProfile
    mtu: Mtu = field(default_factory=Mtu)
    bonded: bool = False


def npu_number(port: str | None) -> int | None:
    match = re.fullmatch(r"npu([0-9]{1,3})", port or "", re.IGNORECASE)
    return int(match[1]) if match else None


def nic_ports(site: Site, servers: Iterable[Server]) -> dict[str, tuple[NicPort, ...]]:
    """By server. A port without a cable in the inventory follows the plan without its overrides."""
    profile_under = cache(lambda applied: (profile_of(applied.policy), applied.policy.mtu))
    plan_wide = cache(lambda: (profile_of(site.plan), site.plan.mtu))

    @cache
    def profiles_at(switch: str) -> dict[str | None, tuple[NicProfile, Mtu]]:
        policies = site.policies.of_ports(site.switches[switch]) if switch in site.switches else {}
        return {port: profile_under(applied) for applied, ports in policies.items() for port in ports}

    def ports_of(server: Server) -> tuple[NicPort, ...]:
        profiles: dict[str, tuple[NicProfile, Mtu]] = {}
        for cabled, link in site.cables[server.name].items():
            switch, port = link.other(server.name)
            for name in server.bonds.get(str(cabled), (str(cabled),)):
                profiles[name] = profiles_at(switch).get(port) or plan_wide()
        for name in _listed(server):
            if name not in profiles and (server.name, name) not in management:
                profiles[name] = plan_wide()
        return tuple(_port(server, name, *profiles[name]) for name in sorted(profiles, key=_natural))

    management = {end for link in site.links if link.kind == "management" for end in (link.a, link.b)}
    return {server.name: ports_of(server) for server in servers}


def _listed(server: Server) -> list[str]:
    count = server.data.get("npus", 0) if server.nic == "ascend" else 0
    if type(count) is not int or not 0 <= count <= 64:
        raise InputError(f"`npus` of `{server.name}` is not a count", "write, say, `npus: 8`", server.source)
    netdevs = (name for key in server.rdma for name in server.bonds.get(key, (key,)))
    return [*netdevs, *(f"npu{number}" for number in range(count))]


def _port(server: Server, name: str, profile: NicProfile, mtu: Mtu) -> NicPort:
    bond = next((bond for bond, members in server.bonds.items() if name in members), name)
    rdma = server.rdma.get(name) or server.rdma.get(bond)
    for device in (name, rdma or name):
        # Quoting keeps a name from the shell, but not from a tool's options or from the path around it.
        if not device.isprintable() or device.startswith("-") or ".." in device.split("/"):
            raise InputError(
                f"{device!r} of `{server.name}` cannot be the name of a device",
                "use the names that `ibdev2netdev` or `rdma link show` prints",
                server.source,
            )
    if npu_number(name) is not None:
        return NicPort(name, "ascend" if server.nic else None, None, profile, mtu)
    return NicPort(name, None if server.nic == "ascend" else server.nic, rdma, profile, mtu, bond != name)


def _natural(name: str) -> list[str]:
    return [part.zfill(8) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]
