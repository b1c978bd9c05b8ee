import numpy as np
import pytest

import modelsel as ms


def select(truth, rows, noise, seed=0, **options):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, len(truth)))
    problem = ms.Problem(X, X @ truth + noise * rng.normal(size=rows), regularizer=ms.WeightDecay("input"))
    return ms.select(problem, ms.strategy("auto", **options))


def test_auto_takes_a_subset_when_few_columns_matter():
    truth = 1.0 * (np.arange(150) < 3)
    sparse, plain = (select(truth, 50, 0.5, sparse=flag) for flag in (True, False))
    assert "a subset of the inputs" in sparse.summary()
    assert np.linalg.norm(sparse.weights[:-1] - truth) < 0.4 * np.linalg.norm(plain.weights[:-1] - truth)
    assert plain.mask.all()


@pytest.mark.parametrize("seed", range(3))
def test_auto_keeps_all_columns_when_all_matter(seed):
    truth = np.random.default_rng(9).choice([-1, 1], 60) / 8
    tried, plain = (select(truth, 100, 0.5, seed, sparse=flag) for flag in (True, False))
    assert "auto: all inputs" in tried.summary()
    np.testing.assert_allclose(tried.weights, plain.weights, atol=1e-10)
    assert tried.selection_frequency is None


def test_auto_tries_no_subset_when_rows_are_plenty():
    assert "subset" not in select(1.0 * (np.arange(25) < 3), 400, 0.5).summary()


def test_on_few_rows_a_dense_truth_is_not_taken_for_a_sparse_one():
    truths = np.random.default_rng(1).normal(size=(12, 20)) * 0.4
    results = [select(truth, 40, 1.0, seed) for seed, truth in enumerate(truths)]
    assert sum(not result.mask.all() for result in results) <= 1


def test_the_default_model_says_that_it_dropped_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 100))
    model = ms.AdaptiveRegressor(random_state=0).fit(X, X[:, 0] + 0.3 * rng.normal(size=60))
    assert "only a subset of the inputs" in model.summary()


@pytest.mark.parametrize(("n_true", "is_subset"), [(3, True), (40, False)])
def test_under_large_groups_a_subset_is_tried_only_if_some_weights_stand_out(n_true, is_subset):
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(80, 160)), rng.choice([-1, 1], 160) * (np.arange(160) < n_true)
    decay = ms.WeightDecay(np.arange(160) // 40)
    result = ms.select(ms.Problem(X, rng.normal(X @ truth), regularizer=decay), "auto")
    assert result.mask.all() != is_subset
    assert ("their weights are alike" in result.summary()) != is_subset
