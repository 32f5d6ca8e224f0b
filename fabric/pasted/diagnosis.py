"""`diagnose` as a whole: the checks of `verify` on whatever the logs hold, and what to run next."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fabric.checks.audit import Audit
from fabric.checks.codes import codes_where, declared
from fabric.checks.live import effective
from fabric.checks.live.counters import faces_server
from fabric.checks.live.diagnosis import Diagnosis
from fabric.checks.live.sample import Key, Sample
from fabric.checks.mesh import far_end
from fabric.checks.proofs import NOTHING_PROVED, Tally
from fabric.checks.rules.survey import Result
from fabric.checks.static import impossibilities
from fabric.checks.verify import Examination, planned_queues
from fabric.errors import FabriccError, InputError, UnknownError
from fabric.findings import Finding, NotEvaluated, Place, Proof, Severity, Verdict
from fabric.pasted import sketch
from fabric.pasted.replies import LoggedReply, Unused, read_logs
from fabric.pasted.samples import Samples
from fabric.qos.state import State
from fabric.report.document import Report
from fabric.site.catalogue import MODELS
from fabric.site.model import Site, Switch
from fabric.site.ports import Port, sort_ports
from fabric.site.problems import shown, suggestion
from fabric.vrp import commands as show
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import ALL_COMMANDS, Snapshot, commands_for, reading_of

NEXT = "run-next"
_PLANNED = ("wrong-queue", "ecn-without-cnp")  # these compare the counters with a plan's classes
_CONFIGURED = (show.CONFIGURATION, show.VERSION)
_FIRST_ASKED = (show.PFC, show.QUEUES, show.INTERFACES, show.NEIGHBORS, show.TRIGGERS, *_CONFIGURED)
_ASKED_AT_ONCE = 4
# Left unread, these may hide a fault.
_TELLING = (show.CONFIGURATION, show.DCB, show.PFC_BUFFER, show.AI_ECN, show.QUEUES, show.INGRESS_DROPS)
_REPEAT = f"`display clock` and `{show.PFC}`, and both again after 30 s"


class _Report(Report):
    @property
    def folded(self) -> list[Finding]:
        """What was not used, and what to run next, are part of the answer."""
        return []


def diagnose(paths: Sequence[Path], site: Site | None, interval_s: float | None, model: str | None) -> Report:
    if interval_s is not None and not 0 < interval_s < float("inf"):
        raise InputError(
            f"`--interval {interval_s:g}` is no usable time", "give seconds, such as `--interval 30`"
        )
    if model and model.upper() not in MODELS:
        raise InputError(
            f"model {shown(model)} is not in the catalogue", suggestion(model, MODELS, "leave it out")
        )
    if site and (problems := impossibilities(site)):
        raise FabriccError.of(problems)
    pasted, unused = _by_switch(paths, site, interval_s)
    if not pasted:
        nothing = UnknownError(
            "the files hold no display that can be judged", f"log {_REPEAT}, with the prompts"
        )
        raise UnknownError.of([*nothing.findings, *Verdict.of(map(_named, unused)).findings])
    known = site or sketch.sketch(pasted, model)

    def examine(switches: Mapping[str, Samples]) -> Diagnosis:
        examination = _Examination(known, interval_s, planned=site is not None)
        for name, samples in switches.items():
            examination.add(known.switches[name], samples.later, samples.earlier)
        return examination.conclude(tuple(switches))

    diagnosis = examine(pasted)
    if close_ups := {name: samples.close_up() for name, samples in pasted.items() if samples.closer}:
        diagnosis = _with_close_ups(diagnosis, examine(close_ups), pasted)
    for samples in pasted.values():
        unused += [*samples.unused, *_unread(samples)]
    unused += (part for samples in close_ups.values() for part in samples.unused if part not in unused)
    results = [
        *map(_for_a_log, diagnosis.verdict.results),
        *map(_named, unused),
        *_untraced_pauses(known, pasted, diagnosis),
        *_next_commands(known, pasted, diagnosis),
    ]
    verdict = Verdict.of(results, pasted)
    return _Report("diagnose", verdict, known, replace(diagnosis, verdict=verdict))


def _with_close_ups(whole: Diagnosis, close: Diagnosis, pasted: Mapping[str, Samples]) -> Diagnosis:
    """People look at all ports, and then watch one. What only that shows is added."""
    watched = {Place(name, show.split_scope(one)[1]) for name in pasted for one in pasted[name].closer}
    told = {(each.code, each.severity, place) for each in whole.verdict.findings for place in each.where}
    added = [
        each
        for each in close.verdict.findings
        if each.severity != "info"
        and any(
            (each.code, each.severity, place) not in told
            for place in each.where
            if place in watched or (each.severity == "unknown" and not place.port)
        )
    ]
    return replace(whole, verdict=whole.verdict + Verdict.of(added))


def _untraced_pauses(site: Site, pasted: Mapping[str, Samples], diagnosis: Diagnosis) -> Iterator[Finding]:
    """Pauses between switches are judged by how far they spread, which takes rates from both ends."""
    limit = site.plan.thresholds.spreading_rate
    faults = (each for each in diagnosis.verdict.findings if each.severity != "info" and not each.past)
    told = {place.host for each in faults if show.PFC in declared(each.code).needs for place in each.where}
    rated = {name for name, own in pasted.items() if own.earlier and own.earlier.asked(show.PFC)}
    for rates in diagnosis.ports:
        place, received, sent = Place(*rates[:2]), rates.received_rate or 0, rates.transmitted_rate or 0
        if max(received, sent) <= limit or rates.host in told or faces_server(site, *rates[:2]):
            continue
        if not ((far := far_end(site, place)) and rated >= {far.host, rates.host}):
            message = (
                f"the port has over {limit:,.0f} pauses a second, and the log does not show how they spread"
            )
            help = f"here and on the neighbour, log `{show.NEIGHBORS}`, {_REPEAT}"
            evidence = f"{place}: receives {received:,.0f} and sends {sent:,.0f} pauses/s"
            yield Finding(UnknownError.code, "unknown", message, help, (place,), evidence=(evidence,))


def _by_switch(
    paths: Sequence[Path], site: Site | None, interval_s: float | None
) -> tuple[dict[str, Samples], list[Unused]]:
    """A prompt gives the sysname, which an inventory may know under another name."""
    switches = site.switches.values() if site else ()
    names = {known.lower(): switch.name for switch in switches for known in (switch.name, switch.sysname)}
    replies: dict[str, list[LoggedReply]] = {}
    unused: list[Unused] = []
    for part in read_logs(paths):
        part = part._replace(host=names.get(part.host.lower(), part.host))
        if isinstance(part, Unused):
            unused.append(part)
        elif site and part.host not in site.switches:
            why = "the inventory has no switch of that name; leave out `-i` to judge it"
            unused.append(
                Unused(part.host, "the switch's output", why, part.source._replace(line=None), True)
            )
        else:
            replies.setdefault(part.host, []).append(part)
    pasted = {name: Samples(name, own, interval_s) for name, own in replies.items()}
    for name in [name for name, samples in pasted.items() if not samples.later.outputs]:
        unused += pasted.pop(name).unused
    return pasted, unused


class _WithoutPlan(Audit):
    """With no plan to drift from, a configuration is judged by the rules alone."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.configured: dict[str, Snapshot] = {}

    def add(self, switch: Switch, reading: Reading) -> State:
        return reading.state

    def conclude(self, hosts: Sequence[str], displayed: Sequence[Result | Proof], tally: Tally) -> Verdict:
        # The cables were taken from LLDP, so that they agree with it proves nothing.
        own = (each for each in displayed if not (isinstance(each, Proof) and each.unit == "cables"))
        results = sketch.without_codes(Verdict.of(own), _PLANNED.__contains__)
        unplanned = NotEvaluated("drift", "it takes an inventory: pass `-i`")
        return Verdict.of([*results, unplanned], hosts) + sketch.audit(self._site, self.configured)


class _Examination(Examination):
    """A missing configuration is no fault here: the displays are judged without it."""

    one_sample = "it takes two samples: show each counter twice"

    def __init__(self, site: Site, interval_s: float | None, planned: bool) -> None:
        super().__init__(site, interval_s, reading_of)
        if not planned:
            self._audit = _WithoutPlan(site)

    def add(self, switch: Switch, snapshot: Snapshot, earlier: Snapshot | None) -> None:
        sample = Sample(switch, snapshot, self._tally)
        if not sample.holds(show.CONFIGURATION):
            for code in codes_where(lambda check: show.CONFIGURATION in check.needs):
                sample.skip(code, f"`{show.CONFIGURATION}` is not in the log")
        elif switch.model is sketch.UNKNOWN_MODEL:
            sample.skip("other-checks", f"the model is not known: add `{show.VERSION}`, or pass `--model`")
        else:
            if isinstance(self._audit, _WithoutPlan):
                switch = self._with_configured_ports(self._audit, switch, snapshot)
            super().add(switch, snapshot, earlier)
            return
        lossless = self._lossless(sample)
        effective.triggers(sample, lossless)
        self._add_displays(sample, earlier, lossless)

    def _with_configured_ports(self, audit: _WithoutPlan, switch: Switch, snapshot: Snapshot) -> Switch:
        with suppress(UnknownError):  # reported as it is read again
            state = reading_of(snapshot).state
            audit.configured[switch.name] = snapshot
            ports = {*switch.ports, *(port for port in state.pfc_ports if isinstance(port, Port))}
            return replace(switch, ports=sort_ports(ports & state.interfaces.keys()))
        return switch

    def _lossless(self, sample: Sample) -> dict[Key, None]:
        """The plan's, or else the queues that the switch lists with PFC."""
        if not isinstance(self._audit, _WithoutPlan):
            return planned_queues(self._site, sample.switch)
        lossless = dict.fromkeys([*(sample.pfc or ()), *(sample.triggers or ())])
        listed = {port for port, _ in lossless}
        for row in sample.used_queues or ():
            if row.dropped and row.port not in listed and show.PFC not in sample.snapshot.outputs:
                message = f"queue {row.queue} has dropped packets, and nothing says whether it is lossless"
                help, count = f"add `{show.PFC}` to the log", f"{row.dropped:,} dropped"
                sample.report("lossless-drop", "unknown", message, help, row.port, count)
        return lossless


def _for_a_log(result: Result | Proof) -> Result | Proof:
    if isinstance(result, Finding) and result.code == NOTHING_PROVED:
        return replace(result, help=f"add the commands that `{NEXT}` names to the log")
    return result


def _unread(samples: Samples) -> Iterator[Unused]:
    """If the configuration was judged, a display that no check asked for is of a feature that is off."""
    unread = {reply: show.split_scope(reply.command)[0] for reply in samples.unread()}
    configured = samples.later.asked(show.CONFIGURATION) and show.CONFIGURATION not in unread.values()
    for reply, name in unread.items():
        lacks = name in _TELLING and not configured
        needed = " and ".join(f"`{one}`" for one in _CONFIGURED if one != name)
        why = f"its checks need {needed} too" if lacks else "no check needs it here"
        yield Unused(reply.host, f"`{reply.command}`", why, reply.source, lacks)


def _named(part: Unused) -> Finding:
    severity: Severity = "unknown" if part.matters else "info"
    help = "it may show a fault that is not reported: read it yourself, or add what it lacks" * part.matters
    message = f"{part.what} was not used: {part.why}"
    return Finding(
        "input-ignored", severity, message, help, (Place(part.host),), evidence=(str(part.source),)
    )


def _next_commands(site: Site, pasted: Mapping[str, Samples], diagnosis: Diagnosis) -> Iterator[Finding]:
    """First the switch that the pauses come from, then the displays that would tell most."""
    for rates in diagnosis.ports:
        far = far_end(site, Place(rates.host, rates.port))
        paused = (rates.received_rate or 0) > site.plan.thresholds.spreading_rate
        if far and paused and far.host in site.switches and far.host not in pasted:
            yield Finding(NEXT, "info", f"pauses come from {far.host}: there, run {_REPEAT}", where=(far,))
    for name, samples in pasted.items():
        forms = {show.split_scope(form)[0]: form for form in commands_for(site.switches[name], ALL_COMMANDS)}
        missing = [
            forms[one] for one in dict.fromkeys((*_FIRST_ASKED, *forms)) if not samples.later.asked(one)
        ]
        steps = [f"`{form}`" for form in missing if form not in (show.PFC, show.CLOCK)][:_ASKED_AT_ONCE]
        if not (samples.earlier and samples.earlier.asked(show.PFC)):
            steps.insert(0, _REPEAT)
        if steps:
            yield Finding(NEXT, "info", f"run next: {'; '.join(steps)}", where=(Place(name),))
