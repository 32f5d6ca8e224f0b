import pytest

from tests.support.convergence import MODEL_OF, judge_pair


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("dialect", MODEL_OF)
def test_any_plan_converges_over_any_other_and_rolls_back(dialect, seed):
    judge_pair(dialect, seed)
