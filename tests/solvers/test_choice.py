"""The solver follows from what the parts declare, never from their classes."""

import runpy
from pathlib import Path

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from support.curves import OneLayerNet

import modelsel as ms
from modelsel import testing
from modelsel._problem.problem import task_of
from modelsel._solvers.choice import Form, form_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = X[:, 0] + X[:, 1] ** 2 + RNG.normal(0, 0.3, 40)
BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


class Mine(ms.Linear):
    pass


class WithSquares(ms.Linear):
    def design_matrix(self, X):
        return np.hstack([X, X**2])

    def layout(self, n_inputs, n_outputs):
        wide = super().layout(2 * n_inputs, n_outputs)
        return attrs.evolve(wide, input=np.where(wide.input < 0, -1, wide.input % n_inputs))


class OwnSquares(ms.Loss):
    is_squared_error = True

    def value(self, outputs, targets):
        return np.square(outputs - targets).sum(axis=1)

    def gradient(self, outputs, targets):
        return 2 * (outputs - targets)

    def hessian(self, outputs, targets):
        return np.full_like(outputs, 2)


@pytest.fixture
def outside(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return runpy.run_path(str(BENCHMARKS / "outside_models.py"))


@pytest.mark.parametrize(
    ("shape", "stored", "options"),
    [
        ((40, 3), np.asarray, {}),
        ((40, 3), np.asarray, {"validation": "loo"}),
        ((40, 260), np.asarray, {"loss": "logistic"}),
        ((30, 400), np.asarray, {}),
        ((40, 3), csr_array, {}),
    ],
)
def test_an_outside_linear_model_gives_the_built_in_ones_digits(outside, shape, stored, options):
    table = stored(np.random.default_rng(0).normal(size=shape) + 100)
    built_in, *others = (
        ms.Problem(table, Y[: shape[0]] > 1, model, **options).evaluate(0.1)
        for model in (ms.Linear(), Mine(), outside["Affine"]())
    )
    for other in others:
        assert_array_equal([other.error, *other.gradient], [built_in.error, *built_in.gradient])


@pytest.mark.parametrize("memory", [4e9, 1], ids=["dense", "by products"])
def test_an_outside_net_passes_the_kit_and_ends_where_the_built_in_one_does(outside, memory):
    testing.check_model(outside["TanhNet"](3))
    theirs, ours = (
        ms.Problem(X, Y, model, validation=2, max_memory=memory).evaluate(0.02)
        for model in (outside["TanhNet"](3), ms.MLP(3))
    )
    assert_allclose([theirs.error, *theirs.gradient], [ours.error, *ours.gradient], rtol=1e-5)


def test_a_design_matrix_and_a_squared_error_earn_the_closed_form():
    testing.check_model(WithSquares())
    fit = ms.Problem(X, Y, WithSquares(), loss=OwnSquares()).fit(0.1, max_steps=0)
    peer = Ridge(alpha=4).fit(np.hstack([X, X**2]), Y)
    assert_allclose(fit.weights, [*peer.coef_, peer.intercept_])


@pytest.mark.parametrize("base", [ms.Linear, ms.MLP])
def test_a_subclass_with_other_formulas_loses_the_shortcuts(base):
    def on_cubes(name):
        return lambda self, weights, X, *rest: getattr(base(), name)(weights, X**3, *rest)

    methods = ("outputs", "jvp", "vjp", "second_order", "jacobian", "hessian")
    cubed = type("Cubed", (base,), {name: on_cubes(name) for name in methods})()
    expected = ms.Problem(X**3, Y, base()).fit(0.1)
    found = ms.Problem(X, Y, cubed).fit(0.1, start=expected)
    assert_allclose(found.weights, expected.weights, atol=1e-6)
    with pytest.raises(ms.InputError, match="accepts_sparse"):
        ms.Problem(csr_array(X), Y, cubed)


def test_a_loss_with_other_formulas_is_no_longer_a_squared_error():
    class Shifted(OwnSquares):
        def value(self, outputs, targets):
            return super().value(outputs, targets + 1)

        def gradient(self, outputs, targets):
            return super().gradient(outputs, targets + 1)

    assert_allclose(ms.Problem(X, Y, loss=Shifted()).fit(0.1).weights, ms.Problem(X, Y + 1).fit(0.1).weights)


def test_a_design_matrix_that_does_not_fit_the_layout_is_named():
    class Short(ms.Linear):
        def design_matrix(self, X):
            return X[:, :1]

    with pytest.raises(ms.PluginError, match=r"Short.design_matrix has the shape \(40, 1\).* 4 weights"):
        ms.Problem(X, Y, Short())


@pytest.mark.parametrize(
    ("model", "n_outputs", "form"),
    [
        (OneLayerNet(3), 1, Form.DENSE),
        (OneLayerNet(32), 1, Form.MATRIX_FREE),
        (ms.MLP(32), 1, Form.DENSE),
        (ms.MLP(32), 10, Form.MATRIX_FREE),
    ],
    ids=str,
)
def test_a_hessian_is_built_only_where_it_costs_less_than_products(model, n_outputs, form):
    problem = ms.Problem(np.zeros((20, 64)), np.zeros((20, n_outputs)), model)
    assert form_of(task_of(problem)) is form
