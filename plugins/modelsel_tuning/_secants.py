"""What the steps so far say about the curvature in log kappa, where the evaluation has no second derivatives."""

from collections import deque

import numpy as np

from modelsel_tuning._objective import Trial
from modelsel_tuning._quadratics import FromSecants
from modelsel_tuning._spaces import Floats

_KEPT = 10
# `Trial.curvature` is a bound, which a weight that the data determine stays far below.
_FIRST_SHARE, _LEAST_SHARE = 0.2, 0.03
_LARGEST_CORRECTION = 0.7
_LEAST_GAIN = 1e-10  # a smaller one has too few digits for a cubic


class Secants:
    """The latest moves, each with the change of the gradient along it."""

    def __init__(self) -> None:
        self._pairs = deque[tuple[Floats, Floats]](maxlen=_KEPT)

    @property
    def curve_upward(self) -> bool:
        return bool(self._pairs) and float(np.dot(*self._pairs[-1])) > 0

    def add(self, before: Trial, after: Trial) -> None:
        move, change = after.position - before.position, after.gradient - before.gradient
        gain, bend = before.value - after.value, float(move @ change)
        if gain > _LEAST_GAIN and bend > 0:
            # In log kappa the curvature changes quickly. A cubic through both ends gives it at the new one.
            correction = (6 * gain + 3 * float(move @ (before.gradient + after.gradient))) / bend
            change *= 1 + np.clip(correction, -_LARGEST_CORRECTION, _LARGEST_CORRECTION)
        self._pairs.append((move, change))

    def expansion(self, here: Trial) -> FromSecants:
        """Estimate the curvature. The prior's is known, and the rest starts from its bound, fit to the last move."""
        prior, share = here.prior_precision, _FIRST_SHARE
        bound = np.maximum(here.curvature - prior, 1e-200)
        if self._pairs:
            move, change = self._pairs[-1]
            share = float(np.clip(move @ (change - prior * move) / (bound @ move**2), _LEAST_SHARE, 1))
        return FromSecants(here.gradient, share * bound + prior, self._pairs)
