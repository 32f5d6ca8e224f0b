"""`verify --at`: a window of the past, from a recording or else from what the switches remember."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from fabric.checks.live.job import JobPaths, judge_job
from fabric.checks.static import impossibilities
from fabric.errors import FabriccError, InputError
from fabric.findings import Finding
from fabric.observe import remembered
from fabric.observe.episodes import Episode, events_of
from fabric.observe.evidence import Evidence, gather
from fabric.observe.progress import Progress
from fabric.observe.replay import replay
from fabric.observe.times import parse_duration, parse_time
from fabric.report.document import Report
from fabric.report.window import Span, Window, iso
from fabric.site.model import Site, Switch
from fabric.transport.options import Options

_WINDOW = "20m"


def verify_at(
    site: Site,
    switches: Sequence[Switch],
    servers: Sequence[str] | None,
    source: Evidence | None,
    at: str | datetime,
    length: str | None,
    ssh: Options,
    progress: Progress,
) -> Report:
    moment, half = parse_time(at), parse_duration(_WINDOW if length is None else length, "--window") / 2
    if moment > time.time():
        raise InputError(f"{iso(moment)} is still to come", "check the date, and the time zone")
    if problems := impossibilities(site):
        raise FabriccError.of(problems)
    window = Window(moment, Span(moment - half, moment + half))
    paths = None if servers is None else JobPaths(site, servers)
    if source is None or isinstance(source, Mapping) or Path(source).is_dir():
        asked = [site.switches[name] for name in paths.switches] if paths else switches
        snapshots = gather(site, asked, remembered.COMMANDS, source, ssh, progress)
        diagnosis, episodes = remembered.recall(site, snapshots, window.span)
    else:
        hosts = [switch.name for switch in switches]
        diagnosis, episodes, window = replay(site, hosts, Path(source), window, strict=length is not None)
    if paths:
        diagnosis = judge_job(paths, diagnosis)
    findings = diagnosis.verdict.findings
    window = window._replace(events=events_of(_blamed(episodes, findings)))
    verdict = replace(diagnosis.verdict, findings=tuple(map(window.dated, findings)))
    return Report("verify", verdict, site, replace(diagnosis, verdict=verdict), window=window)


def _blamed(episodes: Iterable[Episode], findings: Iterable[Finding]) -> list[Episode]:
    """Those that the verdict holds against the fabric or the job, as grave as it takes them."""
    severities = {
        (each.code, each.start, each.end, place): each.severity
        for each in findings
        if each.severity != "info"
        for place in each.where or (None,)
    }
    return [
        replace(each, finding=replace(each.finding, severity=severity))
        for each in episodes
        if (severity := severities.get((each.finding.code, *each.span, next(iter(each.finding.where), None))))
    ]
