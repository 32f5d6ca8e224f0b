"""Which cores, accelerator and NIC each process gets, whatever launches it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

from fabric.grouping import grouped
from fabric.jobs.pinning.machine import Cores, Machine, PciDevice, by_cache, by_domain, cpus_of


@dataclass(frozen=True)
class Rank:
    cores: Cores
    accelerator: PciDevice | None = None
    nic: PciDevice | None = None


@dataclass(frozen=True)
class Shape:
    """What is to run on each node."""

    machine: Machine
    processes: int
    threads: int
    nodes: int = 1

    @property
    def per_accelerator(self) -> bool:
        return self.processes == len(self.machine.accelerators)

    @property
    def fills_machine(self) -> bool:
        return self.threads == 1 and self.processes == len(self.machine.cores)

    @property
    def oversubscribed(self) -> bool:
        return self.processes * self.threads > len(self.machine.cores)


def lay_out(shape: Shape) -> list[Rank]:
    """In device order with one process for each accelerator; otherwise domain by domain."""
    machine = shape.machine
    if not shape.per_accelerator:
        return [Rank(cores) for cores in _spread(machine.cores, shape.processes, shape.threads)]
    cores = dict(_beside_accelerators(shape))
    nics = dict(_nearest_nics(machine))
    return [Rank(cores[device], device, nics.get(device)) for device in machine.accelerators]


def _spread(cores: Cores, processes: int, threads: int) -> list[Cores]:
    """Evenly over NUMA domains, then over caches. A process spans them only if it cannot fit."""
    domains, caches = by_domain(cores), by_cache(cores)
    for parts in (domains, caches):
        if len(parts) > 1 and (counts := _deal(processes, [len(part) // threads for part in parts])):
            shares = [_spread(part, count, threads) for part, count in zip(parts, counts, strict=True)]
            if threads == 1 and parts is caches:
                return [share for turn in zip_longest(*shares) for share in turn if share]
            return [one for share in shares for one in share]
    threads = min(threads, len(cores))
    if processes * threads <= len(cores) and len(caches) == 1:
        starts = [number * threads for number in range(processes)]
    else:
        starts = [min(number * len(cores) // processes, len(cores) - threads) for number in range(processes)]
    return [cores[start : start + threads] for start in starts]


def _deal(count: int, capacities: Sequence[int]) -> list[int] | None:
    """One to each in turn, passing over the full ones; None if there is too little room."""
    if count > sum(capacities):
        return None
    seats = sorted((turn, part) for part, capacity in enumerate(capacities) for turn in range(capacity))
    taken = Counter(part for _, part in seats[:count])
    return [taken[part] for part in range(len(capacities))]


def _beside_accelerators(shape: Shape) -> Iterator[tuple[PciDevice, Cores]]:
    machine = shape.machine
    claimed = {cpu for device in machine.accelerators for cpu in device.cpus}
    free = set(machine.cores)
    neighbourhoods = grouped(machine.accelerators, lambda device: device.cpus)
    for devices in sorted(neighbourhoods, key=lambda devices: len(devices[0].cpus)):
        local = machine.cores_with(devices[0].cpus)
        pool = free.intersection(local)
        # Where those are too few, borrow: idle domains before other accelerators', the same socket first.
        spare = sorted(
            free - pool,
            key=lambda core: (
                core.cpus[0] in claimed,
                core.package != local[0].package,
                core.number < local[0].number,
                core.number,
            ),
        )
        pool.update(spare[: max(0, len(devices) * shape.threads - len(pool))])
        shares = _spread(local if shape.oversubscribed else tuple(sorted(pool)), len(devices), shape.threads)
        free.difference_update(*shares)
        yield from zip(devices, shares, strict=True)


def strays(ranks: Sequence[Rank]) -> list[PciDevice]:
    """The accelerators whose process has cores that are not local to them."""
    return [
        rank.accelerator
        for rank in ranks
        if rank.accelerator and not cpus_of(rank.cores) <= rank.accelerator.cpus
    ]


def _nearest_nics(machine: Machine) -> Iterator[tuple[PciDevice, PciDevice]]:
    """RDMA NICs if there are any: local, behind the same PCI switch, and least used."""
    nics = [nic for nic in machine.nics if nic.rdma] or machine.nics
    uses: Counter[PciDevice] = Counter()
    for device in machine.accelerators if nics else ():
        nic = min(nics, key=lambda nic: (nic.cpus.isdisjoint(device.cpus), -_shared(nic, device), uses[nic]))
        uses[nic] += 1
        yield device, nic


def _shared(a: PciDevice, b: PciDevice) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(a.bridges, b.bridges, strict=False))))
