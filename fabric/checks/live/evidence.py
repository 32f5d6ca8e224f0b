"""Which check needs which display, and how much of its ground each has proved."""

from collections import defaultdict
from collections.abc import Iterable, Set
from functools import cache

from fabric.checks.codes import explanations
from fabric.findings import Proof


@cache
def checks_needing(command: str) -> tuple[str, ...]:
    return tuple(code for code, declared in explanations().items() if command in declared.needs)


class Tally:
    """The ports of one switch. A check proves those that it covers, unless it or its evidence is in doubt."""

    def __init__(self) -> None:
        self._covered: dict[str, set[str]] = defaultdict(set)
        self._doubted: dict[str, set[str | None]] = defaultdict(set)

    def cover(self, code: str, ports: Iterable[str]) -> None:
        self._covered[code].update(ports)

    def doubt(self, codes: Iterable[str], port: str | None) -> None:
        """None stands for the whole switch."""
        for code in codes:
            self._doubted[code].add(port)

    def doubted(self, code: str) -> Set[str | None]:
        return self._doubted.get(code, frozenset())

    def include_doubts(self, other: "Tally") -> None:
        for code, ports in other._doubted.items():
            self._doubted[code] |= ports

    def proof(self, code: str, ports: Set[str], down: Set[str]) -> Proof:
        doubted = self.doubted(code)
        count = 0 if None in doubted else len(ports - doubted - down)
        return Proof(code, count, len(ports), explanations()[code].counts)

    def proofs(self, down: Set[str]) -> list[Proof]:
        return [self.proof(code, ports, down) for code, ports in self._covered.items()]
