"""Preconditioned conjugate gradients that notice negative curvature, which SciPy's do not (Steihaug, 1983)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._service.trainer import Limits

Operator = Callable[[Floats], Floats]


class Descent(NamedTuple):
    """A step x, and by how much it lowers `x'Jx / 2 - right'x`. Its length is in the preconditioner's norm."""

    step: Floats
    gain: float
    length: float
    is_solution: bool
    downward: Floats | None = None  # a direction of negative curvature, where one ended the solve


def descend(
    product: Operator,
    precondition: Operator,
    right: Floats,
    target: Callable[[float], float],
    radius: float,
    limits: Limits,
) -> Descent:
    """Solve `J x = right`, but stop at `radius`. Without one, stop where J does not curve upward.

    `target` turns the squared size of `right` into the squared size of the residual to stop at.
    """
    step, residual, gain = np.zeros_like(right), right.copy(), 0.0
    direction = precondition(residual)
    size = float(residual @ direction)
    enough = max(target(size), 0.0)
    # The products of the step and the direction in the preconditioner's norm, by their recurrences.
    step_step, step_direction, direction_direction = 0.0, 0.0, size
    for taken in range(limits.max_steps):
        if size <= enough or (taken and limits.expired):
            break
        bent = product(direction)
        curvature = float(direction @ bent)
        stride = size / curvature if curvature > 1e-14 * direction_direction else math.inf
        room = step_direction**2 + direction_direction * max(radius**2 - step_step, 0)
        to_edge = (math.sqrt(room) - step_direction) / direction_direction
        if stride >= to_edge:
            if to_edge == math.inf:
                return Descent(
                    step, gain, math.sqrt(step_step), False, direction / math.sqrt(direction_direction)
                )
            gain += to_edge * size - to_edge**2 * curvature / 2
            return Descent(step + to_edge * direction, gain, radius, False)
        step += stride * direction
        residual -= stride * bent
        gain += stride * size / 2
        step_step += 2 * stride * step_direction + stride**2 * direction_direction
        pull = precondition(residual)
        before, size = size, float(residual @ pull)
        memory = size / before
        step_direction = memory * (step_direction + stride * direction_direction)
        direction_direction = size + memory**2 * direction_direction
        direction = pull + memory * direction
    return Descent(step, gain, math.sqrt(step_step), size <= enough)
