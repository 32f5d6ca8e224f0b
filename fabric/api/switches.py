"""Planning for switches, and reading them. Nothing here changes one."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fabric.api.arguments import (
    SSH,
    Folder,
    path_of,
    paths_of,
    pattern_of,
    require_within,
    site_of,
)
from fabric.errors import InputError
from fabric.findings import Verdict
from fabric.observe.progress import Progress, unseen
from fabric.report.document import Report
from fabric.transport.options import Options

if TYPE_CHECKING:
    from datetime import datetime

    from fabric.adopt.adoption import Adoption
    from fabric.checks.live.discovery import Discovery
    from fabric.observe.comparison import Comparison
    from fabric.observe.evidence import Evidence
    from fabric.observe.watch import Round
    from fabric.report.acceptance import Acceptance
    from fabric.report.port_table import PortTable
    from fabric.site.model import Limit, Site
    from fabric.vrp.snapshot import Snapshot

KEEP = "14d"  # a recorded round


def check(site: Site, *, limit: Limit = None, source: Evidence | None = None) -> Report:
    """Judge the plan or, with a `source`, the backups as they are."""
    from fabric.checks.static import check_plan, check_snapshots
    from fabric.observe.evidence import stored

    switches = site.select_switches(limit)
    if source is None:
        return Report("check", check_plan(site, switches), site)
    return Report("check", check_snapshots(site, stored(source, switches)), site)


def compile(site: Site, *, limit: Limit = None, base: Folder | None = None) -> Comparison:
    """`base` is the user's own template, whose lines go before the QoS."""
    from fabric.observe.comparison import from_factory

    if base is None:
        return from_factory(site, site.select_switches(limit))

    from fabric.compiler.base import Base

    own = Base(site, site.select_switches(limit), Path(base))
    compiled = from_factory(own.site, own.switches)
    return replace(compiled, changes=list(map(own.added_to, compiled.changes)))


def collect(
    site: Site, *, limit: Limit = None, ssh: Options = SSH, progress: Progress = unseen
) -> dict[str, Snapshot]:
    """In memory, and so with the configuration's secrets still in it."""
    from fabric.observe.evidence import gather
    from fabric.vrp.snapshot import ALL_COMMANDS

    return gather(site, site.select_switches(limit), ALL_COMMANDS, None, ssh, progress)


def probe(
    site: Site, *, limit: Limit = None, ssh: Options = SSH, progress: Progress = unseen
) -> tuple[dict[str, Snapshot], Report]:
    """What `collect` gives and a few more displays, and which of fabricc's assumptions they bear out."""
    from fabric.observe import probe as assumptions
    from fabric.observe.collect import collect as read
    from fabric.report.document import Report

    switches = site.select_switches(limit)
    with progress("Reading switches", len(switches)) as done:
        snapshots = read(site, switches, assumptions.commands, ssh, done)
    return snapshots, Report("probe", assumptions.judge(site, snapshots), site)


def read_ahead(source: Path, inventory: Path) -> AbstractContextManager[Evidence]:
    """For `diff --from`: a source whose backups are read on a second core, while the site loads."""
    from fabric.observe import readings

    return readings.read_ahead(source, inventory)


def diff(
    site: Site,
    *,
    limit: Limit = None,
    source: Evidence | None = None,
    prune: bool = False,
    remove: bool = False,
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> Comparison:
    from fabric.observe.comparison import from_running

    return from_running(site, site.select_switches(limit), source, ssh, progress, prune=prune, remove=remove)


def verify(
    site: Site,
    *,
    limit: Limit = None,
    source: Evidence | None = None,
    since: Evidence | None = None,
    interval: float | None = None,
    servers: Limit = None,
    hostfile: Folder | None = None,
    at: str | datetime | None = None,
    window: str | None = None,
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> Report:
    """With `servers` or a `hostfile`, for that job alone: the report's `network` is the answer."""
    from fabric.observe import verification
    from fabric.site.hostfile import job_servers

    switches, job = site.select_switches(limit), None
    if servers is not None or hostfile is not None:
        if limit is not None:
            raise InputError("a job's servers decide which switches are read", "leave out `--limit`")
        job = job_servers(site, pattern_of(servers), path_of(hostfile))
    if at is not None:
        from fabric.observe.past import verify_at

        if since is not None or interval is not None:
            raise InputError("`--at` chooses its own samples", "leave out `--since` and `--interval`")
        return verify_at(site, switches, job, source, at, window, ssh, progress)
    if window is not None:
        raise InputError("`--window` needs the time at its middle", "add `--at 02:10`")
    if job is None:
        return verification.verify(site, switches, source, since, interval, ssh, progress)
    return verification.verify_job(site, job, source, since, interval, ssh, progress)


def ports(
    site: Site,
    *,
    limit: Limit = None,
    sort: str = "worst",
    worst: int | None = None,
    source: Evidence | None = None,
    since: Evidence | None = None,
    interval: float | None = None,
    at: str | datetime | None = None,
    window: str | None = None,
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> PortTable:
    """The report of `verify`, with `rows`, one for each cable, and each switch's uplink `balance`."""
    from fabric.observe import verification
    from fabric.report.port_table import check_options, tabulate

    check_options(sort, worst)
    if at is None and window is None:
        switches = site.select_switches(limit)
        report = verification.verify(site, switches, source, since, interval, ssh, progress, detailed=True)
    elif at is not None and not (isinstance(source, str | PathLike) and not Path(source).is_dir()):
        raise InputError("only a recording holds past figures", "give `--from` the file of `watch --record`")
    else:
        report = verify(
            site, limit=limit, source=source, since=since, interval=interval, at=at, window=window
        )
    return tabulate(report, sort, worst)


def diagnose(
    files: Folder | Iterable[Folder],
    site: Site | None = None,
    *,
    interval: float | None = None,
    model: str | None = None,
) -> Report:
    """Judge terminal logs. Without a `site`, the switches and cables are those that the logs show."""
    from fabric.pasted import diagnosis

    return diagnosis.diagnose(list(dict.fromkeys(paths_of(files))), site, interval, model)


def watch(
    site: Site | Folder,
    *,
    limit: Limit = None,
    interval: float = 30,
    count: int | None = None,
    record: Folder | None = None,
    keep: str | None = None,
    ssh: Options = SSH,
) -> Generator[Round, None, None]:
    """`verify` every `interval` seconds. The logins and the recording last until the generator is closed."""
    from fabric.observe.recording import Recorder
    from fabric.observe.times import parse_duration
    from fabric.observe.watch import rounds

    require_within("interval", interval, 0.01, 86400)
    require_within("count", count, 1)
    if keep is not None and not record:
        raise InputError("`--keep` is for a recording", "add `--record FILE`")
    keep_s = parse_duration(KEEP if keep is None else keep, "--keep")
    loaded = site_of(site)
    switches = loaded.select_switches(limit)

    def watching() -> Generator[Round, None, None]:
        with (
            Recorder(Path(record), keep_s) if record else nullcontext() as recorder,
            closing(rounds(loaded, switches, ssh, interval, recorder)) as endless,
        ):
            yield from islice(endless, count)

    return watching()


def discover(
    site: Site,
    *,
    limit: Limit = None,
    source: Evidence | None = None,
    strangers: bool = False,
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> Discovery:
    """The cabling as LLDP sees it; with `strangers`, also to neighbours that the inventory lacks."""
    from fabric.checks.live import discovery
    from fabric.observe.evidence import gather
    from fabric.vrp.commands import NEIGHBORS

    snapshots = gather(site, site.select_switches(limit), [NEIGHBORS], source, ssh, progress)
    return discovery.discover(site, snapshots, strangers=strangers)


def import_backups(
    backups: Folder,
    folder: Folder,
    *,
    models: Iterable[str] = (),
    dialect: str | None = None,
    keep_outliers: bool = False,
) -> Adoption:
    from fabric.adopt.adoption import adopt

    return adopt(Path(backups), Path(folder), models=[*models], dialect=dialect, keep_outliers=keep_outliers)


def accept(
    site: Site,
    *,
    limit: Limit = None,
    interval: float | None = None,
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> Acceptance:
    """`verify` and `verify_nics` in one report, in which a bad cable is an error."""
    from fabric.observe import acceptance, verification
    from fabric.servers.nic import over_ssh, ports, scripts
    from fabric.transport.fleet import Fleet

    switches, servers = acceptance.selected(site, limit)
    nics = ports.nic_ports(site, servers)
    readable = [server for server in servers if scripts.is_settable(nics[server.name])]
    of_switches = verification.verify(site, switches, None, None, interval, ssh, progress)
    with Fleet(site, ssh) as fleet, progress("Reading NICs", len(readable)) as done:
        of_nics = over_ssh.verify_nics(fleet, site, readable, done) if readable else Verdict()
    return acceptance.conclude(site, of_switches, of_nics, [each for each in servers if each not in readable])
