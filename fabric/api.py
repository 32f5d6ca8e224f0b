"""The commands as functions. Nothing here prints, asks or exits; a failure is a `FabriccError`.

Each imports its own machinery, so that no command waits for another's, SSH above all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from fabric.errors import InputError
from fabric.findings import Verdict
from fabric.observe.progress import Progress, unseen
from fabric.report.document import Report
from fabric.rollout.hooks import parse_hooks
from fabric.rollout.operator import Operator, Settings, parse_allowances
from fabric.transport.options import Options

if TYPE_CHECKING:
    from datetime import datetime

    from fabric.adopt.adoption import Adoption
    from fabric.observe.comparison import Comparison
    from fabric.observe.evidence import Evidence
    from fabric.report.acceptance import Acceptance
    from fabric.report.port_table import PortTable
    from fabric.rollout.result import Result
    from fabric.servers.nic.over_ssh import NicChange
    from fabric.site.model import Limit, Site
    from fabric.vrp.snapshot import Snapshot

Folder = str | PathLike[str]
Allowances = str | Iterable[str] | None

_SSH = Options()


class RunOptions(TypedDict, total=False):
    """The keywords of `apply`, `rollback`, `drain`, `undrain` and `reboot` alike."""

    allow: Allowances
    dry_run: bool
    before_wave: str | None
    after_wave: str | None
    message: str | None
    state: Folder | None
    operator: Operator | None
    ssh: Options


def load(folder: Folder = "inventory") -> Site:
    from fabric.site.load import load_site

    return load_site(Path(folder))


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
    site: Site, *, limit: Limit = None, ssh: Options = _SSH, progress: Progress = unseen
) -> dict[str, Snapshot]:
    """In memory, and so with the configuration's secrets still in it."""
    from fabric.observe.evidence import gather
    from fabric.vrp.snapshot import ALL_COMMANDS

    return gather(site, site.select_switches(limit), ALL_COMMANDS, None, ssh, progress)


def probe(
    site: Site, *, limit: Limit = None, ssh: Options = _SSH, progress: Progress = unseen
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
    ssh: Options = _SSH,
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
    ssh: Options = _SSH,
    progress: Progress = unseen,
) -> Report:
    """With `servers` or a `hostfile`, for that job alone: the report's `network` is the answer."""
    from fabric.observe import verification
    from fabric.site.hostfile import job_servers

    switches, job = site.select_switches(limit), None
    if servers is not None or hostfile is not None:
        if limit is not None:
            raise InputError("a job's servers decide which switches are read", "leave out `--limit`")
        job = job_servers(site, _pattern(servers), _path(hostfile))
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
    ssh: Options = _SSH,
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

    paths = [files] if isinstance(files, str | PathLike) else files
    return diagnosis.diagnose(list(dict.fromkeys(map(Path, paths))), site, interval, model)


def apply(
    site: Site,
    *,
    limit: Limit = None,
    saved: Folder | None = None,
    prune: bool = False,
    remove: bool = False,
    resume: bool = False,
    migrate: bool = False,
    idle_for: float | None = None,
    wait: float = 0,
    keep_on_failure: bool = False,
    reboot_timeout: float = Settings.reboot_timeout,
    interval: float | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Raises only while nothing has been sent; a later failure is in the result."""
    from fabric.rollout import operations
    from fabric.rollout.migration import dispatch
    from fabric.rollout.migration.idle import Patience

    own = Settings(keep_on_failure=keep_on_failure, reboot_timeout=reboot_timeout, interval=interval)
    how = _run_with(own, **options)
    hosts, file, patience = _pattern(limit), _path(saved), Patience(idle_for, wait)
    selects = hosts is not None or file or prune or remove
    if migrate and selects:
        raise InputError(
            "a migration takes the whole fabric to the plan",
            "leave out the saved change, `--limit`, `--prune` and `--remove`",
        )
    if (migrate or resume) and not selects:
        with operations.crew_of(site, *how) as crew:
            if result := dispatch.apply(crew, resume, patience):
                return result
    if migrate or patience != Patience():
        raise InputError("no migration is under way", "start one with `--migrate`, without `--resume`")
    return operations.apply(site, *how, limit=hosts, prune=prune, remove=remove, saved=file, resume=resume)


def rehearsal(
    site: Site, limit: Limit, saved: Path | None, source: Evidence | None, ssh: Options, progress: Progress
) -> AbstractContextManager[Site]:
    """For `apply --lab`: the site, with emulated twins in place of the switches that it would change."""
    from fabric.observe.evidence import gather
    from fabric.rollout.approval import approved_switches, load_change
    from fabric.twins.lab import on_twins
    from fabric.vrp.snapshot import READING_COMMANDS

    switches = approved_switches(load_change(saved), site) if saved else site.select_switches(limit)
    return on_twins(site, gather(site, switches, READING_COMMANDS, source, ssh, progress))


def rollback(
    site: Site,
    run: int | None = None,
    *,
    limit: Limit = None,
    nics: bool = False,
    keep_low_latency: bool = False,
    keep_on_failure: bool = False,
    reboot_timeout: float = Settings.reboot_timeout,
    **options: Unpack[RunOptions],
) -> Result:
    """Without a `run`, the last `apply`; with `nics`, the last `nic apply`."""
    from fabric.rollout import operations
    from fabric.rollout.migration import dispatch

    how = _run_with(Settings(keep_on_failure=keep_on_failure, reboot_timeout=reboot_timeout), **options)
    with operations.crew_of(site, *how) as crew:
        if result := dispatch.rollback(crew, run, _pattern(limit), nics, keep_low_latency):
            return result
    return operations.rollback(site, *how, run=run, limit=_pattern(limit), keep_low_latency=keep_low_latency)


def drain(
    site: Site, hosts: str | Sequence[str], *, interval: float | None = None, **options: Unpack[RunOptions]
) -> Result:
    """The switches stay drained until `undrain`. A dry run raises unless they may go now."""
    return _maintain(site, "drain", hosts, *_run_with(Settings(interval=interval), **options))


def undrain(
    site: Site,
    hosts: str | Sequence[str],
    *,
    force: bool = False,
    reboot_timeout: float = Settings.reboot_timeout,
    **options: Unpack[RunOptions],
) -> Result:
    """Without `force`, only once links, peers and prefixes are as before the drain."""
    if options.get("before_wave"):
        raise InputError("an undrain runs no `before_wave`", "leave it out")
    own = Settings(reboot_timeout=reboot_timeout, force=force)
    return _maintain(site, "undrain", hosts, *_run_with(own, **options))


def reboot(
    site: Site,
    hosts: str | Sequence[str],
    *,
    interval: float | None = None,
    reboot_timeout: float = Settings.reboot_timeout,
    **options: Unpack[RunOptions],
) -> Result:
    """Saves first. A dry run raises unless the switches may go now."""
    own = Settings(frozenset({"reboot"}), reboot_timeout=reboot_timeout, interval=interval)
    return _maintain(site, "reboot", hosts, *_run_with(own, **options))


def _run_with(
    own: Settings,
    /,
    allow: Allowances = None,
    dry_run: bool = False,
    before_wave: str | None = None,
    after_wave: str | None = None,
    message: str | None = None,
    state: Folder | None = None,
    operator: Operator | None = None,
    ssh: Options = _SSH,
) -> tuple[Options, Settings, Operator | None]:
    allowed, hooks = own.allow | parse_allowances(allow), parse_hooks(before_wave, after_wave)
    settings = replace(own, allow=allowed, dry_run=dry_run, state=_path(state), message=message, hooks=hooks)
    return ssh, settings, operator


def _maintain(
    site: Site, command: str, hosts: Limit, ssh: Options, settings: Settings, operator: Operator | None
) -> Result:
    from fabric.rollout.maintenance import maintain
    from fabric.rollout.operations import crew_of

    names = [switch.name for switch in site.select_switches(hosts)]
    with crew_of(site, ssh, settings, operator) as crew:
        return maintain(crew, command, names)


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


def apply_nics(
    site: Site,
    *,
    allow: Allowances = None,
    limit: Limit = None,
    persist: bool = True,
    dry_run: bool = False,
    message: str | None = None,
    state: Folder | None = None,
    preview: Callable[[Sequence[NicChange]], None] = lambda changes: None,
    confirm: Callable[[Sequence[NicChange]], None] = lambda pending: None,
    ssh: Options = _SSH,
    progress: Progress = unseen,
) -> Verdict:
    """The verdict is that of reading the NICs back. `preview` and `confirm` raise to decline."""
    from fabric.rollout import nic_runs, operations
    from fabric.rollout.migration.dispatch import require_no_migration
    from fabric.servers.nic import over_ssh

    settings = Settings(parse_allowances(allow), dry_run, state=_path(state), message=message)
    servers = site.select_servers(limit)
    with operations.crew_of(site, ssh, settings, None) as crew:
        with progress("Reading NICs", len(servers)) as done:
            changes = over_ssh.plan_nics(crew.fleet, site, servers, persist=persist, on_done=done)
        preview(changes)
        if dry_run:
            return over_ssh.as_found(site, changes)
        require_no_migration(crew.history)
        over_ssh.require_allowance(changes, "shutdown" in settings.allow)
        if pending := [change for change in changes if change.pending]:
            confirm(pending)
        with progress("Setting NICs", len(pending)) as done:
            return nic_runs.set_nics(crew, changes, done)


def verify_nics(
    site: Site,
    *,
    limit: Limit = None,
    source: Folder | None = None,
    ssh: Options = _SSH,
    progress: Progress = unseen,
) -> Verdict:
    servers = site.select_servers(limit)
    if source is not None:
        from fabric.servers.nic.pasted import verify_pasted

        return verify_pasted(site, servers, Path(source))

    from fabric.servers.nic import over_ssh
    from fabric.transport.fleet import Fleet

    with Fleet(site, ssh) as fleet, progress("Reading NICs", len(servers)) as done:
        return over_ssh.verify_nics(fleet, site, servers, done)


def accept(
    site: Site,
    *,
    limit: Limit = None,
    interval: float | None = None,
    ssh: Options = _SSH,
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


def _path(given: Folder | None) -> Path | None:
    return Path(given) if given else None


def _pattern(limit: Limit) -> str | None:
    return limit if limit is None or isinstance(limit, str) else ",".join(limit)
