"""`fabricc explain`."""

from typing import Annotated

from typer import Argument, Option

from fabric import api
from fabric.cli import options
from fabric.cli.output import emit_answer
from fabric.errors import InputError

_USAGE = "for example `fabricc explain headroom-short`, or `fabricc explain --dscp 24 --host Leaf1`"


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
        answer = api.explain_dscp(inventory, dscp, host=host, port=port, source=source)
    elif dscp is not None or host or port or source:
        raise InputError("give either a code, or `--dscp` with its host and port", _USAGE)
    else:
        answer = api.explain(code)
    emit_answer(answer, format, output)
