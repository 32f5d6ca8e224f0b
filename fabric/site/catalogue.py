"""The switch models that fabricc knows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fabric.site.dialects import V200, V300_A, V300_B, Dialect
from fabric.site.ports import Port
from fabric.site.units import MB


class Bank(NamedTuple):
    """Neighbouring ports, under each type name that they may print with. The factory's is the first."""

    types: tuple[int, ...]
    numbers: range
    cards: range = range(1)
    factory: bool = True  # otherwise they exist only after `port mode`


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    dialect: Dialect
    banks: tuple[Bank, ...]
    cell_bytes: int | None
    cell_confirmed: bool = False
    buffer_bytes: int | None = None
    buffer_confirmed: bool = False  # only a plan can confirm one
    documented_xoff: Mapping[int, range] = field(default_factory=dict)  # the vendor's index, by ports in use

    def has_port(self, port: Port) -> bool:
        """On any stack member, split or not. Members count from 1."""
        return port.slot > 0 and any(
            port.gbps in bank.types and port.card in bank.cards and port.number in bank.numbers
            for bank in self.banks
        )


def _ports(count: int, *types: int, cards: range = range(1)) -> Bank:
    return Bank(types, range(1, count + 1), cards)


_CARDS = range(5)  # the vendor's guide writes card 0; a real chassis has cards 1 to 4
_V200 = [
    Model(
        "CE8861-4C-EI",
        V200,
        (
            _ports(32, 100),
            _ports(8, 100, cards=_CARDS),
            _ports(16, 40, cards=_CARDS),
            _ports(24, 10, 25, cards=_CARDS),
        ),
        256,
        buffer_bytes=32 * MB,
        documented_xoff={6: range(1, 8)},
    ),
    Model(
        "CE8850-64CQ-EI",
        V200,
        (_ports(64, 100, 40),),
        208,
        buffer_bytes=42 * MB,
        documented_xoff={5: range(8, 17)},
    ),
    Model("CE6865-48S8CQ-EI", V200, (_ports(48, 25), _ports(8, 100)), 256, buffer_bytes=32 * MB),
]
_25_AND_100 = (_ports(48, 25, 50), _ports(8, 100, 200))  # `port mode` doubles them
# Whether 100GE 33-36 keep their numbers as 200GE, or count from 1, is unconfirmed.
_36_OF_100 = (_ports(36, 100), *(Bank((200,), range(first, first + 4), factory=False) for first in (1, 33)))
_V300_A = [
    Model(name, V300_A, banks, 128, buffer_bytes=buffer)
    for names, banks, buffer in (
        (("CE8851-32CQ8DQ-P", "CE8851-32CQ8DQ-K"), (_ports(32, 100, 200), _ports(8, 400)), 64 * MB),
        (("CE8850-SAN", "CE8850-HAM"), (_ports(32, 100, 200), _ports(8, 400)), None),
        (("CE6866-48S8CQ-P", "CE6866-48S8CQ-K"), _25_AND_100, 64 * MB),
        (("CE6860-SAN", "CE6860-HAM"), _25_AND_100, None),
    )
    for name in names
]
_V300_B = [
    Model(name, V300_B, banks, 320, cell_confirmed=True)
    for names, banks in (
        (("CE8855-32CQ4BQ", "CE8851-32CQ4BQ"), _36_OF_100),
        (("CE6885-48YS8CQ", "CE6885-48YS8CQ-T", "CE6863E-48S8CQ"), _25_AND_100),
        (("CE6885-SAN-56F", "CE6885-LL-56F"), _25_AND_100),
        (("CE6855-48XS8CQ",), (_ports(48, 10), _ports(8, 100, 200))),
    )
    for name in names
]

MODELS: Mapping[str, Model] = {model.name: model for model in _V200 + _V300_A + _V300_B}
FAMILIES_WITHOUT_PFC = ("CE6820H", "CE6820S", "CE6863H", "CE6881H")


def refusal(model: str | None, release: str | None = None) -> str | None:
    """Why a switch cannot carry a lossless fabric at all, if that is known."""
    if model and model.upper().startswith(FAMILIES_WITHOUT_PFC):
        return f"model `{model}` has no PFC, so it cannot be lossless"
    if release and not release.upper().startswith(("V200", "V300")):
        return f"release `{release}` is not supported: fabricc speaks V200 and V300"
    return None
