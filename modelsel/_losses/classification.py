"""The log loss, for two classes and for more."""

from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.labels import class_codes
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import LinkName, Loss


@attrs.frozen
class Logistic(Loss):
    """Log loss for two classes. The output is the log odds of the label that sorts last."""

    link_name: ClassVar[LinkName] = "logit"
    takes_several_targets: ClassVar[bool] = False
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
        sign = 1 - 2 * targets  # p - 1 would round to 0 for a confident, correct row
        return sign * self.mean(sign * outputs)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return self.mean(outputs) * self.mean(-outputs)

    def mean(self, outputs: Floats) -> Floats:
        with np.errstate(over="ignore"):  # infinite odds against give the right probability, 0
            return np.asarray(1 / (1 + np.exp(-outputs)))

    def link(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(mean) - np.log1p(-mean))


@attrs.frozen
class Softmax(Loss):
    """Log loss for any number of classes, with one output per class in sorted order."""

    link_name: ClassVar[LinkName] = "softmax"
    takes_several_targets: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = True
    is_categorical: ClassVar[bool] = True
    is_softmax: ClassVar[bool] = True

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

    def link(self, mean: Floats) -> Floats:
        """Give the outputs that have these probabilities and sum to 0."""
        logs = np.log(np.maximum(mean, np.finfo(float).tiny))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))
