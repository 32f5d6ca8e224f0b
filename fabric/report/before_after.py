"""Changes as tables of settings, with switches that change alike shown once."""

from collections.abc import Iterable
from typing import NamedTuple

from fabric.compiler.change import Change
from fabric.compiler.diff import differences
from fabric.grouping import by_key
from fabric.qos.naming import SYSNAME
from fabric.report import wording
from fabric.site.ports import port_ranges


class SettingRow(NamedTuple):
    setting: str
    ports: str
    before: str
    after: str


class AlikeChanges(NamedTuple):
    changes: list[Change]
    rows: tuple[SettingRow, ...]

    @property
    def hosts(self) -> str:
        return host_ranges(change.switch.name for change in self.changes)

    @property
    def model(self) -> str:
        return self.changes[0].switch.model.name


def host_ranges(hosts: Iterable[str]) -> str:
    """Ranges from nine names on, and none left out."""
    hosts = list(hosts)
    return wording.names(hosts, len(hosts))


def groups(changes: Iterable[Change]) -> list[AlikeChanges]:
    alike = by_key(((change.switch.model.name, _rows(change)), change) for change in changes if change.stages)
    return [AlikeChanges(same, rows) for (_, rows), same in alike.items()]


def _rows(change: Change) -> tuple[SettingRow, ...]:
    ports: dict[tuple[str, str, str], list[str]] = {}
    for each in differences(change.switch.dialect, change.running, change.wanted):
        own_name = each.setting is SYSNAME and change.wanted.sysname == change.switch.sysname
        after = "the switch's own name" if own_name else each.wanted
        ports.setdefault((each.label, each.actual, after), []).extend([each.port] if each.port else [])
    return tuple(
        SettingRow(setting, ", ".join(port_ranges(names)), before, after)
        for (setting, before, after), names in ports.items()
    )
