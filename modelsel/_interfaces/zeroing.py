"""Finding the kappa that holds weights at 0, from the proximal step alone."""

from collections.abc import Callable

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats

_LEAST, _MOST = 1e-30, 1e30  # of kappa
_STEP = 1e-60  # so short that only the kinks show
_HALVINGS = 50


def zeroing_by_bisection(
    proximal: Callable[[Floats, Floats, float], Floats], gradient: Floats, n_kappa: int
) -> Floats:
    def held(slopes: Floats, entry: int, strength: float) -> Bools:
        kappa = np.where(np.arange(n_kappa) == entry, strength, _LEAST)
        return np.asarray(proximal(-_STEP * slopes, kappa, _STEP) == 0)

    def least(entry: int) -> float:
        own = held(np.ones_like(gradient), entry, _MOST)
        if not own.any():
            return np.inf
        if not gradient[own].any():
            return 0.0
        low, high = _LEAST, _MOST
        for _ in range(_HALVINGS):
            middle = (low * high) ** 0.5
            low, high = (low, middle) if held(gradient, entry, middle)[own].all() else (middle, high)
        return high

    return np.array([least(entry) for entry in range(n_kappa)])
