"""Where a command's evidence comes from: saved files, snapshots in memory, or the switches themselves."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from fabric.observe.progress import Progress
from fabric.site.model import Site, Switch
from fabric.transport.options import Options
from fabric.vrp.snapshot import Snapshot, read_snapshots

Evidence = str | PathLike[str] | Mapping[str, Snapshot]  # a folder, or what `collect` returned


def gather(
    site: Site,
    switches: Sequence[Switch],
    commands: Sequence[str],
    source: Evidence | None,
    ssh: Options,
    progress: Progress,
) -> dict[str, Snapshot]:
    if source is not None:
        return stored(source, switches)

    from fabric.observe.collect import collect  # SSH is slow to import

    with progress("Reading switches", len(switches)) as done:
        return collect(site, switches, commands, ssh, done)


def stored(evidence: Evidence, switches: Sequence[Switch]) -> dict[str, Snapshot]:
    if isinstance(evidence, Mapping):
        return {switch.name: evidence.get(switch.name) or Snapshot(switch.name) for switch in switches}
    return read_snapshots(Path(evidence), [switch.name for switch in switches])
