"""The log loss, for two classes, for shares of trials, and for more classes."""

from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.labels import class_codes, one_column
from modelsel._interfaces.arrays import Floats, as_floats, refuse_where
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import LinkName, Loss, Support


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
        return _softplus((1 - 2 * targets) * outputs)[:, 0]

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        sign = 1 - 2 * targets  # p - 1 would round to 0 for a confident, correct row
        return sign * self.mean(sign * outputs)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return self.mean(outputs) * self.mean(-outputs)

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        return -weights * self.value(outputs, targets)

    def mean(self, outputs: Floats) -> Floats:
        with np.errstate(over="ignore"):  # infinite odds against give the right probability, 0
            return np.asarray(1 / (1 + np.exp(-outputs)))

    def link(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(mean) - np.log1p(-mean))


@attrs.frozen
class Binomial(Loss):
    """Half the binomial deviance, for shares from 0 to 1 whose weights are their trials. The output is the log odds."""

    support: ClassVar[Support] = "unit"
    link_name: ClassVar[LinkName] = "logit"
    takes_several_targets: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        shares = as_floats(one_column(y), "y")
        rule = "y must hold shares from 0 to 1 for the binomial loss, with the number of trials as the weight"
        refuse_where((shares < 0) | (shares > 1), shares, rule)
        if not (shares.any() and (shares < 1).any()):
            raise InputError(f"y is {shares[0]:g} in every row, which no chance between 0 and 1 fits.")
        return shares[:, None]

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        misfit = targets * np.maximum(-outputs, 0) + (1 - targets) * np.maximum(outputs, 0)
        return np.asarray(np.maximum(misfit + _softplus(-np.abs(outputs)) - _entropy(targets), 0)[:, 0])

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return (1 - targets) * self.mean(outputs) - targets * self.mean(-outputs)

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        from scipy.special import betaln

        successes = weights * targets[:, 0]
        ways = -betaln(successes + 1, weights - successes + 1) - np.log1p(weights)
        return np.asarray(ways - weights * (_entropy(targets)[:, 0] + self.value(outputs, targets)))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        """Give that of a single trial."""
        from scipy.stats import bernoulli

        return bernoulli(self.mean(outputs)[:, 0])

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return Logistic().hessian(outputs, targets)

    def mean(self, outputs: Floats) -> Floats:
        return Logistic().mean(outputs)

    def link(self, mean: Floats) -> Floats:
        return Logistic().link(mean)


def _softplus(values: Floats) -> Floats:
    """Give `log(1 + exp(values))`, in a third of the time of `np.logaddexp`."""
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))


def _entropy(shares: Floats) -> Floats:
    tiny = np.finfo(float).tiny
    return np.asarray(-shares * np.log(shares + tiny) - (1 - shares) * np.log(1 - shares + tiny))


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

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        return -weights * self.value(outputs, targets)

    def mean(self, outputs: Floats) -> Floats:
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def link(self, mean: Floats) -> Floats:
        """Give the outputs that have these probabilities and sum to 0."""
        logs = np.log(np.maximum(mean, np.finfo(float).tiny))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))
