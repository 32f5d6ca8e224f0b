"""Each cable's health. All that is wrong at its two ends is one finding, which says which end to touch."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fabric.checks.codes import declared
from fabric.checks.live import port_health
from fabric.checks.live.cabling import CODE
from fabric.checks.live.diagnosis import LinkDown, PortHealth
from fabric.checks.live.light import NO_LIGHT, BadLane, bad_lanes
from fabric.checks.live.losses import age_of_count, span
from fabric.checks.live.sample import Sample
from fabric.checks.live.traffic import Traffic
from fabric.checks.proofs import Tally
from fabric.findings import SEVERITIES, Finding, NotEvaluated, Place, Proof, Severity
from fabric.site.model import Link, Site
from fabric.site.ports import parse_port
from fabric.words import counted

# What leads a cable's finding, if it has several symptoms.
_ORDER = ("port-error-down", "fec-mismatch", "link-flapping", CODE, "optic-light", "port-alarm")
# A module's alarms are free text, and some are no fault, such as being uncertified.
_AILMENT = re.compile(r"(?i)\b(?:power|los|bias|current|temperature|voltage|fault)\b")
_A_FEW = 10  # damaged frames, as a plug makes them: too few to give a rate
_LONGEST_LULL_S = 300  # of a link that still flaps


class Symptom(NamedTuple):
    code: str
    severity: Severity
    at: Place
    message: str
    help: str
    past: bool = False
    cure: int = 0  # how well `help` names the cause: light explains errors and flaps
    evidence: str = ""
    cause: str = ""  # as a finding's, and so is `located`
    located: bool = True


class LinkHealth:
    """Takes one switch at a time."""

    def __init__(self, site: Site, tally: Tally) -> None:
        self._site, self._tally, self._limits = site, tally, site.plan.thresholds
        self.ports: dict[Place, PortHealth] = {}
        self.explained: set[Link] = set()  # the cables whose finding says why they are down, after `results`
        self._symptoms: dict[Place, list[Symptom]] = {}
        self._uptimes: dict[str, int | None] = {}

    def add(self, old: Sample | None, new: Sample, traffic: Traffic | None) -> None:
        self._uptimes[new.switch.name] = port_health.uptime_of(new)
        split: set[tuple[str, str | None]] = set()
        for end in port_health.read_ports(old, new, traffic):
            at = Place(end.host, end.port)
            self.ports[at] = end
            found = [*self._errors(new, at, end), *self._light(new, at, end, split)]
            if end.error_down and not new.has_finding("pfc-auto-disabled", end.port):
                message = f"the switch has shut {at}: error-down, caused by {end.error_down}"
                help = f"remove the cause; then send `shutdown` and `undo shutdown` on {at}"
                found.append(Symptom("port-error-down", "error", at, message, help))
            for alarm in end.alarms if end.up is not False else ():
                message, said = f"{at} has the active alarm {alarm.name}", f"since {alarm.time}: {alarm.text}"
                found.append(Symptom("port-alarm", "warning", at, message, self._reseat(at), evidence=said))
            if found or end.bounced or end.was or end.downs:
                self._symptoms[at] = found

    def results(self) -> Iterator[Finding | NotEvaluated | Proof]:
        yield from self._compare_fec()
        done: set[Place] = set()
        for at in self._symptoms:
            if at in done:
                continue
            link = self._link(at)
            ends = [end for end in ((link.a, link.b) if link else (at,)) if end in self.ports]
            done.update(ends)
            found = [each for end in ends for each in self._symptoms.get(end, ())]
            flaps = self._flaps(ends, link)
            if any(each.severity != "info" for each in flaps):  # it may have been dark as its light was read
                found = [each for each in found if not self._is_dark(each)]
            found += flaps
            if any(each.severity != "info" for each in found):
                yield self._finding(found, link)
            else:
                yield from map(_note, found)

    def _link(self, at: Place) -> Link | None:
        return self._site.cables[at.host].get(at.port)

    def _far(self, at: Place) -> str:
        link = self._link(at)
        return str(link.b if link.a == at else link.a) if link else "the far end"

    def _reseat(self, at: Place) -> str:
        return (
            f"clean and reseat the module at {at}, then at {self._far(at)}; if it goes on, replace the cable"
        )

    def _is_dark(self, symptom: Symptom) -> bool:
        module = self.ports[symptom.at].module
        return symptom.code == "optic-light" and bool(module and max(module.rx_dbm or [0]) <= NO_LIGHT)

    def _finding(self, symptoms: list[Symptom], link: Link | None) -> Finding:
        symptoms.sort(key=_urgency)
        lead, cause = symptoms[0], max(symptoms, key=lambda each: each.cure)
        where = tuple(dict.fromkeys((lead.at, *((link.a, link.b) if link else ()))))
        evidence = [f"{each.at}: {each.evidence}" for each in symptoms if each.evidence]
        evidence += (f"also, {each.message}" for each in symptoms[1:])
        for end in where:
            self._tally.doubt({CODE, *(each.code for each in symptoms)}, end)
            if end in self.ports and (module := self.ports[end].module) and module.serial:
                evidence.append(f"{end}: module {module.serial}")
        if link and lead.code != CODE and not lead.past:
            self.explained.add(link)
        severity = min((each.severity for each in symptoms if each.past == lead.past), key=SEVERITIES.index)
        help = lead.help if lead.code in ("port-error-down", "fec-mismatch") else cause.help
        source = link.source if link else None
        return Finding(
            lead.code,
            severity,
            lead.message,
            help,
            where,
            source,
            tuple(evidence),
            lead.past,
            cause=lead.cause,
            located=lead.located,
        )

    def _errors(self, sample: Sample, at: Place, end: PortHealth) -> Iterator[Symptom]:
        total, rise, limits = (end.in_errors or 0) + (end.out_errors or 0), end.damage, self._limits
        if rise and (count := rise.arrived + rise.left):
            crc, giants = (end.crc, end.giants) if rise.crc is None else (rise.crc, rise.giants)
            kind, help = self._kind_of_errors(at, end, crc, giants, rise.left)
            rate = count / rise.seconds
            grave = total >= limits.damaged_frames or (count >= _A_FEW and rate >= limits.damaged_rate)
            cause = f"{at} counts {kind}"
            message = f"{cause}: {rate:,.2f} a second, {count:,} in {rise.seconds:,.0f} s"
            counts = f"{rise.arrived:,} in, {rise.left:,} out between the samples; {total:,} in all"
            yield Symptom(
                CODE, "error" if grave else "warning", at, message, help, evidence=counts, cause=cause
            )
        elif total:  # plugging a cable in damages a few frames
            kind, help = self._kind_of_errors(at, end, end.crc, end.giants, end.out_errors or 0)
            counts = f"{end.in_errors or 0:,} in, {end.out_errors or 0:,} out{age_of_count(sample)}"
            if total < limits.damaged_frames:
                message, help = "the port has counted a few damaged frames in the past", ""
                yield Symptom(CODE, "info", at, message, help, True, evidence=counts)
            else:
                help = f"if the cause is fixed, clear the counter on the switch; else {help}"
                message = f"{at} has counted {kind} in the past"
                yield Symptom(CODE, "warning", at, message, help, True, evidence=counts)
        elif end.up and None in (end.in_errors, end.out_errors) and end.port in (sample.links or ()):
            sample.skip(CODE, "the switch prints no error count for the port", [end.port])

    def _kind_of_errors(
        self, at: Place, end: PortHealth, crc: int | None, giants: int | None, left: int
    ) -> tuple[str, str]:
        limit = f" of {end.frame:,} bytes" if end.frame else ""
        frames = f"raise the frame limit{limit} at {at}, or lower the MTU at {self._far(at)}"
        if giants and not crc:
            return "giants, which are frames over its limit", frames
        if giants:
            return "CRC errors or giants", f"for CRC errors, {self._reseat(at)}. For giants, {frames}"
        return "CRC errors" if crc and not left else "damaged frames", self._reseat(at)

    def _light(
        self, sample: Sample, at: Place, end: PortHealth, split: set[tuple[str, str | None]]
    ) -> Iterator[Symptom]:
        module, port = end.module, parse_port(end.port)
        if not module or not port or (module.monitored is False and not module.rx_dbm):
            return  # a copper cable
        dark = max(module.rx_dbm or [0]) <= NO_LIGHT
        if dark and end.up is None:
            message = "the module receives no light; that is a fault if the link should be up"
            yield Symptom("optic-light", "info", at, message, "add `display interface brief` to the log")
        if end.shut or (dark and not end.up):
            return
        if port.lane:
            if (port.parent, module.serial) in split:
                return
            split.add((port.parent, module.serial))
        self._tally.cover("optic-light", end.host, [end.port])
        if None in module[2:8]:
            sample.skip("optic-light", "the module's light or its limits are not printed", [end.port])
        shared = bool(port.lane) or end.gbps < port.gbps
        lanes = [each for each in bad_lanes(module, self._limits, shared) if end.up is not False or each.weak]
        if end.up is False:  # its own laser may be off
            lanes = [each for each in lanes if each.way == "receives"]
        for alarm in filter(_AILMENT.search, module.alarms or ()) if end.up and not (lanes or shared) else ():
            message = f"the module at {at} has the alarm `{alarm[:80]}`"
            yield Symptom("port-alarm", "warning", at, message, self._reseat(at))
        for way in dict.fromkeys(each.way for each in lanes):
            own = [each for each in lanes if each.way == way]
            yield self._bad_light(at, min(own, key=lambda each: (not each.outside, each.dbm)), len(own) - 1)

    def _bad_light(self, at: Place, lane: BadLane, more: int) -> Symptom:
        message = f"{at} {lane.way} {lane.dbm:.2f} dBm on lane {lane.lane}, {lane.why}"
        message += f" (and {counted(more, 'more lane')})" * bool(more)
        if lane.way == "sends":
            help = f"replace the module at {at}"
        elif lane.weak:
            help = f"clean the connector at {at}, then at {self._far(at)}; if it stays, replace the fibre"
        else:
            help = f"the module at {self._far(at)} is too strong: change it, or add an attenuator"
        severity: Severity = "error" if lane.outside else "warning"
        return Symptom("optic-light", severity, at, message, help, cure=2 if lane.way == "sends" else 1)

    def _flaps(self, places: Sequence[Place], link: Link | None) -> list[Symptom]:
        """A neighbour's reboot is no flap, and in the log neither is a `shutdown` at either end."""
        ends = [self.ports[at] for at in places]
        booted = min(filter(None, (self._uptimes[at.host] for at in places)), default=float("inf"))
        end, downs = max(
            ((end, _unasked_downs(end, ends, booted)) for end in ends),
            key=lambda each: (each[0].bounced, len(each[1]), bool(each[0].was)),
        )
        at, is_down = Place(end.host, end.port), any(each.up is False for each in ends)
        bounced = end.bounced and (end.last_down_s or 0) < booted
        often = len(downs) >= self._limits.flaps
        logged = f"{counted(len(downs), 'time')} in {span(port_health.RECENT_S)} by the log"
        last = end.last_down or (downs[0].time if downs else "")
        if bounced and (not is_down or downs[1:]):
            message = f"the link at {at} went down between the samples" + f", and {logged}" * bool(downs[1:])
            severity: Severity = "error" if often else "warning"
            return [Symptom("link-flapping", severity, at, message, self._reseat(at), evidence=_last(last))]
        if often:
            lull = max((older.age_s - newer.age_s for newer, older in pairwise(downs[:3])), default=0)
            over = downs[0].age_s > min(lull, _LONGEST_LULL_S)
            message, help = f"the link at {at} has gone down {logged}", self._reseat(at)
            return [Symptom("link-flapping", "warning", at, message, help, over, evidence=_last(last))]
        if end.was and not (is_down and link):  # the check of the cabling reports a cable that is down
            message, states = "the link went up or down between the samples", f"{end.was}, then {end.state}"
            return [Symptom(CODE, "warning", at, message, self._reseat(at), evidence=states, located=False)]
        if downs and not is_down:
            message, help = "the link has gone down in the last hour", "see if a job failed at that time"
            return [Symptom("link-flapping", "info", at, message, help, True, evidence=_last(last))]
        return []

    def _compare_fec(self) -> Iterator[NotEvaluated | Proof]:
        """Between switches: a server's FEC is not read."""
        same = compared = 0
        for a, b, *_ in self._site.fabric_links:
            one, other = self.ports.get(a), self.ports.get(b)
            if not (one and other):
                continue
            compared += 1
            if one.fec and one.fec == other.fec:
                same += 1
            elif one.fec and other.fec:
                message = f"the ends differ in FEC: {one.fec} at {a}, {other.fec} at {b}"
                odd, right = (b, a) if one.fec == "RS-FEC" else (a, b)
                help = f"give {odd} the `fec mode` of {right}; the link drops when it changes"
                self._symptoms.setdefault(odd, []).append(
                    Symptom("fec-mismatch", "error", odd, message, help)
                )
            elif one.up and other.up and one.frame and other.frame:
                yield NotEvaluated("fec-mismatch", "the switch prints no FEC mode for the port", (a, b))
        yield Proof("fec-mismatch", same, compared, declared("fec-mismatch").counts)


def _urgency(symptom: Symptom) -> tuple[int, ...]:
    gravity = SEVERITIES.index(symptom.severity)
    return symptom.severity == "info", symptom.past, _ORDER.index(symptom.code), gravity, -symptom.cure


def _unasked_downs(end: PortHealth, ends: Sequence[PortHealth], booted_s: float) -> list[LinkDown]:
    own = [down for down in end.downs or () if not down.shut and down.age_s < booted_s]
    for shut in (down for other in ends if other is not end for down in other.downs or () if down.shut):
        if own:
            own.remove(min(own, key=lambda down: abs(down.age_s - shut.age_s)))
    return own


def _last(time: str) -> str:
    return f"last down at {time.replace('T', ' ')}, by the switch's clock" if time else ""


def _note(symptom: Symptom) -> Finding:
    """Without the cable's row, so that equal notes become one."""
    code, severity, at, message, help, past, _, evidence, *_ = symptom
    return Finding(code, severity, message, help, (at,), None, (f"{at}: {evidence}",) * bool(evidence), past)
