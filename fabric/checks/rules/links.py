"""Whether the two ends of each cable agree."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from fabric.checks.mesh import far_end
from fabric.checks.rules.survey import FabricView, PortView, Result
from fabric.findings import Finding, NotEvaluated, Place
from fabric.grouping import by_key
from fabric.qos.limits import Problem
from fabric.site.model import Link, Site
from fabric.site.spellings import Many
from fabric.words import listed, named

_HOST = "host-qos-mismatch"


class HostQos(BaseModel):
    """`qos` under a server's `data`: what its NICs are set to."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tos: int | None = None
    priority: int | None = None
    pfc: Many[int] | None = None
    cnp_dscp: int | None = None


class LinkViews(NamedTuple):
    a: PortView
    b: PortView


def link_kinds(survey: FabricView) -> dict[LinkViews, list[Link]]:
    """The links between judged switches, by what is in force at their ends."""
    ports: dict[str, Mapping[Any, PortView]] = {name: view.ports for name, view in survey.by_host.items()}
    kinds = by_key(
        ((ports[a.host].get(a.port), ports[b.host].get(b.port)), link)
        for link in survey.site.fabric_links
        if (a := link.a).host in ports and (b := link.b).host in ports
    )
    return {LinkViews(here, there): links for (here, there), links in kinds.items() if here and there}


def mismatches(kinds: dict[LinkViews, list[Link]]) -> Iterator[Result]:
    for ends, links in kinds.items():
        # The end with the later override is the one that departs from the plan.
        odd = max(ends, key=lambda view: view.applied.overrides[::-1])
        for problem in _differences(ends, odd):
            yield problem.finding(odd.applied, (end for link in links for end in (link.a, link.b)))


def _differences(ends: LinkViews, odd: PortView) -> Iterator[Problem]:
    a, b = ends
    if not (a.knows("pfc") and b.knows("pfc")):
        return
    moved = _moved_dscps(a, b)
    if a.lossless != b.lossless:
        sides = (
            f"on {named('priority', each)}" if each else "off" for each in sorted((a.lossless, b.lossless))
        )
        message = "PFC is {} at one end of the link and {} at the other".format(*sides)
        paths = [
            ("classes", name, "lossless" if traffic.priority == other.priority else "priority")
            for name, traffic in a.policy.classes.items()
            if (other := b.policy.classes.get(name, traffic)).lossless != traffic.lossless
            or (traffic.lossless and other.priority != traffic.priority)
        ]
    elif moved:
        message = f"the ends of the link put lossless {named('DSCP', moved)} in different queues"
        paths = [("classes", name, "dscp") for name, each in odd.policy.classes.items() if each.lossless]
    else:
        return
    yield Problem(
        odd.path(*next(iter(paths), ("classes",))),
        message,
        "a pause would stop the wrong queue, or none: give both ends the same classes",
        "link-qos-mismatch",
        evidence=tuple(f"DSCP {dscp}: queues {listed(queues)}" for dscp, queues in moved.items()),
    )


def _moved_dscps(a: PortView, b: PortView) -> dict[int, list[int]]:
    """The two queues of each DSCP that is lossless at one end, and elsewhere at the other."""
    if not (a.lanes and b.lanes and a.knows("trust") and b.knows("trust")):
        return {}
    return {
        dscp: sorted((here.queue, there.queue))
        for dscp, (here, there) in enumerate(zip(a.lanes, b.lanes, strict=True))
        if here.queue != there.queue and (here.queue in a.lossless or there.queue in b.lossless)
    }


def lossy_by_override(survey: FabricView) -> Iterator[Result]:
    """A class that is lossless in the plan, and that an override makes lossy on part of its path."""
    site = survey.site
    promised = [name for name, traffic in site.plan.classes.items() if traffic.lossless]
    for view in survey.views:
        for kind, ports in view.kinds.items():
            classes = kind.policy.classes
            for name in (name for name in promised if name in classes and not classes[name].lossless):
                for place in (Place(switch.name, port) for switch in view.switches for port in ports):
                    path = _on_the_path(site, place)
                    yield Problem(
                        ("classes", name, "lossless"),
                        f"an override makes lossless class `{name}` lossy {path or 'on these ports'}",
                        "remove the override; if none of that traffic passes here, waive this code",
                        "roce-not-lossless",
                        "error" if path else "warning",
                    ).finding(kind.applied, [place])


def _on_the_path(site: Site, place: Place) -> str | None:
    """Why RoCE must pass a port, where the cabling tells."""
    host, port = far_end(site, place) or Place("")
    if host in site.switches:
        return "between switches"
    server = site.servers.get(host)
    return "towards an RDMA port" if server and (port in server.rdma or server.nic == "ascend") else None


def hosts(survey: FabricView) -> Iterator[Result]:
    site = survey.site
    kinds: dict[tuple[HostQos, PortView], list[Place]] = {}
    for server in site.servers.values():
        if "qos" not in server.data:
            continue
        try:
            qos = HostQos.model_validate(server.data["qos"])
        except ValidationError:  # the key may belong to another tool
            yield Finding(
                "input-ignored",
                "warning",
                "`qos` under a server's `data` is not understood, so it is not compared with the plan",
                "write any of these keys: `qos: {tos: 98, priority: 4, pfc: [4], cnp_dscp: 25}`",
                (Place(server.name),),
            )
            continue
        if not site.cables[server.name]:
            yield NotEvaluated(_HOST, "the server is not in the cabling", (Place(server.name),))
        for nic, link in site.cables[server.name].items():
            peer = link.other(server.name)
            if kind := survey.at(peer):
                kinds.setdefault((qos, kind), []).extend((Place(server.name, nic), peer))
    if site.servers and not any("qos" in server.data for server in site.servers.values()):
        yield NotEvaluated(_HOST, "no server declares `qos`; `fabricc nic verify` reads the NICs")
    for (qos, kind), places in kinds.items():
        for message in _host_differences(qos, kind):
            source = site.servers[places[0].host].source
            help = "`fabricc nic env` and `fabricc nic compile` give the values that the plan needs"
            yield Problem((), message, help, _HOST).at(source, places)


def _host_differences(qos: HostQos, view: PortView) -> Iterator[str]:
    classes = view.policy.classes
    data = view.with_purpose("roce") or [name for name, traffic in classes.items() if traffic.lossless]
    dscps = {dscp for name in data for dscp in classes[name].dscp}
    if qos.tos is not None and dscps and qos.tos // 4 not in dscps:
        yield f"the server sends ToS {qos.tos} (DSCP {qos.tos // 4}), but RoCE is {named('DSCP', dscps)}"
    queues = {queue for name in data for queue in view.queues_of(name)}
    if qos.priority is not None and queues and qos.priority not in queues:
        yield f"the server sends at priority {qos.priority}, but RoCE is in {named('queue', queues)}"
    if qos.pfc is not None and view.knows("pfc") and set(qos.pfc) != set(view.lossless):
        yield f"the server has PFC on {listed(sorted(qos.pfc))}, its switch port on {listed(view.lossless)}"
    notifications = {dscp for name in view.with_purpose("cnp") for dscp in classes[name].dscp}
    if qos.cnp_dscp is not None and notifications and qos.cnp_dscp not in notifications:
        yield f"the server sends CNP as DSCP {qos.cnp_dscp}, but the plan has {named('DSCP', notifications)}"
