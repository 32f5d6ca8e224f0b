"""The machine, a pinning and running processes, as text and as JSON values."""

from collections.abc import Sequence
from typing import Any

from fabric.findings import Verdict
from fabric.grouping import grouped
from fabric.jobs.pinning.audit import GpuUsers
from fabric.jobs.pinning.cpusets import format_list, mask
from fabric.jobs.pinning.launchers import WRAPPER
from fabric.jobs.pinning.machine import Cores, Machine, PciDevice, cpus_of
from fabric.jobs.pinning.plan import ARGUMENTS_FILE, COUNT_FILE, Pinning
from fabric.jobs.pinning.processes import Process
from fabric.report.columns import columns

Document = dict[str, Any]


def machine_document(machine: Machine) -> Document:
    def local(devices: Sequence[PciDevice], domain: Cores) -> list[PciDevice]:
        return [device for device in devices if not device.cpus.isdisjoint(domain[0].cpus)]

    caches = grouped((core for core in machine.cores if core.l3 is not None), lambda core: core.l3)
    return {
        "model": machine.model,
        "host": machine.host,
        "cores": len(machine.cores),
        "cpus": len(machine.cpus),
        "accelerator_kind": machine.accelerators[0].kind if machine.accelerators else None,
        "numa": [
            {
                "id": domain[0].numa,
                **_cpus(domain),
                "accelerators": [device.number for device in local(machine.accelerators, domain)],
                "nics": [device.name for device in local(machine.nics, domain)],
            }
            for domain in machine.domains
        ],
        "l3": [{"id": cache[0].l3, **_cpus(cache)} for cache in caches],
    }


def machine_text(machine: Document) -> str:
    title = f"{machine['model']} ({machine['host']}): {machine['cores']} cores, {machine['cpus']} CPUs"
    numa = columns(
        ("NumaNode id", "Core ids", f"{machine['accelerator_kind'] or 'GPU'} ids", "NICs", "Mask"),
        (
            (row["id"], row["cpus"], _listed(row["accelerators"]), _listed(row["nics"]), row["mask"])
            for row in machine["numa"]
        ),
    )
    caches = columns(("L3Cache id", "Core ids"), ((row["id"], row["cpus"]) for row in machine["l3"]))
    return "\n\n".join((title, numa, caches if machine["l3"] else "No L3 cache."))


def pinning_document(pinning: Pinning) -> Document:
    return {
        "launcher": pinning.launcher,
        "np": pinning.total_processes,
        "threads": pinning.shape.threads,
        "arguments": pinning.launch.arguments,
        "ranks": [
            {
                "rank": number,
                **_cpus(rank.cores),
                "numa": sorted({core.numa for core in rank.cores}),
                "accelerator": rank.accelerator and rank.accelerator.number,
                "nic": rank.nic and rank.nic.name,
            }
            for number, rank in enumerate(pinning.launch.ranks)
        ],
    }


def pinning_text(pinning: Pinning) -> str:
    rows = [
        (number, format_list(cpus_of(rank.cores)), _name(rank.accelerator), _name(rank.nic))
        for number, rank in enumerate(pinning.launch.ranks)
    ]
    table = columns(("Rank", "Core ids", "Accelerator", "NIC"), rows)
    return (
        f"{table if rows else 'The launcher picks the cores.'}\n\n"
        f"Processes in all: {pinning.total_processes}. Arguments for {pinning.launcher}:\n"
        f"{pinning.launch.arguments}\n\n"
        f"Run: export OMP_NUM_THREADS={pinning.shape.threads}; {_command(pinning)} PROGRAM"
    )


def _name(device: PciDevice | None) -> str:
    return device.name if device else "-"


def _command(pinning: Pinning) -> str:
    count, arguments = f"$(cat {COUNT_FILE})", f"$(cat {ARGUMENTS_FILE})"
    special = {"srun": f"srun {arguments}", "bsub": f'eval bsub -n {count} "{arguments}"'}
    # Open MPI's arguments say how many go on a node; those of Intel MPI and MVAPICH2 do not.
    share = (
        f" -ppn {pinning.shape.processes}"
        if pinning.shape.nodes > 1 and not pinning.launcher.startswith("openmpi")
        else ""
    )
    command = special.get(pinning.launcher, f"mpirun -np {count}{share} {arguments}")
    return f"{command} sh {WRAPPER}" if pinning.has_wrapper and not pinning.launch.wrapped else command


def process_rows(machine: Machine, processes: Sequence[Process], users: GpuUsers | None) -> list[Document]:
    return [
        {
            "pid": process.pid,
            "threads": process.threads,
            "running": process.running,
            "last_cpu": process.last_cpu,
            "cpus": format_list(process.allowed),
            "numa": sorted(machine.numa_of(process.allowed)),
            "gpus": [number for number, pids in (users or {}).items() if process.pid in pids],
        }
        for process in processes
    ]


def processes_text(rows: Sequence[Document]) -> str:
    return columns(
        (
            "PID",
            "Total Threads",
            "Running Threads",
            "Last core id",
            "Core id mapping",
            "Numa Node ids",
            "GPU ids",
        ),
        ([_listed(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in rows),
    )


def verdict_text(verdict: Verdict) -> str:
    """Lines that start with `Warning:`, which job scripts search their logs for."""
    lines = [
        f"{finding.severity.capitalize()}: {finding.message} [{finding.code}]\n  help: {finding.help}"
        for finding in verdict.findings
    ]
    return "\n".join([*lines, *(f"Not evaluated: {skipped.reason}" for skipped in verdict.not_evaluated)])


def _cpus(cores: Cores) -> dict[str, str]:
    return {"cpus": format_list(cpus_of(cores)), "mask": hex(mask(cpus_of(cores)))}


def _listed(items: Sequence[object]) -> str:
    return ",".join(map(str, items)) or "-"
