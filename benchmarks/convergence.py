"""The convergence property at full size: `python -m benchmarks.convergence [PAIRS]`."""

import sys
import time
import traceback

from tests.support.convergence import judge_pair
from tests.support.sites import MODELS


def main(pairs: int) -> int:
    failures = 0
    for dialect in MODELS:
        started, failed = time.monotonic(), []
        for seed in range(pairs):
            try:
                judge_pair(dialect, seed)
            except Exception:
                failed.append(seed)
                print(dialect, "seed", seed, file=sys.stderr)
                traceback.print_exc(limit=-1)
        print(
            f"{dialect}: {pairs} pairs in {time.monotonic() - started:.0f} s, failed: {failed or 'none'}",
            flush=True,
        )
        failures += len(failed)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
