"""The built-in losses."""

from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from modelsel._interfaces.arrays import Floats, Ints, as_floats, refuse_where
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss

_LARGEST_LOG_RATE = 600.0  # leaves room to multiply and add rates without overflow


@attrs.frozen
class Squared(Loss):
    """Squared error, summed over the outputs."""

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        return np.asarray(np.square(outputs - targets).sum(axis=1))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return 2 * (outputs - targets)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return np.full_like(outputs, 2.0)


@attrs.frozen
class Logistic(Loss):
    """Log loss for two classes. The output is the log odds of the label that sorts last."""

    is_likelihood: ClassVar[bool] = True
    is_categorical: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        classes, codes = class_codes(y)
        if len(classes) > 2:
            raise InputError(f"y has {len(classes)} classes, but the logistic loss takes two; use 'softmax'.")
        return codes.astype(np.float64)[:, None]

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        return np.logaddexp(0, (1 - 2 * targets) * outputs)[:, 0]

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        sign = 1 - 2 * targets  # expit(f) - 1 would round to 0 for a confident, correct row
        return sign * self.mean(sign * outputs)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return self.mean(outputs) * self.mean(-outputs)

    def mean(self, outputs: Floats) -> Floats:
        return np.asarray(expit(outputs))


@attrs.frozen
class Softmax(Loss):
    """Log loss for any number of classes, with one output per class in sorted order."""

    is_likelihood: ClassVar[bool] = True
    is_categorical: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        classes, codes = class_codes(y)
        return np.equal.outer(codes, np.arange(len(classes))).astype(np.float64)

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        shifted = outputs - outputs.max(axis=1, keepdims=True)
        odds = np.exp(shifted)
        odds[np.arange(len(odds)), shifted.argmax(axis=1)] = 0  # adding its 1 would round the others away
        return np.asarray(np.log1p(odds.sum(axis=1)) - (targets * shifted).sum(axis=1))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        # As in `hessian`, 1 - p is the sum of the other classes, which survives where p rounds to 1.
        wrong = self.mean(outputs) * (1 - targets)
        return np.asarray(wrong - targets * wrong.sum(axis=1, keepdims=True))

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        p = self.mean(outputs)
        blocks = -p[:, :, None] * p[:, None, :]
        k = np.arange(p.shape[1])
        blocks[:, k, k] = p * (p @ (1 - np.eye(len(k))))
        return blocks

    def mean(self, outputs: Floats) -> Floats:
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@attrs.frozen
class Poisson(Loss):
    """Half the Poisson deviance, for counts and rates. The output is the log of the rate."""

    is_likelihood: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        counts = as_floats(_one_column(y), "y")
        refuse_where(counts < 0, counts, "y must hold counts of 0 or more for the Poisson loss")
        if not counts.any():
            raise InputError("y is 0 in every row, which no Poisson rate fits.")
        return counts[:, None]

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        # In terms of log(rate / y), the deviance of a near-perfect fit does not cancel to noise.
        excess = np.minimum(outputs, _LARGEST_LOG_RATE) - np.log(np.where(targets > 0, targets, 1))
        return np.where(targets > 0, targets * (np.expm1(excess) - excess), self.mean(outputs))[:, 0]

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return self.mean(outputs) - targets

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return self.mean(outputs)

    def mean(self, outputs: Floats) -> Floats:
        return np.exp(np.minimum(outputs, _LARGEST_LOG_RATE))


def class_codes(y: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The sorted classes of `y`, and each row's position among them."""
    labels = _one_column(y)
    if labels.dtype.kind == "f":
        refuse_where(~np.isfinite(labels), labels, "y must be finite, without NaN or infinity")
    elif labels.dtype.kind == "O":
        known = [isinstance(label, str | int | float | np.generic) and label == label for label in labels]
        refuse_where(~np.array(known), labels, "y must have a class label in every row")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise InputError("y mixes text and numbers; give all labels one type.") from error
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes.item(0)!r}; classification needs two.")
    return classes, codes


def _one_column(y: NDArray[Any]) -> NDArray[Any]:
    if y.size != len(y):
        raise InputError(f"y must be a single column for this loss, but its shape is {y.shape}.")
    return y.ravel()
