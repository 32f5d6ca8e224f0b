"""`fabricc lab`, and the running lab that `demo` and `apply --lab` use."""

import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer
from typer import Option

from fabric.cli import options

if TYPE_CHECKING:
    from fabric.lab.network import Lab
    from fabric.lab.scenarios import Origin
    from fabric.lab.spec import LabOptions
    from fabric.lab.ssh import Service
    from fabric.site.model import Site

app = typer.Typer(help="Emulate the switches and servers of an inventory, behind real SSH.")


class RunningLab(NamedTuple):
    lab: "Lab"
    service: "Service"
    inventory: Path
    origins: list["Origin"]  # of the scenario


def build_lab(
    site: "Site",
    backups: Mapping[str, str] | None = None,
    options: "LabOptions | None" = None,
    limit: str | None = None,
) -> "Lab":
    """The site's twin, without sockets. A switch that has no backup starts from the factory."""
    from fabric.cli.lab_twin import twin_of
    from fabric.lab.spec import LabOptions

    return twin_of(site, backups or {}, options or LabOptions(), limit)


@contextmanager
def running_lab(
    site: "Site",
    backups: Mapping[str, str] | None,
    options: "LabOptions",
    folder: Path,
    limit: str | None = None,
    authorized_keys: Iterable[str] = (),
) -> Iterator[RunningLab]:
    """Serve the site's twin on loopback. `folder` gets an inventory that points at it, and the record."""
    from fabric.cli.lab_twin import RECORD, check_folder, write_inventory
    from fabric.lab.scenarios import play
    from fabric.lab.ssh import serve

    check_folder(folder, site)
    lab = build_lab(site, backups, options, limit)
    origins = play(lab, options.scenario, options.seed) if options.scenario else []
    with lab.recording(folder / RECORD), serve(lab, authorized_keys) as service:
        write_inventory(folder, site, service)
        yield RunningLab(lab, service, folder, origins)


@app.command()
def up(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to write the lab's inventory.")
    ],
    inventory: options.Inventory = options.INVENTORY,
    backups: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Start from these backups, not from the factory.")
    ] = None,
    limit: options.Limit = None,
    latency_ms: Annotated[float, Option(min=0, max=60_000, metavar="MS", help="Add to each round trip.")] = 0,
    line_ms: Annotated[float, Option(min=0, max=60_000, metavar="MS", help="Time to work on each line.")] = 0,
    time_scale: Annotated[float, Option(min=0.001, metavar="N", help="Speed up trials and reboots.")] = 1,
    fault: Annotated[
        list[str] | None,
        Option(
            metavar="KIND[:SWITCH][,line=N][,match=TEXT]",
            help="Play a fault, such as `drop-after:Leaf1,line=9`.",
        ),
    ] = None,
    reading: Annotated[
        list[str] | None, Option(metavar="NAME", help="Play the other reading of an unconfirmed behaviour.")
    ] = None,
    scenario: Annotated[
        str | None, Option(metavar="NAME", help="Start configured, and play trouble such as a `storm`.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides where the scenario strikes.")] = 0,
    authorized_key: Annotated[
        Path | None, Option(metavar="FILE", help="Also let this public key log in.")
    ] = None,
) -> None:
    """Emulate the inventory on loopback until stopped.

    Example: `fabricc lab up -o lab`, then, in another terminal, `fabricc apply -i lab --allow all`.
    """
    from fabric.cli.lab_twin import planned_configurations, read_backups
    from fabric.files import read_text
    from fabric.lab.spec import options_from
    from fabric.site.load import load_site

    chosen = options_from(
        fault or (),
        reading or (),
        time_scale=time_scale,
        latency_ms=latency_ms,
        line_ms=line_ms,
        scenario=scenario,
        seed=seed,
    )
    site = load_site(inventory)
    texts = read_backups(site, backups, limit) if backups else {}
    if scenario and not backups:
        texts = planned_configurations(site, chosen, limit)
    keys = [read_text(authorized_key)] if authorized_key else []
    stop = threading.Event()
    with running_lab(site, texts, chosen, output, limit=limit, authorized_keys=keys) as running:
        lab = running.lab
        lab.keeps_events = False  # it may run for days
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        print(
            f"ready: {len(lab.switches)} switches and {len(lab.servers)} servers; use `-i {output}`",
            flush=True,
        )
        while not stop.wait(1):
            pass
