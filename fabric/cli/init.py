"""`init` and `schema`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from fabric.cli import options
from fabric.cli.output import emit, emit_json
from fabric.errors import InputError

if TYPE_CHECKING:
    from fabric.site.clos import Clos

Preset = Literal["vendor", "ascend", "nvidia"]


def _size(help: str, least: int = 1) -> Any:
    return Option(min=least, metavar="N", help=help, rich_help_panel="A Clos of your size")


def _shape(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="A Clos of your size")


def init(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Where to write. By default the inventory folder.")
    ] = None,
    inventory: options.Inventory = options.INVENTORY,
    preset: Annotated[
        Preset,
        Option(
            case_sensitive=False, help="The plan: Huawei's example, or the marks of Ascend or NVIDIA NICs."
        ),
    ] = "vendor",
    rails: Annotated[int | None, _size("NICs in a server, each on a leaf of its own.")] = None,
    servers: Annotated[int | None, _size("With --rails: servers in each pod.")] = None,
    leaves: Annotated[int | None, _size("Leaves in each pod.")] = None,
    spines: Annotated[int | None, _size("Spines in each pod.")] = None,
    servers_per_leaf: Annotated[int | None, _size("Servers on each leaf.", 0)] = None,
    pods: Annotated[int | None, _size("Pods, joined by the cores.")] = None,
    cores: Annotated[int | None, _size("Core switches: a multiple of --spines.", 0)] = None,
    planes: Annotated[int | None, _size("Unconnected copies of the whole fabric.")] = None,
    leaf_model: Annotated[
        str | None,
        _shape(help="By default CE8850-64CQ-EI. Several, with commas, take turns.", metavar="MODEL"),
    ] = None,
    spine_model: Annotated[str | None, _shape(help="Of spines and cores.", metavar="MODEL")] = None,
    dual_homed: Annotated[bool, _shape("--dual-homed", help="Bond each server to two leaves.")] = False,
) -> None:
    """Write an inventory folder to start from. Nothing is overwritten.

    Example: fabricc init --preset nvidia --rails 8 --servers 32
    """
    from fabric.site import starter

    sizes = {"rails": rails, "servers": servers, "leaves": leaves, "servers_per_leaf": servers_per_leaf}
    shape = {
        "spines": spines,
        "pods": pods,
        "cores": cores,
        "planes": planes,
        "dual_homed": dual_homed or None,
    }
    models = {"leaf_model": leaf_model, "spine_model": spine_model}
    given = {key: value for key, value in (sizes | shape | models).items() if value is not None}
    folder = folder or inventory
    written = starter.init(folder, preset, _clos(given) if given else None)
    where = "" if folder == options.INVENTORY else f" -i {shlex.quote(str(folder))}"
    emit(
        f"Wrote {', '.join(path.name for path in written)} to {folder}.\n"
        f"Put your own hosts, cables and plan in them, then run: fabricc check{where}"
    )


def _clos(given: dict[str, Any]) -> "Clos":
    from fabric.site.clos import Clos, rail_pod

    def flags(*keys: str, present: bool) -> str:
        return " and ".join(f"`--{key.replace('_', '-')}`" for key in keys if (key in given) == present)

    if not flags("rails", "servers", present=True):
        if missing := flags("leaves", "spines", "servers_per_leaf", present=False):
            raise InputError("a Clos needs its leaves, spines and servers", f"add {missing}")
        return Clos(**given)
    if missing := flags("rails", "servers", present=False):
        raise InputError("a rail-optimised pod needs its rails and servers", f"add {missing}")
    if extra := flags("leaves", "servers_per_leaf", "dual_homed", present=True):
        raise InputError("the rails decide the leaves and their servers", f"leave out {extra}")
    return rail_pod(**given)


def schema(output: options.Output = None) -> None:
    """Print the plan's JSON Schema, for completion in an editor.

    Example: fabricc schema -o inventory/plan.schema.json
    """
    from fabric.site.schema import plan_schema

    emit_json(plan_schema(), output)
