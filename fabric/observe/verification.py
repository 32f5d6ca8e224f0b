"""`verify` as a whole: gathers the evidence, live or stored, and judges it."""

from collections.abc import Sequence

from fabric.checks.static import impossibilities
from fabric.checks.verify import examine
from fabric.errors import FabriccError, InputError
from fabric.observe.evidence import Evidence, gather, stored
from fabric.observe.progress import Progress
from fabric.observe.reboots import BootProof
from fabric.report.document import Report
from fabric.site.model import Site, Switch
from fabric.transport.options import Options
from fabric.vrp.snapshot import ALL_COMMANDS

_LONGEST_INTERVAL_S = 366 * 86400


def verify(
    site: Site,
    switches: Sequence[Switch],
    source: Evidence | None,
    since: Evidence | None,
    interval_s: float | None,
    ssh: Options,
    progress: Progress,
) -> Report:
    """Without a `source`, the switches are read: twice, if there is an interval and no `since`."""
    _check_interval(source, since, interval_s)
    if problems := impossibilities(site):
        raise FabriccError.of(problems)
    earlier = None if since is None else stored(since, switches)
    if interval_s and since is None:
        from fabric.observe.collect import sample_twice  # SSH is slow to import

        with progress(f"Sampling twice, {interval_s:g} s apart", 2 * len(switches)) as done:
            earlier, later = sample_twice(site, switches, interval_s, ssh, done)
    else:
        later = gather(site, switches, ALL_COMMANDS, source, ssh, progress)
    diagnosis = examine(site, later, earlier, interval_s, BootProof(site).reading)
    return Report("verify", diagnosis.verdict, site, diagnosis)


def _check_interval(source: Evidence | None, since: Evidence | None, interval_s: float | None) -> None:
    if interval_s is None:
        return
    if not 0 < interval_s <= _LONGEST_INTERVAL_S:
        raise InputError(
            f"`--interval {interval_s:g}` is no usable time", "give seconds, such as `--interval 30`"
        )
    if source is not None and since is None:
        raise InputError("one snapshot gives no rates", "add `--since DIR` with an older one")
