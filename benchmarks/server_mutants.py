"""Damages each line and each value of passing input to `nic verify` and `link report`, in turn.

python benchmarks/server_mutants.py
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.server_mutants import FOUND, sweep


def main():
    with tempfile.TemporaryDirectory() as folder:
        tally, unexplained = sweep(Path(folder))
    totals, outcomes = Counter(), Counter()
    for (name, outcome), count in tally.items():
        totals[name] += count
        outcomes[outcome] += count
    for name, total in totals.items():
        print(f"{name:11} {total:5} mutants, {tally[name, FOUND]:5} with a finding")
    for outcome, count in outcomes.most_common():
        print(f"{count:5}  {outcome}")
    print(*unexplained, sep="\n")
    return int(bool(unexplained))


if __name__ == "__main__":
    sys.exit(main())
