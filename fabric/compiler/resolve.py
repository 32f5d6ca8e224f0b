"""The wanted state: the running one, with all that fabricc owns set as planned."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache

from fabric.qos.intent import Intent, PortPlan, SwitchPlan, intent_of
from fabric.qos.naming import stray_members
from fabric.qos.setting import PortSetting
from fabric.qos.settings import PORT_SETTINGS, SWITCH_SETTINGS
from fabric.qos.state import DEFAULT, Interface, State
from fabric.site.model import Site, Switch
from fabric.site.plan import Names, Policy
from fabric.site.ports import Port, sort_ports
from fabric.site.units import Size

_EMPTY = Policy(classes={}, trust="8021p", names=Names(diffserv_domain=DEFAULT))


def factory(switch: Switch) -> State:
    """A switch with no QoS, whose routed ports and trunks are as the inventory says."""
    return _factory(switch.ports, switch.routed, tuple(switch.trunks.items()))


def resolve(
    site: Site, switch: Switch, running: State, *, prune: bool = False, remove: bool = False
) -> State:
    """`prune` also cleans the group's members that the inventory lacks; `remove` cleans everything."""
    wanted = _resolve(intent_of(site, switch), running.nameless, prune, remove)
    return wanted.named(running.sysname if remove else switch.sysname)


def wanted_from_factory(site: Site, switch: Switch) -> State:
    """Left with the factory's name, so that equal switches get the same object."""
    return _resolve(intent_of(site, switch), factory(switch), False, False)


@lru_cache(maxsize=256)
def _factory(
    ports: tuple[Port, ...], routed: frozenset[Port], trunks: tuple[tuple[str, tuple[Port, ...]], ...]
) -> State:
    interfaces: dict[str, Interface] = dict.fromkeys(ports, Interface())
    interfaces |= dict.fromkeys(sort_ports(routed), Interface(routed=True))
    for trunk, members in trunks:
        interfaces[trunk] = Interface(routed=not routed.isdisjoint(members))
        interfaces |= dict.fromkeys(members, Interface(trunk=trunk))
    return State(interfaces=interfaces)


@lru_cache(maxsize=256)
def _resolve(intent: Intent, running: State, prune: bool, remove: bool) -> State:
    plan, state = SwitchPlan(intent, running, prune), running
    if prune:
        managed = (running.interfaces[port] for port in intent.ports if port in running.interfaces)
        strays = stray_members(running, plan.policy, intent.ports)
        state = _on_ports(state, plan, plan.policy, None, strays, True, {own.trunk for own in managed})
    for applied, auto_headroom, ports in intent.groups:
        state = _on_ports(state, plan, applied.policy, auto_headroom, ports, remove, ())
    for setting in SWITCH_SETTINGS:
        if setting.follows_ports or not plan.policy.keeps(setting.keep):
            state = setting.removed(state, plan) if remove else setting.planned(state, plan)
    return running if state == running else state  # later comparisons then find one object


def _on_ports(
    state: State,
    switch: SwitchPlan,
    policy: Policy,
    auto_headroom: Size | None,
    ports: Iterable[Port],
    release: bool,
    spared_trunks: Collection[str | None],
) -> State:
    def resolved(interface: Interface, settings: Iterable[PortSetting]) -> Interface:
        plan = PortPlan(
            switch, _EMPTY if release else policy, auto_headroom, state.lossless(interface), release
        )
        for setting in settings:
            interface = setting.planned(interface, plan)
        return interface

    owned = [setting for setting in PORT_SETTINGS if setting.is_owned(policy)]
    interfaces = dict(state.interfaces)
    known: dict[Interface, Interface] = {}
    for port in filter(interfaces.__contains__, ports) if release else ports:
        old = interfaces.get(port) or Interface()
        if not (new := known.get(old)):
            new = known[old] = resolved(old, (each for each in owned if not (each.on_trunk and old.trunk)))
        interfaces[port] = new
        if old.trunk and old.trunk not in spared_trunks and (old.trunk in interfaces or not release):
            trunk = interfaces.get(old.trunk, Interface())
            interfaces[old.trunk] = resolved(trunk, (each for each in owned if each.on_trunk))
    return replace(state, interfaces=interfaces)
