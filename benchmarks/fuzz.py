"""Fuzz one reader for a while: `python -m benchmarks.fuzz READER [SECONDS] [FIRST_ROUND]`."""

import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.fuzz import fuzzer


def main(reader, seconds=600, first=0):
    crashes, number = set(), first
    with TemporaryDirectory() as scratch:
        play_round = fuzzer(reader, Path(scratch))
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                play_round(number)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1][:2]
                if place not in crashes:
                    crashes.add(place)
                    print(f"round {number}: {traceback.format_exc(limit=-3)[:1500]}", flush=True)
            number += 1
    print(f"{reader}: {number - first} rounds, {len(crashes)} kinds of crash")
    return int(bool(crashes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
