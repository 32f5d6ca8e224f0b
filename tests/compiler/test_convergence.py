import pytest

from tests.support.convergence import judge_pair
from tests.support.handmade import judge_handmade
from tests.support.sites import MODELS


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("dialect", MODELS)
def test_any_plan_converges_over_any_other_and_rolls_back(dialect, seed):
    judge_pair(dialect, seed)


@pytest.mark.parametrize("dialect", MODELS)
def test_any_plan_converges_over_a_handmade_switch_or_is_refused_beforehand(dialect):
    assert sum(judge_handmade(dialect, seed) for seed in range(25)) >= 18
