"""Changes each configuration line and each displayed value of a passing fabric, and asks `verify`.

python -m benchmarks.mutation_sweep [--share 0.05] [--match dcb]
"""

import argparse
import random
import sys
from collections import Counter
from itertools import product

from tests.support.mutation import ORIGINS, subject
from tests.support.sites import MODELS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="the part of the mutants to judge")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--match", default="", help="only the mutants whose name holds this")
    arguments = parser.parse_args()
    dice, outcomes = random.Random(arguments.seed), Counter()
    for dialect, origin in product(MODELS, ORIGINS):
        for mutant in subject(dialect, origin).mutants():
            name = f"{dialect}, {origin}: {mutant.name}"
            if arguments.match in name and dice.random() < arguments.share:
                outcome = mutant.outcome()
                outcomes[outcome] += 1
                if outcome is None:
                    print("survived:", name, flush=True)
    total, found, survived = outcomes.total(), outcomes.pop("found", 0), outcomes.pop(None, 0)
    for reason, count in outcomes.most_common():
        print(f"{count:6,} harmless: {reason}")
    print(
        f"{total:,} mutants: {found:,} gave a finding, {outcomes.total():,} harmless, {survived:,} survived"
    )
    return int(bool(survived) or not total)


if __name__ == "__main__":
    sys.exit(main())
