"""On 8 rails and 32 servers: does the first finding name the lab's true cable, and is a job's answer right?

python -m benchmarks.culprit_sweep [--cases 200] [SCENARIO ...]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.culprits import EXPECTED, mistakes
from tests.support.jobs import rail_site
from tests.support.observed import Fabric


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("scenarios", nargs="*", default=list(EXPECTED))
    arguments, failed = parser.parse_args(), 0
    with TemporaryDirectory() as folder:
        fabric = Fabric(rail_site(Path(folder)))
    for scenario in arguments.scenarios:
        counts: Counter[str] = Counter()
        for seed in range(arguments.cases):
            wrong, findings, answer = mistakes(fabric, scenario, seed)
            counts.update({"wrong": bool(wrong), "with further findings": findings > 1, f"jobs {answer}": 1})
            for line in wrong:
                print(f"WRONG: {scenario}, seed {seed}: {line}", flush=True)
        failed += counts["wrong"]
        told = ", ".join(f"{count} {what}" for what, count in counts.items())
        print(f"{scenario:14} {arguments.cases} cases: {told}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
