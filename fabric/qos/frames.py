"""The largest frame that a port accepts. The switch checks it on arrival only."""

from collections.abc import Iterator

from fabric.qos.intent import PortPlan
from fabric.qos.limits import Problem, within
from fabric.qos.setting import Edit, PortChange, PortSetting
from fabric.qos.state import Interface
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import DEFAULT_FRAME, Dialect
from fabric.site.plan import Policy


def _limit(interface: Interface) -> int:
    return interface.max_frame or DEFAULT_FRAME


def _planned(interface: Interface, plan: PortPlan) -> Interface:
    frame = plan.policy.mtu.frame
    if frame == _limit(interface):
        return interface
    return interface._replace(max_frame=None if frame == DEFAULT_FRAME else frame)


def _edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    if _limit(old) != _limit(new):
        command = f"jumboframe enable {new.max_frame}" if new.max_frame else "undo jumboframe enable"
        yield Edit(_limit(old), _limit(new), command)


def _shrinks(port: PortChange) -> bool:
    was, now = port.before.classifier(port.old), port.after.classifier(port.new)
    return bool(port.protected) and _limit(now) < _limit(was)


def _limits(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    if policy.mtu.manage:
        yield from within(("mtu", "frame"), policy.mtu.frame, dialect.frames, dialect)


def _votes(port: RunningPort) -> Iterator[Vote]:
    frame = _limit(port.state.classifier(port.interface))
    own = frame != DEFAULT_FRAME and frame in port.dialect.frames
    yield Question("frame"), [Answer(mtu={"frame": frame, "manage": True}) if own else Answer()]


FRAME_LIMIT = PortSetting(
    fields=("Interface.max_frame",),
    label="the frame limit",
    key=("mtu", "frame"),
    keep="frames",
    stage="queues",
    reads={r"jumboframe enable (\d{1,9})(?: .*)?": lambda port, size: port._replace(max_frame=int(size))},
    declared=lambda policy: policy.mtu.manage,
    planned=_planned,
    on_trunk=True,
    edits=_edits,
    excluded_by=(),
    loses=_shrinks,
    limits=_limits,
    recover=_votes,
)
