"""The commands as functions. Nothing here prints, asks or exits; a failure is a `FabriccError`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from fabric.adopt.adoption import Adoption, adopt
from fabric.checks import static
from fabric.findings import Verdict
from fabric.observe import collect as collecting
from fabric.observe import verification
from fabric.observe.comparison import Comparison, from_factory, from_running
from fabric.observe.verification import Evidence
from fabric.report.document import Report
from fabric.rollout import operations
from fabric.rollout.operator import Operator, Settings, parse_allowances
from fabric.rollout.result import Result
from fabric.servers.nic import over_ssh
from fabric.site.load import load_site
from fabric.site.model import Site
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from fabric.vrp.snapshot import ALL_COMMANDS, READING_COMMANDS, Snapshot

Folder = str | PathLike[str]
Allowances = str | Iterable[str] | None

_SSH = Options()


def load(folder: Folder = "inventory") -> Site:
    return load_site(Path(folder))


def check(site: Site, *, limit: str | None = None) -> Report:
    return Report("check", static.check_plan(site, site.select_switches(limit)), site)


def compile(site: Site, *, limit: str | None = None) -> Comparison:
    return from_factory(site, site.select_switches(limit))


def collect(site: Site, *, limit: str | None = None, ssh: Options = _SSH) -> dict[str, Snapshot]:
    """In memory, and so with the configuration's secrets still in it."""
    return collecting.collect(site, site.select_switches(limit), ALL_COMMANDS, ssh)


def diff(
    site: Site,
    *,
    limit: str | None = None,
    source: Evidence | None = None,
    prune: bool = False,
    remove: bool = False,
    ssh: Options = _SSH,
) -> Comparison:
    switches = site.select_switches(limit)

    def read() -> Mapping[str, Snapshot]:
        if source is None:
            return collecting.collect(site, switches, READING_COMMANDS, ssh)
        return verification.stored(source, switches)

    return from_running(site, switches, read, prune=prune, remove=remove)


def verify(
    site: Site,
    *,
    limit: str | None = None,
    source: Evidence | None = None,
    since: Evidence | None = None,
    interval: float | None = None,
    ssh: Options = _SSH,
) -> Report:
    return verification.verify(site, site.select_switches(limit), source, since, interval, ssh)


def apply(
    site: Site,
    *,
    allow: Allowances = None,
    limit: str | None = None,
    saved: Folder | None = None,
    prune: bool = False,
    remove: bool = False,
    resume: bool = False,
    dry_run: bool = False,
    state: Folder | None = None,
    operator: Operator | None = None,
    ssh: Options = _SSH,
) -> Result:
    """Raises only while nothing has been sent; a later failure is in the result."""
    settings = Settings(parse_allowances(allow), dry_run, state=Path(state) if state else None)
    file = Path(saved) if saved else None
    return operations.apply(
        site, ssh, settings, operator, limit=limit, prune=prune, remove=remove, saved=file, resume=resume
    )


def rollback(
    site: Site,
    run: int | None = None,
    *,
    allow: Allowances = None,
    state: Folder | None = None,
    operator: Operator | None = None,
    ssh: Options = _SSH,
) -> Result:
    settings = Settings(parse_allowances(allow), state=Path(state) if state else None)
    return operations.rollback(site, ssh, settings, operator, run=run)


def import_backups(
    backups: Folder, folder: Folder, *, models: Iterable[str] = (), keep_outliers: bool = False
) -> Adoption:
    return adopt(Path(backups), Path(folder), models=tuple(models), keep_outliers=keep_outliers)


def apply_nics(
    site: Site, *, allow: Allowances = None, limit: str | None = None, ssh: Options = _SSH
) -> Verdict:
    """The verdict is that of reading the NICs back."""
    may_bounce = "shutdown" in parse_allowances(allow)
    with Fleet(site, ssh) as fleet:
        changes = over_ssh.plan_nics(fleet, site, site.select_servers(limit))
        return over_ssh.apply_nics(fleet, site, changes, allow_shutdown=may_bounce)


def verify_nics(site: Site, *, limit: str | None = None, ssh: Options = _SSH) -> Verdict:
    with Fleet(site, ssh) as fleet:
        return over_ssh.verify_nics(fleet, site, site.select_servers(limit))
