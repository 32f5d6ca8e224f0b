"""The way of one DSCP through one port, with the plan line or the default behind each step."""

from collections.abc import Iterator
from typing import NamedTuple

from fabric.checks import pause_points
from fabric.checks.rules import egress, policies, unmanaged
from fabric.checks.rules.chip import FRAMES, Chip, Feed, chips
from fabric.checks.rules.scheduling import drr_shares, served_before
from fabric.checks.rules.survey import FabricView, PortView
from fabric.checks.static import impossibilities
from fabric.errors import FabriccError, InputError
from fabric.findings import Source
from fabric.qos import headroom
from fabric.qos.buffer_limits import buffers_of
from fabric.qos.ecn_limits import markings
from fabric.qos.state import CONTROL_QUEUES, PHBS
from fabric.site.model import Site, Switch
from fabric.site.plan import Feature
from fabric.site.ports import Port, port_ranges
from fabric.site.yamlfile import KeyPath
from fabric.vrp.reading import Reading
from fabric.words import counted, kib, listed, named

_ECN_MODES = {"ai": "AI ECN", "dynamic": "dynamic ECN"}


class Decision(NamedTuple):
    name: str
    value: str
    origin: str  # "plan", "default", "kept" (as it runs), "backup" or "computed"
    source: Source | None = None


class Journey(NamedTuple):
    queue: int | None  # None if the DSCP does not decide it
    lossless: bool | None  # None if the plan or the configuration does not tell
    share: float | None  # of what the strict queues leave; None for a strict or a shaped queue
    steps: tuple[Decision, ...]


def journey(site: Site, switch: Switch, port: Port, dscp: int, reading: Reading | None = None) -> Journey:
    """As planned or, with a reading, as the switch runs."""
    if impossible := impossibilities(site):
        raise FabriccError.of(impossible)
    survey = FabricView(site, {switch.name: reading} if reading else None)
    ports = survey.by_host[switch.name].ports
    if not (view := ports.get(port)):
        managed = f"its managed ports are {listed(port_ranges(ports))}" if ports else "give the host `ports`"
        raise InputError(f"{port} is not a managed port of `{switch.name}`", managed)
    if view.lanes is None:
        value = "802.1p: the frame's tag picks the queue, and the DSCP is ignored"
        return Journey(None, None, None, (_step(view, "trust", value, ("trust",), "trust"),))
    mapped, effects = view.lanes[dscp].queue, policies.effects(view, dscp)
    queue = next((each.queue for each in effects if each.kind == "queue" and each.certain), None)
    queue = mapped if queue is None else queue
    detours = policies.misclassifying(view, dscp, queue)
    fed = (
        (chip, feed)
        for chip in chips(survey)
        if switch in chip.switches
        for feed, members in chip.feeds.items()
        if port in members and queue in view.lossless
    )
    chip, feed = next(fed, (None, None))
    steps = (
        *_classification(view, dscp, mapped),
        *(Decision("policy", str(effect), "backup") for effect in effects),
        *(Decision("sub-interface", f"`.{name}` {how}", "backup") for name, how in detours.items()),
        *_scheduling(view, queue),
        *_pfc(view, queue, feed),
        *_ecn(view, queue),
        *(_gap(chip, feed, queue) if chip and feed else ()),
    )
    harms = [each for each in effects if each.queue not in view.lossless]
    lossless: bool | None = queue in view.lossless and not any(
        each.certain and each.kind != "unknown" for each in harms
    )
    if not view.knows("pfc") or (lossless and (harms or detours)):
        lossless = None
    shaped = any(unmanaged.shapers(view, queue))
    return Journey(queue, lossless, None if shaped else drr_shares(view.interface.queues).get(queue), steps)


def _step(view: PortView, name: str, value: str, path: KeyPath, feature: Feature) -> Decision:
    if not view.planned:
        return Decision(name, value, "backup")
    if not view.knows(feature):
        return Decision(name, "as it runs", "kept", view.applied.source("keep"))
    roots = [*(("overrides", index) for index in view.applied.overrides), ()]
    if path and any((*root, *path) in view.applied.lines for root in roots):
        return Decision(name, value, "plan", view.applied.source(*path))
    return Decision(name, value, "default")


def _classification(view: PortView, dscp: int, queue: int) -> Iterator[Decision]:
    owner = next((name for name, traffic in view.policy.classes.items() if dscp in traffic.dscp), "")
    how = "DSCP, as on every routed port" if view.interface.routed else "DSCP"
    yield _step(view, "trust", f"{how}, by domain `{view.domain}`", ("trust",), "trust")
    if owner:
        yield Decision("class", f"`{owner}`", "plan", view.applied.source("classes", owner, "dscp"))
    else:
        yield Decision("class", "none declares this DSCP", "default")
    colour = view.lanes[dscp].colour if view.lanes else "green"
    path = ("classes", owner, "priority")
    yield _step(view, "priority", f"{queue} ({PHBS[queue]}, {colour})", path, "trust")
    others = [f"`{name}`" for name in view.classes_in(queue) if name != owner]
    yield _step(view, "queue", f"{queue}{f', shared with {listed(others)}' if others else ''}", path, "trust")


def _scheduling(view: PortView, queue: int) -> Iterator[Decision]:
    queues, names = view.interface.queues, view.classes_in(queue)
    ahead = served_before(queues, queue)
    after = f"after {named('queue', ahead)}" if ahead else "served first"
    if caps := [f"{cap} by `{line}`" for line, cap in unmanaged.shapers(view, queue)]:
        key, value = "weight", f"shaped to at most {listed(caps)}"
    elif share := drr_shares(queues).get(queue):
        key, value = (
            "weight",
            f"DRR weight {queues[queue].weight}: at least {share:.1%} of what is left {after}",
        )
    else:
        key, value = "scheduling", f"strict ({queues[queue].scheduling}), {after}"
    spare = ("other_queues",) if queue not in CONTROL_QUEUES else ()
    yield _step(view, "share", value, ("classes", names[0], key) if names else spare, "scheduling")


def _pfc(view: PortView, queue: int, feed: Feed | None) -> Iterator[Decision]:
    names = view.classes_in(queue)
    value = "on: lossless" if feed else "off: congestion drops packets"
    yield _step(view, "pfc", value, ("classes", names[0], "lossless") if names else (), "pfc")
    if not feed:
        return
    for key in ("xoff", "headroom"):
        size = view.interface.queues[queue].buffer(key, view.model.dialect)
        path = buffers_of(view.policy, names[0], key)[1] if names else ()
        yield _step(view, key, str(size or "the switch's own"), path, "pfc")
    if (cells := pause_points.cells_of(view.model)) and (floor := feed.in_flight):
        typical, worst = (headroom.headroom_bytes(floor, cells.for_capacity, frame) for frame in FRAMES)
        yield Decision(
            "in flight",
            f"{kib(floor)} at {feed.gbps} Gb/s over {feed.length_m:g} m{' (assumed)' * feed.assumed}; "
            f"in {'' if view.model.cell_confirmed else 'inferred '}cells of {cells.for_capacity} B, "
            f"{kib(typical)} typical and {kib(worst)} at worst",
            "computed",
        )
    if reach := feed.reach(queue):
        floor_m, typical_m, worst_m = (f"{m:,} m" if m > 0 else "none" for m in reach.longest_m)
        basis = "" if view.model.cell_confirmed else f", if {reach.size} hold {kib(reach.bytes)}"
        value = f"{typical_m} for typical traffic (floor {floor_m}, worst case {worst_m}){basis}"
        yield Decision("safe cable", value, "computed")


def _ecn(view: PortView, queue: int) -> Iterator[Decision]:
    mode, classes = view.ecn(queue), view.policy.classes
    if view.planned and not view.policy.ecn:
        yield Decision("ecn", "as it runs: the plan has no `ecn`", "kept")
    elif mode == "static":
        paths = (path for name, _, path in markings(view.policy) if classes[name].priority == queue)
        yield _step(
            view, "ecn", f"static, {egress.curve_of(view, queue) or 'no thresholds'}", next(paths, ()), "ecn"
        )
    elif mode:
        yield _step(
            view, "ecn", f"{_ECN_MODES[mode]}: thresholds are chosen at run time", ("ecn", "mode"), "ecn"
        )
    else:
        exempt = (("classes", name, "ecn") for name in view.classes_in(queue) if classes[name].ecn == "none")
        yield _step(
            view, "ecn", "off", next(exempt, ("ecn", "mode") if queue in view.lossless else ()), "ecn"
        )


def _gap(chip: Chip, feed: Feed, queue: int) -> Iterator[Decision]:
    curve, cells = egress.curve_of(feed.view, queue), pause_points.cells_of(chip.model)
    low = pause_points.in_bytes(curve.low, cells.for_need) if curve and cells else None
    if low is None or not feed.gbps or not (found := egress.incasts(chip, feed, queue)):
        return
    senders, held = found.smallest
    time_us = pause_points.reaction_us(held - low, senders, feed.gbps)
    order = f"{time_us:,.0f} us after the first mark" if held > low else "before any mark"
    value = f"at {kib(held)} with {counted(senders, 'sender')}, {order}"
    yield Decision("first pause", value + ("" if found.exact else " (from inferred constants)"), "computed")
