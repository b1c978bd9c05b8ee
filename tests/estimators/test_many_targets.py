import numpy as np
import pandas as pd
import pytest

import modelsel as ms

BANDS = ["sound"] * 6 + ["sight"] * 6


def draw(n_targets=24):
    """Even targets follow the first band, and odd ones the second. The noise grows from one target to the next."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(480, 12))).add_prefix("x")
    is_read = (np.arange(12) // 6)[:, None] == np.arange(n_targets) % 2
    y = X.to_numpy() @ (rng.normal(size=(12, n_targets)) * is_read) + 7
    return X, y + rng.normal(size=y.shape) * np.geomspace(0.1, 10, n_targets)


def test_a_linear_model_of_many_targets_tunes_each_and_has_honest_intervals():
    X, y = draw()
    apart, shared = (
        ms.AdaptiveRegressor(ms.Linear(), each).fit(X[:80], y[:80])
        for each in (None, ms.WeightDecay("input"))
    )
    assert apart.results_[0].kappa.shape == (12 * 24,)
    assert apart.score(X[80:], y[80:]) > shared.score(X[80:], y[80:]) + 0.005
    lower, upper = np.moveaxis(apart.predict_interval(X[80:]), -1, 0)
    assert ((lower <= y[80:]) & (y[80:] <= upper)).mean() == pytest.approx(0.9, abs=0.03)


def test_the_shares_of_the_bands_are_their_parts_of_the_predictions_and_are_saved(tmp_path):
    X, y = draw(4)
    model = ms.AdaptiveRegressor(regularizer=ms.WeightDecay(BANDS, per_output=True)).fit(X, y)
    part, whole = X.iloc[:, :6].to_numpy() @ model.coef_.iloc[:, :6].T.to_numpy(), model.predict(X)
    expected = [np.cov(a, b)[0, 1] / b.var(ddof=1) for a, b in zip(part.T, whole.T, strict=True)]
    assert model.band_shares_["sound"].tolist() == pytest.approx(expected)
    assert model.band_shares_["sight"].tolist() == pytest.approx([0, 1, 0, 1], abs=0.15)
    assert "mean share of a target's fit: s" in model.summary()
    ms.save(model, tmp_path / "model.json")
    loaded = ms.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.band_shares_, model.band_shares_)
    assert loaded.regularizer == model.regularizer
    assert loaded.predict(X) == pytest.approx(whole)


def test_a_constant_target_is_named_and_predicted():
    X, y = draw()
    y[:, 5] = 2.5
    with pytest.warns(UserWarning, match="no variance in target 5,"):
        model = ms.AdaptiveRegressor(ms.Linear()).fit(X, y)
    assert model.predict(X)[:, 5] == pytest.approx(2.5)
    assert model.predict_interval(X[:1])[0, 5] == pytest.approx([2.5, 2.5])
    assert model.band_shares_.sum(axis=1).tolist() == pytest.approx(1.0 * (np.arange(24) != 5))
