"""Findings as CSV, a row for each place."""

import csv
import io
import re
import unicodedata

from fabric.findings import Place
from fabric.report import headline, nics
from fabric.report.document import Report
from fabric.report.wording import one_line

_COLUMNS = ("severity", "code", "host", "port", "message", "help", "file", "line")
_FORMULA = re.compile(r"""[\s"']*[=+\-@]""")
# Where the list separator is `;`, a spreadsheet starts a new cell there, quoted or not.
_AFTER_SEMICOLON = re.compile(r""";(?=[\s"]*[=+\-@])""")
_NOWHERE = (Place(""),)


def render(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for finding in report.verdict.findings:
        file, line = finding.source[:2] if finding.source else (None, None)
        rest = [cell(each) for each in (finding.message, finding.help, file, line)]
        for host, port in finding.where or _NOWHERE:
            writer.writerow([finding.severity, cell(finding.code), cell(host), cell(port), *rest])
    for code, reason, where in report.verdict.not_evaluated:
        for host, port in where or _NOWHERE:
            writer.writerow(map(cell, ("not-evaluated", code, host, port, reason, "", "", "")))
    writer.writerows(
        map(cell, ("pass", "", host, "", "", "", "", ""))
        for host in report.verdict.hosts
        if report.health(host) == "pass"
    )
    for proof in report.verdict.proved:
        writer.writerow(map(cell, ("proved", proof.check, "", "", headline.counted(proof), "", "", "")))
    if headline.worst(report):
        writer.writerow(map(cell, ("verdict", "", "", "", headline.line(report), "", "", "")))
    for nic in report.nics:
        writer.writerow(map(cell, ("nic", nic.state, *nic.place, nics.sentence(nic), "", "", "")))
    if report.network:
        writer.writerow(("network", report.network, "", "", headline.network(report), "", "", ""))
    return text.getvalue()


def cell(value: object) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = _AFTER_SEMICOLON.sub(";'", one_line("" if value is None else str(value)))
    return f"'{text}" if _FORMULA.match(unicodedata.normalize("NFKC", text)) else text
