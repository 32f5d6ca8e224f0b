"""The sheets of an XLSX workbook as text cells, with merged cells filled in."""

import io
import posixpath
import re
import warnings
import zipfile
from bisect import bisect
from collections.abc import Iterator
from datetime import date
from typing import Any
from xml.etree.ElementTree import fromstring

from openpyxl import load_workbook
from openpyxl.utils.cell import coordinate_to_tuple

from fabric.errors import InputError
from fabric.files import MIB
from fabric.findings import Source
from fabric.site.sheets import MAX_COLUMNS, MAX_ROWS, UNCALCULATED, Row, Sheet, too_many_rows

Table = dict[int, list[str]]  # cells by row number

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
            book = load_workbook(unpacked, read_only=True, data_only=True, keep_links=False)
            archive = zipfile.ZipFile(unpacked)
            parts = _sheet_parts(archive)
            sheets: list[Sheet] = []
            numbers = iter(range(MAX_ROWS + len(book.worksheets)))
            for sheet in book.worksheets:
                rows = _rows(sheet, archive.read(parts[sheet.title]), numbers)
                if next(numbers, None) is None:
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


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """The file that holds each sheet, by its title."""
    [book] = _related(archive, "", "/officeDocument").values()
    parts = _related(archive, book, "/worksheet")
    return {
        sheet.attrib["name"]: parts[value]
        for sheet in fromstring(archive.read(book)).iterfind("{*}sheets/*")
        for key, value in sheet.items()
        if key.endswith("}id") and value in parts
    }


def _related(archive: zipfile.ZipFile, part: str, kind: str) -> dict[str, str]:
    folder, file = posixpath.split(part)
    return {
        each.attrib["Id"]: posixpath.normpath(posixpath.join(folder, each.attrib["Target"])).lstrip("/")
        for each in fromstring(archive.read(posixpath.join(folder, "_rels", f"{file}.rels")))
        if each.attrib["Type"].endswith(kind)
    }


def _rows(sheet: Any, markup: bytes, numbers: Iterator[int]) -> list[Row]:
    """Each row, blank ones too, uses up one of `numbers`."""
    sheet.reset_dimensions()  # some programs state them wrongly
    table: Table = {}
    for number, (values, _) in enumerate(zip(sheet.iter_rows(values_only=True), numbers, strict=False), 1):
        if values and any(cells := [_text(value) for value in values[:MAX_COLUMNS]]):
            table[number] = cells
    for reference in _NO_RESULT.findall(markup) if b"<f" in markup else ():
        _put(table, *coordinate_to_tuple(reference.decode()), UNCALCULATED)
    _fill_merged(table, _MERGED.findall(markup))
    return [Row(*row) for row in sorted(table.items())]


def _fill_merged(table: Table, ranges: list[tuple[bytes, bytes]]) -> None:
    """Downwards only: a cell that is merged across columns is a title. A blank row stays blank."""
    numbers = sorted(table)
    filled: set[tuple[int, int]] = set()
    for first, last in ranges:
        (top, column), (bottom, _) = coordinate_to_tuple(first.decode()), coordinate_to_tuple(last.decode())
        if column <= len(table.get(top, ())):
            for row in numbers[bisect(numbers, top) : bisect(numbers, bottom)]:
                if (row, column) in filled:
                    raise ValueError("merged cells overlap")
                filled.add((row, column))
                _put(table, row, column, table[top][column - 1])


def _put(table: Table, row: int, column: int, text: str) -> None:
    if column <= MAX_COLUMNS:
        cells = table.setdefault(row, [])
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
