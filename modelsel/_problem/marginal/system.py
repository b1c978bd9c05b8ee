"""The Hessian of a linear model's cost in the form that gives single entries of its inverse, and the cost's mode."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.predictors import has_expected_errors, has_several
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.columns import entry_counts, gathered, pattern_of
from modelsel._linalg.crossed import factor_of
from modelsel._linalg.eliminated import Eliminated
from modelsel._linalg.mixed import FULL, Mixed
from modelsel._linalg.order import Order
from modelsel._linalg.row_forms import RowForms
from modelsel._linalg.stacks import are_convex
from modelsel._objective.cost import Cost
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._problem.marginal.prior import Prior
from modelsel._runtime.deadline import is_out_of_time
from modelsel._solvers.choice import Solvers
from modelsel._solvers.coordinates import Coordinates
from modelsel._solvers.elimination.partition import Partition
from modelsel._solvers.elimination.sample import PartitionedSample
from modelsel._solvers.solver import Solver

FLOOR = 1e-12  # of the diagonal, so that a weight which runs off without end leaves the matrix its rank

_SMALL_GAIN = 1e-7  # in log likelihood
_SURE_GAIN, _SURE_STEP = 0.1, 0.1  # so short a step cannot go wrong, and needs no look at the cost
_SLOW = 0.02  # if an earlier factor leaves more than this share of the last gain, a new one pays
_HALVINGS = 30
_NEAR = 0.5  # a gain from which on Newton's steps take over from Fisher's


class Mode(NamedTuple):
    """The least cost over some weights, with the error's Hessian there and a factor of the cost's."""

    cost: Cost
    gram: Arrowhead
    factor: Eliminated
    converged: bool


def is_partitioned(task: Task) -> bool:
    has_few_outputs = task.n_outputs == 1 or has_several(task.loss)
    return task.is_sparse and has_few_outputs and not (task.data.is_sample or task.is_coupled)


class System:
    """All rows of a task, with its columns centred except for the `uncentred` ones, which are never held fixed."""

    def __init__(self, whole: Sample, uncentred: Bools) -> None:
        self.task = task = whole.task
        self.sample: Sample = whole
        self.order, self._partition, centre = Order([], task.n_weights), None, None
        if task.is_sparse and not task.data.is_sample:
            self._partition = Partition(task, uncentred)
            self.sample = PartitionedSample(self._partition, whole.rows, centre := self._partition.centre)
            self.order = (
                task.elimination_order.for_outputs(task.n_outputs) if is_partitioned(task) else self.order
            )
        elif task.has_intercept:
            centre = task.column_moments[0] * (self._is_full & ~uncentred)
            self.sample = whole.less(centre)
        self.coordinates = Coordinates(task.biases, centre, task.has_redundant_bias)

    def gram(self, point: Point, curvature: Floats | None = None) -> Arrowhead:
        """Give the error's Hessian, or what it would be with another curvature in each row."""
        if isinstance(self.sample, PartitionedSample) and is_partitioned(self.task):
            is_constant = curvature is None and self.task.has_constant_hessian
            own = (
                2 * self.sample.shares if is_constant else point.curvature if curvature is None else curvature
            )
            return (
                self.sample.gram(own.ravel())
                if self.task.n_outputs == 1
                else Arrowhead.of(self.sample.grams(own), self.order)
            )
        matrix = point.hessian(False) if curvature is None else point.forward.hessian(curvature, None)
        return Arrowhead.of_dense(matrix, self.order)

    def expected_gram(self, point: Point) -> Arrowhead | None:
        """Give Fisher's information, as a GLM's standard errors use it, unless the loss has only its Hessian."""
        if not has_expected_errors(self.task.loss):
            return None
        if self.task.is_sparse and not self.task.data.is_sample:
            return self.gram(point, point.expected_curvature())
        return Arrowhead.of_dense(point.expected_hessian(), self.order)

    def factor(self, gram: Arrowhead, prior: Prior, kept: Bools) -> Eliminated:
        added = prior.diagonal.copy()
        if not self.task.has_constant_hessian:
            added[self.order.shaft] += FLOOR * gram.diagonal
            added[self.order.border] += FLOOR * gram.corner.diagonal()
        return factor_of(gram.plus(*prior.links), added, kept)

    def mode(self, cost: Cost, prior: Prior, factor: Eliminated | None) -> Mode:
        """Minimize by Newton's method. Steps use an earlier `factor` for as long as it serves."""
        if self.task.has_constant_hessian:
            factor = self.factor(gram := self.gram(cost.point), prior, cost.free)
            return Mode(cost.moved(-factor.solve(cost.padded(cost.gradient))[cost.free]), gram, factor, True)
        data, last, is_fresh, converged = self.task.data, math.inf, False, False
        is_near = False
        for _ in range(self.task.max_steps):
            if factor is None:
                # With several predictors, only the sum over the rows is convex, and only near the mode.
                is_convex = is_near if has_several(self.task.loss) else are_convex(cost.point.curvature)
                gram = self.gram(cost.point, None if is_convex else cost.point.convex_curvature())
                factor, is_fresh = self.factor(gram, prior, cost.free), True
            step = -factor.solve(cost.padded(cost.gradient))[cost.free]
            unit = 1 / data.total_weight if self.task.loss.is_likelihood else 2 * cost.value / data.n_rows
            gain = float(-step @ cost.gradient / 2 / (unit + 1e-20))
            converged, was_near, is_near = abs(gain) <= _SMALL_GAIN, is_near, 0 <= gain < _NEAR
            if is_fresh and (converged or is_out_of_time()):
                break
            lower = self._lower(cost, step, gain, _HALVINGS if is_fresh else 1) if gain >= 0 else None
            if lower is None and is_fresh and was_near and has_several(self.task.loss):
                factor, is_near = None, False
                continue
            if lower is None and is_fresh:  # rounding hides the rest
                converged = gain * unit < 1e-10 * cost.value
                break
            if lower is None or converged or gain > _SLOW * last or data.is_sample or is_out_of_time():
                factor = None
            cost, last, is_fresh = lower or cost, gain if factor else math.inf, False
        if factor is None or not (is_fresh and is_convex):
            factor = self.factor(gram := self.gram(cost.point), prior, cost.free)
        return Mode((converged and self._lower(cost, step, gain, 1)) or cost, gram, factor, converged)

    @cached_property
    def forms(self) -> RowForms:
        """For the leverages of all rows."""
        return self.forms_of(self.sample.rows)

    def forms_of(self, rows: Ints) -> RowForms:
        task, centre = self.task, self.coordinates.centre
        dense_at, sparse_at = np.flatnonzero(self._is_full), np.flatnonzero(~self._is_full)
        if task.is_sparse:
            features = task.features if len(rows) == task.features.shape[0] else task.features[rows]
            dense, sparse = features[:, dense_at].toarray(), features[:, sparse_at]
            dense -= 0 if centre is None else centre[dense_at]
        else:
            dense, sparse = gathered(task.features, rows, centre), csr_array((len(rows), 0))
        if task.has_intercept:
            dense, dense_at = (
                np.column_stack([dense, np.ones(len(rows))]),
                np.append(dense_at, len(self._is_full)),
            )
        return RowForms(Mixed(dense, sparse, dense_at, sparse_at))

    def coupled_pairs(self) -> Ints:
        """Give a column for each pair of eliminated weights that share a row, even if their entry cancels."""
        if len(self.order.blocks) < 2 * (count := self.task.n_outputs) or self.order.stages:
            return np.zeros((2, 0), np.intp)
        pattern = pattern_of(self.task.features[:, self.order.shaft // count])
        return self.order.shaft.take(np.array((pattern.T @ pattern).nonzero()))

    @cached_property
    def _is_full(self) -> Bools:
        features = self.task.features
        if not self.task.is_sparse:
            return np.ones(features.shape[1], dtype=bool)
        if self._partition is None:
            return np.asarray(entry_counts(features) >= FULL * features.shape[0])
        return np.isin(np.arange(features.shape[1]), self._partition.full_columns)

    @staticmethod
    def _lower(cost: Cost, step: Floats, gain: float, tries: int) -> Cost | None:
        if cost.task.loss.is_likelihood and gain < _SURE_GAIN and np.abs(step).max(initial=0) < _SURE_STEP:
            return cost.moved(step)
        trials = (cost.moved(step / 2**halvings) for halvings in range(tries))
        return next((trial for trial in trials if trial.value <= cost.value * (1 + 1e-14)), None)


class Systems:
    """A task's solvers, the one for all its rows, and each system that has been asked for."""

    def __init__(self, solvers: Solvers, whole: Solver) -> None:
        self.solvers, self.whole, self.task, self.starts = solvers, whole, whole.task, solvers.starts
        self._made: dict[bytes, System] = {}

    def keeping(self, uncentred: Bools) -> System:
        if (key := uncentred.tobytes()) not in self._made:
            self._made[key] = System(self.whole.sample, uncentred)
        return self._made[key]
