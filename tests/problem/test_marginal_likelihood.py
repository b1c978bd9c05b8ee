"""The marginal likelihood: its gradient against finite differences, and its value against plain integration."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from support.mixed import estimator, grouped, problem_for, targets

import modelsel as ms
from modelsel import testing
from modelsel._problem.marginal import system

LOSSES = ["squared", "logistic", "binomial", "poisson", "negative-binomial", "gamma", "tweedie"]
COVARIANCES = ["(1 | g)", "(x | g)", "(x || g)", "(x + z | g)", "(1 | top/g)", "(x | g) + (1 | h)"]
COVARIANCES += ["ar1(t, by=g)", "ar1(u, by=g)", "s(z, k=4) + (1 | g)"]
FEW = settings(max_examples=settings().max_examples // 10)


@attrs.frozen
class Probit(ms.Loss):
    """A plugin's likelihood, whose Hessian is not its expectation."""

    is_likelihood = True

    def value(self, outputs, targets):
        return -stats.norm.logcdf((2 * targets - 1) * outputs)[:, 0]

    def gradient(self, outputs, targets):
        return -(2 * targets - 1) * self._ratio((2 * targets - 1) * outputs)

    def hessian(self, outputs, targets):
        ratio = self._ratio(margins := (2 * targets - 1) * outputs)
        return ratio * (ratio + margins)

    def mean(self, outputs):
        return stats.norm.cdf(outputs)

    def _ratio(self, margins):
        return np.exp(stats.norm.logpdf(margins) - stats.norm.logcdf(margins))


@attrs.frozen
class Decaying(ms.Regularizer):
    """A plugin's penalty that is not linear in kappa: a strength that grows as a power of the weight's position."""

    is_quadratic = is_separable = True

    def kappa_names(self, layout):
        return ("strength", "power")

    def nonlinear_kappa(self, layout):
        return np.array([True, True])

    def initial_kappa(self, stiffness, layout):
        return np.array([0.01, 1.0])

    def value(self, weights, kappa, layout):
        return float(weights @ self.gradient(weights, kappa, layout) / 2)

    def gradient(self, weights, kappa, layout):
        return self.hessian_product(weights, kappa, layout, weights)

    def hessian_product(self, weights, kappa, layout, tangent):
        return 2 * kappa[0] * layout.penalized * np.arange(1.0, 1 + len(weights)) ** kappa[1] * tangent

    def mixed_product(self, weights, kappa, layout, tangent):
        terms = self.gradient(weights, [1, kappa[1]], layout) * tangent
        return np.array([terms.sum(), kappa[0] * terms @ np.log(np.arange(1, 1 + len(weights)))])


@pytest.fixture(autouse=True)
def _exact_modes(monkeypatch):
    monkeypatch.setattr(system, "_SMALL_GAIN", 1e-14)


def hold_gradient(likelihood, rng):
    """Along a random direction, at a point that is no maximum."""
    here = likelihood.moved(rng.normal(0, 0.2, len(likelihood.parameters)))
    way = 1e-4 * rng.normal(size=len(here.parameters))
    rise = (here.moved(way).value - here.moved(-way).value) / 2
    assert here.gradient @ way == pytest.approx(rise, abs=2e-5 * np.abs(here.gradient * way).sum())


def likelihood_of(terms, loss, rng, restricted):
    X, link = grouped(rng)
    problem, mask = problem_for(f"x + {terms}", loss, X, *targets(rng, loss, link))
    return problem.marginal_likelihood(problem.default_kappa, mask, restricted=restricted)


@pytest.mark.ci
@pytest.mark.parametrize("terms", COVARIANCES)
@pytest.mark.parametrize("loss", LOSSES)
@FEW
@given(seed=st.integers(0, 9999))
def test_the_gradient_is_the_slope_of_the_value(loss, terms, seed):
    rng = np.random.default_rng(seed)
    hold_gradient(likelihood_of(terms, loss, rng, restricted=False), rng)
    if loss not in ("gamma", "tweedie"):  # their restricted likelihood only measures the dispersion
        hold_gradient(likelihood_of(terms, loss, rng, restricted=True), rng)


@pytest.mark.parametrize("terms", ["(1 | g)", "(x | g)", "(x + z | g)"])
@pytest.mark.parametrize("loss", LOSSES[1:])
def test_so_is_that_of_quadrature(loss, terms):
    rng = np.random.default_rng(0)
    *_, top = likelihood_of(terms, loss, rng, restricted=False).climb(tol=10)
    *_, plain = likelihood_of(terms, loss, np.random.default_rng(0), False).climb(10, quadrature=False)
    assert top.value != plain.value
    hold_gradient(top, rng)


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("terms", ["(1 | g)", "(x || g) + s(z, k=4)"])
def test_so_is_that_of_several_classes(terms, restricted):
    hold_gradient(likelihood_of(terms, "softmax", rng := np.random.default_rng(0), restricted), rng)


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("loss", ["squared", Probit()], ids=str)
@FEW
@given(seed=st.integers(0, 9999))
def test_so_is_that_of_a_plugins_loss_and_penalty(loss, restricted, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 4))
    problem = ms.Problem(X, 1.0 * (rng.normal(X[:, 0]) > 0), regularizer=Decaying(), loss=loss)
    hold_gradient(problem.marginal_likelihood(problem.default_kappa, restricted=restricted), rng)


def test_evidence_tunes_a_penalty_that_is_not_linear_in_kappa():
    testing.check_regularizer(Decaying())
    rng = np.random.default_rng(0)
    X, sizes = rng.normal(size=(80, 12)), np.arange(1.0, 13)
    y = rng.normal(X @ (rng.normal(size=12) * 2 / sizes))

    def minus_log_evidence(logs):
        strength, power, noise = np.exp(logs)
        covariance = noise * (np.eye(80) + X / (80 * strength * sizes**power) @ X.T)
        return -stats.multivariate_normal(cov=covariance).logpdf(y)

    result = ms.select(ms.Problem(X, y, ms.Linear(bias=False), Decaying()), "evidence")
    assert_allclose(np.log(result.kappa), minimize(minus_log_evidence, [-5, 0.5, 0]).x[:2], atol=0.02)


@pytest.mark.parametrize("terms", ["(x | g) + (1 | h)", "ar1(u, by=g)"])
def test_the_penalties_of_linked_weights_pass_the_checks(terms):
    X, y = grouped(np.random.default_rng(0), 3, 5)
    problem, _ = problem_for(terms, "squared", X, y)
    testing.check_regularizer(problem.regularizer, layout=problem.layout)


def fitted(terms, loss, n_groups, size):
    rng = np.random.default_rng(1)
    X, link = grouped(rng, n_groups, size)
    y, weights = targets(rng, loss, link)
    model = estimator(terms, loss, strategy=ms.strategy("evidence", restricted=False)).fit(X, y, weights)
    value = ms.anova({0: model}, X, y, weights)["log_likelihood"][0]
    return X, y, weights, model, value


DENSITIES = {
    "logistic": lambda y, link, *_: stats.bernoulli.logpmf(y, expit(link)),
    "binomial": lambda y, link, n, *_: stats.binom.logpmf(np.round(y * n), n, expit(link)),
    "poisson": lambda y, link, *_: stats.poisson.logpmf(y, np.exp(link)),
    "negative-binomial": lambda y, link, _, model: stats.nbinom.logpmf(
        y, model.loss_.theta, expit(np.log(model.loss_.theta) - link)
    ),
    "gamma": lambda y, link, _, model: stats.gamma.logpdf(
        y, 1 / model.dispersion_, scale=np.exp(link) * model.dispersion_
    ),
}


@pytest.mark.parametrize("terms", ["x + (1 | g)", "x + (x | g)"])
@pytest.mark.parametrize("loss", DENSITIES)
def test_the_value_is_the_integral_over_a_fine_grid(loss, terms):
    X, y, weights, model, value = fitted(terms, loss, 15, 4)
    (intercept, slope), components = model.coefficients()["estimate"], model.variance_components()["estimate"]
    sd, other = components.iloc[0], components.get("sd(x | g)", 0)
    r = components.get("cor(Intercept, x | g)", 0)
    grid = np.arange(-6, 6.01, 0.1)
    first, second = np.reshape(np.meshgrid(grid, grid[::2] if other else [0]), (2, -1))
    prior = -(first**2 + second**2) / 2
    x, trials = X[["x"]].to_numpy(), None if weights is None else weights[:, None]
    links = intercept + sd * first + x * (slope + other * (r * first + np.sqrt(1 - r**2) * second))
    by_group = DENSITIES[loss](y[:, None], links, trials, model).reshape(15, 4, -1).sum(axis=1)
    assert value == pytest.approx(logsumexp(by_group + prior - logsumexp(prior), axis=1).sum(), abs=5e-3)


def test_under_the_squared_loss_the_value_is_the_normal_density():
    X, y, _, model, value = fitted("x + (x | g) + (1 | h) + ar1(t, by=g)", "squared", 12, 8)
    own, x, t = model.variance_components()["estimate"], X["x"].to_numpy(), X["t"].to_numpy()
    sd, other, r = own["sd(Intercept | g)"], own["sd(x | g)"], own["cor(Intercept, x | g)"]
    same_g, same_h = (np.equal.outer(*[X[name].to_numpy()] * 2) for name in "gh")
    series = own["sd(ar1)"] ** 2 * own["cor(ar1)"] ** np.abs(np.subtract.outer(t, t))
    covariance = same_g * (sd**2 + r * sd * other * np.add.outer(x, x) + other**2 * np.outer(x, x) + series)
    covariance += same_h * own["sd(Intercept | h)"] ** 2 + np.eye(len(y)) * own["sd(residual)"] ** 2
    intercept, slope = model.coefficients()["estimate"]
    assert value == pytest.approx(
        stats.multivariate_normal(intercept + slope * x, covariance).logpdf(y), abs=1e-3
    )
