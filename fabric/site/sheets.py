"""A table of text cells, from delimited text with any separator."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from fabric.errors import InputError
from fabric.findings import Source
from fabric.site.columns import MAX_HEADER_ROW
from fabric.site.redaction import MAX_SHOWN

MAX_ROWS = 2_000_000
MAX_COLUMNS = 100  # those to the right are not read
UNCALCULATED = "=?"  # stands for a formula that was saved without its result
FAILED_FORMULAS = frozenset(
    (UNCALCULATED, "#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#SPILL!")
)
_SEPARATORS = ",;\t|\uff0c\uff1b:^~ "


class Row(NamedTuple):
    number: int
    cells: Sequence[str]
    text: str = ""  # as in the file, where that is text
    height: int = 1  # in lines


class Sheet(NamedTuple):
    rows: Iterable[Row]  # without the blank ones
    name: str | None = None
    separator: str | None = None
    hidden: bool = False


def delimited_sheet(name: str, text: str, has_header: Callable[[Iterable[Row]], bool]) -> Sheet:
    """The separator is the one that reveals a header."""
    if text.count("\n") > MAX_ROWS:
        raise too_many_rows(name)
    lines = text.split("\n")
    head = [line[:10_000] for line in lines[:MAX_HEADER_ROW]]
    separator = next((each for each in _SEPARATORS if has_header(_loose_rows(head, each))), ",")
    return Sheet(_rows(name, lines, separator), separator=separator)


def too_many_rows(name: str) -> InputError:
    message = f"the file has more than the limit of {MAX_ROWS:,} rows"
    return InputError(message, "check that this is the right file", Source(name))


def _loose_rows(lines: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        yield from (Row(number, cells[:MAX_COLUMNS]) for number, cells in enumerate(reader, 1))


def _rows(name: str, lines: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            # A cell may hold line breaks, but not what looks like further rows.
            if reader.line_num > number and any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error
            if any(cells):
                del cells[MAX_COLUMNS:]
                yield Row(number, cells, lines[number - 1][:MAX_SHOWN], reader.line_num - number + 1)
            number = reader.line_num + 1
    except csv.Error:
        message = "a quote is not closed, or a cell is far too long"
        raise InputError(message, 'close or remove the `"`', Source(name, number)) from None


def _holds_rows(cell: str, separator: str) -> bool:
    return any(line.count(separator) >= 3 and "/" in line for line in cell.split("\n")[1:])
