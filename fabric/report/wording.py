"""Phrases that every format shares."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from fabric.findings import SEVERITIES, Finding, Place
from fabric.grouping import by_key
from fabric.report.document import Report
from fabric.site.hostlist import number_runs
from fabric.site.ports import port_ranges
from fabric.words import counted

# Controls, what reorders text, and what XML or UTF-8 cannot hold.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FEW, _FEW_IN_A_DOCUMENT = 8, 32  # so many names are written out in full

CODE_SPAN = re.compile(r"`([^`\n]+)`")
STORM_KINDS = {
    "stuck-nic": "stuck NIC",
    "slow-receiver": "slow receiver",
    "congested-port": "congested port",
    "deadlock": "deadlock",
    "untraced": "trace stops",
}


def harmless(text: str) -> str:
    """Control characters made visible. Tabs and newlines stay."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return harmless(text).replace("\n", " ").replace("\t", " ")


def moment(epoch_s: float) -> str:
    return f"{datetime.fromtimestamp(epoch_s, UTC):%Y-%m-%d %H:%M:%S} UTC"


def capped(items: Sequence[str], limit: int | None) -> list[str]:
    if limit is None or len(items) <= limit + 1:
        return list(items)
    return [*items[:limit], f"and {len(items) - limit:,} more"]


def names(hosts: Iterable[str], limit: int | None = None) -> str:
    """A few names in full; many as `leaf[01-16], spine1`, with how many they are."""
    hosts = list(hosts)
    if len(hosts) <= (_FEW if limit else _FEW_IN_A_DOCUMENT):
        return ", ".join(hosts)
    ranges = [
        f"{prefix}[{run[0]}-{run[-1]}]" if len(run) > 2 else ", ".join(prefix + digits for digits in run)
        for prefix, found in number_runs(hosts).items()
        for run in found
    ]
    return f"{', '.join(capped(ranges, limit))} ({len(hosts):,} hosts)"


def places(where: Iterable[Place], limit: int | None = None) -> list[str]:
    """A line for each set of hosts with the same ports, in the order of first mention."""
    ports: dict[str, list[str]] = {}
    for host, port in where:
        ports.setdefault(host, []).extend([port] if port else [])
    hosts = by_key((frozenset(own), host) for host, own in ports.items())
    groups = list(hosts.items())
    shown = groups if limit is None or len(groups) <= limit + 1 else groups[:limit]
    width = limit and max(limit, 4)
    lines = [
        f"{names(group, width)} {', '.join(capped(port_ranges(sorted(own)), width))}".rstrip()
        for own, group in shown
    ]
    rest = sum(len(group) for _, group in groups[len(shown) :])
    return lines + [f"and {counted(rest, 'more host')}"] * bool(rest)


def trace(report: Report, finding: Finding) -> tuple[str, list[str]] | None:
    """For a storm, in place of all its places: the origin, and one path to it, a cable a line."""
    if not (storm := report.storm_of(finding)):
        return None
    origin = f"{storm.origin} -> {storm.server}" if storm.server else str(storm.origin)
    return origin, [f"{hop.sender} -> {hop.receiver}: {hop.rate:,.0f} pauses/s" for hop in report.path(storm)]


def tally(findings: Iterable[Finding]) -> str:
    """Such as `2 errors, 1 unknown, 3 notes`."""
    numbers = Counter(finding.severity for finding in findings)
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    return ", ".join(
        counted(numbers[each], nouns[each]) if each in nouns else f"{numbers[each]:,} unknown"
        for each in SEVERITIES
        if numbers[each]
    )


def summary(report: Report) -> str:
    """What follows the status in the verdict's one line."""
    verdict = report.verdict
    parts = [tally(verdict.findings) or "no findings"]
    if verdict.hosts:
        judged = counted(len(verdict.hosts), "switch" if report.is_of_switches else "host")
        tones = Counter(map(report.tone, verdict.hosts))
        troubled = tones["error"] + tones["unknown"]
        stalled = f", {tones['stalled']:,} {'more ' * bool(troubled)}stalled" * bool(tones["stalled"])
        parts.append((f"{troubled:,} of {judged} affected" if troubled else f"{judged} checked") + stalled)
    if verdict.not_evaluated:
        parts.append(f"{counted(len({each.code for each in verdict.not_evaluated}), 'check')} not evaluated")
    return "; ".join(parts)


def plain(finding: Finding, where: Iterable[Place]) -> str:
    """A finding as a paragraph, for formats that have no fields for its parts."""
    lines = [f"{finding.severity}[{finding.code}]: {finding.message}"]
    lines += [f"at: {finding.source}"] * bool(finding.source)
    lines += [f"on: {line}" for line in places(where)]
    lines += [f"help: {finding.help}"] * bool(finding.help)
    return harmless("\n".join(lines))
