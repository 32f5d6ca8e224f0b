import os
import re
import subprocess
from pathlib import Path

import pytest

from fabric.jobs.pinning.machine import cpus_of
from fabric.jobs.pinning.plan import plan_pinning
from tests.support.machines import SHAPES, make_machine, write_machine

TAIL = "-genv FI_PROVIDER mlx -genv I_MPI_COLL_EXTERNAL 1 -genv I_MPI_DEBUG 6"
MV2 = "-genv MV2_SHOW_CPU_BINDING=1"
HYBRID = "-genv MV2_CPU_BINDING_POLICY=hybrid -genv MV2_HYBRID_BINDING_POLICY=linear"
LSF = "membind=localonly:distribute=balance"
GPU_MASKS = (
    "0xffffff000000,0xffffff000000,0xffffff,0xffffff,0xffffff000000000000000000,0xffffff000000000000000000,"
    "0xffffff000000000000,0xffffff000000000000"
)
CACHE_MASKS = (
    "0x3f,0xfc0,0x3f000,0xfc0000,0x3f000000,0xfc0000000,0x3f000000000,0xfc0000000000,0x3f000000000000,"
    "0xfc0000000000000,0x3f000000000000000,0xfc0000000000000000,0x3f000000000000000000,"
    "0xfc0000000000000000000,0x3f000000000000000000000,0xfc0000000000000000000000"
)
FIRST_CORES = "0,6,12,18,24,30,36,42,48,54,60,66,72,78,84,90"
ALL_CORES = ",".join(str(int(first) + turn) for turn in range(6) for first in FIRST_CORES.split(","))


def masks():
    listed = re.search(r"mask_cpu:(\S+)", Path("AZ_MPI_ARGS").read_text())[1]
    return [int(mask, 16) for mask in listed.split(",")]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("A 4 16 4 openmpi", "--bind-to l3cache --map-by ppr:4:numa -report-bindings"),
        ("B 1 16 6 openmpi", "--bind-to l3cache --map-by ppr:4:numa -report-bindings"),
        ("B 1 16 6 intel", f"-genv I_MPI_PIN_DOMAIN 6:compact {TAIL}"),
        ("C 1 8 1 srun", f"--mpi=pmix --cpu-bind=mask_cpu:{GPU_MASKS} --ntasks-per-node=8 --gpus-per-node=8"),
        ("B 1 16 6 srun", f"--mpi=pmix --cpu-bind=mask_cpu:{CACHE_MASKS} --ntasks-per-node=16"),
        ("B 1 96 1 openmpi", f"--bind-to cpulist:ordered --cpu-list {ALL_CORES} -report-bindings"),
        ("B 1 16 6 mvapich2", f"{MV2} -genv MV2_THREADS_PER_PROCESS=6 {HYBRID}"),
        ("C 1 8 1 openmpi", "--bind-to l3cache --map-by ppr:2:numa -report-bindings"),
        ("B 1 16 6 bsub", f'-R "span[ptile=16] affinity[core(6, same=numa):{LSF}]"'),
        ("B 1 96 1 bsub", f'-R "span[ptile=96] affinity[core(1):{LSF}]"'),
        # From here on, cases beyond Azure's examples.
        ("B 1 32 3 openmpi", "--bind-to core --map-by ppr:8:numa:PE=3 -report-bindings"),
        ("B 1 32 3 intel", f"-genv I_MPI_PIN_DOMAIN 3:compact {TAIL}"),
        ("B 1 32 3 mvapich2", f"{MV2} -genv MV2_THREADS_PER_PROCESS=3 {HYBRID}"),
        ("B 1 16 1 intel", f"-genv I_MPI_PIN_PROCESSOR_LIST {FIRST_CORES} {TAIL}"),
        ("B 1 8 6 intel", f"-genv I_MPI_PIN_DOMAIN auto:compact {TAIL}"),
        ("smt 1 8 4 intel", f"-genv I_MPI_PIN_DOMAIN 8:compact {TAIL}"),
        ("B 1 16 1 mvapich2", f"{MV2} -genv MV2_CPU_BINDING_POLICY=scatter -genv MV2_CPU_BINDING_LEVEL=core"),
        ("C 1 8 12 openmpi", "--bind-to core --map-by ppr:2:numa:PE=12 -report-bindings sh AZ_MPI_RANK"),
        ("C 1 8 12 mvapich2", f"{MV2} -genv MV2_CPU_MAPPING=24-35:36-47:0-11:12-23:72-83:84-95:48-59:60-71"),
        ("lopsided 1 3 4 intel", f"-genv I_MPI_PIN_DOMAIN [0xf,0xf00,0xf000] {TAIL}"),
        ("B 4 16 6 openmpi5", "--bind-to l3cache --map-by ppr:1:l3cache -report-bindings"),
        ("B 2 32 3 openmpi5", "--bind-to core --map-by ppr:8:numa:PE=3 -report-bindings"),
        (
            "C 1 8 1 openmpi5",
            "--bind-to core --map-by pe-list=24,28,0,4,72,76,48,52:ordered -report-bindings",
        ),
    ],
)
def test_exact_arguments(pin, request_, expected):
    machine, nodes, processes, threads, launcher = request_.split()
    outcome = pin(machine, processes, threads, launcher, "-nv", nodes)
    assert outcome.code == 0
    assert expected in outcome.out.splitlines() and "Warning" not in outcome.out
    assert Path("AZ_MPI_ARGS").read_text() == expected
    assert Path("AZ_MPI_NP").read_text() == str(int(nodes) * int(processes))


@pytest.mark.parametrize(
    ("machine", "processes", "threads", "code"),
    [
        ("B", 15, 1, "odd-processes"),
        ("B", 1, 1, "odd-processes"),
        ("B", 20, 1, "uneven-l3"),
        ("B", 6, 6, "uneven-numa"),
        ("B", 6, 1, "uneven-numa"),
        ("B", 16, 8, "oversubscribed"),
        ("B", 16, 8, "l3-misfit"),
        ("B", 16, 4, "l3-misfit"),
        ("atlas", 8, 24, "far-from-accelerator"),
    ],
)
def test_a_warning_withholds_the_arguments_and_removes_stale_ones(pin, machine, processes, threads, code):
    for stale in ("AZ_MPI_NP", "AZ_MPI_ARGS", "AZ_MPI_RANK"):
        Path(stale).write_text("8")
    outcome = pin(machine, processes, threads, "srun", "--format", "json")
    assert (outcome.code, outcome.json["arguments"]) == (1, None)
    assert code in [finding["code"] for finding in outcome.json["findings"]]
    assert not list(Path().glob("AZ_*"))

    forced = pin(machine, processes, threads, "srun", "-f")
    assert forced.code == 0 and f"[{code}]" in forced.out
    assert len(masks()) == processes


def test_threaded_processes_share_a_cache_without_overlap(pin):
    assert pin("B", 32, 3, "srun").code == 0
    assert masks() == [0x7 << 3 * rank for rank in range(32)]


@pytest.mark.parametrize("name", SHAPES)
def test_cores_are_never_shared_while_there_are_enough(tmp_path, name):
    machine = make_machine(tmp_path, name)
    for processes in (1, 2, 3, 6, 8, 12, 16):
        most = len(machine.cores) // processes
        for threads in {*range(2, min(most, 8)), most // 2, most - 1, most} - {-1, 0, 1}:
            ranks = plan_pinning(machine, processes, threads, launcher="srun").launch.ranks
            assert [len(rank.cores) for rank in ranks] == [threads] * processes
            assert len({core for rank in ranks for core in rank.cores}) == processes * threads


@pytest.mark.parametrize("launcher", ["openmpi", "intel", "mvapich2", "srun"])
@pytest.mark.parametrize(("name", "threads"), [("C", 1), ("C", 4), ("C", 12), ("atlas", 12), ("lopsided", 3)])
def test_each_process_sits_beside_its_own_accelerator_and_nic(tmp_path, name, threads, launcher):
    machine = make_machine(tmp_path, name)
    pinning = plan_pinning(machine, len(machine.accelerators), threads, launcher=launcher)
    assert not pinning.warnings
    assert {rank.accelerator for rank in pinning.launch.ranks} == set(machine.accelerators)
    for rank in pinning.launch.ranks:
        assert cpus_of(rank.cores) <= rank.accelerator.cpus
        assert rank.nic.name == f"mlx5_{rank.accelerator.number}"


def test_the_wrapper_hands_each_rank_its_devices(pin):
    def run(rank):
        command = ["sh", "AZ_MPI_RANK", "sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES $UCX_NET_DEVICES $0"', "a b"]
        variables = {"PATH": os.defpath, "OMPI_COMM_WORLD_LOCAL_RANK": rank}
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return done.returncode, done.stdout

    pin("C", 8, 12)
    assert run("0") == (0, "2,3,0,1,6,7,4,5 mlx5_2:1 a b\n")
    assert run("7") == (0, "2,3,0,1,6,7,4,5 mlx5_5:1 a b\n")
    assert run("8") == run("") == (1, "")


@pytest.mark.parametrize(("processes", "threads"), [(97, 1), (0, 1), (-4, 1), (1, 97), (1, 0)])
def test_an_illegal_request_names_the_legal_values(pin, processes, threads):
    outcome = pin("B", processes, threads, "openmpi", "--force")
    assert outcome.code == 2 and "1 to 96" in outcome.err


def test_the_long_flags_and_the_default_count(cli, tmp_path):
    flags = [
        "--print_pinning_syntax",
        "--total_number_vms=2",
        "--number_threads_per_process=6",
        "--mpi_type=srun",
    ]
    assert cli("pin", "--topology", write_machine(tmp_path, "B"), *flags).code == 0
    assert Path("AZ_MPI_NP").read_text() == "32"


def test_options_need_an_action(cli):
    outcome = cli("pin", "-nppv", 2)
    assert outcome.code == 2 and "-pps" in outcome.err


def test_the_command_for_intel_mpi_says_how_many_go_on_a_node(pin):
    assert "mpirun -np $(cat AZ_MPI_NP) -ppn 16 $(cat AZ_MPI_ARGS)" in pin("B", 16, 6, "intel", "-nv", 2).out
