"""The table of `fabricc ports` as text, CSV, JSON and HTML."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fabric.errors import InputError
from fabric.findings import Place
from fabric.report import headline, json_report
from fabric.report.columns import columns
from fabric.report.csv_report import cell
from fabric.report.port_table import SORT_KEYS, Balance, CableRow, EndFigures, PortTable
from fabric.report.wording import one_line
from fabric.site.dialects import QUEUES
from fabric.words import counted

_BALANCE_HEADINGS = ("Switch", "Uplinks", "Least", "Mean", "Most", "Most / mean", "Busiest")
_SPANS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


class Column(NamedTuple):
    heading: str
    text: Callable[[CableRow], str]
    sort: str = ""  # its key in `SORT_KEYS`


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _both(name: str, form: str) -> Callable[[CableRow], str]:
    """A server's end has no figures."""
    return lambda row: " / ".join(
        _shown(getattr(end, name), form) for end in (row.near, row.far)[: 1 + (row.far.gbps is not None)]
    )


def _pair(one: str, other: str, form: str) -> Callable[[CableRow], str]:
    return lambda row: f"{_shown(getattr(row.near, one), form)} / {_shown(getattr(row.near, other), form)}"


def _queues(row: CableRow) -> str:
    loads = row.near.queue_loads or ()
    return " ".join(f"{queue}:{load:.0%}" for queue, load in enumerate(loads) if load >= 0.005) or "-"


def _flap(row: CableRow) -> str:
    if (seconds := row.least("last_flap_s")) == float("inf"):
        return "-"
    unit, length = next((span for span in _SPANS if seconds >= span[1]), _SPANS[-1])
    return f"{max(seconds, 0) // length:.0f} {unit} ago"


def status(row: CableRow) -> str:
    return "ok" if row.status == "pass" else row.status


def columns_of(table: PortTable) -> list[Column]:
    """Marks, drops, queues and the rate of errors take two samples."""
    rated = bool(table.diagnosis and table.diagnosis.interval_s)
    return [
        Column("Port", lambda row: str(row.place), "name"),
        Column("Peer", lambda row: str(row.peer or "-")),
        Column("Status", status, "worst"),
        Column("Link", lambda row: row.near.state or "-"),
        Column("Load out / in", _pair("load", "in_load", ".0%"), "load"),
        *[Column("By queue", _queues)] * rated,
        Column("Pauses/s in / out", _pair("pauses_received", "pauses_sent", ",.0f"), "pauses"),
        *[Column("Marks/s", _both("mark_rate", ",.0f"), "marks")] * rated,
        *[Column("Drops/s", _both("drop_rate", ",.1f"), "drops")] * rated,
        Column("Errors/s", _both("error_rate", ",.1f"), "errors")
        if rated
        else Column("Errors", _both("errors", ","), "errors"),
        Column("Light dBm", _both("rx_dbm", ".1f"), "light"),
        Column("Last flap", _flap, "flap"),
        Column("Findings", lambda row: ", ".join(row.codes)),
    ]


def remark(table: PortTable) -> str:
    interval_s = table.diagnosis.interval_s if table.diagnosis else None
    period = (
        f"Rates are over {interval_s:,.0f} s."
        if interval_s
        else "That time is not recorded."
        if table.window
        else "One sample: loads and pauses are the switch's own averages. `--interval 30` adds marks, "
        "drops and queues."
    )
    cut = f"{len(table.rows):,} of " * (len(table.rows) < table.cables)
    ends = "Marks, drops, errors and light read port / peer; light is the weakest lane received."
    return f"{cut}{counted(table.cables, 'cable')}. {period} {ends}"


def balance_cells(each: Balance) -> Sequence[str]:
    loads = (min(each.loads.values()), each.mean, each.loads[each.busiest])
    figures = (*(f"{load:.0%}" for load in loads), _shown(each.imbalance, ".2f"))
    return each.host, str(len(each.loads)), *figures, each.busiest if each.mean else "-"


def _text(table: PortTable) -> str:
    shown = columns_of(table)
    rows = ([one_line(column.text(row)) for column in shown] for row in table.rows)
    parts = [columns([column.heading for column in shown], rows), remark(table)]
    if table.balance:
        most = len(table.rows) if len(table.rows) < table.cables else None
        uneven = (list(map(one_line, balance_cells(each))) for each in table.balance[:most])
        parts.append(columns(_BALANCE_HEADINGS, uneven))
    return "\n\n".join([*parts, headline.line(table)]) + "\n"


def _document(row: CableRow) -> dict[str, Any]:
    peer = row.peer or Place("")
    return {
        **row.place._asdict(),
        "peer": peer.host or None,
        "peer_port": peer.port,
        "status": row.status,
        "findings": list(row.codes),
        **row.near._asdict(),
        **{f"peer_{name}": value for name, value in row.far._asdict().items()},
    }


def _json(table: PortTable) -> str:
    balance = [each._asdict() | {"mean": each.mean, "imbalance": each.imbalance} for each in table.balance]
    own = {
        "interval_s": table.diagnosis and table.diagnosis.interval_s,
        "rows": list(map(_document, table.rows)),
        "balance": balance,
    }
    return json.dumps({"version": 1, **own, **json_report.document(table.verdict)}, indent=2) + "\n"


def _csv(table: PortTable) -> str:
    """Numbers stay numbers: negative light is no formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    figures = [*EndFigures._fields[:-1], *(f"queue_{queue}_load" for queue in QUEUES)]
    names = ["host", "port", "peer", "peer_port", "status", "findings", "uplink_share", *figures]
    writer.writerow([*names, *(f"peer_{name}" for name in figures)])
    means = {(each.host, port): each.mean for each in table.balance for port in each.loads}
    for row in table.rows:
        usual = means.get((row.place.host, str(row.place.port)))
        values: list[object] = [*row.place, *(row.peer or (None, None)), row.status, " ".join(row.codes)]
        values.append((row.near.load or 0) / usual if usual else None)
        for end in (row.near, row.far):
            values += end[:-1]
            values += (end.queue_loads[queue] if end.queue_loads else None for queue in QUEUES)
        writer.writerow(round(each, 4) if isinstance(each, int | float) else cell(each) for each in values)
    return text.getvalue()


def _html(table: PortTable) -> str:
    from fabric.report.html.page import fill

    shown = columns_of(table)
    # The page sorts by a column's ranks, so that it orders as `--sort` does.
    listed = {row.place: number for number, row in enumerate(table.rows)}
    orders = {
        column.heading: " ".join(
            str(listed[row.place]) for row in sorted(table.rows, key=SORT_KEYS[column.sort])
        )
        for column in shown
        if column.sort
    }
    return fill(
        "cables",
        table.created,
        table=table,
        columns=shown,
        orders=orders,
        remark=remark(table),
        headline=headline,
        balance_headings=_BALANCE_HEADINGS,
        balance_cells=balance_cells,
    )


_FORMATS = {"text": _text, "json": _json, "csv": _csv, "html": _html}


def render(table: PortTable, format: str) -> str:
    if format not in _FORMATS:
        raise InputError(f"`{format}` is no format for this result: give one of {', '.join(_FORMATS)}")
    return _FORMATS[format](table)
