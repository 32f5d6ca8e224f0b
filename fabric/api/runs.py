"""The runs that change switches, and their history."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from fabric.api.answer import Answer
from fabric.api.arguments import (
    SSH,
    Allowances,
    Folder,
    path_of,
    pattern_of,
)
from fabric.errors import InputError
from fabric.observe.progress import Progress
from fabric.rollout.hooks import parse_hooks
from fabric.rollout.operator import Operator, Settings, parse_allowances
from fabric.transport.options import Options

if TYPE_CHECKING:
    from fabric.observe.evidence import Evidence
    from fabric.rollout.result import Result
    from fabric.site.model import Limit, Site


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
    hosts, file, patience = pattern_of(limit), path_of(saved), Patience(idle_for, wait)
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
        if result := dispatch.rollback(crew, run, pattern_of(limit), nics, keep_low_latency):
            return result
    return operations.rollback(
        site, *how, run=run, limit=pattern_of(limit), keep_low_latency=keep_low_latency
    )


def history(site: Site | Folder = "inventory") -> Answer:
    """It reads only the journal, so a folder need not hold a plan that loads."""
    from fabric.journal import listing
    from fabric.journal.history import History
    from fabric.journal.store import state_folder

    folder = Path(site) if isinstance(site, str | PathLike) else site.folder
    if not folder.is_dir():
        raise InputError(f"there is no inventory folder `{folder}`", "name it with `-i DIR`")
    runs = History(state_folder(folder))
    return Answer(listing.document(runs), listing.text(runs))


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
    ssh: Options = SSH,
) -> tuple[Options, Settings, Operator | None]:
    allowed, hooks = own.allow | parse_allowances(allow), parse_hooks(before_wave, after_wave)
    settings = replace(
        own, allow=allowed, dry_run=dry_run, state=path_of(state), message=message, hooks=hooks
    )
    return ssh, settings, operator


def _maintain(
    site: Site, command: str, hosts: Limit, ssh: Options, settings: Settings, operator: Operator | None
) -> Result:
    from fabric.rollout.maintenance import maintain
    from fabric.rollout.operations import crew_of

    names = [switch.name for switch in site.select_switches(hosts)]
    with crew_of(site, ssh, settings, operator) as crew:
        return maintain(crew, command, names)
