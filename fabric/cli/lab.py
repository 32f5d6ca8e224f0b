"""`fabricc lab`."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fabric import api
from fabric.cli import options

app = typer.Typer(help="Emulate the switches and servers of an inventory, behind real SSH.")


@app.command()
def up(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to write the lab's inventory.")
    ],
    inventory: options.Inventory = options.INVENTORY,
    backups: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Start from these backups, not from the factory.")
    ] = None,
    factory: Annotated[
        str | None, Option(metavar="HOSTS", help="With --from or --scenario: start these from the factory.")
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
    from fabric.files import read_text
    from fabric.lab.spec import options_from
    from fabric.twins.lab import planned_configurations, read_backups, running_lab

    chosen = options_from(
        fault or (),
        reading or (),
        time_scale=time_scale,
        latency_ms=latency_ms,
        line_ms=line_ms,
        scenario=scenario,
        seed=seed,
    )
    site = api.load(inventory)
    texts = read_backups(site, backups, limit, factory) if backups else {}
    if scenario and not backups:
        texts = planned_configurations(site, chosen, limit, factory)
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
