"""A finding that lasts from round to round is one episode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from fabric.checks.codes import declared
from fabric.checks.live.cabling import CODE
from fabric.checks.live.diagnosis import Diagnosis, Storm
from fabric.checks.live.losses import INGRESS
from fabric.findings import SEVERITIES, Finding, Place
from fabric.grouping import by_key
from fabric.report import wording
from fabric.report.window import Incident, Span, amount


@dataclass(frozen=True)
class Episode:
    """One cause at one place, cable or origin. Its words are those of its worst round."""

    finding: Finding
    start: float  # the last sample before it; with `end`, in seconds since the epoch
    end: float  # the last sample that showed it
    storm: Storm | None = None
    dropped: int = 0  # packets, in all
    peak: float = 0  # pauses or damaged frames a second, or drops in a round
    rounds: int = 1

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def key(self) -> tuple[object, ...]:
        finding = self.finding
        cause = self.storm[:2] if self.storm else finding.cause or finding.message
        if declared(finding.code).places == "cable":  # either end may show it, and counts make it graver
            return finding.code, frozenset(finding.where), finding.code == CODE and cause
        return finding.code, finding.severity, finding.where[:1], cause

    @property
    def gravity(self) -> tuple[int, float]:
        return -SEVERITIES.index(self.finding.severity), self.peak

    @property
    def whole(self) -> Finding:
        total = [f"{self.finding.where[0]}: {amount(self.dropped)} dropped in all"] if self.dropped else []
        evidence = (*total, *(f"{line} in one round" if total else line for line in self.finding.evidence))
        return replace(self.finding, start=self.start, end=self.end, evidence=evidence)

    def continued(self, later: "Episode") -> "Episode":
        """Whatever a storm reached in any round, it has reached."""
        worst, other = (later, self) if later.gravity > self.gravity else (self, later)
        storm, message = worst.storm, worst.finding.message
        if storm and other.storm:
            known = {hop[:2] for hop in storm.hops}
            hops = (*storm.hops, *(hop for hop in other.storm.hops if hop[:2] not in known))
            servers = tuple(dict.fromkeys(storm.servers + other.storm.servers))
            storm = storm._replace(hops=hops, servers=servers)
            message = storm.message if storm.lead else message
        where = tuple(dict.fromkeys(worst.finding.where + other.finding.where))
        finding = replace(worst.finding, message=message, where=where)
        dropped, rounds = self.dropped + later.dropped, self.rounds + later.rounds
        return Episode(finding, self.start, later.end, storm, dropped, worst.peak, rounds)


def episodes_of(diagnosis: Diagnosis, start: float, end: float) -> Iterator[Episode]:
    """Those of one round. Notes make none."""
    storms = {storm.origin: storm for storm in diagnosis.storms}
    damaged = {Place(end.host, end.port): end.damage_rate for end in diagnosis.links}
    for finding in diagnosis.verdict.findings:
        if finding.severity == "info":
            continue
        if not finding.where or declared(finding.code).places in ("trace", "cycle"):
            storm = storms.get(finding.where[0]) if finding.where else None
            yield Episode(finding, start, end, storm, peak=storm.rate if storm else 0)
            continue
        if declared(finding.code).places == "cable":
            yield Episode(finding, start, end, peak=damaged.get(finding.where[0]) or 0)
            continue
        yield from _by_place(finding, start, end)


def joined(episodes: Iterable[Episode]) -> list[Episode]:
    """A storm's first and last rounds hold only a part of it, and so look like a milder one."""
    found: list[Episode] = []
    latest: dict[Place, int] = {}
    for each in sorted(episodes, key=lambda each: each.start):
        index = latest.get(each.storm.origin) if each.storm else None
        if (
            index is not None
            and found[index].end == each.start
            and min(found[index], each, key=lambda one: one.gravity).rounds == 1
        ):
            found[index] = found[index].continued(each)
            continue
        if each.storm:
            latest[each.storm.origin] = len(found)
        found.append(each)
    return found


def storms_of(episodes: Iterable[Episode]) -> tuple[Storm, ...]:
    """One for each origin, the gravest first."""
    origins: dict[Place, Episode] = {}
    for each in sorted(episodes, key=lambda each: each.gravity, reverse=True):
        if each.storm:
            origins[each.storm.origin] = origins.get(each.storm.origin, each).continued(each)
    return tuple(each.storm for each in origins.values() if each.storm)


def _by_place(finding: Finding, start: float, end: float) -> Iterator[Episode]:
    """A finding merges its places, but each begins and ends in its own time."""
    (lines, shared), counts = finding.by_place(), by_key(finding.dropped)
    for place in finding.where:
        own = replace(finding, where=(place,), evidence=(*lines[place], *shared), dropped=())
        dropped = sum(counts.get(place, ()))
        yield Episode(own, start, end, dropped=dropped, peak=dropped)


def events_of(episodes: Iterable[Episode]) -> list[Incident]:
    """A line for all that began and ended together, the earliest first."""
    together: dict[Span, list[Episode]] = defaultdict(list)
    for each in sorted(episodes, key=lambda each: (not each.storm, -each.dropped)):
        if not each.finding.past:
            together[each.span].append(each)
    return [
        Incident(span, min((each.finding.severity for each in group), key=SEVERITIES.index), _in_brief(group))
        for span, group in sorted(together.items())
    ]


def _in_brief(episodes: Iterable[Episode]) -> str:
    places: dict[str, dict[Place, None]] = defaultdict(dict)
    for each in episodes:
        what, where = each.finding.code, each.finding.where[:1]
        if each.storm:
            what, where = wording.STORM_KINDS[each.storm.kind], (each.storm.server or each.storm.origin,)
        elif what in ("past-event", "recording-gap"):
            what = each.finding.message
        elif each.dropped:
            what = f"dropped {amount(each.dropped)}" + " on the way in" * (each.finding.cause == INGRESS)
        places[what] |= dict.fromkeys(where)
    parts = [f"{', '.join(wording.places(where, 2))} {what}".lstrip() for what, where in places.items()]
    return "; ".join(wording.capped(parts, 4))
