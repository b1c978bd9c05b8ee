"""95% intervals for means over rows, groups or problems that were left out."""

import math

import attrs
import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import binomtest

from modelsel._interfaces.arrays import Bools, Floats, Ints

UPPER_END = 0.975
MOST_UNITS = 500  # more are merged into batches, which bounds the work of the bootstrap
_DRAWS = 2000
_LONGEST_TAIL = 15  # in units. A longer one would draw on losses that say little of the very largest
_HEAVIEST_TAIL = 0.9  # a Pareto tail of shape 1 has no mean
_LEAST_RATIO = 1e-3  # keeps an interval finite when nearly all losses are 0


@attrs.frozen
class Mean:
    """A mean with its 95% interval."""

    value: float
    low: float
    high: float


@attrs.frozen(eq=False)
class Units:
    """The mean value and the total weight of each unit: a row, a group, a stretch of time or a problem.

    Attributes:
        overlap: What training on shared rows adds to the variance of the mean, as a multiple of it.
    """

    values: Floats
    weights: Floats
    overlap: float = 0.0

    @classmethod
    def of(cls, values: Floats, weights: Floats, labels: Ints) -> "Units":
        """Average the rows within each unit. `labels` name each row's unit."""
        codes = np.unique(labels, return_inverse=True)[1]
        totals = np.bincount(codes, weights).astype(np.float64)
        return cls(np.bincount(codes, weights * values) / totals, totals)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    @property
    def freedom(self) -> float:
        """The degrees of freedom of `standard_error`. Uneven weights leave fewer."""
        return max(worth(self.weights) - 1, 1.0)

    @property
    def standard_error(self) -> float:
        """That of the mean. A heavy unit pulls the mean toward itself, so its deviation counts for more."""
        shares = self.weights / self.weights.sum()
        parts = shares * (self.values - self.mean) / np.sqrt(np.maximum(1 - shares, 1e-12))
        return math.sqrt((1 + self.overlap) * (parts @ parts))

    def in_batches(self, size: int, rng: np.random.Generator) -> "Units":
        return Units.of(self.values, self.weights, rng.permutation(len(self)) // size)


def worth(weights: Floats) -> float:
    """Count how many equal weights would give as precise a mean (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def student_interval(units: Units) -> Mean:
    """Return Student's interval, which suits values of either sign, such as differences of losses."""
    mean, reach = units.mean, float(stdtrit(units.freedom, UPPER_END)) * units.standard_error
    return Mean(mean, mean - reach, mean + reach)


def wilson_interval(flags: Units) -> Mean:
    """Return Wilson's interval for a share of equal units, which stays honest near 0 and 1."""
    share, pull = flags.mean, ndtri(UPPER_END) ** 2 * (1 + flags.overlap) / len(flags)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)
    return Mean(share, float(np.clip(low, 0, share)), float(np.clip(high, share, 1)))


def share_interval(flags: Bools, weights: Floats, labels: Ints) -> Mean:
    """Join Student's interval, too narrow for few flags, with Clopper and Pearson's, which knows no groups."""
    usual = student_interval(Units.of(flags.astype(np.float64), weights, labels))
    count = max(round(worth(weights)), 1)
    exact = binomtest(round(usual.value * count), count).proportion_ci()
    return Mean(usual.value, max(min(usual.low, exact.low), 0.0), min(max(usual.high, exact.high), 1.0))


def loss_interval(test: Units, training: Units) -> Mean:
    """Return an interval for the expected loss, which holds when a few large losses make up much of it.

    The test rows then usually lack those losses, so both their mean and their spread are too low. The
    training rows show the tail better. They lend only their shape, since the model was fitted to them.
    """
    floor = min(float(test.values.min()), float(training.values.min()), 0.0)  # a plugin's may be negative
    test, training = (Units(each.values - floor, each.weights) for each in (test, training))
    usual, rng = student_interval(test), np.random.default_rng(0)
    if not usual.value:
        return Mean(floor, floor, floor)
    batch = math.ceil(len(test) / MOST_UNITS)
    test, training = test.in_batches(batch, rng), training.in_batches(batch, rng)
    ratios = _bootstrap_ratios(_pooled(test, training), len(test), rng)
    least, greatest = np.quantile(ratios, [0.025, 0.975]).clip(_LEAST_RATIO).tolist()
    # Student's interval on the log scale is the wider one if the test rows vary more than the others do.
    factor = math.exp(usual.high / usual.value - 1)
    low, high = usual.value / max(greatest, factor), usual.value * max(1 / least, factor)
    return Mean(floor + usual.value, floor + low, floor + high)


def _pooled(test: Units, training: Units) -> Units:
    """Sort all units on one scale. Mean roots set that scale, since a tail sways them little."""
    level, other = (Units(np.sqrt(each.values), each.weights).mean for each in (test, training))
    if not other:
        training, other = test, level
    values = np.square(np.concatenate([np.sqrt(test.values) / level, np.sqrt(training.values) / other]))
    order = np.argsort(values)
    return Units(values[order], np.concatenate([test.weights, training.weights])[order])


def _bootstrap_ratios(pool: Units, size: int, rng: np.random.Generator) -> Floats:
    """Draw the mean of `size` units over the true mean, by a semiparametric bootstrap.

    A plain bootstrap never draws a loss above the largest that was seen. So the largest few are replaced
    by a Pareto tail. Each draw has its own shape for it, from the posterior around Hill's estimate.
    """
    n_tail = min(math.isqrt(len(pool)), _LONGEST_TAIL, int(np.count_nonzero(pool.values)) - 1)
    n_body = len(pool) - n_tail
    threshold = pool.values[n_body - 1]
    log_excess = np.sum(np.log(pool.values[n_body:]) - np.log(threshold))
    shapes = np.minimum(log_excess / rng.gamma(max(n_tail, 1), size=_DRAWS), _HEAVIEST_TAIL)
    drawn = rng.integers(len(pool), size=(_DRAWS, size))
    values, in_tail = pool.values[drawn], drawn >= n_body
    values[in_tail] = threshold * np.exp(rng.exponential(shapes[np.nonzero(in_tail)[0]]))
    shares = pool.weights / pool.weights.sum()
    true_means = shares[:n_body] @ pool.values[:n_body] + shares[n_body:].sum() * threshold / (1 - shapes)
    return np.asarray(np.average(values, axis=1, weights=pool.weights[drawn]) / true_means)
