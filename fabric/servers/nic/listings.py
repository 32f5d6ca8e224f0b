"""Output that lists several devices and names each: `ip link`, `rdma link`, `show_gids` and their like."""

import re
from collections.abc import Iterator

from fabric.grouping import grouped
from fabric.servers.nic.settings import UNSET, Nic, NicReading

MTU_HEADERS = 96  # what Linux takes off a port's MTU before it picks the RoCE MTU (`iboe_get_mtu`)

_NETDEV = r"(?:[0-9]{1,9}: )?(.{1,200}?)(?:@\S+)?: (?:flags=[0-9]+)?<([A-Z_,-]+)> +mtu ([0-9]{1,6})( .*)?"
_HCA = r"hca_id: +(\S+)"
_ACTIVE_MTU = r"active_mtu: +(256|512|1024|2048|4096) \([1-5]\)"
_GID = r"(\S+) ([0-9]) ([0-9]{1,3}) ((?:[0-9a-f]{4}:){7}[0-9a-f]{4})(?: [0-9.]{7,15})? v([12])(?: (\S+))?"
_RDMA_LINK = (  # older releases of iproute2 start with the indexes; a link may have no netdev
    r"(?:link|[0-9]+/[0-9]+:) (\S+)/([0-9]+):? (?:(?:subnet_prefix|lid|sm_lid|lmc) \S+ )*"
    r"state (\w+) physical_state \w+(?: netdev (\S+)(?: netdev_index [0-9]+)?)?"
)
_IBDEV = r"\S+(?: \S+ \(.{1,200} fw \S+)? port [0-9]+(?: \(\w+ ?\))? ==> (\S+) \((Up|Down|NA)\)"
_GID_COUNT = r"n_gids_found=([0-9]{1,5})"

# Every line of these tools that is known, with single spaces.
LINES = (
    *(_NETDEV, _HCA, _ACTIVE_MTU, _GID, _GID_COUNT, _RDMA_LINK, _IBDEV),
    r"(link/\w+|altname|inet6?|valid_lft|ether|[RT]X) .*",
    r"DEV PORT INDEX GID IPv4 VER DEV|[- ]+",
)


def roce_mtu(port_mtu: int) -> int:
    return next((size for size in (4096, 2048, 1024, 512, 256) if size + MTU_HEADERS <= port_mtu), 0)


def read_listings(output: str) -> Iterator[tuple[frozenset[str], NicReading]]:
    """The names of each device, and what is said of it. The words of `output` are one space apart."""
    for name, flags, mtu, rest in re.findall(f"^{_NETDEV}$", output, re.M):
        carrier = re.search(r"\bUP\b.*\b(LOWER_UP|RUNNING)\b", flags)
        link = "UP" if carrier and "state DOWN" not in rest else "DOWN"
        yield frozenset({name}), {Nic.LINK: link, Nic.MTU: roce_mtu(int(mtu)), Nic.PORT_MTU: int(mtu)}
    for device, port, state, netdev in re.findall(f"^{_RDMA_LINK}$", output, re.M):
        name = netdev or (device if port == "1" else f"{device} port {port}")
        yield frozenset({name}), {Nic.LINK: "UP" if state == "ACTIVE" else "DOWN"}
    for name, state in re.findall(f"^{_IBDEV}$", output, re.M):
        yield frozenset({name}), {Nic.LINK: None if state == "NA" else state.upper()}
    _, *parts = re.split(f"^{_HCA}$", output, flags=re.M)
    for name, block in zip(parts[::2], parts[1::2], strict=True):
        active = re.search(f"^{_ACTIVE_MTU}$", block, re.M)
        yield frozenset({name}), {Nic.MTU: int(active[1]) if active else None}
    yield from _gids(output)


def _gids(output: str) -> Iterator[tuple[frozenset[str], NicReading]]:
    """The routable `v2` row, IPv4 first. Only the closing count shows that no row is missing."""
    rows = re.findall(f"^{_GID}$", output, re.M)
    whole = sum(map(int, re.findall(f"^{_GID_COUNT}$", output, re.M))) == len(rows)
    for of_port in grouped(rows, lambda row: row[:2]):
        device, port, *_ = of_port[0]
        netdevs = frozenset(netdev for *_, netdev in of_port) - {"", device}
        found = [
            (not gid.startswith("0000:" * 5 + "ffff"), int(index))
            for _, _, index, gid, version, _ in of_port
            if version == "2" and not gid.startswith("fe80") and ":ffff:a9fe:" not in gid and gid.strip("0:")
        ]
        names = netdevs | {device} if port == "1" else netdevs
        yield names, {Nic.GID: (min(found)[1] if found else UNSET) if whole else None}
