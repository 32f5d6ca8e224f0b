"""One cause is one finding: what only follows from it becomes its evidence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from fabric.checks.codes import codes_where, declared
from fabric.findings import Finding, Place

FarEnd = Callable[[Place], Place]


def fold_drift(
    drifts: Sequence[Finding], found: Iterable[Finding], lasting: Iterable[Finding], far_end: FarEnd
) -> list[Finding]:
    """Drift explains all that was `found`, except what is `lasting` even with the plan applied."""
    stays = {(finding.code, finding.severity, place) for finding in lasting for place in finding.where}
    causes = _Causes(drifts, far_end)
    rest: list[Finding] = []
    for finding in found:
        passing = [place for place in finding.where if (finding.code, finding.severity, place) not in stays]
        rest += causes.explain(finding, passing, whole_host=True)
    return [*causes.findings(), *rest]


def fold_consequences(findings: Iterable[Finding], far_end: FarEnd) -> list[Finding]:
    found = list(findings)
    for code in codes_where(lambda check: bool(check.follows_from)):
        explaining = declared(code).follows_from
        if consequences := [finding for finding in found if finding.code == code]:
            errors = [each for each in found if each.code in explaining and each.severity == "error"]
            causes = _Causes(errors, far_end)
            rest = [left for each in consequences for left in causes.explain(each, each.where)]
            others = [each for each in found if each.code != code and each not in errors]
            found = [*causes.findings(), *rest, *others]
    return found


class _Causes:
    def __init__(self, findings: Sequence[Finding], far_end: FarEnd) -> None:
        self._findings, self._far_end = findings, far_end
        self._effects: list[dict[str, None]] = [{} for _ in findings]
        places = [(place, number) for number, finding in enumerate(findings) for place in finding.where]
        self._at = dict(places)
        self._on = {place.host: number for place, number in places}

    def explain(self, finding: Finding, places: Iterable[Place], whole_host: bool = False) -> list[Finding]:
        """What is left of a finding without those of `places` that have a cause."""
        explained = set()
        for place in places:
            if (cause := self._cause(place, finding.code, whole_host)) is not None:
                explained.add(place)
                self._effects[cause][f"as a result, {finding.message} ({finding.code})"] = None
        if not explained:
            return [finding]
        left = tuple(place for place in finding.where if place not in explained)
        return [replace(finding, where=left)] if left else []

    def _cause(self, place: Place, code: str, whole_host: bool) -> int | None:
        ends = (
            (place, self._far_end(place))
            if declared(code).places in ("both ends", "server and port")
            else (place,)
        )
        candidates = [self._at.get(end) for end in (*ends, *(Place(end.host) for end in ends))]
        candidates += [self._on.get(end.host) for end in ends if whole_host]
        return next((number for number in candidates if number is not None), None)

    def findings(self) -> list[Finding]:
        return [
            replace(finding, evidence=(*finding.evidence, *effects))
            for finding, effects in zip(self._findings, self._effects, strict=True)
        ]
