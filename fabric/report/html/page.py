"""Filling the HTML templates."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from markupsafe import Markup, escape

from fabric import __version__, resources, words
from fabric.findings import SEVERITIES, Place
from fabric.report import before_after, headline, nics, wording
from fabric.report.document import Report
from fabric.report.html.drawing import draw
from fabric.report.html.heat_map import heat_map
from fabric.report.html.plots import Plots
from fabric.report.html.priorities import priority_tables

_HEADLINES = {
    "pass": "Passed",
    "warning": "Passed, with warnings",
    "unjudged": "Not judged",
    "fail": "Failed",
    "unknown": "Could not tell",
}


class Tile(NamedTuple):
    number: int
    label: str
    tone: str = ""


def render(report: Report) -> str:
    severities = Counter(finding.severity for finding in report.verdict.findings)
    grave = [each for each in report.verdict.findings if each.severity in ("error", "unknown")]
    worst = headline.worst(report)
    return fill(
        "report",
        report.created,
        report=report,
        headline=headline,
        nics=nics,
        outcome=headline.network(report).capitalize() or _HEADLINES[headline.tone(report.verdict)],
        worst=worst,
        causes=[each for each in grave if not report.is_trace(each) and each is not worst],
        origin_tones={storm.origin: each.severity for each in grave if (storm := report.storm_of(each))},
        severities=[(severity, severities[severity]) for severity in SEVERITIES if severities[severity]],
        tiles=_tiles(report),
        drawing=draw(report),
        heat=heat_map(report),
        plots=report.window and Plots(report.window),
        plans=priority_tables(report.site) if report.site else [],
        groups=before_after.groups(report.changes),
    )


def fill(template: str, created: float, **values: Any) -> str:
    folder = resources.folder("templates") / "html"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("style.css", "report.js"))
    page = resources.templates().get_template(f"html/{template}.html.j2")
    text = page.render(
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        stamp=wording.moment(created),
        version=__version__,
        wording=wording,
        words=words,
        prose=_prose,
        hosts_of=_hosts_of,
        **values,
    )
    return wording.harmless(text)


def _prose(text: str) -> Markup:
    """Escaped text, with what stands in backticks set as code."""
    return Markup(wording.CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))


def _hosts_of(where: Iterable[Place]) -> str:
    return "\n".join(dict.fromkeys(place.host for place in where))


def _tiles(report: Report) -> list[Tile]:
    judged = report.verdict.hosts
    hosts = Counter(map(report.tone, judged))
    stalled = {server for storm in report.storms for server in storm.servers}
    tiles = [
        Tile(hosts["error"], "with errors", "error"),
        Tile(hosts["unknown"], "unknown", "unknown"),
        Tile(hosts["warning"], "with warnings", "warning"),
        Tile(hosts["stalled"], "switches stalled", "warning"),
        Tile(hosts["pass"], "healthy", "pass" if headline.tone(report.verdict) == "pass" else ""),
        Tile(len({row[:2] for row in report.ports}), "ports read"),
        Tile(len(stalled), "servers stalled", "warning"),
    ]
    total = Tile(len(judged), "switches" if report.is_of_switches else "hosts")
    return [tile for tile in (total, *tiles) if tile.number]
