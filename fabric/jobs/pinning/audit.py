"""What is wrong with where running processes sit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fabric.findings import Finding, NotEvaluated, Proof, Verdict
from fabric.jobs.pinning.cpusets import format_list
from fabric.jobs.pinning.machine import NVIDIA, Cores, Machine, by_cache, by_domain
from fabric.jobs.pinning.processes import Process

GpuUsers = Mapping[int | None, set[int]]

_REPIN = "launch with the arguments of `fabricc pin -pps`"


def audit(machine: Machine, processes: Sequence[Process], gpu_users: GpuUsers | None) -> Verdict:
    """`gpu_users` is None where it could not be read."""
    results: list[Finding | NotEvaluated | Proof] = [
        *_crowding(machine, processes),
        *_numa(machine, processes),
    ]
    results += _idle_parts(machine, processes)
    if len(processes) != len(machine.accelerators):  # else any number of threads may serve each one
        results += [*_spanned_caches(machine, processes), *_idle_accelerators(machine, processes)]
    if machine.accelerators:
        results += _accelerator_use(machine, processes, gpu_users)
    return Verdict.of(results, [machine.host])


def _warning(code: str, message: str, help: str = _REPIN) -> Finding:
    return Finding(code, "warning", message, help)


def _crowding(machine: Machine, processes: Sequence[Process]) -> Iterator[Finding | Proof]:
    running = sum(process.running for process in processes)
    if running > len(machine.cpus):
        message = f"{running} threads are running on {len(machine.cpus)} CPUs"
        yield _warning("oversubscribed", message, "start fewer processes, or lower OMP_NUM_THREADS")
    for process in processes:
        crowded = process.running > len(process.allowed)
        yield Proof("threads-share-cores", int(not crowded), 1, "processes")
        if crowded:
            yield _warning(
                "threads-share-cores",
                f"{process.running} threads are mapped to {len(process.allowed)} core(s),"
                f" for pid ({process.pid})",
            )


def _numa(machine: Machine, processes: Sequence[Process]) -> Iterator[Finding | Proof]:
    for process in processes:
        domains = machine.numa_of(process.allowed)
        yield Proof("spans-numa", int(len(domains) == 1), 1, "processes")
        if process.running and len(domains) > 1:
            yield _warning(
                "spans-numa", f"pid ({process.pid}) may run in NUMA domains {format_list(domains)}"
            )


def _idle_parts(machine: Machine, processes: Sequence[Process]) -> Iterator[Finding]:
    count = len(processes)
    allowed = frozenset().union(*(process.allowed for process in processes))
    last = frozenset(process.last_cpu for process in processes)
    for code, parts, split, cpus in (
        ("idle-numa", "NUMA domains", by_domain, allowed),
        ("idle-l3", "L3 caches", by_cache, last),
    ):
        used = len(split(machine.cores_with(cpus)))
        if used < sum(min(share, len(split(cores))) for cores, share in _homes(machine, count)):
            yield _warning(code, f"{count} processes use {used} of {len(split(machine.cores))} {parts}")


def _homes(machine: Machine, count: int) -> list[tuple[Cores, int]]:
    """Which cores how many processes should spread over."""
    if count != len(machine.accelerators):
        return [(machine.cores, count)]
    shares = Counter(device.cpus for device in machine.accelerators)
    return [(machine.cores_with(cpus), share) for cpus, share in shares.items()]


def _spanned_caches(machine: Machine, processes: Sequence[Process]) -> Iterator[Finding]:
    """The first offender stands for all."""
    if sum(process.running for process in processes) <= len(processes):
        return
    for process in processes:
        caches = {core.l3 for core in machine.cores_with(process.allowed) if core.l3 is not None}
        if len(caches) > 1:
            yield _warning(
                "spans-l3", f"the threads of pid ({process.pid}) span L3 caches {format_list(caches)}"
            )
            return


def _idle_accelerators(machine: Machine, processes: Sequence[Process]) -> Iterator[Finding]:
    count, running = len(machine.accelerators), sum(process.running for process in processes)
    if count and running != count:
        yield _warning(
            "accelerator-count",
            f"the machine has {count} {machine.accelerators[0].kind}s,"
            f" but {'only ' if running < count else ''}{running} threads are running",
            "start one process for each accelerator",
        )


def _accelerator_use(
    machine: Machine, processes: Sequence[Process], users: GpuUsers | None
) -> Iterator[Finding | NotEvaluated]:
    if machine.accelerators[0].vendor != NVIDIA:
        yield NotEvaluated("far-from-accelerator", "only NVIDIA GPUs are asked which processes use them")
        return
    if users is None:
        message = "`nvidia-smi` did not say which processes use the GPUs"
        yield Finding("sample-incomplete", "unknown", message, "check that it runs on this machine")
        return
    for process in processes:
        gpus = [gpu for gpu in machine.accelerators if process.pid in users.get(gpu.number, ())]
        if not gpus:
            yield _warning("no-accelerator", f"pid ({process.pid}) uses no GPU", "check the program's log")
        for gpu in gpus:
            if machine.numa_of(gpu.cpus).isdisjoint(machine.numa_of(process.allowed)):
                message = f"pid ({process.pid}) uses {gpu.name}, which is outside its NUMA domains"
                yield _warning("far-from-accelerator", message)
    for number, pids in users.items():
        if foreign := pids - {process.pid for process in processes}:
            message = f"GPU {number} is also used by pid ({', '.join(map(str, sorted(foreign)))})"
            yield _warning("foreign-process", message, "ask the scheduler for the whole node")
