"""A recording around a moment: that round through the checks again, and the episodes about it."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fabric.checks.live.diagnosis import Diagnosis
from fabric.checks.verify import examine
from fabric.findings import Finding, NotEvaluated, Place, Proof, Verdict
from fabric.observe.episodes import Episode, episodes_of, joined, storms_of
from fabric.observe.reboots import BootProof
from fabric.observe.recording import Recording, StoredRound, read_recording
from fabric.report.window import Span, Window
from fabric.report.wording import moment
from fabric.site.model import Site
from fabric.vrp.snapshot import Snapshot

_CUT_SHORT = "the window is cut short at an end of the recording"


def replay(
    site: Site, hosts: Sequence[str], path: Path, asked: Window, strict: bool
) -> tuple[Diagnosis, list[Episode], Window]:
    """Unless it is `strict`, the window shrinks to the recording's ends, as long as it holds the moment."""
    with read_recording(path) as recording:
        first, last = recording.ends()
        is_running = time.time() <= last.time + last.patience
        end = min(asked.span.end, last.time if is_running else time.time())
        at = min(asked.at, end)
        span = whole = Span(min(asked.span.start, at - last.pace if at < asked.at else at), end)
        if not strict and first.span.start <= at <= last.time:
            span = Span(max(span.start, first.span.start), min(span.end, last.time))
        rounds = [each for each in recording.rounds(*span) if each.has_rates]
        near = recording.episodes(span.start - last.patience, span.end + last.patience)  # for `joined`
        episodes = [each for each in near if _concerns(site, hosts, each.finding)]
        diagnosis = Diagnosis(Verdict())
        if own := next((each for each in rounds if each.span.start <= at <= each.time), None):
            diagnosis = _judge(site, hosts, recording, own)
            known = {each.key for each in episodes if each.start < own.time <= each.end}
            episodes += (each for each in episodes_of(diagnosis, *own.span) if each.key not in known)

    gaps = list(_gaps(span, (each.span for each in rounds)))
    held = f"{moment(first.time)} to {moment(last.time)}"
    help = f"the recording runs from {held}; without `--from`, the switches' logs are read"
    gap = Finding("recording-gap", "unknown", "not recorded", help)
    episodes = [each for each in joined(episodes) if each.end > span.start and each.start < span.end]
    episodes += [*(Episode(gap, *each) for each in gaps), *_left_out(hosts, rounds)]
    cut = [NotEvaluated(gap.code, _CUT_SHORT)] * (span != whole)
    peaks = [(each.span, {host: each.peaks[host] for host in hosts if host in each.peaks}) for each in rounds]
    window = Window(asked.at, span, gaps=gaps, rounds=peaks)
    return _with_episodes(diagnosis, episodes, Verdict.of(cut, hosts)), episodes, window


def _judge(site: Site, hosts: Sequence[str], recording: Recording, round: StoredRound) -> Diagnosis:
    earlier: dict[str, Snapshot] = {}
    later: dict[str, Snapshot] = {}
    for host in filter(round.peaks.__contains__, hosts):
        earlier[host], later[host] = recording.snapshots(host, round.number - 1, round.number)
    return examine(site, later, earlier, read=BootProof(site).reading) if later else Diagnosis(Verdict())


def _concerns(site: Site, hosts: Collection[str], finding: Finding) -> bool:
    """A finding that names only servers may lie behind any switch."""
    switches = {place.host for place in finding.where if place.host in site.switches}
    return not switches or not switches.isdisjoint(hosts)


def _gaps(window: Span, covered: Iterable[Span]) -> Iterator[Span]:
    reached = window.start
    for start, end in (*covered, (window.end, window.end)):
        if start > reached:
            yield Span(reached, start)
        reached = max(reached, end)


def _left_out(hosts: Sequence[str], rounds: Sequence[StoredRound]) -> Iterator[Episode]:
    absences: dict[str, list[Span]] = defaultdict(list)
    for each in rounds:
        for host in set(hosts) - each.peaks.keys():
            absences[host].append(each.span)
    message, help = "not in the recording", "give the `--limit` that `watch` had"
    for host in filter(absences.get, hosts):
        finding = Finding("recording-gap", "unknown", message, help, (Place(host),))
        yield Episode(finding, absences[host][0].start, absences[host][-1].end)


def _with_episodes(diagnosis: Diagnosis, episodes: Sequence[Episode], rest: Verdict) -> Diagnosis:
    """What one round proved does not hold for the window, if another round found otherwise.

    The strongest trace leads, though a symptom or a faint image of it may have shown a round earlier.
    """
    verdict = diagnosis.verdict
    disproved = {each.finding.code for each in episodes} - {each.code for each in verdict.findings}
    ranked = sorted(episodes, key=lambda each: (each.finding.past, -each.storm.rate if each.storm else 0))
    results: list[Finding | NotEvaluated | Proof] = [
        *(each.whole for each in ranked),
        *(each for each in verdict.findings if each.severity == "info"),
        *verdict.not_evaluated,
        *(proof for proof in verdict.proved if proof.check not in disproved),
    ]
    return replace(diagnosis, verdict=rest + Verdict.of(results), storms=storms_of(episodes))
