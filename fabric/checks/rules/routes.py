"""Whether the routes that traffic takes can deadlock, as cabled and after link failures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fabric.checks import failures
from fabric.checks.cycles import Cycle, find_cycle
from fabric.checks.mesh import Mesh, Pair, peers
from fabric.checks.rules.links import LinkViews
from fabric.checks.rules.survey import FabricView, Result
from fabric.checks.rules.topology import irregular
from fabric.findings import Finding, NotEvaluated, Place
from fabric.site.model import TIERS, Link, Site
from fabric.words import counted

_CODE = "buffer-cycle"
_FEW_FAILURES = 2
_LEAST_EFFORT = 2000
_UNMODELLED = "loops during reconvergence and flooding are not modelled, so keep deadlock detection on"


def rules(survey: FabricView, cabled: Mesh, kinds: Mapping[LinkViews, list[Link]]) -> Iterator[Result]:
    site = survey.site
    tiers = {name: TIERS[switch.role] for name, switch in site.switches.items()}
    shut = {
        link for ends, links in kinds.items() if any(end.interface.shutdown for end in ends) for link in links
    }
    mesh = Mesh.of(site, (link for link in site.fabric_links if link not in shut)) if shut else cabled
    if site.plan.routing == "up-down":
        for part in mesh.parts():
            yield from _reachability(site, part, tiers)
        return
    parts = [part for each in _by_priority(survey, mesh, kinds) for part in each.parts()]
    effort = max(failures.EFFORT // max(len(parts), 1), _LEAST_EFFORT)
    for part in parts:
        yield from _cycles(site, part, tiers, effort)


def _by_priority(survey: FabricView, mesh: Mesh, kinds: Mapping[LinkViews, list[Link]]) -> Iterator[Mesh]:
    """One mesh for each lossless priority that differs. A switch that was not read is taken to have PFC."""
    priorities = {queue for view in survey.views for queue in view.lossless} | set(survey.site.plan.lossless)
    seen = []
    for priority in sorted(priorities):
        lossy_cables: Counter[Pair] = Counter()
        for ends, links in kinds.items():
            if any(end.knows("pfc") and priority not in end.lossless for end in ends):
                for link in links:
                    lossy_cables.update([(link.a.host, link.b.host), (link.b.host, link.a.host)])
        lossy = frozenset(
            (a, b) for (a, b), count in lossy_cables.items() if count >= mesh.cables[a].get(b, 0)
        )
        if (variant := (lossy, dict(_guards(survey, priority)))) not in seen:
            seen.append(variant)
            yield replace(mesh, lossy=lossy, guarded=variant[1])


def _guards(survey: FabricView, priority: int) -> Iterator[tuple[str, frozenset[str]]]:
    """The neighbours that a switch reaches only through an uplink group which moves all of this priority."""
    returning = _moved_into(survey, priority)  # a second bounce would close the loop through such a queue
    for view in survey.views:
        planned = {dscp for traffic in view.applied.policy.classes.values() for dscp in traffic.dscp}
        for group in view.state.uplink_groups.values():
            moved = {dscp for dscp, new, _ in group.adjustments if new != priority and new not in returning}
            covered = set()
            for port, kind in view.ports.items():
                queued = {dscp for dscp, lane in enumerate(kind.lanes or ()) if lane.queue == priority}
                member = port in group.members or kind.interface.trunk in group.members
                acts = member and (view.planned or not view.defeats_prevention(port))
                if acts and queued & moved and queued & planned <= moved:
                    covered.add(port)
            for switch in view.switches:
                ends = peers(survey.site, switch.name)
                exposed = {end.host for port, end in ends.items() if port not in covered}
                yield switch.name, frozenset(end.host for end in ends.values()) - exposed


def _moved_into(survey: FabricView, priority: int) -> set[int]:
    """The queues from which some switch moves a bouncing flow into this one."""
    return {
        kind.lanes[dscp].queue
        for view in survey.views
        for group in view.state.uplink_groups.values()
        for dscp, new, _ in group.adjustments
        for kind in view.ports.values()
        if new == priority and kind.lanes and dscp < len(kind.lanes)
    }


def _cycles(site: Site, part: Mesh, tiers: Mapping[str, int], effort: int) -> Iterator[Result]:
    prevent = "route up-down and say so with `routing: up-down`"
    if cycle := find_cycle(part):
        yield Finding(
            _CODE,
            "error",
            f"as cabled, the fabric can deadlock: buffers wait on each other along {_path(cycle)}",
            f"recable, or {prevent}",
            _ports(site, cycle),
            site.plan_lines.get(("routing",)),
            _hops(site, cycle),
        )
        return
    margin = failures.fewest_failures(part, tiers, effort)
    if margin.failures:
        count = margin.failures.cables
        failed = [
            f"{a}-{b}" + (f" ({n} cables)" if (n := part.cables[a][b]) > 1 else "")
            for a, b in margin.failures.pairs
        ]
        yield Finding(
            _CODE,
            "warning" if count <= _FEW_FAILURES else "info",
            f"the fabric can deadlock after {counted(count, 'link failure')}"
            + (", and after no fewer" if margin.exact else ", and perhaps after fewer"),
            f"{f'add a spine, or {prevent}; ' if count <= _FEW_FAILURES else ''}{_UNMODELLED}",
            _ports(site, margin.cycle),
            site.plan_lines.get(("routing",)),
            (
                f"if {', '.join(failed)} fail, buffers wait along {_path(margin.cycle)}",
                *_hops(site, margin.cycle),
            ),
        )
    if not margin.exact:
        tried = f"more than {counted(margin.safe, 'failure')}" if margin.safe else "failures"
        yield NotEvaluated(_CODE, f"no cycle as cabled, but not every set of {tried} was tried")


def _path(cycle: Cycle) -> str:
    return " > ".join([*(hop.sender for hop in cycle), cycle[0].sender])


def _links(site: Site, cycle: Cycle) -> Iterator[tuple[Place, Place]]:
    for hop in cycle:
        port, end = next(each for each in peers(site, hop.sender).items() if each[1].host == hop.receiver)
        yield Place(hop.sender, port), end


def _ports(site: Site, cycle: Cycle) -> tuple[Place, ...]:
    return tuple(end for ends in _links(site, cycle) for end in ends)


def _hops(site: Site, cycle: Cycle) -> tuple[str, ...]:
    return tuple(
        f"{sender} > {receiver}, with traffic from {hop.flow[0]} to {hop.flow[1]}"
        for hop, (sender, receiver) in zip(cycle, _links(site, cycle), strict=True)
    )


def _reachability(site: Site, part: Mesh, tiers: Mapping[str, int]) -> Iterator[Finding]:
    """Up-down routing has no cycle under any failure; it pays with paths instead."""
    source = site.plan_lines.get(("routing",))
    bits = {name: 1 << index for index, name in enumerate(sorted(part.bearers))}
    reach = {name: bits.get(name, 0) for name in part.cables}
    upwards = sorted(part.cables, key=tiers.__getitem__)
    for switches, direction in (
        (upwards, -1),
        (upwards[::-1], 1),
    ):  # what lies below, then what can be climbed to
        for name in switches:
            for peer in part.cables[name]:
                if (tiers[peer] - tiers[name]) * direction > 0:
                    reach[name] |= reach[peer]
    everyone = sum(bits.values())
    stranded = [
        name
        for name in bits
        if reach[name] != everyone
        and reach[name] | sum(bits.get(peer, 0) for peer in part.cables[name]) != everyone
    ]
    if stranded:
        yield irregular(
            "the plan routes up-down, but these switches have no such path to some others with hosts",
            "give any two leaves a common spine or core, or use `routing: shortest-path`",
            source,
            *map(Place, stranded),
        )
    elif max(map(tiers.__getitem__, part.cables)) == 1 and (cut := failures.bounce_margin(part, tiers)):
        yield Finding(
            "no-redundancy",
            "info",
            f"up-down routing cannot deadlock, but {counted(cut.cables, 'link failure')} can part two leaves "
            "that each still have an uplink",
            where=tuple(dict.fromkeys(Place(leaf) for leaf, _ in cut.pairs)),
            source=source,
        )
