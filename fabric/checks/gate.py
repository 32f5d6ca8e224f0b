"""Whether a rollout may go on. Only what it broke stops it, so a sick fabric can still be repaired."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from fabric.checks.codes import declared
from fabric.findings import Finding, Place, Verdict

_STOPPING = ("error", "unknown")


def new_errors(before: Verdict, after: Verdict, reached: Collection[str]) -> list[Finding]:
    """The errors, and the gaps in evidence, that `before` lacks; each with only its new places.

    Mismatches and gaps are ignored on switches that are not `reached`, as they lack the new plan.
    """
    known = {mark for finding in before.findings if finding.severity in _STOPPING for mark in _marks(finding)}
    found = []
    for finding in after.findings:
        check = declared(finding.code)
        if finding.severity not in _STOPPING or check.gate == "never":
            continue
        anywhere = finding.severity == "error" and check.gate == "anywhere"
        new = [
            mark[1]
            for mark in _marks(finding)
            if mark not in known and (anywhere or mark[1] is None or mark[1].host in reached)
        ]
        if new:
            whole = check.places == "trace"
            found.append(finding if whole else replace(finding, where=tuple(filter(None, new))))
    return found


def _marks(finding: Finding) -> Iterator[tuple[str, Place | None]]:
    """What makes a finding the same one later, when its numbers and its victims have changed."""
    check = declared(finding.code)
    several = check.many_causes or finding.severity == "unknown"
    cause = finding.message if several else check.same_fault_as or check.code
    places = finding.where[:1] if check.places == "trace" else finding.where
    return ((cause, place) for place in places or (None,))
