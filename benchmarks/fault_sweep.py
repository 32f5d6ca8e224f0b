"""Plays every fault at every step of a three-switch rollout, and a SIGKILL at every journal step.

python benchmarks/fault_sweep.py [--share 0.05] [--match drop-after]
"""

import argparse
import multiprocessing
import random
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import sweep
from tests.support.sites import MODELS

BATCH = 50


def attempt(case):
    try:
        return case, sweep.play(case), None
    except Exception:
        return case, None, traceback.format_exc(limit=-2)


def attempt_all(cases):
    return [attempt(case) for case in cases]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="the part of the cases to play")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--match", default="", help="only the cases whose name holds this")
    parser.add_argument("--jobs", type=int, default=4)
    arguments = parser.parse_args()
    started = time.monotonic()
    cases = [case for dialect in MODELS for case in sweep.cases(dialect) if arguments.match in str(case)]
    chance = random.Random(arguments.seed)
    chosen = [case for case in cases if chance.random() < arguments.share]
    # Neighbouring cases often end alike, and then one process plays the recovery only once.
    batches = [chosen[start : start + BATCH] for start in range(0, len(chosen), BATCH)]
    print(f"playing {len(chosen)} of {len(cases)} cases", flush=True)
    tally = Counter()
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        done = as_completed(pool.submit(attempt_all, batch) for batch in batches)
        for number, (case, code, failure) in enumerate(
            (each for batch in done for each in batch.result()), 1
        ):
            tally[case.dialect, "BROKEN" if failure else "killed" if case.kill else f"exit {code}"] += 1
            if failure:
                print(f"BROKEN {case}\n{failure}", flush=True)
            if number % 100 == 0:
                print(f"{number} played after {time.monotonic() - started:.0f} s", flush=True)
    for (dialect, ending), count in sorted(tally.items()):
        print(f"{dialect:7} {ending:7} {count:5}")
    broken = sum(count for (_, ending), count in tally.items() if ending == "BROKEN")
    print(f"{len(chosen)} cases, {broken} broken, {time.monotonic() - started:.0f} s")
    return int(bool(broken))


if __name__ == "__main__":
    sys.exit(main())
