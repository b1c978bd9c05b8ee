"""A model's own hyperparameters as the last entries of kappa."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import modelsel as ms


@attrs.frozen
class Gained(ms.Model):
    """tanh(gain * X w): nonlinear in its weights, with one hyperparameter."""

    gain: float = 0.7

    def layout(self, n_inputs, n_outputs):
        return ms.Linear(bias=False).layout(n_inputs, 1)

    def initial_weights(self, X, n_outputs, rng):
        return np.zeros(X.shape[1])

    def outputs(self, weights, X):
        return np.tanh(self.gain * X @ weights)[:, None]

    def jvp(self, weights, X, tangent):
        return (1 - self.outputs(weights, X) ** 2) * self.gain * (X @ tangent)[:, None]

    def vjp(self, weights, X, cotangent):
        return self.gain * X.T @ (cotangent * (1 - self.outputs(weights, X) ** 2))[:, 0]

    def second_order(self, weights, X, cotangent, tangent):
        return (
            self.gain
            * X.T
            @ (-2 * cotangent * self.outputs(weights, X) * self.jvp(weights, X, tangent))[:, 0]
        )

    def hyperparameters(self):
        return {"gain": self.gain}

    def with_hyperparameters(self, values):
        return Gained(float(values[0]))

    def hyperparameter_gradient(self, weights, X, cotangent):
        return np.array([weights @ self.vjp(weights, X, cotangent) / self.gain])


def rows(loss="squared", n_rows=60):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 3))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + rng.normal(0, 0.3, n_rows)
    return X, {
        "logistic": y > 0.3,
        "softmax": np.digitize(y, [0, 0.8]),
        "poisson": rng.poisson(np.exp(y)),
        "gamma": np.exp(y),
        "outputs": np.column_stack([y, X[:, 2] + y**2]),
    }.get(loss, y)


def kernel_problem(loss, **options):
    weights = np.random.default_rng(1).integers(0, 4, 60)
    name = "squared" if loss == "outputs" else loss
    return ms.Problem(*rows(loss), ms.Kernel(20), loss=name, sample_weight=weights, **options)


def in_logs(function, kappa, step=1e-4):
    moves = np.exp(step * np.eye(len(kappa)))
    return [(function(kappa * move) - function(kappa / move)) / (2 * step) for move in moves]


def assert_true_gradient(problem):
    kappa = problem.default_kappa * np.linspace(0.2, 1.3, problem.n_kappa)
    expected = in_logs(lambda each: problem.evaluate(each).error, kappa)
    assert_allclose(kappa * problem.evaluate(kappa).gradient, expected, rtol=2e-4, atol=1e-7)


LOSSES = ["squared", "outputs", "logistic", "softmax", "poisson", "gamma"]


@pytest.mark.parametrize("validation", [3, "loo"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_validation_gradient_is_that_of_finite_differences(loss, validation):
    assert_true_gradient(kernel_problem(loss, validation=validation))


def test_so_it_is_under_a_lasso_and_for_a_nonlinear_model():
    assert_true_gradient(kernel_problem("squared", regularizer="lasso", validation=3))
    assert_true_gradient(ms.Problem(*rows(), Gained(), validation=3))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_laplace_gradient_is_that_of_finite_differences(loss):
    problem = kernel_problem(loss, validation=None)

    def criterion(kappa):
        fit = problem.fit(kappa)
        cost = fit.training_error + problem.regularizer.value(fit.weights, kappa, problem.layout)
        return 30 * cost + fit.curvature.log_determinant() / 2

    kappa = problem.default_kappa
    assert_allclose(kappa * problem.fit(kappa).laplace_gradient(30), in_logs(criterion, kappa), rtol=1e-3)


def test_the_kernel_predicts_as_a_gaussian_process_at_the_same_scales():
    (X, y), scales = rows(), [0.6, 1.5, 4.0]
    problem = ms.Problem(X[:40], y[:40], ms.Kernel(bias=False, points=X[:40]), validation=None)
    result = ms.select(problem, ms.strategy("evidence", max_steps=0), kappa=[0.002, *scales])
    peer = GaussianProcessRegressor(Matern(scales, nu=2.5), alpha=40 * 0.002, optimizer=None).fit(
        X[:40], y[:40]
    )
    assert_allclose(result.predict(X[40:]), peer.predict(X[40:]), atol=1e-6)


def test_the_evidence_ends_where_a_gaussian_process_has_its_highest_likelihood():
    X, y = rows()
    result = ms.select(
        ms.Problem(X[:, :2], y, ms.Kernel(bias=False, points=X[:, :2])), ms.strategy("evidence", tol=1e-9)
    )
    peer = GaussianProcessRegressor(ConstantKernel() * Matern([1, 1], nu=2.5) + WhiteKernel()).fit(
        X[:, :2], y
    )
    size, *scales, noise = np.exp(peer.kernel_.theta)
    assert_allclose(result.kappa, [noise / size / 60, *scales], rtol=1e-3)


@pytest.mark.parametrize("name", ["auto", "lbfgs", "conjugate-gradient"])
def test_strategies_find_the_input_that_does_not_matter(name):
    X, y = rows(n_rows=150)
    problem = ms.Problem(X, y, ms.Kernel(40), validation="loo")
    result = ms.select(problem, name)
    assert result.validation_error < 0.9 * problem.evaluate(problem.default_kappa).error
    assert result.kappa[3] > 3 * result.kappa[1]


def test_shrinking_pools_length_scales_with_each_other_and_never_with_the_decay():
    X, y = rows()
    problem = ms.Problem(X * [1, 100, 1e-3], y, ms.Kernel(20), validation=3)
    kappa = ms.select(problem, ms.strategy("lbfgs", shrink=0.01, tol=1e-7)).kappa
    assert np.ptp(np.log(kappa / problem.default_kappa)[1:]) < 0.02
    assert kappa[0] < kappa[1] / 20


def test_one_number_sets_the_penalties_and_leaves_the_scales():
    problem = ms.Problem(*rows(), ms.Kernel(length_scales=2), input_groups=["a", "b", "b"])
    assert problem.n_hyperparameters == 2
    assert problem.fit(0.1).kappa.tolist() == [0.1, 2, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ms.Kernel(0), "n_points"),
        (lambda: ms.Kernel(length_scales=[1, 0]), "above 0"),
        (lambda: ms.Problem(*rows(), ms.Kernel(length_scales=[1, 2])), "one number or 3"),
        (lambda: ms.Problem(*rows(), ms.Kernel(points=[[1, 2]])), "2 columns, but X has 3"),
        (lambda: ms.Problem(*rows(), ms.Kernel()).fit([1, 1, 0, 1]), "must be above 0"),
        (lambda: ms.Kernel().outputs(np.zeros(501), np.zeros((1, 2))), "seen no rows"),
        (lambda: ms.select(ms.Problem(*rows(), Gained()), "evidence"), "design_gradient"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ms.InputError, match=message):
        call()
