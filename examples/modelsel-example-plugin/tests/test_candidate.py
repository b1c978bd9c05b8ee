import numpy as np
import pytest
from modelsel_example import Neighbours

import modelsel as ms


def board(n_rows, seed):
    """The squares of a chessboard, of which neither column tells anything alone."""
    X = np.random.default_rng(seed).uniform(0, 4, (n_rows, 2))
    return X, np.floor(X).sum(axis=1) % 2


@pytest.fixture(scope="module")
def classifier():
    return ms.AdaptiveClassifier(candidates=["linear", "neighbours"], random_state=0).fit(*board(600, 0))


def test_it_earns_its_share_on_a_chessboard(classifier):
    assert classifier.shares_["neighbours"] > 0.8
    assert classifier.score(*board(1000, 1)) > 0.85


def test_it_earns_little_where_the_truth_is_linear(sparse):
    regressor = ms.AdaptiveRegressor(candidates=["linear", Neighbours(5)], random_state=0).fit(*sparse[:2])
    assert regressor.shares_["neighbours"] < 0.1


def test_it_declines_a_quantile(curved):
    regressor = ms.AdaptiveRegressor(loss="quantile", candidates=["linear", "neighbours"]).fit(*curved)
    assert "The candidate neighbours does not suit these rows." in regressor.summary()


def test_a_saved_model_predicts_the_same(classifier, tmp_path):
    ms.save(classifier, tmp_path / "model.json")
    X = board(50, 1)[0]
    np.testing.assert_array_equal(
        ms.load(tmp_path / "model.json").predict_proba(X), classifier.predict_proba(X)
    )


def test_it_takes_no_part_unless_it_is_named():
    X, y = board(40, 0)
    built_in = ["linear", "trees", "additive", "kernel", "nets"]
    default, named = (
        ms.AdaptiveRegressor(candidates=each, random_state=0).fit(X, y) for each in (None, built_in)
    )
    assert list(default.shares_.index) == built_in
    np.testing.assert_array_equal(default.predict(X), named.predict(X))
