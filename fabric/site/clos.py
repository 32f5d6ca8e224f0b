"""A cabled Clos fabric of any size, as inventory files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from math import ceil
from typing import Any, Literal

from fabric.errors import FabriccError, InputError
from fabric.site.catalogue import MODELS, Model, refusal
from fabric.site.ports import port_ranges
from fabric.site.problems import shown, suggestion
from fabric.site.save import cabling_text, yaml_text

DEFAULT_MODEL = "CE8850-64CQ-EI"
MAX_HOSTS = 500_000
_LANES = 4  # of a port that is split
_SERVER_M, _UPLINK_M, _CORE_M = 3, 30, 50
_WIDER = "use fewer, or a model with more ports; `--pods` with `--cores` adds a third tier"


@dataclass(frozen=True)
class Clos:
    """Each leaf reaches every spine of its pod, over as many parallel cables as 1:1 needs and ports allow."""

    leaves: int  # in each pod
    spines: int  # in each pod
    servers_per_leaf: int
    leaf_model: str = DEFAULT_MODEL  # or several, with commas, which the leaves take in turn
    spine_model: str = DEFAULT_MODEL  # of the cores too
    dual_homed: bool = False  # each pair of leaves shares its servers
    planes: int = 1  # unconnected copies of the whole
    pods: int = 1
    cores: int = 0  # in each plane; the nth spine of every pod reaches the nth share of them
    nic: Literal["connectx", "ascend", "linux"] = "connectx"
    rails: int = 1  # so many leaves share their servers, and the nth NIC of each is on the nth leaf
    servers: int | None = None  # in each pod, if the last leaves are not full


def rail_pod(rails: int, servers: int, spines: int | None = None, **shape: Any) -> Clos:
    """The fewest leaves, and unless given the fewest spines above one, that carry the servers at 1:1."""
    clos = Clos(rails, spines or 1, 0, rails=rails, servers=servers, **shape)
    leaves, spine = _leaf_models(clos), _model(clos.spine_model)
    down = _server_speed(leaves)
    most = min(_most_servers(leaf, down) for leaf in leaves)
    units = ceil(servers / most)
    clos = replace(clos, leaves=rails * units, servers_per_leaf=ceil(servers / units))
    if spines:
        return clos
    up = _uplink_speed(clos)
    room = min(_room(leaf, up, {down: clos.servers_per_leaf}) for leaf in leaves)
    needed = ceil(clos.servers_per_leaf * down / up)
    parallel = _room(spine, up) // (2 if clos.cores else 1) // clos.leaves
    fits = (n for n in range(2, room + 1) if min(parallel, room // n) * n >= needed)
    return replace(clos, spines=next(fits, room))


def clos_files(clos: Clos) -> dict[str, str]:
    """`hosts.yaml`, `groups.yaml` and `cabling.csv`. Host addresses are names under `.example`."""
    _check(clos)
    builder = _Builder(clos)
    for _ in range(clos.planes):
        builder.add_plane()
    hosts = "".join(
        f"{name}: {{hostname: {name.lower()}.fabric.example, groups: [{role}]{builder.data(name, role)}}}\n"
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
    name = name.strip()
    if reason := refusal(name):
        raise FabriccError(reason, "choose another model")
    if name.upper() not in MODELS:
        raise InputError(f"unknown model {shown(name)}", suggestion(name, MODELS, f"try `{DEFAULT_MODEL}`"))
    return MODELS[name.upper()]


def _leaf_models(clos: Clos) -> list[Model]:
    return [_model(name) for name in clos.leaf_model.split(",")]


def _port_counts(model: Model) -> dict[int, int]:
    """By speed; the first is the one for servers."""
    counts: dict[int, int] = {}
    for bank in model.banks:
        if bank.factory and bank.cards == range(1):
            counts.setdefault(bank.types[0], len(bank.numbers))
    return counts


def _server_speed(leaves: Sequence[Model]) -> int:
    speed, *others = {next(iter(_port_counts(leaf))) for leaf in leaves}
    if others:
        raise InputError("the leaf models differ in the speed of their server ports", "choose other models")
    return speed


def _most_servers(leaf: Model, speed: int) -> int:
    """Those that take half of its capacity."""
    counts = _port_counts(leaf)
    if len(counts) == 1:
        return counts[speed] // 2
    return min(counts[speed], max(counts) * counts[max(counts)] // speed)


def _room(model: Model, speed: int, taken: Mapping[int, int] | None = None) -> int:
    """How many cables of this speed fit, on whole ports and on the lanes of faster ones."""
    free = {gbps: count - (taken or {}).get(gbps, 0) for gbps, count in _port_counts(model).items()}
    return free.get(speed, 0) + _LANES * free.get(_LANES * speed, 0)


def _uplink_speed(clos: Clos) -> int:
    """The fastest at which a spine reaches every leaf. Only a pod of rails goes below 100 Gb/s for it."""
    spine = _model(clos.spine_model)
    for speed in (400, 100, 25) if clos.servers else (400, 100):
        if _room(spine, speed) >= clos.leaves and all(_room(leaf, speed) for leaf in _leaf_models(clos)):
            return speed
    return 100


def _server_ports(clos: Clos) -> list[str]:
    numbers = range(2 if clos.dual_homed else clos.rails)
    return [f"npu{number}" if clos.nic == "ascend" else f"eth{number + 2}" for number in numbers]


def _groups(clos: Clos) -> dict[str, Any]:
    server: dict[str, Any] = {"role": "server", "nic": clos.nic}
    if clos.nic != "ascend":
        server["rdma"] = {port: f"mlx5_{index}" for index, port in enumerate(_server_ports(clos))}
    if clos.dual_homed:
        server["bonds"] = {"bond0": _server_ports(clos)}
    models = {"leaf": _leaf_models(clos)[0], "spine": _model(clos.spine_model)}
    if clos.cores:
        models["core"] = models["spine"]
    return {
        role: {"platform": "huawei_vrpv8", "data": {"role": role, "model": model.name}}
        for role, model in models.items()
    } | {"server": {"platform": "linux", "data": server}}


class _Faceplate:
    """Hands out a switch's ports. When those of a speed run out, it splits faster ones."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.split: dict[int, list[str]] = {}  # by the speed of their lanes
        self._whole = {speed: iter(range(1, count + 1)) for speed, count in _port_counts(model).items()}
        self._free: dict[int, Iterator[str]] = {}

    def take(self, speed: int) -> str:
        return next(self._free.setdefault(speed, self._ports(speed)))

    def _ports(self, speed: int) -> Iterator[str]:
        yield from (f"{speed}GE1/0/{number}" for number in self._whole.get(speed, ()))
        for number in self._whole[_LANES * speed]:
            self.split.setdefault(speed, []).append(port := f"{_LANES * speed}GE1/0/{number}")
            yield from (f"{port}:{lane}" for lane in range(1, _LANES + 1))


class _Builder:
    def __init__(self, clos: Clos) -> None:
        self.clos = clos
        self.names: dict[str, list[str]] = {"core": [], "spine": [], "leaf": [], "server": []}
        self.rows: list[tuple[str, str, str, str, int]] = []
        self._switches: dict[str, _Faceplate] = {}
        leaves, spine = _leaf_models(clos), _model(clos.spine_model)
        self._models = {"core": [spine], "spine": [spine], "leaf": leaves}
        self._down, self._up = _server_speed(leaves), _uplink_speed(clos)
        _times(
            clos.servers_per_leaf, min(_port_counts(leaf)[self._down] for leaf in leaves), "a leaf", "servers"
        )
        uplink_room = min(_room(leaf, self._up, {self._down: clos.servers_per_leaf}) for leaf in leaves)
        spine_room = _room(spine, self._up)
        self._share = clos.cores // clos.spines
        self._uplinks = min(
            _times(clos.spines, uplink_room, "a leaf", "spines, beside its servers"),
            _times(clos.leaves, spine_room - self._share, "a spine", "leaves"),
            ceil(clos.servers_per_leaf * self._down / self._up / clos.spines) or 1,
        )
        downlinks = clos.leaves * self._uplinks
        self._core_links = self._share and min(
            _times(self._share, spine_room - downlinks, "a spine", "cores"),
            _times(clos.pods, spine_room, "a core", "pods"),
            ceil(downlinks / self._share),
        )

    def add_plane(self) -> None:
        clos = self.clos
        cores = self._new("core", clos.cores)
        for _ in range(clos.pods):
            spines, leaves = self._new("spine", clos.spines), self._new("leaf", clos.leaves)
            self._add_servers(leaves)
            self._mesh(leaves, spines, self._uplinks, _UPLINK_M)
            for index, spine in enumerate(spines):
                share = cores[index * self._share : (index + 1) * self._share]
                self._mesh([spine], share, self._core_links, _CORE_M)

    def data(self, name: str, role: str) -> str:
        """What sets a switch apart from its group, as the end of its line in `hosts.yaml`."""
        if not (switch := self._switches.get(name)):
            return ""
        data = [f"model: {switch.model.name}"] * (switch.model is not self._models[role][0])
        splits = [
            f"{ports}: {_LANES}x{speed}"
            for speed, split in switch.split.items()
            for ports in port_ranges(split)
        ]
        data += [f"breakout: {{{', '.join(splits)}}}"] * bool(splits)
        return f", data: {{{', '.join(data)}}}" if data else ""

    def _add_servers(self, leaves: Sequence[str]) -> None:
        clos, ports = self.clos, _server_ports(self.clos)
        left = clos.servers or clos.leaves * clos.servers_per_leaf
        for first in range(0, clos.leaves, len(ports)):
            for server in self._new("server", min(clos.servers_per_leaf, left)):
                left -= 1
                for leaf, port in zip(leaves[first : first + len(ports)], ports, strict=True):
                    self.rows.append((leaf, self._switches[leaf].take(self._down), server, port, _SERVER_M))

    def _new(self, role: str, count: int) -> list[str]:
        numbers = range(len(self.names[role]) + 1, len(self.names[role]) + count + 1)
        names = [f"gpu{number:02}" if role == "server" else f"{role.title()}{number}" for number in numbers]
        self.names[role] += names
        self._switches.update(zip(names, map(_Faceplate, cycle(self._models.get(role, ()))), strict=False))
        return names

    def _mesh(self, lower: Sequence[str], upper: Sequence[str], cables: int, metres: int) -> None:
        for below, above, _ in product(lower, upper, range(cables)):
            near, far = self._switches[below].take(self._up), self._switches[above].take(self._up)
            self.rows.append((below, near, above, far, metres))


def _times(peers: int, ports: int, switch: str, what: str) -> int:
    """How many cables to each peer the ports allow."""
    if peers > ports:
        raise InputError(f"{switch} has {max(ports, 0)} ports for {peers} {what}", _WIDER)
    return ports // max(peers, 1)
