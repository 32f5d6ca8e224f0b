"""Damage to the logs and run tables that `speedup` passes, and the damage that may go unreported."""

import re
from decimal import Decimal
from functools import cache

from fabric.errors import FabriccError
from fabric.servers.speedup.bandwidth import judge_benchmarks
from fabric.servers.speedup.measure import Setup
from fabric.servers.speedup.scaling import judge_scaling
from fabric.servers.speedup.sources import read_files
from fabric.site.load import load_site
from tests.support.benchmark_logs import SIZES, hccl, nccl, servers
from tests.support.mutants import mutants, reason_for
from tests.support.sites import EXAMPLE

_SIZES = SIZES[4:]
INPUTS = {
    "all_reduce": (nccl(hosts=servers(2, 2), sizes=_SIZES), {}),
    "alltoall": (nccl(9, servers(2, 2), "alltoall", _SIZES), {}),
    "split": (nccl(5.75, servers(2, 2), "all_gather", _SIZES, group=lambda rank: rank % 2), {}),
    "hccl": (hccl(_SIZES), {"collective": "all_reduce", "ranks": 16, "nodes": 2}),
    "table": ("nodes,throughput\n1,1000\n4,3850\n9,8370\n", {}),
}
OPPOSITES = {"OK": "FAILED", "success": "failed", "all_reduce_perf": "all_gather_perf"}
_SMALL, _LOWER = _SIZES[0], "|".join(map(str, _SIZES[:-4]))
HARMLESS = {
    "a label or a setting that changes no figure": (
        r"^(removed: )?(# .*(Using|devices)|.*(data_size|aveg_time))|^# nThread|^(removed: )?# «?nThread"
        r"|^#  size count.*«(type|redop|root)→|minbytes is «|maxbytes is [0-9]+,.*«|maxbytes is «.*→0»"
    ),
    "without the collective's name, the ring's ceiling applies, which is the highest": (
        r"^removed: # Collective|^# .*«(Collective|test|starting)→|starting: «\w+→»"
    ),
    "a process's number, or its device": r"Pid «|device .*«",
    "the count of elements, the operation or its root": r"^[0-9]+ «[0-9]+→[0-9]+» float|float («sum|sum -«)",
    "the printed average, which is not judged": r"Avg bus bandwidth +: «",
    "the size or speed of a row that shows latency": (
        rf"^«{_SMALL}→|^{_SMALL} .*«[0-9]+\.[0-9]+→|^{_SMALL} («|[0-9]+ «float)"
    ),
    "a row below the four largest": rf"^removed: ({_LOWER}) |^«({_LOWER})→0»",
    "a broken row that shows latency: a note names it, and the footer counts its wrong values": (
        rf"^{_SMALL} .*«0→(xx)?»"
    ),
    "hccl_test's printed bandwidth, within 10% of the one that is recomputed": r"«5\.58794→6\.58794»",
    "a table of runs with a size fewer, as `proved` shows": r"^removed: [0-9]+,[0-9]+$",
}
SLIGHT = "a figure changed by a thousandth or less"


@cache
def _site():
    return load_site(EXAMPLE)


def all_mutants():
    return [(name, mutant) for name, (text, _) in INPUTS.items() for mutant in mutants(text, OPPOSITES)]


def reported(name, text, folder):
    """Whether the file is refused, or gives a finding. A note does not count."""
    (path := folder / "input.txt").write_text(text)
    try:
        runs, benchmarks, unread = read_files([path])
        if benchmarks:
            outcome = judge_benchmarks(benchmarks, Setup(_site(), pass_mark=80, **INPUTS[name][1]))
        else:
            outcome = judge_scaling(runs, Decimal(90), unread)
    except FabriccError:
        return True
    return outcome.standing != "pass"


def fate(name, mutant, folder):
    """None for a mutant that passes and should not."""
    if reported(name, mutant.text, folder):
        return "reported"
    figures = re.search(r"«([0-9.]+)→([0-9.]+)»", str(mutant))
    slight = figures and abs(float(figures[1]) - float(figures[2])) <= float(figures[1]) / 1000
    return SLIGHT if slight else reason_for(mutant, HARMLESS)
