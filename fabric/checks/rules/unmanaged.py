"""Lines that fabricc leaves as they are, but that slow or endanger a lossless queue."""

import re
from collections.abc import Iterable, Iterator

from fabric.checks.rules.survey import PortView, SwitchView
from fabric.compiler.hazards import hazard, unmanaged_lines
from fabric.qos import shaping
from fabric.qos.limits import Problem
from fabric.words import counted

_SHAPER = re.compile(r"qos (?:lr|queue ([0-7]) shaping) ((?:percent )?cir \d.*)")
_JUDGED_ELSEWHERE = ("traffic-policy", "qos car inbound", "flow-control", "dcb ets enable")
_HASHED = ("src-ip", "dst-ip", "l4-src-port")


def _lines(view: PortView) -> tuple[str, ...]:
    return (
        *unmanaged_lines(view.interface),
        *view.trunk_lines,
        *(line for _, line in view.subinterface_lines),
    )


def shapers(view: PortView, queue: int) -> Iterator[tuple[str, str]]:
    """Each line that holds a queue below the port's speed, with its cap: the PIR, or else the CIR."""
    for line in _lines(view):
        if (found := _SHAPER.fullmatch(line)) and found[1] in (None, str(queue)):
            key, limit = shaping.cap(found[2]) or ("", 0)
            if key == "max_percent":
                yield line, f"{limit}% of the port's speed"
            elif key and limit < view.gbps:
                yield line, f"{limit:g} of {view.gbps} Gb/s"


def _lossless(view: PortView) -> set[int]:
    return {*view.policy.lossless, *view.lossless}  # as planned too, so that `apply` finds nothing new


def cap_rules(view: PortView, only_queues: bool = False) -> Iterator[Problem]:
    """With `only_queues`, not the cap of a whole port, which no plan can set."""
    meant = {  # a planned cap, unless it is on the training traffic itself
        traffic.priority
        for name, traffic in view.policy.classes.items()
        if (traffic.max_percent or traffic.max_gbps) and view.policy.purpose_of(name) != "roce"
    }
    for queue in sorted(_lossless(view) - meant):
        for line, cap in shapers(view, queue):
            if only_queues and line.startswith("qos lr"):
                continue
            yield Problem(
                (),
                f"`{line}` holds lossless queue {queue} to {cap}",
                "above that rate the switch pauses its senders: remove the line, or waive this code",
                "lossless-shaped",
                "warning",
            )


def port_rules(view: PortView) -> Iterator[Problem]:
    yield from cap_rules(view)
    yield from _risky(
        (
            line
            for line in _lines(view)
            if not line.startswith(_JUDGED_ELSEWHERE) and not _SHAPER.fullmatch(line)
        ),
        _lossless(view),
    )


def switch_rules(view: SwitchView) -> Iterator[Problem]:
    if lossless := view.lossless.union(view.applied.policy.lossless):
        yield from _risky((*view.state.foreign, *view.forwarding.modes), lossless)
        for message, help in _imbalances(view):
            yield Problem((), message, help, "ecmp-impaired", "warning")


def _risky(lines: Iterable[str], lossless: set[int]) -> Iterator[Problem]:
    for line in lines:
        if harm := hazard(line, lossless):
            help = "fabricc leaves it as it is: remove it by hand or, if it is meant, waive this code"
            yield Problem((), f"`{line}` {harm}", help, "risky-line", "warning")


def _imbalances(view: SwitchView) -> Iterator[tuple[str, str]]:
    if (paths := view.forwarding.paths) and paths < view.ways_up:
        yield (
            f"routing uses at most {counted(paths, 'path')}, to {view.ways_up} switches of the next tier",
            f"set `maximum load-balancing` to {view.ways_up} or more; BGP's default is 1",
        )
    if len(rails := view.forwarding.rails) == 1:
        yield (
            f"`{rails[0]}` does nothing alone",
            "rail groups need both `rail-group NAME` and `load-balance ecmp rail-group enable`",
        )
    for line in view.forwarding.ecmp:
        match line.split():
            case ["ip", *fields] if missing := [field for field in _HASHED if field not in fields]:
                yield (
                    f"the ECMP hash leaves out `{'`, `'.join(missing)}`, so flows crowd onto fewer paths",
                    "`undo ip` under `load-balance ecmp` restores the default fields",
                )
            case ["ecmp", "mode", "spray"]:
                yield (
                    "`ecmp mode spray` reorders packets, which RoCE takes for loss",
                    "use `ecmp mode eligible`; if the NICs accept any order, waive this code",
                )
            case ["ecmp", "mode", "eligible", "flowlet-gap-time", gap] if re.fullmatch(r"\d{1,3}", gap):
                yield (
                    f"a flowlet gap of {int(gap) * 1.024:.0f} us reorders packets when a path takes longer",
                    "keep the default of 2000; if the gap was measured, waive this code",
                )
