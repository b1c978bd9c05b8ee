import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import mean_pinball_loss

import modelsel as ms

UNPENALIZED = ms.strategy("obs", keep=[0, 1])


def regression(X, y, q, **options):
    return ms.select(ms.Problem(X, y, loss=ms.Quantile(q), validation=None, **options), UNPENALIZED, kappa=0)


def test_it_is_the_pinball_loss_averaged_over_a_shift_of_that_width():
    loss, outputs = ms.Quantile(0.2, width=0.5), np.array([-3, -0.2, 0, 0.4, 40])
    shift = stats.t(4, scale=0.5 / stats.t(4).std())
    shifts = shift.ppf((np.arange(100_000) + 0.5) / 100_000)
    expected = [mean_pinball_loss(0 * shifts, each + shifts, alpha=0.2) for each in outputs]
    np.testing.assert_allclose(loss.value(outputs[:, None], np.zeros((5, 1))), expected, rtol=2e-4)


@pytest.mark.parametrize("q", [0.05, 0.5, 0.95])
@pytest.mark.parametrize(
    "noise", [stats.norm(), stats.expon(), stats.t(2)], ids=["normal", "skewed", "heavy"]
)
def test_a_strong_signal_leaves_it_within_a_standard_error_of_the_exact_fit(noise, q):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    y = X @ [100, -30] + noise.rvs(1500, random_state=rng)
    exact, result = sm.QuantReg(y, np.c_[X, np.ones(1500)]).fit(q, max_iter=5000), regression(X, y, q)
    standard_error = np.sqrt(q * (1 - q) / 1500) / noise.pdf(noise.ppf(q))

    assert result.status is ms.Status.CONVERGED
    assert np.abs(result.weights - exact.params).max() < standard_error
    assert np.mean(y < result.predict(X)) == pytest.approx(q, abs=0.01)


def test_the_fit_follows_the_units_of_y_and_ignores_how_far_an_outlier_lies():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + rng.normal(size=200) + 50 * (np.arange(200) == 0)
    usual = regression(X, y, 0.8)
    for unit in (1e-9, 1e9):
        scaled = regression(X, unit * y, 0.8)
        np.testing.assert_allclose(scaled.weights / unit, usual.weights, rtol=1e-6)
        assert scaled.loss.width / unit == pytest.approx(usual.loss.width)
    y[0] = 1e8
    np.testing.assert_allclose(regression(X, y, 0.8).weights, usual.weights, atol=0.01)


@pytest.mark.parametrize(
    ("zeros", "q", "expected"), [(0.9, 0.5, 0), (0.9, 0.05, 0), (0.3, 0.9, 1), (1, 0.9, 0)]
)
def test_tied_targets_give_the_tied_value(zeros, q, expected):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 2))
    result = regression(X, 1.0 * (rng.random(300) >= zeros), q)
    assert result.status is ms.Status.CONVERGED
    np.testing.assert_allclose(result.predict(X), expected, atol=0.01)


@pytest.mark.parametrize("slope", [0, 2])
def test_targets_without_noise_can_be_tuned_for(slope):
    X = np.random.default_rng(4).normal(size=(50, 1))
    result = ms.select(ms.Problem(X, slope * X[:, 0] + 3, loss="quantile"), "evidence")
    np.testing.assert_allclose(result.weights, [slope, 3], atol=1e-6)


def test_the_width_shrinks_with_the_cube_root_of_the_rows():
    noises = [stats.norm.ppf((np.arange(n) + 0.5) / n)[:, None] for n in (1000, 64_000)]
    few, many = (ms.Quantile().estimate_parameters(0 * y, y, np.ones(len(y)), 0).width for y in noises)
    assert few / many == pytest.approx(4, rel=0.02)


def test_the_dispersion_gives_the_variance_of_a_sample_quantile():
    y = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    fit = ms.Problem(np.empty((20_000, 0)), y, loss=ms.Quantile(0.9), validation=None).fit(0)
    expected = 0.9 * 0.1 / stats.norm.pdf(stats.norm.ppf(0.9)) ** 2
    assert fit.dispersion / fit.curvature.dense().item() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("q", [0.02, 0.5])
def test_training_converges_from_afar_with_a_narrow_width_and_no_penalty(q):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(300, 8))
    y = X @ rng.normal(0, 100, 8) + rng.normal(size=300)
    assert ms.Problem(X, y, loss=ms.Quantile(q, width=1e-3), validation=None).fit(0).converged


@pytest.mark.parametrize(
    "options", [{"q": 0}, {"q": 1}, {"q": 95}, {"q": None}, {"width": 0}, {"width": "a"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ms.InputError, match=f"^{next(iter(options))} must"):
        ms.Quantile(**options)
