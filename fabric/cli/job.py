"""`fabricc job`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from fabric import api
from fabric.api.jobs import Arch, FrameworkChoice, HardwareChoice, Kind
from fabric.cli.options import INVENTORY, FailOn, Limit, Output
from fabric.cli.output import emit, show_findings
from fabric.cli.placement import Among, Exclude


def job(
    context: Context,
    name: Annotated[str, Option("--name", help="The job's name.")],
    framework: Annotated[FrameworkChoice, Option(help="The training framework.")],
    image: Annotated[str, Option("--image", help="The container image.")],
    nfs_server: Annotated[str, Option(metavar="HOST", help="The NFS server.")],
    code_path: Annotated[str, Option(metavar="PATH", help="NFS path, mounted at /job/code.")],
    data_path: Annotated[str, Option(metavar="PATH", help="NFS path, mounted at /job/data.")],
    output_path: Annotated[str, Option(metavar="PATH", help="NFS path, mounted at /job/output.")],
    script: Annotated[str, Option(metavar="PATH", help="The start script, from the code folder.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[-- ARGS]", help="For the script.")] = None,
    kind: Annotated[Kind, Option(help="A Volcano Job or a Deployment.")] = "vcjob",
    hardware: Annotated[HardwareChoice, Option(help="The servers' type.")] = "a800",
    arch: Annotated[Arch, Option(help="The servers' CPU.")] = "arm",
    nodes: Annotated[int, Option(metavar="N", help="Servers to train on.")] = 1,
    npus: Annotated[int | None, Option(metavar="N", help="NPUs on each server.")] = None,
    code_dir: Annotated[str, Option(metavar="DIR", help="The code folder, under /job/code.")] = "",
    namespace: Annotated[str, Option(help="The Kubernetes namespace.")] = "vcjob",
    cpu: Annotated[str | None, Option(help="CPU for each pod, such as 16 or 100m.")] = None,
    memory: Annotated[str | None, Option(help="Memory for each pod, such as 100Gi.")] = None,
    highest_tier: Annotated[
        int | None, Option(metavar="N", help="Wait for a HyperNode of this tier or lower: 1 is one leaf.")
    ] = None,
    inventory: Annotated[
        Path | None,
        Option(
            "--inventory",
            "-i",
            envvar="FABRICC_INVENTORY",
            metavar="DIR",
            help="Add this plan's HCCL variables. By default ./inventory, if it has a plan.",
        ),
    ] = None,
    place: Annotated[bool, Option("--place", help="Tie the pods to the closest free servers.")] = False,
    among: Among = None,
    exclude: Exclude = None,
    limit: Limit = None,
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Write the Kubernetes manifest of an Ascend training job.

    Example: fabricc job --name resnet --framework pytorch --nodes 2 --image train:1.0
    --nfs-server nfs1 --code-path /export/code --data-path /export/data
    --output-path /export/out --script train.py -- --epochs=90
    """
    from fabric.jobs.manifests.request import JobRequest

    given = {field.name: context.params[field.name] for field in fields(JobRequest)}
    given["arguments"] = arguments or ()
    place = place or among is not None or exclude is not None
    if place or limit or (INVENTORY / "plan.yaml").exists():
        inventory = inventory or INVENTORY
    manifest = api.job(inventory, place=place, among=among, exclude=exclude, limit=limit, **given)
    if place:
        show_findings(manifest.verdict)
    emit(manifest.text, output)
    raise Exit(manifest.verdict.exit_code_on(fail_on or ()))
