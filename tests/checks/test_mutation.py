"""A seeded share of the mutation sweep; `benchmarks/mutation_sweep.py` runs all of it."""

import random

import pytest

from tests.support.mutation import ORIGINS, subject
from tests.support.sites import MODELS


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("dialect", MODELS)
def test_a_mutant_gives_a_finding_or_is_harmless(dialect, origin):
    mutants = list(subject(dialect, origin).mutants())
    for sound in {mutant.sound for mutant in mutants}:
        assert [finding for finding in sound().findings if finding.severity != "info"] == []
    chosen = random.Random(dialect + origin).sample(mutants, 25)
    assert [mutant.name for mutant in chosen if mutant.outcome() is None] == []
