"""The candidate `kernel`.

Each step of tuning the length scales builds the features anew, so it is done on a sample with few inducing points.
At those scales, the model of all rows gets as many points as the data can use, and only its decay is tuned.
"""

from collections.abc import Iterator

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.additive import Start, start_of
from modelsel._estimators.candidates.built_in import BuiltIn, outcome_of
from modelsel._estimators.candidates.smooth import unskewed
from modelsel._estimators.candidates.training import Job, evidence, is_worth_retuning, left_out, problem_on
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._models.kernel import Kernel
from modelsel._models.linear import Linear
from modelsel._problem.problem import Problem
from modelsel._search.result import Result, details_of

_SPREAD = 1.2  # of the log length scales, under the prior that pulls them together
_TUNING_ROWS, _TUNING_POINTS, _TUNING_STEPS = 2000, 250, 20
_FOLD_POINTS, _FOLD_STEPS = 80, 10
_FEWEST_POINTS, _MOST_POINTS = 100, 1200
_POINTS_PER_PARAMETER = 4
_CROWDED = 0.3  # the share of its weights that the data determine
_MOST_WORK = 1.5e10  # rows times weights squared, times the Hessians that a fit takes
_HESSIANS = 8  # under another loss than the squared error
_MOST_CELLS = 4e7
_MOST_COUPLED_WEIGHTS = 360


@attrs.frozen
class Kernels(BuiltIn):
    """A Matern 5/2 kernel with a length scale for each column."""

    def seconds(self, table: Table) -> float:
        n_rows = len(table.counted)
        tuning = 0.1 + 3e-6 * min(n_rows, _TUNING_ROWS) * min(n_rows, _TUNING_POINTS)
        return tuning + 1.5e-10 * min(n_rows * min(n_rows, _MOST_POINTS) ** 2, _MOST_WORK)

    def trials(self, table: Table) -> Iterator[Trial]:
        plain = _Learner(table, None)
        yield plain.trial()
        # A kernel that is short of inducing points spends them better on what the additive model has left.
        if plain.is_crowded and (start := start_of(table)):
            yield _Learner(table, start).trial()


class _Learner:
    def __init__(self, table: Table, start: Start | None) -> None:
        self._table, self._start = table, start
        self._X, self._features = table.shared(unskewed)
        dense = table.dense
        # A category's effect has a scale of its own, apart from that of its levels.
        is_effect = (
            np.diff(dense.effects.matrix.indptr) > 1 if dense.effects else np.zeros(len(dense.owners), bool)
        )
        self._names = [
            f"{name} (effect)" if flag else name
            for name, flag in zip(dense.group_names, is_effect, strict=True)
        ]
        self._is_squared, self.is_crowded = capabilities.is_squared_error(table.loss), False

    def trial(self) -> Trial:
        table = self._table
        tuning = self._tuning_problem(
            table.sample(_TUNING_ROWS), _TUNING_POINTS if self._is_squared and table.n_outputs == 1 else 150
        )
        tuned = self._tuned(tuning, _TUNING_STEPS)
        n_points = self._n_points(tuned, tuning.n_rows)
        rows = table.sample(_MOST_CELLS / n_points)
        problem, result = self._trained(rows, n_points, tuned, tuning)
        self.is_crowded = result.effective_parameters > _CROWDED * len(result.weights) and self._is_squared
        outputs = np.zeros_like(table.targets)
        if is_worth_retuning(table, tuning):
            for training, held_out in table.folds:
                smaller = self._tuning_problem(training, _FOLD_POINTS)
                fold = self._trained(training, n_points, self._tuned(smaller, _FOLD_STEPS), smaller)[1]
                outputs[held_out] = self._outputs(fold, held_out)
        else:
            rest = np.setdiff1d(table.held_out, rows)
            outputs[rest] = self._outputs(result, rest)
            left_out(problem, rows, attrs.evolve(result, kappa=result.kappa[:1]), table.folds, outputs)
        outputs = table.bounded(outputs[table.held_out])
        name, base = "a kernel", None
        if self._start:
            name, base = "a kernel on the additive model", self._start.outcome.members[0]
        outcome = outcome_of(table, name, self._features, [result], outputs, base=base)
        return outputs, lambda: outcome

    def _offset(self, rows: Ints) -> Floats | None:
        return self._start.outputs[rows] if self._start else None

    def _outputs(self, result: Result, rows: Ints) -> Floats:
        outputs, offset = details_of(result).model.outputs(result.weights, self._X[rows]), self._offset(rows)
        return outputs if offset is None else outputs + offset

    def _tuning_problem(self, rows: Ints, n_points: int) -> Problem:
        table, offset = self._table, self._offset(rows)
        options = {"offset": offset}
        if table.n_outputs > 1 and not self._is_squared:
            # As squared errors, the classes share one factorization. That is enough to find the scales.
            residuals = table.targets[rows] - (0.0 if offset is None else table.loss.mean(offset))
            options = {"y": residuals, "loss": "squared"}  # type: ignore[dict-item]
        return problem_on(table, rows, self._X[rows], Kernel(n_points), input_groups=self._names, **options)

    def _tuned(self, problem: Problem, steps: int) -> Result:
        return Job(problem, evidence(self._table, shrink=_SPREAD, tol=1e-4, max_steps=steps)).run(0.3)

    def _n_points(self, tuned: Result, n_tuning_rows: int) -> int:
        table, n_rows = self._table, len(self._table.counted)
        useful = (
            _POINTS_PER_PARAMETER
            * tuned.effective_parameters
            / table.n_outputs
            * (n_rows / n_tuning_rows) ** 0.5
        )
        hessians = 1 if self._is_squared else _HESSIANS * table.n_outputs**2
        work = min(_MOST_WORK, _MOST_WORK / 5 * table.seconds_left)
        affordable = max(
            (work / hessians / n_rows) ** 0.5, _MOST_POINTS / hessians**0.5 / 2 * (work == _MOST_WORK)
        )
        if not self._is_squared and table.n_outputs > 1:
            return max(int(min(useful, affordable, _MOST_COUPLED_WEIGHTS / table.n_outputs)), 10)
        return int(np.clip(min(max(useful, _TUNING_POINTS), affordable), _FEWEST_POINTS, _MOST_POINTS))

    def _trained(self, rows: Ints, n_points: int, tuned: Result, tuning: Problem) -> tuple[Problem, Result]:
        """The problem of the features at the tuned scales, and its result as that of a kernel."""
        table, X, scales = self._table, self._X[rows], tuned.kappa[1:]
        rng = np.random.default_rng([table.seed, 11])
        kernel = Kernel(n_points, length_scales=scales).for_rows(X, tuning.input_groups, rng)
        problem = problem_on(table, rows, kernel.design_matrix(X), Linear(), offset=self._offset(rows))
        kappa = tuned.kappa[:1] * tuning.n_rows / len(rows) if tuning.loss is table.loss else None
        result = Job(problem, evidence(table, tol=1e-4), kappa=kappa).run(0.5)
        history = [attrs.evolve(step, mask=result.mask) for step in tuned.history]
        return problem, attrs.evolve(
            result,
            kappa=np.append(result.kappa, scales),
            kappa_names=("decay", *(f"length scale of {name}" for name in dict.fromkeys(self._names))),
            history=tuple(history),
            evaluations=tuned.evaluations + result.evaluations,
            seconds=tuned.seconds + result.seconds,
            details=attrs.evolve(details_of(result), model=kernel, n_inputs=X.shape[1]),
        )
