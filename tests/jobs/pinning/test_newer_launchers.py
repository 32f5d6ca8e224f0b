"""Open MPI 5 and Intel MPI say where they put each rank. Both run on this machine alone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fabric.jobs.pinning.cpusets import mask, parse_list
from fabric.jobs.pinning.hwloc import read_machine
from fabric.jobs.pinning.launchers import Launch, intel, openmpi5
from fabric.jobs.pinning.layout import Rank, Shape
from fabric.jobs.pinning.plan import Pinning, plan_pinning, write_files
from fabric.jobs.pinning.sysfs import live_machine
from tests.support.machines import SHAPES, write_machine

pytestmark = pytest.mark.judges

REAL = ["epyc7451-8numa-smt", "epyc7763-2numa-16l3", "xeon-interleaved-smt-3gpu-ib", "dgx2-16gpu-v2"]
REPORT = ("sh", "-c", "echo rank $OMPI_COMM_WORLD_LOCAL_RANK$MPI_LOCALRANKID $(taskset -p $$)")


def output_of(*command, **variables):
    done = subprocess.run(
        list(map(str, command)), env=os.environ | variables, capture_output=True, text=True, timeout=60
    )
    return done.stdout + done.stderr


def installed(variable, program, version):
    path = shutil.which(program, path=f"{os.environ[variable]}/bin" if variable in os.environ else None)
    if not path or version not in output_of(path, "--version"):
        pytest.skip(f"set {variable}; see docs/pinning.md")
    return path


@pytest.fixture(scope="module")
def open_mpi():
    program = installed("OPENMPI5_ROOT", "mpirun", "(Open MPI) 5.")
    local = ["--allow-run-as-root", "--prtemca", "plm_ssh_agent", "false", "--prtemca", "ras", "^slurm"]
    return lambda *words, **variables: output_of(program, *local, "-H", "localhost:999", *words, **variables)


@pytest.fixture
def two_cores():
    """In falling order, which no launcher picks by itself."""
    allowed = os.sched_getaffinity(0)
    cores = [core for core in live_machine().cores if allowed.issuperset(core.cpus)][:2][::-1]
    if len(cores) < 2:
        pytest.skip("needs two cores")
    return [Rank((core,)) for core in cores]


def assert_bound(output, launch):
    found = {int(rank): int(bits, 16) for rank, bits in re.findall(r"rank (\d) .*: (\w+)", output)}
    assert len(found) == len(launch.ranks), output
    for number, rank in enumerate(launch.ranks):
        assert found[number] | mask(rank.cores[0].cpus) == mask(rank.cores[0].cpus), output


@pytest.mark.parametrize("name", [*SHAPES, *REAL])
def test_open_mpi_5_maps_the_ranks_as_promised(open_mpi, request, tmp_path, name):
    path = (
        write_machine(tmp_path, name)
        if name in SHAPES
        else request.getfixturevalue("samples") / "hwloc" / f"{name}.xml"
    )
    machine = read_machine(path)
    cores, caches = len(machine.cores), len(machine.caches)
    counts = {cores, caches, 2 * caches, len(machine.domains), len(machine.accelerators), 3}
    launches = {
        (launch := plan_pinning(machine, count, threads, nodes, "openmpi5").launch).arguments: launch
        for count in counts
        if 0 < count <= cores
        for threads in (1, cores // count)
        for nodes in (1, 2)
    }
    for launch in launches.values():
        dry = ["--runtime-options", "donotlaunch", "--display", "map", "-np", len(launch.ranks)]
        output = open_mpi(*dry, *launch.arguments.split(), "true", HWLOC_XMLFILE=str(path))
        lines = re.findall(r"Process rank: \d+ Bound: (.*)", output)
        bound = [parse_list(",".join(re.findall(r"core:L?([-,\d]+)", line))) for line in lines]
        # Where each core is one CPU, the map shows the CPU's number.
        shown = {core: core.cpus[0] if len(machine.cpus) == cores else core.number for core in machine.cores}
        promised = [
            set() if launch.wrapper_binds else {shown[core] for core in rank.cores} for rank in launch.ranks
        ]
        assert bound == promised, launch.arguments


def test_open_mpi_5_binds_real_ranks(open_mpi, two_cores):
    wrapped = Launch("--bind-to none --map-by ppr:2:node sh AZ_MPI_RANK", two_cores, True, True)
    write_files(Pinning(None, "openmpi5", 2, wrapped, ()), Path())
    for launch in (openmpi5(Shape(live_machine(), 2, 1), two_cores), wrapped):
        assert_bound(open_mpi("-np", 2, *launch.arguments.split(), *REPORT), launch)


@pytest.mark.parametrize(("threads", "form"), [(1, "PROCESSOR_LIST"), (2, "DOMAIN [0x")])
def test_intel_mpi_binds_real_ranks(two_cores, threads, form):
    program = installed("I_MPI_ROOT", "mpiexec.hydra", "Intel(R) MPI")
    launch = intel(Shape(live_machine(), max(2, len(live_machine().caches)), threads), two_cores)
    local = ["-launcher", "fork", "-hosts", "localhost", "-localhost", "localhost"]
    assert form in launch.arguments
    assert_bound(output_of(program, *local, "-np", 2, *launch.arguments.split(), *REPORT), launch)
