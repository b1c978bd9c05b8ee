"""The Newton iteration, and the test that it has ended in a minimum.

Gauss-Newton steps lead while they gain much, and steps with the exact Hessian finish. How a step is found
and kept short is up to a `Stepper`.
"""

from contextlib import suppress
from typing import Protocol

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._objective.cost import Cost
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time

TOLERANCE = 1e-13  # of the cost: a smaller gain drowns in the rounding of the cost itself
_SLOW_GAIN = 1e-2  # of the cost: Gauss-Newton has done its part, and the exact Hessian takes over
_SLACK = 1e4  # times the tolerance: rounding inside the model can hide so much gain
_LONG_STEP = 1e-4  # of a weight
_CURVATURE_CHANGE = 0.01


@attrs.frozen
class Descent:
    """A step that lowered the cost. `is_telling` says that a small gain was not due to its being held short."""

    end: Cost
    is_telling: bool


@attrs.frozen
class Standstill:
    """No step gains more than the tolerance.

    Attributes:
        end: Where Newton's step leads.
        promise: What that step would gain if it were not held short. Infinite where it has no end.
        is_singular: Whether the Hessian leaves some direction undetermined.
    """

    end: Cost
    promise: float
    is_singular: bool


class Stepper(Protocol):
    @property
    def damping(self) -> float | None:
        """The damping to go on with if training is cut short, or None to go on with exact steps."""

    def step(self, here: Cost, exact: bool, tolerance: float) -> Descent | Standstill | None:
        """Take a step or report a standstill. Return None if there is no way on."""

    def standstill(self, here: Cost, tolerance: float) -> Standstill | None:
        """Return the standstill at the end of an exact step, if that shows without a new Hessian."""

    def leave_saddle(self, here: Cost, tolerance: float) -> Cost | None:
        """Find a lower point along negative curvature, at a standstill. An idle hidden unit is on a saddle."""


def minimize(
    here: Cost, stepper: Stepper, exact: bool, max_steps: int, negligible: float
) -> tuple[Cost, bool]:
    """Go downhill. Give the end, and whether it is a minimum. A cost of `negligible` counts as 0."""
    with suppress(BudgetSpent):  # the time ran out while a Hessian was being built
        for _ in range(max_steps):
            if is_out_of_time():
                break
            tolerance = TOLERANCE * here.value + negligible
            step = stepper.step(here, exact, tolerance)
            if step is None:
                break
            if isinstance(step, Descent):
                gain, here = here.value - step.end.value, step.end
                if exact and (last := stepper.standstill(here, tolerance)):
                    return last.end, _is_minimum(here, last, negligible)
                exact = exact or (step.is_telling and gain < _SLOW_GAIN * here.value)
            elif not exact:
                exact = True
            elif lower := stepper.leave_saddle(here, tolerance):
                here = lower
            else:
                end = step.end if step.end.value <= here.value + rounding(here, negligible) else here
                return end, _is_minimum(here, step, negligible)
    return here, False


def slide(here: Cost, direction: Floats, curvature: float, tolerance: float) -> Cost | None:
    """A clearly lower point along a direction of unit length, in which the cost has this `curvature`."""
    # The slope here is rounding error, which must not decide between two mirrored minima.
    direction = -direction if direction @ np.sqrt(2 + np.arange(len(direction))) < 0 else direction
    length = np.sqrt(here.value)
    while -curvature * length**2 > 1e3 * tolerance:
        end = here.moved(length * direction)
        if end.value < here.value + curvature * length**2 / 4:
            return end
        length /= 2
    return None


def rounding(here: Cost, negligible: float) -> float:
    """The most that rounding may move the cost. Outputs that are large against their errors lose digits."""
    through_outputs = np.abs(here.point.cotangent * here.point.outputs).sum()
    return float(_SLACK * (TOLERANCE * here.value + negligible) + 1e-14 * through_outputs)


def _is_minimum(here: Cost, last: Standstill, negligible: float) -> bool:
    """Tell a minimum from a kink, a plateau, or a slope that fades as a weight grows without end."""
    if here.value <= _SLACK * negligible:
        return True  # no cost is below 0
    if not last.promise <= rounding(here, negligible):
        return False
    if here.task.model.is_linear:  # twin columns leave the weights open, but not the cost
        return here.point.has_curvature
    loose = here.free & here.task.layout.penalized & (here.penalty.diagonal() <= 0)
    return not loose.any() or not (last.is_singular or _is_fading(here, last.end, loose))


def _is_fading(here: Cost, end: Cost, loose: Bools) -> bool:
    """Whether a step that gains nothing still moves some of the `loose` weights to another curvature."""
    move = end.point.weights - here.point.weights
    move = move * (loose & (np.abs(move) > _LONG_STEP * np.abs(here.point.weights)))
    if not move.any():
        return False
    with np.errstate(all="ignore"):
        before, after = (move @ each.point.hessian_product(move, exact=False) for each in (here, end))
    return not abs(after - before) <= _CURVATURE_CHANGE * abs(before)
