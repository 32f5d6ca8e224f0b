"""`fabricc pin`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from fabric import api
from fabric.api.answer import Answer
from fabric.api.pinning import Launcher
from fabric.cli.options import FailOn, Output, TextOrJson
from fabric.cli.output import emit_answer
from fabric.findings import ExitCode


def _option(short: str, long: str, help: str, metavar: str | None = None) -> Any:
    """The long names take underscores, as in check_app_pinning.py."""
    return Option(short, long, help=help, metavar=metavar, show_default=False)


def pin(
    pattern: Annotated[
        str | None, _option("-anp", "--application_name_pattern", "Check this running program.", "TEXT")
    ] = None,
    print_syntax: Annotated[
        bool, _option("-pps", "--print_pinning_syntax", "Print launcher arguments, and write their files.")
    ] = False,
    force: Annotated[bool, _option("-f", "--force", "Give the arguments despite warnings.")] = False,
    nodes: Annotated[int | None, _option("-nv", "--total_number_vms", "Nodes; 1 by default.", "N")] = None,
    processes: Annotated[
        int | None,
        _option("-nppv", "--number_processes_per_vm", "Processes a node; fills it by default.", "N"),
    ] = None,
    threads: Annotated[
        int | None, _option("-ntpp", "--number_threads_per_process", "Threads a process; 1 by default.", "N")
    ] = None,
    launcher: Annotated[
        Launcher | None,
        _option(
            "-mt", "--mpi_type", "openmpi (4.1; default), openmpi5, intel, mvapich2, srun or bsub.", "NAME"
        ),
    ] = None,
    topology: Annotated[
        Path | None, Option("--topology", metavar="FILE", help="Read hwloc XML, not this machine.")
    ] = None,
    fail_on: FailOn = None,
    format: TextOrJson = "text",
    output: Output = None,
) -> None:
    """Pin processes to cores, or check a running program's pinning.

    Without options, shows this machine's NUMA domains, caches and devices.
    With -pps, writes AZ_MPI_NP and AZ_MPI_ARGS to the current folder.

    Example: fabricc pin -pps -nv 4 -nppv 8 -ntpp 12 -mt srun
    """
    pinned = api.pin(
        pattern,
        write_to=Path() if print_syntax else None,
        force=force,
        nodes=nodes,
        processes=processes,
        threads=threads,
        launcher=launcher,
        topology=topology,
    )
    emit_answer(Answer(pinned.document, pinned.text), format, output)
    raise Exit(ExitCode.FAILED if pinned.failed else pinned.verdict.exit_code_on(fail_on or ()))
