"""What the planner must say about a running switch, besides the commands."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from fabric.compiler import impact
from fabric.compiler.hazards import hazard, unmanaged_lines
from fabric.compiler.policy_effects import is_harmless
from fabric.compiler.stages import touched
from fabric.findings import Finding, Place
from fabric.qos import deadlock
from fabric.qos.buffers import unsettable
from fabric.qos.naming import stray_members
from fabric.qos.state import Interface, State
from fabric.site.catalogue import refusal
from fabric.site.dialects import FACTORY_NAME, Dialect
from fabric.site.model import Site, Switch
from fabric.site.overrides import Applied
from fabric.site.plan import Policy
from fabric.site.ports import Port
from fabric.vrp.forwarding import Forwarding
from fabric.vrp.reading import Reading


def lists_ports(state: State) -> bool:
    return any(isinstance(name, Port) for name in state.interfaces)


def refusals(switch: Switch, reading: Reading) -> Iterator[Finding]:
    """Reasons to send nothing at all."""
    state, model, release = reading.state, reading.model, reading.release

    def refuse(code: str, message: str, help: str, ports: Iterable[str] = ()) -> Finding:
        return Finding(code, "error", message, help, _places(switch, ports), switch.source)

    if reason := refusal(model, release):
        yield refuse("value-unsupported", reason, "take the switch out of the inventory")
        return
    wrong_box = "check its `hostname`; if the box is the right one, correct its `{}` in the inventory"
    if state.sysname not in (switch.sysname, FACTORY_NAME):
        message = f"the switch calls itself `{state.sysname}`, not `{switch.sysname}`"
        yield refuse("wrong-switch", message, wrong_box.format("sysname"))
    if model and model.upper() != switch.model.name.upper():
        message = f"the switch is a {model}, not a {switch.model.name}"
        yield refuse("wrong-switch", message, wrong_box.format("model"))
    elif release and not release.upper().startswith(switch.dialect.release):
        message = f"the switch runs {release}, but a {switch.model.name} is driven as {switch.dialect.name}"
        yield refuse("wrong-switch", message, "give its `dialect` under `models` in the plan")
    if other := [port for port, gbps in switch.breakout.items() if state.lane_speeds.get(port, gbps) != gbps]:
        help = "correct the host's `breakout`, or undo the split by hand"
        yield refuse(
            "cabling-invalid", "the ports are split in another way than the inventory says", help, other
        )
    if in_use := [
        port for port in switch.breakout if port in state.interfaces and port not in reading.unused
    ]:
        help = "if the ports are free, remove their settings by hand; otherwise correct the host's `breakout`"
        yield refuse("foreign-conflict", "a split would delete the settings of ports in use", help, in_use)
    coming = {port for port in switch.breakout if port in state.interfaces}
    missing = [port for port in switch.ports if port not in state.interfaces and port.parent not in coming]
    if lists_ports(state) and missing:
        help = "correct the cabling or the host's `ports`; a split port needs its lanes, and a `breakout`"
        yield refuse("cabling-invalid", "the inventory names ports that the switch lacks", help, missing)
    if stacking := [
        port for port in switch.ports if port in state.interfaces and state.interfaces[port].stacking
    ]:
        help = "take them out of the inventory, or mark their cables `management`"
        yield refuse("cabling-invalid", "the inventory names ports that join the stack", help, stacking)


def notes(
    site: Site, switch: Switch, reading: Reading, wanted: State, reboot_pending: bool, prune: bool
) -> Iterator[Finding]:
    running, wanted = reading.state.nameless, wanted.nameless  # so that equal switches share the work
    applied = site.policies.of_switch(switch)
    policy = applied.policy
    for finding, names in _foreign_lines(
        switch.dialect, switch.ports, applied, running, wanted, reading.forwarding
    ):
        yield replace(finding, where=_places(switch, names))
    if not prune and (strays := stray_members(running, policy, switch.ports)):
        yield Finding(
            "stray-member",
            "warning",
            f"port group `{policy.names.port_group}` has members that the inventory lacks",
            "they stay as they are: add them to the inventory, or clean them with `--prune`",
            _places(switch, strays),
        )
    if bystanders := _bystanders(switch.dialect, switch.ports, running, wanted):
        help = "add them to the inventory, or give the plan other `names`"
        if deadlock.needs_shutdown(switch.dialect, running, wanted):
            help += "; fabricc does not shut them for the deadlock change, so do that yourself"
        message = "the change edits a domain, trunk, profile or slot setting that unmanaged ports use too"
        yield Finding("shared-object", "warning", message, help, _places(switch, bystanders))
    if running.pfc_disabled and policy.lossless:
        yield Finding(
            "pfc-disabled",
            "warning",
            "`dcb pfc global disable` is set, so PFC does nothing on any port",
            "find out why, then `undo dcb pfc global disable`; fabricc never changes that line",
            _places(switch),
        )
    if (
        running.low_latency
        and wanted.low_latency
        and reading.low_latency_active is None
        and not reboot_pending
    ):
        yield Finding(
            "low-latency-unproved",
            "info",
            "`low-latency fabric` is configured, but nothing proves a reboot since",
            "if the switch has not booted since that line was committed, save and reboot it",
            _places(switch),
        )


@lru_cache(maxsize=256)
def _bystanders(dialect: Dialect, ports: tuple[Port, ...], running: State, wanted: State) -> list[str]:
    return impact.bystanders(dialect, running, wanted, touched(ports, running, wanted))


@lru_cache(maxsize=256)
def _foreign_lines(
    dialect: Dialect,
    ports: tuple[Port, ...],
    applied: Applied,
    running: State,
    wanted: State,
    forwarding: Forwarding,
) -> list[tuple[Finding, list[str]]]:
    """Each finding, and its ports."""
    policy = applied.policy
    users: dict[Interface, list[str]] = {}
    for port in ports:
        if interface := running.interfaces.get(port):
            users.setdefault(interface, []).append(port)
    for trunk in sorted(
        {interface.trunk for interface in users if interface.trunk} & running.interfaces.keys()
    ):
        users.setdefault(running.interfaces[trunk], []).append(trunk)
    lines: dict[str, list[str]] = {f"`{line}`": [] for line in running.foreign}
    for names in users.values():
        for line in _unowned(dialect, wanted, names[0], policy):
            lines.setdefault(line, []).extend(names)
    verbatim = (*running.foreign, *(line for interface in users for line in unmanaged_lines(interface)))
    risky = {f"`{line}`" for line in verbatim if hazard(line, policy.lossless)}
    bound = {binding for _, bindings in forwarding.policies for binding in bindings}
    harmless = {binding.label for binding in bound if is_harmless(policy, binding)}
    found = []
    for line, names in lines.items():
        code = "risky-line" if line in risky - harmless else "unknown-line"
        finding = Finding(
            code,
            "info" if line in harmless else "warning",
            f"fabricc does not manage {line}, and leaves it as it is",
            f"check that it agrees with the plan; then waive `{code}`, or remove the line by hand",
        )
        found.append((finding, names))
    return found


def _unowned(dialect: Dialect, wanted: State, name: str, policy: Policy) -> Iterator[str]:
    planned, blank = wanted.interfaces[name], Interface()
    yield from (f"`{line}`" for line in unmanaged_lines(planned, policy))
    classifier = wanted.classifier(planned)
    if planned.trust not in (blank.trust, classifier.trust):
        yield f"`trust {planned.trust}` on a trunk's member"
    if planned.domain not in (blank.domain, classifier.domain):
        yield f"`trust upstream {planned.domain}` on a trunk's member"
    if not isinstance(name, Port) and (planned.pfc or planned.queues != blank.queues):
        yield "PFC or scheduling on the trunk itself"
    for number, queue in enumerate(planned.queues):
        for setting in unsettable(queue, dialect):
            yield f"the {setting} setting of queue {number} (beside it, an xoff can be set but not removed)"
        if profile := wanted.drop_profiles.get(queue.drop_profile or ""):
            yield from (f"`{line}` in drop profile `{queue.drop_profile}`" for line in profile.foreign)
    if planned.domain != "default" and (domain := wanted.domains.get(planned.domain)):
        yield from (f"`{line}` in domain `{planned.domain}`" for line in domain.foreign)


def _places(switch: Switch, ports: Iterable[str] = ()) -> tuple[Place, ...]:
    return tuple(Place(switch.name, port) for port in ports) or (Place(switch.name),)
