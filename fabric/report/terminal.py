"""Findings for a terminal."""

from collections.abc import Iterable

from rich.text import Text

from fabric.findings import Finding
from fabric.report.document import Report


def findings(found: Iterable[Finding]) -> Text:
    text = Text()
    for finding in found:
        text.append(f"{finding.severity}[{finding.code}]: {finding.message}\n")
        if finding.source:
            text.append(f"  --> {finding.source}: {finding.source.text}\n")
        if finding.where:
            text.append(f"  on: {', '.join(map(str, finding.where))}\n")
        if finding.help:
            text.append(f"  help: {finding.help}\n")
    return text


def styled(report: Report) -> Text:
    return findings(report.verdict.findings) + f"{report.title}: {report.verdict.status}\n"
