"""`fabricc explain`."""

import textwrap
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fabric import api
from fabric.cli import options
from fabric.cli.output import emit, emit_json
from fabric.errors import InputError
from fabric.grouping import by_key

if TYPE_CHECKING:
    from fabric.checks.journey import Decision
    from fabric.site.model import Site, Switch
    from fabric.site.ports import Port

_WIDTH = 96
_USAGE = "for example `fabricc explain headroom-short`, or `fabricc explain --dscp 24 --host Leaf1`"

Answer = tuple[dict[str, Any], str]  # as JSON and as text


def explain(
    code: Annotated[str | None, Argument(help="A finding's code. Without one, all are listed.")] = None,
    dscp: Annotated[
        str | None, Option("--dscp", metavar="DSCP", help="A number, or a name like cs3.")
    ] = None,
    host: Annotated[str | None, Option("--host", metavar="SWITCH", help="By default the first.")] = None,
    port: Annotated[str | None, Option("--port", metavar="PORT", help="By default the first.")] = None,
    inventory: options.Inventory = options.INVENTORY,
    source: options.From = None,
    format: options.TextOrJson = "text",
    output: options.Output = None,
) -> None:
    """Explain a finding's code, or the way of one DSCP through one port.

    Example: fabricc explain headroom-short

    Example: fabricc explain --dscp 24 --host Leaf1 --port 100GE1/0/1
    """
    if dscp is not None and code is None:
        document, text = _journey(inventory, source, dscp, host, port)
    elif dscp is not None or host or port or source:
        raise InputError("give either a code, or `--dscp` with its host and port", _USAGE)
    else:
        document, text = _code(code) if code else _all_codes()
    if format == "json":
        emit_json(document, output)
    else:
        emit(text, output)


def _code(code: str) -> Answer:
    from fabric.checks.codes import explanation

    found = explanation(code)
    parts = [
        f"{found.code}: {found.summary}",
        f"Why\n{_paragraph(found.why)}",
        f"Example\n{textwrap.indent(found.example, '    ')}",
        f"Fix\n{_paragraph(found.fix)}",
    ]
    return found._asdict(), "\n\n".join(parts)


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
    return {"codes": [each._asdict() for each in explanations().values()]}, text


def _journey(inventory: Path, source: Path | None, text: str, host: str | None, name: str | None) -> Answer:
    from fabric.checks.journey import journey
    from fabric.report.wording import one_line
    from fabric.vrp.snapshot import read_snapshots, reading_of

    dscp, site = _dscp(text), api.load(inventory)
    switch = _switch(site, host)
    port = _port(switch, name)
    reading = reading_of(read_snapshots(source, [switch.name])[switch.name]) if source else None
    found = journey(site, switch, port, dscp, reading)
    steps = [
        {**step._asdict(), "source": step.source and {"file": step.source.file, "line": step.source.line}}
        for step in found.steps
    ]
    lines = [f"DSCP {dscp} on {switch.name} {port} ({switch.model.name})", *map(_line, found.steps)]
    document = {"host": switch.name, "port": port, "dscp": dscp, **found._asdict(), "steps": steps}
    return document, "\n".join(map(one_line, lines))


def _line(step: "Decision") -> str:
    return f"  {step.name:<12} {step.value:<40}  [{step.source or step.origin}]"


def _dscp(text: str) -> int:
    from fabric.site.dialects import DSCPS
    from fabric.site.problems import UnreadableError, shown
    from fabric.site.spellings import read_dscps

    with suppress(UnreadableError):
        if len(dscps := read_dscps(text)) == 1 and dscps[0] in DSCPS:
            return dscps[0]
    raise InputError(f"{shown(text)} is not a DSCP", "give a number from 0 to 63, or a name such as `af41`")


def _switch(site: "Site", host: str | None) -> "Switch":
    from fabric.site.problems import shown, suggestion

    for switch in site.select_switches():
        if host is None or switch.name.lower() == host.lower():
            return switch
    raise InputError(
        f"there is no switch {shown(host)}", suggestion(str(host), site.switches, "see hosts.yaml")
    )


def _port(switch: "Switch", name: str | None) -> "Port":
    from fabric.site.ports import parse_port
    from fabric.site.problems import shown

    if name is None and not switch.ports:
        raise InputError(f"`{switch.name}` has no managed port", "give it `ports` or cables")
    if not (port := switch.ports[0] if name is None else parse_port(name)):
        raise InputError(f"{shown(name)} is not a port", "write it as `100GE1/0/1`")
    return port
