"""A distribution with two predictors, each of which can have its own terms."""

from typing import Any, ClassVar, Literal

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

import modelsel as ms
from modelsel_example._fields import Floats

_MOST_SHAPE = 1e8  # without a ceiling, a row that is fitted exactly would gain without end


@attrs.frozen
class GammaShape(ms.Loss):
    """Amounts above 0, whose variance is `mean**2 / shape`."""

    predictors: ClassVar[dict[str, Literal["log"]]] = {"mean": "log", "shape": "log"}
    support = "positive"
    is_likelihood = is_continuous = True

    def targets(self, y: NDArray[Any]) -> Floats:
        amounts = super().targets(y)
        if amounts.shape[1] > 1 or (amounts <= 0).any():
            raise ms.InputError("y must be one column of amounts above 0 for the loss gamma-shape.")
        return amounts

    def initial_outputs(self, targets: Floats, shares: Floats) -> Floats:
        return np.array([np.log(shares @ targets[:, 0]), 0.0])

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """Give minus the log density of log y, over the highest that it can be."""
        shapes, _, _, misfits = _parts(outputs, targets)
        peaks = shapes * (np.log(shapes) - 1) - special.gammaln(shapes)
        return np.asarray(shapes * misfits - peaks + np.log(_MOST_SHAPE) / 2)

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        shapes, rates, ratios, misfits = _parts(outputs, targets)
        slopes = misfits + special.digamma(shapes) - np.log(shapes)
        return np.column_stack([shapes * (1 - ratios), rates * shapes * slopes])

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        (shapes, rates, ratios, _), (in_mean, in_shape) = (
            _parts(outputs, targets),
            self.gradient(outputs, targets).T,
        )
        blocks = self.expected_hessian(outputs, targets)
        blocks[:, 0, 0] = shapes * ratios
        blocks[:, 0, 1] = blocks[:, 1, 0] = rates * in_mean
        blocks[:, 1, 1] += (2 * rates - 1) * in_shape
        return blocks

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        shapes, rates, _, _ = _parts(outputs, targets)
        of_shape = rates**2 * shapes * (shapes * special.polygamma(1, shapes) - 1)
        return np.asarray(np.column_stack([shapes, of_shape])[:, :, None] * np.eye(2))

    def mean(self, outputs: Floats) -> Floats:
        return np.exp(outputs[:, :1])

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        return np.asarray(weights * (np.log(_MOST_SHAPE**0.5 / targets[:, 0]) - self.value(outputs, targets)))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        shapes = _parts(outputs, self.mean(outputs))[0]
        return stats.gamma(shapes, scale=self.mean(outputs)[:, 0] / shapes)


def _parts(outputs: Floats, targets: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Give the shapes, the derivative of their logs in the second output, y over its mean, and half its deviance."""
    logs, of_shape = (np.log(targets[:, 0]) - outputs[:, 0]).clip(-200, 200), outputs[:, 1].clip(-200, 200)
    shapes = 1 / (np.exp(-of_shape) + 1 / _MOST_SHAPE)
    return shapes, 1 - shapes / _MOST_SHAPE, np.exp(logs), np.expm1(logs) - logs
