"""The way to move lossless traffic without loss: prepare a second path, move the hosts, retire the first."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fabric.compiler.change import IMPACTS, Change, Impact
from fabric.compiler.impact import bystanders
from fabric.compiler.planner import plan_change
from fabric.errors import FabriccError
from fabric.qos.setting import PortChange
from fabric.qos.settings import SETTINGS
from fabric.qos.state import DEFAULT_LANES, Lane, Queue, State
from fabric.site.dialects import DSCPS
from fabric.site.model import Site
from fabric.site.plan import Plan
from fabric.vrp.reading import Reading
from fabric.words import named

OLD_PATH = "old_queue"  # starts the name of the class that keeps a queue lossless until it is idle


class Retiring(NamedTuple):
    """The lossless queues that a change takes traffic out of."""

    queues: tuple[int, ...]
    shared: bool  # one of them stays lossless, so its counters cannot tell the old path from the new


class Route(NamedTuple):
    interim: Site  # with the plan that has both paths
    opening: Sequence[Change]  # from what runs to that plan
    closing: Sequence[Change]  # and on to the user's
    spare: bool  # a DSCP changes its queue, so jobs use another one meanwhile

    @property
    def old(self) -> Retiring:
        return retiring((change.running, change.wanted, change.switch.ports) for change in self.closing)

    @property
    def new(self) -> Retiring:
        """What the way back retires."""
        return retiring((change.wanted, change.running, change.switch.ports) for change in self.opening)


class RouteStep(NamedTuple):
    what: str
    who: str
    impact: Impact


def route_of(site: Site, changes: Sequence[Change]) -> Route | None:
    """None if the changes move no lossless traffic. Raises if they do, and there is no way without loss."""
    changes = [each for each in changes if all(own.severity in ("warning", "info") for own in each.findings)]
    for change in (change for change in changes if "loss" in change.needs):
        ports = (port for port in change.switch.ports if change.running.interfaces[port].pfc)
        port = next((port for port in ports if change.wanted.interfaces[port].pfc), None)
        if port and (found := _both_paths(site.plan, change.running, change.wanted, port)):
            interim = replace(site, plan=found[0])
            opening = [plan_change(interim, each.switch, Reading(each.running)) for each in changes]
            closing = [plan_change(site, each.switch, Reading(each.wanted)) for each in opening]
            _require_gentle(opening)
            return Route(interim, opening, closing, found[1])
    return None


def route_steps(site: Site, changes: Sequence[Change]) -> list[RouteStep]:
    """What `apply --migrate` would do; nothing if it has no route."""
    try:
        route = route_of(site, changes)
    except FabriccError:
        return []
    return steps_of(route) if route else []


def steps_of(route: Route) -> list[RouteStep]:
    old = route.old
    idle = f"wait until the counters prove {named('queue', old.queues)} idle"
    if old.shared:
        idle = "wait for your word that the old jobs have ended: both paths share a queue and its counters"
    nics: Impact = "shutdown" if any(map(_moves_pfc, route.closing)) else "hitless"
    opening: Impact = "shutdown" if any(map(_moves_pfc, route.opening)) else "hitless"
    return [
        RouteStep("add the new path beside the old", "switches", _worst(costs(route.opening))),
        RouteStep("mark new connections for the new path, and keep the old one lossless", "NICs", opening),
        RouteStep(idle, "jobs", "hitless"),
        RouteStep("take the old path away", "switches", _worst(costs(route.closing, old.queues))),
        RouteStep("take the old path away", "NICs", nics),
    ]


def retiring(moves: Iterable[tuple[State, State, Iterable[str]]]) -> Retiring:
    queues: set[int] = set()
    shared = False
    for before, after, ports in moves:
        for port in {(before.interfaces[port], after.interfaces[port]): port for port in ports}.values():
            kept = after.lossless(after.interfaces[port]).keys()
            left = {*_remapped(before, after, port).values()}
            left |= before.lossless(before.interfaces[port]).keys() - kept
            queues |= left
            shared |= not left.isdisjoint(kept)
    return Retiring(tuple(sorted(queues)), shared)


def costs(changes: Iterable[Change], idle: Collection[int] = ()) -> frozenset[Impact]:
    """The allowances that the changes need, if nothing is in the `idle` queues."""
    return frozenset(
        need for change in changes for need in change.needs if need != "loss" or any(_losing(change, idle))
    )


def once_idle(change: Change, idle: Collection[int]) -> Change:
    """Without the `loss` that only traffic in those queues would suffer."""
    needs = costs([change], idle)
    return replace(change, stages=tuple(replace(stage, needs=stage.needs & needs) for stage in change.stages))


def _losing(change: Change, idle: Collection[int]) -> Iterator[bool]:
    dialect, before, after = change.switch.dialect, change.running, change.wanted
    yield not idle or bool(bystanders(dialect, before, after, change.switch.ports))
    for port in change.switch.ports:
        old, new = before.interfaces[port], after.interfaces[port]
        for queue in idle:
            old = old.with_queue(queue, **new.queues[queue]._asdict())
        in_use = dict.fromkeys(queue for queue in before.lossless(old) if queue not in idle).keys()
        step = PortChange(dialect, port.slot, in_use, before, old, after, new)
        yield any(setting.loses(step) for setting in SETTINGS)


def _worst(needs: Iterable[Impact]) -> Impact:
    return max(needs, key=IMPACTS.index, default="hitless")


def _moves_pfc(change: Change) -> bool:
    before, after = change.running, change.wanted
    return any(
        before.lossless(before.interfaces[port]).keys() != after.lossless(after.interfaces[port]).keys()
        for port in change.switch.ports
    )


def _require_gentle(opening: Sequence[Change]) -> None:
    """The interim plan is drawn from one port, and overrides or drift may make it wrong for another."""
    for change in opening:
        if queues := retiring([(change.running, change.wanted, change.switch.ports)]).queues:
            raise FabriccError(
                f"on `{change.switch.name}`, adding the new path would move traffic out of "
                f"{named('queue', queues)}, so there is no route without loss",
                "all ports must run the same lossless classes, with no override of a priority or DSCP",
            )


def _both_paths(plan: Plan, running: State, wanted: State, port: str) -> tuple[Plan, bool] | None:
    interface = running.interfaces[port]
    lanes, protected = running.lanes(interface), running.lossless(interface)
    left, shared = retiring([(running, wanted, [port])])
    if not lanes or not left:
        return None
    moved = _remapped(running, wanted, port)
    in_place = {dscp for dscp, lane in enumerate(lanes) if lane.queue in protected and dscp not in moved}
    lossless = {name: traffic for name, traffic in plan.classes.items() if traffic.lossless and traffic.dscp}
    if shared and not any(in_place.isdisjoint(traffic.dscp) for traffic in lossless.values()):
        return None
    for name, traffic in plan.classes.items():
        if traffic.priority in left and not traffic.lossless:
            raise FabriccError(
                f"the old lossless queue {traffic.priority} goes to the lossy class `{name}`, "
                "so there is no route without loss",
                "migrate first, and add that class in a second change",
            )
    taken = {dscp for traffic in plan.classes.values() for dscp in traffic.dscp} | moved.keys()
    values = plan.model_dump(exclude_unset=True, mode="json")
    classes = values["classes"]
    for name, traffic in plan.classes.items():
        classes[name]["dscp"] = [dscp for dscp in traffic.dscp if dscp not in moved]
        if name in lossless and not classes[name]["dscp"]:
            classes[name]["dscp"] = [_spare(traffic.priority, taken)]
            taken.update(classes[name]["dscp"])
    roce_first = sorted(lossless, key=lambda name: plan.purpose_of(name) != "roce")
    stays = [lossless[name].dscp[0] in in_place for name in roce_first]
    roce_stays = not all(stays) and stays[0]
    for queue in left:
        dscps = [dscp for dscp, old in moved.items() if old == queue]
        _keep_old_path(classes, queue, dscps, interface.queues[queue], "other" if roce_stays else None)
    return Plan.model_validate(values), any(dscp in moved for each in lossless.values() for dscp in each.dscp)


def _remapped(origin: State, target: State, interface: str) -> dict[int, int]:
    """The lossless DSCPs that enter another queue afterwards, each with its old queue."""
    old = origin.interfaces[interface]
    was, now = origin.lanes(old), target.lanes(target.interfaces[interface])
    protected = origin.lossless(old)
    pairs = enumerate(zip(was or (), now or (), strict=False))
    return {dscp: a.queue for dscp, (a, b) in pairs if a.queue != b.queue and a.queue in protected}


def _keep_old_path(
    classes: dict[str, Any], queue: int, dscps: list[int], running: Queue, purpose: str | None
) -> None:
    """The purpose `other` tells the NICs that the queue was not RoCE's."""
    for traffic in classes.values():
        if traffic["priority"] == queue:
            traffic["dscp"] += dscps
            return
    share = {"weight": running.weight} if running.scheduling == "drr" else {}
    classes[f"{OLD_PATH}{queue}"] = {
        "priority": queue,
        "dscp": dscps,
        "scheduling": running.scheduling,
        **share,
        "lossless": True,
        "purpose": purpose,
    }


def _spare(queue: int, taken: set[int]) -> int:
    """One that enters the queue by default, so that jobs which use it outlive its place in the plan."""
    for dscp in DSCPS:
        if dscp not in taken and DEFAULT_LANES[dscp] == Lane(queue):
            return dscp
    raise FabriccError(
        f"every DSCP that enters queue {queue} by default is in use, so the jobs have no spare one",
        "give the class another DSCP",
    )
