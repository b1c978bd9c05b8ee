"""What a fit offers, against finite differences and dense algebra on the data itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.differences import assert_close, slopes

import modelsel as ms
from modelsel import testing

TRAINING, HELD = np.arange(20), np.arange(18, 30)
ROW_WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 30)


def mean_loss(problem, X, y, rows, weights):
    """The error on `rows`, its gradient, and its exact and Gauss-Newton Hessians."""
    model, loss = problem.model, problem.loss
    X, targets, shares = X[rows], loss.targets(y)[rows], ROW_WEIGHTS[rows] / ROW_WEIGHTS[rows].sum()

    def error(w):
        return shares @ loss.value(model.outputs(w, X), targets)

    def gradient(w):
        return model.vjp(w, X, shares[:, None] * loss.gradient(model.outputs(w, X), targets))

    outputs, jacobian = model.outputs(weights, X), slopes(lambda w: model.outputs(w, X), weights)
    bends = slopes(lambda move: loss.gradient(outputs + move, targets), np.zeros(problem.n_outputs))
    gauss_newton = np.einsum("r,rki,rkl,rlj->ij", shares, jacobian, bends, jacobian)
    hessians = {"exact": slopes(gradient, weights), "gauss-newton": gauss_newton}
    return error(weights), slopes(error, weights), hessians


def hold_products(curvature, matrix):
    vectors = np.random.default_rng(1).normal(size=(len(matrix), 2))
    assert_close(curvature.dense(), matrix)
    assert_close(curvature.diagonal(), matrix.diagonal())
    assert_close(curvature.matvec(vectors), matrix @ vectors)
    assert_close(curvature.matvec(vectors[:, 0]), matrix @ vectors[:, 0])


def hold_inverse(curvature, mask, nullity=0):
    kept, vectors = np.ix_(mask, mask), np.random.default_rng(2).normal(size=(len(mask), 2))
    values, directions = np.linalg.eigh(curvature.dense()[kept])
    values, directions = values[nullity:], directions[:, nullity:]
    inverse = np.zeros((len(mask), len(mask)))
    inverse[kept] = directions / values @ directions.T
    assert curvature.rank == len(values)
    assert_close(curvature.solve(vectors), inverse @ vectors)
    assert_close(curvature.solve(vectors[:, 0]), inverse @ vectors[:, 0])
    assert not curvature.solve(vectors)[~mask].any()
    assert_close(curvature.inverse_diagonal(), inverse.diagonal())
    assert curvature.log_determinant() == pytest.approx(np.log(abs(values)).sum(), abs=1e-6)
    return inverse


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax", "poisson"])
@pytest.mark.parametrize(
    ("models", "hessian"),
    [
        pytest.param([ms.Linear(), ms.Linear(bias=False)], "exact", id="linear"),
        pytest.param([ms.MLP((2,)), ms.MLP((2, 2))], "exact", id="net"),
        pytest.param([ms.MLP((2,)), ms.MLP((2, 2))], "gauss-newton", id="net-gauss-newton"),
    ],
)
@settings(max_examples=settings().max_examples // 2)
@given(by=st.sampled_from(["input", "weight", "matrix"]), data=st.data())
def test_a_fit_equals_dense_algebra(loss, models, hessian, by, data):
    model, (X, y) = data.draw(st.sampled_from(models)), data.draw(testing.datasets(loss, n_rows=30))
    X += 0.5  # the service centres columns, which must not show
    options = {
        "loss": loss,
        "validation": [(TRAINING, HELD)],
        "sample_weight": ROW_WEIGHTS,
        "hessian": hessian,
    }
    layout = ms.Problem(X, y, model, **options).layout
    coupled = ms.Quadratic([np.eye(layout.penalized.sum()) + 0.3])
    problem = ms.Problem(X, y, model, coupled if by == "matrix" else ms.WeightDecay(by), **options)
    kappa, mask = data.draw(testing.kappas(problem.n_kappa, high=0.03)), data.draw(testing.masks(layout))
    (fit,) = problem.evaluate(kappa, mask).fits

    for side, rows in (("validation", HELD), ("training", TRAINING)):
        error, gradient, hessians = mean_loss(problem, X, y, rows, fit.weights)
        assert getattr(fit, f"{side}_error") == pytest.approx(error, rel=1e-10)
        assert_close(getattr(fit, f"{side}_gradient"), gradient)
        hold_products(getattr(fit, f"{side}_hessian"), hessians[hessian])

    penalty = slopes(lambda w: problem.regularizer.gradient(w, kappa, layout), fit.weights)
    assert fit.converged
    assert not fit.weights[~mask].any()
    assert_close(gradient[mask], -(penalty @ fit.weights)[mask], floor=1)
    # Softmax ignores a shift of all its biases.
    nullity = int(loss == "softmax" and not layout.penalized.all())
    for curvature, form in ((fit.curvature, hessian), (fit.gauss_newton, "gauss-newton")):
        hold_products(curvature, hessians[form] + penalty)
        inverse = hold_inverse(curvature, mask, nullity)
    assert fit.effective_parameters == pytest.approx(np.trace(inverse @ hessians["gauss-newton"]), abs=1e-5)


@given(testing.problems(model=ms.Linear(), loss="squared", n_rows=40), st.data())
def test_the_hessians_of_the_errors_can_be_inverted_too(problem, data):
    mask = data.draw(testing.masks(problem.layout))
    fit = problem.evaluate(0.1, mask).fits[0]
    hold_inverse(fit.training_hessian, mask)
    hold_inverse(fit.validation_hessian, mask)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_twin_columns_without_decay_lose_one_direction(loss):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.poisson(2, 30)
    twins = ms.Problem(X[:, [0, 1, 1]], y, loss=loss)
    fit, single = twins.fit(0), ms.Problem(X, y, loss=loss).fit(0)
    hold_inverse(fit.curvature, fit.mask, nullity=1)
    assert fit.effective_parameters == pytest.approx(3)
    assert fit.training_error == pytest.approx(single.training_error, rel=1e-10)
    assert_close(twins.fit(0, [1, 1, 0, 1]).weights[[0, 1, 3]], single.weights)


def test_a_hidden_unit_with_no_way_out_leaves_the_inverse_finite():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 1))
    problem = ms.Problem(X, np.tanh(X[:, 0]) + 0.1 * rng.normal(size=40), ms.MLP((2,)))
    curvature = problem.fit(0, problem.layout.source != 1).curvature
    assert curvature.rank == 4
    assert np.isfinite([*curvature.inverse_diagonal(), curvature.log_determinant()]).all()


def test_misuse_is_named():
    fit = ms.Problem(np.eye(6), np.arange(6)).fit(1)
    with pytest.raises(ms.InputError, match="each of the 7 weights"):
        fit.curvature.solve(np.ones(6))
    with pytest.raises(ms.InputError, match="no validation error"):
        _ = fit.validation_error
