"""`fabricc parse`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fabric.cli import options
from fabric.cli.output import emit_json
from fabric.errors import UnknownError
from fabric.files import read_text
from fabric.findings import Source


def parse(
    command: Annotated[str, Argument(help="The command in full, with or without `interface X`.")],
    file: Annotated[Path, Argument(help="Its saved output, or - for stdin.", allow_dash=True)],
    output: options.Output = None,
    format: Annotated[options.Format, Option(hidden=True)] = "json",  # the rows are always JSON
) -> None:
    """Turn one saved `display` output into JSON rows.

    Example: fabricc parse "display dcb pfc" pfc.txt
    """
    import fabric.vrp.parse

    text = read_text(Path("/dev/stdin") if str(file) == "-" else file)
    try:
        rows = fabric.vrp.parse.parse(command, text)
    except UnknownError as error:
        raise UnknownError.of(replace(cause, source=Source(str(file))) for cause in error.findings) from None
    emit_json({"rows": rows}, output)
