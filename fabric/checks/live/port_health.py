"""One switch's ports as its displays show them: errors, flaps, light. `link_health` judges them by cable."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from fabric.checks.live.diagnosis import Damage, LinkDown, PortHealth
from fabric.checks.live.sample import Sample
from fabric.checks.live.traffic import Traffic, elapsed, note_reset, port_speeds
from fabric.errors import UnknownError
from fabric.findings import Finding, Place, Severity
from fabric.vrp import commands as show
from fabric.vrp import events, port_details, transceivers
from fabric.vrp.blocks import seconds_between
from fabric.vrp.displays import InterfaceRow
from fabric.vrp.port_details import PortDetail
from fabric.vrp.snapshot import version_of

RECENT_S = 3600  # how far back the log is judged
# Other alarms of a port, such as that of a high load, say nothing against its cable.
_CABLE_ALARMS = ("hwOptical", "hwIfMonitorCrcError")
# By the start of the name, as releases have renamed them.
_PFC_ALARMS = {
    "hwXQoSPfcDeadLock": "deadlock-detected",
    "hwXQoSPfcTurnOff": "pfc-auto-disabled",
    "hwXQoSOutPfcTurnOff": "pfc-auto-disabled",
    "hwXQoSPfcApplyFail": "port-alarm",
}
_NO_DETAIL = PortDetail._make(["", "", *[None] * (len(PortDetail._fields) - 2)])
_NO_ROW = InterfaceRow("", "", None, None, None, None, None)


def read_ports(old: Sample | None, new: Sample, traffic: Traffic | None) -> Iterator[PortHealth]:
    """Rates need `old` and `traffic`. The earlier sample need not hold more than the brief table."""
    host, briefs, details = new.switch.name, new.links or {}, _details(new)
    modules = new.table(show.TRANSCEIVERS, transceivers.transceivers)
    by_port = {row.port: row for row in modules or ()}
    alarms, downs, speeds = _alarms(new), _logged_downs(new, details), port_speeds(new)
    interval = _Interval(old, new, traffic) if old and traffic else None
    drops: dict[str, int] = defaultdict(int)
    for (name, _), dropped in traffic.drops.items() if traffic else ():
        drops[name] += dropped
    for port in new.switch.ports:
        brief, detail = briefs.get(port, _NO_ROW), (details or {}).get(port, _NO_DETAIL)
        if details is not None and not (detail.whole and detail.state):
            _incomplete(new, port, detail)
        up = brief.up if brief.state else detail.up if detail.state else None
        module = by_port.get(port) or by_port.get(port.parent)
        if up and modules is not None and not module:
            new.skip("optic-light", f"`{show.TRANSCEIVERS}` lists no module in the port", [port])
        age = _age(detail.last_down, detail)
        loads = traffic.loads.get(port) if traffic else None
        damage, in_bits, bounced, was = interval.of(port, brief, detail) if interval else _UNMEASURED
        if brief.up and detail.state and not detail.up:  # it fell while the switch was being read
            was = brief.state
        discards = interval.discard_rate(port, detail) if interval else None
        in_average = None if brief.in_percent is None else brief.in_percent / 100
        out_average = None if brief.out_percent is None else brief.out_percent / 100
        yield PortHealth(
            host=host,
            port=port,
            state=detail.state or brief.state,
            up=up,
            gbps=detail.gbps or speeds[port],
            error_down=detail.error_down if detail.state else None,
            fec=detail.fec or (_configured_fec(new, port) if up is False else None),
            frame=detail.frame,
            in_bytes=detail.in_bytes,
            out_bytes=detail.out_bytes,
            in_errors=_larger(brief.in_errors, detail.in_errors, detail.crc, detail.giants),
            out_errors=brief.out_errors,
            crc=detail.crc,
            giants=detail.giants,
            out_discards=detail.out_discards,
            damage=damage,
            in_load=in_average if in_bits is None else in_bits / (speeds[port] * 1e9),
            out_load=out_average if loads is None else sum(loads),
            queue_loads=loads,
            drop_rate=drops.get(port, 0) / traffic.seconds if traffic and loads else discards,
            last_down=detail.last_down,
            last_down_s=age,
            bounced=bounced,
            was=was,
            downs=None if downs is None else downs.get(port, ()),
            module=module,
            alarms=alarms.get(port, ()),
        )
    if details is not None:
        new.tally.cover("port-error-down", host, new.switch.ports)
    if downs is not None:
        new.tally.cover("link-flapping", host, new.switch.ports)


def uptime_of(sample: Sample) -> int | None:
    with suppress(UnknownError):
        if version := version_of(sample.snapshot):
            return version.uptime_s
    return None


def _details(sample: Sample) -> dict[str, PortDetail] | None:
    rows = sample.table(show.PORT_DETAILS, port_details.details)
    if rows and not rows[0].port:
        sample.unclear(show.PORT_DETAILS, "begins below the port's name")
    return None if rows is None else {row.port: row for row in rows}


def _incomplete(sample: Sample, port: str, detail: PortDetail) -> None:
    if not detail.state:
        sample.lacks(show.PORT_DETAILS, port)
    elif not detail.error_down:
        sample.unclear(show.PORT_DETAILS, "ends before the port's counters", port)


def _larger(*counts: int | None) -> int | None:
    return max((count for count in counts if count is not None), default=None)


def _age(time: str | None, detail: PortDetail) -> float | None:
    return seconds_between(time, detail.time) if time and detail.time else None


_Measured = tuple[Damage | None, float | None, bool, str | None]
_UNMEASURED: _Measured = (None, None, False, None)


class _Interval:
    def __init__(self, old: Sample, new: Sample, traffic: Traffic) -> None:
        self._old, self._new = old, new
        self._briefs = old.links if new.links is not None else None
        repeated = old.holds(show.PORT_DETAILS) and new.holds(show.PORT_DETAILS)
        self._details = (_details(old) if repeated else None) or {}
        self._brief_s = elapsed(old, new, show.INTERFACES, traffic.seconds)[0] if self._briefs else 0
        self._detail_s = elapsed(old, new, show.PORT_DETAILS, traffic.seconds)[0] if self._details else 0
        start, end = old.snapshot.taken.get(show.INTERFACES), new.snapshot.taken.get(show.PORT_DETAILS)
        self._since_s = end - start if start and end and not new.snapshot.pasted else traffic.seconds

    def of(self, port: str, brief: InterfaceRow, detail: PortDetail) -> _Measured:
        """The damaged frames, the bits a second that came in, whether it went down, and its former state."""
        row, was = (self._briefs or {}).get(port, _NO_ROW), self._details.get(port, _NO_DETAIL)
        if self._briefs is not None and not row.state:
            self._old.lacks(show.INTERFACES, port)
        former = row.state if row.state and brief.state and row.up != brief.up else None
        bounced = self._moved(was.last_down, detail.last_down, was, detail)
        arrived, left = _rise(row.in_errors, brief.in_errors), _rise(row.out_errors, brief.out_errors)
        total, crc = _rise(was.in_errors, detail.in_errors), _rise(was.crc, detail.crc)
        giants, octets = _rise(was.giants, detail.giants), _rise(was.in_bytes, detail.in_bytes)
        if any(rise and rise < 0 for rise in (arrived, left, total, crc, giants)):
            note_reset(self._new, port, "an error counter fell")
        elif self._moved(was.cleared, detail.cleared, was, detail) or (octets or 0) < 0:
            note_reset(self._new, port, "its counters were cleared")
        else:
            damage, detailed = None, _larger(total, crc, giants)
            if detailed is not None and (detailed or not arrived):
                damage = Damage(detailed, left or 0, crc, giants, self._detail_s)
            elif arrived is not None or left is not None:
                damage = Damage(arrived or 0, left or 0, None, None, self._brief_s)
            return damage, None if octets is None else 8 * octets / self._detail_s, bounced, former
        return None, None, bounced, former

    def discard_rate(self, port: str, detail: PortDetail) -> float | None:
        rise = _rise(self._details.get(port, _NO_DETAIL).out_discards, detail.out_discards)
        return None if rise is None or rise < 0 else rise / self._detail_s

    def _moved(self, before: str | None, after: str | None, was: PortDetail, now: PortDetail) -> bool:
        """Whether a printed time lies between the samples. It is printed in whole seconds."""
        if not after or (was.state and before == after):
            return False
        age = _age(after, now)
        if was.state:  # a step of the clock may move every printed time, but not into the interval
            return age is None or age <= self._detail_s + 2
        return age is not None and 0 <= age < self._since_s - 1


def _rise(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else after - before


def _logged_downs(
    sample: Sample, details: Mapping[str, PortDetail] | None
) -> Mapping[str, Sequence[LinkDown]] | None:
    """By port, the latest first. Without a clock, ages count from the latest of them."""
    lines = sample.table(show.LOG, events.port_troubles)
    if not lines:
        return None if lines is None else {}
    now = next((row.time for row in (details or {}).values() if row.time), None)
    if not now and (clock := sample.table(show.CLOCK, events.clock, optional=True)):
        now = clock[0].time
    now = now or max(line.time or "" for line in lines)
    found: dict[str, list[LinkDown]] = defaultdict(list)
    for line in lines:
        if line.name != "linkDown_active":
            if not line.name.endswith("_clear") and not (
                line.time and seconds_between(line.time, now) > RECENT_S
            ):
                _pfc_alarm(sample, line, active=False)
        elif not line.time:
            sample.skip("link-flapping", "the log's lines have no whole date", [line.port])
        elif line.port and (age := seconds_between(line.time, now)) <= RECENT_S:
            found[line.port].append(LinkDown(max(age, 0), line.time, "AdminStatus=DOWN" in line.text))
    return {port: sorted(own) for port, own in found.items()}


def _alarms(sample: Sample) -> Mapping[str, Sequence[events.Event]]:
    """Those that speak against a managed port's cable. The others are noted here."""
    rows = sample.table(show.ALARMS, events.alarms)
    if rows is not None:
        sample.tally.cover("port-alarm", sample.switch.name, sample.switch.ports)
    found: dict[str, list[events.Event]] = defaultdict(list)
    for alarm in rows or ():
        of_cable = alarm.name.startswith(_CABLE_ALARMS) and "certified" not in alarm.text.lower()
        if of_cable and alarm.port in sample.switch.ports:
            found[alarm.port].append(alarm)
        elif alarm.name != "linkDown" and not _pfc_alarm(sample, alarm, active=True):
            message, help = f"the switch has the active alarm {alarm.name}", f"see `{show.ALARMS}`"
            evidence = f"{alarm.severity}, since {alarm.time}: {alarm.text}"
            sample.report("port-alarm", "info", message, help, None, evidence)
    return found


def _pfc_alarm(sample: Sample, event: events.Event, active: bool) -> bool:
    """Whether it is one. Where a release lacks the counters' displays, it is the only evidence."""
    code = next((code for start, code in _PFC_ALARMS.items() if event.name.startswith(start)), None)
    if not code or (event.port and event.port not in sample.switch.ports):
        return False
    at = (Place(sample.switch.name, event.port),)
    told = [
        each for each in sample.results if isinstance(each, Finding) and (each.code, each.where) == (code, at)
    ]
    if not any(each.severity == "error" or not active for each in told):
        name, said = event.name.removesuffix("_active"), f"{event.time}: {event.text}"
        message = f"the switch has the active alarm {name}" if active else f"the switch has logged {name}"
        severity: Severity = "error" if active else "warning"
        help = f"see `{show.PFC}` and `{show.TRIGGERS}` for the port"
        sample.report(code, severity, message, help, event.port, said, past=not active)
    return True


def _configured_fec(sample: Sample, port: str) -> str | None:
    """A port that is down prints no FEC, and ends that differ in it stay down."""
    if sample.snapshot.pasted or not sample.holds(show.CONFIGURATION):
        return None
    block = rf"\ninterface {re.escape(port)}\r?\n(?: .*\n)*? fec mode (\S+)"
    with suppress(UnknownError):
        if found := re.search(block, sample.snapshot.outputs.get(show.CONFIGURATION, "")):
            return {"rs": "RS-FEC", "base-r": "BASE-FEC", "none": "NONE"}.get(found[1])
    return None
