"""Trouble that came and went on 8 rails of 32 servers, against the lab's truth.

Run `python -m benchmarks.past_sweep [CASES [TROUBLE...]]`. It exits 1 if any answer is wrong.
"""

import sys
from collections import Counter
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.jobs import LOCAL, PAUSING, rail_site
from tests.support.recordings import traces_name_the_cable, trials

_UNRECORDED = "came-and-went"


def main(count: int, troubles: list[str]) -> int:
    outcomes: Counter[str] = Counter()
    with TemporaryDirectory() as folder:
        site = rail_site(Path(folder))
        cases = list(zip(cycle(name for name in troubles if name != _UNRECORDED), range(count)))
        traces = [(_UNRECORDED, seed) for seed in range(count) if _UNRECORDED in troubles]
        results = chain(
            trials(site, Path(folder, "db"), cases, replies=False),
            ("right" if traces_name_the_cable(site, seed) else "WRONG" for _, seed in traces),
        )
        for case, outcome in zip(cases + traces, results, strict=True):
            outcomes[outcome.partition(":")[0]] += 1
            print(*case, outcome, flush=True)
    print(dict(outcomes))
    return "WRONG" in outcomes


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    sys.exit(main(count, sys.argv[2:] or [*PAUSING, *LOCAL, _UNRECORDED]))
