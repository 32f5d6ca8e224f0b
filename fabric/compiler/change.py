"""A change to one switch: ordered stages, each one commit."""

from dataclasses import dataclass
from typing import Literal

from fabric.findings import Finding
from fabric.qos.state import State
from fabric.site.model import Switch
from fabric.vrp.commands import Line

Impact = Literal["hitless", "loss", "shutdown", "reboot"]

IMPACTS: tuple[Impact, ...] = ("hitless", "loss", "shutdown", "reboot")
PRIORITY_3_REMAINS = "priority-3-remains"


@dataclass(frozen=True, eq=False)
class Stage:
    purpose: str
    lines: tuple[Line, ...]  # typed between `system-view` and `commit`
    before: State
    after: State
    needs: frozenset[Impact] = frozenset()  # every allowance that the stage needs
    when: str | None = None  # sent only if the read-back shows this
    save: bool = False
    reboot: bool = False

    @property
    def impact(self) -> Impact:
        return max(self.needs, key=IMPACTS.index, default="hitless")

    @property
    def commands(self) -> list[str]:
        """Exactly what is typed, from the user view back to the user view."""
        edit = ["system-view", *(line.text for line in self.lines), "commit", "return"] if self.lines else []
        return edit + ["save"] * self.save + ["reboot"] * self.reboot

    @property
    def shuts(self) -> list[str]:
        """The ports that this stage shuts down."""
        was = self.before.interfaces
        return [
            name
            for name, interface in self.after.interfaces.items()
            if interface.shutdown and name in was and not was[name].shutdown
        ]


@dataclass(frozen=True, eq=False)
class Change:
    switch: Switch
    running: State
    wanted: State
    stages: tuple[Stage, ...] = ()
    rollback: tuple[Stage, ...] = ()
    findings: tuple[Finding, ...] = ()  # after an error there are no stages

    @property
    def needs(self) -> frozenset[Impact]:
        return frozenset().union(*(stage.needs for stage in self.stages))
