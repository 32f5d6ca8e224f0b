"""Where a command's evidence comes from: saved files, or the switches themselves."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fabric.cli import output
from fabric.transport.options import Options

if TYPE_CHECKING:
    from fabric.observe.collect import Commands
    from fabric.site.model import Site, Switch
    from fabric.vrp.snapshot import Snapshot


def ssh_options(workers: int, timeout: float, accept_new_host_keys: bool = False) -> Options:
    """A missing password is asked for, if there is a terminal to ask on."""
    on_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    return Options(timeout, workers, accept_new_host_keys, output.password if on_terminal else None)


def snapshots(
    site: "Site",
    switches: Sequence["Switch"],
    commands: "Commands",
    source: Path | None,
    workers: int,
    timeout: float,
    accept_new_host_keys: bool = False,
) -> dict[str, "Snapshot"]:
    if source:
        from fabric.vrp.snapshot import read_snapshots

        return read_snapshots(source, [switch.name for switch in switches])

    from fabric.observe.collect import collect

    options = ssh_options(workers, timeout, accept_new_host_keys)
    with output.progress("Reading switches", len(switches)) as advance:
        return collect(site, switches, commands, options, lambda name: advance(status=name))
