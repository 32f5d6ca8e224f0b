"""What a commit can cost the traffic that runs through a switch."""

from collections.abc import Callable, Collection, Iterable, Iterator

from fabric.qos.setting import PortChange
from fabric.qos.settings import SETTINGS, SWITCH_SETTINGS
from fabric.qos.state import Interface, State
from fabric.site.dialects import Dialect
from fabric.site.ports import Port

_ABSENT = Interface()  # a port that a split brings or takes


def loses(dialect: Dialect, origin: State, before: State, after: State) -> bool:
    """Whether a lossless queue may drop packets in this step of a change that began at `origin`."""
    with_pfc = {*origin.pfc_ports, *after.pfc_ports}
    return any(_hit([setting.loses for setting in SETTINGS], with_pfc, dialect, origin, before, after))


def bystanders(dialect: Dialect, before: State, after: State, ours: Collection[str]) -> list[str]:
    """Ports that fabricc does not manage, but whose domain, trunk, profile, slot or buffer limit it edits."""
    trunks = {interface.trunk for interface in before.interfaces.values()}
    others = (name for name in before.interfaces if name not in ours and name not in trunks)
    return list(
        _hit([setting.reaches for setting in SWITCH_SETTINGS], others, dialect, before, before, after)
    )


def _hit(
    tests: list[Callable[[PortChange], bool]],
    names: Iterable[str],
    dialect: Dialect,
    origin: State,
    before: State,
    after: State,
) -> Iterator[str]:
    judged: dict[tuple[int | None, ...], bool] = {}
    for name in names:
        first, old, new = (state.interfaces.get(name, _ABSENT) for state in (origin, before, after))
        slot = name.slot if isinstance(name, Port) else None
        if (key := (id(first), id(old), id(new), slot)) not in judged:
            port = PortChange(dialect, slot, origin.lossless(first).keys(), before, old, after, new)
            judged[key] = any(test(port) for test in tests)
        if judged[key]:
            yield name
