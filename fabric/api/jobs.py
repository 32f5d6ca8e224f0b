"""Where a job should run, and its manifest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from fabric.api.answer import Answer
from fabric.api.arguments import (
    Folder,
    pattern_of,
    require_choice,
    require_within,
    site_of,
)
from fabric.errors import InputError
from fabric.findings import Place, Verdict

if TYPE_CHECKING:
    from fabric.jobs.placement.network import Network
    from fabric.jobs.placement.tree import SwitchGroup
    from fabric.site.model import Limit, Site

MATRIX_LIMIT = 2048


TopologyFormat = Literal["text", "json", "slurm", "volcano", "labels", "svg", "html"]
PlaceFormat = Literal["text", "json", "openmpi", "mpich", "slurm", "hostlist"]
Kind = Literal["vcjob", "deployment"]
HardwareChoice = Literal["a800", "a800-half", "a300t"]
FrameworkChoice = Literal["tensorflow", "pytorch", "mindspore"]
Arch = Literal["arm", "x86"]


class Export(NamedTuple):
    content: str | dict[str, Any]  # the values for `json`, else the text
    verdict: Verdict


def ncd(
    site: Site,
    ends: str | Sequence[str] = (),
    *,
    limit: Limit = None,
    nic: str | None = None,
    format: str = "json",
) -> Export:
    """Two ends, each `host` or `host:port`, give a distance; none, or more, give a matrix."""
    from fabric.jobs.placement.rails import uneven_rails
    from fabric.site.hostlist import expand

    require_choice("format", format, ("text", "json"))
    network = _network(site)
    places = [
        network.end(name) for text in ([ends] if isinstance(ends, str) else ends) for name in expand(text)
    ]
    if nic:
        places = [network.end(f"{end.host}:{end.port or nic}") for end in places]
    if len(places) == 1:
        raise InputError("a distance needs two ends", "name two servers or NICs, or none for a matrix")
    if len(places) == 2:
        distance = network.ncd(*places)
        result = {"ncd": distance} if format == "json" else str(distance)
        return Export(result, Verdict.of(uneven_rails(network, *places)))
    servers = (Place(server, nic) for server in _selected(network, limit))
    return _matrix(network, places or [end for end in servers if network.switches(end)], nic, format)


def _matrix(network: Network, ends: Sequence[Place], nic: str | None, format: str) -> Export:
    from fabric.jobs.placement.rails import stray_rails
    from fabric.jobs.placement.views import matrix_rows
    from fabric.report.columns import columns

    if len(ends) > MATRIX_LIMIT:
        message = f"a matrix of {len(ends)} ends is past the limit of {MATRIX_LIMIT}"
        raise InputError(message, "select servers with `--limit`, or use `fabricc topology`")
    strays = Verdict.of(stray_rails(network, {end.host for end in ends}, nic))
    names, matrix = [":".join(filter(None, end)) for end in ends], network.matrix(ends)
    if format == "json":
        return Export({"ends": names, "matrix": matrix}, strays)
    return Export(columns(("", *names), matrix_rows(names, matrix)), strays)


def topology(
    site: Site,
    *,
    limit: Limit = None,
    nic: str | None = None,
    format: TopologyFormat = "json",
    label_keys: str | None = None,
) -> Export:
    from fabric.jobs.placement import schedulers, views
    from fabric.jobs.placement.chart import chart
    from fabric.jobs.placement.rails import gaps, stray_rails
    from fabric.jobs.placement.tree import build_tree

    require_choice("format", format, get_args(TopologyFormat))
    network = _network(site)
    roots = build_tree(network, nic, _selected(network, limit))
    servers = [server for root in roots for server in root.all_servers()]
    findings = [*stray_rails(network, servers, nic), *gaps(network, roots)]
    result: str | dict[str, Any]
    if format == "text":
        result = "\n".join(line for root in roots for line in views.tree_lines(root))
    elif format == "json":
        result = {"roots": [views.tree_document(root) for root in roots]}
    elif format == "slurm":
        result = schedulers.slurm_topology(roots, schedulers.node_names(network.site, servers))
    elif format in ("svg", "html"):
        result = chart(roots, Verdict.of(findings).findings, nic, html=format == "html")
    else:
        nodes, renamed = schedulers.kubernetes_names(network.site, servers)
        result, findings = _for_kubernetes(roots, nodes, format, label_keys), findings + renamed
    return Export(result, Verdict.of(findings))


def _for_kubernetes(
    roots: list[SwitchGroup], nodes: dict[str, str], format: TopologyFormat, keys: str | None
) -> str:
    from fabric.jobs.kubernetes import to_yaml
    from fabric.jobs.placement.schedulers import LABEL_KEYS, hypernodes, label_commands, node_labels

    if format == "volcano":
        return to_yaml(hypernodes(roots, nodes))
    return label_commands(node_labels(roots, nodes, keys.replace(" ", "").split(",") if keys else LABEL_KEYS))


def place(
    site: Site | Folder,
    nodes: int | None = None,
    *,
    order: Limit = None,
    among: Limit = None,
    exclude: Limit = None,
    limit: Limit = None,
    nic: str | None = None,
    format: PlaceFormat = "json",
    slots: int = 8,
) -> Export:
    """Choose so many `nodes` in ring order, or score an `order`."""
    from fabric.jobs.placement import choose, schedulers, views
    from fabric.site import hostlist

    require_choice("format", format, get_args(PlaceFormat))
    require_within("slots", slots, 1, 4096)
    order, among, exclude, limit = map(pattern_of, (order, among, exclude, limit))
    if (nodes is None) == (order is None) or (order is not None and (among or exclude or limit)):
        raise InputError(
            "`place` either chooses servers or scores an order", "pass `--nodes N`, or `--order` alone"
        )
    network, best = _network(site), None
    if nodes is None:
        ring = choose.score(network, hostlist.expand(order or ""), nic)
        best = choose.best_order(network, ring, nic)
    else:
        ring = choose.place(network, nodes, choose.free_servers(network, among, exclude, limit), nic)
    result: str | dict[str, Any]
    if format == "text":
        result = views.ring_text(ring, best)
    elif format == "json":
        result = views.ring_document(ring) | ({"best": views.ring_document(best)} if best else {})
    else:
        names = schedulers.node_names(network.site, ring.nodes).values()
        listed = format == "hostlist"
        result = hostlist.fold(names) if listed else schedulers.host_file(names, format, slots)
    return Export(result, Verdict.of(ring.findings))


def job(
    site: Site | Folder | None = None,
    *,
    place: bool = False,
    among: Limit = None,
    exclude: Limit = None,
    limit: Limit = None,
    arguments: Sequence[str] = (),
    **fields: Any,
) -> Answer:
    """`fields` are the other options. The document lists the `manifests`; the text is their YAML."""
    from fabric.jobs.kubernetes import to_yaml
    from fabric.jobs.manifests.manifest import manifests
    from fabric.jobs.manifests.request import JobRequest

    choices = {"kind": Kind, "hardware": HardwareChoice, "framework": FrameworkChoice, "arch": Arch}
    for name, choice in choices.items():
        require_choice(name, fields.get(name), get_args(choice))
    request, verdict = JobRequest(arguments=tuple(arguments), **fields), Verdict()
    place = place or among is not None or exclude is not None
    if site is not None:
        from fabric.jobs.manifests.on_site import placed_manifests, site_manifests

        if place:
            hosts = map(pattern_of, (among, exclude, limit))
            documents, findings = placed_manifests(site_of(site), request, *hosts)
            verdict = Verdict.of(findings)
        else:
            documents = site_manifests(site_of(site), request, pattern_of(limit))
    elif place or limit:
        raise InputError("only a site has servers to choose from", "pass the site")
    else:
        documents = manifests(request)
    return Answer({"manifests": documents}, to_yaml(documents), verdict)


def _network(site: Site | Folder) -> Network:
    from fabric.jobs.placement.network import Network

    return Network(site_of(site))


def _selected(network: Network, limit: Limit) -> list[str]:
    servers = [server.name for server in network.site.select_servers(limit) if server.name in network.ports]
    if not servers:
        raise InputError(f"no server of `--limit {limit}` is cabled to a switch", "add cables to cabling.csv")
    return servers
