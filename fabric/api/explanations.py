"""What a finding's code means, and the way of one DSCP through one port."""

from __future__ import annotations

import textwrap
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fabric.api.answer import Answer
from fabric.api.arguments import (
    Folder,
    site_of,
)
from fabric.errors import InputError
from fabric.grouping import by_key

if TYPE_CHECKING:
    from fabric.checks.journey import Decision
    from fabric.site.model import Site, Switch
    from fabric.site.ports import Port

_WIDTH = 96


def explain(code: str | None = None) -> Answer:
    """Without a code, all are listed."""
    from fabric.checks.codes import explanation

    if not code:
        return _all_codes()
    found = explanation(code)
    parts = [
        f"{found.code}: {found.summary}",
        f"Why\n{_paragraph(found.why)}",
        f"Example\n{textwrap.indent(found.example, '    ')}",
        f"Fix\n{_paragraph(found.fix)}",
    ]
    return Answer(found._asdict(), "\n\n".join(parts))


def _paragraph(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH, break_on_hyphens=False), "  ")


def _all_codes() -> Answer:
    from fabric.checks.codes import explanations

    topics = by_key((each.topic, each) for each in explanations().values())
    width = max(map(len, explanations()))
    text = "\n\n".join(
        "\n".join([topic, *(f"  {each.code:<{width}}  {each.summary}" for each in members)])
        for topic, members in topics.items()
    )
    return Answer({"codes": [each._asdict() for each in explanations().values()]}, text)


def explain_dscp(
    site: Site | Folder,
    dscp: int | str,
    *,
    host: str | None = None,
    port: str | None = None,
    source: Folder | None = None,
) -> Answer:
    """As planned or, with a `source`, as the backup runs. By default on the first switch and port."""
    from fabric.checks.journey import journey
    from fabric.report.wording import one_line
    from fabric.vrp.snapshot import read_snapshots, reading_of

    number, site = _dscp(str(dscp)), site_of(site)
    switch = _switch(site, host)
    entry = _port(switch, port)
    reading = reading_of(read_snapshots(Path(source), [switch.name])[switch.name]) if source else None
    found = journey(site, switch, entry, number, reading)
    steps = [
        {**step._asdict(), "source": step.source and {"file": step.source.file, "line": step.source.line}}
        for step in found.steps
    ]
    lines = [f"DSCP {number} on {switch.name} {entry} ({switch.model.name})", *map(_line, found.steps)]
    document = {"host": switch.name, "port": entry, "dscp": number, **found._asdict(), "steps": steps}
    return Answer(document, "\n".join(map(one_line, lines)))


def _line(step: Decision) -> str:
    return f"  {step.name:<12} {step.value:<40}  [{step.source or step.origin}]"


def _dscp(text: str) -> int:
    from fabric.site.dialects import DSCPS
    from fabric.site.problems import UnreadableError, shown
    from fabric.site.spellings import read_dscps

    with suppress(UnreadableError):
        if len(dscps := read_dscps(text)) == 1 and dscps[0] in DSCPS:
            return dscps[0]
    raise InputError(f"{shown(text)} is not a DSCP", "give a number from 0 to 63, or a name such as `af41`")


def _switch(site: Site, host: str | None) -> Switch:
    from fabric.site.problems import shown, suggestion

    for switch in site.select_switches():
        if host is None or switch.name.lower() == host.lower():
            return switch
    raise InputError(
        f"there is no switch {shown(host)}", suggestion(str(host), site.switches, "see hosts.yaml")
    )


def _port(switch: Switch, name: str | None) -> Port:
    from fabric.site.ports import parse_port
    from fabric.site.problems import shown

    if name is None and not switch.ports:
        raise InputError(f"`{switch.name}` has no managed port", "give it `ports` or cables")
    if not (port := switch.ports[0] if name is None else parse_port(name)):
        raise InputError(f"{shown(name)} is not a port", "write it as `100GE1/0/1`")
    return port
