"""The tree, a ring and a matrix, as text and as JSON values."""

from collections.abc import Iterator, Sequence
from typing import Any

from fabric.jobs.placement.choose import Ring
from fabric.jobs.placement.tree import SwitchGroup
from fabric.report.columns import columns
from fabric.site.hostlist import fold
from fabric.words import counted


def caption(group: SwitchGroup) -> str:
    return f"{group.kind}, NCD {group.distance}, {counted(len(group.all_servers()), 'server')}"


def title(group: SwitchGroup) -> str:
    return fold(group.switches) or ("no leaf" if group.servers else "between cores")


def tree_lines(group: SwitchGroup, first: str = "", rest: str = "") -> Iterator[str]:
    servers = f": {fold(group.servers)}" if group.servers else ""
    yield f"{first}{title(group)} ({caption(group)}){servers}"
    for child in group.children:
        branch, trunk = ("└── ", "    ") if child is group.children[-1] else ("├── ", "│   ")
        yield from tree_lines(child, rest + branch, rest + trunk)


def tree_document(group: SwitchGroup) -> dict[str, Any]:
    return {
        "tier": group.tier,
        "ncd": group.distance,
        "switches": group.switches,
        "servers": group.servers,
        "children": [tree_document(child) for child in group.children],
    }


def ring_document(ring: Ring) -> dict[str, Any]:
    return {
        "nodes": ring.nodes,
        "distances": ring.distances,
        "hops": ring.hops(),
        "open_hops": ring.hops(closed=False),
    }


def ring_text(ring: Ring, best: Ring | None = None) -> str:
    """`best` is the best order of the same servers."""
    rows = [("closed ring", ring.hops()), ("open chain", ring.hops(closed=False))]
    rows += [("best closed ring", best.hops())] if best else []
    hops = columns(
        ("Hops", *(f"NCD {each}" for each in ring.hops())), ((name, *row.values()) for name, row in rows)
    )
    order = columns(("Node", "NCD to the next"), zip(ring.nodes, ring.distances or ("-",), strict=True))
    advice = f"\n\nA better order: {','.join(best.nodes)}" if best and best is not ring else ""
    return f"{order}\n\n{hops}{advice}"


def matrix_rows(names: Sequence[str], matrix: Sequence[Sequence[int | None]]) -> list[list[str]]:
    return [
        [name, *("-" if distance is None else str(distance) for distance in row)]
        for name, row in zip(names, matrix, strict=True)
    ]
