"""Findings as Markdown, for a ticket or a pull request."""

import re
from collections.abc import Iterable, Sequence

from fabric.findings import Finding
from fabric.report import headline, nics, wording
from fabric.report.document import Report

_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#]")
_PLACES = 20
_EVIDENCE = 20
_HOSTS = 64


def render(report: Report) -> str:
    verdict = report.verdict
    blocks = [
        f"# fabricc {text(report.title)}: {headline.status(verdict)}",
        f"{wording.summary(report)}. {wording.moment(report.created)}.",
    ]
    if verdict.proved:
        blocks.append(f"**Proved:** {text(headline.proved(verdict))}")
    if verdict.findings:
        blocks += ["## Findings", *(finding(each, wording.trace(report, each)) for each in verdict.findings)]
    if report.nics:
        blocks += ["## NICs", table(nics.HEADINGS, map(nics.cells, report.nics))]
    if 0 < len(verdict.hosts) <= _HOSTS:
        rows = ((host, report.tone(host), wording.tally(report.by_host[host])) for host in verdict.hosts)
        blocks += ["## Hosts", table(("Host", "Result", "Findings"), rows)]
    if verdict.not_evaluated:
        skips = ((code, why, "; ".join(wording.places(at, 5))) for code, why, at in verdict.not_evaluated)
        blocks += ["## Not evaluated", table(("Check", "Why", "Where"), skips)]
    if blamed := headline.blame(report):
        blocks.append(f"**Worst:** {text(blamed)}")
    if report.network:
        blocks.append(f"**{headline.network(report)}**")
    return "\n\n".join(blocks) + "\n"


def finding(finding: Finding, trace: tuple[str, list[str]] | None = None) -> str:
    facts = [f"- On: {text(line)}" for line in wording.places(finding.where, _PLACES)]
    if trace:
        facts = [f"- Origin: {text(trace[0])}", *(f"- Path: {text(line)}" for line in trace[1])]
    if finding.source:
        facts.append(f"- At: {text(str(finding.source))}")
    if finding.help:
        facts.append(f"- Help: {text(finding.help)}")
    evidence = fenced(wording.capped(finding.evidence, _EVIDENCE)) if finding.evidence else ""
    heading = f"### {finding.severity}: {text(finding.code)}"
    # Behind a word, so that no first character of the message can start a block.
    return "\n\n".join(
        filter(None, (heading, f"**What:** {text(finding.message)}", "\n".join(facts), evidence))
    )


def text(words: str) -> str:
    """One line that renders as it reads. Names in backticks stay code."""
    pieces = wording.CODE_SPAN.split(wording.one_line(words))
    return "".join(
        f"`{piece}`" if index % 2 and "|" not in piece else _SPECIAL.sub(r"\\\g<0>", piece)
        for index, piece in enumerate(pieces)
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([text(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def fenced(lines: Iterable[str]) -> str:
    body = wording.harmless("\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}text\n{body}\n{fence}"
