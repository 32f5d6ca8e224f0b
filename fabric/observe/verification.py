"""`verify` as a whole: gathers the evidence, live or stored, and judges it."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from fabric.checks.static import impossibilities
from fabric.checks.verify import examine
from fabric.errors import FabriccError, InputError
from fabric.observe.reboots import BootProof
from fabric.report.document import Report
from fabric.site.model import Site, Switch
from fabric.transport.options import Options
from fabric.vrp.snapshot import ALL_COMMANDS, Snapshot, read_snapshots

Evidence = str | PathLike[str] | Mapping[str, Snapshot]  # a folder, or what `collect` returned

_LONGEST_INTERVAL_S = 366 * 86400


def verify(
    site: Site,
    switches: Sequence[Switch],
    source: Evidence | None,
    since: Evidence | None,
    interval_s: float | None,
    ssh: Options,
    on_read: Callable[[str], None] | None = None,
) -> Report:
    """Without a `source`, the switches are read: twice, if there is an interval and no `since`."""
    _check_interval(source, since, interval_s)
    if problems := impossibilities(site):
        raise FabriccError.of(problems)
    earlier = None if since is None else stored(since, switches)
    if source is not None:
        later = stored(source, switches)
    elif interval_s and since is None:
        from fabric.observe.sampling import sample_twice  # SSH is slow to import

        earlier, later = sample_twice(site, switches, interval_s, ssh, on_read)
    else:
        from fabric.observe.collect import collect

        later = collect(site, switches, ALL_COMMANDS, ssh, on_read)
    diagnosis = examine(site, later, earlier, interval_s, BootProof(site).reading)
    return Report("verify", diagnosis.verdict, site, diagnosis)


def stored(evidence: Evidence, switches: Sequence[Switch]) -> dict[str, Snapshot]:
    if isinstance(evidence, Mapping):
        return {switch.name: evidence.get(switch.name) or Snapshot(switch.name) for switch in switches}
    return read_snapshots(Path(evidence), [switch.name for switch in switches])


def _check_interval(source: Evidence | None, since: Evidence | None, interval_s: float | None) -> None:
    if interval_s is None:
        return
    if not 0 < interval_s <= _LONGEST_INTERVAL_S:
        raise InputError(
            f"`--interval {interval_s:g}` is no usable time", "give seconds, such as `--interval 30`"
        )
    if source is not None and since is None:
        raise InputError("one snapshot gives no rates", "add `--since DIR` with an older one")
