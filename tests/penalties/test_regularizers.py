import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.differences import assert_close, slopes

import modelsel as ms
from modelsel import testing

MODELS = st.sampled_from([ms.Linear(), ms.Linear(bias=False), ms.MLP((2,)), ms.MLP((2, 1))])


@pytest.mark.parametrize("by", ["shared", "layer", "input", "weight", "labels", "matrices"])
@given(model=MODELS, n_outputs=st.integers(1, 2), data=st.data())
def test_every_derivative_equals_finite_differences(by, model, n_outputs, data):
    layout, rng = model.layout(3, n_outputs), np.random.default_rng(0)
    if by == "matrices":
        roots = rng.normal(size=(2, layout.penalized.sum(), 2))
        regularizer = ms.Quadratic(roots @ roots.swapaxes(1, 2))
    else:
        regularizer = ms.WeightDecay(["b", "a", "b"] if by == "labels" else by)
    weights, tangent = data.draw(testing.weights(layout)), rng.normal(size=len(layout.layer))
    kappa = data.draw(testing.kappas(len(regularizer.kappa_names(layout))))
    gradient = regularizer.gradient(weights, kappa, layout)
    hessian = slopes(lambda w: regularizer.gradient(w, kappa, layout), weights)
    mixed = slopes(lambda k: regularizer.gradient(weights, k, layout), kappa)

    assert_close(gradient, slopes(lambda w: regularizer.value(w, kappa, layout), weights))
    assert_close(regularizer.hessian(weights, kappa, layout), hessian)
    assert_close(regularizer.hessian_product(weights, kappa, layout, tangent), hessian @ tangent)
    assert_close(regularizer.mixed_product(weights, kappa, layout, tangent), tangent @ mixed)
    assert not gradient[~layout.penalized].any()


@pytest.mark.parametrize(
    ("by", "decays"),
    [
        # Three inputs and the bias of one hidden unit, then its outgoing weight and the output bias.
        ("shared", [1, 1, 1, 1, 1, 0]),
        ("layer", [1, 1, 1, 1, 2, 0]),
        ("input", [1, 2, 3, 4, 5, 0]),
        ("weight", [1, 2, 3, 4, 5, 0]),
        (["z", "a", "z"], [1, 2, 1, 3, 4, 0]),
    ],
)
def test_each_weight_gets_the_kappa_of_its_group(by, decays):
    regularizer, layout = ms.WeightDecay(by), ms.MLP((1,)).layout(3, 1)
    kappa = 1.0 + np.arange(len(regularizer.kappa_names(layout)))
    assert len(kappa) == max(decays)
    assert [regularizer.value(3 * unit, kappa, layout) / 9 for unit in np.eye(6)] == decays


def test_labels_are_named_in_order_of_first_appearance():
    names = ms.WeightDecay(["z", "a", "z"]).kappa_names(ms.MLP((2, 2)).layout(3, 1))
    assert names == ("z", "a", "hidden biases", "layer 1", "layer 2")


def test_quadratic_is_the_sum_of_its_forms_even_where_they_are_not_symmetric():
    matrices, slopes_, kappa = (
        np.array([[[2.0, 1], [0, 3]], np.eye(2)]),
        np.array([1.0, -2]),
        np.array([5.0, 7]),
    )
    value = ms.Quadratic(matrices).value(np.append(slopes_, 99), kappa, ms.Linear().layout(2, 1))
    assert value == pytest.approx(kappa @ (slopes_ @ matrices @ slopes_))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ms.WeightDecay("inputs"), "Did you mean 'input'"),
        (lambda: ms.WeightDecay(3), "by must be"),
        (lambda: ms.WeightDecay(["a", "b"]), "2 labels.*3 columns"),
        (lambda: ms.Quadratic(np.eye(3)), "list of square matrices"),
        (lambda: ms.Quadratic([np.eye(4)]), "4 x 4.*3 penalized"),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises(ms.InputError, match=message):
        ms.Problem(np.ones((6, 3)), np.arange(6), regularizer=make())
