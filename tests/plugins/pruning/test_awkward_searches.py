import numpy as np
import pytest
from sklearn.model_selection import KFold

import modelsel as ms

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 6))
X[:, 3] += X[:, 0]
SIGNAL = X[:, 0] - X[:, 1]
y = SIGNAL + 0.5 * rng.normal(size=60)
OFFSETS = np.array([1e6, 0, 1e8, 1.7e9, 0, 1e4])


@pytest.mark.parametrize("name", ["vobs", "obs"])
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_offsets_do_not_change_the_path(name, fraction):
    strategy = ms.strategy(name, fraction=fraction)
    plain, shifted = (ms.select(ms.Problem(each, y), strategy, kappa=0) for each in (X, X + OFFSETS))
    np.testing.assert_array_equal(*([step.mask for step in each.history] for each in (plain, shifted)))


@pytest.mark.parametrize("offset", [1e6, 1e8])
def test_a_twin_with_an_offset_goes_for_free(offset):
    problem = ms.Problem(np.column_stack([X, X[:, 0]]) + offset, y)
    first_removal = ms.select(problem, "obs", kappa=0).history[1]
    assert first_removal.mask[[0, 6]].sum() == 1


@pytest.mark.ci
@pytest.mark.parametrize("name", ["vobs", "vobd", "obs", "obd", "mean-field"])
def test_without_noise_only_the_true_columns_stay(name):
    for folds in (KFold(3), KFold(4), KFold(5)):
        result = ms.select(ms.Problem(X, SIGNAL, validation=folds), name, kappa=0)
        assert np.flatnonzero(result.mask[:-1]).tolist() == [0, 1]


@pytest.mark.ci
@pytest.mark.parametrize("strategy", ["vobs", "obd", ms.strategy("mean-field", retrain=False)], ids=str)
def test_a_search_that_is_cut_returns_its_best_step(strategy):
    wide = np.random.default_rng(1).normal(size=(60, 10))
    problem = ms.Problem(np.column_stack([X, wide]), y)
    for last in ms.select(problem, strategy).history:
        result = ms.select(problem, strategy, callback=lambda step, n=last.evaluations: step.evaluations >= n)
        np.testing.assert_array_equal(result.mask, min(result.history, key=lambda step: step.score).mask)


@pytest.mark.parametrize("seed", range(3))
def test_a_fraction_counts_the_weights_of_dead_units(seed):
    problem = ms.Problem(X, y, ms.MLP((6, 4)), validation=ms.Holdout(0.5), seed=seed)
    path = ms.select(problem, ms.strategy("vobs", fraction=0.5), kappa=0.01).history
    removed = path[0].mask.sum() - path[1].mask.sum()
    assert 37 <= removed < 37 + 11  # half of 74 weights, and the last removal may take a unit's 11
