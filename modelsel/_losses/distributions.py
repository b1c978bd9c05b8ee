"""Distributions that SciPy lacks, with its interface. As there, arguments broadcast against the rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats

_HALVINGS = 60
_TERMS = np.arange(-30, 31)  # of Tweedie's series, around the largest
_STEP = 0.35  # of the count's standard deviation


class Distribution(ABC):
    """What follows from a distribution function and its inverse."""

    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def var(self) -> Floats: ...

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Floats: ...

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Any: ...

    def std(self) -> Floats:
        return np.sqrt(self.var())

    def sf(self, x: ArrayLike) -> Floats:
        return 1 - self.cdf(x)

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: float) -> tuple[Any, Any]:
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        is_old = isinstance(random_state, np.random.RandomState)
        rng = random_state if is_old else np.random.default_rng(random_state)
        return self.ppf(rng.random(np.shape(self.median()) if size is None else size))

    def quantile_between(self, q: ArrayLike, low: Floats, high: Floats, is_whole: bool = False) -> Floats:
        """Find the least value at which `cdf` reaches q, by halving. It must lie from `low` to `high`."""
        chances = np.asarray(q, dtype=np.float64)
        is_at_low, is_finite = self.cdf(low) >= chances, np.isfinite(high - low)
        below, above = np.where(is_finite, low, 0.0), np.where(is_finite, high, 0.0)
        for _ in range(_HALVINGS):
            middle = np.floor((below + above) / 2) if is_whole else (below + above) / 2
            if is_whole and (above - below <= 1).all():
                break
            has_reached = self.cdf(middle) >= chances
            below, above = np.where(has_reached, below, middle), np.where(has_reached, middle, above)
        found = np.where(is_at_low, low, np.where(is_finite, above, high))
        return np.where((chances >= 0) & (chances <= 1), found, np.nan)


class Compound(Distribution):
    """Tweedie's distribution: the sum of a Poisson number of gamma amounts. `logpdf` at 0 is that of its chance."""

    def __init__(self, loss: Any, power: float, outputs: Floats, dispersion: float) -> None:
        self._loss, self._power, self._outputs, self._dispersion = loss, power, outputs[:, 0], dispersion
        self._means: Floats = loss.mean(outputs)[:, 0]

    def mean(self) -> Floats:
        return self._means.copy()

    def var(self) -> Floats:
        return self._dispersion * self._means**self._power

    def logpdf(self, x: ArrayLike) -> Floats:
        outputs, amounts = np.broadcast_arrays(self._outputs, np.asarray(x, dtype=np.float64))
        where = outputs.reshape(-1, 1), amounts.clip(0).reshape(-1, 1), np.ones(amounts.size)
        logs = self._loss.log_density(*where, self._dispersion).reshape(amounts.shape)
        return np.where(amounts < 0, -np.inf, logs)

    def pdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        from scipy.special import gammainc, gammaln

        power, amounts = self._power, np.asarray(x, dtype=np.float64)
        events, shape = self._means ** (2 - power) / self._dispersion / (2 - power), (2 - power) / (power - 1)
        steps = np.maximum(np.floor(_STEP * np.sqrt(events)), 1)
        counts = np.maximum(np.rint(events), 1 - _TERMS[0] * (steps == 1))[:, None] + np.outer(steps, _TERMS)
        logs = np.where(counts > 0, counts * np.log(events)[:, None] - gammaln(counts.clip(0) + 1), -np.inf)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        in_scales = amounts.clip(0) * events * shape / self._means
        below = (chances * gammainc(shape * counts.clip(1), in_scales[..., None])).sum(axis=-1)
        return np.where(amounts < 0, 0, np.exp(-events) - np.expm1(-events) * below / chances.sum(axis=1))

    def ppf(self, q: ArrayLike) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            most = self._means + np.sqrt(
                self.var() / (1 / np.asarray(q, dtype=np.float64) - 1)
            )  # by Cantelli's inequality
        return self.quantile_between(q, np.zeros_like(most), most)


def normal_scores(distribution: Any, y: Floats, is_whole: bool, seed: int) -> Floats:
    """Give residuals that are standard normal if the distribution holds (Dunn and Smyth, 1996)."""
    from scipy.special import ndtri

    chances = distribution.cdf(y)
    if is_whole:
        chances -= np.random.default_rng([seed, 16]).random(len(y)) * (chances - distribution.cdf(y - 1))
    return np.asarray(ndtri(chances.clip(1e-14, 1 - 1e-14)))
