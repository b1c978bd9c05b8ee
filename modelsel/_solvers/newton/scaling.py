"""The curvature by which the length of a step is measured."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._objective.cost import Cost
from modelsel._objective.task import Task

_COST_OF_A_DOUBLING = 100.0  # times the cost, so that the first steps change a weight by at most about half
_LEAST_SIZE = 0.1  # of a weight's size at the start


def has_known_units(task: Task) -> bool:
    """Whether the weights of a layer are alike, but for the units of the columns that they read."""
    return task.has_design or task.layout.has_hidden_units


def pooled_by_layer(task: Task, curvatures: Floats, free: Bools) -> Floats:
    """Each layer's mean curvature where its weights are alike, and otherwise each weight's own.

    In a net, a weight's own curvature would let a saturated or idle hidden unit take enormous steps.
    """
    if not has_known_units(task):
        return curvatures
    units, layer = task.input_variances[free], task.layout.layer[free]
    return np.asarray(units * np.bincount(layer, curvatures / units)[layer] / np.bincount(layer)[layer])


class DampingScales:
    """What the damping multiplies during one minimization. It has the units of each weight's curvature."""

    def __init__(self) -> None:
        self._largest: Floats | float = 0.0
        self._least_sizes: Floats | None = None

    def at(self, here: Cost, exact: bool) -> Floats:
        diagonal = np.abs(here.point.hessian(exact).diagonal()[here.free])
        if has_known_units(here.task):
            # The largest so far (Moré, 1978), so that a layer does not leap once it has gone flat.
            self._largest = np.maximum(self._largest, pooled_by_layer(here.task, diagonal, here.free))
            return positive(self._largest)
        # A weight that hardly matters yet would leap to where it never matters again. Its size is the only
        # other unit that it has. The start sets a floor on that size, so that the weight can pass through 0.
        sizes = np.abs(here.point.weights[here.free])
        self._least_sizes = _LEAST_SIZE * sizes if self._least_sizes is None else self._least_sizes
        sizes = np.maximum(sizes, self._least_sizes)
        by_size = _COST_OF_A_DOUBLING * here.value / np.where(sizes > 1e-100, sizes, np.inf) ** 2
        return positive(np.maximum(diagonal, by_size))


def positive(scales: Floats) -> Floats:
    return np.where(scales > 0, scales, 1.0)
