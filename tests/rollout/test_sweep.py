"""A seeded share of `benchmarks/fault_sweep.py`, and bugs that it must find."""

import random

import pytest

from fabric.findings import Verdict
from fabric.journal import listing
from fabric.journal.history import Standing
from fabric.rollout.execution import Execution
from fabric.rollout.migration.steps import Steps
from fabric.rollout.transaction import Transaction
from tests.support import sweep
from tests.support.mishaps import RUNS
from tests.support.sites import MODELS


def play(case):
    print(f"--replay '{case}'")
    assert sweep.Case.parse(str(case)) == case
    played = sweep.play(case)
    assert {mishap for mishap, *_ in played.struck} == set(case.mishaps)
    return played


@pytest.mark.parametrize("run", sweep.ROLLOUTS)
@pytest.mark.parametrize("dialect", MODELS)
def test_a_restart_a_colleague_or_a_full_disk(dialect, run):
    play(random.Random(dialect + run).choice(list(sweep.at_every_step(dialect, run))))


@pytest.mark.parametrize("run", RUNS)
def test_one_two_and_three_faults(run):
    chance = random.Random(run)
    case = sweep.drawn(*chance.choice([each for each in sweep.DRAWN if each[1] == run]), chance)
    while case and len(case.mishaps) <= 3:
        case = sweep.with_another(case, play(case))


@pytest.mark.parametrize(
    "case",
    [
        "V200 apply back ssh | kill:@Leaf2:reboot:1",
        "V300-A apply ssh | drop-after:Leaf2@Leaf2:commit trial:1 | restart:Leaf1@Spine1:commit trial:1",
        "V300-B rollback ssh | kill:@Spine1:commit trial:1 | full-disk:@disk::5",
    ],
)
def test_over_ssh(case):
    assert play(sweep.Case.parse(case)).codes[0]


def test_a_disk_that_fills_after_a_migrations_last_step():
    case = sweep.Case.parse("V300-B+nics migrate back | full-disk:@disk::5 | full-disk:@disk::11")
    assert play(case).codes[-1] == 0


def nothing(*_):
    pass


@pytest.mark.parametrize(
    ("bug", "case", "found"),
    [
        ((Execution, "_look_last", nothing), "V300-B apply | colleague:Leaf1@Spine1:save:1", "not new"),
        ((Execution, "_undo", nothing), "V300-B apply | refuse:Spine1@Spine1:system-view:1", "not undone"),
        ((Standing, "maybe_shut", ()), "V200 apply | kill:@Leaf1:commit:2", "ports shut"),
        ((listing, "_drained", lambda _: []), "V200+ospf drain | kill:@Spine1:save:1", "drained"),
        ((listing, "_position", lambda *_: ("changed", None)), "V300-B apply | full-disk:@disk::5", "untrue"),
        ((Transaction, "_save", nothing), "V300-B apply", "not saved"),
        ((Steps, "_wait", lambda _: Verdict()), "V300-B+nics migrate", "not lossless"),
    ],
)
def test_a_planted_bug_is_found(monkeypatch, bug, case, found):
    case = sweep.Case.parse(case)
    sweep.undisturbed(case.fabric, case.run)
    monkeypatch.setattr(*bug)
    with pytest.raises(AssertionError, match=found):
        sweep.play(case)
