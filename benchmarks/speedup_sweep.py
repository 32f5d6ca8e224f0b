"""Remove or alter each line and each value of the inputs that `speedup` passes.

Run `python -m benchmarks.speedup_sweep`. It exits 1 if a mutant passes that is not listed as harmless.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.speedup_mutants import all_mutants, fate


def main() -> int:
    with TemporaryDirectory() as folder:
        fates = [(name, mutant, fate(name, mutant, Path(folder))) for name, mutant in all_mutants()]
    missed = [f"MISSED in {name}: {mutant}" for name, mutant, outcome in fates if outcome is None]
    counts = Counter(outcome for *_, outcome in fates if outcome)
    print(*missed, *(f"{count:6} {outcome}" for outcome, count in counts.most_common()), sep="\n")
    print(f"{len(fates)} mutants, {len(missed)} missed")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
