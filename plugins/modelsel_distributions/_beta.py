"""Shares that lie strictly between 0 and 1."""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_distributions._shared import Floats, Links, column_of, expit, refuse, symmetric

_MOST_PRECISION = 1e9  # without a ceiling, a row that is fitted exactly would gain without end
_FARTHEST = 100.0
_RECURRENCES = 8


class _Shapes(NamedTuple):
    """The two shapes, their sum, and the derivative of its log in the second output."""

    left: Floats
    right: Floats
    precisions: Floats
    rates: Floats

    @classmethod
    def of(cls, outputs: Floats) -> "_Shapes":
        logits, logs = outputs.clip(-_FARTHEST, _FARTHEST).T
        precisions = 1 / (np.exp(-logs) + 1 / _MOST_PRECISION)
        return cls(
            precisions * expit(logits), precisions * expit(-logits), precisions, precisions * np.exp(-logs)
        )

    def scores(self, y: Floats) -> tuple[Floats, Floats]:
        """Differentiate the loss in the logit, and in the log of the precision."""
        from scipy.special import digamma

        left, right = digamma(self.left) - np.log(y), digamma(self.right) - np.log1p(-y)
        in_precision = self.left * left + self.right * right - self.precisions * digamma(self.precisions)
        return self.left * self.right / self.precisions * (left - right), in_precision

    def information(self) -> tuple[Floats, Floats, Floats]:
        left, right, both = map(_trigamma, self[:3])
        spread = self.left * self.right / self.precisions
        in_precision = self.left**2 * left + self.right**2 * right - self.precisions**2 * both
        return spread**2 * (left + right), spread * (self.left * left - self.right * right), in_precision


@attrs.frozen
class Beta(ms.Loss):
    """The beta distribution, with the predictors `mean` (logit) and `precision` (log).

    The variance is `mean * (1 - mean) / (1 + precision)`.
    """

    predictors: ClassVar[Links] = {"mean": "logit", "precision": "log"}
    support: ClassVar[Literal["unit"]] = "unit"
    is_likelihood: ClassVar[bool] = True
    is_continuous: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        shares = column_of(y)
        rule = "y must lie strictly between 0 and 1 for the beta loss ('binomial' also takes 0 and 1)"
        refuse((shares <= 0) | (shares >= 1), shares, rule)
        return shares

    def initial_outputs(self, targets: Floats, shares: Floats) -> Floats:
        mean = float(shares @ targets[:, 0])
        variance = float(shares @ (targets[:, 0] - mean) ** 2) + 1 / _MOST_PRECISION
        return np.log([mean / (1 - mean), max(mean * (1 - mean) / variance - 1, 0.1)])

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """Give minus the log density of y's logit, over the highest that it can be."""
        from scipy.special import betaln

        (left, right, *_), y = _Shapes.of(outputs), targets[:, 0]
        return np.asarray(
            betaln(left, right) - left * np.log(y) - right * np.log1p(-y) + math.log(_MOST_PRECISION) / 2
        )

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        in_mean, in_precision = (shapes := _Shapes.of(outputs)).scores(targets[:, 0])
        return np.column_stack([in_mean, shapes.rates * in_precision])

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        shapes = _Shapes.of(outputs)
        (in_mean, in_precision), (first, across, second), rates = (
            shapes.scores(targets[:, 0]),
            shapes.information(),
            shapes.rates,
        )
        first = first + in_mean * (shapes.right - shapes.left) / shapes.precisions
        return symmetric(
            first, rates * (across + in_mean), rates * (rates * second + (2 * rates - 1) * in_precision)
        )

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        first, across, second = (shapes := _Shapes.of(outputs)).information()
        return symmetric(first, shapes.rates * across, shapes.rates**2 * second)

    def mean(self, outputs: Floats) -> Floats:
        return expit(outputs[:, :1].clip(-_FARTHEST, _FARTHEST))

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        y = targets[:, 0]
        return np.asarray(
            weights * (math.log(_MOST_PRECISION) / 2 - np.log(y * (1 - y)) - self.value(outputs, targets))
        )

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        from scipy.stats import beta

        return beta(*_Shapes.of(outputs)[:2])


def _trigamma(x: Floats) -> Floats:
    """By the recurrence and Stirling's series, in a fifth of the time of SciPy's `polygamma`."""
    inverse = 1 / (x + _RECURRENCES)
    square = inverse * inverse
    series = (
        1
        + inverse / 2
        + square * (1 / 6 - square * (1 / 30 - square * (1 / 42 - square * (1 / 30 - square * 5 / 66))))
    )
    return np.asarray(inverse * series + sum(1 / np.square(x + k) for k in range(_RECURRENCES)))
