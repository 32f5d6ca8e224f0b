"""Two states become stages: sequenced, rendered, and labelled with their impact."""

from dataclasses import replace
from functools import lru_cache

from fabric.compiler import impact
from fabric.compiler.change import Impact, Stage
from fabric.compiler.render import checked, render
from fabric.compiler.sequence import sequence
from fabric.qos.naming import SYSNAME
from fabric.qos.state import State
from fabric.site.dialects import FACTORY_NAME, Dialect
from fabric.site.model import Site, Switch
from fabric.site.ports import Port
from fabric.vrp.commands import Line


def stages_between(
    site: Site, switch: Switch, running: State, wanted: State, *, reboot_pending: bool = False
) -> tuple[Stage, ...]:
    """Forwards or backwards alike. The last stage saves."""
    planned = site.policies.of_switch(switch).policy.names.port_group
    group = (running.port_group(planned) or wanted.port_group(planned)) if planned else None
    shared = _shared(switch.dialect, switch.ports, group, running.nameless, wanted.nameless, reboot_pending)
    # The name is a commit of its own: the prompt changes with it, and all else is equal among equal switches.
    name = running.sysname if wanted.sysname == FACTORY_NAME else wanted.sysname
    states = {id(state): state for stage in shared for state in (stage.before, stage.after)}
    named = {key: state.named(name) for key, state in states.items()}
    stages = [
        replace(stage, before=named[id(stage.before)], after=named[id(stage.after)]) for stage in shared
    ]
    if running.sysname != name:
        stages.insert(0, _rename(switch.dialect, running, name))
    if wanted.sysname != name:
        stages.append(_rename(switch.dialect, wanted.named(name), wanted.sysname))
    if stages and stages[-1].when:
        stages.append(Stage("save", (), wanted, wanted))
    if stages:
        stages[-1] = replace(stages[-1], save=True)
    return tuple(stages)


def touched(ports: tuple[Port, ...], running: State, wanted: State) -> frozenset[str]:
    """The managed ports, and those that the change prunes."""
    pruned = (
        name for name, interface in wanted.interfaces.items() if running.interfaces.get(name) != interface
    )
    return frozenset((*ports, *pruned))


def _rename(dialect: Dialect, state: State, name: str) -> Stage:
    renamed = state.named(name)
    lines = (
        Line(checked(edit.command), "") for edit in SYSNAME.edits(dialect, state, renamed) if edit.command
    )
    return Stage("name the switch", tuple(lines), state, renamed)


@lru_cache(maxsize=256)
def _shared(
    dialect: Dialect,
    ports: tuple[Port, ...],
    group: str | None,
    running: State,
    wanted: State,
    reboot_pending: bool,
) -> tuple[Stage, ...]:
    ours = touched(ports, running, wanted)
    stages = []
    for purpose, before, after, when, reboot in sequence(dialect, running, wanted, ours, reboot_pending):
        lines = render(dialect, before, after, group) if before != after else ()
        if not lines and not reboot:
            continue
        stage = Stage(purpose, lines, before, after, when=when, save=reboot, reboot=reboot)
        costs: dict[Impact, object] = {
            "loss": impact.loses(dialect, running, before, after)
            or impact.bystanders(dialect, before, after, ours),
            "shutdown": _holds_ports_shut(stage, running),
            "reboot": reboot,
        }
        stages.append(replace(stage, needs=frozenset(name for name, incurred in costs.items() if incurred)))
    return tuple(stages)


def _holds_ports_shut(stage: Stage, running: State) -> bool:
    """From the commit that shuts them to the one that brings them back."""
    was = running.interfaces
    return any(
        interface.shutdown and name in was and not was[name].shutdown
        for state in (stage.before, stage.after)
        for name, interface in state.interfaces.items()
    )
