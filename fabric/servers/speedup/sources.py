"""The files given to `speedup`, told apart by content."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fabric.errors import InputError, UnknownError
from fabric.files import MIB, read_bytes, read_text
from fabric.findings import Finding, Source
from fabric.servers.speedup.benchmark import Benchmark
from fabric.servers.speedup.logs import read_benchmarks
from fabric.servers.speedup.scaling import ScalingRun
from fabric.servers.speedup.table import has_header, read_runs, unread_rows
from fabric.site.sheets import delimited_sheet
from fabric.vrp.terminal_text import clean

_LIMIT = 256 * MIB  # a log with NCCL_DEBUG=INFO grows with the ranks


def read_files(paths: Iterable[Path]) -> tuple[list[ScalingRun], list[Benchmark], list[Finding]]:
    """The findings name the rows of tables that were passed over."""
    found = [each for path in paths for each in _read(path)]
    runs = [each for each in found if isinstance(each, ScalingRun)]
    benchmarks = [each for each in found if isinstance(each, Benchmark)]
    if runs and benchmarks:
        raise InputError(
            "a table of runs and a benchmark log measure different things", "give them one at a time"
        )
    return runs, benchmarks, [each for each in found if isinstance(each, Finding)]


def _read(path: Path) -> Sequence[ScalingRun | Benchmark | Finding]:
    name, text = str(path), ""
    if path.suffix.lower() == ".xlsx":
        from fabric.site.workbook import workbook_sheets

        sheets = list(workbook_sheets(name, read_bytes(path)))
    else:
        text = clean(read_text(path, _LIMIT))
        if benchmarks := read_benchmarks(name, text):
            return benchmarks
        if not text.strip():
            raise UnknownError(
                "the file is empty", "run the benchmark again, and keep its stdout", Source(name)
            )
        sheets = [delimited_sheet(name, text, has_header)]
    found: list[ScalingRun | Finding] = []
    for sheet in (each._replace(rows=list(each.rows)) for each in sheets):
        runs = [] if sheet.hidden else read_runs(name, sheet)
        found += [*runs, *unread_rows(name, sheet, runs)]
    if any(isinstance(each, ScalingRun) for each in found):
        return found
    raise InputError(
        "the file holds neither runs under the headers `nodes` and `throughput`, nor a benchmark's results",
        "give such a table, or the output of nccl-tests or hccl_test",
        Source(name),
    )
