"""Random vectors that stand in for a Hessian's diagonal and trace (Hutchinson, 1989)."""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._objective.point import Point


def probes(point: Point, count: int = 4) -> Floats:
    """Draw random vectors, one in each row, whose covariance is the error's Gauss-Newton Hessian."""
    rng = np.random.default_rng([point.task.seed, 5])
    signs = rng.choice([-1.0, 1.0], (count, *point.outputs.shape))
    return np.array([point.forward.vjp(each) for each in point.times_curvature_root(signs)])
