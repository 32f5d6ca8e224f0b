"""A table of training runs: a column of nodes and a column of throughput."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from fabric.errors import InputError
from fabric.findings import Finding, Source
from fabric.servers.speedup.outcome import passed_over
from fabric.servers.speedup.scaling import ScalingRun
from fabric.site.cells import clean
from fabric.site.problems import shown
from fabric.site.sheets import Row, Sheet

_NODES = re.compile(r"(?:(?:n|num|number of|#) ?)?(?:nodes?|servers?|hosts?)(?: count)?|n|节点数?")
_THROUGHPUT = re.compile(
    r"(?:total )?throughput(?: ?\(.*\))?|total|(?:images|samples|tokens)(?:/s| per second)|吞吐量?"
)
_GROUPED = {".": r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?", ",": r"[0-9]{1,3}(?:\.[0-9]{3})+(?:,[0-9]+)?"}
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


def has_header(rows: Iterable[Row]) -> bool:
    return any(_columns(row, None) for row in rows)


def read_runs(name: str, sheet: Sheet) -> list[ScalingRun]:
    """No run at all if the sheet has no header."""
    cells = list(_cells(name, sheet))
    # A workbook's numbers arrive with a point. In text, any cell that is not ambiguous shows the mark.
    marks = {_decimal_mark(total) for _, total, _ in cells} - {None} or ({"."} if sheet.name else set())
    mark = marks.pop() if len(marks) == 1 else None
    return [ScalingRun(_count(nodes, row), _number(total, mark, row), row) for nodes, total, row in cells]


def unread_rows(name: str, sheet: Sheet, runs: Iterable[ScalingRun]) -> Iterator[Finding]:
    """Rows of figures that gave none of these runs. Those that the user hid or commented out are a note."""
    used = {run.source.line for run in runs if run.source}
    hidden: list[Source] = []
    stray: list[Source] = []
    for row in sheet.rows:
        cells = [cell for cell in (clean(cell).lstrip("# ") for cell in row.cells) if cell]
        figures = sum(bool(re.fullmatch(r"[0-9][0-9.,' ]*", cell)) for cell in cells)
        if row.number not in used and figures >= 2:
            meant = sheet.hidden or "".join(row.cells).lstrip().startswith("#")
            (hidden if meant else stray).append(Source(name, row.number, row.text, sheet.name))
    if hidden:
        yield passed_over(hidden, "info", "of figures is hidden or commented out", "restore it, if it counts")
    if stray:
        help = "if it is a run, put it under the headers `nodes` and `throughput`; if not, start it with `#`"
        yield passed_over(stray, "unknown", "of figures is outside the table of runs", help)


def _cells(name: str, sheet: Sheet) -> Iterator[tuple[str, str, Source]]:
    columns = None
    for row in sheet.rows:
        source = Source(name, row.number, row.text, sheet.name)
        if header := _columns(row, source):
            columns = header
        elif columns and not "".join(row.cells).lstrip().startswith(("#", "```")):
            nodes, total = (
                re.sub(r"[\s'\u2019]", "", clean("".join(row.cells[at : at + 1]))) for at in columns[:2]
            )
            if sheet.separator == "," and any(map(clean, row.cells[columns[2] :])):
                raise InputError(
                    "the row has more cells than the header", "write numbers without commas", source
                )
            if nodes or total:
                yield nodes, total, source


def _columns(row: Row, source: Source | None) -> tuple[int, int, int] | None:
    """Those of the nodes and the throughput, and the header's width."""
    names = [re.sub(r"[\s_]+", " ", clean(cell).lower()) for cell in row.cells]
    nodes, totals = (
        [at for at, name in enumerate(names) if each.fullmatch(name)] for each in (_NODES, _THROUGHPUT)
    )
    if not (nodes and totals):
        return None
    if source and len(nodes + totals) > 2:
        raise InputError(
            "two columns could be the nodes, or the throughput", "rename the one that is not", source
        )
    return nodes[0], totals[0], len(names)


def _count(cell: str, source: Source) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})(?:[.,]0{1,2})?", cell)):
        raise InputError(f"{shown(cell)} is not a number of nodes", "write a whole number", source)
    return int(match[1])


def _decimal_mark(text: str) -> str | None:
    marks = re.findall("[.,]", text)
    if not marks or _AMBIGUOUS.fullmatch(text):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def _number(cell: str, mark: str | None, source: Source) -> Decimal:
    text = cell
    if mark is None and _AMBIGUOUS.fullmatch(text):
        help = "write it without a thousands separator, or with other than three decimals"
        raise InputError(f"the throughput {shown(text)} may be a decimal or thousands", help, source)
    mark = _decimal_mark(text) or mark or "."
    if re.fullmatch(_GROUPED[mark], text):
        text = text.replace("," if mark == "." else ".", "")
    if not re.fullmatch(r"[0-9]{0,30}[.,]?[0-9]{1,30}(?:[eE][+-]?[0-9]{1,2})?", text):
        raise InputError(f"{shown(cell)} is not a throughput", "write a number, without a unit", source)
    return Decimal(text.replace(",", "."))
