"""Which switches a folder of backups holds, of what model, and which of their ports are lossless."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fabric.errors import InputError, UnknownError
from fabric.findings import Finding, Place
from fabric.grouping import by_key
from fabric.qos.state import DEFAULT, Interface, State
from fabric.site.breakout import can_split, written
from fabric.site.catalogue import MODELS, refusal
from fabric.site.dialects import DIALECTS, V200, Dialect
from fabric.site.model import Link
from fabric.site.patterns import any_match, entries
from fabric.site.ports import Port, port_ranges, sort_ports
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import Snapshot, reading_of


@dataclass(frozen=True, eq=False)
class Found:
    name: str
    reading: Reading
    model: str
    dialect: Dialect
    ports: tuple[Port, ...]
    group: str | None
    role: str | None = None
    address: str | None = None  # of the management port
    cables: tuple[Link, ...] = ()

    @property
    def state(self) -> State:
        return self.reading.state


@dataclass
class Backups:
    switches: list[Found] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # about the switches that are left out


def survey(snapshots: Mapping[str, Snapshot], models: Sequence[str], dialect: str | None) -> Backups:
    """`models` (`MODEL` or `HOSTS=MODEL`) are for backups that do not tell; `dialect` for unknown ones."""
    result = Backups()
    readings: dict[str, tuple[Reading, str | None]] = {}
    for name, snapshot in snapshots.items():
        try:
            reading = reading_of(snapshot)
        except UnknownError as error:
            result.findings += error.findings
            continue
        model = reading.model or _given(models, name)
        if reason := refusal(model, reading.release):
            result.findings.append(
                Finding("value-unsupported", "error", reason, "it is left out", (Place(name),))
            )
        elif not _pfc_ports(reading.state):
            help = "it is left out; to make it lossless, add it to hosts.yaml with its `ports`"
            result.findings.append(
                Finding("outlier", "warning", "the switch has no PFC port", help, (Place(name),))
            )
        else:
            readings[name] = reading, model and model.upper()
    if problems := list(_unidentified(readings, dialect)):
        raise InputError.of(problems)
    usual = Counter(_pfc_group(reading.state) for reading, _ in readings.values()).most_common(1)
    states = {name: reading.state for name, (reading, _) in readings.items()}
    groups = {name: state.port_group(usual[0][0] or "") for name, state in states.items()}
    managed = _managed(states, groups)
    for name, (reading, model) in readings.items():
        own_dialect = _dialect(model, reading, dialect)
        assert model and own_dialect
        names = f"{name} {reading.state.sysname}".lower()
        role = next((role for role in ("spine", "core", "leaf") if role in names), None)
        result.switches.append(Found(name, reading, model, own_dialect, managed[name], groups[name], role))
    return result


def hosts_of(switches: Sequence[Found]) -> dict[str, Any]:
    """The switches, and the servers on their cables. A name stands for an address that is not known."""
    hosts = {
        found.name: {
            "hostname": found.address or found.name,
            "platform": "huawei_vrpv8",
            "data": _data(found),
        }
        for found in switches
    }
    servers = sorted({link.b.host for found in switches for link in found.cables} - hosts.keys())
    return hosts | {name: {"platform": "linux", "data": {"role": "server"}} for name in servers}


def models_of(switches: Sequence[Found]) -> dict[str, Any]:
    """The models that the catalogue lacks, or whose ports it does not know, as the backups show them."""
    ports: dict[tuple[str, str], set[Port]] = {}
    for found in switches:
        seen = ports.setdefault((found.model, found.dialect.name), set())
        seen.update(name.parent for name in found.state.interfaces if isinstance(name, Port))
    return {
        model: {"dialect": dialect, "ports": port_ranges(seen)}
        for (model, dialect), seen in ports.items()
        if model not in MODELS
        or not all(
            MODELS[model].has_port(port) for found in switches if found.model == model for port in found.ports
        )
    }


def _given(models: Sequence[str], host: str) -> str | None:
    choices = [entry.rpartition("=") for entry in models]
    matching = (model for pattern, _, model in choices if pattern and any_match(entries(pattern), [host]))
    return next(matching, None) or next((model for pattern, _, model in choices if not pattern), None)


def _dialect(model: str | None, reading: Reading, given: str | None) -> Dialect | None:
    if model and model in MODELS:
        return MODELS[model].dialect
    if reading.model and (reading.release or "").startswith(V200.release):
        return V200
    return next((dialect for name, dialect in DIALECTS.items() if name == (given or "").upper()), None)


def _unidentified(
    readings: Mapping[str, tuple[Reading, str | None]], dialect: str | None
) -> Iterator[Finding]:
    for name, (reading, model) in readings.items():
        if not model:
            message = "the backup does not tell the switch's model"
            help = "pass `--model MODEL`, or `--model 'spine*=MODEL'` for some of the hosts"
        elif not _dialect(model, reading, dialect):
            message = f"model `{model}` is not in the catalogue"
            help = f"check its spelling, or pass `--dialect` with one of {', '.join(DIALECTS)}"
        else:
            continue
        yield Finding(InputError.code, "error", message, help, (Place(name),))


def _pfc_ports(state: State) -> set[Port]:
    return {name for name in state.pfc_ports if isinstance(name, Port)}


def _pfc_group(state: State) -> str | None:
    """The port group that is mostly the PFC ports, if there is one."""
    pfc = _pfc_ports(state)
    overlap = {
        name: len(pfc.intersection(ports)) / len(pfc.union(ports))
        for name, ports in state.port_groups.items()
    }
    return max((name for name in overlap if overlap[name] >= 0.5), key=overlap.__getitem__, default=None)


def _managed(states: Mapping[str, State], groups: Mapping[str, str | None]) -> dict[str, tuple[Port, ...]]:
    """With the ports that belong but lack PFC: those are the outliers that matter most.

    A likeness that more ports have without PFC than with it is a site's template, and proves nothing.
    """
    managed = {name: _pfc_ports(state) for name, state in states.items()}
    lossless = sum(map(len, managed.values()))
    same_domain = {name: _alike(state, _domain) for name, state in states.items() if not groups[name]}
    same_shares = {name: _alike(state, _domain_and_shares) for name, state in states.items()}
    for alike in (same_domain, same_shares):
        if sum(map(len, alike.values())) < lossless:
            for name, ports in alike.items():
                managed[name] |= ports
    for name, state in states.items():
        members = state.port_groups.get(groups[name] or "", ())
        managed[name].update(port for port in members if port in state.interfaces)
    return {name: sort_ports(ports) for name, ports in managed.items()}


def _alike(state: State, likeness: Callable[[State, Interface], Hashable]) -> set[Port]:
    """The ports without PFC that resemble one with it. A likeness of None is a port's default."""
    of = {own: likeness(state, own) for own in set(state.interfaces.values()) if not own.stacking}
    lossless = {value for own, value in of.items() if own.pfc} - {None}
    return {
        name
        for name, own in state.interfaces.items()
        if isinstance(name, Port) and not own.pfc and of.get(own) in lossless
    }


def _domain(state: State, interface: Interface) -> Hashable:
    domain = state.classifier(interface).domain
    return None if domain in (DEFAULT, "none") else domain


def _domain_and_shares(state: State, interface: Interface) -> Hashable:
    shares = tuple((queue.scheduling, queue.weight) for queue in interface.queues)
    return (_domain(state, interface), shares) if any(mode != "pq" for mode, _ in shares) else None


def _data(found: Found) -> dict[str, Any]:
    state = found.state
    trunks = by_key((trunk, port) for port in found.ports if (trunk := state.interfaces[port].trunk))
    lanes = [port for port in found.ports if port.lane and port.parent in state.lane_speeds]
    splits = {Port(port.parent): state.lane_speeds[port.parent] for port in lanes}
    model = MODELS.get(found.model)
    breakout = {port: gbps for port, gbps in splits.items() if model and can_split(model, port, gbps)}
    data = {
        "role": found.role or "leaf",
        "model": found.model,
        "sysname": state.sysname if state.sysname != found.name else None,
        "ports": port_ranges(found.ports),
        "routed": port_ranges(
            port for port in found.ports if state.classifier(state.interfaces[port]).routed
        ),
        "trunks": {trunk: port_ranges(members) for trunk, members in trunks.items()},
        "breakout": written(breakout),  # so that a spare from the factory is split too
        "speeds": {port: state.lane_speeds[port.parent] for port in lanes if port.parent not in breakout},
    }
    return {key: value for key, value in data.items() if value}
