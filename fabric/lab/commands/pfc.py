"""PFC: profiles, ports, the headroom pool and deadlock detection."""

import re

from fabric.lab.commands.interfaces import Spans, _members
from fabric.lab.config import (
    DEADLOCK_DEFAULTS,
    DEFAULT,
    Interface,
    PfcBinding,
    PfcProfile,
    PortGroup,
    Size,
    put,
    without,
)
from fabric.lab.edit import Editor, View, slots
from fabric.lab.ports import listing_order
from fabric.lab.registry import Commands
from fabric.lab.spec import ManualReading

COMMANDS = Commands()
_PROFILE_NAME = re.compile(r"[A-Za-z0-9-][\w-]{0,30}", re.ASCII)
_INTERVAL = ("dcb pfc deadlock-detect interval ms=10-1000", "undo dcb pfc deadlock-detect interval")
_PRIORITY = "priority priority=0-{top_lossless}"


@COMMANDS.setting("system", "dcb pfc [name:word]", only="pfc")
def enter_profile(edit: Editor, name: str = DEFAULT) -> None:
    profiles = edit.config.profiles
    if name not in profiles:
        is_keyword = name in ("enable", "buffer", "dscp-mapping", "deadlock-detect", "deadlock-recovery")
        edit.check(_PROFILE_NAME.fullmatch(name) and not is_keyword, "name")
        full = edit.model.dialect.v300 and len(profiles) >= 2
        edit.require(not full, "The number of PFC profiles has reached the maximum.")
        edit.set(profiles={**profiles, name: PfcProfile()})
    edit.view = View("profile", name)


@COMMANDS.setting("system", "undo dcb pfc name:word", only="pfc")
def delete_profile(edit: Editor, name: str) -> None:
    edit.require(name != DEFAULT, "The default PFC profile cannot be deleted.")
    edit.require(name in edit.config.profiles, "The PFC profile does not exist.")
    in_use = any(port.pfc and port.pfc.profile == name for port in edit.interfaces)
    edit.require(not in_use, "The PFC profile is in use.")
    edit.set(profiles=without(edit.config.profiles, name))


def _profile(edit: Editor) -> PfcProfile:
    return edit.config.profiles[edit.view.name]


def _store(edit: Editor, profile: PfcProfile) -> None:
    edit.set(profiles={**edit.config.profiles, edit.view.name: profile})


@COMMANDS.setting("profile", "priority priorities:numbers")
def add_priorities(edit: Editor, priorities: frozenset[int]) -> None:
    profile, dialect = _profile(edit), edit.model.dialect
    edit.check(max(priorities) <= dialect.top_lossless, "priorities")
    keeps_default = profile.deadlock or (
        ManualReading.PRIORITY_3_SURVIVES in edit.readings and not edit.loading
    )
    chosen = priorities | (profile.priorities if keeps_default else profile.chosen)
    counted = chosen - {3} if "B" in dialect.tags else chosen
    edit.require(len(counted) <= 3 or not dialect.v300, "The number of PFC priorities exceeds the maximum.")
    _store(edit, profile._replace(chosen=chosen))


@COMMANDS.setting("profile", "undo priority [priorities:numbers]")
def remove_priorities(edit: Editor, priorities: frozenset[int] = frozenset(range(8))) -> None:
    profile = _profile(edit)
    for (priority, name), _ in profile.deadlock:
        edit.require(priority not in priorities, f"Restore the {name} setting of priority {priority} first.")
    _store(edit, profile._replace(chosen=profile.chosen - priorities))


@COMMANDS.setting(
    "profile",
    f"{_PRIORITY} name=deadlock-detect time value=1-15",
    f"{_PRIORITY} name=deadlock-recovery time value=0-31",
    f"undo {_PRIORITY} name=deadlock-detect|deadlock-recovery",
    only="V200 B",
)
@COMMANDS.setting("profile", f"{_PRIORITY} name=turn-off threshold value=1-300")
@COMMANDS.setting("profile", f"undo {_PRIORITY} name=turn-off threshold", only="V200")
@COMMANDS.setting("profile", f"{_PRIORITY} name=error-down threshold value=1-300", only="V300")
def set_deadlock(edit: Editor, priority: int, name: str, value: int | None = None) -> None:
    profile = _profile(edit)
    edit.require(priority in profile.priorities, f"PFC is not enabled for priority {priority}.")
    stored = None if value == DEADLOCK_DEFAULTS[name] else value
    _store(edit, profile._replace(deadlock=put(profile.deadlock, (priority, name), stored)))


@COMMANDS.setting(
    "profile",
    f"{_PRIORITY} deadlock-detect time detect=1-15 deadlock-recovery time recovery=0-31",
    only="V200",
)
def set_both_times(edit: Editor, priority: int, detect: int, recovery: int) -> None:
    set_deadlock(edit, priority, "deadlock-detect", detect)
    set_deadlock(edit, priority, "deadlock-recovery", recovery)


@COMMANDS.setting("profile", f"undo {_PRIORITY} name=turn-off threshold value=1-300")
@COMMANDS.setting("profile", f"undo {_PRIORITY} name=error-down threshold value=1-300", only="V300")
def reset_threshold(edit: Editor, priority: int, name: str, value: int) -> None:
    running = dict(_profile(edit).deadlock).get((priority, name), value)
    edit.require(value == running, "This threshold is not the configured one.")
    set_deadlock(edit, priority, name)


@COMMANDS.setting("system", *_INTERVAL, only="B interval-in-system-view")
@COMMANDS.setting("profile", *_INTERVAL, only="interval-in-profile-view")
def set_interval(edit: Editor, ms: int = 10) -> None:
    edit.check(ms in (10, 100, 500, 1000), "ms")
    edit.set(timers=put(edit.config.timers, "deadlock-detect interval", None if ms == 10 else ms))


@COMMANDS.setting(
    "system",
    "dcb pfc name=deadlock-detect|deadlock-recovery timer ms=10-1500",
    "undo dcb pfc name=deadlock-detect|deadlock-recovery",
    only="A",
)
def set_timer(edit: Editor, name: str, ms: int = 100) -> None:
    edit.set(timers=put(edit.config.timers, f"{name} timer", None if ms == 100 else ms))


@COMMANDS.setting(
    "system",
    "[undo=undo] dcb pfc deadlock recovery-behavior way=forwarding|discard slot slot=1-16",
    only="A B",
)
def recovery_behaviour(edit: Editor, way: str, slot: int, undo: str = "") -> None:
    edit.check_slot(slot)
    default = "discard" if "A" in edit.model.dialect.tags else "forwarding"
    running = dict(edit.config.recovery).get(slot, way)
    edit.require(not undo or way == running, "This behavior is not the configured one.")
    edit.set(recovery=put(edit.config.recovery, slot, None if undo or way == default else way))


@COMMANDS.interface("[undo=undo] port pfc-deadlock trigger way=turn-off|error-down", only="A B")
def deadlock_trigger(edit: Editor, interface: Interface, way: str, undo: str = "") -> Interface:
    error_down = way == "error-down"
    edit.require(
        not undo or error_down or not interface.error_down, "This trigger is not the configured one."
    )
    return interface._replace(error_down=error_down and not undo)


@COMMANDS.setting("system", "[undo=undo] dcb pfc dscp-mapping enable slot slot=1-16", only="V200 B")
def dscp_mapping(edit: Editor, slot: int, undo: str = "") -> None:
    edit.check_slot(slot)
    mapped = edit.config.dscp_mapping
    edit.set(dscp_mapping=mapped - {slot} if undo else mapped | {slot})


@COMMANDS.setting(
    "system",
    "dcb pfc global disable",
    only="A B",
    question="Warning: This command will disable PFC on all ports. Continue? [Y/N]:",
)
@COMMANDS.setting("system", "undo=undo dcb pfc global disable", only="A B")
def disable_globally(edit: Editor, undo: str = "") -> None:
    edit.set(pfc_disabled=not undo)


@COMMANDS.setting(
    "system", "qos buffer headroom-pool size size=1-30720 unit=kbytes|mbytes slot slot=1-16", only="A B"
)
def set_pool(edit: Editor, size: int, unit: str, slot: int) -> None:
    low, high = (1, 2048) if "A" in edit.model.dialect.tags else (16, 30720)
    edit.check(edit.loading or low <= Size(size, unit).in_bytes() // 1024 <= high, "size")
    edit.check_slot(slot)
    edit.set(pools=put(edit.config.pools, slot, Size(size, unit)))


@COMMANDS.setting("system", "undo qos buffer headroom-pool slot slot=1-16", only="A B")
def remove_pool(edit: Editor, slot: int) -> None:
    edit.check_slot(slot)
    if "B" in edit.model.dialect.tags:
        in_use = any(slots([port]) == {slot} for port in edit.config.pfc_ports())
        edit.require(not in_use, "Disable PFC on the interfaces of this slot first.")
    edit.set(pools=put(edit.config.pools, slot, None))


@COMMANDS.interface("dcb pfc enable [name:word] [mode mode=manual|auto]", only="pfc")
def enable(edit: Editor, interface: Interface, name: str = DEFAULT, mode: str = "manual") -> Interface:
    config, tags = edit.config, edit.model.dialect.tags
    edit.require(name in config.profiles, "The PFC profile does not exist.")
    edit.require(not config.pfc_disabled, "PFC is disabled globally.")
    edit.require(not interface.line("mac-security-profile"), "PFC conflicts with MACsec.")
    edit.require(not interface.line("abs-pfc enable"), "PFC conflicts with antilocking PFC.")
    edit.require(config.ai_queues.isdisjoint(dict(interface.wred)), "WRED conflicts with AI ECN.")
    if "A" in tags and interface.line("mice-elephant-flow enable"):
        taken = re.findall(r"assign queue (\d) adjust mice-flow", "\n".join(config.ai_service or ()))
        clash = config.profiles.get(name, PfcProfile()).priorities & {1, *map(int, taken)}
        edit.require(not clash, "PFC conflicts with differentiated flow scheduling.")
    if "B" in tags:
        edit.require(slots([edit.port]) <= set(dict(config.pools)), "Configure the headroom pool first.")
        edit.require(not interface.line("flow-control"), "PFC conflicts with flow control.")
    if "A" in tags and not interface.pfc:
        edit.require(len(list(config.pfc_ports())) < 127, "PFC resources are insufficient.")
    if mode == "auto":
        negotiates = config.has_line("lldp enable") and interface.line("lldp tlv-enable dcbx")
        edit.require(negotiates, "Enable LLDP and the DCBX TLV first.")
    return interface._replace(pfc=PfcBinding(name, mode))


@COMMANDS.interface("undo dcb pfc enable", only="pfc")
def disable(edit: Editor, interface: Interface) -> Interface:
    edit.pfc_released.add(edit.port)
    return interface._replace(pfc=None)


@COMMANDS.setting("system", "[undo=undo] dcb pfc uplink group name:word", only="A B")
def uplink_group(edit: Editor, name: str, undo: str = "") -> None:
    groups = edit.config.uplink_groups
    if undo:
        edit.require(name in groups, "The uplink group does not exist.")
        edit.set(uplink_groups=without(groups, name))
        return
    edit.check(len(name) <= 31, "name")
    edit.require(groups.keys() <= {name}, "Only one PFC uplink group can be created.")
    edit.set(uplink_groups={**groups, name: groups.get(name, PortGroup())})
    edit.view = View("uplinks", name)


@COMMANDS.setting("uplinks", "[undo=undo] group-member interface spans:ports")
def uplink_member(edit: Editor, spans: Spans, undo: str = "") -> None:
    group, given = edit.config.uplink_groups[edit.view.name], set(_members(edit, spans))
    members = set(group.members) - given if undo else set(group.members) | given
    edit.require(len(members) <= 96, "An uplink group holds at most 96 interfaces.")
    edit.set(
        uplink_groups={edit.view.name: group._replace(members=tuple(sorted(members, key=listing_order)))}
    )


@COMMANDS.setting("uplinks", "[undo=undo] adjust original-dscp was=0-63 to priority queue=0-7 dscp dscp=0-63")
def adjust(edit: Editor, was: int, queue: int, dscp: int, undo: str = "") -> None:
    group, line = edit.config.uplink_groups[edit.view.name], edit.line.removeprefix("undo ")
    others = [other for other in group.lines if other != line]
    if undo:
        edit.require(line in group.lines, "The rule does not exist.")
    else:
        values = (map(int, re.findall(r"\d+", other)) for other in others)
        clash = any(a == b for own in values for a, b in zip(own, (was, queue, dscp), strict=False))
        edit.require(len(others) < 2 and not clash, "The rule conflicts with an existing one.")
    edit.set(
        uplink_groups={edit.view.name: group._replace(lines=tuple(sorted(others + [line] * (not undo))))}
    )
