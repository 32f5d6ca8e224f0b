"""`breakout` under a switch's `data`: the ports that are split into lanes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fabric.site.catalogue import Model
from fabric.site.ports import Port, expand_ports
from fabric.site.problems import UnreadableError, shown
from fabric.words import in_backticks

_WRITTEN = re.compile(r"\s*([0-9])\s*[x*\u00d7]\s*([0-9]{1,3})\s*(?:g|ge|gbe|gbps)?\s*", re.IGNORECASE)


class Split(NamedTuple):
    lanes: int
    gbps: int  # of one lane

    def __str__(self) -> str:
        return f"{self.lanes}x{self.gbps}"


# By release, and by the speed of the whole port.
_SPLITS: dict[str, dict[int, tuple[Split, ...]]] = {
    "V200": {100: (Split(4, 25),)},
    "V300": {
        100: (Split(4, 25), Split(2, 50)),
        200: (Split(4, 50), Split(2, 100)),
        400: (Split(4, 100), Split(2, 200)),
    },
}


def read_breakout(given: Mapping[str, Any]) -> dict[Port, Split]:
    """`{400GE1/0/1-8: 4x100}`, port by port."""
    expand_ports(given)  # the limit holds for all the ranges together
    splits: dict[Port, Split] = {}
    for ports, text in given.items():
        if not (match := _WRITTEN.fullmatch(str(text))):
            raise UnreadableError(f"{shown(text)} is not a breakout", "write lanes and Gb/s, as in `4x100`")
        split = Split(int(match[1]), int(match[2]))
        for port in expand_ports([ports]):
            if port.lane:
                raise UnreadableError(f"`{port}` is a lane", f"name the whole port, `{port.parent}`")
            if splits.setdefault(port, split) != split:
                raise UnreadableError(f"`{port}` is split in two ways", "keep one of them")
    return splits


def lanes_of(breakout: Mapping[Port, int]) -> dict[Port, int]:
    """Every lane, with its Gb/s."""
    return {
        Port(f"{port}:{lane}"): gbps
        for port, gbps in breakout.items()
        for lane in range(1, port.gbps // gbps + 1)
    }


def written(breakout: Mapping[Port, int]) -> dict[str, str]:
    """As an inventory holds it."""
    return {str(port): str(Split(port.gbps // gbps, gbps)) for port, gbps in breakout.items()}


def _known(model: Model, port: Port) -> tuple[Split, ...]:
    return _SPLITS[model.dialect.name.partition("-")[0]].get(port.gbps, ())


def can_split(model: Model, port: Port, gbps: int) -> bool:
    return model.has_port(port) and any(split.gbps == gbps for split in _known(model, port))


def lane_speeds(model: Model, splits: Mapping[Port, Split]) -> dict[Port, int]:
    """The Gb/s of one lane for each port, if the model can split it so."""
    for port, split in splits.items():
        if not model.has_port(port):
            raise UnreadableError(f"model {model.name} has no port {port} to split", "correct `breakout`")
        if split not in (known := _known(model, port)):
            raise UnreadableError(
                f"no `{split}` breakout is known for {port} of model {model.name}",
                f"write {in_backticks(map(str, known))}"
                if known
                else "split it yourself, and give its lanes' `speeds` instead",
            )
    return {port: split.gbps for port, split in splits.items()}


def gone(breakout: Mapping[Port, int], ports: Iterable[Port]) -> tuple[Port, ...]:
    """Those that do not exist once the ports are split: a whole port, or a lane past the last."""
    return tuple(
        port
        for port in (ports if breakout else ())
        if port.parent in breakout and not 0 < port.lane <= port.gbps // breakout[port.parent]
    )
