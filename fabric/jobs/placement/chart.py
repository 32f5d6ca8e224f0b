"""The tree as a picture: the top tier on the left, and a row of servers for each leaf group."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from fabric import resources
from fabric.findings import Finding
from fabric.grouping import by_key
from fabric.jobs.placement.tree import SwitchGroup, walk
from fabric.jobs.placement.views import caption, title

MARGIN, HEADER, GAP = 24, 76, 10
BOX_WIDTH, BOX_HEIGHT, COLUMN = 190, 46, 230
CHIP_HEIGHT, CHIP_GAP, SERVERS_WIDTH = 22, 4, 620
CHARACTER_WIDTH, LONGEST_NAME = 7.3, 23


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    style: str
    name: str
    tooltip: str
    caption: str = ""


@dataclass
class _Drawing:
    columns: dict[int, int]  # x, by tier; the servers are tier 0
    chip_width: int
    warnings: dict[str, list[str]]
    bottom: float = HEADER
    groups: list[Box] = field(default_factory=list)
    servers: list[Box] = field(default_factory=list)
    wires: list[str] = field(default_factory=list)

    def add(self, group: SwitchGroup) -> Box:
        """A parent stands level with its first child, so that a tall chart reads from the top."""
        children = [self.add(child) for child in group.children]
        x, y, name = self.columns[group.tier], children[0].y if children else self.bottom, title(group)
        box = Box(x, y, BOX_WIDTH, BOX_HEIGHT, group.kind, _shortened(name), name, caption(group))
        self.groups.append(box)
        start, middle = f"M{x + BOX_WIDTH} {y + BOX_HEIGHT / 2}", x + (BOX_WIDTH + COLUMN) / 2
        self.wires += (f"{start}H{middle}V{child.y + BOX_HEIGHT / 2}H{child.x}" for child in children)
        if group.servers:
            self.wires.append(f"{start}H{self.columns[0]}")
            self._add_servers(group.servers)
        return box

    def _add_servers(self, servers: Sequence[str]) -> None:
        step_x, step_y = self.chip_width + CHIP_GAP, CHIP_HEIGHT + CHIP_GAP
        per_row, top = SERVERS_WIDTH // step_x, self.bottom + (BOX_HEIGHT - CHIP_HEIGHT) / 2
        for number, server in enumerate(servers):
            row, column = divmod(number, per_row)
            warnings = self.warnings.get(server, [])
            style, tooltip = "server stray" if warnings else "server", "\n".join([server, *warnings])
            x, y = self.columns[0] + column * step_x, top + row * step_y
            self.servers.append(Box(x, y, self.chip_width, CHIP_HEIGHT, style, _shortened(server), tooltip))
        self.bottom += BOX_HEIGHT + (ceil(len(servers) / per_row) - 1) * step_y + GAP


def chart(
    roots: Sequence[SwitchGroup], findings: Sequence[Finding], nic: str | None, html: bool = False
) -> str:
    servers = [server for root in roots for server in root.all_servers()]
    tiers = [*sorted({group.tier for group in walk(roots)}, reverse=True), 0]
    strays = (finding for finding in findings if finding.code == "miscabled-rail")
    drawing = _Drawing(
        columns={tier: MARGIN + number * COLUMN for number, tier in enumerate(tiers)},
        chip_width=ceil(max(len(_shortened(server)) for server in servers) * CHARACTER_WIDTH) + 14,
        warnings=by_key((place.host, finding.message) for finding in strays for place in finding.where),
    )
    for root in roots:
        drawing.add(root)
    template = resources.templates().get_template(f"topology/chart.{'html' if html else 'svg'}.j2")
    return template.render(
        drawing=drawing,
        findings=findings,
        heading=f"Network topology, rail {nic}" if nic else "Network topology",
        margin=MARGIN,
        width=max(640, max(box.x + box.width for box in drawing.servers) + MARGIN),
        height=drawing.bottom + MARGIN - GAP,
    )


def _shortened(name: str) -> str:
    """Both ends stay, since names tend to differ at the end."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
