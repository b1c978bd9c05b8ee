"""Conjugate gradient and steepest descent (Goutte and Larsen, 1998)."""

import math

import attrs

import modelsel as ms
from modelsel_tuning._line_search import line_search
from modelsel_tuning._objective import Trial
from modelsel_tuning._spaces import Floats
from modelsel_tuning._tuner import Course, Tuner


@attrs.frozen(kw_only=True)
class SteepestDescent(Tuner):
    """Search along the gradient, line by line (1998)."""

    def descend(self, course: Course) -> ms.Status:
        direction, memory = self._downhill(course.here), 0.0
        guess = course.reach(direction, math.e)
        while True:
            before = course.here
            low, high = line_search(course, direction, guess)
            if low.trial is None or not low.length:
                if not memory:
                    return course.dead_end(high.trial if high else None)
                direction, memory = self._downhill(before), 0.0
                continue
            if status := course.advance(low.trial):
                return status
            gain = low.length * before.slope(direction)
            memory = self._memory(before, course.here)
            direction = memory * direction + self._downhill(course.here)
            if course.here.slope(direction) >= 0:
                direction, memory = self._downhill(course.here), 0.0
            # Expect the next line to promise as much as the last one did.
            guess = gain / min(course.here.slope(direction), -1e-300)

    def _downhill(self, trial: Trial) -> Floats:
        return -trial.gradient

    def _memory(self, before: Trial, now: Trial) -> float:
        """The share of the last direction in the next."""
        return 0.0


@attrs.frozen(kw_only=True)
class ConjugateGradient(SteepestDescent):
    """Search along Polak-Ribiere's conjugate directions (1998).

    Attributes:
        precondition: In log space, whether to divide the gradient by an estimate of the curvature.
            Without it, a kappa that is very small or very large hardly moves.
    """

    precondition: bool = True

    def _downhill(self, trial: Trial) -> Floats:
        return -trial.gradient / (trial.curvature if self.precondition and self.space == "log" else 1)

    def _memory(self, before: Trial, now: Trial) -> float:
        change = self._downhill(now) @ (now.gradient - before.gradient)
        return max(0.0, float(change) / min(before.slope(self._downhill(before)), -1e-300))
