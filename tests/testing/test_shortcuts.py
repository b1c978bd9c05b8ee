"""The kit on kinks, on models of one output, and on shortcuts that do not hold."""

import inspect
import pydoc

import numpy as np
import pytest
from support.curves import Curve, Gamma, OneLayerNet, logistic_growth
from support.outside import Huber, Waves

import modelsel as ms
from modelsel import testing


@pytest.mark.parametrize("units", [1, 3, 20])
def test_a_relu_net_is_told_that_it_is_not_smooth(units):
    with pytest.raises(AssertionError, match=r"not smooth.*tanh.*is_smooth = False"):
        testing.check_model(OneLayerNet(units, relu=True))


@pytest.mark.parametrize(
    "model",
    [
        OneLayerNet(3),
        type("Declared", (OneLayerNet,), {"is_smooth": False})(3, relu=True),
        Curve(logistic_growth, (2, 1, 1)),
        Curve(lambda x, a, b: a / (x + b), (1, 4)),
    ],
    ids=["tanh", "declared", "one output", "a pole"],
)
def test_these_pass(model):
    testing.check_model(model)


def test_a_model_that_ignores_the_number_of_outputs_is_told_how_to_skip_it():
    class Careless(Curve):
        def layout(self, n_inputs, n_outputs):
            return super().layout(n_inputs, 1)

    with pytest.raises(AssertionError, match="raise InputError from layout"):
        testing.check_model(Careless(logistic_growth, (2, 1, 1)))


class Stale(ms.ForwardPass):
    def jvp(self, tangent):
        return self.model.jvp(0 * self.weights, self.X, tangent)


class Plain(Waves):
    is_linear = True
    outputs, jvp, vjp, second_order = (
        staticmethod(getattr(ms.Linear(), name)) for name in ("outputs", "jvp", "vjp", "second_order")
    )


@pytest.mark.parametrize(
    ("base", "member", "wrong"),
    [
        (Plain, "design_matrix", lambda self, X: X[:, ::-1]),
        (Plain, "design_matrix", lambda self, X: np.column_stack([X, np.ones(len(X))])),
        (Waves, "forward_pass", lambda self, weights, X: Stale(self, weights, X)),
        (Gamma, "link", lambda self, mean: np.log10(mean)),
        (Huber, "is_squared_error", True),
        (Huber, "is_softmax", True),
    ],
)
def test_a_shortcut_that_does_not_hold_is_named(base, member, wrong):
    part = type("Faulty", (base,), {member: wrong})()
    with pytest.raises(AssertionError, match=rf"^Faulty\.{member}"):
        (testing.check_model if isinstance(part, ms.Model) else testing.check_loss)(part)


def test_a_model_that_cannot_read_sparse_rows_may_not_say_so():
    class Dense(Waves):
        accepts_sparse = True

        def outputs(self, weights, X):
            return super().outputs(weights, np.ascontiguousarray(X, dtype=float))

    with pytest.raises(AssertionError, match=r"^Dense\.outputs raised"):
        testing.check_model(Dense())


@pytest.mark.parametrize("name", ms.__all__)
def test_help_spells_out_no_type_union(name):
    value = getattr(ms, name)
    own = value if inspect.isclass(value) or inspect.isfunction(value) else None
    assert "_SupportsArray" not in pydoc.render_doc(own)
    assert "numpy.dtype[" not in pydoc.render_doc(own)
