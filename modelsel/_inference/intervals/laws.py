"""The distributions that go with the losses for counts and for amounts that may be 0.

Their shape changes with the mean, so residuals alone say little about a row whose mean is unlike those that were seen,
as under a far larger exposure. SciPy's distributions are slow to import, so the methods import them.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy.special import betaln, gammainc, gammainccinv, gammaln, ndtri

from modelsel._design.saved import Saved
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss

_TINY, _HUGE = 1e-100, 1e100
_FARTHEST = 1e-14  # the smallest probability of a tail that can be told from 0
_LEAST_EXCESS, _MOST_EXCESS = 1e-10, 1e4
_CLEAR_GAIN = 1.35  # in log likelihood: the 5% level of a test at a parameter's bound


class Law(Saved, ABC):
    """The distribution of a target, given its mean."""

    is_whole: ClassVar[bool]

    @abstractmethod
    def below(self, values: Floats, means: Floats) -> Floats:
        """Give the probability of a target below each value."""

    @abstractmethod
    def up_to(self, values: Floats, means: Floats) -> Floats:
        """Give the probability of a target at or below each value."""

    @abstractmethod
    def quantile(self, probabilities: Floats, means: Floats) -> Floats: ...

    def scores(self, y: Floats, means: Floats, rng: np.random.Generator) -> Floats:
        """Give residuals that are standard normal if the law holds (Dunn and Smyth, 1996)."""
        low, high = self.below(y, means), self.up_to(y, means)
        return as_score(low + rng.random(len(y)) * (high - low))


@attrs.frozen
class Counts(Law):
    """The negative binomial distribution, whose variance is `mean + excess * mean**2`."""

    excess: float = attrs.field(validator=attrs.validators.gt(0))

    saved_as = "counts"
    is_whole = True

    @classmethod
    def learn(cls, y: Floats, means: Floats, shares: Floats, least: float) -> "Counts":
        """The excess is the `least` that it can be, unless the rows clearly show more."""
        from scipy.optimize import minimize_scalar

        def cost(log_excess: float) -> float:
            excess = np.exp(log_excess)
            ways = -betaln(counts + 1, 1 / excess) - np.log(counts + 1 / excess)
            odds = excess * np.clip(means, _TINY, _HUGE)
            logs = ways[codes] + y * np.log(odds) - (y + 1 / excess) * np.log1p(odds)
            return -len(y) * float(shares @ logs)

        counts, codes = np.unique(y, return_inverse=True)
        low = np.log(np.clip(least, _LEAST_EXCESS, _MOST_EXCESS))
        best = minimize_scalar(cost, bounds=(low, np.log(_MOST_EXCESS) + 1), options={"xatol": 0.02})
        return cls(float(np.exp(best.x if cost(low) - best.fun > _CLEAR_GAIN else low)))

    def below(self, values: Floats, means: Floats) -> Floats:
        return self.up_to(values - 1, means)

    def up_to(self, values: Floats, means: Floats) -> Floats:
        return np.asarray(self._counts(means).cdf(values))

    def quantile(self, probabilities: Floats, means: Floats) -> Floats:
        # Beyond whole numbers' precision, SciPy's search may not end. The shape has long stopped changing there.
        usable = np.minimum(means, 1e12)
        return np.asarray(self._counts(usable).ppf(_inside(probabilities)) * np.maximum(means / 1e12, 1))

    def _counts(self, means: Floats) -> Any:
        from scipy.stats import nbinom

        return nbinom(1 / self.excess, 1 / (1 + self.excess * np.clip(means, _TINY, _HUGE)))


@attrs.frozen
class Amounts(Law):
    """Tweedie's distribution: the sum of a Poisson number of gamma amounts.

    The chance of 0 is exact. Above 0, a gamma distribution with the right mean and variance stands in for the series.

    Attributes:
        events: The expected number of amounts in a row whose mean is `typical`.
        unevenness: The squared coefficient of variation of one amount.
        excess: That of the mean's own error, which outweighs the rest once the amounts are many.
    """

    power: float
    typical: float = attrs.field(validator=attrs.validators.gt(0))
    events: float = attrs.field(validator=attrs.validators.gt(0))
    unevenness: float = attrs.field(validator=attrs.validators.gt(0))
    excess: float = attrs.field(default=0.0, validator=attrs.validators.ge(0))

    saved_as = "amounts"
    is_whole = False

    @classmethod
    def learn(
        cls, y: Floats, means: Floats, shares: Floats, power: float, n_parameters: float = 0.0
    ) -> "Amounts":
        from scipy.optimize import minimize

        typical, is_zero = float(np.exp(shares @ np.log(np.maximum(means, _TINY)))), y == 0
        amounts = np.where(is_zero, typical, y)

        def cost(logs: Floats) -> float:
            events, shapes, scales = cls(power, typical, *np.exp(logs))._parts(means)
            densities = shapes * np.log(amounts / scales) - amounts / scales - gammaln(shapes)
            return -float(shares @ np.where(is_zero, -events, np.log(-np.expm1(-events)) + densities))

        start = np.log([-np.log(np.clip(shares @ is_zero, 1 / (2 * len(y)), 0.99)), 0.5])
        found = minimize(cost, start, method="L-BFGS-B", bounds=[(-12, 25), (-7, 7)], tol=1e-7)
        events, unevenness = np.exp(found.x).tolist()
        return cls(power, typical, events, unevenness, n_parameters / len(y) * (1 + unevenness) / events)

    def below(self, values: Floats, means: Floats) -> Floats:
        return self.up_to(values, means) * (values > 0)

    def up_to(self, values: Floats, means: Floats) -> Floats:
        events, shapes, scales = self._parts(means)
        return np.asarray(np.exp(-events) - np.expm1(-events) * gammainc(shapes, values / scales))

    def quantile(self, probabilities: Floats, means: Floats) -> Floats:
        events, shapes, scales = self._parts(means)
        above = (1 - _inside(probabilities)) / -np.expm1(-events)
        return np.asarray(scales * gammainccinv(shapes, np.minimum(above, 1)))

    def _parts(self, means: Floats) -> tuple[Floats, Floats, Floats]:
        """Give the expected number of amounts, and the shape and the scale of their sum where there are any."""
        ratios = np.clip(means / self.typical, _TINY, _HUGE)
        events = self.events * ratios ** (2 - self.power)
        any_at_all = -np.expm1(-events)
        in_all = (1 + self.unevenness) / events + self.excess
        variation = np.maximum(any_at_all * in_all - np.exp(-events), _TINY)
        return events, 1 / variation, self.typical * ratios / any_at_all * variation


def law_of(loss: Loss, y: Floats, means: Floats, weights: Floats, n_parameters: float) -> Law | None:
    """Fit the law that has the variance of a loss with a log link, to rows that were left out."""
    if capabilities.link_name(loss) != "log" or loss.support != "non-negative" or not y.any():
        return None
    shares = weights / weights.sum()
    # Under a log link, the variance is in proportion to the squared mean over the information.
    near = float(shares @ y) * np.array([[1.0], [np.e]])
    information = capabilities.expected_hessian(loss, np.log(near), near).ravel()
    if loss.is_likelihood and (y == np.round(y)).all():
        # The error of the means acts as an excess too, and outweighs Poisson noise once they are large.
        own, of_means = 1 / information[0] - 1 / near[0, 0], n_parameters / (len(y) * near[0, 0])
        return Counts.learn(y, means, shares, max(own, of_means))
    power = float(np.clip(2 - np.log(information[1] / information[0]), 1, 2))
    return Amounts.learn(y, means, shares, power, n_parameters)


def as_score(probabilities: Floats) -> Floats:
    return np.asarray(ndtri(_inside(probabilities)))


def _inside(probabilities: Floats) -> Floats:
    return np.clip(probabilities, _FARTHEST, 1 - _FARTHEST)
