"""The candidate `kernel`.

Each step of tuning the length scales builds the features anew, so it is done on a sample, with a few rows as points.
At those scales, the model of all rows gets as many points as the data can use, and only its decay is tuned.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._data.splits import Split
from modelsel._design.saved import Feature
from modelsel._design.terms.pilot import responses
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._learners.candidate import Trial
from modelsel._learners.effects import dense
from modelsel._learners.jobs import MEMORY, Job, evidence, is_worth_retuning
from modelsel._learners.learner import Flexible, bounds, finished
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import fill_left_out
from modelsel._learners.rows import (
    TrainingRows,
    counted,
    held_out,
    no_outputs,
    problem_of,
    sample_of,
    with_offset,
)
from modelsel._learners.single import most_points
from modelsel._models.inducing_points import rows_far_apart
from modelsel._models.kernel import Kernel
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._prediction.features import Unskewed
from modelsel._prediction.predictor import bounded
from modelsel._problem.problem import Problem
from modelsel._runtime.threads import map_on_threads
from modelsel._search.result import Result, details_of


class _Effort(NamedTuple):
    """The most that one tuning of the length scales may take."""

    rows: int
    points: int
    steps: int


_LEAST_SQUARES, _OTHER_LOSSES = _Effort(2000, 250, 20), _Effort(2000, 150, 20)
_TO_COMPARE = _Effort(1000, 80, 8)
_IN_A_FOLD = _Effort(2000, 80, 10)

_MANY_COLUMNS = 60  # with more, the distances take most of the time, and the rows are cut by up to half

_SPREAD = 2.0  # of the log length scales, under the prior that pulls them together
_FREEDOM_OF_A_SCALE = 0.5  # that prior takes the rest
_POINTS_PER_PARAMETER = 4
_FEWEST_POINTS, _MOST_POINTS = 250, 1200
_MOST_NEWTON_WEIGHTS = 360  # for all outputs together, where each fit takes several Hessians
_WORK_PER_SECOND = 2e9  # rows times points squared
_MOST_CELLS = 4e7
_ROWS_TO_UNSKEW_BY = 5000


@attrs.frozen
class KernelLearner(Flexible):
    """A Matern 5/2 kernel with a length scale for each column."""

    def seconds(self, rows: TrainingRows) -> float:
        n_rows = len(counted(rows))
        return 0.5 + min(n_rows / _LEAST_SQUARES.rows, 1) + min(n_rows, _MOST_CELLS / _MOST_POINTS) / 4000

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        inputs = rows.shared(dense)
        best = _Variant(rows, inputs.X, inputs.features)
        unskewed = Unskewed.learn(inputs.X[sample_of(rows, _ROWS_TO_UNSKEW_BY)])
        # Drawing in a long tail helps only if the target follows the column's ranks more than its size.
        if unskewed.columns.size:
            both = [best, _Variant(rows, unskewed(inputs.X), (*inputs.features, unskewed))]
            best = both[np.argmin(map_on_threads(_Variant.score, both))]
        yield best.trial()


class _Tuned(NamedTuple):
    problem: Problem
    result: Result
    at: Ints


class _Variant:
    def __init__(self, rows: TrainingRows, X: Floats, features: tuple[Feature, ...]) -> None:
        self._rows, self._X, self._features, self._names = rows, X, features, rows.shared(_scale_names)
        self._is_squared, self._n_outputs = capabilities.is_squared_error(rows.loss), rows.n_outputs

    def score(self) -> float:
        """Give the negative log evidence after a quick tuning."""
        steps = self._tuned(counted(self._rows), _TO_COMPARE).result.history
        return min((step.score for step in steps), default=np.inf)

    def trial(self) -> Trial:
        rows, every, outputs = self._rows, counted(self._rows), no_outputs(self._rows)
        tuned = self._tuned(every, _LEAST_SQUARES if self._is_squared else _OTHER_LOSSES)
        n_points = self._n_points(tuned)
        at = sample_of(rows, _MOST_CELLS / n_points)
        problem, result = self._trained(at, n_points, tuned)
        if is_worth_retuning(rows, tuned.problem):

            def retuned(fold: Split) -> None:
                trained = self._trained(fold[0], n_points, self._tuned(fold[0], _IN_A_FOLD))[1]
                outputs[fold[1]] = self._outputs(trained, fold[1])

            map_on_threads(retuned, rows.folds)
        else:
            rest = np.setdiff1d(held_out(rows), at)
            outputs[rest] = self._outputs(result, rest)
            fill_left_out(
                rows,
                outputs,
                problem,
                at,
                attrs.evolve(result, kappa=result.kappa[: problem.n_kappa]),
                rows.folds,
            )
            outputs[tuned.at] = _unflattered(rows, outputs[tuned.at], tuned)
        outputs = bounded(outputs[held_out(rows)], *rows.shared(bounds))
        return outputs, lambda: finished(
            rows, Learnt.of(result), outputs, name="a kernel", features=self._features
        )

    def _outputs(self, result: Result, at: Ints) -> Floats:
        return details_of(result).model.outputs(result.weights, self._X[at])

    def _tuned(self, among: Ints, effort: _Effort) -> _Tuned:
        rows, options = self._rows, dict[str, Any](input_groups=self._names, max_memory=MEMORY)
        at = sample_of(rows, effort.rows * np.clip(_MANY_COLUMNS / self._X.shape[1], 0.5, 1), among)
        if (self._n_outputs > 1 and not self._is_squared) or predictors.is_coupled(rows.loss):
            # As squared errors, the outputs share one factorization. That is enough to find the scales.
            y = responses(rows.loss, rows.targets[at], rows.weights[at])
            options |= {"y": y[:, 0] if rows.loss.predictors else y, "loss": "squared", "offset": None}
        points = rows_far_apart(self._X[at], effort.points, np.random.default_rng([rows.seed, 10]))
        problem = problem_of(rows, self._X[at], Kernel(points=points), at, **options)
        tuning = evidence(rows, shrink=_SPREAD, tol=1e-4, max_steps=effort.steps)
        return _Tuned(problem, Job(problem, tuning).run(0.3), at)

    def _n_points(self, tuned: _Tuned) -> int:
        n_rows, per_output = (
            len(counted(self._rows)),
            tuned.result.effective_parameters / tuned.problem.n_outputs,
        )
        useful = _POINTS_PER_PARAMETER * per_output * np.sqrt(n_rows / tuned.problem.n_rows)
        most = _MOST_POINTS if self._is_squared else _MOST_NEWTON_WEIGHTS / self._n_outputs
        in_time = np.sqrt(_WORK_PER_SECOND * self._rows.seconds_left / n_rows) * most / _MOST_POINTS
        return max(int(min(max(useful, _FEWEST_POINTS), most, in_time, most_points(self._rows))), 2)

    def _trained(self, at: Ints, n_points: int, tuned: _Tuned) -> tuple[Problem, Result]:
        """Return the problem of the features at the tuned scales, and its result as that of a kernel."""
        rows, X, (tuning, search, _) = self._rows, self._X[at], tuned
        scales, rng = search.kappa[1:], np.random.default_rng([rows.seed, 11])
        kernel = Kernel(n_points, length_scales=scales).for_rows(X, tuning.input_groups, rng)
        decays = WeightDecay(per_output=predictors.has_several(rows.loss))
        problem = problem_of(
            rows, kernel.design_matrix(X), Linear(), at, regularizer=decays, max_memory=MEMORY
        )
        decay = search.kappa[:1] * tuning.n_rows / len(at) if tuning.loss is rows.loss else None
        result = Job(problem, evidence(rows, tol=1e-4), kappa=decay).run(0.5)
        return problem, attrs.evolve(
            result,
            kappa=np.append(result.kappa, scales),
            kappa_names=(
                *(problem.kappa_names if decays.per_output else ["decay"]),
                *(f"length scale of {name}" for name in dict.fromkeys(self._names)),
            ),
            history=tuple(attrs.evolve(step, mask=result.mask) for step in search.history),
            evaluations=search.evaluations + result.evaluations,
            seconds=search.seconds + result.seconds,
            details=attrs.evolve(details_of(result), model=kernel, n_inputs=X.shape[1]),
        )


def _unflattered(rows: TrainingRows, outputs: Floats, tuned: _Tuned) -> Floats:
    """Take back what the rows pulled their own outputs by through the length scales, which were tuned on them.

    Without this, a kernel on many columns wins the shares of better candidates.
    """
    complete, targets = with_offset(rows, outputs, tuned.at), rows.targets[tuned.at]
    n_tuned = tuned.problem.n_outputs  # of several predictors, the scales saw only the first
    leverage = _FREEDOM_OF_A_SCALE * tuned.problem.n_hyperparameters / (len(outputs) * n_tuned)
    gradients, curvatures = predictors.row_derivatives(rows.loss, targets, rows.weights[tuned.at])(complete)
    pulls = gradients * (np.arange(rows.n_outputs) < n_tuned) / max(curvatures[:, :n_tuned].mean(), 1e-100)
    return np.asarray(outputs + leverage * pulls)


def _scale_names(rows: TrainingRows) -> list[str]:
    """Name each column's length scale. A category's effect has one of its own, apart from that of its levels."""
    inputs = rows.shared(dense)
    sizes = inputs.effects.sizes if inputs.effects else np.ones(inputs.X.shape[1])
    return [name + " (effect)" * bool(size > 1) for name, size in zip(inputs.group_names, sizes, strict=True)]
