"""What must hold for a switch as a whole: one value for each device-wide setting."""

from collections.abc import Iterator, Mapping
from operator import attrgetter

from fabric.qos.classification import lanes_of
from fabric.qos.limits import Problem, dotted
from fabric.qos.settings import SWITCH_SETTINGS
from fabric.site.dialects import Dialect
from fabric.site.model import Switch
from fabric.site.overrides import Applied
from fabric.site.plan import Policy
from fabric.site.ports import Port
from fabric.site.yamlfile import KeyPath
from fabric.words import named

_PER_PORT_MODES = {"static", "none", None}
# Of `classes` and `ecn`, a port can change some parts.
_DEVICE_WIDE = dict.fromkeys(
    ("names",) if "names" in key else key
    for key in (*(setting.key for setting in SWITCH_SETTINGS), ("pfc", "profile"))
    if key not in ((), ("classes",), ("ecn",))
)


def override_problems(switch: Policy, port: Policy) -> Iterator[Problem]:
    """What an override for ports or speeds changes although a switch holds it only once."""
    for path in _DEVICE_WIDE:
        value = attrgetter(".".join(map(str, path)))
        if value(switch) != value(port):
            yield _device_wide(path, dotted(path))
    if port.trust == "dscp" and "trust" not in port.keep:
        ours, theirs = lanes_of(port), lanes_of(switch)
        if moved := [dscp for dscp in range(len(ours)) if ours[dscp] != theirs[dscp]]:
            yield _device_wide(
                _changed_class(switch, port, "priority", "dscp", "color"), named("DSCP", moved)
            )
    if port.lossless and port.lossless != switch.lossless and "pfc" not in port.keep:
        yield _device_wide(
            _changed_class(switch, port, "lossless", "priority"),
            "the set of lossless priorities",
            "; a port can only have all of them or none",
        )
    modes = {policy.ecn and policy.ecn.mode for policy in (switch, port)}
    if len(modes) > 1 and not modes <= _PER_PORT_MODES:
        yield _device_wide(("ecn", "mode"), "the ECN mode", "; only `static` and `none` can differ by port")
    elif port.lossless == switch.lossless and port.ai_queues != switch.ai_queues:
        yield _device_wide(_changed_class(switch, port, "ecn", "ai_model"), "the AI ECN queues or models")


def too_many_pfc_ports(dialect: Dialect, groups: Mapping[Applied, tuple[Port, ...]]) -> Iterator[Problem]:
    policies = ((applied.policy, ports) for applied, ports in groups.items())
    count = sum(len(ports) for policy, ports in policies if policy.lossless and "pfc" not in policy.keep)
    if dialect.max_pfc_ports and count > dialect.max_pfc_ports:
        yield Problem(
            ("classes",),
            f"{count} ports would have PFC: {dialect.name} takes it on at most {dialect.max_pfc_ports}",
            "manage fewer ports, or make the classes lossy on some of them with an override",
        )


def split_trunks(switch: Switch, groups: Mapping[Applied, tuple[Port, ...]]) -> Iterator[tuple[Applied, str]]:
    """Each trunk whose members disagree on trust, with the policy of the odd ones."""
    for trunk, members in switch.trunks.items():
        policies = [applied for applied, ports in groups.items() if not set(members).isdisjoint(ports)]
        if len({None if "trust" in each.policy.keep else each.policy.trust for each in policies}) > 1:
            yield max(policies, key=lambda applied: applied.overrides[::-1]), trunk


def _changed_class(switch: Policy, port: Policy, *keys: str) -> KeyPath:
    for name in (*port.classes, *switch.classes):
        if name not in switch.classes or name not in port.classes:
            return ("classes", name)
        for key in keys:
            if getattr(switch.classes[name], key) != getattr(port.classes[name], key):
                return ("classes", name, key)
    return ("classes",)


def _device_wide(path: KeyPath, what: str, more: str = "") -> Problem:
    return Problem(
        path,
        f"an override for ports or speeds changes {what}, which holds for the whole switch",
        f"match by role, group, model or host instead{more}",
    )
