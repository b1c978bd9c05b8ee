"""Kaplan and Meier's survival curve, which reads no input."""

from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats


class KaplanMeier(NamedTuple):
    """The share that survives each of the `times` at which there are events."""

    times: Floats
    shares: Floats

    @classmethod
    def of(cls, targets: Floats, weights: Floats, of_censoring: bool = False) -> "KaplanMeier":
        """Strata are ignored. A row that is censored at an event's time is taken to leave just after it."""
        times, events, starts = targets.T[:3]
        moments, at = np.unique(times, return_inverse=True)
        deaths, leaving = np.bincount(at, weights * events), np.bincount(at, weights)
        entering = np.bincount(moments.searchsorted(starts, "right") * (starts > 0), weights, len(moments))
        at_risk = np.cumsum(entering - leaving) + leaving
        counted, at_risk = (leaving - deaths, at_risk - deaths) if of_censoring else (deaths, at_risk)
        has_any = counted > 1e-12 * leaving
        return cls(
            moments[has_any], np.cumprod((1 - counted[has_any] / at_risk[has_any].clip(1e-300)).clip(0))
        )

    def at(self, times: Floats) -> Floats:
        return np.append(1.0, self.shares)[self.times.searchsorted(times, "right")]

    def before(self, times: Floats) -> Floats:
        return np.append(1.0, self.shares)[self.times.searchsorted(times)]
