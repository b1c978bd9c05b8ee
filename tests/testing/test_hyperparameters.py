"""Each planted fault is one wrong method of a kernel."""

import attrs
import numpy as np
import pytest
from problem.test_hyperparameters import Gained

import modelsel as ms
from modelsel import testing

RIGHT = ms.Kernel


def moved(model, values, **changes):
    return attrs.evolve(model, length_scales=values, **changes)


def moving_itself(model, values):
    object.__setattr__(model, "length_scales", values)
    return model


def centring_in_place(model, X, groups, rng):
    X -= X.mean(axis=0)
    return RIGHT.for_rows(model, X, groups, rng)


def unseeded(model, X, groups, rng):
    return RIGHT.for_rows(model, X + np.random.default_rng().normal(size=X.shape), groups, rng)


FAULTS = {
    "no model": ("for_rows", lambda *given: None, "must return a Model"),
    "a crash": ("for_rows", lambda *given: 1 / 0, "raised ZeroDivisionError"),
    "mutated X": ("for_rows", centring_in_place, "changed its argument X"),
    "unseeded": ("for_rows", unseeded, "Draw from `rng` alone"),
    "settings replaced": ("for_rows", lambda m, *given: RIGHT.for_rows(type(m)(), *given), "must stay"),
    "a list": ("hyperparameters", lambda m: list(m.length_scales), "must return a dict"),
    "not positive": ("hyperparameters", lambda m: {"a": 1.0, "b": 0.0}, "numbers above 0"),
    "values ignored": ("with_hyperparameters", lambda m, values: m, "must then report"),
    "changed in place": ("with_hyperparameters", moving_itself, "must stay as it was"),
    "another layout": ("with_hyperparameters", lambda m, v: moved(m, v, bias=False), "keep the layout"),
    "a setting lost": (
        "with_hyperparameters",
        lambda m, v: moved(m, v, points=m.points + 1),
        "other settings",
    ),
    "in the logarithm": (
        "design_gradient",
        lambda m, X, c: RIGHT.design_gradient(m, X, c) * m.length_scales,
        "from finite differences",
    ),
    "summed": ("design_gradient", lambda m, X, c: RIGHT.design_gradient(m, X, c).sum(), r"shape \(\), not"),
    "wrong sign": (
        "hyperparameter_gradient",
        lambda *given: -RIGHT.hyperparameter_gradient(*given),
        "from finite differences",
    ),
}


@pytest.mark.parametrize("model", ["kernel", ms.Kernel(2, bias=False, length_scales=0.5)], ids=["all", "few"])
def test_kernels_pass(model):
    testing.check_model(model)


class OneGain(Gained):
    def layout(self, n_inputs, n_outputs):
        if n_outputs != 1:
            raise ms.InputError("It has one output.")
        return super().layout(n_inputs, 1)


def test_a_model_without_a_design_matrix_needs_its_own_gradient():
    class Lacking(OneGain):
        hyperparameter_gradient = ms.Model.hyperparameter_gradient

        def with_hyperparameters(self, values):
            return Lacking(float(values[0]))

    testing.check_model(OneGain())
    with pytest.raises(AssertionError, match=r"^Lacking\.hyperparameter_gradient raised .* does not define"):
        testing.check_model(Lacking())


@pytest.mark.parametrize("fault", FAULTS)
def test_the_method_at_fault_is_named(fault):
    method, wrong, evidence = FAULTS[fault]
    with pytest.raises(AssertionError, match=rf"^Faulty\.{method} .*{evidence}"):
        testing.check_model(type("Faulty", (RIGHT,), {method: wrong})())
