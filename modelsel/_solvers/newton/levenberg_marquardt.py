"""Newton steps on a dense Hessian, kept short by damping (Levenberg, 1944; Marquardt, 1963)."""

import math

import attrs
import numpy as np
from scipy.linalg import eigh

from modelsel._interfaces.arrays import Floats
from modelsel._linalg.factors import Cholesky, cholesky
from modelsel._objective.cost import Cost
from modelsel._solvers.newton.loop import Descent, Standstill, slide
from modelsel._solvers.newton.scaling import DampingScales, positive

FIRST_DAMPING = 1e-1
_LEAST_DAMPING = 1e-10
_MOST_DAMPING_AT_A_MINIMUM = 1e-8  # of the diagonal: a Hessian that needs more curves downward
_FEWEST_GAUSS_NEWTON_STEPS = 5


@attrs.frozen
class _Trial:
    """A step's end, the factor that gave it, and the gain that the quadratic expansion predicts."""

    end: Cost
    factor: Cholesky
    damping: float
    predicted: float


class LevenbergMarquardt:
    """The state of one minimization. The damping multiplies a curvature for each weight, so units cancel."""

    def __init__(self, damping: float) -> None:
        self.damping = damping
        self._scales = DampingScales()
        self._taken = 0
        self._latest: _Trial | None = None

    def step(self, here: Cost, exact: bool, tolerance: float) -> Descent | Standstill | None:
        self._taken += 1
        hessian = here.hessian(exact)
        if not (np.isfinite(hessian.diagonal()).all() and np.isfinite(here.gradient).all()):
            return None
        trials = _trials(here, hessian, self._scales.at(here, exact), self.damping, tolerance)
        if trials and trials[-1].damping and trials[-1].predicted <= tolerance:
            # It may have been only the damping. Each weight's own curvature is the fair measure of that.
            trials = _trials(here, hessian, positive(np.abs(hessian.diagonal())), 0.0, tolerance)
        if not trials:
            return None
        boldest, self._latest = trials[0], (trial := trials[-1])
        if trial.predicted <= tolerance:
            promise = boldest.predicted if boldest.damping <= _MOST_DAMPING_AT_A_MINIMUM else math.inf
            return Standstill(boldest.end, promise, is_singular=boldest.damping > 0)
        agreement = (here.value - trial.end.value) / trial.predicted
        damping = trial.damping * max(0.1, 1 - (2 * min(agreement, 1) - 1) ** 3)  # Nielsen's (1999) rule
        self.damping = damping if damping >= _LEAST_DAMPING else 0.0
        return Descent(trial.end, self._taken >= _FEWEST_GAUSS_NEWTON_STEPS)

    def standstill(self, here: Cost, tolerance: float) -> Standstill | None:
        """Test for a standstill with the last factor, which near a minimum is as good as a new one."""
        if self._latest is None or self._latest.damping:
            return None
        move = -self._latest.factor.solve(here.gradient)
        promise = float(-move @ here.gradient)
        return Standstill(here.moved(move), promise, False) if promise <= 1e-3 * tolerance else None

    def leave_saddle(self, here: Cost, tolerance: float) -> Cost | None:
        if self._latest is None or not self._latest.damping:
            return None
        roots = np.sqrt(self._scales.at(here, True))
        scaled = here.hessian(True) / roots / roots[:, None]
        (lowest,), vectors = eigh(scaled, subset_by_index=(0, 0), check_finite=False)
        return slide(here, vectors[:, 0] / roots, lowest, tolerance)


def _trials(here: Cost, hessian: Floats, scales: Floats, damping: float, tolerance: float) -> list[_Trial]:
    """Raise the damping until a step lowers the cost or has nothing to gain. Give the first try and the last."""
    trials: list[_Trial] = []
    while damping < 1e100:
        matrix = hessian.copy()
        np.einsum("ii->i", matrix)[:] += damping * scales
        if (factor := cholesky(matrix)) is not None:
            move = -factor.solve(here.gradient)
            with np.errstate(over="ignore", invalid="ignore"):
                predicted = float(damping * (scales @ move**2) - here.gradient @ move) / 2
            trials[1:] = [_Trial(here.moved(move), factor, damping, predicted)]
            if predicted <= tolerance or trials[-1].end.value < here.value:
                return trials
        damping = max(damping * (3 if damping > 1e-6 else 30), _LEAST_DAMPING)
    return []
