"""Trouble that came and went on 8 rails of 32 servers, against the lab's truth.

Run `python -m benchmarks.past_sweep [CASES [TROUBLE...]]`. It exits 1 if any answer is wrong.
"""

import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.jobs import LOCAL, PAUSING, rail_site
from tests.support.recordings import traces_name_the_cable, trials


def main(count: int, troubles: list[str]) -> int:
    wrong = 0
    with TemporaryDirectory() as folder:
        site = rail_site(Path(folder))
        cases = list(zip(cycle(name for name in troubles if name != "came-and-went"), range(count)))
        for case, (named, error) in zip(
            cases, trials(site, Path(folder, "db"), cases, replies=False), strict=False
        ):
            is_right = named and error <= 1
            wrong += not is_right
            print(
                "right" if is_right else "WRONG", *case, f"named {named}, {error:.2f} rounds off", flush=True
            )
        for seed in range(count if "came-and-went" in troubles else 0):
            is_right = traces_name_the_cable(site, seed)
            wrong += not is_right
            print("right" if is_right else "WRONG", "came-and-went", seed, flush=True)
    print(f"{wrong} wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(
        main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or [*PAUSING, *LOCAL, "came-and-went"])
    )
