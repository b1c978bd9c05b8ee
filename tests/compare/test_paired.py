"""The statistics of paired losses, against SciPy and against losses whose means are known."""

import numpy as np
import pytest
from scipy import stats

from modelsel._compare.paired import Paired


def paired(losses):
    count = len(losses[0])
    return Paired.of_one_fold(losses, np.ones(count), np.arange(count))


def test_two_models_get_the_paired_t_interval():
    losses = np.random.default_rng(0).normal(size=40) * 3 + np.random.default_rng(1).normal(size=(2, 40))
    found = paired(losses).difference(0, 1, paired(losses).upper_end(0))
    assert (found.low, found.high) == pytest.approx(stats.ttest_rel(*losses).confidence_interval())


def test_folds_that_disagree_widen_the_interval():
    folds, rng = np.arange(500) // 100, np.random.default_rng(0)
    losses = np.array([folds + rng.normal(size=500), 9 * (np.arange(500) % 2)])
    losses[0] += losses[1]
    found = Paired(losses, np.ones(500), np.arange(500), folds).difference(0, 1)
    assert found.high - found.value == pytest.approx(1.96 * stats.sem(np.arange(5)), rel=0.1)


def test_among_twenty_equal_models_each_is_a_contender_and_the_winner_is_not_flattered():
    rng, held, stated, naive = np.random.default_rng(0), [], [], []
    for _ in range(100):
        equals = paired(5 + rng.normal(size=50) + rng.normal(size=(20, 50)))
        held += [equals.difference(each, equals.best, equals.upper_end(each)).low <= 0 for each in range(5)]
        stated.append(equals.selection_error())
        naive.append(equals.errors.min())
    assert 0.93 < np.mean(held) < 0.985
    assert np.mean(stated) == pytest.approx(5, abs=0.04)
    assert np.mean(naive) < 4.8


def test_many_twins_count_as_one_rival():
    own, rival = np.random.default_rng(0).normal(size=(2, 100))
    assert paired([own, *[rival] * 20]).upper_end(0) == 0.975
