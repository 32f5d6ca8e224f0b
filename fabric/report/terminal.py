"""Findings for a terminal, in the manner of a compiler's diagnostics."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rich.text import Text

from fabric.findings import Finding, Place, Source, Verdict
from fabric.grouping import by_key
from fabric.report import headline, nics, wording
from fabric.report.columns import columns
from fabric.report.document import Report, verbose
from fabric.report.wording import one_line

STYLES = {
    "error": "bold red",
    "fail": "bold red",
    "unknown": "bold magenta",
    "warning": "bold yellow",
    "stalled": "yellow",
    "info": "bold cyan",
    "pass": "bold green",
    "unjudged": "dim",
}
_MARGIN = "bold blue"
_PLACES = 5
_EVIDENCE = 4
_SAME_CODE = 20  # findings of one code that are shown in full
_SMALL_FABRIC = 24
_SOURCE_WIDTH = 160


def render(report: Report) -> str:
    return styled(report).plain


def styled(report: Report) -> Text:
    text = _nics(report).append_text(findings(report.unfolded, report))
    if report.folded:
        text.append_text(_folded(report.folded))
    text.append_text(_not_evaluated(report.verdict)).append_text(_hosts(report))
    text.append_text(_episodes(report))
    text.append_text(proofs(report.verdict)).append_text(verdict_line(report)).append("\n")
    if report.network:
        text.append(headline.network(report), STYLES[report.verdict.status]).append("\n")
    return text


def _episodes(report: Report) -> Text:
    if not report.window:
        return Text()
    lines = wording.capped(report.window.lines, None if verbose.get() else _SAME_CODE) or ["no episode"]
    return Text(
        f"window {report.window.title}:\n" + "".join(f"  {one_line(line)}\n" for line in lines) + "\n"
    )


def _nics(report: Report) -> Text:
    rows = [list(map(one_line, nics.cells(nic))) for nic in report.nics]
    return Text(f"{columns(nics.HEADINGS, rows)}\n\n" if rows else "")


def verdict_line(report: Report) -> Text:
    status = headline.status(report.verdict), STYLES[headline.tone(report.verdict)]
    return Text.assemble(f"{report.title}: ", status, headline.after_status(report))


def proofs(verdict: Verdict) -> Text:
    if not verdict.proved:
        return Text()
    if not verbose.get():
        return Text(f"proved: {headline.proved(verdict)}\n")
    width = max(len(proof.check) for proof in verdict.proved)
    lines = (f"{proof.check:<{width}}  {headline.counted(proof)}" for proof in verdict.proved)
    return Text("proved:\n" + "".join(f"  {one_line(line)}\n" for line in lines) + "\n")


def _folded(notes: Sequence[Finding]) -> Text:
    codes = one_line(", ".join(wording.capped(list(dict.fromkeys(note.code for note in notes)), 5)))
    return Text.assemble((wording.tally(notes), STYLES["info"]), f": {codes} (`--verbose` shows notes)\n\n")


def findings(found: Iterable[Finding], report: Report | None = None) -> Text:
    text = Text()
    seen: Counter[tuple[str, str]] = Counter()
    for finding in found:
        # Each line of a user's file needs its own correction, so only findings on hosts are capped.
        seen[finding.severity, finding.code] += bool(finding.where)
        if not finding.where or seen[finding.severity, finding.code] <= _SAME_CODE:
            _append(text, finding, wording.trace(report, finding) if report else None)
    if text and not text.plain.endswith("\n\n"):
        text.append("\n")
    for (severity, code), number in seen.items():
        if number > _SAME_CODE:
            text.append(f"{severity}[{code}]", STYLES[severity])
            text.append(f": {number - _SAME_CODE:,} more; `--format json` lists them all\n\n")
    return text


def _append(text: Text, finding: Finding, trace: tuple[str, list[str]] | None) -> None:
    text.append(f"{finding.severity}[{one_line(finding.code)}]", STYLES[finding.severity])
    places = wording.places(finding.where, _PLACES)
    if finding.severity == "info":
        _append_note(text, finding, places)
    else:
        text.append(f": {one_line(finding.message)}\n", "bold")
        if finding.source:
            _append_source(text, finding.source)
        if trace and not verbose.get():
            _append_lines(text, "on", trace[:1])
            _append_lines(text, "path", trace[1])
            finding, places = replace(finding, evidence=()), []
        _append_details(text, finding, places)
        text.append("\n")


def _append_note(text: Text, note: Finding, places: list[str]) -> None:
    """A sound fabric has several, so the line is not quoted, and a short list of places follows it."""
    inline = len(places) == 1
    tags = [str(note.source)] * bool(note.source) + [f"on {line}" for line in places if inline]
    text.append(f": {one_line(note.message)}")
    text.append(f" ({one_line('; '.join(tags))})" * bool(tags) + "\n", "dim")
    _append_details(text, note, [] if inline else places)


def _append_details(text: Text, finding: Finding, places: list[str]) -> None:
    _append_lines(text, "on", places)
    evidence = [line for each in finding.evidence for line in each.splitlines()]
    to_approve = finding.code == "unsaved-or-pending"  # a save is about to store these lines
    _append_lines(text, "seen", wording.capped(evidence, None if to_approve else _EVIDENCE), "dim")
    _append_lines(text, "help", finding.help.splitlines())


def _append_source(text: Text, source: Source) -> None:
    text.append("  --> ", _MARGIN).append(f"{one_line(str(source))}\n")
    if line := one_line(source.text).rstrip():
        text.append(f"{source.line or '':>4} | ", _MARGIN)
        text.append(line[:_SOURCE_WIDTH] + "..." * (len(line) > _SOURCE_WIDTH) + "\n")


def _append_lines(text: Text, label: str, lines: Sequence[str], style: str = "") -> None:
    for index, line in enumerate(lines):
        text.append(" " * 6 if index else f"{label:>4}: ", _MARGIN).append(f"{one_line(line)}\n", style)


def _not_evaluated(verdict: Verdict) -> Text:
    """A line for each reason, since one missing input sets many checks aside. No place means everywhere."""
    everywhere = set(map(Place, verdict.hosts))
    by_reason = by_key((each.reason, each) for each in verdict.not_evaluated)
    lines = []
    for reason, checks in by_reason.items():
        codes = ", ".join(wording.capped([check.code for check in checks], None if verbose.get() else 3))
        places = dict.fromkeys(place for check in checks for place in check.where)
        where = [] if places.keys() == everywhere else wording.places(places, 2)
        lines.append(f"{codes}: {reason}" + f" ({'; '.join(where)})" * bool(where))
    listed = "".join(f"  {one_line(line)}\n" for line in wording.capped(lines, None if verbose.get() else 8))
    return Text(f"not evaluated:\n{listed}\n" if lines else "", "dim")


def host_styles(report: Report) -> dict[str, str]:
    """A finding that names no host concerns them all, so none is green beside it."""
    return STYLES | {"pass": ""} if any(each.severity != "info" for each in report.general) else STYLES


def _hosts(report: Report) -> Text:
    hosts = report.verdict.hosts
    text = Text()
    styles = host_styles(report)
    if len(hosts) > _SMALL_FABRIC or any(report.health(host) == "unjudged" for host in hosts):
        return text
    if len(hosts) > 1 and all(report.tone(host) == "pass" for host in hosts):
        return Text.assemble(f"  {one_line(wording.names(hosts, _PLACES))}  ", ("pass", styles["pass"]), "\n")
    width = max(map(len, hosts), default=0)
    for host in hosts:
        health = report.tone(host)
        codes = dict.fromkeys(each.code for each in report.by_host[host] if each.severity != "info")
        text.append(f"  {one_line(host):<{width}}  ").append(health, styles[health])
        if codes:
            text.append(" " * (9 - len(health)) + ", ".join(wording.capped(list(codes), 4)))
        text.append("\n")
    return text.append("\n" * bool(hosts))
