"""Where training and searches start when the caller gives no start."""

from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, read_only
from modelsel._parts.linear import Linear
from modelsel._parts.regularizers import WeightDecay
from modelsel._service.columns import column_means
from modelsel._service.cost import Cost
from modelsel._service.newton import minimize
from modelsel._service.sample import Point, Sample
from modelsel._service.task import Task
from modelsel._service.trainer import Limits

# The share of the error that a net is first assumed to leave. A net that starts too stiff stays linear.
_NET_NOISE = 0.1


class Origin:
    """Starting weights and kappa, in the units of the task's data."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def has_redundant_bias(self) -> bool:
        """Whether the loss ignores a shift of all outputs."""
        task = self._task
        if task.n_outputs < 2 or len(task.biases) != task.n_outputs:
            return False
        targets = task.targets[task.rows[:100]]
        hessians = task.loss.hessian(np.zeros_like(targets), targets)
        return hessians.ndim == 3 and bool(np.abs(hessians.sum(axis=2)).max() < 1e-12 * hessians.max())

    @cached_property
    def constant(self) -> Point:
        """The best model that reads no input."""
        task, model = self._task, Linear()
        layout = model.layout(0, task.n_outputs)
        empty = attrs.evolve(
            task, X=np.empty((len(task.targets), 0)), model=model, regularizer=WeightDecay(), layout=layout
        )
        guess = column_means(task.targets, task.row_weights, task.rows) * (not task.loss.is_likelihood)
        point = Sample(empty, task.rows).at(guess)
        if empty.is_least_squares:
            return point
        cost = Cost(point, np.zeros(1), np.ones(task.n_outputs, dtype=bool))
        return minimize(cost, Limits(200), damping=None, negligible=0.0)[0].point

    @cached_property
    def weights(self) -> Floats:
        task = self._task
        rng = np.random.default_rng([task.seed, 1])
        weights = np.array(task.model.initial_weights(task.X, task.n_outputs, rng), dtype=np.float64)
        weights[task.layout.layer == task.layout.layer.max()] *= np.sqrt(task.output_variance)
        if len(task.biases) == task.n_outputs:
            weights[task.biases] = self.constant.weights
        return read_only(weights)

    @cached_property
    def kappa(self) -> Floats:
        """The kappa of a Gaussian prior under which each unit's sum has about the size of its output."""
        task, layout = self._task, self._task.layout
        fan_in = np.ones(len(layout.layer))
        last = layout.layer == layout.layer.max()
        for layer in np.unique(layout.layer):
            members = layout.layer == layer
            width = task.n_outputs if last[members].all() else len(np.unique(layout.unit[members]))
            fan_in[members] = max(1, (members & ~layout.is_bias).sum() / width)
        precision = fan_in * task.input_variances / np.where(last, task.output_variance or 1, 1)
        dispersion = 1.0 if task.loss.is_likelihood else 2 * (self.constant.error or 1) / task.n_outputs
        noise = dispersion * (1 if task.model.is_linear else _NET_NOISE)
        kappa = task.regularizer.initial_kappa(noise * precision / len(task.rows), layout)
        return read_only(np.array(kappa, dtype=np.float64))
