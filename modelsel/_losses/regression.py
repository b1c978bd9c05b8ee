"""Losses for amounts and counts."""

from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.labels import one_column
from modelsel._interfaces.arrays import Floats, as_floats, refuse_where
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import LinkName, Loss, Support

_LARGEST_LOG_RATE = 600.0  # leaves room to multiply and add rates without overflow


@attrs.frozen
class Squared(Loss):
    """Squared error, summed over the outputs."""

    support: ClassVar[Support] = "real"
    link_name: ClassVar[LinkName] = "identity"
    takes_several_targets: ClassVar[bool] = True
    is_squared_error: ClassVar[bool] = True

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        return np.asarray(np.square(outputs - targets).sum(axis=1))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return 2 * (outputs - targets)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return np.full_like(outputs, 2.0)

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        constant = outputs.shape[1] / 2 * np.log(weights / (np.pi * dispersion))
        return np.asarray(constant - weights * self.value(outputs, targets) / dispersion)

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        from scipy.stats import norm

        return norm(outputs[:, 0] if outputs.shape[1] == 1 else outputs, np.sqrt(dispersion / 2))


@attrs.frozen
class Poisson(Loss):
    """Half the Poisson deviance, for counts and rates. The output is the log of the rate."""

    support: ClassVar[Support] = "non-negative"
    link_name: ClassVar[LinkName] = "log"
    takes_several_targets: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        counts = as_floats(one_column(y), "y")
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

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        from scipy.special import gammaln, xlogy

        y = targets[:, 0]
        return np.asarray(weights * (xlogy(y, y) - y - gammaln(y + 1) - self.value(outputs, targets)))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        from scipy.stats import poisson

        return poisson(self.mean(outputs)[:, 0])

    def mean(self, outputs: Floats) -> Floats:
        return np.exp(np.minimum(outputs, _LARGEST_LOG_RATE))

    def link(self, mean: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(mean, np.finfo(float).tiny)))
