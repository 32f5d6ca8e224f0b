"""Draft a plan from backups, and prove it by compiling it against those same backups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fabric.adopt.draft import Draft, inexpressible, keeping
from fabric.adopt.policy import Tree
from fabric.adopt.survey import Found, hosts_of, survey
from fabric.adopt.wiring import with_addresses, with_cables
from fabric.checks import static
from fabric.checks.rules import policies, unmanaged
from fabric.checks.rules.survey import FabricView
from fabric.compiler.cautions import refusals
from fabric.compiler.diff import Difference, differences
from fabric.compiler.readback import with_thresholds
from fabric.compiler.resolve import resolve
from fabric.errors import FabriccError, InputError, UnknownError
from fabric.findings import Finding, Place, Severity, Verdict
from fabric.qos.settings import SETTINGS
from fabric.qos.shaping import SHAPING
from fabric.site.cablecheck import cabling_faults
from fabric.site.load import load_site
from fabric.site.model import Site
from fabric.site.save import cabling_text, write_new_files, yaml_text
from fabric.vrp.commands import NEIGHBORS
from fabric.vrp.snapshot import Snapshot, read_snapshots

_EVERYTHING = [Difference(setting, "", "", "") for setting in SETTINGS]
_DETOURS = ("policy-defeats-lossless", "lossless-shaped", "subinterface-trust")
_KEPT = "kept as an override"
_NOT_KEPT = "`apply` would change it; `--keep-outliers` keeps it as an override"


class Adoption(NamedTuple):
    files: list[Path]
    verdict: Verdict  # the outliers, and the backups that were left out


def adopt(
    backups: Path,
    folder: Path,
    *,
    models: Sequence[str] = (),
    dialect: str | None = None,
    keep_outliers: bool = False,
) -> Adoption:
    """Write an inventory for the backups into `folder`, overwriting nothing."""
    snapshots = read_snapshots(backups)
    if not snapshots:
        raise InputError(f"`{backups}` holds no backup", "name a folder of `<host>.cfg` files, or a snapshot")
    found = survey(snapshots, models, dialect)
    switches = found.switches
    if not switches:
        raise _nothing_to_adopt(Verdict.of(found.findings))
    switches, remarks = _wired(switches, snapshots)
    found.findings += remarks
    draft = Draft(switches)
    outliers = _differences(_loaded(draft.plan(), switches), switches)
    if customs := inexpressible(switches, outliers):
        draft.kept = sorted({str(custom.setting.keep) for custom in customs})
        found.findings += _kept_everywhere(customs, outliers)
        outliers = _differences(_loaded(draft.plan(), switches), switches)
    plan = _with_outliers(draft, switches, list(outliers)) if keep_outliers else draft.plan()
    plan, waived = _with_waivers(plan, switches)
    help = _KEPT if keep_outliers else _NOT_KEPT
    findings = [*found.findings, *_outliers(outliers, "info" if keep_outliers else "warning", help), *waived]
    findings += _detours(plan, switches)
    verdict = Verdict.of(findings, snapshots) + static.passed_over(snapshots)
    return Adoption(write_new_files(folder, _files(plan, switches)), verdict)


def _nothing_to_adopt(verdict: Verdict) -> FabriccError:
    if verdict.status == "unknown":
        return UnknownError.of(verdict.findings)
    nothing = FabriccError(
        "no backup shows a lossless switch, so nothing was written", "start with `fabricc init`"
    )
    return FabriccError.of([*verdict.findings, *nothing.findings])


def _wired(switches: list[Found], snapshots: Mapping[str, Snapshot]) -> tuple[list[Found], list[Finding]]:
    """With their addresses and, if LLDP gives a cabling that can exist, with that."""
    switches, findings = with_addresses(switches, snapshots)
    if not any(snapshots[found.name].asked(NEIGHBORS) for found in switches):
        return switches, findings
    plan = Draft(switches).plan()
    cabled, remarks = with_cables(switches, _loaded(plan, switches), snapshots)
    try:
        faults = tuple(cabling_faults(_loaded(plan, cabled)))
    except FabriccError as error:
        faults = error.findings
    if faults:
        help = "no cabling was written: mend the output of `fabricc discover`"
        return switches, findings + [replace(f, severity="warning", help=help, source=None) for f in faults]
    return cabled, findings + remarks


def _files(plan: Tree, switches: Sequence[Found]) -> dict[str, str]:
    files = {"plan.yaml": yaml_text(plan), "hosts.yaml": yaml_text(hosts_of(switches))}
    cables = dict.fromkeys((*link.a, *link.b) for found in switches for link in found.cables)
    return files | ({"cabling.csv": cabling_text(cables)} if cables else {})


def _loaded(plan: Tree, switches: Sequence[Found]) -> Site:
    """Through files, so that what is proved is what the user gets."""
    with TemporaryDirectory() as scratch:
        write_new_files(Path(scratch), _files(plan, switches))
        try:
            return load_site(Path(scratch))
        except FabriccError as error:
            raise _unsayable(error.findings) from None


def _unsayable(findings: Sequence[Finding]) -> FabriccError:
    help = "check `--model`, or move that backup out of the folder"
    return FabriccError.of(
        replace(
            finding,
            message=f"a plan cannot say what the backups hold: {finding.message}",
            help=help,
            source=None,
        )
        for finding in findings
    )


def _differences(site: Site, switches: Sequence[Found]) -> dict[Found, list[Difference]]:
    if impossible := static.impossibilities(site):
        raise _unsayable(impossible)
    if refused := [each for found in switches for each in refusals(site.switches[found.name], found.reading)]:
        raise _unsayable(refused)
    differing = {}
    for found in switches:
        wanted = resolve(site, site.switches[found.name], found.state)
        running = with_thresholds(found.state, found.reading.thresholds, wanted)
        differing[found] = differences(found.dialect, running, wanted)
    return {found: own for found, own in differing.items() if own}


def _with_outliers(draft: Draft, switches: Sequence[Found], outliers: Sequence[Found]) -> Tree:
    """Exact overrides where a plan can say it, `keep` for the rest."""
    overrides = {found: list(draft.overrides(found)) for found in outliers}

    def plan() -> Tree:
        return draft.plan(override for own in overrides.values() for override in own)

    impossible = static.impossibilities(_loaded(plan(), switches))
    refused = {place.host for finding in impossible for place in finding.where}
    overrides |= {found: [] for found in outliers if found.name in refused}
    for found, remaining in _differences(_loaded(plan(), switches), outliers).items():
        overrides[found] += keeping(found, remaining, draft.kept)
    for found in _differences(_loaded(plan(), switches), outliers):
        overrides[found] = list(keeping(found, _EVERYTHING, draft.kept))
    return plan()


def _with_waivers(plan: Tree, switches: Sequence[Found]) -> tuple[Tree, list[Finding]]:
    """A fault of the running fabric must be seen, but must not keep `diff` from working."""
    errors = [
        finding for finding in static.check(_loaded(plan, switches)).findings if finding.severity == "error"
    ]
    if not errors:
        return plan, []
    codes = sorted({finding.code for finding in errors})
    waivers = [
        {"code": code, "reason": "so in the imported backups; mend the plan, then drop this"}
        for code in codes
    ]
    waived = [
        replace(finding, severity="warning", message=f"{finding.message} (waived in the plan)", source=None)
        for finding in errors
    ]
    return plan | {"waivers": waivers}, waived


def _detours(plan: Tree, switches: Sequence[Found]) -> Iterator[Finding]:
    """Policies, shapers and sub-interfaces in the way of the drafted classes. No plan can mend those."""
    readings = {found.name: found.reading for found in switches}
    site = _loaded(plan, switches)
    view = FabricView(site, readings)
    caps = set(view.on_ports(partial(unmanaged.cap_rules, only_queues=True)))
    for result in (*view.on_ports(policies.port_rules), *view.on_ports(unmanaged.port_rules)):
        if not isinstance(result, Finding) or result.code not in _DETOURS:
            continue
        if SHAPING.declared(site.plan) and result in caps:
            yield replace(result, source=None)  # the plan has the usual caps, and `diff` the odd ones
        else:
            help = f"`apply` leaves it, and `verify` reports `{result.code}`; {result.help}"
            yield replace(result, code="outlier", severity="warning", help=help, source=None)


def _outliers(outliers: Mapping[Found, list[Difference]], severity: Severity, help: str) -> Iterator[Finding]:
    for found, own in outliers.items():
        for difference in own:
            yield Finding("outlier", severity, str(difference), help, (Place(found.name, difference.port),))


def _kept_everywhere(
    customs: list[Difference], differing: Mapping[Found, list[Difference]]
) -> Iterator[Finding]:
    """What the plan's own `keep` is for, and the odd ports that it hides from `diff`."""
    kept = {str(custom.setting.keep): custom for custom in reversed(customs)}
    for feature, custom in sorted(kept.items()):
        yield Finding(
            "unknown-line",
            "warning",
            f"on most ports {custom.label} is {custom.actual}, which the plan cannot say",
            f"so it has `keep: [{feature}]`; without that, `diff` shows how fabricc would take them over",
        )
    hidden = {
        found: [
            each
            for each in own
            if each.port and each.setting.keep in kept and each._replace(port=None) not in customs
        ]
        for found, own in differing.items()
    }
    yield from _outliers(hidden, "warning", "the plan's `keep` hides it from `diff`: mend it by hand")
