import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.predictors import draw, estimator, terms

import modelsel as ms


def test_a_new_level_adds_its_variance_to_a_normal_distribution():
    X, y = draw("normal")
    model, new = (
        estimator("squared", terms="x + (1 | g)").fit(X, y),
        X[:4].assign(g=["new", "new", "g1", "g2"]),
    )
    groups, noise = model.variance_components()["estimate"]
    found, expected = (
        model.predict_distribution(new),
        stats.norm(model.predict(new), np.hypot(noise, groups * (new["g"] == "new"))),
    )
    for method, at in [("cdf", y[:4]), ("logpdf", y[:4]), ("ppf", [[0.05], [0.7]])]:
        assert_allclose(getattr(found, method)(at), getattr(expected, method)(at), rtol=1e-4)
    assert_allclose([found.mean(), found.var()], [expected.mean(), expected.var()], rtol=1e-4)
    assert_allclose(model.predict_distribution(new[["x"]]).std(), noise)


@pytest.mark.parametrize("loss", ["squared", "gamma", "tweedie", "negative-binomial"])
@pytest.mark.parametrize("settings", [{"terms": "x"}, {"model": "linear"}], ids=str)
def test_the_distribution_of_an_earlier_loss_has_the_right_spread(loss, settings):
    rng = np.random.default_rng(0)
    means = np.exp(1 + (x := rng.uniform(-1, 1, 1500)))
    y, variances = {
        "squared": (rng.normal(x, 0.5), 0.25),
        "gamma": (rng.gamma(4, means / 4), means**2 / 4),
        "tweedie": (rng.gamma(rng.poisson(means**0.5), means**0.5), 2 * means**1.5),
        "negative-binomial": (rng.poisson(rng.gamma(2, means / 2)), means + means**2 / 2),
    }[loss]
    model = estimator(loss, **settings).fit(X := pd.DataFrame({"x": x}), y)
    assert_allclose(model.predict_distribution(X).mean(), model.predict(X))
    assert np.mean(model.predict_distribution(X).var() / variances) == pytest.approx(1, abs=0.12)


def test_a_quantile_has_no_distribution():
    X, y = draw("normal", 50)
    with pytest.raises(ms.InputError, match="describes no distribution"):
        estimator("quantile", terms="x").fit(X, y).predict_distribution(X)


def test_intervals_follow_the_scale_and_hold_under_a_wrong_loss():
    model, (X, y) = (
        estimator("normal", terms=terms("normal", "x + k + g", "z")).fit(*draw("student", 2000)),
        draw("student", 5000, 1),
    )
    lower, upper = model.predict_interval(X, 0.5).T
    assert_allclose(pd.Series((lower <= y) & (y <= upper)).groupby(X["z"] > 0).mean(), 0.5, atol=0.05)
    lower, upper = model.predict_distribution(X).interval(0.5)
    assert np.mean((lower <= y) & (y <= upper)) > 0.6


def test_the_interval_of_a_mean_allows_for_both_predictors():
    loss = "zero-inflated-poisson"
    model = estimator(loss, terms=terms(loss, "x", "z")).fit(*draw(loss))
    draws = np.random.default_rng(0).multivariate_normal(
        model.coefficients()["estimate"], model.covariance_, 20_000
    )
    means = np.exp(draws[:, :2].sum(axis=1)) / (1 + np.exp(draws[:, 2:].sum(axis=1)))
    assert_allclose(
        model.predict_interval({"x": [1], "z": [1]}, of="mean")[0],
        np.quantile(means, [0.05, 0.95]),
        rtol=0.02,
    )


@pytest.mark.ci
def test_the_true_distribution_wins_by_its_likelihood_and_its_log_score():
    X, y = draw("zero-inflated-poisson")
    models = {loss: estimator(loss, terms="x + k + g") for loss in ("poisson", "zero-inflated-poisson")}
    ranking = ms.compare_models(models, X, y, n_jobs=1, verbose=False)
    assert (ranking.measure, ranking.best) == ("log score", ms.anova(models, X, y)["aic"].idxmin())
    assert ranking.best == "zero-inflated-poisson"
    with pytest.raises(ms.InputError, match="log scores cannot be compared"):
        ms.compare_models(models | {"normal": estimator("normal")}, X, y, scoring="log-score")
