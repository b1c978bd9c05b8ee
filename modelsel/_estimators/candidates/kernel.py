"""The candidate `kernel`.

Each step of tuning the length scales builds the features anew, so it is done on a sample with few inducing points.
At those scales, the model of all rows gets as many points as the data can use, and only its decay is tuned.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.additive import Start, start_of
from modelsel._estimators.candidates.built_in import BuiltIn, outcome_of
from modelsel._estimators.candidates.training import Job, evidence, is_worth_retuning, left_out, problem_on
from modelsel._estimators.features import Feature, Unskewed
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._models.kernel import Kernel
from modelsel._models.linear import Linear
from modelsel._problem.problem import Problem
from modelsel._search.result import Result, details_of


class _Effort(NamedTuple):
    """The most that one tuning of the length scales may take."""

    rows: int
    points: int
    steps: int


_LEAST_SQUARES, _OTHER_LOSSES = _Effort(2000, 250, 20), _Effort(2000, 150, 20)
_IN_A_FOLD = _Effort(2000, 80, 10)
_FINER = _Effort(1800, 480, 12)  # short scales show only among many points

_MANY_COLUMNS = 60  # with more, the distances take most of the time, and the rows are cut by up to half

_SPREAD = 2.0  # of the log length scales, under the prior that pulls them together
_CROWDED = 0.35  # the share of its weights that the data determine, above which a model is short of points
_POINTS_PER_PARAMETER = 4
_FEWEST_POINTS, _MOST_POINTS = 250, 1200
_MOST_NEWTON_WEIGHTS = 360  # for all outputs together, where each fit takes several Hessians
_WORK_PER_SECOND = 2e9  # rows times points squared
_MOST_CELLS = 4e7
_ROWS_TO_UNSKEW_BY = 5000


@attrs.frozen
class Kernels(BuiltIn):
    """A Matern 5/2 kernel with a length scale for each column."""

    def seconds(self, table: Table) -> float:
        n_rows = len(table.counted)
        return (
            0.5 + 1.0 * min(n_rows / _LEAST_SQUARES.rows, 1) + min(n_rows, _MOST_CELLS / _MOST_POINTS) / 4000
        )

    def trials(self, table: Table) -> Iterator[Trial]:
        plain = _Learner(table, None)
        yield plain.trial()
        # A kernel that is short of points spends them better on what the additive model has left.
        if plain.is_crowded and (start := start_of(table)):
            yield _Learner(table, start).trial()


class _Tuned(NamedTuple):
    problem: Problem
    result: Result


class _Learner:
    def __init__(self, table: Table, start: Start | None) -> None:
        self._table, self._start, self.is_crowded = table, start, False
        self._X, self._features, self._names = table.shared(_columns)
        self._is_squared = capabilities.is_squared_error(table.loss)

    def trial(self) -> Trial:
        table, outputs = self._table, np.zeros_like(self._table.targets)
        tuned = self._tuned(table.counted, _LEAST_SQUARES if self._is_squared else _OTHER_LOSSES)
        if (
            self._is_short_of_points(tuned.result)
            and len(table.counted) > 2 * _FINER.rows
            and not self._start
        ):
            tuned = self._tuned(table.counted, _FINER, tuned.result.kappa)
        n_points = self._n_points(tuned)
        rows = table.sample(_MOST_CELLS / n_points)
        problem, result = self._trained(rows, n_points, tuned)
        self.is_crowded = self._is_short_of_points(result)
        if is_worth_retuning(table, tuned.problem):
            for training, held_out in table.folds:
                fold = self._trained(training, n_points, self._tuned(training, _IN_A_FOLD))[1]
                outputs[held_out] = self._outputs(fold, held_out)
        else:
            rest = np.setdiff1d(table.held_out, rows)
            outputs[rest] = self._outputs(result, rest)
            left_out(problem, rows, attrs.evolve(result, kappa=result.kappa[:1]), table.folds, outputs)
        outputs, base = table.bounded(outputs[table.held_out]), self._start.member if self._start else None
        name = "a kernel on the additive model" if base else "a kernel"
        outcome = outcome_of(table, name, self._features, [result], outputs, base=base)
        return outputs, lambda: outcome

    def _is_short_of_points(self, result: Result) -> bool:
        """Under other losses, more points would cost too much."""
        return self._is_squared and result.effective_parameters > _CROWDED * len(result.weights)

    def _offset(self, rows: Ints) -> Floats | None:
        return self._start.outputs[rows] if self._start else None

    def _outputs(self, result: Result, rows: Ints) -> Floats:
        outputs, offset = details_of(result).model.outputs(result.weights, self._X[rows]), self._offset(rows)
        return outputs if offset is None else outputs + offset

    def _tuned(self, among: Ints, effort: _Effort, kappa: Floats | None = None) -> _Tuned:
        table = self._table
        rows = table.sample(effort.rows * np.clip(_MANY_COLUMNS / self._X.shape[1], 0.5, 1), among)
        options: dict[str, Any] = {"input_groups": self._names, "offset": self._offset(rows)}
        if table.n_outputs > 1 and not self._is_squared:
            # As squared errors, the classes share one factorization. That is enough to find the scales.
            options |= {"y": table.targets[rows], "loss": "squared"}
        problem = problem_on(table, rows, self._X[rows], Kernel(effort.points), **options)
        result = Job(
            problem, evidence(table, shrink=_SPREAD, tol=1e-4, max_steps=effort.steps), kappa=kappa
        ).run(0.3)
        return _Tuned(problem, result)

    def _n_points(self, tuned: _Tuned) -> int:
        table, n_rows = self._table, len(self._table.counted)
        per_output = tuned.result.effective_parameters / table.n_outputs
        useful = _POINTS_PER_PARAMETER * per_output * np.sqrt(n_rows / tuned.problem.n_rows)
        most = _MOST_POINTS if self._is_squared else _MOST_NEWTON_WEIGHTS / table.n_outputs
        in_time = np.sqrt(_WORK_PER_SECOND * table.seconds_left / n_rows) * most / _MOST_POINTS
        return max(int(min(max(useful, _FEWEST_POINTS), most, in_time)), 2)

    def _trained(self, rows: Ints, n_points: int, tuned: _Tuned) -> tuple[Problem, Result]:
        """The problem of the features at the tuned scales, and its result as that of a kernel."""
        table, X, (tuning, search) = self._table, self._X[rows], tuned
        scales, rng = search.kappa[1:], np.random.default_rng([table.seed, 11])
        kernel = Kernel(n_points, length_scales=scales).for_rows(X, tuning.input_groups, rng)
        problem = problem_on(table, rows, kernel.design_matrix(X), Linear(), offset=self._offset(rows))
        decay = search.kappa[:1] * tuning.n_rows / len(rows) if tuning.loss is table.loss else None
        result = Job(problem, evidence(table, tol=1e-4), kappa=decay).run(0.5)
        return problem, attrs.evolve(
            result,
            kappa=np.append(result.kappa, scales),
            kappa_names=("decay", *(f"length scale of {name}" for name in dict.fromkeys(self._names))),
            history=tuple(attrs.evolve(step, mask=result.mask) for step in search.history),
            evaluations=search.evaluations + result.evaluations,
            seconds=search.seconds + result.seconds,
            details=attrs.evolve(details_of(result), model=kernel, n_inputs=X.shape[1]),
        )


def _columns(table: Table) -> tuple[Floats, tuple[Feature, ...], list[str]]:
    """The dense rows with their long tails drawn in, what makes their like, and the name of each column's scale."""
    dense = table.dense
    unskewed = Unskewed.learn(dense.X[table.sample(_ROWS_TO_UNSKEW_BY)])
    # A category's effect has a scale of its own, apart from that of its levels.
    sizes = np.diff(dense.effects.matrix.indptr) if dense.effects else np.ones(dense.X.shape[1])
    names = [name + " (effect)" * bool(size > 1) for name, size in zip(dense.group_names, sizes, strict=True)]
    return unskewed(dense.X), (*dense.features, unskewed), names
