"""What a model with hyperparameters of its own must satisfy."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, issparse
from modelsel._interfaces.model import Model
from modelsel._interfaces.protocols import declares
from modelsel.testing._probe import Methods, Probe, show
from modelsel.testing._shortcuts import design_matrix

_LAYOUT_FIELDS = ("layer", "input", "unit", "source", "is_bias")


def with_hyperparameters(probe: Probe) -> None:
    if not (start := _values(probe)).size:
        return
    outputs, values = probe.call("outputs"), _other_values(start)
    moved = _moved(probe, values)
    if list(moved.attempt("hyperparameters")) != list(probe.attempt("hyperparameters")):
        probe.fail("with_hyperparameters", "must keep the names of the hyperparameters, and their order.")
    sizes = probe.example["X"].shape[1], probe.example["n_outputs"]
    layouts = [each.attempt("layout", *sizes) for each in (probe, moved)]
    if not all(np.array_equal(*(getattr(each, field) for each in layouts)) for field in _LAYOUT_FIELDS):
        probe.fail("with_hyperparameters", f"must keep the layout, but changed it at {show(values)}.")
    source = "the values that it was given, which `hyperparameters` must then report"
    probe.equal("with_hyperparameters", _values(moved), values, source)
    source = "the model that it was called on, which must stay as it was"
    probe.equal("with_hyperparameters", _values(probe), start, source)
    source = "the outputs at the same values before. It must keep all other settings"
    probe.equal("with_hyperparameters", _moved(moved, start).call("outputs"), outputs, source)


def design_gradient(probe: Probe) -> None:
    with_hyperparameters(probe)
    model, X = probe.part, probe.example["X"]
    if _values(probe).size and declares(model, "design_gradient"):
        design_matrix(probe)
        if (design := capabilities.design_matrix(model, X.copy())) is None:
            probe.fail("design_gradient", "needs a design_matrix, and is_linear = True.")
        cotangent = np.random.default_rng(0).normal(size=design.shape).round(2)
        methods: Methods = {
            "design_matrix": ("X", [design.shape]),
            "design_gradient": ("X cotangent", [_values(probe).shape]),
        }
        _check_gradient(probe, cotangent, methods, "design_gradient", "design_matrix")


def hyperparameter_gradient(probe: Probe) -> None:
    design_gradient(probe)
    if (start := _values(probe)).size:
        methods = probe.methods | {"hyperparameter_gradient": ("weights X cotangent", [start.shape])}
        _check_gradient(probe, probe.example["cotangent"], methods, "hyperparameter_gradient", "outputs")


def _check_gradient(probe: Probe, cotangent: Floats, methods: Methods, method: str, of: str) -> None:
    """Check a gradient in the hyperparameters, also away from their start, where a factor of 1 could hide a fault."""

    def at(values: Floats) -> Probe:
        example = {**probe.example, "cotangent": cotangent, "hyperparameters": values}
        return Probe(_moved(probe, values).part, example, methods)

    start = _values(probe)
    for values in (start, _other_values(start)):
        here = at(values)
        here.derivative(
            f"{method} times the hyperparameters",
            here.call(method) * values,
            f"sum(cotangent * {of}) in their logarithms",
            lambda logs: np.vdot(cotangent, _dense(at(np.exp(logs)), of)),
            np.log(values),
            np.eye(len(values)),
        )


def _dense(probe: Probe, method: str) -> Floats:
    result = probe.answer(method)
    return np.asarray(result.toarray() if issparse(result) else result)


def _values(probe: Probe) -> Floats:
    named = probe.attempt("hyperparameters")
    if not isinstance(named, Mapping) or not all(
        isinstance(name, str) and isinstance(value, Real) and 0 < float(value) < np.inf
        for name, value in named.items()
    ):
        probe.fail("hyperparameters", f"must return a dict from names to numbers above 0, not {named!r}.")
    return np.array(list(named.values()), dtype=np.float64)


def _other_values(start: Floats) -> Floats:
    return start * np.linspace(0.8, 1.3, len(start))


def _moved(probe: Probe, values: Floats) -> Probe:
    model = probe.run("with_hyperparameters", probe.part.with_hyperparameters, values=values)
    if not isinstance(model, Model):
        probe.fail("with_hyperparameters", f"must return a Model, not {model!r}.")
    return probe.of(model)
