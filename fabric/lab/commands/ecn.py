"""Static, dynamic and AI ECN, and the low-latency fabric that the last two need on V200."""

from fabric.lab.commands.foreign import replace_line
from fabric.lab.config import DEFAULT, DYNAMIC_ECN_OFF, AiEcn, DropProfile, Interface, Limits, put, without
from fabric.lab.edit import Editor, View
from fabric.lab.registry import Commands

COMMANDS = Commands()
_LIMITS = [
    f"{unit} low-limit low={span} high-limit high={span} discard-percentage probability=1-100"
    for unit, span in (
        ("", "0-100"),
        ("unit=buffer-size", "{ecn_bytes}"),
        ("buffer-size unit=cell", "{ecn_cells}"),
    )
]
_COLOUR = "color colour=green|yellow|red|non-tcp"
_MODELS = "ai_ecn_centralizedstorage|ai_ecn_hpc|ai_ecn_distributedfilestorage"


@COMMANDS.setting("system", "drop-profile name:word")
def enter_drop_profile(edit: Editor, name: str) -> None:
    profiles, most = edit.config.drop_profiles, edit.model.dialect.drop_profiles
    if name not in profiles:
        edit.check_name(name, 31, "brief")
        edit.require(not most or len(profiles) < most, "The number of drop profiles has reached the maximum.")
        edit.set(drop_profiles={**profiles, name: DropProfile()})
    edit.view = View("drop", name)


@COMMANDS.setting("system", "undo drop-profile name:word")
def delete_drop_profile(edit: Editor, name: str) -> None:
    edit.require(name != DEFAULT, "The default drop profile cannot be deleted.")
    edit.require(name in edit.config.drop_profiles, "The drop profile does not exist.")
    in_use = any(bound == name for port in edit.interfaces for _, bound in port.wred)
    edit.require(not in_use, "The drop profile is in use.")
    edit.set(drop_profiles=without(edit.config.drop_profiles, name))


def _store(edit: Editor, profile: DropProfile) -> None:
    edit.set(drop_profiles={**edit.config.drop_profiles, edit.view.name: profile})


@COMMANDS.setting(
    "drop",
    *(f"{start} {limits}" for start in ("ecn", _COLOUR) for limits in _LIMITS),
    "undo ecn",
    f"undo {_COLOUR}",
)
def set_limits(
    edit: Editor, colour: str = "", unit: str = "", low: int = 100, high: int = 100, probability: int = 100
) -> None:
    edit.check(colour != "non-tcp" or not edit.model.dialect.v300, "colour")
    edit.require(low <= high, "The low limit cannot exceed the high limit.")
    limits = Limits({"": "percent", "buffer-size": "bytes", "cell": "cells"}[unit], low, high, probability)
    stored = None if limits == ("percent", 100, 100, 100) else limits
    profile = edit.config.drop_profiles[edit.view.name]
    _store(edit, profile._replace(limits=put(profile.limits, f"color {colour}" if colour else "ecn", stored)))


@COMMANDS.setting("drop", "ecn weight weight=0-65535", "undo ecn weight", only="V200")
def ecn_weight(edit: Editor, weight: int | None = None) -> None:
    profile = edit.config.drop_profiles[edit.view.name]
    lines = replace_line(profile.lines, "ecn weight", None if weight is None else edit.line)
    _store(edit, profile._replace(lines=lines))


@COMMANDS.interface("qos queue queue=0-7 wred name:word")
def bind_wred(edit: Editor, interface: Interface, queue: int, name: str) -> Interface:
    edit.require(name in edit.config.drop_profiles, "The drop profile does not exist.")
    with_ai = edit.config.ai_queues if interface.pfc else ()
    edit.require(queue not in with_ai, f"AI ECN is enabled for queue {queue}.")
    edit.require(queue < 6 or not edit.config.global_ecn, "WRED on queues 6 and 7 conflicts with global ECN.")
    return interface._replace(wred=put(interface.wred, queue, name))


@COMMANDS.interface("undo qos queue queue=0-7 wred")
def unbind_wred(edit: Editor, interface: Interface, queue: int) -> Interface:
    edit.require(queue not in interface.ecn, f"Disable ECN for queue {queue} first.")
    return interface._replace(wred=put(interface.wred, queue, None))


def _check_marking_queues(edit: Editor, queues: frozenset[int]) -> None:
    if "B" in edit.model.dialect.tags and not edit.loading:
        marking = queues.union(edit.config.ai_queues, *(port.ecn for port in edit.interfaces))
        edit.require(len(marking) <= 4, "ECN can be enabled for at most 4 queues.")


@COMMANDS.interface("[undo=undo] qos queue queue=0-{top_lossless} ecn")
def queue_ecn(edit: Editor, interface: Interface, queue: int, undo: str = "") -> Interface:
    if undo:
        return interface._replace(ecn=interface.ecn - {queue})
    edit.require(queue in dict(interface.wred), f"Apply a drop profile to queue {queue} first.")
    _check_marking_queues(edit, frozenset({queue}))
    return interface._replace(ecn=interface.ecn | {queue})


@COMMANDS.setting("system", "[undo=undo] qos ecn enable", only="A")
def global_ecn(edit: Editor, undo: str = "") -> None:
    high_wred = any(queue >= 6 for port in edit.interfaces for queue, _ in port.wred)
    edit.require(undo or not high_wred, "WRED on queues 6 and 7 conflicts with global ECN.")
    flexible = any(line.strip() == "flex-buffer enable" for line in edit.config.ai_service or ())
    edit.require(undo or not flexible, "Global ECN conflicts with the flexible buffer.")
    edit.set(global_ecn=not undo)


@COMMANDS.setting("system", "[undo=undo] low-latency fabric", only="V200")
def low_latency(edit: Editor, undo: str = "") -> None:
    edit.set(low_latency=None if undo else edit.config.low_latency or ())
    if not undo:
        edit.view = View("low-latency")


@COMMANDS.setting("low-latency", "[undo=undo] qos dynamic-ecn-threshold enable")
def dynamic_ecn(edit: Editor, undo: str = "") -> None:
    edit.require(undo or edit.config.dynamic_ecn or not _ai_ecn(edit).enabled, "Disable AI ECN first.")
    edit.set(
        low_latency=replace_line(edit.config.low_latency or (), DYNAMIC_ECN_OFF, undo and DYNAMIC_ECN_OFF)
    )


@COMMANDS.setting("system", "[undo=undo] ai-service", only="pfc")
def ai_service(edit: Editor, undo: str = "") -> None:
    if undo:
        edit.set(ai_service=None, ai_ecn=None)
    else:
        edit.set(ai_service=edit.config.ai_service or ())
        edit.view = View("ai-service")


def _ai_ecn(edit: Editor) -> AiEcn:
    return edit.config.ai_ecn or AiEcn()


@COMMANDS.setting("ai-service", "[undo=undo] ai-ecn")
def ai_ecn(edit: Editor, undo: str = "") -> None:
    edit.set(ai_ecn=None if undo else _ai_ecn(edit))
    if not undo:
        edit.view = View("ai-ecn")


def _store_ai_ecn(edit: Editor, wanted: AiEcn) -> None:
    if wanted.enabled:
        queues = frozenset(dict(wanted.queues))
        static = {queue for port in edit.interfaces if port.pfc for queue, _ in port.wred}
        edit.require(not static & queues, "Static ECN or WRED is configured for the queue.")
        _check_marking_queues(edit, queues)
    edit.set(ai_ecn=wanted)


@COMMANDS.setting("ai-ecn", "[undo=undo] ai-ecn enable")
def enable_ai_ecn(edit: Editor, undo: str = "") -> None:
    edit.require(undo or not edit.config.dynamic_ecn, "Disable the dynamic ECN threshold first.")
    _store_ai_ecn(edit, _ai_ecn(edit)._replace(enabled=not undo))


@COMMANDS.setting(
    "ai-ecn",
    f"assign queue queue=0-{{top_lossless}} [model model={_MODELS}]",
    "undo=undo assign queue queue=0-{top_lossless}",
    only="A B",
)
def assign_queue(edit: Editor, queue: int, model: str = "", undo: str = "") -> None:
    queues = put(_ai_ecn(edit).queues, queue, None if undo else model)
    edit.require(len(queues) <= 2, "AI ECN can be enabled for at most 2 queues.")
    _store_ai_ecn(edit, _ai_ecn(edit)._replace(queues=queues))
