"""Counts of which some are 0 for a reason of their own."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_distributions._shared import (
    Floats,
    Links,
    column_of,
    expit,
    likeliest,
    none_or_positive,
    refuse,
    softplus,
    symmetric,
)

_LARGEST_LOG = 150.0
# Below this logit of an extra zero, a row costs so much for each further step. Without that, rows that need no extra
# zeros would take the logit to minus infinity, from where no search comes back.
_WALL, _STEEPNESS = -14.0, 1e-5
_USUAL_THETA, _MOST_THETA = 1.0, 1e7


class ZeroInflated(ms.Loss):
    """With the chance that `zero` gives, y is 0. Otherwise it is a count whose mean `mean` gives."""

    predictors: ClassVar[Links] = {"mean": "log", "zero": "logit"}
    support: ClassVar[Literal["non-negative"]] = "non-negative"
    is_likelihood: ClassVar[bool] = True

    @abstractmethod
    def _misfit(self, logs: Floats, y: Floats) -> Floats:
        """Give minus the log probability of counts, for these logs of their means."""

    @property
    @abstractmethod
    def _excess(self) -> float:
        """The count's variance is `mean + excess * mean**2`."""

    def targets(self, y: NDArray[Any]) -> Floats:
        """Check that y holds counts, and not only zeros."""
        counts = column_of(y)
        refuse(
            (counts < 0) | (counts % 1 != 0), counts, "y must hold whole counts of 0 or more for this loss"
        )
        if not counts.any():
            raise ms.InputError("y is 0 in every row, which no mean of the counts fits.")
        return counts

    def initial_outputs(self, targets: Floats, shares: Floats) -> Floats:
        """Take half of the zeros for extra ones."""
        extra = max(float(shares @ (targets[:, 0] == 0)) / 2, 0.01)
        return np.log([max(float(shares @ targets[:, 0]), 1e-9) / (1 - extra), extra / (1 - extra)])

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """Give minus the log probability."""
        (logs, logits), y = _bounded(outputs), targets[:, 0]
        misfits = self._misfit(logs, y)
        values = softplus(logits) + np.where(y > 0, misfits, -np.logaddexp(logits, -misfits))
        return np.asarray(np.maximum(values, 0) + _STEEPNESS * softplus(_WALL - outputs[:, 1]))

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        extra, counted, slopes, _ = self._parts(outputs, targets[:, 0])
        return np.column_stack(
            [
                counted * slopes,
                expit(_bounded(outputs)[1]) - extra - _STEEPNESS * expit(_WALL - outputs[:, 1]),
            ]
        )

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        (extra, counted, slopes, bends), logits = self._parts(outputs, targets[:, 0]), _bounded(outputs)[1]
        return _less_what_is_hidden(counted * bends, logits, extra * counted, slopes)

    def expected_hessian(self, outputs: Floats, targets: Floats) -> Floats:
        (_, counted, slopes, _), logits = self._parts(outputs, np.zeros(len(outputs))), _bounded(outputs)[1]
        # At a count of 0, the slope is the information about the count's mean.
        return _less_what_is_hidden(expit(-logits) * slopes, logits, expit(logits) * counted, slopes)

    def mean(self, outputs: Floats) -> Floats:
        logs, logits = _bounded(outputs)
        return np.asarray(np.exp(logs) * expit(-logits))[:, None]

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        return -weights * self.value(outputs, targets)

    def target_distribution(self, outputs: Floats, dispersion: float) -> Any:
        from modelsel_distributions._counts import zero_inflated

        logs, logits = _bounded(outputs)
        return zero_inflated(np.exp(logs), expit(logits), self._excess)

    def _parts(self, outputs: Floats, y: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Give the chances that each y is an extra zero and that it is a count, and the derivatives of `_misfit`."""
        (logs, logits), excess = _bounded(outputs), self._excess
        means = np.exp(logs)
        odds = np.where(y > 0, -np.inf, logits + (np.log1p(excess * means) / excess if excess else means))
        spreads = 1 + excess * means
        return expit(odds), expit(-odds), (means - y) / spreads, means * (1 + excess * y) / spreads**2


@attrs.frozen
class ZeroInflatedPoisson(ZeroInflated):
    """Poisson counts with extra zeros. The predictors are `mean` (log of the count's) and `zero` (logit)."""

    _excess = 0.0

    def _misfit(self, logs: Floats, y: Floats) -> Floats:
        from scipy.special import gammaln

        return np.asarray(np.exp(logs) - y * logs + gammaln(y + 1))


@attrs.frozen
class ZeroInflatedNegativeBinomial(ZeroInflated):
    """Negative binomial counts with extra zeros. The predictors are `mean` (log of the count's) and `zero` (logit).

    Parameters
    ----------
    theta : float, optional
        The count's variance is `mean + mean**2 / theta`. By default it is estimated by maximum likelihood.
    """

    theta: float | None = attrs.field(default=None, validator=none_or_positive)

    def estimate_parameters(
        self, outputs: Floats, targets: Floats, weights: Floats, effective_parameters: float
    ) -> ms.Loss:
        """Give the loss with the likeliest theta, unless one was given."""
        bounds = -6, 6 + math.log(max(targets.mean(), 1))
        return self if self.theta is not None else likeliest(self, bounds, outputs, targets, weights)

    def free_parameters(self) -> Floats:
        """Give the log of theta, stretched so that its ceiling lies infinitely far out."""
        return -np.log([max(self._excess - 1 / _MOST_THETA, 1e-100)])

    def with_free_parameters(self, values: Floats) -> ms.Loss:
        """Undo `free_parameters`."""
        return attrs.evolve(self, theta=1 / (math.exp(-values[0]) + 1 / _MOST_THETA))

    def _misfit(self, logs: Floats, y: Floats) -> Floats:
        from scipy.special import gammaln

        counts, codes = np.unique(y, return_inverse=True)
        theta = 1 / self._excess
        ways = _log_rising(theta, counts) - gammaln(counts + 1)
        return np.asarray((y + theta) * np.log1p(np.exp(logs) / theta) - y * logs - ways[codes])

    @property
    def _excess(self) -> float:
        return 1 / (self.theta or _USUAL_THETA)


def _bounded(outputs: Floats) -> Floats:
    return outputs.clip(-_LARGEST_LOG, _LARGEST_LOG).T


def _less_what_is_hidden(of_counts: Floats, logits: Floats, doubts: Floats, slopes: Floats) -> Floats:
    """Give the Hessian if each zero's kind were known, less what is lost by the doubt about it (Louis, 1982)."""
    of_wall = _STEEPNESS * expit(_WALL - logits) * expit(logits - _WALL)
    return symmetric(
        of_counts - doubts * slopes**2, -doubts * slopes, expit(logits) * expit(-logits) - doubts + of_wall
    )


def _log_rising(theta: float, counts: Floats) -> Floats:
    """Give the log of `Gamma(theta + count) / Gamma(theta) / theta**count`. For a large theta, gammaln would cancel."""
    from scipy.special import gammaln

    if theta < 1e3:
        return np.asarray(gammaln(theta + counts) - gammaln(theta) - counts * math.log(theta))
    return np.asarray(
        (theta + counts - 0.5) * np.log1p(counts / theta) - counts - counts / (12 * theta * (theta + counts))
    )
