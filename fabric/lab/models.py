"""The switch models that the lab can play, and the limits of each dialect."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from fabric.errors import InputError
from fabric.lab.ports import Physical


class Dialect(NamedTuple):
    name: str
    tags: frozenset[str]  # a command exists if it names one of these
    release: str = "V300R023C00SPC500"
    top_lossless: int = 7
    dynamic: str = "1-12"
    ecn_bytes: str = "320-34078720"
    ecn_cells: str = "1-106496"
    drop_profiles: int | None = 63

    @property
    def v300(self) -> bool:
        return "V300" in self.tags


V200 = Dialect(
    "V200",
    frozenset({"V200", "pfc"}),
    "V200R019C10SPC800",
    dynamic="0-10",
    ecn_bytes="0-4294967295",  # V200's limits are not published
    ecn_cells="0-4294967295",
    drop_profiles=None,
)
V300_A = Dialect(
    "V300-A",
    frozenset({"V300", "A", "pfc"}),
    top_lossless=5,
    dynamic="0-10",
    ecn_bytes="128-16000000",
    ecn_cells="1-125000",
    drop_profiles=16,
)
V300_B = Dialect("V300-B", frozenset({"V300", "B", "pfc"}))
V300_LOSSY = Dialect("V300", frozenset({"V300"}))
DIALECTS = {dialect.name: dialect for dialect in (V200, V300_A, V300_B, V300_LOSSY)}


class Model(NamedTuple):
    name: str
    dialect: Dialect
    cell: int  # bytes
    front: tuple[tuple[int, int], ...] = ()  # the factory's (Gb/s, how many), unless cards decide


_FAMILIES = (
    ("CE8861-4C-EI", V200, 256, ()),
    ("CE8850-64CQ-EI", V200, 208, ((100, 64),)),
    ("CE6865-48S8CQ-EI", V200, 256, ((25, 48), (100, 8))),
    ("CE8851-32CQ8DQ-P CE8851-32CQ8DQ-K CE8850-SAN CE8850-HAM", V300_A, 128, ((100, 32), (400, 8))),
    ("CE6866-48S8CQ-P CE6866-48S8CQ-K CE6860-SAN CE6860-HAM", V300_A, 128, ((25, 48), (100, 8))),
    ("CE8855-32CQ4BQ CE8851-32CQ4BQ", V300_B, 320, ((100, 36),)),
    ("CE6885-48YS8CQ CE6885-48YS8CQ-T CE6863E-48S8CQ", V300_B, 320, ((25, 48), (100, 8))),
    ("CE6885-SAN-56F CE6885-LL-56F", V300_B, 320, ((25, 48), (100, 8))),
    ("CE6855-48XS8CQ", V300_B, 320, ((10, 48), (100, 8))),
)
MODELS = {
    name: Model(name, dialect, cell, front)
    for names, dialect, cell, front in _FAMILIES
    for name in names.split()
}
_WITHOUT_PFC = ("CE6820H", "CE6820S", "CE6863H", "CE6881H")
_CARDS = {10: 24, 25: 24, 40: 16, 100: 8}


def find_model(name: str, dialect: str | None = None) -> Model:
    known = MODELS.get(name.upper())
    if known and dialect in (None, known.dialect.name):
        return known
    if dialect in DIALECTS:
        return Model(name, DIALECTS[dialect], {"V200": 256, "V300-A": 128}.get(dialect, 320))
    if dialect is None and name.upper().startswith(_WITHOUT_PFC):
        return Model(name.upper(), V300_LOSSY, 320, ((10, 48), (100, 6)))
    raise InputError(f"the lab does not know model `{name}`", "give its dialect: V200, V300-A or V300-B")


def fitted_ports(model: Model, used: Collection[Physical]) -> set[Physical]:
    """The ports of a switch, or a stack, on which `used` exist. Lanes are left to the caller."""
    ports = {port._replace(lane=0) for port in used}
    members = {port.member for port in used} or {1}
    switched = {_before_port_mode(model, port) for port in used}
    ports.update(
        Physical(gbps, member, 0, number)
        for member in members
        for gbps, count in model.front
        for number in range(1, count + 1)
        if (gbps, member, 0, number) not in switched
    )
    if model.name == "CE8861-4C-EI":
        ports.update(_card_ports({port[:3] for port in used} or {(100, 1, 0)}))
    return ports


def _before_port_mode(model: Model, port: Physical) -> tuple[int, ...] | None:
    """The factory's port whose place a 50GE or 200GE port takes."""
    if port.gbps not in (50, 200):
        return None
    last_four = model.name.endswith("4BQ") and port.number <= 4  # counted from 1
    return port.gbps // 2, port.member, port.card, port.number + 32 * last_four


def _card_ports(cards: set[tuple[int, ...]]) -> Iterator[Physical]:
    for gbps, member, card in cards:
        count = _CARDS.get(gbps, 0)
        if card == 0:  # numbered as in the vendor's guide, as if there were no cards
            count *= 4
        elif gbps == 100 and cards & {(10, member, card), (25, member, card)}:
            count = 2
        yield from (Physical(gbps, member, card, number) for number in range(1, count + 1))
