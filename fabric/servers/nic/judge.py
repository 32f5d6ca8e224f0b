"""NIC settings against the plan. A mismatch says where the traffic really lands."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fabric.checks.proofs import NOTHING_PROVED
from fabric.findings import Finding, NotEvaluated, Place, Proof, Severity, Verdict
from fabric.servers.nic.ports import NicPort
from fabric.servers.nic.profile import NicProfile
from fabric.servers.nic.recipes import recipe_of
from fabric.servers.nic.scripts import gaps, is_settable
from fabric.servers.nic.settings import (
    DSCP_MAP,
    UNSET,
    Nic,
    NicReading,
    NicSetting,
    Recipe,
    TableEntry,
    Value,
)
from fabric.servers.nic.surroundings import judge_surroundings
from fabric.words import in_backticks, listed, named

CODE = "host-qos-mismatch"
_IF_PASTED: dict[NicSetting, str] = {
    Nic.GID: "show_gids",
    Nic.MTU: "hccn_tool -i N -mtu -g",
    Nic.PAUSE: "ethtool -a PORT",
}


class Boot(NamedTuple):
    script: str | None = None
    enabled: bool = False


@dataclass(frozen=True)
class Evidence:
    """What is known of one server."""

    readings: dict[str, NicReading]  # by port; none if the server could not be read at all
    remarks: list[Finding | NotEvaluated] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # what a command said in place of an answer
    boot: Boot = field(default_factory=Boot)

    def reading(self, port: NicPort) -> NicReading:
        return self.readings.get(port.name, {})


def judge_nics(ports: Mapping[str, Sequence[NicPort]], evidence: Mapping[str, Evidence]) -> Verdict:
    results: list[Finding | NotEvaluated | Proof] = list(gaps(ports))
    any_read = False
    for host, known in evidence.items():
        results += known.remarks
        doubted = any(isinstance(each, Finding) and each.severity == "unknown" for each in known.remarks)
        for port in (port for port in ports[host] if port.kind):
            reading = known.reading(port)
            judged = list(judge_port(port, reading, known.errors)) if port.name in known.readings else []
            results += (_at(result, Place(host, port.name)) for result in judged)
            any_read |= all(reading.get(setting) is not None for setting in recipe_of(port).essential)
            results += _proofs(port, {} if doubted else reading)
    verdict = Verdict.of(results, (host for host in evidence if is_settable(ports[host])))
    if verdict.status == "pass" and not any_read:
        message = "no port could be read far enough to tell where RoCE lands"
        nothing = Finding(NOTHING_PROVED, "unknown", message, "bring the links up, and verify again")
        return verdict + Verdict.of([nothing])
    return verdict


def _proofs(port: NicPort, reading: NicReading) -> Iterator[Proof]:
    for step in recipe_of(port).steps:
        read = sum(reading.get(setting) is not None for setting in step.wanted)
        yield Proof(CODE, read - len(step.differing(reading)), len(step.wanted), "NIC settings")
    if (mtu := reading.get(Nic.MTU)) is not None:
        yield Proof("mtu-too-small", int(mtu == port.mtu.roce), 1, "NIC ports")


def _at(result: Finding | NotEvaluated, place: Place) -> Finding | NotEvaluated:
    return replace(result, where=(place,)) if isinstance(result, Finding) else result._replace(where=(place,))


def judge_port(
    port: NicPort, reading: NicReading, errors: Mapping[str, str]
) -> Iterator[Finding | NotEvaluated]:
    recipe = recipe_of(port)
    for step in recipe.steps:
        for setting in step.differing(reading):
            yield _mismatch(setting, step.wanted[setting], reading, port.profile)
    yield from judge_surroundings(port, reading)
    if recipe.needs_link and is_down(reading):
        yield NotEvaluated(
            CODE, "the link is down, and PFC and the priority map cannot be read until it is up"
        )
    yield from _missing(recipe, reading, errors)


def is_down(reading: NicReading) -> bool:
    return reading.get(Nic.LINK) == "DOWN"


def unread(recipe: Recipe, reading: NicReading) -> dict[NicSetting, str]:
    """The settings that should have a value and have none, each with the command that reads it."""
    unused = DSCP_MAP if reading.get(Nic.TRUST) == "pcp" else ()
    hidden = recipe.needs_link and is_down(reading)
    reads = {
        each: step.read for step in recipe.steps if not (step.bounces and hidden) for each in step.wanted
    }
    reads |= recipe.observed
    reads |= {each: read for each, read in _IF_PASTED.items() if each in reading and each not in reads}
    return {each: read for each, read in reads.items() if reading.get(each) is None and each not in unused}


def _missing(
    recipe: Recipe, reading: NicReading, errors: Mapping[str, str]
) -> Iterator[Finding | NotEvaluated]:
    missing = unread(recipe, reading)
    expected = {each: read for each, read in missing.items() if each in reading or each in recipe.essential}
    if expected:
        reads = dict.fromkeys(expected.values())
        yield Finding(
            "sample-incomplete",
            "unknown",
            f"the output is missing, empty, cut off or an error for {listed(expected)}",
            f"see that this answers in full on the server, as root: {in_backticks(reads, 'and')}",
            evidence=tuple(f"{read}: {errors[read]}" for read in reads if read in errors),
        )
    if others := {each: read for each, read in missing.items() if each not in expected}:
        commands = in_backticks(dict.fromkeys(others.values()), "and")
        yield NotEvaluated(CODE, f"no output was given for {listed(others)}: paste that of {commands}")


def _mismatch(setting: NicSetting, wanted: Value, reading: NicReading, profile: NicProfile) -> Finding:
    actual = reading[setting]
    severity: Severity = "error"
    match setting, actual:
        case Nic.TRUST, _:
            dscp = profile.roce_dscp
            message = (
                f"the NIC trusts 802.1p (pcp), so DSCP {dscp} does not put RoCE in "
                f"priority {profile.roce_priority}; "
                f"with only the trust changed, DSCP {dscp} goes to {_with_pfc(dscp >> 3, reading)}"
            )
        case TableEntry(Nic.DSCP_PRIORITY | Nic.DSCP_TC as table, dscp), _:
            planned = f"priority {profile.switch_queue(dscp)}"
            planned += f" (TC {wanted})" if table is Nic.DSCP_TC else ""
            message = f"DSCP {dscp} goes to {_landing(dscp, reading)}; the plan puts it in {planned}"
        case Nic.PFC, tuple(enabled):
            message = _pfc_mismatch(enabled, profile)
        case Nic.FORCED_TOS, int(tos) if tos == UNSET:
            severity = "warning"
            message = (
                "no TOS is forced on RDMA traffic, so a job without the variables of `fabricc nic env` "
                f"sends {_journey(0, reading, profile)}"
            )
        case Nic.CM_TOS, int(tos) if _is_forced(reading, profile):
            severity = "warning"
            message = f"{setting} is {tos}, not {wanted}; only the forced TOS keeps its traffic lossless"
        case Nic.CM_TOS | Nic.FORCED_TOS, int(tos):
            message = f"{setting} is {tos}, not {wanted}, so RoCE has {_journey(tos >> 2, reading, profile)}"
        case Nic.CNP_DSCP, int(dscp):
            queue, cnp = profile.switch_queue(dscp), profile.cnp_priority
            message = f"CNPs are marked DSCP {dscp}, not {wanted}: the switch puts them in queue {queue}, "
            message += "only through its default map" if queue == cnp else f"not {cnp}"
        case TableEntry(Nic.NOTIFY | Nic.REACT) | Nic.DCQCN, _:
            message = f"{setting} is {actual or 'off'}, so ECN marks do not slow senders down as planned"
        case Nic.SHARES, _:
            severity, planned = "warning", _shown(wanted)
            message = f"{setting} of priorities 0-7 are {_shown(actual)}; the plan's weights give {planned}"
        case _:
            message = f"{setting} is {_shown(actual)}, not {_shown(wanted)}"
    return Finding(CODE, severity, message, "run `fabricc nic apply`")


def _is_forced(reading: NicReading, profile: NicProfile) -> bool:
    tos = reading.get(Nic.FORCED_TOS)
    return isinstance(tos, int) and tos >> 2 == profile.roce_dscp


def _pfc_mismatch(enabled: tuple[int, ...], profile: NicProfile) -> str:
    state = f"PFC is on for {_priorities(enabled)}" if enabled else "PFC is off"
    if lacking := [priority for priority in profile.lossless if priority not in enabled]:
        return f"{state}, so the NIC ignores pauses on {_priorities(lacking)}, and packets drop under load"
    extra = [priority for priority in enabled if priority not in profile.lossless]
    return f"{state}, but the switch has none on {_priorities(extra)}, and ignores the NIC's pauses there"


def _journey(dscp: int, reading: NicReading, profile: NicProfile) -> str:
    queue = profile.switch_queue(dscp)
    at_switch = (
        f"the switch puts it in queue {queue}, which has {'PFC' if queue in profile.lossless else 'no PFC'}"
    )
    if reading.get(Nic.DSCP_PRIORITY.of(dscp)) is None:
        return f"DSCP {dscp}: {at_switch}"
    return f"DSCP {dscp}: on the NIC that goes to {_landing(dscp, reading)}, and {at_switch}"


def _landing(dscp: int, reading: NicReading) -> str:
    priority = reading.get(Nic.DSCP_PRIORITY.of(dscp))
    if isinstance(priority, tuple):
        return f"{_priorities(priority)} at once"
    if priority == UNSET:
        return "the driver's default priority, having no entry"
    if isinstance(priority, int):
        return _with_pfc(priority, reading)
    tc, classes = reading[Nic.DSCP_TC.of(dscp)], reading.get(Nic.PRIORITY_TC)
    if not isinstance(classes, tuple):
        return f"TC {tc}"
    sharing = [priority for priority, each in enumerate(classes) if each == tc]
    return f"TC {tc} ({_priorities(sharing)}){_pfc_clause(sharing, reading)}"


def _with_pfc(priority: int, reading: NicReading) -> str:
    return f"priority {priority}{_pfc_clause([priority], reading)}"


def _pfc_clause(priorities: Sequence[int], reading: NicReading) -> str:
    enabled = reading.get(Nic.PFC)
    if not isinstance(enabled, tuple):
        return ""
    return ", which has PFC" if set(priorities) & set(enabled) else ", which has no PFC"


def _priorities(priorities: Sequence[int]) -> str:
    return named("priority", priorities) if priorities else "no priority"


def _shown(value: Value | None) -> str:
    if isinstance(value, tuple) and set(value) == {UNSET}:
        return "left to the driver"
    if isinstance(value, tuple):
        return ",".join("-" if each == UNSET else str(each) for each in value)
    return str(value)
