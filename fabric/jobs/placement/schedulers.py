"""The tree and a ring, in the files that schedulers and launchers read."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count

from fabric.errors import InputError
from fabric.findings import Finding, Place
from fabric.jobs.kubernetes import DNS_NAME, LABEL_KEY, LABEL_LIMIT, Manifest, dns_label
from fabric.jobs.placement.network import LAYERS, node_name
from fabric.jobs.placement.tree import SwitchGroup, walk
from fabric.site.hostlist import fold
from fabric.site.model import Site

LABEL_KEYS = tuple(f"network.topology.nvidia.com/{layer}" for layer in LAYERS)

_HOST_NAME = re.compile(r"\w[-\w.]*", re.ASCII)
_RENAME = "give the name that the scheduler uses as `node_name` under the host's `data`"
_HOST_LINES = {"openmpi": "{name} slots={slots}\n", "mpich": "{name}:{slots}\n"}


def node_names(site: Site, servers: Iterable[str]) -> dict[str, str]:
    """What Slurm and MPI call each server."""
    names = {server: node_name(site, server) for server in servers}
    for server, name in names.items():
        if not _HOST_NAME.fullmatch(name):
            raise InputError(f"`{name}` is not a host name", _RENAME, site.servers[server].source)
    return _distinct(site, names)


def kubernetes_names(site: Site, servers: Iterable[str]) -> tuple[dict[str, str], list[Finding]]:
    """What Kubernetes calls each server, and a warning for the names that had to be guessed."""
    names = {server: node_name(site, server).lower() for server in servers}
    guessed = [
        server for server, name in names.items() if not re.fullmatch(DNS_NAME, name) or len(name) > 253
    ]
    for server in guessed:
        if not (label := dns_label(names[server])):
            raise InputError(f"`{names[server]}` is not a node name", _RENAME, site.servers[server].source)
        names[server] = label
    message = "no Kubernetes node can have these names, so their other characters became `-`"
    warnings = [Finding("node-renamed", "warning", message, _RENAME, tuple(map(Place, guessed)))]
    return _distinct(site, names), warnings if guessed else []


def _distinct(site: Site, names: dict[str, str]) -> dict[str, str]:
    owners: dict[str, str] = {}
    for server, name in names.items():
        if owners.setdefault(name, server) != server:
            message = f"`{owners[name]}` and `{server}` would both be the node `{name}`"
            raise InputError(message, _RENAME, site.servers[server].source)
    return names


def _group_names(roots: Sequence[SwitchGroup], clean: Callable[[str], str]) -> dict[SwitchGroup, str]:
    names: dict[SwitchGroup, str] = {}
    taken: set[str] = set()
    for group in walk(roots):
        name = stem = clean(group.name) or group.kind
        suffixes = (f"-{number}" for number in count(2))
        while name in taken:
            suffix = next(suffixes)
            name = clean(stem[: LABEL_LIMIT - len(suffix)]) + suffix
        taken.add(name)
        names[group] = name
    return names


def _slurm_name(name: str) -> str:
    return re.sub(r"[^-\w.]+", "-", name, flags=re.ASCII)[:LABEL_LIMIT].strip("-")


def slurm_topology(roots: Sequence[SwitchGroup], nodes: Mapping[str, str]) -> str:
    names = _group_names(roots, _slurm_name)
    lines = ["# topology.conf, written by `fabricc topology`. It needs TopologyPlugin=topology/tree."]
    for group in sorted(names, key=lambda group: group.tier):
        if len(group.switches) > 1:
            lines.append(f"# {names[group]} stands for {fold(map(_slurm_name, group.switches))}")
        if group.children:
            lines.append(
                f"SwitchName={names[group]} Switches={fold(names[child] for child in group.children)}"
            )
        else:
            lines.append(f"SwitchName={names[group]} Nodes={fold(nodes[server] for server in group.servers)}")
    return "\n".join(lines) + "\n"


def hypernodes(roots: Sequence[SwitchGroup], nodes: Mapping[str, str]) -> Iterator[Manifest]:
    names = _group_names(roots, dns_label)
    for group, name in names.items():
        members = [("Node", nodes[server]) for server in group.servers]
        members += [("HyperNode", names[child]) for child in group.children]
        yield {
            "apiVersion": "topology.volcano.sh/v1alpha1",
            "kind": "HyperNode",
            "metadata": {"name": name},
            "spec": {
                "tier": group.tier,
                "members": [
                    {"type": kind, "selector": {"exactMatch": {"name": member}}} for kind, member in members
                ],
            },
        }


def node_labels(
    roots: Sequence[SwitchGroup], nodes: Mapping[str, str], keys: Sequence[str] = LABEL_KEYS
) -> dict[str, dict[str, str]]:
    """Each node's leaf, spine and core group, under these three keys."""
    valid = all(re.fullmatch(LABEL_KEY, key, re.ASCII) and key.find("/") <= 253 for key in keys)
    if not valid or not len(keys) == len(set(keys)) == len(LAYERS):
        raise InputError(
            "the label keys are not three different Kubernetes keys", f"write {','.join(LABEL_KEYS)}"
        )
    labels: dict[str, dict[str, str]] = {}
    for group, name in _group_names(roots, dns_label).items():
        for server in group.all_servers() if group.tier <= len(LAYERS) else ():
            labels.setdefault(nodes[server], {})[keys[group.tier - 1]] = name
    return labels


def label_commands(labels: Mapping[str, Mapping[str, str]]) -> str:
    return "".join(
        shlex.join(["kubectl", "label", "--overwrite", "node", node, *map("=".join, pairs.items())]) + "\n"
        for node, pairs in labels.items()
    )


def host_file(names: Iterable[str], launcher: str, slots: int) -> str:
    """`launcher` is openmpi, mpich or slurm, which takes one line for each task."""
    line = _HOST_LINES.get(launcher, "{name}\n" * slots)
    return "".join(line.format(name=name, slots=slots) for name in names)
