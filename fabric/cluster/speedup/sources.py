"""The files given to `speedup`, told apart by content."""

from collections.abc import Iterable
from pathlib import Path

from fabric.cluster.speedup.logs import Benchmark, read_benchmarks
from fabric.cluster.speedup.scaling import Run
from fabric.cluster.speedup.table import has_header, read_runs
from fabric.errors import InputError, UnknownError
from fabric.files import MIB, read_bytes, read_text
from fabric.findings import Source
from fabric.site.sheets import delimited_sheet
from fabric.switch.terminal_text import clean

_LIMIT = 256 * MIB  # a log with NCCL_DEBUG=INFO grows with the ranks


def read_files(paths: Iterable[Path]) -> tuple[list[Run], list[Benchmark]]:
    runs: list[Run] = []
    benchmarks: list[Benchmark] = []
    for path in paths:
        found = _read(path)
        runs += [each for each in found if isinstance(each, Run)]
        benchmarks += [each for each in found if isinstance(each, Benchmark)]
    if runs and benchmarks:
        raise InputError(
            "a table of runs and a benchmark log measure different things", "give them one at a time"
        )
    return runs, benchmarks


def _read(path: Path) -> list[Run] | list[Benchmark]:
    name, text = str(path), ""
    if path.suffix.lower() == ".xlsx":
        from fabric.site.workbook import workbook_sheets

        sheets = [sheet for sheet in workbook_sheets(name, read_bytes(path)) if not sheet.hidden]
    else:
        text = clean(read_text(path, _LIMIT))
        if benchmarks := read_benchmarks(name, text):
            return benchmarks
        if not text.strip():
            raise UnknownError(
                "the file is empty", "run the benchmark again, and keep its stdout", Source(name)
            )
        sheets = [delimited_sheet(name, text, has_header)]
    if runs := [run for sheet in sheets for run in read_runs(name, sheet)]:
        return runs
    raise InputError(
        "the file holds neither runs under the headers `nodes` and `throughput`, nor a benchmark's results",
        "give such a table, or the output of nccl-tests or hccl_test",
        Source(name),
    )
