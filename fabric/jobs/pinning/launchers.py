"""A layout in each launcher's words, with the binding that those words produce."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from fabric.grouping import grouped
from fabric.jobs.pinning.cpusets import format_list, mask
from fabric.jobs.pinning.layout import Rank, Shape, strays
from fabric.jobs.pinning.machine import MELLANOX, Cores, Machine, by_cache, by_domain, cpus_of

WRAPPER = "AZ_MPI_RANK"


class Launch(NamedTuple):
    arguments: str
    ranks: Sequence[Rank]  # empty where the launcher chooses the cores
    wrapped: bool = False  # the arguments end in the wrapper
    wrapper_binds: bool = False


_Form = Callable[[Shape, Sequence[Rank]], Launch | None]


def openmpi(shape: Shape, ranks: Sequence[Rank]) -> Launch:
    forms = (_core_list, _by_core) if shape.fills_machine else (_by_cache, _core_list, _by_core)
    return _first_form(forms, shape, ranks)


def openmpi5(shape: Shape, ranks: Sequence[Rank]) -> Launch:
    """It has no `cpulist` binding, and binds all ranks of `ppr:K:numa` to the domain's first cache."""
    return _first_form((_pe_list, _per_cache, _by_core), shape, ranks)


def _first_form(forms: Sequence[_Form], shape: Shape, ranks: Sequence[Rank]) -> Launch:
    """The first that can express the layout; failing that, the wrapper binds."""
    for form in forms:
        if (launch := form(shape, ranks)) and (shape.nodes == 1 or _closes_node(launch, shape.machine)):
            reordered = [rank.accelerator for rank in launch.ranks] != [rank.accelerator for rank in ranks]
            if reordered and shape.threads > 1:
                return Launch(f"{launch.arguments} -report-bindings sh {WRAPPER}", launch.ranks, wrapped=True)
            return Launch(f"{launch.arguments} -report-bindings", launch.ranks)
    arguments = f"--bind-to none --map-by ppr:{shape.processes}:node sh {WRAPPER}"
    return Launch(arguments, ranks, wrapped=True, wrapper_binds=True)


def _closes_node(launch: Launch, machine: Machine) -> bool:
    """Open MPI moves on to the next node only when every core is taken, or every domain of `ppr` is."""
    if "ppr:" not in launch.arguments:
        return len(launch.ranks) == len(machine.cores)
    return len({rank.cores[0].numa for rank in launch.ranks}) == len(machine.domains)


def _core_list(shape: Shape, ranks: Sequence[Rank]) -> Launch | None:
    """Open MPI 4.1 deals the listed cores' CPUs out by rising number, whatever the order of the list."""
    dealt = sorted(ranks, key=lambda rank: rank.cores[0].cpus)
    lowest = sorted(cpu for rank in ranks for cpu in rank.cores[0].cpus)[: len(ranks)]
    if shape.threads > 1 or lowest != [rank.cores[0].cpus[0] for rank in dealt]:
        return None
    listed = dealt if shape.per_accelerator else _cache_by_cache(ranks)
    numbers = ",".join(str(rank.cores[0].number) for rank in listed)
    return Launch(f"--bind-to cpulist:ordered --cpu-list {numbers}", dealt)


def _by_cache(shape: Shape, ranks: Sequence[Rank]) -> Launch | None:
    machine = shape.machine
    real_caches = {core.l3 for core in machine.cores} - {None}
    if len(real_caches) != len(machine.caches) or not (shares := _equal_shares(machine, ranks)):
        return None
    bound = [
        replace(rank, cores=cache)
        for domain, share in shares
        for rank, cache in zip(share, cycle(by_cache(domain)))
    ]
    alone = len({rank.cores for rank in bound}) == len(bound) and shape.threads <= machine.smallest_cache
    if shape.threads > 1 and not alone and (shape.per_accelerator or not shape.oversubscribed):
        return None
    return Launch(f"--bind-to l3cache --map-by ppr:{len(shares[0][1])}:numa", bound)


def _pe_list(shape: Shape, ranks: Sequence[Rank]) -> Launch | None:
    """For one node only: `ppr` is what says how many ranks a node takes."""
    if shape.threads > 1 or shape.nodes > 1:
        return None
    ranks = ranks if shape.per_accelerator else _cache_by_cache(ranks)
    numbers = ",".join(str(rank.cores[0].number) for rank in ranks)
    return Launch(f"--bind-to core --map-by pe-list={numbers}:ordered", ranks)


def _per_cache(shape: Shape, ranks: Sequence[Rank]) -> Launch | None:
    caches, ordered = shape.machine.caches, sorted(ranks, key=lambda rank: rank.cores[0])
    real_caches = {core.l3 for core in shape.machine.cores} - {None}
    if not len(ranks) == len(caches) == len(real_caches):
        return None
    paired = list(zip(ordered, caches, strict=True))
    if not all(set(rank.cores) <= set(cache) for rank, cache in paired):
        return None
    return Launch(
        "--bind-to l3cache --map-by ppr:1:l3cache", [replace(rank, cores=cache) for rank, cache in paired]
    )


def _by_core(shape: Shape, ranks: Sequence[Rank]) -> Launch | None:
    shares, threads = _equal_shares(shape.machine, ranks), shape.threads
    if not shares or any(len(shares[0][1]) * threads > len(domain) for domain in shape.machine.domains):
        return None
    packed = [
        replace(rank, cores=domain[number * threads : (number + 1) * threads])
        for domain, share in shares
        for number, rank in enumerate(share)
    ]
    if not shape.per_accelerator and _cache_load(packed) != _cache_load(ranks):
        return None
    return Launch(f"--bind-to core --map-by ppr:{len(shares[0][1])}:numa:PE={threads}", packed)


def _equal_shares(machine: Machine, ranks: Sequence[Rank]) -> list[tuple[Cores, tuple[Rank, ...]]]:
    """Each used domain with its ranks, if `ppr:K:numa`, which fills domains in order, gives just that."""
    if machine.numa_nodes != len(machine.domains) or strays(ranks):
        return []
    shares = grouped(sorted(ranks, key=lambda rank: rank.cores[0]), lambda rank: rank.cores[0].numa)
    paired = list(zip(machine.domains, shares, strict=False))
    equal = all(
        len(share) == len(shares[0]) and all(set(rank.cores) <= set(domain) for rank in share)
        for domain, share in paired
    )
    return paired if equal else []


def _cache_load(ranks: Sequence[Rank]) -> Counter[tuple[int, int | None]]:
    return Counter((core.numa, core.l3) for rank in ranks for core in rank.cores)


def _cache_by_cache(ranks: Sequence[Rank]) -> list[Rank]:
    """The first core of every cache, then the second of every cache, and so on."""
    caches = by_cache(sorted(rank.cores[0] for rank in ranks))
    turn = {core: position for cache in caches for position, core in enumerate(cache)}
    return sorted(ranks, key=lambda rank: (turn[rank.cores[0]], rank.cores[0]))


def intel(shape: Shape, ranks: Sequence[Rank]) -> Launch:
    machine = shape.machine
    if shape.threads == 1:
        ranks = ranks if shape.per_accelerator else _cache_by_cache(ranks)
        pinning = "I_MPI_PIN_PROCESSOR_LIST " + ",".join(str(rank.cores[0].cpus[0]) for rank in ranks)
    elif not shape.per_accelerator and shape.processes < len(machine.caches):
        pinning, ranks = "I_MPI_PIN_DOMAIN auto:compact", ()
    elif _is_packed(shape, ranks):
        pinning = f"I_MPI_PIN_DOMAIN {len(cpus_of(ranks[0].cores))}:compact"
    else:
        pinning = f"I_MPI_PIN_DOMAIN [{','.join(hex(mask(cpus_of(rank.cores))) for rank in ranks)}]"
    may_have_ucx = not machine.nics or any(nic.vendor == MELLANOX for nic in machine.nics)
    ucx = ["FI_PROVIDER mlx", "I_MPI_COLL_EXTERNAL 1"] if may_have_ucx else []
    return Launch(_genv(pinning, *ucx, "I_MPI_DEBUG 6"), ranks)


def mvapich2(shape: Shape, ranks: Sequence[Rank]) -> Launch:
    if shape.threads == 1 and not shape.per_accelerator:
        settings, ranks = ["MV2_CPU_BINDING_POLICY=scatter", "MV2_CPU_BINDING_LEVEL=core"], ()
    elif _is_packed(shape, ranks):
        settings = [
            f"MV2_THREADS_PER_PROCESS={shape.threads}",
            "MV2_CPU_BINDING_POLICY=hybrid",
            "MV2_HYBRID_BINDING_POLICY=linear",
        ]
    else:
        settings = ["MV2_CPU_MAPPING=" + ":".join(format_list(cpus_of(rank.cores)) for rank in ranks)]
    return Launch(_genv("MV2_SHOW_CPU_BINDING=1", *settings), ranks)


def _is_packed(shape: Shape, ranks: Sequence[Rank]) -> bool:
    """Whether equal ranks take the cores in order, from the first, and leave no gap."""
    cores = tuple(core for rank in ranks for core in rank.cores)
    return cores == shape.machine.cores[: len(cores)] and len({len(core.cpus) for core in cores}) == 1


def _genv(*settings: str) -> str:
    return " ".join(f"-genv {setting}" for setting in settings)


def srun(shape: Shape, ranks: Sequence[Rank]) -> Launch:
    if shape.per_accelerator and shape.threads == 1:
        domains = {domain[0].numa: domain for domain in by_domain(shape.machine.cores)}
        ranks = [replace(rank, cores=domains[rank.cores[0].numa]) for rank in ranks]
    masks = ",".join(hex(mask(cpus_of(rank.cores))) for rank in ranks)
    arguments = f"--mpi=pmix --cpu-bind=mask_cpu:{masks} --ntasks-per-node={shape.processes}"
    if shape.per_accelerator and shape.machine.accelerators[0].kind == "GPU":
        arguments += f" --gpus-per-node={shape.processes}"
    return Launch(arguments, ranks)


def bsub(shape: Shape, ranks: Sequence[Rank]) -> Launch:
    cores = "1" if shape.threads == 1 else f"{shape.threads}, same=numa"
    affinity = f"affinity[core({cores}):membind=localonly:distribute=balance]"
    return Launch(f'-R "span[ptile={shape.processes}] {affinity}"', ())


LAUNCHERS: dict[str, Callable[[Shape, Sequence[Rank]], Launch]] = {
    launcher.__name__: launcher for launcher in (openmpi, openmpi5, intel, mvapich2, srun, bsub)
}
