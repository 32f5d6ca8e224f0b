"""Why a number of processes and threads suits a machine badly."""

from collections.abc import Iterator, Sequence

from fabric.findings import Finding, Severity
from fabric.grouping import grouped
from fabric.jobs.pinning.layout import Rank, Shape, strays
from fabric.jobs.pinning.machine import Machine


def objections(shape: Shape, ranks: Sequence[Rank]) -> Iterator[Finding]:
    cores = len(shape.machine.cores)
    if shape.oversubscribed:
        yield Finding(
            "oversubscribed",
            "warning",
            f"{shape.processes} processes of {shape.threads} threads need"
            f" {shape.processes * shape.threads} cores, and the machine has {cores}",
            f"use at most {cores // shape.processes} threads",
        )
    if not shape.per_accelerator:
        yield from _imbalance(shape)
        yield from _cache_misfit(shape)
    elif not shape.oversubscribed and strays(ranks):
        yield _too_few_local_cores(shape, ranks)


def left_out(machine: Machine, severity: Severity) -> Iterator[Finding]:
    """`severity` is for one that may be the job's own. One of another make or kind is a note."""
    for device in machine.left_out:
        used = machine.accelerators[0]
        why = "has no number from its driver" if device.kind == used.kind else f"is no {used.kind}"
        yield Finding(
            "accelerator-left-out",
            severity if (device.kind, device.vendor) == (used.kind, used.vendor) else "info",
            f"the {device.kind} at {device.address} {why}, and is left out",
            "if jobs should use it, check that its driver lists it, and write the topology again",
        )


def _imbalance(shape: Shape) -> Iterator[Finding]:
    machine, processes = shape.machine, shape.processes
    domains, caches = len(machine.domains), len(machine.caches)
    multiples = (caches * each for each in range(1, machine.smallest_cache + 1))
    balanced = sorted({*multiples, len(machine.cores)})
    if processes in balanced:
        return
    shown = balanced if len(balanced) <= 12 else [*balanced[:3], "...", *balanced[-2:]]
    help = f"use {', '.join(map(str, shown))} processes"
    if processes % 2 and processes % domains:
        message = f"{processes} is an odd number of processes, which loads the NUMA domains unequally"
        yield Finding("odd-processes", "warning", message, help)
    elif processes > domains and processes % domains:
        message = f"{processes} processes do not divide among {domains} NUMA domains"
        yield Finding("uneven-numa", "warning", message, help)
    if processes > caches:
        message = f"{processes} processes do not divide among {caches} L3 caches"
        yield Finding("uneven-l3", "warning", message, help)


def _cache_misfit(shape: Shape) -> Iterator[Finding]:
    size, caches = shape.machine.smallest_cache, len(shape.machine.caches)
    used = max(1, shape.processes // caches) * shape.threads
    if shape.threads > 1 and used != size:
        fits = [f"{caches * each} x {size // each}" for each in range(1, size + 1) if size % each == 0]
        yield Finding(
            "l3-misfit",
            "warning",
            f"{used} threads would run on an L3 cache of {size} cores",
            f"these processes x threads fill each cache: {', '.join(fits)}",
        )


def _too_few_local_cores(shape: Shape, ranks: Sequence[Rank]) -> Finding:
    machine = shape.machine
    most = min(
        len(machine.cores_with(devices[0].cpus)) // len(devices)
        for devices in grouped(machine.accelerators, lambda device: device.cpus)
    )
    return Finding(
        "far-from-accelerator",
        "warning",
        f"there are too few cores beside {', '.join(device.name for device in strays(ranks))}"
        f" for {shape.threads} threads each",
        f"use at most {most} threads" if most else "give the machine more cores beside its accelerators",
    )
