"""One cause is one finding: what only follows from it becomes its evidence."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from fabric.checks.codes import declared, explanations
from fabric.checks.mesh import far_end
from fabric.findings import Finding, Place, Severity
from fabric.site.model import Site


def fold_drift(
    site: Site, drifts: Sequence[Finding], found: Iterable[Finding], lasting: Iterable[Finding]
) -> list[Finding]:
    """Drift explains all that was `found`, except what is `lasting` even with the plan applied."""
    stays = {(finding.code, finding.severity, place) for finding in lasting for place in finding.where}
    return _fold(site, drifts, found, stays, whole_host=True)


def fold_consequences(site: Site, findings: Iterable[Finding]) -> list[Finding]:
    found = list(findings)
    for check in explanations().values():
        if check.follows_from and (effects := [each for each in found if each.code == check.code]):
            errors = [each for each in found if each.code in check.follows_from and each.severity == "error"]
            others = [each for each in found if each.code != check.code and each not in errors]
            found = [*_fold(site, errors, effects), *others]
    return found


def _fold(
    site: Site,
    causes: Sequence[Finding],
    effects: Iterable[Finding],
    stays: Collection[tuple[str, Severity, Place]] = (),
    whole_host: bool = False,
) -> list[Finding]:
    """The causes, and the effects without those of their places that have a cause."""
    at = {place: number for number, cause in enumerate(causes) for place in cause.where}
    on = {place.host: number for place, number in at.items()}
    evidence: list[dict[str, None]] = [dict.fromkeys(cause.evidence) for cause in causes]
    rest = []
    for effect in effects:
        paired, left = declared(effect.code).places in ("both ends", "server and port"), []
        for place in effect.where:
            ends = (place, far_end(site, place) or place) if paired else (place,)
            numbers = [at[end] for end in (*ends, *(Place(end.host) for end in ends)) if end in at]
            numbers += (on[end.host] for end in ends if (whole_host or not end.port) and end.host in on)
            if numbers and (effect.code, effect.severity, place) not in stays:
                evidence[numbers[0]][f"as a result, {effect.message} ({effect.code})"] = None
            else:
                left.append(place)
        if left or not effect.where:
            rest.append(replace(effect, where=tuple(left)))
    return [
        *(replace(cause, evidence=tuple(lines)) for cause, lines in zip(causes, evidence, strict=True)),
        *rest,
    ]
