"""One server's cores, caches, NUMA domains and devices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from fabric.grouping import grouped

DeviceKind = Literal["GPU", "NPU", "NIC"]
CpuSet = frozenset[int]

NVIDIA, AMD, HUAWEI, MELLANOX = 0x10DE, 0x1002, 0x19E5, 0x15B3
_ASCEND_CHIPS = {0xD100, 0xD500, 0xD801, 0xD802, 0xD803}


class Core(NamedTuple):
    number: int  # hwloc's logical number, which Open MPI uses
    cpus: tuple[int, ...]  # the kernel's numbers of its hardware threads
    package: int
    numa: int
    l3: int | None


Cores = tuple[Core, ...]


@dataclass(frozen=True)
class PciDevice:
    kind: DeviceKind
    vendor: int
    address: str  # on the PCI bus
    cpus: CpuSet  # those it is local to
    bridges: tuple[str, ...] = ()  # above it, from the root down
    number: int | None = None  # of an accelerator, as its driver counts
    rdma: str | None = None
    netdev: str | None = None

    @property
    def name(self) -> str:
        if self.kind == "NIC":
            return self.rdma or self.netdev or self.address
        return f"{self.kind} {self.number}"


@dataclass(frozen=True)
class Machine:
    model: str
    host: str
    cores: Cores
    accelerators: tuple[PciDevice, ...]
    nics: tuple[PciDevice, ...]
    numa_nodes: int  # those with memory alone too
    left_out: tuple[PciDevice, ...] = ()  # GPUs that no rank is given

    @cached_property
    def domains(self) -> tuple[Cores, ...]:
        return by_domain(self.cores)

    @cached_property
    def caches(self) -> tuple[Cores, ...]:
        return by_cache(self.cores)

    @cached_property
    def smallest_cache(self) -> int:
        return min(map(len, self.caches))

    @cached_property
    def cpus(self) -> CpuSet:
        return cpus_of(self.cores)

    def cores_with(self, cpus: CpuSet) -> Cores:
        return tuple(core for core in self.cores if not cpus.isdisjoint(core.cpus))

    def numa_of(self, cpus: CpuSet) -> set[int]:
        return {core.numa for core in self.cores_with(cpus)}


def cpus_of(cores: Iterable[Core]) -> CpuSet:
    return frozenset(cpu for core in cores for cpu in core.cpus)


def by_domain(cores: Iterable[Core]) -> tuple[Cores, ...]:
    return grouped(cores, lambda core: core.numa)


def by_cache(cores: Iterable[Core]) -> tuple[Cores, ...]:
    """An L3 that spans NUMA domains counts once in each; with no L3, the domain stands in for it."""
    return grouped(cores, lambda core: (core.numa, core.l3))


def device_kind(pci_class: int, vendor: int, product: int) -> DeviceKind | None:
    """Class 0300 is console video, unless NVIDIA made it."""
    if vendor == HUAWEI and product in _ASCEND_CHIPS:
        return "NPU"
    if pci_class == 0x0302 or (vendor, pci_class) in ((NVIDIA, 0x0300), (AMD, 0x0380), (AMD, 0x1200)):
        return "GPU"
    return "NIC" if pci_class >> 8 == 0x02 or pci_class == 0x0C06 else None


def assemble(
    model: str,
    host: str,
    cores: Sequence[CpuSet],
    packages: Sequence[CpuSet],
    numa: Mapping[int, CpuSet],
    caches: Sequence[CpuSet],
    devices: Sequence[PciDevice],
) -> Machine:
    """Relate the parts by their CPUs. `cores` come in hwloc's logical order."""
    package_of, cache_of = _owners(dict(enumerate(packages))), _owners(dict(enumerate(caches)))
    numa_of = _owners(numa)
    placed = tuple(
        Core(number, cpus, package_of.get(cpus[0], 0), numa_of.get(cpus[0], 0), cache_of.get(cpus[0]))
        for number, cpus in enumerate(tuple(sorted(core)) for core in cores)
    )
    everywhere = cpus_of(placed)
    located = [
        replace(device, cpus=device.cpus & everywhere or everywhere)
        for device in sorted(devices, key=lambda device: device.address)
    ]
    nics = tuple(device for device in located if device.kind == "NIC")
    accelerators = _accelerators(located)
    known = {device.address for device in (*accelerators, *nics)}
    left_out = tuple(device for device in located if device.address not in known)
    return Machine(model, host, placed, accelerators, nics, len(numa), left_out)


def _owners(parts: Mapping[int, CpuSet]) -> dict[int, int]:
    """Each CPU's smallest part. Memory expanders claim CPUs too, but come later or claim more."""
    order = sorted(parts, key=lambda number: (len(parts[number]), number), reverse=True)
    return {cpu: number for number in order for cpu in parts[number]}


def _accelerators(devices: Sequence[PciDevice]) -> tuple[PciDevice, ...]:
    """NPUs if there are any, else GPUs; in the driver's order if it is known, else in PCI order."""
    found = [device for device in devices if device.kind == "NPU"]
    found = found or [device for device in devices if device.kind == "GPU"]
    if numbered := [device for device in found if device.number is not None]:
        return tuple(sorted(numbered, key=lambda device: device.number or 0))
    return tuple(replace(device, number=number) for number, device in enumerate(found))
