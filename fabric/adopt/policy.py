"""Elected values, written as plan sections that leave every default out."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fabric.adopt.majority import Elected
from fabric.grouping import by_key
from fabric.qos.state import BUFFERS, CONTROL_QUEUES, DEFAULT, Lane
from fabric.site.dialects import QUEUES
from fabric.site.plan import ClassPatch, Policy

Tree = dict[str, Any]

_CLASS_DEFAULTS: Tree = ClassPatch(scheduling="pq").model_dump(mode="json")
DEFAULTS: Tree = {"classes": {}, **Policy(classes={}).model_dump(mode="json")}
_MERGED_BY_KEY = ("other_queues", "pfc", "names", "mtu")


def class_names(elected: Elected) -> dict[int, str]:
    """A name for each queue. A backup does not say what a queue is for, so this goes by custom."""
    whole = _answers(elected, None, {"lanes": {}})
    names = {queue: f"queue{queue}" for queue in QUEUES}
    if 6 not in whole["lossless"] and any(lane.queue == 6 for lane in whole["lanes"].values()):
        names[6] = "cnp"
    return names | {
        queue: f"roce{queue}" if index else "roce" for index, queue in enumerate(whole["lossless"])
    }


def policy_of(elected: Elected, names: Mapping[int, str]) -> Tree:
    """With every key, so that two policies can be compared."""
    policy = _answers(
        elected, None, DEFAULTS | {"lanes": {}, "names": DEFAULTS["names"] | {"diffserv_domain": DEFAULT}}
    )
    # These two are no keys of a plan: they are spread over the classes.
    lossless, lanes, mode = policy.pop("lossless"), policy.pop("lanes"), policy["ecn"]["mode"]
    queues = {
        queue: _answers(elected, queue, _CLASS_DEFAULTS | {"priority": queue, "lossless": queue in lossless})
        for queue in sorted(QUEUES, key=lambda queue: queue not in lossless)
    }
    # The first lossless class gives the plan its thresholds and its curve.
    policy["pfc"] = policy["pfc"] | (queues[lossless[0]]["pfc"] or {})
    buffers = {name: policy["pfc"][name] for name in BUFFERS}
    curves = (queues[queue]["ecn"] for queue in lossless if mode == "static")
    shared = next((curve for curve in curves if isinstance(curve, dict)), None)
    policy["ecn"] = {"mode": mode, **shared} if shared else {"mode": "none" if mode == "static" else mode}
    classes: Tree = {}
    for queue, traffic in queues.items():
        own = buffers | (traffic["pfc"] or {}) if queue in lossless else buffers
        traffic |= {"pfc": own if own != buffers else None, "ecn": _own_ecn(traffic, mode, shared)}
        classes |= _by_colour(names[queue], traffic, lanes)
    policy["classes"], policy["other_queues"] = _without_other_queues(classes)
    return policy


def _answers(elected: Elected, queue: int | None, defaults: Tree) -> Tree:
    tree = dict(defaults)
    for answer in (answer for question, answer in elected.items() if question.queue == queue):
        for key, value in answer.items():
            tree[key] = (tree.get(key) or {}) | value if key in _MERGED_BY_KEY else value
    return tree


def _own_ecn(traffic: Tree, mode: str, shared: Tree | None) -> Any:
    ecn, lossless = traffic["ecn"], traffic["lossless"]
    if isinstance(ecn, dict):
        return None if lossless and (ecn == shared or mode in ("ai", "dynamic")) else ecn
    return "none" if lossless and (shared or ecn) else None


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


def _by_colour(name: str, traffic: Tree, lanes: Mapping[int, Lane]) -> Tree:
    """The queue's class, and one more for each further colour."""
    by_colour = by_key(
        (lane.colour, dscp) for dscp, lane in lanes.items() if lane.queue == traffic["priority"]
    )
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
        if _changed(_CLASS_DEFAULTS, traffic).keys() <= {"priority", "scheduling", "weight"}
        and traffic["scheduling"] != "lpq"
    }
    control = {name for name in shares if classes[name]["priority"] in CONTROL_QUEUES}
    votes = Counter([strict, *(share for name, share in shares.items() if name not in control)])
    scheduling, weight = usual = votes.most_common(1)[0][0]
    implied = {name for name, share in shares.items() if share == (strict if name in control else usual)}
    needed = {name: traffic for name, traffic in classes.items() if name not in implied}
    return needed, {"scheduling": scheduling, "weight": weight or 1}
