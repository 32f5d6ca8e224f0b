"""A seeded share of the mutation sweep; `benchmarks/mutation_sweep.py` runs all of it."""

import random
from dataclasses import replace

import pytest

from fabric.checks.verify import verify
from fabric.vrp import commands as show
from tests.support.mutation import LEAF, ORIGINS, subject
from tests.support.sites import MODELS


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("dialect", MODELS)
def test_a_mutant_gives_a_finding_or_is_harmless(dialect, origin):
    mutants = list(subject(dialect, origin).mutants())
    for sound in {mutant.sound for mutant in mutants}:
        assert [finding for finding in sound().findings if finding.severity != "info"] == []
    chosen = random.Random(dialect + origin).sample(mutants, 25)
    assert [mutant.name for mutant in chosen if mutant.outcome() is None] == []


@pytest.mark.parametrize(("seconds", "severity"), [(30, "warning"), (150, "error")])
def test_new_tail_drops_are_an_error_once_no_lossy_queue_can_explain_them(seconds, severity):
    fabric = subject("V300-A", "written")
    outputs = fabric.later[LEAF].outputs
    flagged = outputs | {show.INGRESS_DROPS: outputs[show.INGRESS_DROPS].replace(": no", ": yes")}
    later = {LEAF: replace(fabric.later[LEAF], outputs=flagged, taken={})}
    findings = verify(fabric.site, later, fabric.earlier, seconds).findings
    assert [each.severity for each in findings if each.code == "lossless-drop"] == [severity]
