"""The fabric laid out by tiers: named boxes while they fit, then a grid of squares."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from fabric import words
from fabric.report.document import Report
from fabric.site.model import Site

WIDTH = 1100
_LEFT = 84  # for the tiers' names
_SPAN = WIDTH - _LEFT - 8
_GAP = 68  # between tiers
_CHARACTER = 6.8  # about the width of one in a label
_TAG_HEIGHT = 18
_SQUARE_PITCH = _SPAN / 64
_MAX_SERVERS = 144  # of more, only those that findings point at are drawn
_MAX_SINGLED_OUT = 8
_MAX_CABLES = 600
_MAX_PAUSED = 24  # of more, only one path of each storm is drawn


class Node(NamedTuple):
    name: str
    x: float  # of its centre
    y: float
    width: float
    height: float
    labelled: bool
    tone: str
    title: str


class Caption(NamedTuple):
    x: float
    y: float
    text: str
    width: float = 0


class Drawing(NamedTuple):
    height: float
    tiers: list[Caption]
    nodes: list[Node]
    cables: str  # an SVG path
    hops: list[str]
    origins: list[Node]
    tags: list[Caption]
    remarks: list[str]
    paths_only: bool
    width: int = WIDTH


def draw(report: Report) -> Drawing | None:
    if not report.site or not report.site.switches:
        return None
    layout = _Layout(report, report.site)
    nodes, remarks = layout.nodes, layout.remarks
    cables = _pairs(((link.a.host, link.b.host) for link in report.site.fabric_links), nodes)
    crowded = len(cables) > _MAX_CABLES
    if crowded:
        remarks.append(f"The {words.counted(len(report.site.fabric_links), 'cable')} are not drawn.")
    paused = [hop for storm in report.storms for hop in storm.hops]
    if paths_only := bool(paused) and (crowded or len(paused) > _MAX_PAUSED):
        remarks.append("For each storm, one path from a far victim to the origin is shown.")
        paused = [hop for storm in report.storms[:_MAX_SINGLED_OUT] for hop in report.path(storm)]
    hops = _pairs(((hop.sender.host, hop.receiver.host) for hop in paused), nodes)
    origins = [nodes[name] for name in layout.culprits if name in nodes]
    tags = {node.name: _tag(node, "origin") for node in origins[:_MAX_SINGLED_OUT]}
    if paths_only:
        for node in (node for hop in hops for node in hop if not node.labelled):
            if not any(_overlap(_tag(node, ""), other) for other in tags.values()):
                tags[node.name] = _tag(node, "")
    return Drawing(
        layout.bottom - _GAP + (32 if tags else 8),
        layout.tiers,
        list(nodes.values()),
        "" if crowded else "".join(_curve(*pair) for pair in cables),
        [_curve(*pair) for pair in hops],
        origins,
        list(tags.values()),
        remarks,
        paths_only,
    )


class _Layout:
    def __init__(self, report: Report, site: Site) -> None:
        self._report, self._site = report, site
        self.culprits = dict.fromkeys((storm.server or storm.origin).host for storm in report.storms)
        self.nodes: dict[str, Node] = {}
        self.tiers: list[Caption] = []
        self.remarks: list[str] = []
        self.bottom = 14.0
        for role in ("core", "spine", "leaf"):
            self._add_tier(role, [name for name, switch in site.switches.items() if switch.role == role])
        self._add_tier("server", self._servers())

    def _servers(self) -> list[str]:
        """In the order of their switches, so that few cables cross."""
        servers = list(self._site.servers)
        if len(servers) > _MAX_SERVERS:
            troubled = (s for s in servers if self._tone(s) in ("error", "unknown", "warning"))
            pointed_at = dict.fromkeys((*(s for s in self.culprits if s in self._site.servers), *troubled))
            servers = list(pointed_at)[:_MAX_SINGLED_OUT]
            total = words.counted(len(self._site.servers), "server")
            self.remarks.append(f"Of {total}, only a few that findings point at are drawn.")
        return sorted(servers, key=self._below)

    def _below(self, server: str) -> float:
        peers = (link.other(server).host for link in self._site.cables[server].values())
        across = [self.nodes[peer].x for peer in peers if peer in self.nodes]
        return sum(across) / len(across) if across else WIDTH

    def _add_tier(self, role: str, names: Sequence[str]) -> None:
        if not names:
            return
        pitch = max(_SPAN / len(names), 0 if role == "server" else _SQUARE_PITCH)
        per_row = round(_SPAN / pitch)
        needed = _CHARACTER * max(map(len, names)) + 10
        labelled = needed + 4 <= pitch
        width = min(max(needed + 8, 72), pitch - 4) if labelled else min(0.8 * pitch, 22)
        height = (24 if role == "server" else 32) if labelled else max(width, 12)
        total = len(self._site.servers if role == "server" else names)
        self.tiers.append(Caption(0, self.bottom + height / 2, f"{role} · {total:,}"))
        for index, name in enumerate(names):
            row, column = divmod(index, per_row)
            x, y = _LEFT + (column + 0.5) * pitch, self.bottom + row * pitch + height / 2
            self.nodes[name] = Node(name, x, y, width, height, labelled, self._tone(name), self._title(name))
        self.bottom += (ceil(len(names) / per_row) - 1) * pitch + height + _GAP

    def _tone(self, name: str) -> str:
        return "origin" if name in self.culprits else self._report.tone(name)

    def _title(self, name: str) -> str:
        switch = self._site.switches.get(name)
        codes = dict.fromkeys(f"{each.severity}: {each.code}" for each in self._report.by_host.get(name, ()))
        stalled = ["stalled by pauses"] * (self._tone(name) == "stalled")
        return "\n".join([f"{name}, {switch.model.name}" if switch else name, *stalled, *codes])


def _pairs(ends: Iterable[tuple[str, str]], nodes: Mapping[str, Node]) -> list[tuple[Node, Node]]:
    return [(nodes[a], nodes[b]) for a, b in dict.fromkeys(ends) if a in nodes and b in nodes and a != b]


def _curve(start: Node, end: Node) -> str:
    """From edge to edge; between equals, an arch above them."""
    if start.y == end.y:
        y = start.y - start.height / 2
        return f"M{start.x:.0f} {y:.0f}Q{(start.x + end.x) / 2:.0f} {y - 26:.0f} {end.x:.0f} {y:.0f}"
    down = 1 if end.y > start.y else -1
    y1, y2 = start.y + down * start.height / 2, end.y - down * end.height / 2
    # Each cable leaves towards its far end, so that those of one box fan out.
    x1, x2 = (a.x + (b.x - a.x) / _SPAN * a.width * 0.45 for a, b in ((start, end), (end, start)))
    return f"M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}"


def _overlap(one: Caption, other: Caption) -> bool:
    return abs(one.x - other.x) < (one.width + other.width) / 2 and abs(one.y - other.y) < _TAG_HEIGHT


def _tag(node: Node, word: str) -> Caption:
    text = word if node.labelled else f"{word} {node.name}".strip()
    width = _CHARACTER * len(text) + 12
    return Caption(min(node.x, WIDTH - width / 2), node.y + node.height / 2 + 17, text, width)
