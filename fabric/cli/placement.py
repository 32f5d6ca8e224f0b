"""`fabricc ncd`, `fabricc topology` and `fabricc place`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from fabric import api
from fabric.cli.options import INVENTORY, FailOn, Format, Inventory, Limit, Output, TextOrJson
from fabric.cli.output import emit, emit_json, show_findings
from fabric.errors import InputError
from fabric.findings import Finding, Place, Verdict

if TYPE_CHECKING:
    from fabric.jobs.placement.network import Network
    from fabric.jobs.placement.tree import SwitchGroup

MATRIX_LIMIT = 2048


TopologyFormat = Literal["text", "json", "slurm", "volcano", "labels", "svg", "html"]
PlaceFormat = Literal["text", "json", "openmpi", "mpich", "slurm", "hostlist"]
# Beside the endings that all commands know.
_ENDINGS: dict[str, TopologyFormat] = {".conf": "slurm", ".yaml": "volcano", ".yml": "volcano"}

Among = Annotated[
    str | None, Option("--among", metavar="HOSTS", help="The free servers, such as gpu[01-16].")
]
Exclude = Annotated[str | None, Option("--exclude", metavar="HOSTS", help="Servers that are not free.")]
Nic = Annotated[str | None, Option("--nic", metavar="NAME", help="Only this NIC of each server: one rail.")]


def ncd(
    ends: Annotated[
        list[str] | None, Argument(metavar="[A B ...]", help="Servers, as `host`, or NICs, as `host:port`.")
    ] = None,
    inventory: Inventory = INVENTORY,
    limit: Limit = None,
    nic: Nic = None,
    format: TextOrJson = "text",
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Show how far apart servers or NICs are.

    1 is the same leaf, 2 a spine, 3 a core, and 10 between cores.
    Two names give a number; none, or more, give a matrix.

    Example: fabricc ncd gpu01 gpu04:eth2
    """
    from fabric.jobs.placement.rails import uneven_rails
    from fabric.site.hostlist import expand

    network = _network(inventory)
    places = [network.end(name) for text in ends or () for name in expand(text)]
    if nic:
        places = [network.end(f"{end.host}:{end.port or nic}") for end in places]
    if len(places) == 1:
        raise InputError("a distance needs two ends", "name two servers or NICs, or none for a matrix")
    if len(places) == 2:
        distance = network.ncd(*places)
        result = {"ncd": distance} if format == "json" else str(distance)
        _answer(result, uneven_rails(network, *places), output, fail_on)
    else:
        servers = (Place(server, nic) for server in _selected(network, limit))
        places = places or [end for end in servers if network.switches(end)]
        _answer(*_matrix(network, places, nic, format), output, fail_on)


def _matrix(
    network: "Network", ends: Sequence[Place], nic: str | None, format: Format
) -> tuple[str | dict[str, Any], Iterable[Finding]]:
    from fabric.jobs.placement.rails import stray_rails
    from fabric.jobs.placement.views import matrix_rows
    from fabric.report.columns import columns

    if len(ends) > MATRIX_LIMIT:
        message = f"a matrix of {len(ends)} ends is past the limit of {MATRIX_LIMIT}"
        raise InputError(message, "select servers with `--limit`, or use `fabricc topology`")
    strays = stray_rails(network, {end.host for end in ends}, nic)
    names, matrix = [":".join(filter(None, end)) for end in ends], network.matrix(ends)
    if format == "json":
        return {"ends": names, "matrix": matrix}, strays
    return columns(("", *names), matrix_rows(names, matrix)), strays


def topology(
    inventory: Inventory = INVENTORY,
    limit: Limit = None,
    nic: Nic = None,
    format: Annotated[
        TopologyFormat | None, Option("--format", help="By default text, or what the ending of -o says.")
    ] = None,
    label_keys: Annotated[
        str | None, Option(metavar="LEAF,SPINE,CORE", help="The keys of `--format labels`.")
    ] = None,
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Show the fabric as a tree, or export it for Slurm or Kubernetes.

    Example: fabricc topology --format slurm -o topology.conf
    """
    from fabric.jobs.placement import schedulers, views
    from fabric.jobs.placement.chart import chart
    from fabric.jobs.placement.rails import gaps, stray_rails
    from fabric.jobs.placement.tree import build_tree

    format = format or _ENDINGS.get(output.suffix.lower() if output else "", "text")
    network = _network(inventory)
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
    _answer(result, findings, output, fail_on)


def _for_kubernetes(
    roots: list["SwitchGroup"], nodes: dict[str, str], format: TopologyFormat, keys: str | None
) -> str:
    from fabric.jobs.kubernetes import to_yaml
    from fabric.jobs.placement.schedulers import LABEL_KEYS, hypernodes, label_commands, node_labels

    if format == "volcano":
        return to_yaml(hypernodes(roots, nodes))
    return label_commands(node_labels(roots, nodes, keys.replace(" ", "").split(",") if keys else LABEL_KEYS))


def place(
    nodes: Annotated[int | None, Option("--nodes", metavar="N", help="How many servers to choose.")] = None,
    order: Annotated[
        str | None, Option("--order", metavar="HOSTS", help="Score this ring instead of choosing one.")
    ] = None,
    among: Among = None,
    exclude: Exclude = None,
    inventory: Inventory = INVENTORY,
    limit: Limit = None,
    nic: Nic = None,
    format: Annotated[PlaceFormat, Option("--format", help="A report, or a host file.")] = "text",
    slots: Annotated[int, Option(min=1, max=4096, metavar="N", help="Processes a node, in a host file.")] = 8,
    output: Output = None,
    fail_on: FailOn = None,
) -> None:
    """Choose the closest free servers, in ring order.

    Example: fabricc place --nodes 4 --exclude 'gpu[01-02]' --format openmpi -o hostfile
    """
    from fabric.jobs.placement import choose, schedulers, views
    from fabric.site import hostlist

    if (nodes is None) == (order is None) or (order is not None and (among or exclude or limit)):
        raise InputError(
            "`place` either chooses servers or scores an order", "pass `--nodes N`, or `--order` alone"
        )
    network, best = _network(inventory), None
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
    _answer(result, ring.findings, output, fail_on)


def _network(inventory: Path) -> "Network":
    from fabric.jobs.placement.network import Network

    return Network(api.load(inventory))


def _selected(network: "Network", limit: str | None) -> list[str]:
    servers = [server.name for server in network.site.select_servers(limit) if server.name in network.ports]
    if not servers:
        raise InputError(f"no server of `--limit {limit}` is cabled to a switch", "add cables to cabling.csv")
    return servers


def _answer(
    result: str | dict[str, Any], findings: Iterable[Finding], output: Path | None, fail_on: FailOn
) -> None:
    """Warnings go inside a JSON document, and beside any other result."""
    from fabric.report import json_report

    verdict = Verdict.of(findings)
    if isinstance(result, dict):
        emit_json(result | {"findings": [json_report.finding(each) for each in verdict.findings]}, output)
    else:
        emit(result, output)
        if verdict.findings:
            show_findings(verdict)
    raise Exit(verdict.exit_code_on(fail_on or ()))
