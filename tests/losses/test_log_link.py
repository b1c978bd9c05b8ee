"""The gamma, Tweedie and negative binomial losses."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import logsumexp
from support.amounts import drawn, negative_binomial, tweedie

import modelsel as ms
from modelsel._losses.tweedie import Gamma
from modelsel._losses.tweedie_likelihood import series

FAMILIES = {
    "gamma": (Gamma(), sm.families.Gamma(sm.families.links.Log())),
    "tweedie": (ms.Tweedie(1.3), sm.families.Tweedie(var_power=1.3)),
    "negative-binomial": (ms.NegativeBinomial(4), sm.families.NegativeBinomial(alpha=1 / 4)),
}


def estimated(loss, mean, y, weights=None, effective_parameters=0):
    weights = np.ones(len(y)) if weights is None else weights
    return loss.estimate_parameters(np.log(mean)[:, None], y[:, None], weights, effective_parameters)


def tweedie_log_density(y, mean, power, dispersion, terms=150):
    """As a Poisson mixture of gamma densities."""
    rate, scale = (
        mean ** (2 - power) / (dispersion * (2 - power)),
        dispersion * (power - 1) * mean ** (power - 1),
    )
    j = np.arange(1, terms)[:, None]
    sums = stats.gamma.logpdf(np.where(y > 0, y, 1), j * (2 - power) / (power - 1), scale=scale)
    return np.where(y > 0, logsumexp(stats.poisson.logpmf(j, rate) + sums, axis=0), -rate)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_glm_with_an_offset_and_weights_equals_statsmodels(name):
    (loss, family), rng = FAMILIES[name], np.random.default_rng(0)
    X, offset, weights = rng.normal(size=(200, 2)), rng.normal(size=200), rng.uniform(0.5, 4, 200)
    y, design = drawn(name, rng, 1 + X[:, 0] / 2 + offset), np.c_[X, np.ones(200)]
    theirs = sm.GLM(y, design, family, offset=offset, var_weights=weights).fit(tol=1e-13)
    fit = ms.Problem(X, y, loss=loss, sample_weight=weights, offset=offset, validation=None).fit(0)
    information = weights * loss.expected_hessian((design @ fit.weights + offset)[:, None], y[:, None])[:, 0]

    assert fit.converged
    np.testing.assert_allclose(fit.weights, theirs.params, rtol=1e-6)
    assert fit.training_error * weights.sum() == pytest.approx(theirs.deviance / 2)
    assert fit.dispersion == pytest.approx(1 if loss.is_likelihood else theirs.pearson_chi2 / weights.sum())
    np.testing.assert_allclose(
        np.linalg.inv(design.T * information @ design), theirs.normalized_cov_params, 1e-5
    )


@pytest.mark.parametrize("theta", [0.01, 3, 1e4])
def test_the_negative_binomial_loss_is_its_log_likelihood_ratio(theta):
    y, mean = np.array([0, 0, 1, 2, 7, 5000.0]), np.array([0.01, 40, 3, 0.1, 7.5, 20])
    best, ours = (stats.nbinom.logpmf(y, theta, theta / (theta + each)) for each in (y, mean))
    values = ms.NegativeBinomial(theta).value(np.log(mean)[:, None], y[:, None])
    np.testing.assert_allclose(values, best - ours, rtol=1e-7)


@pytest.mark.parametrize(
    "loss", [Gamma(), ms.Tweedie(1.01), ms.Tweedie(1.99), ms.NegativeBinomial(2)], ids=str
)
def test_a_near_perfect_fit_keeps_its_digits_and_a_wild_one_stays_finite(loss):
    y = np.array([[1e-3], [1.0], [1e6]])
    expected = loss.expected_hessian(np.log(y), y)[:, 0] * 1e-14 / 2
    np.testing.assert_allclose(loss.value(np.log(y) + 1e-7, y), expected, rtol=1e-5)
    y = np.array([[1e-300], [1.0], [1e70]])
    for outputs in (np.full((3, 1), -1e4), np.full((3, 1), 1e4)):
        for method in (loss.value, loss.gradient, loss.hessian, loss.expected_hessian):
            assert np.isfinite(method(outputs, y)).all()
        assert np.isfinite(loss.measure_dispersion(outputs, y, np.full(3, 1 / 3)))


@pytest.mark.parametrize("power", [1.01, 1.2, 1.5, 1.9, 1.99])
def test_the_short_series_equals_the_whole_mixture(power):
    counts, y = np.geomspace(1e-6, 500, 40), np.ones(40)
    expected = tweedie_log_density(y, y, power, 1 / (counts * (2 - power)), terms=800)
    np.testing.assert_allclose(series(np.log(counts), power)[0], expected, atol=2e-6)


def test_very_many_terms_give_the_saddlepoint_approximation():
    counts = np.array([1e5, 1e7, 1e30])
    np.testing.assert_allclose(
        series(np.log(counts), 1.4)[0], np.log(0.6 * counts / (2 * np.pi)) / 2, atol=1e-5
    )


@pytest.mark.ci
@pytest.mark.parametrize(("power", "dispersion"), [(1.15, 1), (1.5, 8), (1.8, 1)])
def test_the_power_maximizes_the_likelihood(power, dispersion):
    rng = np.random.default_rng(1)
    mean, weights = np.exp(rng.normal(size=150)), rng.uniform(0.5, 2, 150)
    y = tweedie(rng, mean, power, dispersion)
    best = optimize.minimize(
        lambda at: -weights @ tweedie_log_density(y, mean, at[0], np.exp(at[1]), terms=50),
        [power, np.log(dispersion)],
        bounds=[(1.05, 1.95), (None, None)],
    )
    assert estimated(ms.Tweedie(), mean, y, weights).power == pytest.approx(best.x[0], abs=2e-3)


@pytest.mark.parametrize("theta", [0.2, 5])
def test_theta_equals_that_of_statsmodels(theta):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1500, 2))
    y = negative_binomial(rng, np.exp(1 + X[:, 0] / 2), theta)
    theirs = sm.NegativeBinomial(y, sm.add_constant(X)).fit(disp=False, gtol=1e-7, maxiter=200)
    ours = estimated(ms.NegativeBinomial(), theirs.predict(), y)
    assert ours.theta == pytest.approx(1 / theirs.params[-1], rel=1e-4)


def test_the_correction_removes_most_of_the_bias_of_theta():
    """With a mean for each group of five rows, the plain estimate of the excess variance is a fifth too low."""
    rng = np.random.default_rng(3)
    y = negative_binomial(rng, np.full(20_000, 30.0), 4)
    means = y.reshape(-1, 5).mean(axis=1).repeat(5)
    assert estimated(ms.NegativeBinomial(), means, y).theta > 4.8
    assert estimated(ms.NegativeBinomial(), means, y, None, 4000).theta == pytest.approx(4, rel=0.04)


@pytest.mark.parametrize("loss", [ms.Tweedie(), ms.NegativeBinomial()], ids=str)
def test_a_weight_counts_as_repeated_rows(loss):
    rng = np.random.default_rng(4)
    mean, repeats = np.exp(rng.normal(size=100)), rng.integers(1, 4, 100)
    y = negative_binomial(rng, mean, 1)
    weighted = estimated(loss, mean, y, 1.0 * repeats, 10)
    repeated = estimated(loss, mean.repeat(repeats), y.repeat(repeats), None, 10)
    name = "theta" if loss.is_likelihood else "power"
    assert getattr(weighted, name) == pytest.approx(getattr(repeated, name), rel=1e-5)


def test_the_power_does_not_depend_on_the_units():
    rng = np.random.default_rng(5)
    mean = np.exp(rng.normal(size=300))
    y = tweedie(rng, mean, 1.4, 2)
    small, large = (estimated(ms.Tweedie(), unit * mean, unit * y, None, 20).power for unit in (1e-9, 1e9))
    assert small == pytest.approx(large, abs=1e-5)


def test_data_at_the_edge_of_a_family_give_its_limit():
    rng = np.random.default_rng(6)
    mean = np.exp(rng.normal(size=2000))
    assert estimated(ms.NegativeBinomial(), mean, 1.0 * rng.binomial(100, mean / 100)).theta > 1e4
    assert estimated(ms.Tweedie(), mean, mean * rng.gamma(2, 1 / 2, 2000)).power > 1.95
    assert 1 < estimated(ms.Tweedie(), mean, mean).power < 2


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("gamma", [1, 0, 2], "above 0 for the gamma loss.*row 1 is 0"),
        ("tweedie", [1, 0, -2], "0 or more for the Tweedie loss.*row 2"),
        ("tweedie", [0, 0, 0], "0 in every row"),
        ("negative-binomial", [-1, 0, 2], "0 or more for the negative binomial loss.*row 0"),
        ("negative-binomial", np.ones((3, 2)), "single column"),
    ],
)
def test_unfit_targets_are_refused(name, y, message):
    with pytest.raises(ms.InputError, match=f"^y .*{message}"):
        ms.Problem(np.eye(3), y, loss=name, validation=None)


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        *((ms.Tweedie, each) for each in (1, 2, "1.5", np.nan)),
        *((ms.NegativeBinomial, each) for each in (0, np.inf, True)),
    ],
)
def test_bad_options_are_refused(kind, option):
    with pytest.raises(ms.InputError, match=r"^(power|theta) must be None or"):
        kind(option)
