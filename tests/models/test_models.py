import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.differences import assert_close, slopes

import modelsel as ms
from modelsel import testing


def nets(depth):
    return st.lists(st.integers(1, 3), min_size=depth, max_size=depth).map(ms.MLP)


MODELS = {
    "linear": st.just(ms.Linear()),
    "no bias": st.just(ms.Linear(bias=False)),
    **{f"{depth} hidden": nets(depth) for depth in (1, 2, 3)},
}


@pytest.mark.parametrize("kind", MODELS)
@given(data=st.data(), sizes=st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3)))
def test_every_derivative_equals_finite_differences(kind, data, sizes):
    model, (n_rows, n_inputs, n_outputs) = data.draw(MODELS[kind]), sizes
    weights = data.draw(testing.weights(model.layout(n_inputs, n_outputs)))
    rng = np.random.default_rng(sizes)
    X, cotangent = rng.normal(size=(n_rows, n_inputs)), rng.normal(size=(n_rows, n_outputs))
    tangent = rng.normal(size=len(weights))
    jacobian = slopes(lambda w: model.outputs(w, X), weights)
    second = slopes(lambda w: model.vjp(w, X, cotangent), weights)

    assert_close(model.jacobian(weights, X), jacobian)
    assert_close(model.jvp(weights, X, tangent), jacobian @ tangent)
    assert_close(model.vjp(weights, X, cotangent), np.tensordot(cotangent, jacobian))
    assert_close(model.second_order(weights, X, cotangent, tangent), second @ tangent)

    signed, square = rng.normal(size=cotangent.shape), rng.normal(size=(n_rows, n_outputs, n_outputs))
    for curvature in (signed, abs(signed), -abs(signed), square + square.swapaxes(1, 2)):
        blocks = curvature if curvature.ndim == 3 else curvature[:, :, None] * np.eye(n_outputs)
        gauss_newton = np.einsum("rki,rkl,rlj->ij", jacobian, blocks, jacobian)
        assert_close(model.hessian(weights, X, curvature, None), gauss_newton)
        assert_close(model.hessian(weights, X, curvature, cotangent), gauss_newton + second)


def test_linear_weights_are_the_coefficients_then_the_bias():
    X = np.array([[1.0, 10.0]])
    assert ms.Linear().outputs(np.array([2.0, 3.0, 500.0]), X) == [[532]]
    assert ms.Linear(bias=False).outputs(np.array([2.0, 3.0]), X) == [[32]]


def test_a_net_is_tanh_layers_under_a_linear_one():
    outputs = ms.MLP((1, 1)).outputs(np.array([0.5, 0.1, -2, 0.3, 4, 7]), np.array([[3.0]]))
    assert outputs.item() == pytest.approx(4 * np.tanh(-2 * np.tanh(0.5 * 3 + 0.1) + 0.3) + 7)


@given(st.one_of(*MODELS.values()), st.integers(1, 2), st.data())
def test_zeroing_the_weights_of_an_input_or_unit_cuts_it_off(model, n_outputs, data):
    layout, X = model.layout(3, n_outputs), np.random.default_rng(0).normal(size=(4, 3))
    weights = data.draw(testing.weights(layout))
    cut = weights * (layout.input != 1)
    assert_close(model.outputs(cut, X), model.outputs(weights, X * [1, 0, 1]), 1e-12)
    for unit in range(layout.unit.max() + 1):
        feeding = (layout.unit == unit) & (layout.source != unit)
        unfed, unread = weights * ~feeding, weights * (layout.source != unit)
        assert_close(model.outputs(unfed, X), model.outputs(unread, X), 1e-12)


@given(testing.datasets(ill_conditioned=True))
def test_scaled_initial_weights_saturate_no_unit(dataset):
    X, model = dataset[0], ms.MLP((4,))
    first = model.initial_weights(X, 1, np.random.default_rng(0))[: 4 * (X.shape[1] + 1)].reshape(-1, 4)
    assert np.abs(X @ first[:-1] + first[-1]).mean() < 2


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: ms.MLP(()), "hidden"),
        (lambda: ms.MLP((3, 0)), "hidden"),
        (lambda: ms.MLP(2.5), "hidden"),
        (lambda: ms.MLP(init="random"), "init"),
        (lambda: ms.Linear(bias="no"), "bias"),
    ],
)
def test_bad_options_are_named(make, named):
    with pytest.raises(ms.InputError, match=named):
        make()
