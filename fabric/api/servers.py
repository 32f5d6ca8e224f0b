"""The servers: their NICs, their NPU links, and how training scales."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from fabric.api.arguments import (
    SSH,
    Allowances,
    Folder,
    path_of,
    paths_of,
    pattern_of,
    require_choice,
    require_within,
    site_of,
)
from fabric.errors import InputError
from fabric.findings import Verdict
from fabric.observe.progress import Progress, unseen
from fabric.rollout.operator import Settings, parse_allowances
from fabric.transport.options import Options

if TYPE_CHECKING:
    from fabric.servers.nic.over_ssh import NicChange
    from fabric.servers.prbs.plan import LinkPlan
    from fabric.servers.prbs.results import LinkResult
    from fabric.servers.speedup.outcome import Outcome
    from fabric.servers.speedup.scaling import ScalingRun
    from fabric.site.model import Limit, Site

Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce"]


class LinkReport(NamedTuple):
    results: Sequence[LinkResult]
    verdict: Verdict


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
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> Verdict:
    """The verdict is that of reading the NICs back. `preview` and `confirm` raise to decline."""
    from fabric.rollout import nic_runs, operations
    from fabric.rollout.migration.dispatch import require_no_migration
    from fabric.servers.nic import over_ssh

    settings = Settings(parse_allowances(allow), dry_run, state=path_of(state), message=message)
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
    ssh: Options = SSH,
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


def link_plan(site: Site, *, limit: Limit = None, duration: int | None = None) -> LinkPlan:
    from fabric.servers.prbs.plan import plan_links

    require_within("duration", duration, 3, 14400)
    return plan_links(site, pattern_of(limit), duration)


def link_run(
    site: Site,
    *,
    confirm: Callable[[LinkPlan, Collection[str]], None],
    limit: Limit = None,
    duration: int | None = None,
    save: Folder | None = None,
    ssh: Options = SSH,
    progress: Progress = unseen,
) -> LinkReport:
    """`confirm` gets the plan and the servers whose NPU ports will go down, and raises to decline."""
    from fabric.servers.prbs import over_ssh
    from fabric.transport.fleet import Fleet

    planned = link_plan(site, limit=limit, duration=duration)
    with Fleet(site, ssh) as fleet:
        chips = over_ssh.check_servers(fleet, site, planned)
        confirm(planned, chips)
        running = over_ssh.LinkRun(fleet, site, planned, chips, path_of(save))
        with progress("Rounds", len(planned.rounds)) as advance:
            verdict = running.run(lambda: advance(""))
    return LinkReport(running.results, verdict)


def link_report(files: Folder | Iterable[Folder], site: Site | Folder | None = None) -> LinkReport:
    """Judge saved PRBS output. A site only adds the servers' names."""
    from fabric.servers.prbs.plan import mpi_address
    from fabric.servers.prbs.results import judge_results
    from fabric.servers.prbs.saved import read_results

    servers = site_of(site).servers.values() if site else ()
    results, unused = read_results(paths_of(files), {mpi_address(server): server.name for server in servers})
    return LinkReport(results, judge_results(results) + Verdict.of(unused))


def speedup(
    files: Folder | Iterable[Folder] = (),
    site: Site | Folder | None = None,
    *,
    single: float | None = None,
    total: float | None = None,
    nodes: int | None = None,
    pass_mark: float | None = None,
    line_rate: float | None = None,
    collective: Collective | None = None,
    ranks: int | None = None,
) -> Outcome:
    """Judge tables of throughput, or benchmark logs against the site's line rate."""
    from decimal import Decimal

    from fabric.servers.speedup import bandwidth, scaling
    from fabric.servers.speedup.measure import Setup
    from fabric.servers.speedup.outcome import passed_over
    from fabric.servers.speedup.sources import read_files

    if not all(math.isfinite(value or 0) for value in (pass_mark, line_rate)):
        raise InputError("`--pass-mark` and `--line-rate` take a number", "give one, such as 90")
    require_choice("collective", collective, get_args(Collective))
    require_within("pass_mark", pass_mark, 0, 1000)
    for name, value in {"nodes": nodes, "line_rate": line_rate, "ranks": ranks}.items():
        require_within(name, value, 1)
    runs, benchmarks, unread = read_files(paths_of(files))
    if benchmarks:
        if single is not None or total is not None:
            raise InputError(
                "`--single` and `--total` do not apply to a benchmark log", "give one or the other"
            )
        setup = Setup(site_of(site) if site else None, line_rate, collective, ranks, nodes, pass_mark)
        return bandwidth.judge_benchmarks(benchmarks, setup)
    if line_rate or collective or ranks:
        raise InputError(
            "`--line-rate`, `--collective` and `--ranks` apply only to a benchmark log",
            "leave them out, or give the log",
        )
    given = _given_runs(single, total, nodes, has_table=bool(runs))
    sizes = {run.nodes for run in given}
    if replaced := [run.source for run in runs if run.nodes in sizes and run.source]:
        why = "gives way to `--single` or `--total`"
        unread.append(passed_over(replaced, "info", why, "leave the option out to use it"))
    runs = given + [run for run in runs if run.nodes not in sizes]
    return scaling.judge_scaling(runs, None if pass_mark is None else Decimal(str(pass_mark)), unread)


def _given_runs(
    single: float | None, total: float | None, nodes: int | None, has_table: bool
) -> list[ScalingRun]:
    from decimal import Decimal

    from fabric.servers.speedup.scaling import ScalingRun

    if (total is None) != (nodes is None) or not (has_table or None not in (single, total)):
        raise InputError(
            "there is too little to compute a speedup from",
            "give `--single X --total Y --nodes N`, or a file",
        )
    return [
        ScalingRun(count, Decimal(str(value)))
        for count, value in ((1, single), (nodes, total))
        if count and value is not None
    ]
