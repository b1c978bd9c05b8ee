"""Intervals for observations, against the noise that the rows were drawn with."""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit
from sklearn.model_selection import TimeSeriesSplit

import modelsel as ms
from modelsel._inference.intervals.quantiles import Quantiles, effective_count

SAVED = Path(__file__).parents[1] / "saving" / "version-3"


def fitted(X, y, groups=None, sample_weight=None, **settings):
    settings = settings if "terms" in settings else {"model": "linear"} | settings
    return ms.AdaptiveRegressor(random_state=0, **settings).fit(X, y, sample_weight, groups)


def chances(model, X, truth, level=0.9):
    """Each row's exact probability of lying in its interval."""
    lower, upper = model.predict_interval(X, level).T
    return truth.cdf(upper) - truth.cdf(np.nextafter(lower, -np.inf))


def uniform(n_rows, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n_rows, 3))


@pytest.mark.parametrize("settings", [{}, {"terms": "x0 + x1"}, {"loss": ms.Quantile(0.8)}], ids=str)
@pytest.mark.parametrize("family", [stats.norm, stats.expon], ids=["normal", "skewed"])
def test_quiet_and_noisy_rows_are_covered_alike(family, settings):
    X = uniform(1500)
    noise = np.exp(X[:, 1])
    truth = family(2 * X[:, 0] - family.mean() * noise, noise)
    model = fitted(X, truth.rvs(random_state=1), **settings)
    quarters = chances(model, X, truth)[np.argsort(noise)].reshape(4, -1).mean(axis=1)
    assert_allclose(quarters, 0.9, atol=0.05)
    assert_allclose([chances(model, X, truth, level).mean() for level in (0.5, 0.9)], [0.5, 0.9], atol=0.025)


@pytest.mark.parametrize(
    ("loss", "family"),
    [
        ("poisson", stats.poisson),
        ("negative-binomial", lambda mean: stats.nbinom(1, 1 / (1 + mean))),
        ("gamma", lambda mean: stats.gamma(0.5, scale=2 * mean)),
    ],
)
def test_amounts_stay_in_range_and_follow_their_exposure(loss, family):
    X = uniform(2000) + np.array([0, 1.1, 0])
    truth = family(X[:, 1] * np.exp(1 + X[:, 0]))
    model = fitted(X, truth.rvs(random_state=1), terms="x0 + exposure(x1)", loss=loss)
    quarters = chances(model, X, truth)[np.argsort(truth.mean())].reshape(4, -1).mean(axis=1)
    assert_allclose(quarters, 0.9, atol=0.05)
    ends = np.array([model.predict_interval(X, level) for level in (1e-6, 0.3, 0.8, 0.9, 0.999999)])
    assert ends.min() > 0 if loss == "gamma" else ends.min() == 0
    assert (np.diff(np.concatenate([ends[::-1, :, 0], ends[:, :, 1]]), axis=0) >= 0).all()


def test_zero_is_inside_wherever_it_is_likely():
    X, rng = uniform(1500), np.random.default_rng(1)
    y, new = rng.gamma(rng.poisson(np.exp(X[:, 0] - 1), (2, 1500)), 100.0)
    lower, upper = fitted(X, y, loss=ms.Tweedie(1.5)).predict_interval(X).T
    assert not lower.any()
    assert np.mean(new <= upper) == pytest.approx(0.9, abs=0.025)


def test_a_plugin_loss_keeps_its_intervals_within_the_range_of_its_mean():
    @attrs.frozen
    class Share(ms.Loss):
        def value(self, outputs, targets):
            return (np.logaddexp(0, outputs) - targets * outputs)[:, 0]

        def gradient(self, outputs, targets):
            return expit(outputs) - targets

        def hessian(self, outputs, targets):
            return expit(outputs) * expit(-outputs)

        def mean(self, outputs):
            return expit(outputs)

    X = uniform(200)
    y = np.random.default_rng(1).binomial(5, expit(3 * X[:, 0])) / 5
    ends = fitted(X, y, loss=Share()).predict_interval(X, 0.99)
    assert (ends.min(), ends.max()) == (0, 1)


def test_the_residuals_of_terms_are_those_of_refitting_without_each_row():
    X, y = uniform(39), np.random.default_rng(1).normal(size=39)
    design = np.column_stack([X[:, 0], np.ones(39)])
    residuals = [
        y[i] - design[i] @ np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0] for i in range(39)
    ]
    model = fitted(X, y, terms="x0")
    # The second from each end of 39 hold a fortieth with the probability 0.9. Each is averaged with its neighbours.
    ends = np.sort(residuals).reshape(-1, 3).mean(axis=1)[[0, -1]]
    assert_allclose(model.predict_interval(X) - model.predict(X)[:, None], [ends] * 39)


def test_a_prediction_that_only_reflects_its_own_row_says_nothing_of_the_spread():
    X = pd.DataFrame({"side": ["left", "right"] * 300})
    truth = stats.norm(3.0 * (X["side"] == "left"))
    assert_allclose(chances(fitted(X, truth.rvs(random_state=0), terms="side"), X, truth), 0.9, atol=0.03)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_new_level_gets_the_variance_of_its_random_effect_and_a_known_one_does_not(is_grouped, tmp_path):
    rng, shops = np.random.default_rng(0), np.arange(1500) // 10
    X = pd.DataFrame({"x": rng.normal(size=1500), "shop": shops})
    known = stats.norm(X["x"] + rng.normal(0, 2, 150)[shops])
    model = fitted(X, known.rvs(random_state=1), shops if is_grouped else None, terms="x + re(shop)")
    ms.save(model, tmp_path / "model.json")
    for rows, truth in ((X, known), (X.assign(shop=-1), stats.norm(X["x"], 5**0.5))):
        assert chances(model, rows, truth).mean() == pytest.approx(0.9, abs=0.035)
        assert_array_equal(
            ms.load(tmp_path / "model.json").predict_interval(rows), model.predict_interval(rows)
        )


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("settings", [{}, {"terms": "auto"}], ids=str)
def test_groups_are_left_out_whole(settings):
    rng, groups = np.random.default_rng(0), np.arange(600) // 10
    X = pd.DataFrame({"name": [f"g{each}" for each in groups]})
    model = fitted(X, rng.normal(0, 3, 60)[groups] + rng.normal(size=600), groups, **settings)
    assert chances(model, pd.DataFrame({"name": ["new"]}), stats.norm(0, 10**0.5)) > 0.8


def test_in_time_order_the_residuals_are_those_of_forecasts():
    X = np.arange(300.0)[:, None]
    y = np.random.default_rng(0).normal(size=300).cumsum()
    within, ahead = (
        np.diff(fitted(X, y, terms="s(x0, k=20)", validation=each).predict_interval(X)).mean()
        for each in (None, TimeSeriesSplit(4))
    )
    assert ahead > 2 * within


def test_far_from_the_training_rows_the_interval_holds_that_of_the_mean():
    X = uniform(60)
    model = fitted(X, np.random.default_rng(1).normal(X[:, 0]), terms="x0")
    with pytest.warns(UserWarning, match="far outside"):
        (lower, upper), (low, high) = (
            model.predict_interval([[30, 0, 0]], of=of)[0] for of in ("observation", "mean")
        )
    assert lower < low < high < upper


def test_the_spread_reads_a_column_of_numbers_as_the_terms_do():
    X = pd.DataFrame({"shop": np.arange(800) % 4})
    truth = stats.norm(0, 1 + X["shop"])
    assert_allclose(chances(fitted(X, truth.rvs(random_state=0), terms="re(shop)"), X, truth), 0.9, atol=0.05)


def test_rows_count_by_their_weights():
    X, weights = uniform(1500), np.tile([1, 1e-3, 0], 500)
    y = np.random.default_rng(1).normal(0, np.tile([1, 10, 1e6], 500))
    assert chances(fitted(X, y, sample_weight=weights), X, stats.norm()).mean() == pytest.approx(
        0.9, abs=0.03
    )


def test_each_output_has_its_own_interval_and_the_rows_may_be_sparse(tmp_path):
    X = np.where(np.arange(800)[:, None] % 120 == np.arange(120), 1.0, 0.0)
    X[::2, 0], noise = 1, np.outer(np.tile([3, 1], 400), [1, 10])
    X = sparse.csr_array(X)
    model = fitted(X, np.random.default_rng(0).normal(0, noise))
    ends = model.predict_interval(X)
    assert_allclose(np.diff(ends)[:, :, 0] / noise, 2 * stats.norm.ppf(0.95), rtol=0.2)
    ms.save(model, tmp_path / "model.json")
    assert_array_equal(ms.load(tmp_path / "model.json").predict_interval(X), ends)


def test_a_net_has_intervals_in_the_units_of_y():
    X = uniform(300)
    truth = stats.norm(100 * X[:, 0], 30)
    model = fitted(X, truth.rvs(random_state=1), model=ms.MLP((1,)), validation=2, strategy="evidence")
    assert chances(model, X, truth).mean() == pytest.approx(0.9, abs=0.04)


def test_without_time_to_leave_groups_out_there_are_intervals_and_a_note():
    X = uniform(500)
    truth = stats.norm(X[:, 0])
    model = fitted(X, truth.rvs(random_state=1), np.arange(500) // 5, terms="x0", max_seconds=0)
    assert chances(model, X, truth).mean() == pytest.approx(0.9, abs=0.03)
    assert "own residuals" in model.summary()


@pytest.mark.parametrize("n_rows", [2, 5])
def test_a_tiny_table_has_intervals_that_widen_with_the_level(n_rows):
    X = uniform(n_rows)
    model = ms.AdaptiveRegressor().fit(X, np.random.default_rng(1).normal(size=n_rows))
    widths = [np.diff(model.predict_interval(X[:1], level)).item() for level in (0.5, 0.9, 0.99)]
    assert 0 < widths[0] < widths[1] < widths[2] < np.inf


def test_a_constant_count_lies_in_its_interval():
    lower, upper = fitted(uniform(40), np.full(40, 3), loss="poisson").predict_interval(uniform(5)).T
    assert ((lower <= 3) & (upper >= 3)).all()


def test_censored_residuals_give_the_estimate_of_kaplan_and_meier():
    drawn, bounds = np.random.default_rng(0).normal([[0], [-1]], size=(2, 3000))
    seen, is_censored = np.maximum(drawn, bounds), drawn < bounds
    table = Quantiles.of(seen, np.ones(3000), is_censored, 3000)
    mirrored = stats.ecdf(stats.CensoredData.right_censored(-seen, is_censored))
    at = np.linspace(-1.5, 2, 8)
    assert_allclose(table.below(at), mirrored.sf.evaluate(-at), atol=0.005)


def test_copies_of_a_row_count_as_one():
    units = np.arange(400) // 10
    assert effective_count(np.sin(units), np.ones(400), units) == pytest.approx(40, rel=0.02)
    assert effective_count(np.sin(np.arange(400)), np.ones(400), units) == pytest.approx(400)


@pytest.mark.parametrize(
    ("name", "message"), [("linear", "Fit it again"), ("binary", "classifier.*of='mean'")]
)
def test_a_model_without_such_intervals_says_why(name, message):
    X = pd.read_csv(SAVED / "rows.csv", keep_default_na=False, na_values=[""])
    with pytest.raises(ms.InputError, match=message):
        ms.load(SAVED / f"{name}.json").predict_interval(X)


@pytest.mark.parametrize("level", [0, 1, 90, "0.9", np.nan])
def test_a_level_must_be_a_share(level):
    with pytest.raises(ms.InputError, match="level must be a number between 0 and 1"):
        fitted(uniform(9), np.arange(9.0), terms="x0").predict_interval(uniform(2), level)
