"""The curvature by which the length of a step is measured."""

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._objective.task import Task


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
