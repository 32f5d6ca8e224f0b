"""The effective configuration of a fabric, with equal switches and equal ports folded into one view each."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fabric.compiler.cautions import lists_ports
from fabric.compiler.hazards import unmanaged_lines
from fabric.compiler.resolve import wanted_from_factory
from fabric.findings import Finding, NotEvaluated, Place, Source
from fabric.grouping import by_key
from fabric.qos.limits import Problem
from fabric.qos.state import DEFAULT, DropProfile, Interface, Lane, State
from fabric.site.catalogue import Model
from fabric.site.model import Site, Switch
from fabric.site.overrides import Applied
from fabric.site.plan import Feature, Mtu, Policy
from fabric.site.ports import Port, parse_port
from fabric.site.yamlfile import KeyPath
from fabric.vrp.forwarding import Forwarding
from fabric.vrp.reading import Reading
from fabric.vrp.traffic_policies import Binding

Result = Finding | NotEvaluated
Remark = Problem | NotEvaluated


@dataclass(frozen=True, eq=False)
class PortView:
    """What is in force on a port, device-wide settings included. Equal views are one object."""

    model: Model
    applied: Applied
    planned: bool  # otherwise read from a backup
    mtu: Mtu
    bounce_priorities: frozenset[int]  # to which an uplink group, anywhere, moves traffic
    remarkers: frozenset[Binding]  # the policies, anywhere, that rewrite a DSCP
    interface: Interface
    max_frame: int | None
    ip_mtu: int | None
    domain: str
    lanes: tuple[Lane, ...] | None  # None: the port does not look at DSCP
    lossless: tuple[int, ...]
    pauses_by_dscp: bool
    profiles: tuple[DropProfile | None, ...]  # by queue
    ai_queues: tuple[int, ...]
    dynamic_ecn: bool
    low_latency: bool
    trunk_lines: tuple[str, ...]  # the QoS lines of its trunk that fabricc does not manage
    gbps: int  # 0 unless the port has such lines, so that ports of all speeds share a view
    policies: tuple[Binding, ...]
    subinterfaces: tuple[tuple[str, tuple[Lane, ...] | None], ...]  # each one's number and lanes
    subinterface_lines: tuple[tuple[str, str], ...]  # their unmanaged QoS lines, each after its place

    @property
    def policy(self) -> Policy:
        return self.applied.policy

    @cached_property
    def queueing(self) -> object:
        """Equal for views whose queues fill and mark alike, whatever their headroom."""
        queues = tuple(
            (queue.xoff, queue.xon, queue.guaranteed, queue.ecn) for queue in self.interface.queues
        )
        ecn = (self.profiles, self.ai_queues, self.dynamic_ecn)
        return self.applied, self.lossless, queues, ecn, self.interface.foreign

    def knows(self, *features: Feature) -> bool:
        """A plan does not tell what it keeps as it runs."""
        return not self.planned or not any(kept.startswith(features) for kept in self.policy.keep)

    def queues_of(self, name: str) -> set[int]:
        """Where a class really lands."""
        traffic = self.policy.classes[name]
        if self.lanes and traffic.dscp and self.knows("trust"):
            return {self.lanes[dscp].queue for dscp in traffic.dscp}
        return {traffic.priority}

    def classes_in(self, queue: int) -> list[str]:
        return [name for name in self.policy.classes if queue in self.queues_of(name)]

    def with_purpose(self, purpose: str) -> list[str]:
        return [name for name in self.policy.classes if self.policy.purpose_of(name) == purpose]

    def ecn(self, queue: int) -> str | None:
        """The mode that marks in a queue."""
        if self.interface.queues[queue].ecn:
            return "static"
        if queue in self.lossless:
            return "ai" if queue in self.ai_queues else "dynamic" if self.dynamic_ecn else None
        return None

    def path(self, *path: str) -> KeyPath:
        """No plan line is behind a backup's setting."""
        return path if self.planned else ()

    def class_path(self, queue: int, *keys: str) -> KeyPath:
        names = self.classes_in(queue)
        return self.path("classes", names[0], *keys) if names else ()


@dataclass(frozen=True, eq=False)
class SwitchView:
    model: Model
    applied: Applied
    planned: bool
    state: State
    ports: Mapping[Port, PortView]
    forwarding: Forwarding
    ways_up: int  # the switches of the next tier that it is cabled to; counted only where paths are limited
    switches: list[Switch] = field(default_factory=list)

    @cached_property
    def kinds(self) -> Mapping[PortView, list[Port]]:
        return by_key((view, port) for port, view in self.ports.items())

    @cached_property
    def lossless(self) -> set[int]:
        return {queue for view in self.kinds for queue in view.lossless}

    def defeats_prevention(self, port: str) -> bool:
        interface = self.state.interfaces.get(port)
        bridged = interface is not None and not self.state.classifier(interface).routed
        return bridged and self.model.dialect.prevents_on_routed_ports

    def path(self, *path: str) -> KeyPath:
        return path if self.planned else ()

    def on(self, switches: list[Switch], remarks: Iterable[Remark]) -> Iterator[Result]:
        where = tuple(Place(switch.name) for switch in switches)
        for remark in dict.fromkeys(remarks):
            yield (
                remark.finding(self.applied, where)
                if isinstance(remark, Problem)
                else remark._replace(where=where)
            )


class _Around(NamedTuple):
    """What acts on a port from outside its own block: the last fields of a `PortView`."""

    trunk_lines: tuple[str, ...]
    gbps: int
    policies: tuple[Binding, ...]
    subinterfaces: tuple[tuple[str, tuple[Lane, ...] | None], ...]
    subinterface_lines: tuple[tuple[str, str], ...]


class FabricView:
    """Of the plan; or, with `readings`, of those switches as they run."""

    def __init__(self, site: Site, readings: Mapping[str, Reading] | None = None) -> None:
        self.site = site
        self.planned = readings is None
        self.by_host: dict[str, SwitchView] = {}
        self._bounce_priorities = frozenset(
            priority
            for reading in (readings or {}).values()
            for group in reading.state.uplink_groups.values()
            for _, priority, _ in group.adjustments
        ).union(each.to_priority for each in site.plan.pfc.deadlock_prevention or ())
        self._remarkers = _remarkers({reading.forwarding for reading in (readings or {}).values()})
        self._port_views: dict[object, PortView] = {}
        views: dict[object, SwitchView] = {}
        for name, switch in site.switches.items():
            if readings is not None and name not in readings:
                continue
            state = wanted_from_factory(site, switch) if readings is None else readings[name].state
            whole, groups = site.policies.of_switch(switch), site.policies.of_ports(switch)
            forwarding = readings[name].forwarding if readings else Forwarding()
            ways_up = len({end.host for end in site.uplinks(name).values()}) if forwarding.paths else 0
            speeds = tuple(switch.speeds.items()) if readings else ()
            key = (id(state), switch.model, whole, tuple(groups.items()), forwarding, ways_up, speeds)
            if key not in views:
                ports = self._ports(switch, state, forwarding, groups or {whole: _ports_with_qos(state)})
                views[key] = SwitchView(switch.model, whole, self.planned, state, ports, forwarding, ways_up)
            views[key].switches.append(switch)
            self.by_host[name] = views[key]
        self.views = list(views.values())

    def at(self, end: Place) -> PortView | None:
        view = self.by_host.get(end.host)
        return view.ports.get(end.port) if view and isinstance(end.port, Port) else None

    def on_switches(self, rule: Callable[[SwitchView], Iterable[Remark]]) -> Iterator[Result]:
        for view in self.views:
            yield from view.on(view.switches, rule(view))

    def on_ports(self, rule: Callable[[PortView], Iterable[Remark]]) -> Iterator[Result]:
        remarks = {view: list(rule(view)) for view in self._port_views.values()}
        for view in self.views:
            found = [(kind.applied, remarks[kind], ports) for kind, ports in view.kinds.items()]
            yield from placed(found, view.switches, len(view.ports))

    def _ports(
        self, switch: Switch, state: State, forwarding: Forwarding, groups: Mapping[Applied, tuple[Port, ...]]
    ) -> dict[Port, PortView]:
        views: dict[Port, PortView] = {}
        has_lines = {own: any(unmanaged_lines(own)) for own in {Interface(), *state.interfaces.values()}}
        absent = None if lists_ports(state) else Interface()
        policies = dict(forwarding.policies)
        subinterfaces: dict[str, list[tuple[str, tuple[Lane, ...] | None]]] = {}
        below: dict[str, list[tuple[str, str]]] = {}
        for name, parent, settings in forwarding.subinterfaces:
            number = name.rpartition(".")[2]
            subinterfaces.setdefault(parent, []).append((number, state.lanes(settings)))
            below.setdefault(parent, []).extend(
                (f" on sub-interface `.{number}`", line) for line in unmanaged_lines(settings)
            )
        for applied, ports in groups.items():
            known: dict[object, PortView] = {}
            for port in ports:
                if (interface := state.interfaces.get(port, absent)) is None:
                    continue
                trunk = interface.trunk or ""
                trunk_lines = tuple(unmanaged_lines(state.classifier(interface))) if trunk else ()
                lines_below = tuple(below.get(trunk or port, ()))
                around = _Around(
                    trunk_lines,
                    _gbps(switch, state, port) if has_lines[interface] or trunk_lines or lines_below else 0,
                    tuple(dict.fromkeys(policies.get(trunk, ()) + policies.get(port, ())))
                    if policies
                    else (),
                    tuple(subinterfaces.get(trunk or port, ())),
                    lines_below,
                )
                if (view := known.get(key := (interface, port.slot, around))) is None:
                    view = known[key] = self._port(switch.model, applied, state, interface, port.slot, around)
                views[port] = view
        return views

    def _port(
        self, model: Model, applied: Applied, state: State, interface: Interface, slot: int, around: _Around
    ) -> PortView:
        lossless = tuple(sorted(state.lossless(interface)))
        ai_queues = tuple(sorted(state.ai_queues)) if model.dialect.ai_ecn_queues else lossless
        values = (
            interface,
            state.classifier(interface).max_frame or interface.max_frame,
            state.classifier(interface).ip_mtu,
            state.classifier(interface).domain,
            state.lanes(interface),
            lossless,
            not model.dialect.dscp_mapping or state.dscp_mapping.get(slot, False),
            tuple(state.drop_profiles.get(queue.drop_profile or "") for queue in interface.queues),
            ai_queues if state.ai_ecn else (),
            state.dynamic_ecn,
            state.low_latency,
            *around,
        )
        view = PortView(
            model,
            applied,
            self.planned,
            self.site.plan.mtu,
            self._bounce_priorities,
            self._remarkers,
            *values,
        )
        return self._port_views.setdefault((model, applied, values), view)


def placed(
    found: Iterable[tuple[Applied, Iterable[Remark], list[Port]]], switches: list[Switch], port_count: int
) -> Iterator[Result]:
    """Tie remarks to their ports. A mere note that holds on all of a switch's ports names the switch."""
    causes: dict[tuple[Remark, Source | None], list[Port]] = {}
    for applied, remarks, ports in found:
        for remark in dict.fromkeys(remarks):
            source = applied.source(*remark.path) if isinstance(remark, Problem) else None
            causes.setdefault((remark, source), []).extend(ports)
    for (remark, source), ports in causes.items():
        brief = len(ports) == port_count and (isinstance(remark, NotEvaluated) or remark.severity == "info")
        names = [None] if brief else sorted(ports)
        where = tuple(Place(switch.name, port) for switch in switches for port in names)
        yield remark.at(source, where) if isinstance(remark, Problem) else remark._replace(where=where)


def _remarkers(switches: Iterable[Forwarding]) -> frozenset[Binding]:
    bound = {binding for each in switches for _, bindings in each.policies for binding in bindings}
    return frozenset(
        binding
        for binding in bound
        for clause in binding.clauses or ()
        if any(action.startswith("remark dscp ") for action in clause.actions)
    )


def _gbps(switch: Switch, state: State, port: Port) -> int:
    return switch.speed(port) or state.lane_speeds.get(port.parent, port.gbps)


def _ports_with_qos(state: State) -> tuple[Port, ...]:
    """What to judge on a switch for which the inventory gives no ports."""
    return tuple(
        port
        for name, interface in state.interfaces.items()
        if (interface.pfc or state.classifier(interface).domain != DEFAULT) and (port := parse_port(name))
    )
