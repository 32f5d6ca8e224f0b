"""The checks that need no running switch: on a plan and its cabling, or on backups."""

from collections.abc import Mapping, Sequence

from fabric.checks.rules import legal
from fabric.errors import FabriccError
from fabric.findings import Finding, Verdict
from fabric.site.model import Site, Switch
from fabric.switch.reading import Reading


def impossibilities(site: Site) -> list[Finding]:
    """What a switch would refuse, or what cannot exist. The compiler relies on this being empty."""
    return list(Verdict.of(legal.problems(site)).findings)


def check(
    site: Site, switches: Sequence[Switch] | None = None, readings: Mapping[str, Reading] | None = None
) -> Verdict:
    return Verdict.of(impossibilities(site), [switch.name for switch in switches or site.switches.values()])


def require_sound(site: Site, switches: Sequence[Switch] | None = None) -> Verdict:
    """The verdict on the plan, if it holds no error."""
    verdict = check(site, switches)
    if errors := [finding for finding in verdict.findings if finding.severity == "error"]:
        raise FabriccError.of(errors)
    return verdict
