"""Elected values, written as plan sections that leave every default out."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fabric.adopt.ballots import Amount, Values
from fabric.compiler.port_settings import CONTROL_QUEUES
from fabric.site.dialects import QUEUES
from fabric.site.units import KB
from fabric.switch.state import BUFFERS, DEFAULT_LANES, Curve

Tree = dict[str, Any]

_BUFFER_DEFAULTS = {"xoff": "auto", "xon": "default", "headroom": "default", "guaranteed": "default"}
_CLASS_DEFAULTS: Tree = {
    "priority": None,
    "dscp": [],
    "color": "green",
    "scheduling": "pq",
    "weight": None,
    "lossless": False,
    "pfc": None,
    "ecn": None,
}
DEFAULTS: Tree = {
    "classes": {},
    "other_queues": {"scheduling": "pq", "weight": 1},
    "trust": "dscp",
    "pfc": {
        **_BUFFER_DEFAULTS,
        "headroom_pool": "auto",
        "dscp_mapping": True,
        "recovery": "auto",
        "deadlock": None,
    },
    "low_latency": None,
    "ecn": None,
    "names": {"diffserv_domain": "ds1", "port_group": "all_using"},
}
_MERGED_BY_KEY = ("other_queues", "pfc", "names")


def class_names(values: Values) -> dict[int, str]:
    """A name for each queue. A backup does not say what a queue is for, so this goes by custom."""
    known: Mapping[Any, Any] = values
    names = {queue: f"queue{queue}" for queue in QUEUES}
    lossless = known["lossless", None]
    if 6 not in lossless and any(lane.queue == 6 for lane in _remapped(values).values()):
        names[6] = "cnp"
    return names | {queue: f"roce{queue}" if index else "roce" for index, queue in enumerate(lossless)}


def policy_of(values: Values, names: Mapping[int, str]) -> Tree:
    """With every key, so that two policies can be compared."""
    known: Mapping[Any, Any] = values
    lossless = known["lossless", None]
    buffers = {name: _plain(known.get((name, lossless[0]), _BUFFER_DEFAULTS[name])) for name in BUFFERS}
    mode = known["mode", None]
    curves = [known["marking", queue] for queue in lossless if isinstance(known["marking", queue], tuple)]
    shared = curves[0] if mode == "static" and curves else None
    deadlock = known["deadlock", None]
    classes: Tree = {}
    for queue in sorted(QUEUES, key=lambda queue: queue not in lossless):
        classes |= _classes(values, queue, names[queue], buffers, shared)
    classes, other_queues = _without_other_queues(classes)
    return {
        "classes": classes,
        "other_queues": other_queues,
        "trust": known.get(("trust", None), "dscp"),
        "pfc": {
            **buffers,
            "headroom_pool": _plain(known.get(("pool", None), "auto")),
            "dscp_mapping": known.get(("mapping", None), True),
            "recovery": known.get(("recovery", None)) or "auto",
            "deadlock": deadlock
            and dict(zip(("detect_ms", "recovery_ms", "turn_off_after"), deadlock, strict=True)),
        },
        "low_latency": known.get(("low_latency", None)),
        "ecn": {"mode": "static", **_marking(*shared)}
        if shared
        else {"mode": "none" if mode == "static" else mode},
        "names": {
            "diffserv_domain": known.get(("domain", None), "default"),
            "port_group": known["group", None],
        },
    }


def patch(base: Tree, target: Tree) -> Tree:
    """The least that turns one policy into another, when merged as an override."""
    changed: Tree = {}
    for key, value in target.items():
        if value != base[key]:
            by_key = key in _MERGED_BY_KEY
            changed[key] = (
                _class_patches(base[key], value)
                if key == "classes"
                else _changed(base[key], value)
                if by_key
                else value
            )
    return changed


def _changed(base: Tree, target: Tree) -> Tree:
    return {key: value for key, value in target.items() if value != base[key]}


def _class_patches(base: Tree, target: Tree) -> Tree:
    patches: Tree = dict.fromkeys(name for name in base if name not in target)
    for name, traffic in target.items():
        if changed := _changed(base.get(name, _CLASS_DEFAULTS), traffic):
            patches[name] = changed
    return patches


def _remapped(values: Values) -> dict[int, Any]:
    lanes: Any = values.get(("lanes", None), DEFAULT_LANES)
    return {dscp: lane for dscp, lane in enumerate(lanes) if lane != DEFAULT_LANES[dscp]}


def _classes(values: Values, queue: int, name: str, buffers: Tree, shared: Any) -> Tree:
    """The queue's class, and one more for each further colour."""
    known: Mapping[Any, Any] = values
    (scheduling, weight), marking = known["scheduling", queue], known["marking", queue]
    lossless = queue in known["lossless", None]
    own = {key: _plain(known.get((key, queue), buffers[key])) for key in BUFFERS} if lossless else buffers
    if isinstance(marking, tuple):
        ecn: Any = None if lossless and marking == shared else _marking(*marking)
        ecn = None if lossless and known["mode", None] in ("ai", "dynamic") else ecn
    else:
        ecn = "none" if lossless and (shared or marking) else None
    traffic = _CLASS_DEFAULTS | {
        "priority": queue,
        "scheduling": scheduling,
        "weight": weight if scheduling == "drr" else None,
        "lossless": lossless,
        "pfc": own if own != buffers else None,
        "ecn": ecn,
    }
    by_colour: dict[str, list[int]] = {}
    for dscp, lane in _remapped(values).items():
        if lane.queue == queue:
            by_colour.setdefault(lane.colour, []).append(dscp)
    if not by_colour:
        return {name: traffic}
    return {
        f"{name}_{colour}" if index else name: traffic
        | {"dscp": dscps if dscps[1:] else dscps[0], "color": colour}
        for index, (colour, dscps) in enumerate(sorted(by_colour.items()))
    }


def _without_other_queues(classes: Tree) -> tuple[Tree, Tree]:
    """Drop each class that says no more than `other_queues` can, and return that section too."""
    strict = ("pq", None)
    shares = {
        name: (traffic["scheduling"], traffic["weight"])
        for name, traffic in classes.items()
        if traffic["dscp"] == []
        and not (traffic["lossless"] or traffic["ecn"] or traffic["scheduling"] == "lpq")
    }
    control = {name for name in shares if classes[name]["priority"] in CONTROL_QUEUES}
    votes = Counter([strict, *(share for name, share in shares.items() if name not in control)])
    scheduling, weight = usual = votes.most_common(1)[0][0]
    implied = {name for name, share in shares.items() if share == (strict if name in control else usual)}
    needed = {name: traffic for name, traffic in classes.items() if name not in implied}
    return needed, {"scheduling": scheduling, "weight": weight or 1}


def _marking(curve: Curve, profile: str) -> Tree:
    low, high = curve.low.value, curve.high.value
    unit: str = curve.low.unit
    if unit == "bytes" and low % KB == high % KB == 0:
        unit, low, high = "kb", low // KB, high // KB
    return {f"low_{unit}": low, f"high_{unit}": high, "probability": curve.probability, "profile": profile}


def _plain(value: Any) -> Any:
    return {value.key: value.value} if isinstance(value, Amount) else value
