"""The default model on tables that are awkward, but ordinary."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import TweedieRegressor

import modelsel as ms
from modelsel._estimators.attributes import fitted_of

pytestmark = pytest.mark.ci

far_values = pytest.mark.filterwarnings("ignore:Some values lie far outside")


def fit(X, y, weights=None, **options):
    return ms.AdaptiveRegressor(random_state=0, **options).fit(X, y, weights)


def rmse(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


def claims(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2300, 3))
    chances = expit(1.5 * X[:, 0] - 1.8)
    return X, (rng.random(2300) < chances) * rng.gamma(2, 50, 2300), 100 * chances


@pytest.mark.parametrize("seeds", [[7], pytest.param([1, 2, 3], marks=pytest.mark.ci)])
def test_rows_of_zero_do_not_make_the_kernel_interpolate(seeds):
    errors = []
    for X, y, means in map(claims, seeds):
        model = fit(X[:300], y[:300], loss="tweedie")
        glm = TweedieRegressor(power=1.3, alpha=0).fit(X[:300], y[:300])
        predictions = model.predict(X[300:]), glm.predict(X[300:]), y[:300].mean()
        errors.append([rmse(each, means[300:]) for each in predictions])
        assert model.relevance_[0] > 0.75
        assert max(result.effective_parameters for result in model.results_) < 20
    assert np.mean(errors, axis=0).argmin() == 0


@pytest.mark.parametrize(
    "loss",
    ["tweedie", *(pytest.param(each, marks=pytest.mark.ci) for each in ("gamma", "negative-binomial"))],
)
def test_the_predictions_for_heavy_tailed_costs_add_up_to_their_total(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"]).assign(
        years=rng.uniform(0.2, 2, 400)
    )
    y = np.ceil(X["years"] * rng.lognormal(3 + 0.6 * np.tanh(2 * X["a"]), 1.5))
    y *= (rng.random(400) < 0.7) | (loss == "gamma")
    weights = rng.uniform(1, 5, 400)
    model = fit(X, y, weights, loss=loss, exposure="years", candidates=["linear", "trees", "additive"])
    assert weights @ model.predict(X) == pytest.approx(weights @ y, rel=1e-6)


def test_a_quantile_is_not_moved_to_the_mean():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), rng.exponential(size=300)
    model = fit(X, y, loss=ms.Quantile(0.9), candidates=["linear", "trees"])
    assert np.mean(y < model.predict(X)) == pytest.approx(0.9, abs=0.03)


@far_values
@pytest.mark.parametrize("loss", ["gamma", pytest.param("poisson", marks=pytest.mark.ci)])
@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.ci) for each in (1, 2))])
def test_a_log_link_does_not_blow_up_on_a_skewed_column(loss, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=300)
    y = rng.gamma(4, np.sqrt(x) / 2) if loss == "gamma" else rng.poisson(2 * np.sqrt(x))
    far = x.max() * np.array([1, 1.5, 4])
    ratios = fit(x[:, None], y, loss=loss).predict(far[:, None]) / (2 * np.sqrt(far))
    assert ((ratios > 1 / 3) & (ratios < 3)).all()


@far_values
@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.ci) for each in (1, 2, 3))])
def test_a_trend_that_was_seen_to_flatten_fades_and_the_interval_widens(seed):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(40, 3))
    model = fit(np.exp(1.5 * Z), Z[:, 0] + 0.5 * rng.normal(size=40))
    beyond = 9 * np.exp(1.5 * Z[:, 0].max())
    X_new, truth = np.array([[1.0, 1, 1], [beyond, 1, 1]]), np.log(beyond) / 1.5
    (near, far), widths = model.predict_interval(X_new), np.ptp(model.predict_interval(X_new), axis=1)
    assert abs(model.predict(X_new)[1] - truth) < 2.5
    assert far[0] < truth < far[1]
    assert near[0] < 0 < near[1]
    assert widths[1] > 2 * widths[0]


@far_values
def test_a_line_that_held_throughout_goes_on():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (100, 2))
    model = fit(X, 2 * X[:, 0] - X[:, 1] + rng.normal(0, 0.1, 100))
    assert_allclose(model.predict([[100, 5], [5, -30], [-20, 40]]), [195, 40, -80], rtol=0.02)


@far_values
def test_nearly_equal_columns_go_on_together():
    """Their slopes are large and cancel, so holding one back by itself would give nonsense."""
    rng = np.random.default_rng(0)
    level, detail = rng.uniform(0, 1, 120), rng.normal(size=120)
    X = level[:, None] + 0.01 * np.outer(detail, np.linspace(-1, 1, 6)) + 1e-4 * rng.normal(size=(120, 6))
    model = fit(X, level + detail + rng.normal(0, 0.05, 120), candidates=["linear", "trees", "kernel"])
    assert_allclose(model.predict(np.full((2, 6), [[1.5], [-1.0]])), [1.5, -1], atol=0.3)


@far_values
def test_a_named_net_keeps_its_predictions_but_not_its_confidence_beyond_the_range():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 80)
    model = fit(x[:, None], 3 * x + rng.normal(0, 0.1, 80), model=ms.MLP((2,)))
    predictor = fitted_of(model).predictor
    (own,), X_new = predictor.members[0].outputs(np.array([[3.0]]))[0], [[0.5], [3.0]]
    assert model.predict(X_new)[1] == pytest.approx(own + predictor.shift[0])
    lower, upper = model.predict_interval(X_new)[1]
    assert lower < 9 < upper


@pytest.mark.slow
def test_on_pure_noise_it_is_about_as_good_as_a_constant():
    ratios = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(2040, 6)), rng.normal(size=2040)
        ratios.append((rmse(fit(X[:40], y[:40]).predict(X[40:]), y[40:]) / rmse(y[:40].mean(), y[40:])) ** 2)
    assert np.mean(ratios) < 1.05


def two_targets(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, np.column_stack([X[:, 0], np.abs(X[:, 1])]) + 0.2 * rng.normal(size=(n_rows, 2))


def test_each_of_two_targets_is_fitted_as_if_it_were_alone():
    (X, Y), (X_new, _) = two_targets(80, 0), two_targets(50, 1)
    Y, options = Y * [1, 1000], {"candidates": ["linear", "additive"]}
    both, alone = fit(X, Y, **options), [fit(X, y, **options) for y in Y.T]
    assert_allclose(both.predict(X), np.transpose([each.predict(X) for each in alone]), 1e-9)
    assert_allclose(both.predict(X_new), np.transpose([each.predict(X_new) for each in alone]), 0.05)
    assert both.predict_interval(X_new).shape == (50, 2, 2)
    assert both.shares_.sum() == pytest.approx(1)


@pytest.mark.parametrize("options", [{"model": ms.Linear()}, {"candidates": ["linear", "additive"]}])
def test_many_targets_share_a_model_in_which_none_counts_more_by_its_scale(options):
    X, Y = two_targets(80, 0)
    Y, offset = np.tile(Y, 6) + np.random.default_rng(2).normal(0, 0.1, (80, 12)), np.cos(np.arange(80))
    X, factors = np.column_stack([X, offset]), 10.0 ** np.arange(-6, 6)
    plain, scaled = (fit(X, each + offset[:, None], offset=4, **options) for each in (Y, Y * factors))
    added = offset[:, None]
    assert_allclose((scaled.predict(X) - added) / factors, plain.predict(X) - added, atol=1e-4)
    if "model" in options:
        assert_allclose(scaled.predict(X), X @ scaled.coef_.T + scaled.intercept_ + added, 1e-6, 1e-9)


def test_a_model_without_a_bias_gets_no_shift():
    X, y = two_targets(60, 0)
    model = fit(X, y[:, 1] + 5, model=ms.Kernel(10, bias=False), strategy="evidence")
    assert_allclose(model.predict(X), model.results_[0].predict(fitted_of(model).predictor.design(X)))


@far_values
@pytest.mark.parametrize("n_rows", [5, 8, 15])
@pytest.mark.parametrize("seed", [1, 7])
def test_a_handful_of_rows_starts_no_exponential_growth(seed, n_rows):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows + 500, 2))
    means = np.exp(1 + Z[:, 0] / 2)
    model = fit(np.exp(Z[:n_rows]), rng.poisson(means)[:n_rows], loss="poisson")
    assert model.predict(np.exp(Z[n_rows:])).max() < 4 * means.max()


@pytest.mark.filterwarnings("ignore:.*not seen in training", "ignore:.*empty cells")
@pytest.mark.parametrize(
    "options", [{"candidates": ["linear", "trees"]}, {"terms": "x + kind"}, {"model": ms.Linear()}]
)
@pytest.mark.parametrize("column", ["x", "kind"])
def test_intervals_allow_for_a_cell_that_training_always_knew(column, options, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2400), "kind": rng.integers(12, size=2400)})
    y = 2 * X["x"] + rng.normal(0, 2, 12)[X["kind"]] + rng.normal(0, 0.5, 2400)
    X["kind"] = "kind " + X["kind"].astype(str)
    ms.save(fit(X[:400], y[:400], **options), tmp_path / "model.json")
    X = X[400:].assign(**{column: np.nan if column == "x" else "new"})
    lower, upper = ms.load(tmp_path / "model.json").predict_interval(X).T
    assert np.mean((lower <= y[400:]) & (y[400:] <= upper)) == pytest.approx(0.9, abs=0.06)


@far_values
@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_column_makes_no_class_impossible_beyond_its_range(seed):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(600, 1))
    y = (2 * np.tanh(1.5 * Z) * [-1, 0, 1] + rng.gumbel(size=(600, 3))).argmax(axis=1)
    model = ms.AdaptiveClassifier(candidates=["linear", "trees"], random_state=0).fit(np.exp(1.5 * Z), y)
    assert model.predict_proba([[3 * np.exp(1.5 * Z.max())]]).min() > 1e-4  # the truth is 0.016
