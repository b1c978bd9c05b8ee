"""Preconditioned conjugate gradients that notice negative curvature, which SciPy's do not (Steihaug, 1983)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._runtime.deadline import is_out_of_time

Operator = Callable[[Floats], Floats]


class Iterate(NamedTuple):
    """A step x, and by how much it lowers `x'Ax / 2 - right'x`. Its length is in the preconditioner's norm."""

    step: Floats
    gain: float
    length: float
    is_solution: bool
    negative_curvature: Floats | None = None  # a direction of negative curvature, where one ended the solve


def conjugate_gradients(
    product: Operator,
    precondition: Operator,
    right: Floats,
    target: Callable[[float], float],
    radius: float,
    max_products: int,
) -> Iterate:
    """Solve `A x = right`, but stop at `radius`. Without one, stop where A does not curve upward.

    `target` turns the squared size of `right` into the squared size of the residual to stop at.
    """
    step, residual, gain = np.zeros_like(right), right.copy(), 0.0
    direction = precondition(residual)
    size = float(residual @ direction)
    enough = max(target(size), 0.0)
    # The products of the step and the direction in the preconditioner's norm, by their recurrences.
    step_step, step_direction, direction_direction = 0.0, 0.0, size
    for taken in range(max_products):
        if size <= enough or (taken and is_out_of_time()):
            break
        image = product(direction)
        curvature = float(direction @ image)
        alpha = size / curvature if curvature > 1e-14 * direction_direction else math.inf
        room = step_direction**2 + direction_direction * max(radius**2 - step_step, 0)
        to_edge = (math.sqrt(room) - step_direction) / direction_direction
        if alpha >= to_edge:
            if to_edge == math.inf:
                return Iterate(
                    step, gain, math.sqrt(step_step), False, direction / math.sqrt(direction_direction)
                )
            gain += to_edge * size - to_edge**2 * curvature / 2
            return Iterate(step + to_edge * direction, gain, radius, False)
        step += alpha * direction
        residual -= alpha * image
        gain += alpha * size / 2
        step_step += 2 * alpha * step_direction + alpha**2 * direction_direction
        preconditioned = precondition(residual)
        before, size = size, float(residual @ preconditioned)
        beta = size / before
        step_direction = beta * (step_direction + alpha * direction_direction)
        direction_direction = size + beta**2 * direction_direction
        direction = preconditioned + beta * direction
    return Iterate(step, gain, math.sqrt(step_step), size <= enough)
