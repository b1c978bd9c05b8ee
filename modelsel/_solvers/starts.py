"""Where training and searches start when the caller gives no start."""

from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Bools, Floats, read_only
from modelsel._models.linear import Linear
from modelsel._objective.cost import Cost
from modelsel._objective.point import Point
from modelsel._objective.point_on import point_on
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._solvers.newton.levenberg_marquardt import LevenbergMarquardt
from modelsel._solvers.newton.loop import minimize

# The share of the error that a net is first assumed to leave. A net that starts with strong decays stays linear.
_AGAINST_COLLAPSE = (
    16.0  # on kappa: under a weaker one, a mean can pass through all rows as their scale goes to 0
)
_NET_NOISE = 0.1
_PROBED_ROWS = 20


class Starts:
    """Initial weights and kappa, in the units of the task's data."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def constant(self) -> Point:
        """The best model that reads no input."""
        task, model = self._task, Linear()
        data = task.data.without_inputs(task.loss)
        empty = attrs.evolve(
            task,
            data=data,
            model=model,
            regularizer=WeightDecay(),
            layout=model.layout(0, task.n_outputs),
        )
        sample = Sample(empty, data.rows)
        if empty.has_constant_hessian:
            return Point(sample, task.mean_target)
        free = np.ones(task.n_outputs, dtype=bool)
        costs = [Cost(point_on(sample, each), np.zeros(1), free) for each in self._guesses(sample)]
        start = min(costs, key=lambda cost: cost.value)
        return minimize(start, LevenbergMarquardt(0.0), exact=True, max_steps=200, negligible=0.0)[0].point

    @cached_property
    def weights(self) -> Floats:
        task = self._task
        rng = np.random.default_rng([task.seed, 1])
        given = np.array(task.model.initial_weights(task.data.X, task.n_outputs, rng), dtype=np.float64)
        if task.has_trainer:
            return read_only(given)
        weights, last = given.copy(), task.layout.layer == task.layout.layer.max()
        if is_scaled := task.model.is_linear or self._scales_the_outputs(given, last):
            weights[last] *= np.sqrt(task.output_variance)
        if len(task.biases) == task.n_outputs:
            weights[task.biases] = self.constant.weights
            if not is_scaled and self._error(given) < self._error(weights):
                weights = given
        return read_only(weights)

    @cached_property
    def kappa(self) -> Floats:
        """The kappa of a Gaussian prior under which each unit's sum has about the size of its output."""
        task, layout = self._task, self._task.layout
        if (
            task.bands is not None and task.n_outputs > 1
        ):  # a decay in least squares does not depend on y's unit
            return read_only(
                Starts(attrs.evolve(task, **task.of_outputs(np.arange(1)))).kappa.repeat(task.n_outputs)
            )
        last = layout.layer == layout.layer.max()
        precision = self._variances_of_sums(last) / np.where(last, task.output_variance or 1, 1)
        if task.has_design and task.regularizer.per_output and predictors.has_several(task.loss):
            precision *= np.where(
                np.arange(task.n_weights) % task.n_outputs, predictors.FURTHER_PREDICTORS, 1
            )
        dispersion = task.loss.estimate_dispersion(self.constant.error or 1, task.n_outputs)
        noise = dispersion * (_NET_NOISE if layout.has_hidden_units else 1)
        count = task.data.total_weight if task.loss.is_likelihood else task.data.n_rows
        kappa = task.regularizer.initial_kappa(noise * precision / count, layout)
        if task.has_kinks:
            # Such a kappa starts where it holds a weight at 0 against one standard error of its gradient.
            noise_of_gradient = np.sqrt(dispersion * self.curvatures / count)
            holding = capabilities.zeroing_kappa(task.regularizer, noise_of_gradient, layout)
            kappa = np.where((holding > 0) & (holding < np.inf), holding, kappa)
        if predictors.has_several(task.loss) and task.has_design and task.n_weights > task.data.n_rows / 2:
            kappa = kappa * np.where(
                task.regularizer.nonlinear_kappa(layout), 1, _AGAINST_COLLAPSE ** (1 - task.has_kinks / 2)
            )
        return read_only(np.array(kappa, dtype=np.float64))

    @cached_property
    def zeros(self) -> Floats:
        """The best weights whose penalized ones are all 0."""
        task = self._task
        weights = np.zeros(task.n_weights)
        if len(task.biases) == task.n_outputs:
            weights[task.biases] = self.constant.weights
        return read_only(weights)

    @cached_property
    def zeroing_kappa(self) -> Floats:
        task = self._task
        if not task.has_kinks:
            return read_only(np.full(len(task.kappa_names), np.inf))
        centre = task.column_moments[0] if task.has_intercept else None
        gradient = point_on(self._all_rows(centre), self.zeros).gradient
        return read_only(np.array(capabilities.zeroing_kappa(task.regularizer, gradient, task.layout)))

    @cached_property
    def curvatures(self) -> Floats:
        """About the diagonal of a linear model's Hessian at `zeros`. It is above 0."""
        task, by_row = self._task, self.constant.curvature
        total = float(by_row.sum() if by_row.ndim == 2 else np.einsum("ijj->", by_row))
        if not total > 0:
            total = (self.constant.error or 1) / (task.output_variance or 1)
        return read_only(total / task.n_outputs * task.input_variances)

    def _guesses(self, sample: Sample) -> list[Floats]:
        task, loss, offset = self._task, self._task.loss, sample.offset
        if loss.predictors:
            guess = predictors.first_guess(loss, sample.targets, sample.shares)[0]
            return [guess if offset is None else guess - sample.shares @ offset]
        # Targets that are coded otherwise than the mean, such as classes of -1 and 1, can lie outside its range.
        guesses = [capabilities.link(loss, task.mean_target[None])[0], np.zeros(task.n_outputs)]
        if offset is not None:
            typical = capabilities.link(loss, sample.shares[None] @ loss.mean(offset))[0]
            guesses += [guesses[0] - typical, guesses[0] - sample.shares @ offset]
        return guesses

    def _all_rows(self, centre: Floats | None) -> Sample:
        return Sample(self._task, self._task.data.rows, centre, is_copied=False)

    def _variances_of_sums(self, last: Bools) -> Floats:
        """For each weight, the variance of the sum that it enters, were all of that sum's inputs like its own."""
        task, layout, groups = self._task, self._task.layout, self._task.data.input_groups
        if task.has_design and task.features is task.data.X and np.any(groups != np.arange(len(groups))):
            # A category counts as one input. Else its levels would take nearly all of the prior.
            variances = np.bincount(groups, task.column_moments[1])
            return len(variances) * task.by_weight(np.where(variances > 0, variances, 1)[groups], 1.0)
        fan_in = np.ones(task.n_weights)
        for layer in np.unique(layout.layer):
            members = layout.layer == layer
            width = task.n_outputs if last[members].all() else len(np.unique(layout.unit[members]))
            fan_in[members] = max(1, (members & ~layout.is_bias).sum() / width)
        return fan_in * task.input_variances

    @np.errstate(all="ignore")
    def _scales_the_outputs(self, weights: Floats, layer: Bools) -> bool:
        """Whether doubling the weights of `layer` doubles the outputs, as a net's last layer does."""
        sample = Sample(self._task, self._task.data.rows[:_PROBED_ROWS])
        once, twice = (Point(sample, each).forward.outputs() for each in (weights, weights * (1 + layer)))
        return bool(np.abs(twice - 2 * once).max() < 1e-6 * np.abs(once).max())

    @np.errstate(all="ignore")
    def _error(self, weights: Floats) -> float:
        return point_on(Sample(self._task, self._task.data.rows), weights).error
