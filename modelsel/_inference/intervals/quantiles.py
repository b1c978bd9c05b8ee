"""The distribution of the scaled residuals, as a short table."""

import attrs
import numpy as np
from scipy.special import expit, logit, stdtrit

from modelsel._interfaces.arrays import Bools, Floats, Ints

_MOST_ENTRIES = 101
_FEWEST_FOR_ASYMMETRY = 6
_PER_ENTRY = 3  # residuals at least, since one by itself would give its row's target away
_MOST_TAIL_DF = 8.0  # beyond the residuals that were seen, a tail is taken to be rather heavy


@attrs.frozen(eq=False)
class Quantiles:
    """A new residual lies below each of `values` with that one of `probabilities`.

    Attributes:
        tail_df: Beyond the table, the distance from the median grows as in Student's t with this parameter.
    """

    probabilities: Floats
    values: Floats
    tail_df: float

    @classmethod
    def of(cls, residuals: Floats, weights: Floats, is_censored: Bools, count: float) -> "Quantiles":
        """The residuals are worth `count` independent ones. A censored one is only known to be at most its value."""
        if len(residuals) < _FEWEST_FOR_ASYMMETRY:
            residuals, weights = np.append(residuals, -residuals), np.tile(weights, 2)
            is_censored, count = np.zeros(len(residuals), dtype=bool), max(count, 2)
        order = np.lexsort((~is_censored, residuals))
        values, shares = _ranked(residuals[order], weights[order], is_censored[order])
        # A new residual is as likely to fall in any gap between n others, so the i-th is the quantile i / (n + 1).
        probabilities = (count * shares + 0.5) / (count + 1)
        entries = np.arange(len(values)) * min(max(len(values) // _PER_ENTRY, 2), len(values)) // len(values)
        probabilities, values = (
            np.bincount(entries, each) / np.bincount(entries) for each in (probabilities, values)
        )
        if len(values) > _MOST_ENTRIES:
            grid = expit(np.linspace(logit(probabilities[0]), logit(probabilities[-1]), _MOST_ENTRIES))
            probabilities, values = grid, np.interp(grid, probabilities, values)
        return cls(probabilities, values, float(np.clip(count - 1, 1, _MOST_TAIL_DF)))

    def at(self, probabilities: Floats) -> Floats:
        nearest = np.clip(probabilities, self.probabilities[0], self.probabilities[-1])
        values = np.asarray(np.interp(nearest, self.probabilities, self.values))
        is_beyond = (probabilities != nearest) & ((probabilities - nearest) * (nearest - 0.5) > 0)
        median = np.interp(0.5, self.probabilities, self.values)
        growth = stdtrit(self.tail_df, probabilities[is_beyond]) / stdtrit(self.tail_df, nearest[is_beyond])
        values[is_beyond] = median + growth * (values[is_beyond] - median)
        return values

    def below(self, values: Floats) -> Floats:
        """Give the probability of a residual below each value. Under the table, it is the most that it can be."""
        return np.asarray(np.interp(values, self.values, self.probabilities))


def _ranked(ordered: Floats, weights: Floats, is_censored: Bools) -> tuple[Floats, Floats]:
    """Give the values that were seen, and the share below the middle of each, by Kaplan and Meier's estimate."""
    is_seen = ~is_censored
    is_seen[0] = True  # the table starts at the lowest bound
    hazards = (weights / np.cumsum(weights))[is_seen]
    up_to = np.append(np.cumprod((1 - hazards)[:0:-1])[::-1], 1.0)
    shares = up_to * (1 - hazards / 2)
    if is_censored[0]:  # all that is left lies below it
        shares[0] = up_to[0] * (1 - weights[0] / weights.sum() / 2)
    return ordered[is_seen], shares


def effective_count(residuals: Floats, weights: Floats, units: Ints | None) -> float:
    """Uneven weights leave fewer rows that count, and so do residuals that are alike within a unit (Kish, 1965)."""
    shares = weights / weights.sum()
    count = 1 / float(shares @ shares)
    if units is None:
        return count
    # Ranks, so that an outlier does not decide.
    ranks = np.argsort(np.argsort(residuals, kind="stable"), kind="stable")
    parts = shares * (ranks - shares @ ranks)
    by_unit, masses = np.bincount(units, parts), np.bincount(units, shares)
    fewest = 1 / float(masses @ masses)
    if fewest < 1 + 1e-9 or not by_unit.any():
        return count
    inflation = float(by_unit @ by_unit / (parts @ parts)) * fewest / (fewest - 1)
    return float(np.clip(count / inflation, fewest, count))
