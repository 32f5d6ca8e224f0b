"""hwloc-calc judges the masks, and Open MPI says where it would put each rank."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from fabric.jobs.pinning.hwloc import read_machine
from fabric.jobs.pinning.launchers import Launch
from fabric.jobs.pinning.layout import Rank
from fabric.jobs.pinning.plan import Pinning, plan_pinning, write_files
from fabric.jobs.pinning.sysfs import live_machine
from tests.support.judges import mpirun, require
from tests.support.machines import SHAPES, write_machine

REAL = [
    "epyc7451-8numa-smt",
    "epyc7763-2numa-16l3",
    "xeon-interleaved-smt-3gpu-ib",
    "power8-4gpu-sparse-cpus",
    "dgx2-16gpu-v2",
    "dgx2-16gpu-v3",
]


@pytest.fixture(params=[*SHAPES, *REAL])
def judged(request, tmp_path):
    """A machine, and its file for the judge: hwloc 2.9 cannot load format 3."""
    if request.param in SHAPES:
        path = write_machine(tmp_path, request.param)
    else:
        path = request.getfixturevalue("samples") / "hwloc" / f"{request.param}.xml"
    return read_machine(path), path.with_name(path.name.replace("-v3", "-v2"))


def shapes(machine):
    cores, caches, devices = len(machine.cores), len(machine.caches), len(machine.accelerators)
    counts = {cores, caches, 2 * caches, len(machine.domains), devices, 3}
    return sorted({(p, t) for p in counts if 0 < p <= cores for t in (1, cores // p)})


def test_masks_agree_with_hwloc_calc(judged):
    require("hwloc-calc")
    machine, path = judged
    places, masks = [], []
    for processes, threads in shapes(machine):
        pinning = plan_pinning(machine, processes, threads, launcher="srun")
        found = [int(mask, 16) for mask in re.findall(r"0x\w+", pinning.launch.arguments)]
        assert len(found) == processes
        if threads > 1 or not pinning.shape.per_accelerator:
            assert sum(found).bit_count() == sum(mask.bit_count() for mask in found), "masks overlap"
        places += [" ".join(f"core:{core.number}" for core in rank.cores) for rank in pinning.launch.ranks]
        masks += found
    for device in (*machine.accelerators, *machine.nics):
        places.append(f"pci={device.address}")
        masks.append(sum(1 << cpu for cpu in device.cpus))
    command = ["hwloc-calc", "-i", path, "--taskset"]
    answer = subprocess.run(
        command, input="\n".join(places) + "\n", capture_output=True, text=True, check=True
    )
    assert [int(mask, 16) for mask in re.findall(r"^0x\w+", answer.stdout, re.MULTILINE)] == masks


def test_open_mpi_maps_the_ranks_as_promised(judged):
    machine, path = judged
    launches = (plan_pinning(machine, *shape).launch for shape in shapes(machine))
    one_of_each_form = {re.sub("[0-9,]+", "", launch.arguments): launch for launch in launches}
    for launch in one_of_each_form.values():
        dry = ["-H", "localhost:999", "--do-not-launch", "--display-map", "-np", len(launch.ranks)]
        output = mpirun(*dry, *launch.arguments.split(), "true", HWLOC_XMLFILE=str(path))
        lines = re.findall(r"Process rank: \d+ Bound: (.*)", output)
        # The list of cores is cut short on large machines; the picture after it, `[B./..][../..]`, is whole.
        pictures = [re.findall(r"[B.]+", line.rpartition(":")[2]) for line in lines]
        bound = [[core for core, threads in enumerate(picture) if "B" in threads] for picture in pictures]
        promised = [
            [] if launch.wrapper_binds else [core.number for core in rank.cores] for rank in launch.ranks
        ]
        assert bound == promised, launch.arguments


def test_the_wrapper_binds_real_ranks():
    require("taskset")
    machine = live_machine()
    cores = [core for core in machine.cores if os.sched_getaffinity(0).issuperset(core.cpus)][:2][::-1]
    if len(cores) < 2:
        pytest.skip("needs two cores")
    launch = Launch(
        "--bind-to none --map-by ppr:2:node sh AZ_MPI_RANK", [Rank((core,)) for core in cores], True, True
    )
    write_files(Pinning(None, "openmpi", 2, launch, ()), Path())
    report = "echo rank $OMPI_COMM_WORLD_LOCAL_RANK $(taskset -p $$)"
    output = mpirun("-H", "localhost:2", "-np", 2, *launch.arguments.split(), "sh", "-c", report)
    masks = {int(rank): int(mask, 16) for rank, mask in re.findall(r"rank (\d) .*: (\w+)", output)}
    assert masks == {rank: sum(1 << cpu for cpu in core.cpus) for rank, core in enumerate(cores)}


@pytest.mark.parametrize(("processes", "threads"), [(2, 1), (2, 6), (6, 1), (8, 6)])
def test_open_mpi_gives_each_node_its_share(tmp_path, processes, threads):
    path = write_machine(tmp_path, "B")
    pinning = plan_pinning(read_machine(path), processes, threads, nodes=2)
    Path("hosts").write_text("n1 slots=96\nn2 slots=96\n")
    dry = ["--hostfile", "hosts", "--do-not-launch", "--do-not-resolve", "--display-map"]
    arguments = ["-np", pinning.total_processes, *pinning.launch.arguments.split()]
    output = mpirun(*dry, *arguments, "true", HWLOC_XMLFILE=str(path))
    assert re.findall(r"Num procs: (\d+)", output) == [str(processes)] * 2
