"""`fabricc ncd`, `fabricc topology` and `fabricc place`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fabric import api
from fabric.api.jobs import Export, PlaceFormat, TopologyFormat
from fabric.cli.options import INVENTORY, FailOn, Inventory, Limit, Output, TextOrJson
from fabric.cli.output import emit, emit_json, show_findings

# Beside the endings that all commands know.
_ENDINGS: dict[str, TopologyFormat] = {".conf": "slurm", ".yaml": "volcano", ".yml": "volcano"}

Among = Annotated[
    str | None, Option("--among", metavar="HOSTS", help="The free servers, such as gpu[01-16].")
]
Exclude = Annotated[str | None, Option("--exclude", metavar="HOSTS", help="Servers that are not free.")]
Nic = Annotated[str | None, Option("--nic", metavar="NAME", help="Only this NIC of each server: one rail.")]


def ncd(
    ends: Annotated[
        list[str] | None, Argument(metavar="[A B ...]", help="Servers, as `host`, or NICs, as `host:port`.")
    ] = None,
    inventory: Inventory = INVENTORY,
    limit: Limit = None,
    nic: Nic = None,
    format: TextOrJson = "text",
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Show how far apart servers or NICs are.

    1 is the same leaf, 2 a spine, 3 a core, and 10 between cores.
    Two names give a number; none, or more, give a matrix.

    Example: fabricc ncd gpu01 gpu04:eth2
    """
    placed = api.ncd(api.load(inventory), ends or (), limit=limit, nic=nic, format=format)
    _answer(placed, output, fail_on)


def topology(
    inventory: Inventory = INVENTORY,
    limit: Limit = None,
    nic: Nic = None,
    format: Annotated[
        TopologyFormat | None, Option("--format", help="By default text, or what the ending of -o says.")
    ] = None,
    label_keys: Annotated[
        str | None, Option(metavar="LEAF,SPINE,CORE", help="The keys of `--format labels`.")
    ] = None,
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Show the fabric as a tree, or export it for Slurm or Kubernetes.

    Example: fabricc topology --format slurm -o topology.conf
    """
    format = format or _ENDINGS.get(output.suffix.lower() if output else "", "text")
    tree = api.topology(api.load(inventory), limit=limit, nic=nic, format=format, label_keys=label_keys)
    _answer(tree, output, fail_on)


def place(
    nodes: Annotated[int | None, Option("--nodes", metavar="N", help="How many servers to choose.")] = None,
    order: Annotated[
        str | None, Option("--order", metavar="HOSTS", help="Score this ring instead of choosing one.")
    ] = None,
    among: Among = None,
    exclude: Exclude = None,
    inventory: Inventory = INVENTORY,
    limit: Limit = None,
    nic: Nic = None,
    format: Annotated[PlaceFormat, Option("--format", help="A report, or a host file.")] = "text",
    slots: Annotated[int, Option(min=1, max=4096, metavar="N", help="Processes a node, in a host file.")] = 8,
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Choose the closest free servers, in ring order.

    Example: fabricc place --nodes 4 --exclude 'gpu[01-02]' --format openmpi -o hostfile
    """
    ring = api.place(
        inventory,
        nodes,
        order=order,
        among=among,
        exclude=exclude,
        limit=limit,
        nic=nic,
        format=format,
        slots=slots,
    )
    _answer(ring, output, fail_on)


def _answer(export: Export, output: Path | None, fail_on: FailOn) -> None:
    """Warnings go inside a JSON document, and beside any other result."""
    from fabric.report import json_report

    result, verdict = export
    if isinstance(result, dict):
        emit_json(result | {"findings": [json_report.finding(each) for each in verdict.findings]}, output)
    else:
        emit(result, output)
        if verdict.findings:
            show_findings(verdict)
    raise Exit(verdict.exit_code_on(fail_on or ()))
