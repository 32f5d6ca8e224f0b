"""A cabled Clos fabric of any size, as inventory files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import Any, Literal

from fabric.errors import FabriccError, InputError
from fabric.site.catalogue import MODELS, Model, refusal
from fabric.site.problems import shown, suggestion
from fabric.site.save import cabling_text, yaml_text

DEFAULT_MODEL = "CE8850-64CQ-EI"
MAX_HOSTS = 500_000
_SERVER_M, _UPLINK_M, _CORE_M = 3, 30, 50
_WIDER = "use fewer, or a model with more ports; `--pods` with `--cores` adds a third tier"


@dataclass(frozen=True)
class Clos:
    """Each leaf reaches every spine of its pod, over as many parallel cables as 1:1 needs and ports allow."""

    leaves: int  # in each pod
    spines: int  # in each pod
    servers_per_leaf: int
    leaf_model: str = DEFAULT_MODEL
    spine_model: str = DEFAULT_MODEL  # of the cores too
    dual_homed: bool = False  # each pair of leaves shares its servers
    planes: int = 1  # unconnected copies of the whole
    pods: int = 1
    cores: int = 0  # in each plane; the nth spine of every pod reaches the nth share of them
    nic: Literal["connectx", "ascend", "linux"] = "connectx"


def clos_files(clos: Clos) -> dict[str, str]:
    """`hosts.yaml`, `groups.yaml` and `cabling.csv`. Host addresses are names under `.example`."""
    _check(clos)
    builder = _Builder(clos)
    for _ in range(clos.planes):
        builder.add_plane()
    hosts = "".join(
        f"{name}: {{hostname: {name.lower()}.fabric.example, groups: [{role}]}}\n"
        for role, names in builder.names.items()
        for name in names
    )
    return {
        "hosts.yaml": hosts,
        "groups.yaml": yaml_text(_groups(clos)),
        "cabling.csv": cabling_text(builder.rows),
    }


def _check(clos: Clos) -> None:
    if (
        min(clos.leaves, clos.spines, clos.planes, clos.pods) < 1
        or min(clos.servers_per_leaf, clos.cores) < 0
    ):
        raise InputError("a Clos needs a leaf, a spine, a pod and a plane", "give numbers of 1 or more")
    if clos.dual_homed and clos.leaves % 2:
        raise InputError("dual-homed servers need pairs of leaves", "give an even number of leaves")
    if clos.cores % clos.spines or (clos.pods > 1 and not clos.cores):
        raise InputError(
            "each spine of a pod needs as many cores", f"give `--cores` a multiple of {clos.spines}"
        )
    pod = clos.leaves * (1 + clos.servers_per_leaf) + clos.spines
    if clos.planes * (clos.pods * pod + clos.cores) > MAX_HOSTS:
        raise InputError(f"that is more than the limit of {MAX_HOSTS:,} hosts", "give smaller numbers")


def _model(name: str) -> Model:
    if reason := refusal(name):
        raise FabriccError(reason, "choose another model")
    if name.upper() not in MODELS:
        raise InputError(f"unknown model {shown(name)}", suggestion(name, MODELS, f"try `{DEFAULT_MODEL}`"))
    return MODELS[name.upper()]


def _port_counts(model: Model) -> dict[int, int]:
    """By speed; the first is the one for servers."""
    counts: dict[int, int] = {}
    for bank in model.banks:
        if bank.factory:
            counts.setdefault(bank.types[0], len(bank.numbers))
    return counts


def _server_ports(clos: Clos) -> list[str]:
    ports = ["npu0", "npu1"] if clos.nic == "ascend" else ["eth2", "eth3"]
    return ports[: 1 + clos.dual_homed]


def _groups(clos: Clos) -> dict[str, Any]:
    server: dict[str, Any] = {"role": "server", "nic": clos.nic}
    if clos.nic != "ascend":
        server["rdma"] = {port: f"mlx5_{index}" for index, port in enumerate(_server_ports(clos))}
    if clos.dual_homed:
        server["bonds"] = {"bond0": _server_ports(clos)}
    models = {"leaf": clos.leaf_model, "spine": clos.spine_model}
    if clos.cores:
        models["core"] = clos.spine_model
    return {
        role: {"platform": "huawei_vrpv8", "data": {"role": role, "model": model.upper()}}
        for role, model in models.items()
    } | {"server": {"platform": "linux", "data": server}}


class _Builder:
    def __init__(self, clos: Clos) -> None:
        self.clos = clos
        self.names: dict[str, list[str]] = {"core": [], "spine": [], "leaf": [], "server": []}
        self.rows: list[tuple[str, str, str, str, int]] = []
        self._used: dict[tuple[str, int], int] = {}
        leaf, spine = _port_counts(_model(clos.leaf_model)), _port_counts(_model(clos.spine_model))
        if not (shared := leaf.keys() & spine.keys()):
            raise InputError("the leaf and spine models have no port speed in common", "choose other models")
        self._down = next(iter(leaf))
        self._up = max(shared, key=lambda speed: (spine[speed] * speed, speed))
        _times(clos.servers_per_leaf, leaf[self._down], "a leaf", "servers")
        uplink_room = leaf[self._up] - clos.servers_per_leaf * (self._up == self._down)
        self._share = clos.cores // clos.spines
        leaf_room = spine[self._up] - self._share
        self._uplinks = min(
            _times(clos.spines, uplink_room, "a leaf", "spines, beside its servers"),
            _times(clos.leaves, leaf_room, "a spine", "leaves"),
            ceil(clos.servers_per_leaf * self._down / self._up / clos.spines) or 1,
        )
        downlinks = clos.leaves * self._uplinks
        self._core_links = self._share and min(
            _times(self._share, spine[self._up] - downlinks, "a spine", "cores"),
            _times(clos.pods, spine[self._up], "a core", "pods"),
            ceil(downlinks / self._share),
        )

    def add_plane(self) -> None:
        clos = self.clos
        cores = self._new("core", clos.cores)
        for _ in range(clos.pods):
            spines, leaves = self._new("spine", clos.spines), self._new("leaf", clos.leaves)
            ports = _server_ports(clos)
            for first in range(0, clos.leaves, len(ports)):
                for server in self._new("server", clos.servers_per_leaf):
                    for leaf, port in zip(leaves[first : first + len(ports)], ports, strict=True):
                        self.rows.append((leaf, self._port(leaf, self._down), server, port, _SERVER_M))
            self._mesh(leaves, spines, self._uplinks, _UPLINK_M)
            for index, spine in enumerate(spines):
                share = cores[index * self._share : (index + 1) * self._share]
                self._mesh([spine], share, self._core_links, _CORE_M)

    def _new(self, role: str, count: int) -> list[str]:
        numbers = range(len(self.names[role]) + 1, len(self.names[role]) + count + 1)
        names = [f"gpu{number:02}" if role == "server" else f"{role.title()}{number}" for number in numbers]
        self.names[role] += names
        return names

    def _mesh(self, lower: Sequence[str], upper: Sequence[str], cables: int, metres: int) -> None:
        for below, above, _ in product(lower, upper, range(cables)):
            self.rows.append((below, self._port(below, self._up), above, self._port(above, self._up), metres))

    def _port(self, switch: str, speed: int) -> str:
        number = self._used[switch, speed] = self._used.get((switch, speed), 0) + 1
        return f"{speed}GE1/0/{number}"


def _times(peers: int, ports: int, switch: str, what: str) -> int:
    """How many cables to each peer the ports allow."""
    if peers > ports:
        raise InputError(f"{switch} has {max(ports, 0)} ports for {peers} {what}", _WIDER)
    return ports // max(peers, 1)
