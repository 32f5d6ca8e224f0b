"""Changes as commands: text to paste into a switch, and JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fabric.compiler.change import PRIORITY_3_REMAINS, Change, Stage
from fabric.compiler.diff import differences
from fabric.compiler.hitless import RouteStep
from fabric.report.wording import capped, one_line
from fabric.site.ports import port_ranges

_CONDITIONS = {PRIORITY_3_REMAINS: "only if `display dcb pfc` still lists queue 3"}
_NAMES_SHOWN = 12


def document(changes: Iterable[Change]) -> dict[str, Any]:
    return {
        "switches": [
            {
                "name": change.switch.name,
                "model": change.switch.model.name,
                "dialect": change.switch.dialect.name,
                "stages": [_stage(stage) for stage in change.stages],
                "rollback": [_stage(stage) for stage in change.rollback],
            }
            for change in changes
        ]
    }


def paste_text(changes: Iterable[Change], *, rollback: bool = False, explained: bool = False) -> str:
    """Switches that get the same commands are shown once. Comments start with `#`, which a switch skips.

    `explained` adds each setting's old and new value.
    """
    alike: dict[tuple[object, ...], list[tuple[Change, Sequence[Stage]]]] = {}
    for change in changes:
        if stages := change.rollback if rollback else change.stages:
            shape = tuple((_renames(stage) or stage.lines, stage.needs, stage.reboot) for stage in stages)
            alike.setdefault((change.switch.model.name, shape), []).append((change, stages))
    return "\n".join("\n".join(_section(same, explained)) + "\n" for same in alike.values())


def _stage(stage: Stage) -> dict[str, Any]:
    condition = {"when": stage.when} if stage.when else {}
    return {"impact": stage.impact, "purpose": stage.purpose, **condition, "commands": stage.commands}


def _renames(stage: Stage) -> bool:
    return stage.before.sysname != stage.after.sysname


def _section(same: list[tuple[Change, Sequence[Stage]]], explained: bool) -> Iterator[str]:
    first, stages = same[0]
    names = [change.switch.name for change, _ in same]
    for start in range(0, len(names), _NAMES_SHOWN):
        yield "# " + ", ".join(names[start : start + _NAMES_SHOWN])
    yield f"# {first.switch.model.name}, {first.switch.dialect.name}"
    if explained:
        yield from _explanation(change for change, _ in same)
    for number, stage in enumerate(stages):
        yield "#"
        yield f"# {number + 1}. {stage.purpose} [{stage.impact}]"
        if stage.when:
            yield f"# {_CONDITIONS[stage.when]}:"
            yield from (f"#   {line}" for line in _typed(stage))
        elif len({own[number].lines for _, own in same}) > 1:
            # Pasted as it stands, one switch's name would land on another.
            yield "# in the system view, type the switch's own line, then `commit` and `return`:"
            yield from (f"#   {own[number].lines[0].text}" for _, own in same)
            yield from _dialogues(stage)
        else:
            yield from _typed(stage)


def _explanation(changes: Iterable[Change]) -> Iterator[str]:
    ports: dict[str, dict[str, None]] = {}
    seen = set()
    for change in changes:
        states = change.running.nameless, change.wanted.nameless
        if states not in seen:
            seen.add(states)
            for _, setting, actual, wanted, port in differences(change.switch.dialect, *states):
                ports.setdefault(f"{setting}: {actual} -> {wanted}", {}).update({port: None} if port else {})
    for difference, own in ports.items():
        line = f"#   {difference}" + (f", on {', '.join(capped(port_ranges(own), 6))}" if own else "")
        yield one_line(line).replace("?", "")  # even in a comment, `?` acts at once


def _typed(stage: Stage) -> Iterator[str]:
    if stage.lines:
        yield "system-view"
        inside = ""
        for line in stage.lines:
            if line.text.removeprefix("undo ").startswith("port split "):
                yield "# type the next line alone, and answer y"
            yield (" " if inside else "") + line.text
            inside = line.view
        yield from ("commit", "return")
    yield from _dialogues(stage)


def _dialogues(stage: Stage) -> Iterator[str]:
    # A question takes the next pasted line for its answer, so each warning comes before its command.
    if stage.reboot:
        yield "# stop pasting here: type the next two lines alone, answer y to each, and log in again"
    elif stage.save:
        yield "# answer y"
    yield from ["save"] * stage.save + ["reboot"] * stage.reboot


def route_text(steps: Sequence[RouteStep]) -> str:
    """Points at the way to make the same move without loss."""
    if not steps:
        return ""
    return (
        "This change moves lossless traffic in place, which drops packets in any order.\n"
        "`fabricc apply --migrate` takes this route instead:\n" + "\n".join(step_lines(steps)) + "\n"
    )


def step_lines(steps: Sequence[RouteStep]) -> list[str]:
    return [f"  {number}. [{step.impact}] {step.who}: {step.what}" for number, step in enumerate(steps, 1)]
