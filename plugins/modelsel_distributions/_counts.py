"""Counts with extra zeros, as a distribution of SciPy's."""

from typing import Any

import numpy as np
from scipy.stats import nbinom, poisson, rv_discrete

from modelsel_distributions._shared import Floats


class _ZeroInflated(rv_discrete):  # type: ignore[misc]
    """The count has a `rate` and the variance `rate + excess * rate**2`. The excess is the same in all rows."""

    def _argcheck(self, rate: Floats, zero: Floats, excess: Floats) -> Any:
        return (rate > 0) & (zero >= 0) & (zero <= 1) & (excess >= 0)

    def _logpmf(self, k: Floats, rate: Floats, zero: Floats, excess: Floats) -> Any:
        with np.errstate(divide="ignore"):
            counted = np.log1p(-zero) + _of_counts("logpmf", k, rate, excess)
            return np.where(k > 0, counted, np.logaddexp(np.log(zero), counted))

    def _pmf(self, k: Floats, rate: Floats, zero: Floats, excess: Floats) -> Any:
        return np.exp(self._logpmf(k, rate, zero, excess))

    def _cdf(self, k: Floats, rate: Floats, zero: Floats, excess: Floats) -> Any:
        return zero + (1 - zero) * _of_counts("cdf", k, rate, excess)

    def _ppf(self, q: Floats, rate: Floats, zero: Floats, excess: Floats) -> Any:
        among_counts = np.clip((q - zero) / np.maximum(1 - zero, 1e-300), 1e-300, 1 - 1e-16)
        found = np.where(q > zero, _of_counts("ppf", among_counts, rate, excess), 0)
        return found - (
            (found > 0) & (self._cdf(found - 1, rate, zero, excess) >= q)
        )  # rounding may have added 1

    def _stats(self, rate: Floats, zero: Floats, excess: Floats) -> Any:
        mean = (1 - zero) * rate
        return mean, mean * (1 + (excess + zero) * rate), None, None


def _of_counts(method: str, at: Floats, rate: Floats, excess: Floats) -> Any:
    if not np.any(excess):
        return getattr(poisson, method)(at, rate)
    return getattr(nbinom, method)(at, 1 / excess, 1 / (1 + excess * rate))


zero_inflated = _ZeroInflated(name="zero_inflated", longname="A zero-inflated")
