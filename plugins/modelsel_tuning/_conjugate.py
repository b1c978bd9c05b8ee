"""Conjugate gradient and steepest descent (Goutte and Larsen, 1998)."""

import math

import attrs

import modelsel as ms
from modelsel_tuning._line_search import line_search
from modelsel_tuning._objective import Trial
from modelsel_tuning._spaces import Floats
from modelsel_tuning._tuner import Descent, Tuner


@attrs.frozen(kw_only=True)
class SteepestDescent(Tuner):
    """Search along the gradient, line by line (1998)."""

    def descend(self, descent: Descent) -> ms.Status:
        direction, beta = self._steepest(descent.here), 0.0
        guess = descent.max_step(direction, math.e)
        while True:
            before = descent.here
            low, high = line_search(descent, direction, guess)
            if low.trial is None or not low.length:
                if not beta:
                    return descent.final_status(high.trial if high else None)
                direction, beta = self._steepest(before), 0.0
                continue
            if status := descent.advance(low.trial):
                return status
            gain = low.length * before.slope(direction)
            beta = self._beta(before, descent.here)
            direction = beta * direction + self._steepest(descent.here)
            if descent.here.slope(direction) >= 0:
                direction, beta = self._steepest(descent.here), 0.0
            # Expect the next line to promise as much as the last one did.
            guess = gain / min(descent.here.slope(direction), -1e-300)

    def _steepest(self, trial: Trial) -> Floats:
        return -trial.gradient

    def _beta(self, before: Trial, now: Trial) -> float:
        """The multiple of the last direction that goes into the next."""
        return 0.0


@attrs.frozen(kw_only=True)
class ConjugateGradient(SteepestDescent):
    """Search along Polak-Ribiere's conjugate directions (1998).

    Attributes:
        precondition: In log space, whether to divide the gradient by an estimate of the curvature.
            Without it, a kappa that is very small or very large hardly moves.
    """

    precondition: bool = True

    def _steepest(self, trial: Trial) -> Floats:
        return -trial.gradient / (trial.curvature if self.precondition and self.space == "log" else 1)

    def _beta(self, before: Trial, now: Trial) -> float:
        change = self._steepest(now) @ (now.gradient - before.gradient)
        return max(0.0, float(change) / min(before.slope(self._steepest(before)), -1e-300))
