"""Damped Newton steps: Levenberg-Marquardt far from a minimum, and exact ones near it."""

import attrs
import numpy as np
from scipy.linalg import eigh

from modelsel._interfaces.arrays import Floats
from modelsel._service.cost import Cost
from modelsel._service.factors import Cholesky, cholesky
from modelsel._service.trainer import Limits

TOLERANCE = 1e-13  # of the cost: a smaller gain drowns in the rounding of the cost itself
SLOW_GAIN = 1e-2  # of the cost: Gauss-Newton has done its part, and the exact Hessian takes over
_FEWEST_GAUSS_NEWTON_STEPS = 4
FIRST_DAMPING = 1e-1
_LEAST_DAMPING = 1e-10


@attrs.frozen
class _Step:
    """A step's end, the factor that gave it, and the share of the predicted gain that came true."""

    end: Cost
    factor: Cholesky
    damping: float
    agreement: float | None  # None where there was too little to gain to tell


def minimize(
    here: Cost, limits: Limits, damping: float | None, negligible: float
) -> tuple[Cost, bool, float | None]:
    """Go downhill. Give the end, whether it is a minimum, and the damping to go on with if it is not.

    With a `damping` the first steps are Gauss-Newton ones. A cost of `negligible` counts as 0.
    """
    exact, damping = damping is None, damping or 0.0
    metric = np.zeros(len(here.gradient))
    for taken in range(limits.max_steps):
        if limits.expired:
            break
        tolerance = TOLERANCE * here.value + negligible
        hessian = here.hessian(exact)
        metric = np.maximum(metric, _metric(here, exact))
        scales = np.where(metric > 0, metric, 1.0)
        step = _damped_step(here, hessian, scales, damping, tolerance)
        if step is not None and step.agreement is None and damping:
            step = _damped_step(here, hessian, scales, 0.0, tolerance)  # was it only the damping?
        if step is None:
            break
        if step.agreement is None:
            if exact:
                lower = _leave_saddle(here, hessian, scales, tolerance) if step.damping else None
                if lower is None:
                    return (step.end if step.end.value <= here.value + 100 * tolerance else here), True, None
                here = lower
            exact = True
            continue
        gain, here = here.value - step.end.value, step.end
        if exact and step.damping <= _LEAST_DAMPING:
            # Near a minimum the last factor is as good as a new one, and saves building a Hessian.
            finish = -step.factor.solve(here.gradient)
            if -finish @ here.gradient <= 1e-3 * tolerance:
                return here.moved(finish), True, None
        exact = exact or (gain < SLOW_GAIN * here.value and taken >= _FEWEST_GAUSS_NEWTON_STEPS)
        damping = step.damping * max(0.1, 1 - (2 * min(step.agreement, 1) - 1) ** 3)
        damping = damping if damping >= _LEAST_DAMPING else 0.0
    return here, False, damping


def _damped_step(
    here: Cost, hessian: Floats, scales: Floats, damping: float, tolerance: float
) -> _Step | None:
    """Raise the damping until a step lowers the cost or has nothing to gain. None if no damping will do."""
    while damping < 1e100:
        matrix = hessian.copy()
        np.einsum("ii->i", matrix)[:] += damping * scales
        factor = cholesky(matrix)
        if factor is not None:
            move = -factor.solve(here.gradient)
            predicted = float(damping * (scales @ move**2) - here.gradient @ move) / 2
            end = here.moved(move)
            if predicted <= tolerance:
                return _Step(end, factor, damping, None)
            if end.value < here.value:
                return _Step(end, factor, damping, (here.value - end.value) / predicted)
        damping = max(damping * (3 if damping > 1e-6 else 30), _LEAST_DAMPING)
    return None


def _metric(here: Cost, exact: bool) -> Floats:
    """What the damping multiplies: each layer's mean curvature, in the units of each weight's input.

    A weight's own curvature would let a saturated or idle hidden unit take enormous steps.
    """
    units, layer = here.task.input_variances[here.free], here.task.layout.layer[here.free]
    curvature = np.abs(here.point.hessian(exact).diagonal()[here.free]) / units
    return np.asarray(units * np.bincount(layer, curvature)[layer] / np.bincount(layer)[layer])


def _leave_saddle(here: Cost, hessian: Floats, scales: Floats, tolerance: float) -> Cost | None:
    """A lower point along the most negative curvature. A switched-off hidden unit sits on a saddle."""
    roots = np.sqrt(scales)
    (bend,), vectors = eigh(hessian / roots / roots[:, None], subset_by_index=(0, 0), check_finite=False)
    return slide(here, vectors[:, 0] / roots, bend, tolerance)


def slide(here: Cost, direction: Floats, bend: float, tolerance: float) -> Cost | None:
    """A clearly lower point along a direction of unit length in which the cost's curvature is `bend`."""
    direction = -direction if direction @ here.gradient > 0 else direction
    length = np.sqrt(here.value)
    while -bend * length**2 > 1e3 * tolerance:
        end = here.moved(length * direction)
        if end.value < here.value + bend * length**2 / 4:
            return end
        length /= 2
    return None
