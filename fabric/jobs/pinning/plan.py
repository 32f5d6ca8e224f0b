"""From a request to launcher arguments, and to the files that job scripts read."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fabric.errors import InputError
from fabric.files import write_text
from fabric.findings import Finding, Proof
from fabric.jobs.pinning.advice import objections
from fabric.jobs.pinning.cpusets import format_list
from fabric.jobs.pinning.launchers import LAUNCHERS, WRAPPER, Launch
from fabric.jobs.pinning.layout import Rank, Shape, lay_out, strays
from fabric.jobs.pinning.machine import AMD, NVIDIA, Machine, cpus_of

COUNT_FILE, ARGUMENTS_FILE = "AZ_MPI_NP", "AZ_MPI_ARGS"
_LOCAL_RANK = ("OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")


@dataclass(frozen=True)
class Pinning:
    shape: Shape
    launcher: str
    total_processes: int
    launch: Launch
    warnings: tuple[Finding, ...]  # any of them withholds the arguments, unless forced

    @property
    def proved(self) -> Iterator[Proof]:
        count = self.shape.processes
        yield Proof("oversubscribed", 0 if self.shape.oversubscribed else count, count, "processes")
        if self.shape.per_accelerator and self.launch.ranks:
            yield Proof("far-from-accelerator", count - len(strays(self.launch.ranks)), count, "processes")

    @property
    def has_wrapper(self) -> bool:
        return self.launch.wrapped or any(rank.accelerator for rank in self.launch.ranks)


def plan_pinning(
    machine: Machine,
    processes: int | None = None,
    threads: int = 1,
    nodes: int = 1,
    launcher: str = "openmpi",
) -> Pinning:
    """`processes` is for one node; by default, as many as fill its cores."""
    cores = len(machine.cores)
    if nodes < 1:
        raise InputError(f"a job cannot run on {nodes} nodes", "use 1 or more")
    for count, what in ((threads, "threads"), (processes, "processes")):
        if count is not None and not 1 <= count <= cores:
            raise InputError(f"{count} {what} cannot be pinned to {cores} cores", f"use 1 to {cores} {what}")
    shape = Shape(machine, processes or cores // threads, threads, nodes)
    ranks = lay_out(shape)
    launch = LAUNCHERS[launcher](shape, ranks)
    return Pinning(shape, launcher, nodes * shape.processes, launch, tuple(objections(shape, ranks)))


def remove_files(folder: Path) -> None:
    """So that a script cannot go on with the arguments of an earlier run."""
    for name in (ARGUMENTS_FILE, COUNT_FILE, WRAPPER):
        try:
            (folder / name).unlink(missing_ok=True)
        except OSError as error:
            message = f"cannot replace `{folder / name}`: {error.strerror}"
            raise InputError(message, "run in a folder that you can write to") from None


def write_files(pinning: Pinning, folder: Path) -> None:
    if pinning.has_wrapper:
        write_text(folder / WRAPPER, "\n".join(_wrapper(pinning.launch)) + "\n", 0o777)
    write_text(folder / COUNT_FILE, str(pinning.total_processes))
    write_text(folder / ARGUMENTS_FILE, pinning.launch.arguments)


def _wrapper(launch: Launch) -> Iterator[str]:
    local_rank = "".join(f"${{{name}:-" for name in _LOCAL_RANK) + "}" * len(_LOCAL_RANK)
    yield "#!/bin/sh"
    yield "# Written by `fabricc pin`, format 1. Runs its arguments with what this local rank was given."
    yield from _device_order(launch)
    yield f'case "{local_rank}" in'
    for number, rank in enumerate(launch.ranks):
        steps = [f"export {name}={shlex.quote(value)}" for name, value in _devices(rank)]
        if launch.wrapper_binds:
            steps.append(f'set -- taskset -c {format_list(cpus_of(rank.cores))} "$@"')
        yield f"  {number}) {'; '.join(steps)} ;;"
    yield f'  *) echo "{WRAPPER}: the local rank is not 0 to {len(launch.ranks) - 1}" >&2; exit 1 ;;'
    yield "esac"
    yield 'exec "$@"'


def _device_order(launch: Launch) -> Iterator[str]:
    """Renumber the GPUs, so that local rank N finds its own as device N."""
    devices = [rank.accelerator for rank in launch.ranks if rank.accelerator]
    order = ",".join(str(device.number) for device in devices)
    if devices and devices[0].vendor == NVIDIA:
        yield f"export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={order}"
    elif devices and devices[0].vendor == AMD:
        yield f"export ROCR_VISIBLE_DEVICES={order}"


def _devices(rank: Rank) -> Iterator[tuple[str, str]]:
    if rank.accelerator and rank.accelerator.kind == "NPU":
        yield "ASCEND_DEVICE_ID", str(rank.accelerator.number)
    if rank.nic and rank.nic.rdma:
        yield "UCX_NET_DEVICES", f"{rank.nic.rdma}:1"
