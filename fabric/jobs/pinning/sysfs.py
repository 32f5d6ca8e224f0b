"""This machine, from Linux's /sys. It needs no other program and no network."""

import platform
from collections.abc import Iterable, Iterator
from pathlib import Path

from fabric.errors import UnknownError
from fabric.jobs.pinning.cpusets import parse_list
from fabric.jobs.pinning.machine import CpuSet, Machine, PciDevice, assemble, device_kind


def live_machine(sys: Path = Path("/sys")) -> Machine:
    online = parse_list(_text(sys / "devices/system/cpu/online"))
    if not online:
        raise UnknownError(
            f"cannot read this machine's CPUs from `{sys}`", "run on Linux, or pass `--topology FILE`"
        )
    folders = [sys / f"devices/system/cpu/cpu{cpu}" for cpu in sorted(online)]
    packages = _distinct((folder / "topology/core_siblings_list" for folder in folders), online)
    cores = _distinct((folder / "topology/thread_siblings_list" for folder in folders), online)
    levels = (level for folder in folders for level in folder.glob("cache/index*/level"))
    caches = _distinct(
        (level.with_name("shared_cpu_list") for level in levels if _text(level) == "3"), online
    )
    numa = {
        int(folder.name.removeprefix("node")): parse_list(_text(folder / "cpulist")) & online
        for folder in sys.glob("devices/system/node/node[0-9]*")
    }
    containers = [*packages, *numa.values(), *caches]
    return assemble(
        model=_text(sys / "class/dmi/id/product_name") or platform.machine(),
        host=platform.node(),
        cores=_logical_order(cores or [frozenset([cpu]) for cpu in online], containers),
        packages=packages,
        numa=numa or {0: online},
        caches=_logical_order(caches, containers),
        devices=list(_devices(sys)),
    )


def _text(path: Path) -> str:
    """Kernels and virtual machines leave out many of these files."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _distinct(lists: Iterable[Path], online: CpuSet) -> list[CpuSet]:
    return sorted({cpus for path in lists if (cpus := parse_list(_text(path)) & online)}, key=min)


def _logical_order(parts: list[CpuSet], containers: list[CpuSet]) -> list[CpuSet]:
    """As hwloc counts: down the tree of containers, siblings by their lowest CPU."""
    largest_first = sorted(containers, key=len, reverse=True)
    return sorted(parts, key=lambda part: [min(outer) for outer in (*largest_first, part) if part <= outer])


def _devices(sys: Path) -> Iterator[PciDevice]:
    for link in sys.glob("bus/pci/devices/*"):
        try:
            pci_class, vendor, product = (
                int(_text(link / name), 16) for name in ("class", "vendor", "device")
            )
        except ValueError:
            cause = f"cannot read what the PCI device `{link}` is, and it may be an accelerator or a NIC"
            raise UnknownError(cause, "check its permissions, or pass `--topology FILE`") from None
        if kind := device_kind(pci_class >> 8, vendor, product):
            yield PciDevice(
                kind,
                vendor,
                address=link.name,
                cpus=parse_list(_text(link / "local_cpulist")),
                bridges=tuple(part for part in link.resolve().parent.parts if ":" in part),
                rdma=min((path.name for path in link.glob("infiniband/*")), default=None),
                netdev=min((path.name for path in link.glob("net/*")), default=None),
            )
