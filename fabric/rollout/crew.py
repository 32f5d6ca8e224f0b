"""What every step of one command works with: the connections, the journal and the user."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import TypeVar

from fabric.errors import FabriccError
from fabric.findings import Finding, Place
from fabric.journal.history import History
from fabric.journal.transcripts import Transcripts
from fabric.rollout.contact import Contact
from fabric.rollout.operator import Operator, Settings
from fabric.site.model import Site
from fabric.transport.fleet import Fleet

Value = TypeVar("Value")


@dataclass(frozen=True)
class Crew:
    site: Site
    settings: Settings
    fleet: Fleet
    history: History
    operator: Operator
    transcripts: Transcripts

    def contact(self, host: str) -> Contact:
        switch = self.site.switches[host]
        return Contact(switch, self.fleet, self.history, self.operator, self.settings.reboot_timeout)

    def each(
        self, title: str, hosts: Collection[str], task: Callable[[str], Value]
    ) -> tuple[dict[str, Value], list[Finding]]:
        """The values of the switches on which the task worked, and the failures of the others."""
        values: dict[str, Value] = {}
        failures: list[Finding] = []
        if not hosts:
            return values, failures
        switches = [self.site.switches[host] for host in hosts]
        with self.operator.working(title, len(hosts)):
            results = self.fleet.run(
                switches, lambda each: task(each.name), self.operator.switch_done, keep=True
            )
        for host, result in results.items():
            if isinstance(result, FabriccError):
                failures += (replace(each, where=each.where or (Place(host),)) for each in result.findings)
            else:
                values[host] = result
        return values, failures
