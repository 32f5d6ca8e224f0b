"""Compare the answer of `verify --servers` with the lab's truth, for 200 random jobs on each of two fabrics.

Run `python -m benchmarks.job_sweep [rails|leaves]`. It exits 1 if any answer differs.
"""

import sys
from collections import Counter
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.jobs import TROUBLES, rail_site, trials
from tests.support.observed import clos_site

SEEDS, JOBS_A_SEED = 40, 5
FABRICS = {"rails": rail_site, "leaves": lambda folder: clos_site(folder, "V300-B", 8, 2, 4)}


def main(names: list[str]) -> int:
    wrong = 0
    for name in names:
        counts: Counter[tuple[str, str, str]] = Counter()
        with TemporaryDirectory() as folder:
            site = FABRICS[name](Path(folder))
            for seed, trouble in zip(range(SEEDS), cycle(TROUBLES)):
                for servers, truth, report in trials(site, trouble, seed, JOBS_A_SEED):
                    counts[trouble, truth, report.network] += 1
                    if report.network != truth:
                        wrong += 1
                        print(f"WRONG on {name}: {trouble}, seed {seed}, {','.join(servers)}")
        for (trouble, truth, answer), count in sorted(counts.items()):
            print(f"{name:7} {count:4} {trouble:15} truth {truth:9} answer {answer}")
    print(f"{len(names) * SEEDS * JOBS_A_SEED} jobs, {wrong} wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(FABRICS)))
