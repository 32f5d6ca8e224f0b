"""A seeded share of `benchmarks/fault_sweep.py`."""

import random

import pytest

from tests.support import sweep
from tests.support.sites import MODELS


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("dialect", MODELS)
def test_a_fault_or_a_kill_leaves_a_state_that_the_journal_names(dialect, seed):
    cases = [case for case in sweep.cases(dialect) if bool(case.kill) == (seed < 2)]
    case = random.Random(f"{dialect} {seed}").choice(cases)
    print(case)
    sweep.play(case)
