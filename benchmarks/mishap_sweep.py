"""Plays a restart, a colleague's commit and save, a full disk and a kill at every step of every kind of run.

python benchmarks/mishap_sweep.py [--share 0.05] [--match rollback] [--together 2]
"""

import argparse
import gc
import random
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support import mishaps
from tests.support.sites import MODELS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="the part of the cases to play")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--match", default="", help="only the cases whose name holds this")
    parser.add_argument("--together", type=int, default=1, help="mishaps in each case")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    arguments = parser.parse_args()
    gc.set_threshold(50_000, 20)  # as the command line does
    chance, cases, started = random.Random(arguments.seed), [], time.monotonic()
    for dialect in (*MODELS, *mishaps.DRAINED):
        for run in mishaps.RUNS:
            alone = mishaps.cases(dialect, run)
            for case in alone:
                more = (other.mishaps[0] for other in chance.sample(alone, arguments.together - 1))
                cases.append(case._replace(mishaps=(*case.mishaps, *more)))
    cases = [case for case in cases if arguments.match in str(case)]
    tally, cpu = Counter(), time.process_time()
    for case in chance.sample(cases, round(arguments.share * len(cases))):
        if time.monotonic() - started > arguments.seconds:
            break
        try:
            tally[f"exit {mishaps.play(case)}"] += 1
        except Exception as error:
            tally["broken"] += 1
            print(f"BROKEN {case}: {error!r:.400}", flush=True)
    each = (time.process_time() - cpu) / max(1, tally.total())
    print(f"{tally.total()} of {len(cases)} cases, {each:.3f} s of CPU each: {dict(sorted(tally.items()))}")
    return int(bool(tally["broken"]))


if __name__ == "__main__":
    sys.exit(main())
