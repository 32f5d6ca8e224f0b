"""The variables that make NCCL, UCX and HCCL mark their traffic as planned."""

from collections.abc import Iterable, Sequence

from fabric.errors import FabriccError
from fabric.servers.nic.ports import NicPort, nic_ports
from fabric.servers.nic.profile import NicProfile, profile_of
from fabric.site.model import Server, Site


def server_variables(site: Site, servers: Iterable[Server]) -> dict[str, str]:
    """For a job on these servers: overrides count, and RDMA devices are named if all have the same."""
    ports = nic_ports(site, servers)
    profiles = {port.profile: host for host, each in ports.items() for port in each}
    markings = {(each.roce_dscp, each.roce_priority): host for each, host in profiles.items()}
    if len(markings) > 1:
        found = "; ".join(
            f"DSCP {dscp}, priority {prio} on {host}" for (dscp, prio), host in markings.items()
        )
        raise FabriccError(
            f"the plan's overrides mark RoCE in more than one way: {found}",
            "a job takes one marking: select its servers with `--limit`",
        )
    variables = marking_variables(next(iter(profiles)) if profiles else profile_of(site.plan))
    devices = {_devices(each) for each in ports.values()} - {""}
    if len(devices) == 1:
        (names,) = devices
        # Without the `=`, NCCL takes a name as a prefix: mlx5_1 would match mlx5_10.
        variables |= {"NCCL_IB_HCA": f"={names}", "UCX_NET_DEVICES": names}
    return variables


def marking_variables(profile: NicProfile) -> dict[str, str]:
    return {
        "NCCL_IB_TC": str(profile.tos),
        "NCCL_IB_SL": str(profile.roce_priority),
        "UCX_IB_TRAFFIC_CLASS": str(profile.tos),
        "HCCL_RDMA_TC": str(profile.roce_dscp << 2),  # HCCL takes only multiples of 4
        "HCCL_RDMA_SL": str(profile.roce_priority),
    }


def _devices(ports: Sequence[NicPort]) -> str:
    return ",".join(dict.fromkeys(f"{port.rdma}:1" for port in ports if port.rdma))
