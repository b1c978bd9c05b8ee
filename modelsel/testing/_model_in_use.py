"""What a model must satisfy away from the usual examples: at other sizes, on many rows, and in training."""

import numpy as np

from modelsel._interfaces.protocols import declares
from modelsel.testing import _model
from modelsel.testing._probe import Probe, show
from modelsel.testing._rows import check_row_gradient

_FACTORS = (0.03, 4.0, -1.0)  # on the weights: activations have a formula for each stretch
_MANY_ROWS = 300
_ROUNDING = 1e-5  # the default `second_order` is a finite difference
_LARGEST_OUTPUT = 1e6


def other_weights(probe: Probe) -> None:
    """Check the derivatives at smaller, larger and opposite weights, wherever the model gives outputs."""
    if not probe.is_first:
        return
    _model.hessian(probe)
    for factor in _FACTORS:
        other = probe.at(weights=factor * probe.example["weights"])
        if _is_moderate(other):
            other.rounding = _ROUNDING
            _model.hessian(other)


def many_rows(probe: Probe) -> None:
    """Check that rows in a large array, in either order of memory, get what they get in a small one."""
    if not probe.is_first:
        return
    _model.hessian(probe)
    probe, count = probe.at(), len(probe.example["X"])
    probe.rounding = _ROUNDING
    rows, source = (
        np.arange(_MANY_ROWS // count * count) % count,
        f"the same rows when they are not among {_MANY_ROWS}",
    )
    for ordered in (np.ascontiguousarray, np.asfortranarray):
        many = {name: ordered(probe.example[name][rows]) for name in ("X", "cotangent", "curvature")}
        for method in probe.methods:
            few = probe.call(method)
            expected = few[rows] if method in ("outputs", "jvp", "jacobian") else few * (len(rows) // count)
            probe.equal(
                method,
                probe.numbers(method, probe.answer(method, **many), [expected.shape]),
                expected,
                source,
            )


def weights_read_their_inputs(probe: Probe) -> None:
    """Check that the outputs ignore a column once its weights are 0. Pruning an input relies on that."""
    X, weights = probe.example["X"], probe.example["weights"]
    inputs = probe.attempt("layout", X.shape[1], probe.example["n_outputs"]).input
    for column in np.unique(inputs[inputs >= 0]):
        pruned, shuffled = probe.at(weights=weights * (inputs != column)), X.copy()
        shuffled[:, column] = np.roll(X[:, column], 1)
        if _is_moderate(pruned) and not np.allclose(
            pruned.call("outputs", X=shuffled), pruned.call("outputs")
        ):
            probe.fail(
                "layout",
                f"has the inputs {show(inputs)}, but column {column} still counts without its weights.",
            )


def sample_weight_gradient(probe: Probe) -> None:
    model = probe.part
    is_exact = model.is_double_precision and not declares(model, "hessian_blocks")
    if probe.is_first and model.is_smooth and is_exact:
        _model.hessian(probe)
        X, outputs = (np.tile(each, (6, 1)) for each in (probe.example["X"], probe.call("outputs")))
        noise = np.random.default_rng(0).normal(size=outputs.shape) * (outputs.std() or 1)
        check_row_gradient(probe, X, outputs + noise, model=model)


def _is_moderate(probe: Probe) -> bool:
    """Tell whether these weights are ones that the model can take. A formula may have a pole or a domain."""
    with np.errstate(all="ignore"):
        try:
            return bool(np.abs(probe.call("outputs")).max() < _LARGEST_OUTPUT)
        except AssertionError:
            return False
