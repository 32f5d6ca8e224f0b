"""The way to move lossless traffic without loss: prepare a second path, move the hosts, retire the first."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from fabric.compiler.change import Change
from fabric.qos.state import DEFAULT_LANES, State
from fabric.site.dialects import DSCPS
from fabric.site.model import Site
from fabric.site.save import yaml_text

_HOSTS = "then run `fabricc nic apply --allow shutdown`, and restart the jobs so that they use DSCP {}"
_IDLE = "once nothing uses DSCP {} (its `loss` label is then harmless)"


class InterimPlan(NamedTuple):
    title: str
    plan_yaml: str


def spare_dscp_route(site: Site, changes: Iterable[Change]) -> list[InterimPlan]:
    """Plans to apply in turn, if the changes move running lossless traffic."""
    for change in changes:
        if "loss" in change.needs:
            for port in change.switch.ports:
                if change.running.interfaces[port].pfc and change.wanted.interfaces[port].pfc:
                    if steps := _route(site, change.running, change.wanted, port):
                        return steps
                    break
    return []


def _route(site: Site, running: State, wanted: State, port: str) -> list[InterimPlan]:
    interface = running.interfaces[port]
    lanes, protected = running.lanes(interface), running.lossless(interface)
    planned = site.plan.classes
    if not lanes:
        return []
    moved = _remapped(running, wanted, port)
    in_place = {dscp for dscp, lane in enumerate(lanes) if lane.queue in protected and dscp not in moved}
    arriving = [
        name
        for name, traffic in planned.items()
        if traffic.lossless and traffic.dscp and in_place.isdisjoint(traffic.dscp)
    ]
    left = sorted({old for old, _ in moved.values()} | (protected.keys() - wanted.priorities.keys()))
    now_lossy = any(traffic.priority in left and not traffic.lossless for traffic in planned.values())
    if not arriving or not left or now_lossy:
        return []
    taken = {dscp for traffic in planned.values() for dscp in traffic.dscp} | moved.keys()
    spares = {}
    for name in arriving:
        if moved.keys() >= set(planned[name].dscp):
            spares[name] = _spare(planned[name].priority, taken)
            taken.add(spares[name])

    final = site.plan.model_dump(exclude_unset=True, mode="json")
    prepared = {
        name: traffic
        | (
            {"dscp": [spares[name]] if name in spares else [d for d in traffic["dscp"] if d not in moved]}
            if "dscp" in traffic
            else {}
        )
        for name, traffic in final["classes"].items()
    }
    for queue in left:
        dscps = [dscp for dscp, (old, _) in moved.items() if old == queue]
        _keep_old_path(
            prepared, queue, dscps, interface.queues[queue].scheduling, interface.queues[queue].weight
        )
    new = _listed(prepared[name]["dscp"][0] for name in arriving)
    old = _listed(moved or (dscp for dscp in in_place if lanes[dscp].queue in left))
    steps = [
        InterimPlan(
            f"add the new path beside the old; {_HOSTS.format(new)}", yaml_text(final | {"classes": prepared})
        )
    ]
    if spares:
        both = {
            name: traffic | {"dscp": [*traffic["dscp"], spares[name]]} if name in spares else traffic
            for name, traffic in final["classes"].items()
        }
        new = _listed(both[name]["dscp"][0] for name in spares)
        title = f"{_IDLE.format(old)}, move it; {_HOSTS.format(new)}"
        steps.append(InterimPlan(title, yaml_text(final | {"classes": both})))
        old = _listed(spares.values())
    return [*steps, InterimPlan(f"{_IDLE.format(old)}, apply your plan", yaml_text(final))]


def _remapped(origin: State, target: State, interface: str) -> dict[int, tuple[int, int]]:
    """The lossless DSCPs that enter another queue afterwards, with the old and the new queue."""
    old = origin.interfaces[interface]
    was, now = origin.lanes(old), target.lanes(target.interfaces[interface])
    protected = origin.lossless(old)
    pairs = enumerate(zip(was or (), now or (), strict=False))
    return {dscp: (a.queue, b.queue) for dscp, (a, b) in pairs if a.queue != b.queue and a.queue in protected}


def _keep_old_path(
    classes: dict[str, Any], queue: int, dscps: list[int], scheduling: str, weight: int
) -> None:
    for traffic in classes.values():
        if traffic["priority"] == queue:
            traffic["dscp"] = [*traffic.get("dscp", ()), *dscps]
            return
    share = {"weight": weight} if scheduling == "drr" else {}
    classes[f"old_queue{queue}"] = {
        "priority": queue,
        "dscp": dscps,
        "scheduling": scheduling,
        **share,
        "lossless": True,
    }


def _spare(queue: int, taken: set[int]) -> int:
    """Best is one that enters the queue by default: dropping it from the plan then changes nothing."""
    return min(
        (dscp for dscp in DSCPS if dscp not in taken),
        key=lambda dscp: DEFAULT_LANES[dscp] != (queue, "green"),
    )


def _listed(dscps: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(dscps)))
