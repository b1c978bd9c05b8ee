"""The losses of several models on the same rows, and what they prove about which is best."""

import math
from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np
from scipy.special import ndtr, stdtrit

from modelsel._compare.intervals import MOST_UNITS, UPPER_END, Mean, Units
from modelsel._interfaces.arrays import Floats, Ints

_TIE = 1e-9  # errors that differ by a smaller share are equal
_LEVEL = 0.95  # of the set of contenders
_DRAWS = 1000


def differences(errors: Floats, others: Floats) -> Floats:
    """Subtract paired errors, and put what only rounding leaves at 0."""
    return np.where(np.isclose(errors, others, rtol=_TIE, atol=0), 0, errors - others)


@attrs.frozen(eq=False, slots=False)
class Paired:
    """A row of `losses` for each model. A column is one row of the table, as one fold left it out.

    Attributes:
        units: For each column, the unit that it belongs to. Units are independent but for the `overlap`.
        folds: For each column, the number of its fold.
        overlap: What training on shared rows adds to the variance of a mean, as a multiple of it.
    """

    losses: Floats
    weights: Floats
    units: Ints
    folds: Ints
    overlap: float = 0.0

    @classmethod
    def of_one_fold(cls, losses: Sequence[Floats], weights: Floats, units: Ints) -> "Paired":
        return cls(np.array(losses), weights, units, np.zeros_like(units))

    @cached_property
    def errors(self) -> Floats:
        return np.asarray(np.average(self.losses, axis=1, weights=self.weights))

    @property
    def best(self) -> int:
        """The first of the models with the lowest error."""
        return int(np.argmin(differences(self.errors, self.errors.min())))

    def difference(self, model: int, other: int, upper_end: float = UPPER_END) -> Mean:
        """Estimate by how much a model's error exceeds another's, with Student's interval to this quantile."""
        excess = differences(self._by_unit[model], self._by_unit[other])
        by_fold = self.by_fold(model, other)
        mean, reach = self._estimate(excess, by_fold, upper_end)
        low, high = mean - reach, mean + reach
        # A few huge losses make the spread as large as the mean, which would keep a wild model in the running.
        # The mean of the differences without their peaks is lower, so a bound on that is a bound too.
        if (cap := np.ptp(self._by_unit[other])) and excess.max() > cap:
            cut = (excess - np.minimum(excess, cap)) / np.where(excess > cap, excess, 1)
            rows = (self.losses[model] - self.losses[other]) * (1 - cut[self._codes])
            mean_cut, reach = self._estimate(np.minimum(excess, cap), self._in_folds(rows), upper_end)
            low = max(low, mean_cut - reach)
        return Mean(mean, low, high)

    def by_fold(self, model: int, other: int) -> Units:
        return self._in_folds(differences(self.losses[model], self.losses[other]))

    def upper_end(self, model: int) -> float:
        """Give the quantile at which a model's interval allows for its rival having been picked from all.

        It is that of the largest standardized difference to any rival, over resamples of the units.
        """
        drawn = self._resampled[0] - self.errors
        gaps = drawn[:, [model]] - drawn
        spreads = gaps.std(axis=0)
        is_other = spreads > _TIE * np.abs(self.errors).max()
        largest = (gaps[:, is_other] / spreads[is_other]).max(axis=1, initial=-math.inf)
        return max(UPPER_END, float(ndtr(np.quantile(largest, _LEVEL)))) if is_other.any() else UPPER_END

    def selection_error(self) -> float:
        """Estimate the winner's error, by choosing on resamples and scoring on the units that they leave out."""
        drawn, left_out = self._resampled
        winners = drawn.argmin(axis=1)
        # Measured from the winner's own figure, the chance of the resamples cancels.
        regret = left_out[np.arange(len(winners)), winners] - left_out[:, self.best]
        # The winner's luck grows with the standard errors, of which resampling misses the overlap.
        return float(self.errors[self.best] + max(regret.mean(), 0) * math.sqrt(1 + self.overlap))

    def _estimate(self, by_unit: Floats, by_fold: Units, upper_end: float) -> tuple[float, float]:
        """Give a mean and half of its interval. Folds that disagree more than their units explain widen it."""
        units = Units(by_unit, self._masses, self.overlap)
        error = max(units.standard_error, by_fold.standard_error)
        return units.mean, float(stdtrit(units.freedom, upper_end)) * error

    def _in_folds(self, values: Floats) -> Units:
        masses = np.asarray(np.bincount(self.folds, self.weights), dtype=np.float64)
        return Units(np.bincount(self.folds, self.weights * values) / masses, masses)

    @cached_property
    def _codes(self) -> Ints:
        return np.unique(self.units, return_inverse=True)[1]

    @cached_property
    def _masses(self) -> Floats:
        return np.asarray(np.bincount(self._codes, self.weights), dtype=np.float64)

    @cached_property
    def _by_unit(self) -> Floats:
        return np.array(
            [np.bincount(self._codes, self.weights * each) / self._masses for each in self.losses]
        )

    @cached_property
    def _resampled(self) -> tuple[Floats, Floats]:
        """Each model's error on bootstrap samples of the units, and on those that each leaves out."""
        rng, count = np.random.default_rng(0), min(len(self._masses), MOST_UNITS)
        batches = rng.permutation(len(self._masses)) % count
        masses = np.bincount(batches, self._masses)
        totals = np.column_stack([np.bincount(batches, self._masses * each) for each in self._by_unit])
        times = rng.multinomial(count, np.full(count, 1 / count), _DRAWS)
        times = times[(times == 0).any(axis=1)]
        drawn, left_out = (
            each @ totals / (each @ masses)[:, None] for each in (1.0 * times, 1.0 * (times == 0))
        )
        return drawn, left_out
