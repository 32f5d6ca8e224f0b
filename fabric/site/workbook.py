"""The sheets of an XLSX workbook as text cells, with merged cells filled in."""

import io
import re
import warnings
import zipfile
from datetime import date
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.cell import coordinate_to_tuple

from fabric.errors import InputError
from fabric.files import MIB
from fabric.findings import Source
from fabric.site.sheets import MAX_COLUMNS, MAX_ROWS, UNCALCULATED, Row, Sheet, too_many_rows

MAX_UNPACKED_BYTES = 128 * MIB
MAX_PACKING_RATIO = 50  # real sheets pack 10 to 20 times; small workbooks are exempt
_SMALL_BYTES = 2 * MIB
_MAX_PARTS = 2000

# openpyxl's streaming reader tells neither which cells are merged nor which hold a formula without a result.
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+[0-9]+):([A-Z]+[0-9]+)""")
_NO_RESULT = re.compile(rb'<c r="([A-Z]+[0-9]+)"(?: s="[0-9]+")?><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def workbook_sheets(name: str, data: bytes) -> list[Sheet]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            unpacked = _unpack(name, data)
            book = openpyxl.load_workbook(unpacked, read_only=True, data_only=True, keep_links=False)
            sheets: list[Sheet] = []
            room = MAX_ROWS
            for sheet in book.worksheets:
                rows = _rows(sheet, room)
                if (room := room - len(rows)) < 0:
                    raise too_many_rows(name)
                sheets.append(Sheet(rows, sheet.title, hidden=sheet.sheet_state != "visible"))
            return sheets
    except InputError:
        raise
    except Exception:  # a damaged workbook fails anywhere in zipfile, the XML parser or openpyxl
        fix = "save it again as XLSX without a password, or as CSV"
        raise InputError("the file is not a readable XLSX workbook", fix, Source(name)) from None


def _unpack(name: str, data: bytes) -> io.BytesIO:
    """A copy without pictures or compression, in which no part is larger than it claims."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = [part for part in archive.infolist() if part.filename.lower().endswith((".xml", ".rels"))]
    size, packed = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
    limit = min(MAX_UNPACKED_BYTES, max(_SMALL_BYTES, MAX_PACKING_RATIO * min(packed, len(data))))
    if size > limit or len(parts) > _MAX_PARTS:
        raise InputError(
            f"the workbook unpacks past the limit of {MAX_UNPACKED_BYTES // MIB} MiB, "
            f"{MAX_PACKING_RATIO} times its size or {_MAX_PARTS:,} parts",
            "save the cabling sheet alone, as CSV",
            Source(name),
        )
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("no spreadsheet packs its parts this way")
            content = archive.open(part).read(part.file_size)
            if b"<!ENTITY" in content:
                raise ValueError("no spreadsheet defines XML entities")
            target.writestr(part.filename, content)
    return copy


def _rows(sheet: Any, room: int) -> list[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    table = [
        [_text(value) for value in values[:MAX_COLUMNS]]
        for values in islice(sheet.iter_rows(values_only=True), room + 1)
    ]
    with sheet._get_source() as source:
        markup = source.read()
    for reference in _NO_RESULT.findall(markup) if b"<f" in markup else ():
        _put(table, *coordinate_to_tuple(reference.decode()), UNCALCULATED)
    _fill_merged(table, _MERGED.findall(markup))
    return [Row(number, cells) for number, cells in enumerate(table, 1)]


def _fill_merged(table: list[list[str]], ranges: list[tuple[bytes, bytes]]) -> None:
    """Downwards only: a cell that is merged across columns is a title."""
    filled: set[tuple[int, int]] = set()
    for first, last in ranges:
        (top, column), (bottom, _) = coordinate_to_tuple(first.decode()), coordinate_to_tuple(last.decode())
        if top <= len(table) and column <= len(table[top - 1]):
            for row in range(top + 1, min(bottom, len(table)) + 1):
                if (row, column) in filled:
                    raise ValueError("merged cells overlap")
                filled.add((row, column))
                _put(table, row, column, table[top - 1][column - 1])


def _put(table: list[list[str]], row: int, column: int, text: str) -> None:
    if column <= MAX_COLUMNS:
        cells = table[row - 1]
        cells += [""] * (column - len(cells))
        cells[column - 1] = text


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.4f}"  # three places could mean thousands
    if isinstance(value, date):
        return value.isoformat()[:10]
    return str(value)
