"""`verify` as a whole: gathers the evidence, live or stored, and judges it."""

from collections.abc import Sequence

from fabric.checks.live.diagnosis import Diagnosis
from fabric.checks.live.job import JobPaths, judge_job, untraced
from fabric.checks.static import impossibilities
from fabric.checks.verify import examine
from fabric.errors import FabriccError, InputError
from fabric.findings import Verdict
from fabric.observe.evidence import Evidence, gather, stored
from fabric.observe.progress import Progress
from fabric.observe.reboots import BootProof
from fabric.report.document import Report
from fabric.site.model import Site, Switch
from fabric.transport.options import Options
from fabric.vrp.commands import PORT_DETAILS
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, Snapshot

_LONGEST_INTERVAL_S = 366 * 86400
_JOB_INTERVAL_S = 10  # one sample can never clear the network


def verify(
    site: Site,
    switches: Sequence[Switch],
    source: Evidence | None,
    since: Evidence | None,
    interval_s: float | None,
    ssh: Options,
    progress: Progress,
    detailed: bool = False,
) -> Report:
    """Without a `source`, the switches are read: twice, if there is an interval and no `since`.

    If `detailed`, the long `display interface` is read twice too, for the load that comes in.
    """
    earlier, later = _samples(site, switches, source, since, interval_s, ssh, progress, detailed)
    diagnosis = examine(site, later, earlier, interval_s, BootProof(site).reading)
    return Report("verify", diagnosis.verdict, site, diagnosis)


def verify_job(
    site: Site,
    servers: Sequence[str],
    source: Evidence | None,
    since: Evidence | None,
    interval_s: float | None,
    ssh: Options,
    progress: Progress,
) -> Report:
    """Reads the switches that carry the job, and then those that its pauses come from."""
    paths = JobPaths(site, servers)
    if source is None and since is None and interval_s is None:
        interval_s = _JOB_INTERVAL_S
    earlier: dict[str, Snapshot] = {}
    later: dict[str, Snapshot] = {}
    wanted, diagnosis = set(paths.switches), Diagnosis(Verdict())
    while unread := [
        switch for name, switch in site.switches.items() if name in wanted and name not in later
    ]:
        before, after = _samples(site, unread, source, since, interval_s, ssh, progress)
        earlier |= before or {}
        later |= after
        diagnosis = examine(site, later, earlier or None, interval_s, BootProof(site).reading)
        wanted = untraced(paths, diagnosis)
    diagnosis = judge_job(paths, diagnosis)
    return Report("verify", diagnosis.verdict, site, diagnosis)


def _samples(
    site: Site,
    switches: Sequence[Switch],
    source: Evidence | None,
    since: Evidence | None,
    interval_s: float | None,
    ssh: Options,
    progress: Progress,
    detailed: bool = False,
) -> tuple[dict[str, Snapshot] | None, dict[str, Snapshot]]:
    _check_interval(source, since, interval_s)
    if problems := impossibilities(site):
        raise FabriccError.of(problems)
    earlier = None if since is None else stored(since, switches)
    if interval_s and since is None:
        from fabric.observe.collect import sample_twice  # SSH is slow to import

        with progress(f"Sampling twice, {interval_s:g} s apart", 2 * len(switches)) as done:
            first = (*COUNTER_COMMANDS, PORT_DETAILS) if detailed else COUNTER_COMMANDS
            return sample_twice(site, switches, interval_s, ssh, done, first)
    return earlier, gather(site, switches, ALL_COMMANDS, source, ssh, progress)


def _check_interval(source: Evidence | None, since: Evidence | None, interval_s: float | None) -> None:
    if interval_s is None:
        return
    if not 0 < interval_s <= _LONGEST_INTERVAL_S:
        raise InputError(
            f"`--interval {interval_s:g}` is no usable time", "give seconds, such as `--interval 30`"
        )
    if source is not None and since is None:
        raise InputError("one snapshot gives no rates", "add `--since DIR` with an older one")
