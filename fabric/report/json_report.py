"""Findings as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from fabric.findings import Finding, Place, Verdict
from fabric.report import headline, nics
from fabric.report.document import Report
from fabric.report.window import iso


def render(report: Report) -> str:
    storms = [
        {
            "kind": storm.kind,
            "priority": storm.priority,
            "origin": storm.origin._asdict(),
            "server": storm.server and storm.server._asdict(),
            "rate": storm.rate,
            "stalled_servers": list(storm.servers),
            "hops": _hops(storm.hops),
            "path": _hops(report.path(storm)),
        }
        for storm in report.storms
    ]
    more: dict[str, Any] = ({"storms": storms} if storms else {}) | {"headline": headline.line(report)}
    if report.network:
        more |= {"network": report.network, "servers": list(map(nics.document, report.nics))}
    if window := report.window:
        episodes = [_times(*each.span) | {"text": each.text} for each in window.events]
        gaps = [_times(*each) for each in window.gaps]
        more["window"] = {"at": iso(window.at), **_times(*window.span), "episodes": episodes, "gaps": gaps}
    return json.dumps(document(report.verdict) | more, indent=2) + "\n"


def document(verdict: Verdict) -> dict[str, Any]:
    return {
        "version": 1,
        "status": verdict.status,
        "findings": [finding(each) for each in verdict.findings],
        "not_evaluated": [
            {"code": code, "reason": reason, "where": _places(where)}
            for code, reason, where in verdict.not_evaluated
        ],
        "proved": [asdict(proof) for proof in verdict.proved],
        "hosts": list(verdict.hosts),
    }


def finding(finding: Finding) -> dict[str, Any]:
    source = finding.source
    return {
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        "where": _places(finding.where),
        "file": source and source.file,
        "line": source and source.line,
        "sheet": source and source.sheet,
        "text": source and source.text,
        "evidence": list(finding.evidence),
        **_times(finding.start, finding.end),
    }


def _times(start: float | None, end: float | None) -> dict[str, str]:
    return {} if start is None or end is None else {"start": iso(start), "end": iso(end)}


def _hops(hops: Iterable[tuple[Place, Place, float]]) -> list[dict[str, object]]:
    return [{"sender": a._asdict(), "receiver": b._asdict(), "rate": rate} for a, b, rate in hops]


def _places(places: Iterable[Place]) -> list[dict[str, str | None]]:
    return [{"host": host, "port": port} for host, port in places]
