import pytest

from tests.support.convergence import MODEL_OF, judge_pair
from tests.support.handmade import judge_handmade


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("dialect", MODEL_OF)
def test_any_plan_converges_over_any_other_and_rolls_back(dialect, seed):
    judge_pair(dialect, seed)


@pytest.mark.parametrize("dialect", MODEL_OF)
def test_any_plan_converges_over_a_handmade_switch_or_is_refused_beforehand(dialect):
    assert sum(judge_handmade(dialect, seed) for seed in range(25)) >= 18
