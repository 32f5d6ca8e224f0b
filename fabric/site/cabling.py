"""The cabling list as integrators send it, in CSV or XLSX, read into one link for each cable."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
from pathlib import Path

from fabric.errors import InputError
from fabric.files import decode, read_bytes
from fabric.findings import Finding, Place, Source
from fabric.site.cells import (
    EndReader,
    clean,
    is_idle,
    is_management_port,
    is_power_cable,
    read_kind,
    read_length,
    unlabelled,
)
from fabric.site.columns import ENDS, MAX_HEADER_ROW, Columns, find_columns
from fabric.site.inventory import Host
from fabric.site.model import Link, LinkKind
from fabric.site.panels import Passage, PatchedPath, PatchEnd, Segment, passage, runs
from fabric.site.plan import Cabling
from fabric.site.ports import parse_port
from fabric.site.problems import Problems, UnreadableError, shown, suggestion
from fabric.site.redaction import MAX_SHOWN, names_secret
from fabric.site.sheets import FAILED_FORMULAS, Row, Sheet, delimited_sheet
from fabric.words import counted, in_backticks

_End = tuple[str, str, Passage | None]  # as `PatchEnd`, which is too slow to build for every row
_new = tuple.__new__  # makes a named tuple in half the time

WORKBOOKS = (".xlsx", ".xlsm")
_READABLE = (".csv", ".tsv", ".txt", *WORKBOOKS)
_UNREADABLE = (".xls", ".xlsb", ".ods", ".et", ".numbers")
_FIELDS = (*ENDS, "length_m", "length_unit", "kind", "medium", "status", "type", "end_type")
_HEADER_FIX = (
    f"name the columns {in_backticks(ENDS, 'and')}, or map yours under `cabling.columns` in the plan"
)
_PORT_LIKE = re.compile(r"GE ?[0-9]+/[0-9]+/[0-9]", re.IGNORECASE)
_NO_CABLE = "without a cable"
_NOT_NETWORK = ("dcim.power", "dcim.console")  # NetBox lists these cables too


def cabling_path(folder: Path, layout: Cabling, any_workbook: bool) -> Path | None:
    """The file that the plan names, or `cabling.*`, or else, with `any_workbook`, the folder's workbook."""
    if layout.file:
        return folder / layout.file
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(("~$", "."))]  # lock files
    named = [path for path in files if path.stem.lower() == "cabling"]
    if any_workbook and not named:
        named = [path for path in files if path.suffix.lower() in (*WORKBOOKS, *_UNREADABLE)]
    readable = [path for path in named if path.suffix.lower() in _READABLE]
    if len(readable) > 1:
        names = in_backticks((path.name for path in readable), "and")
        raise InputError(
            f"the folder holds both {names}",
            "keep one cabling list, or name it as `cabling.file` in the plan",
            Source(str(readable[1])),
        )
    for path in () if readable else named:
        if path.suffix.lower() in _UNREADABLE:
            raise InputError("this format cannot be read", "save it as XLSX or CSV", Source(str(path)))
    return readable[0] if readable else None


def read_cabling(path: Path, layout: Cabling, hosts: list[Host], problems: Problems) -> tuple[Link, ...]:
    reader = _Reader(str(path), layout.columns.model_dump(exclude_none=True), EndReader(hosts), problems)
    sheets = reader.sheets(read_bytes(path))
    passed_over = []
    if layout.sheets and sheets[0].name is not None:
        sheets = [_sheet_named(name, sheets, str(path)) for name in layout.sheets]
    for sheet in sheets:
        if sheet.hidden or not reader.read(sheet, required=bool(layout.sheets) or len(sheets) == 1):
            passed_over.append(sheet)
    if len(passed_over) == len(sheets) > 1:
        problems.add("no sheet has a cabling header", _HEADER_FIX, Source(str(path)))
    for run in runs(reader.patched):
        reader.lay(run)
    device_sheets = {host.source.sheet for host in hosts} - {None}
    reader.note_skipped([sheet for sheet in passed_over if sheet.name not in device_sheets])
    if not reader.links:
        message, fix = "the cabling lists no cable", "add its rows, or remove the file"
        problems.note(Finding("input-ignored", "warning", message, fix, source=Source(str(path))))
    return tuple(reader.links.values())


def _sheet_named(name: str, sheets: list[Sheet], file: str) -> Sheet:
    names = {sheet.name or "": sheet for sheet in sheets}
    for title, sheet in names.items():
        if title.strip().lower() == name.lower():
            return sheet._replace(hidden=False)
    fix = suggestion(name, names, "correct `cabling.sheets` in the plan")
    raise InputError(f"the workbook has no sheet {shown(name)}", fix, Source(file))


@dataclass
class _Reader:
    file: str
    column_map: Mapping[str, str]
    ends: EndReader
    problems: Problems
    # By its first end or, where a port has several cables, by both.
    links: dict[Place | tuple[Place, Place], Link] = field(default_factory=dict)
    patched: list[Segment] = field(default_factory=list)  # the rows with an end on a patch panel
    skipped: dict[str, list[tuple[str | None, range]]] = field(default_factory=dict)  # rows, by cause
    other_statuses: dict[str, None] = field(default_factory=dict)

    def sheets(self, data: bytes) -> list[Sheet]:
        if data.startswith((b"PK", b"\xd0\xcf\x11\xe0")) and b"\0" in data[:64]:
            from fabric.site.workbook import workbook_sheets  # openpyxl is slow to import

            return workbook_sheets(self.file, data)
        text = decode(data, self.file)
        return [delimited_sheet(self.file, text, lambda rows: bool(self._header(iter(rows), None)))]

    def read(self, sheet: Sheet, required: bool) -> bool:
        """Whether the sheet has a header."""
        rows = iter(sheet.rows)
        if not (header := self._header(rows, sheet.name)):
            if required:
                message = f"no cabling header (two devices, two ports) is in the first {MAX_HEADER_ROW} rows"
                self.problems.add(message, _HEADER_FIX, Source(self.file, 1, sheet=sheet.name))
            return False
        number, columns = header
        self.skip(_NO_CABLE, sheet.name, 1, number)
        following, width = number + 1, len(columns.headings)
        cells_of, source_of = self._cell_readers(columns, sheet)
        # Most rows repeat an earlier one but for the devices, and need not be worked out again.
        devices = itemgetter(*(columns.positions[end] for end in ("device_a", "device_b")))
        rest = itemgetter(*(at for name, at in columns.positions.items() if not name.startswith("device_")))
        plain = self.ends.plain.get
        patterns: dict[object, Link] = {}
        for row in rows:
            pattern = None
            if len(row.cells) == width and row.number == following:
                cell_a, cell_b = devices(row.cells)
                if (first := plain(cell_a)) and (second := plain(cell_b)):
                    pattern = first[1], second[1], rest(row.cells)
                    if like := patterns.get(pattern):
                        (_, port_a), (_, port_b), metres, kind, _, medium = like
                        a, b = _new(Place, (first[0], port_a)), _new(Place, (second[0], port_b))
                        self._add(_new(Link, (a, b, metres, kind, source_of(row), medium)))
                        following += row.height
                        continue
            if not (cells := cells_of(row)):
                continue
            try:
                if sheet.separator == ",":
                    _refuse_decimal_comma(row, columns)
                self.skip(_NO_CABLE, sheet.name, following, row.number)
                following = row.number + row.height
                cells[1], cells[3] = unlabelled(cells[1]), unlabelled(cells[3])
                if why := self._not_a_cable(cells, columns):
                    self.skip(why, sheet.name, row.number)
                elif (link := self._read_row(cells, columns, source_of(row))) and pattern:
                    patterns[pattern] = link
            except UnreadableError as error:
                self.problems.add(error.message, error.fix, source_of(row))
        return True

    def _header(self, rows: Iterator[Row], sheet: str | None) -> tuple[int, Columns] | None:
        above = Row(0, ())
        for row in islice(rows, MAX_HEADER_ROW):
            try:
                if columns := find_columns(row.cells, above.cells, self.column_map):
                    return row.number, columns
            except UnreadableError as error:
                raise InputError(error.message, error.fix, Source(self.file, row.number, "", sheet)) from None
            above = row
        return None

    def _cell_readers(
        self, columns: Columns, sheet: Sheet
    ) -> tuple[Callable[[Row], list[str] | None], Callable[[Row], Source]]:
        """For a row's cells of `_FIELDS`, unless it is a comment or the header again; and for its source."""
        pick = itemgetter(*(columns.positions.get(name, -1) for name in _FIELDS))
        padding = [""] * (len(columns.headings) + 1)  # for short rows; its last cell for absent columns
        headings = list(map(clean, pick([*columns.headings, ""])))[:4]
        secret = any(map(names_secret, columns.headings))  # then a row is shown by these cells alone

        def cells_of(row: Row) -> list[str] | None:
            cells = list(map(clean, pick([*row.cells, *padding])))
            is_comment = cells[0].startswith("#") and cells[0] not in FAILED_FORMULAS
            return None if is_comment or cells[:4] == headings else cells

        def source_of(row: Row) -> Source:
            text = row.text if row.text and not secret else ",".join(filter(None, cells_of(row) or ()))
            return _new(Source, (self.file, row.number, text[:MAX_SHOWN], sheet.name))

        return cells_of, source_of

    def _read_row(self, cells: list[str], columns: Columns, source: Source) -> Link | None:
        """Its cable, if the row is one by itself, and has no mistake."""
        device_a, port_a, device_b, port_b, length, unit, kind, medium, status = cells[:9]
        first, second = self.ends.device(device_a), self.ends.device(device_b)
        idle = first.idle or second.idle
        if status and is_idle(status):
            idle = f"whose status is {shown(status)}"
        elif status.lower() not in ("", "connected", "已连接"):
            self.other_statuses[status] = None
        metres = None
        try:
            metres = read_length(length, unit or columns.length_unit) if length and not idle else None
        except UnreadableError as error:
            self.problems.add(error.message, error.fix, source)
        given = read_kind(kind) if kind else None
        a = device_a, port_a, passage(device_a, port_a) if first.may_be_panel else None
        b = device_b, port_b, passage(device_b, port_b) if second.may_be_panel else None
        if a[2] or b[2]:
            self.patched.append(
                Segment(PatchEnd(*a), PatchEnd(*b), metres, given, medium.lower(), idle, source)
            )
        elif idle:
            self.skip(idle, source.sheet, source.line or 0)
        else:
            link = self._connect(a, b, metres, given, medium.lower(), source)
            return None if length and metres is None else link
        return None

    def lay(self, run: PatchedPath) -> None:
        a, b, segments = run
        idle = next((segment.idle for segment in segments if segment.idle), "")
        if why := idle or ("between patch panels, with no device" if a.passage and b.passage else ""):
            for segment in segments:
                self.skip(why, segment.source.sheet, segment.source.line or 0)
            return
        lengths = [segment.length_m for segment in segments if segment.length_m is not None]
        metres = round(sum(lengths), 4) if len(lengths) == len(segments) else None
        kind = next((segment.kind for segment in segments if segment.kind), None)
        self._connect(a, b, metres, kind, segments[0].medium, segments[0].source)

    def _connect(
        self,
        a: _End,
        b: _End,
        metres: float | None,
        kind: LinkKind | None,
        medium: str,
        source: Source,
    ) -> Link | None:
        kind = kind or ("management" if is_management_port(a[1]) or is_management_port(b[1]) else "data")
        places = []
        for device, port, on_panel in (a, b):
            try:
                if on_panel and kind != "management":
                    raise UnreadableError(
                        f"the cable ends at {shown(port)} of patch panel {shown(device)}",
                        "list one cable at the front and one at the rear port of that number, "
                        "or write the run as one row",
                    )
                places.append(self.ends.place(device, port, kind))
            except UnreadableError as error:
                self.problems.add(error.message, error.fix, source)
        if len(places) < 2:
            return None
        self._add(link := Link(places[0], places[1], metres, kind, source, medium or None))
        return link

    def skip(self, why: str, sheet: str | None, first: int, stop: int | None = None) -> None:
        if numbers := range(first, first + 1 if stop is None else stop):
            self.skipped.setdefault(why, []).append((sheet, numbers))

    def _not_a_cable(self, cells: list[str], columns: Columns) -> str | None:
        """A row that names no device and no port is a heading or a total. Half a cable is a mistake."""
        ends, (status, cable_type, end_type) = cells[:4], cells[-3:]
        if not FAILED_FORMULAS.isdisjoint(cells):
            fix = "correct it in a spreadsheet, and save the file again"
            raise UnreadableError("a formula failed, or has no saved result", fix)
        if end_type.startswith(_NOT_NETWORK) or is_power_cable(cable_type or cells[7], ends[1], ends[3]):
            return "with a power or console cable"
        if all(ends):
            return None
        if is_idle(status):
            return f"whose status is {shown(status)}"
        if any(self.ends.device(cell).known or _PORT_LIKE.search(cell) for cell in ends):
            empty = [end for end, cell in zip(ENDS, ends, strict=True) if not cell]
            names = " and ".join(shown(columns.headings[columns.positions[end]]) for end in empty)
            fix = "fill in both ends, using the header's separator, or remove the row"
            raise UnreadableError(f"the row has nothing under {names}", fix)
        return _NO_CABLE

    def _add(self, link: Link) -> None:
        """A cable may be listed from both ends."""
        links, a, b = self.links, link.a, link.b
        if a not in links and b not in links:
            links[a] = link
            return
        listed = (key for key in (a, b, (b, a)) if key in links and links[key][:2] in ((a, b), (b, a)))
        key = next(listed, (a, b))
        if (first := links.setdefault(key, link)) is link:
            return
        if first.kind != link.kind:
            message = f"this cable is `{link.kind}` here, but `{first.kind}` at {first.source}"
            self.problems.add(message, "give both rows the same kind", link.source)
            return
        lengths = {each.length_m for each in (first, link) if each.length_m is not None}
        self.links[key] = first._replace(
            length_m=max(lengths, default=None), medium=first.medium or link.medium
        )
        if len(lengths) > 1:
            message = f"this cable is {link.length_m:g} m here, but {first.length_m:g} m at {first.source}"
            fix = "correct one row; until then the longer length counts"
            self.problems.note(Finding("cabling-irregular", "warning", message, fix, first[:2], link.source))

    def note_skipped(self, sheets: list[Sheet]) -> None:
        messages = [_skipped_rows(why, rows) for why, rows in self.skipped.items()]
        if self.other_statuses:
            statuses = ", ".join(map(shown, islice(self.other_statuses, 10)))
            messages.append(f"cables of these statuses count as connected: {statuses}")
        for message in messages:
            self.problems.note(Finding("input-ignored", "info", message, source=Source(self.file)))
        for sheet in sheets:
            ports = not sheet.hidden and any(parse_port(cell) for row in sheet.rows for cell in row.cells)
            cause = "it is hidden" if sheet.hidden else "it has no cabling header"
            self.problems.note(
                Finding(
                    "input-ignored",
                    "warning" if ports else "info",
                    f"skipped sheet {shown(sheet.name)}: {cause}",
                    f"{_HEADER_FIX}; or list the sheets to read under `cabling.sheets`" if ports else "",
                    source=Source(self.file, sheet=sheet.name),
                )
            )


def _skipped_rows(why: str, skipped: list[tuple[str | None, range]]) -> str:
    count = sum(len(numbers) for _, numbers in skipped)
    rows = (f"{sheet}:{n}" if sheet else str(n) for sheet, numbers in skipped for n in numbers)
    first = ", ".join(islice(rows, 10)) + ", ..." * (count > 10)
    return f"skipped {counted(count, 'row')} {why}: {first}"


def _refuse_decimal_comma(row: Row, columns: Columns) -> None:
    if len(row.cells) > len(columns.headings) and "length_m" in columns.positions:
        at = columns.positions["length_m"]
        if row.cells[at].strip().isdigit() and row.cells[at + 1][:1].isdigit():
            message = "the row has more cells than the header: a decimal comma splits the length in two"
            raise UnreadableError(message, "write the length with a point, or in quotes")
