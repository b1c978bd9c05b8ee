"""What the losses have in common. SciPy is imported where it is used, since every fit loads all plugins."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import modelsel as ms

Floats = NDArray[np.float64]
Links = Mapping[str, Literal["identity", "log", "logit", "softmax"]]

_MOST_ROWS = 20_000  # to estimate a single parameter from
_LARGEST_SHIFT, _STEP = 3.0, 1e-5


def column_of(y: NDArray[Any]) -> Floats:
    if y.size != len(y):
        raise ms.InputError(f"y must be a single column for this loss, but its shape is {y.shape}.")
    try:
        column = y.astype(np.float64).reshape(-1, 1)
    except (TypeError, ValueError) as error:
        raise ms.InputError(f"y must hold numbers: {error}") from error
    refuse(~np.isfinite(column), column, "y must be finite, without NaN or infinity")
    return column


def refuse(is_bad: NDArray[np.bool_], column: Floats, rule: str) -> None:
    for row in np.flatnonzero(is_bad)[:1]:
        raise ms.InputError(f"{rule}, but row {row} is {column.item(row)!r}.")


def none_or_positive(_: object, field: Any, value: Any) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf
    ):
        raise ms.InputError(f"{field.name} must be None or a finite number above 0, not {value!r}.")


def expit(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.minimum(-logits, 700))))


def softplus(values: Floats) -> Floats:
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))


def symmetric(first: Any, across: Any, second: Any) -> Floats:
    """Make each row's matrix over two predictors."""
    matrices = np.empty((len(first), 2, 2))
    matrices[:, 0, 0], matrices[:, 1, 1] = first, second
    matrices[:, 0, 1] = matrices[:, 1, 0] = across
    return matrices


def likeliest(
    loss: ms.Loss, bounds: tuple[float, float], outputs: Floats, targets: Floats, weights: Floats
) -> ms.Loss:
    """Estimate a loss's one free parameter.

    The outputs may shift on the way. They were trained under another value, and would hold the estimate near that.
    """
    from scipy.optimize import minimize

    some = np.random.default_rng(0).permutation(len(outputs))[:_MOST_ROWS]
    outputs, targets, shares = outputs[some], targets[some], weights[some] / weights[some].sum()
    units = 1 / np.sqrt(shares @ loss.expected_hessian(outputs, targets).diagonal(axis1=1, axis2=2) + 1e-2)

    def cost(point: Floats) -> tuple[float, Floats]:
        where = outputs + units * point[1:], targets
        down, here, up = (loss.with_free_parameters(point[:1] + side) for side in (-_STEP, 0, _STEP))
        slope = shares @ (up.value(*where) - down.value(*where)) / (2 * _STEP)
        return float(shares @ here.value(*where)), np.append(slope, units * (shares @ here.gradient(*where)))

    start, shifts = (
        np.append(loss.free_parameters(), 0 * units),
        [(-_LARGEST_SHIFT, _LARGEST_SHIFT)] * len(units),
    )
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[bounds, *shifts], tol=1e-9)
    return loss.with_free_parameters(found.x[:1])
