"""The loss for counts that vary more than Poisson counts do."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from attrs.validators import optional
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, between
from modelsel._interfaces.loss import Loss, fitted_share
from modelsel._losses.log_link import LogLink, amounts, bounded

_USUAL_THETA = 1.0
_LEAST_THETA = 1e-4
_LEAST_EXCESS_VARIANCE = 1e-4  # as a share of the Poisson variance, which bounds theta from above
_AS_GOOD_AS_ZERO = 1e-100  # a mean over a smaller count could overflow


@attrs.frozen
class NegativeBinomial(LogLink):
    """Half the negative binomial deviance, for counts that vary more than Poisson counts do.

    The output is the log of the mean, and the variance is `mean + mean**2 / theta`.

    Parameters
    ----------
    theta : float, optional
        Above 0. By default it is estimated by maximum likelihood. For counts that vary no more than Poisson
        counts, the estimate stops at 10,000 times a typical count.

    Examples
    --------
    >>> import numpy as np
    >>> import modelsel as ms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> y = rng.poisson(np.exp(1 + X[:, 0]) * rng.gamma(3, 1 / 3, 2000))
    >>> round(ms.select(ms.Problem(X, y, loss=ms.NegativeBinomial()), "auto").loss.theta)
    3
    """

    theta: float | None = attrs.field(
        default=None,
        validator=optional(between(0, math.inf, "theta must be None or a finite number above 0")),
    )

    is_likelihood: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        return amounts(y, "negative binomial")

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        theta, y, log_means = self._theta, targets[:, 0], bounded(outputs[:, 0])
        is_zero = y < _AS_GOOD_AS_ZERO
        # The deviance is symmetric in y and theta but for this sign. The smaller of them cancels least.
        log_ratios = np.where(y > theta, -1, 1) * (log_means - np.log(np.where(is_zero, 1, y)))
        smaller = np.minimum(y, theta)
        excesses = np.expm1(log_ratios) * smaller
        excesses[is_zero] = np.exp(log_means[is_zero])
        return np.asarray(
            np.maximum((y + theta) * np.log1p(excesses / (y + theta)) - smaller * log_ratios, 0)
        )

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        means = self.mean(outputs)
        return (means - targets) / (1 + means / self._theta)

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        means, theta = self.mean(outputs), self._theta
        return means / (1 + means / theta) * ((targets + theta) / (means + theta))

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        """Give `mean / (1 + mean / theta)`."""
        means = self.mean(outputs)
        return means / (1 + means / self._theta)

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> Loss:
        """Give the loss with the likeliest theta, unless one was given."""
        if self.theta is not None:
            return self
        fitted = fitted_share(weights, effective_parameters)
        theta = _likeliest_theta(self.mean(outputs)[:, 0], targets[:, 0], weights / weights.sum(), fitted)
        return attrs.evolve(self, theta=theta)

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        """Give the log probability of each count, times its weight."""
        from scipy.special import betaln, xlogy

        counts, codes = np.unique(targets[:, 0], return_inverse=True)
        theta, totals = self._theta, counts + self._theta
        ways = -betaln(counts + 1, theta) - np.log(totals)
        saturated = ways + xlogy(counts, counts / totals) - theta * np.log1p(counts / theta)
        return np.asarray(weights * (saturated[codes] - self.value(outputs, targets)))

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        """Give SciPy's `nbinom` with these means."""
        from scipy.stats import nbinom

        return nbinom(self._theta, self._theta / (self._theta + self.mean(outputs)[:, 0]))

    def free_parameters(self) -> Floats:
        """Give the log of theta."""
        return np.log([self._theta])

    def with_free_parameters(self, values: Floats) -> Loss:
        """Give the loss with this log of theta."""
        return attrs.evolve(self, theta=math.exp(values[0]))

    @property
    def _theta(self) -> float:
        return _USUAL_THETA if self.theta is None else self.theta


def _likeliest_theta(means: Floats, y: Floats, shares: Floats, fitted: float) -> float:
    """Find the theta at which the restricted likelihood is level. `fitted` is the mean leverage."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    if not y.any():
        return _USUAL_THETA
    counts, codes = np.unique(y, return_inverse=True)
    masses, typical = np.bincount(codes, shares), max(float(shares @ y**2 / (shares @ y)), 1)
    residuals = shares * (means - y)

    def slope(log_theta: float) -> float:
        theta = math.exp(log_theta)
        inverses = 1 / (means + theta)
        own = masses @ (digamma(counts + theta) - digamma(theta)) - shares @ np.log1p(means / theta)
        # The restricted likelihood takes off each row's leverage times half the log of its information. A leverage
        # grows as the information does among rows that share their weights, and not at all in a row with its own.
        information = means * inverses
        leverages = shares * np.sqrt(information)
        correction = fitted / (2 * theta) * (leverages @ information) / leverages.sum()
        total = own + residuals @ inverses - correction
        return float(total * theta * (1 + theta / typical))  # scaled so that it does not fade at either end

    low, high = math.log(_LEAST_THETA), math.log(typical / _LEAST_EXCESS_VARIANCE)
    if slope(high) >= 0:
        return math.exp(high)
    return math.exp(brentq(slope, low, high, xtol=1e-5)) if slope(low) > 0 else _LEAST_THETA
