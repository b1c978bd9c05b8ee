"""Losses for amounts whose variance is a power of their mean."""

from __future__ import annotations

from typing import Any, ClassVar

import attrs
import numpy as np
from attrs.validators import optional
from numpy.typing import NDArray

from modelsel._data.labels import one_column
from modelsel._interfaces.arrays import Floats, as_floats, between, refuse_where
from modelsel._interfaces.loss import Loss, Support, fitted_share
from modelsel._losses.distributions import Compound
from modelsel._losses.log_link import LogLink, amounts, bounded
from modelsel._losses.tweedie_likelihood import (
    USUAL_POWER,
    half_deviances,
    likeliest_power,
    logarithms,
    saturated_logs,
)

_LARGEST_RESIDUAL = 1e150  # its square is finite
_POWER_RULE = "power must be None or lie between 1 (the loss 'poisson') and 2 (the loss 'gamma')"


@attrs.frozen
class Gamma(LogLink):
    """Half the gamma deviance, for amounts above 0. The output is the log of the mean."""

    support: ClassVar[Support] = "positive"

    def targets(self, y: NDArray[Any]) -> Floats:
        values = as_floats(one_column(y), "y")
        refuse_where(values <= 0, values, "y must be above 0 for the gamma loss ('tweedie' also takes 0)")
        return values[:, None]

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        log_ratios = np.log(targets) - bounded(outputs)
        return np.asarray(np.expm1(log_ratios) - log_ratios)[:, 0]

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return 1 - targets / self.mean(outputs)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return targets / self.mean(outputs)

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return np.ones_like(outputs)

    def measure_dispersion(self, outputs: Floats, targets: Floats, shares: Floats) -> float:
        return _pearson(self, outputs, targets, shares)

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        from scipy.special import gammaln

        shapes = weights / dispersion
        saturated = shapes * (np.log(shapes) - 1) - gammaln(shapes) - np.log(targets[:, 0])
        return np.asarray(saturated - shapes * self.value(outputs, targets))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        from scipy.stats import gamma

        return gamma(1 / dispersion, scale=dispersion * self.mean(outputs)[:, 0])


@attrs.frozen
class Tweedie(LogLink):
    """Half the Tweedie deviance, for amounts that are 0 or more, such as insurance claims or rainfall.

    The output is the log of the mean, and the variance is proportional to `mean ** power`.

    Parameters
    ----------
    power : float, optional
        Between 1 and 2, which are the Poisson and the gamma loss. By default it is estimated by maximum
        likelihood, between 1.01 and 1.99.

    Examples
    --------
    >>> import numpy as np
    >>> import modelsel as ms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> y = rng.gamma(rng.poisson(np.exp(X[:, 0] / 2)), np.exp(X[:, 0] / 2))
    >>> round(ms.select(ms.Problem(X, y, loss=ms.Tweedie()), "auto").loss.power, 1)
    1.5
    """

    power: float | None = attrs.field(default=None, validator=optional(between(1, 2, _POWER_RULE)))

    def targets(self, y: NDArray[Any]) -> Floats:
        return amounts(y, "Tweedie")

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        log_means = bounded(outputs[:, 0])
        log_ratios = logarithms(targets[:, 0]) - log_means
        return half_deviances(log_means, log_ratios, np.expm1(log_ratios), self._power)

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return self._information(outputs) * (1 - targets / self.mean(outputs))

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        power = self._power
        return self._information(outputs) * (2 - power + (power - 1) * targets / self.mean(outputs))

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        """Give `mean ** (2 - power)`."""
        return self._information(outputs)

    def measure_dispersion(self, outputs: Floats, targets: Floats, shares: Floats) -> float:
        """Give Pearson's estimate."""
        return _pearson(self, outputs, targets, shares)

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> Loss:
        """Give the loss with the likeliest power, unless one was given."""
        if self.power is not None:
            return self
        fitted = fitted_share(weights, effective_parameters)
        power = likeliest_power(bounded(outputs[:, 0]), targets[:, 0], weights / weights.sum(), fitted)
        return attrs.evolve(self, power=power)

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        """Give the log density of each amount above 0, and the log probability of each 0."""
        precisions, logs = weights / dispersion, np.zeros(len(targets))
        at = targets[:, 0] > 0
        logs[at] = saturated_logs(np.log(targets[at, 0]), precisions[at], self._power)
        return np.asarray(logs - precisions * self.value(outputs, targets))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        """Give the sum of a Poisson number of gamma amounts."""
        return Compound(self, self._power, outputs, dispersion)

    def free_parameters(self) -> Floats:
        """Give the power, stretched so that 1.01 and 1.99 lie very far out."""
        return np.array([np.arctanh(np.clip((self._power - 1.5) / 0.49, -1 + 1e-12, 1 - 1e-12))])

    def with_free_parameters(self, values: Floats) -> Loss:
        """Give the loss with this stretched power."""
        return attrs.evolve(self, power=1.5 + 0.49 * float(np.tanh(values[0])))

    @property
    def _power(self) -> float:
        return USUAL_POWER if self.power is None else self.power

    def _information(self, outputs: Floats) -> Floats:
        return np.exp((2 - self._power) * bounded(outputs))


def _pearson(loss: Loss, outputs: Floats, targets: Floats, shares: Floats) -> float:
    residuals = np.abs(loss.gradient(outputs, targets)) / np.sqrt(loss.expected_hessian(outputs, targets))
    return float(shares @ np.square(np.minimum(residuals[:, 0], _LARGEST_RESIDUAL)))
