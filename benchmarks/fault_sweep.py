"""Plays one, two and three faults in every kind of run, and judges each report against the lab.

python benchmarks/fault_sweep.py [--jobs 2] [--part 1/4] [--match migrate] [--replay 'CASE']
"""

import argparse
import gc
import multiprocessing
import re
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import sweep

gc.set_threshold(50_000, 20)  # as the command line does


def attempt(first):
    """A case and those that follow from it, each with its CPU seconds, what it met, and what broke."""
    (case, more), results = first, []
    while case:
        started, played, failure = time.process_time(), None, None
        try:
            played = sweep.play(case)
        except Exception as error:
            failure = str(error) if type(error) is AssertionError and error.args else traceback.format_exc(-4)
        during = [doing for *_, doing in played.struck] if played else [""] * len(case.mishaps)
        results.append((case, time.process_time() - started, during, failure))
        case = sweep.with_another(case, played) if played and during and len(results) <= more else None
    return results


def groups(case, during):
    """A fault counts only if the run reached its step."""
    drained = ", drained" * (case.run in sweep.ROLLOUTS and "+" in case.fabric)
    yield "Run", case.run + drained
    yield "Faults", str(len(during))
    yield "Transport", "SSH" if case.ssh else "no sockets"
    yield from (("With a fault during", doing) for doing in set(during) if doing)
    kinds = {mishap.kind for mishap in case.mishaps} & {"restart", "colleague", "full-disk", "kill"}
    yield from (("With the fault", kind) for kind in kinds)


def part(text):
    number, parts = map(int, text.split("/"))
    if not 1 <= number <= parts:
        raise ValueError
    return slice(number - 1, None, parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", type=part, default="1/1", metavar="N/M", help="each part is a fair mix")
    parser.add_argument("--match", default="", help="only cases whose name holds this regular expression")
    parser.add_argument("--replay", type=sweep.Case.parse, metavar="CASE", help="play just this one")
    arguments = parser.parse_args()
    if arguments.replay:
        print(f"not broken; the exit codes were {sweep.play(arguments.replay).codes}")
        return 0
    started = time.monotonic()
    firsts = [each for each in sweep.plan(arguments.seed) if re.search(arguments.match, str(each[0]))]
    firsts = firsts[arguments.part]
    print(f"playing up to {sum(1 + more for _, more in firsts)} cases", flush=True)
    tally, broken, cpu, names, total = Counter(), Counter(), Counter(), set(), ("Total", "")
    uncounted = 0
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for case, seconds, during, failure in (each for some in pool.map(attempt, firsts) for each in some):
            if failure:
                print(f"BROKEN: --replay '{case}'\n  {failure}", flush=True)
            if case in names or len(during) < len(case.mishaps):
                uncounted += 1  # it is, in effect, another case
                continue
            names.add(case)
            for group in (total, *groups(case, during)):
                tally[group] += 1
                broken[group] += bool(failure)
                cpu[group] += seconds
            if tally[total] % 200 == 0:
                print(
                    f"{tally[total]} played, {broken[total]} broken, {time.monotonic() - started:.0f} s",
                    flush=True,
                )
    print(f"{'':40} {'cases':>6} {'broken':>6} {'CPU s':>6}")
    for group in sorted(tally.keys() - {total}):
        print(f"{': '.join(group):40} {tally[group]:6} {broken[group]:6} {cpu[group] / tally[group]:6.2f}")
    print(f"Not counted: {uncounted} that were played twice, or did not reach a fault's step")
    print(
        f"{tally[total]} distinct cases, {broken[total]} broken, "
        f"{cpu[total]:.0f} CPU s, {time.monotonic() - started:.0f} s"
    )
    return int(bool(broken[total]) or not tally)


if __name__ == "__main__":
    sys.exit(main())
