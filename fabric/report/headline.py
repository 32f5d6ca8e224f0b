"""A verdict in two lines: what was proved, and how it ended."""

import re

from fabric import words
from fabric.checks.codes import declared, explanations
from fabric.findings import SEVERITIES, Finding, Proof, Verdict
from fabric.report import wording
from fabric.report.document import Report

_SPELT_OUT = 2  # of the other checks
_MESSAGE_WIDTH = 200


def tone(verdict: Verdict) -> str:
    """The status, but a pass with a warning is never green."""
    if verdict.status == "pass" and any(each.code == "speedup-low" for each in verdict.not_evaluated):
        return "unjudged"  # without a pass mark, a speedup is only a figure
    warned = any(finding.severity == "warning" for finding in verdict.findings)
    return "warning" if verdict.status == "pass" and warned else verdict.status


def status(verdict: Verdict) -> str:
    return {"warning": "pass with warnings", "unjudged": "not judged"}.get(tone(verdict), verdict.status)


def worst(report: Report) -> Finding | None:
    """Notes do not count. Among equals a traced storm comes first, since it names an origin."""
    return min(
        (finding for finding in report.verdict.findings if finding.severity != "info"),
        key=lambda finding: (SEVERITIES.index(finding.severity), not report.is_trace(finding)),
        default=None,
    )


def culprit(report: Report, finding: Finding) -> str:
    """Where to go: a storm's origin, not all that it holds up; else the first places, or the file."""
    if storm := report.storm_of(finding):
        return f"{storm.server} at {storm.origin}" if storm.server else str(storm.origin)
    if not finding.where:
        return str(finding.source or "")
    if len(finding.where) == 2 and finding.source and declared(finding.code).places == "cable":
        return " to ".join(map(str, finding.where))
    first = finding.where[0].host
    own = [place for place in finding.where if place.host == first]
    others = len({place.host for place in finding.where}) - 1
    return wording.places(own, 1)[0] + f" and {words.counted(others, 'more host')}" * bool(others)


def blame(report: Report) -> str:
    """Such as `drift on Leaf1 100GE1/0/2: the weight is 50, not 65`. Empty if nothing is wrong."""
    if not (finding := worst(report)):
        return ""
    place = culprit(report, finding)
    message = finding.message[:_MESSAGE_WIDTH] + "..." * (len(finding.message) > _MESSAGE_WIDTH)
    return wording.one_line(f"{finding.code}{f' on {place}' * bool(place)}: {message}")


def after_status(report: Report) -> str:
    blamed = blame(report)
    return f" ({wording.summary(report)})" + f"; worst: {blamed}" * bool(blamed)


def line(report: Report) -> str:
    return f"{report.title}: {status(report.verdict)}{after_status(report)}"


def network(report: Report) -> str:
    """The last line of a job's report. Empty for any other."""
    return f"network: {report.network.replace('-', ' ')}" if report.network else ""


def counted(proof: Proof) -> str:
    return f"{proof.count:,} of {proof.of:,} {words.singular(proof.unit) if proof.of == 1 else proof.unit}"


def proved(verdict: Verdict) -> str:
    """Some fifty checks in one line: the leading ones, those that fell short, and a count of the rest."""
    if not verdict.proved:
        return ""
    first = [(check.code, check.counts) for check in explanations().values() if check.headline]
    leading = [each for key in first for each in verdict.proved if (each.check, each.unit) == key]
    others = [each for each in verdict.proved if each not in leading]
    short = [each for each in others if each.count < each.of]
    named = (short if leading or short else others)[:_SPELT_OUT]
    parts = [f"{counted(each)} {declared(each.check).headline}" for each in leading]
    parts += [f"{counted(each)} clear of {each.check}" for each in named]
    if more := sum(each not in named for each in short):
        parts.append(f"{words.counted(more, 'more check')} fell short")
    if whole := sum(each not in named and each not in short for each in others):
        parts.append(f"{words.counted(whole, 'other check')} passed")
    for code, reason in {code: reason for code, reason, _ in reversed(verdict.not_evaluated)}.items():
        if subject := declared(code).headline_if_skipped:
            partly = any(each.check == code and each.count for each in verdict.proved)
            cause = re.split("[:;] ", reason)[0]  # the advice that follows it is under `not evaluated`
            parts.append(f"{subject} not {'all ' * partly}checked: {cause}")
    return wording.one_line("; ".join(parts))
