"""The one source of folds, and of predictions for rows that a fit did not see."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from modelsel._data.splits import Split, Splits, Validation
from modelsel._inference.intervals.calibration import OutOfFold, drawn
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError
from modelsel._learners.rows import TrainingRows, counted, problem_of, validation_of, with_offset
from modelsel._linalg.stacks import as_blocks
from modelsel._models.linear import Linear
from modelsel._problem.evaluation import Evaluation, held_out_of
from modelsel._problem.fit import state_of
from modelsel._problem.marginal.laplace import Laplace
from modelsel._problem.problem import Problem, copy_of, task_of
from modelsel._runtime.deadline import BudgetSpent, check_time
from modelsel._search.result import Result

_FOLDS = 5
_MOST_LOO_CELLS = 1e7
_MOST_LOO_WORK = 2e9
_FOLD_STEPS = 3  # from the fit to all rows
_ROUGH_STEPS = 30
_MOST_LEVERAGES = 5000  # so many rows tell an interval's coverage to half a percent
_MOST_LEVERAGE = 0.999  # a row that alone decides a weight cannot be predicted without itself


class Outputs(NamedTuple):
    """Some rows of a problem and their outputs, which include its offset."""

    at: Ints
    outputs: Floats


def validation_for(rows: TrainingRows, shape: tuple[int, int] | None) -> Validation:
    """Give the user's validation, or else leave-one-out where that is cheap for a linear model of this `shape`."""
    if (given := validation_of(rows)) is not None:
        return given
    if (
        shape is not None
        and rows.groups is None
        and not (predictors.has_several(rows.loss) or predictors.is_coupled(rows.loss))
    ):
        coupled = 1 if capabilities.is_squared_error(rows.loss) else rows.n_outputs
        cells = shape[0] * shape[1] * coupled**2
        if cells <= _MOST_LOO_CELLS and cells * coupled * min(shape) <= _MOST_LOO_WORK:
            return "loo"
    return _fold_count(rows)


def goes_forward(rows: TrainingRows) -> bool:
    """Tell whether the user's folds validate in time order."""
    return isinstance(given := validation_of(rows), list) and Splits(None, given).go_forward


def constant_problem(rows: TrainingRows) -> Problem:
    """Make the problem of a model that reads no input. Its folds are those that all learners share."""
    validation = validation_for(rows, None)
    is_loo = isinstance(validation, str) and validation == "loo"
    return problem_of(
        rows, np.zeros((len(rows.y), 0)), Linear(), validation=_fold_count(rows) if is_loo else validation
    )


def all_folds(rows: TrainingRows) -> Sequence[Split]:
    return task_of(rows.shared(constant_problem)).splits.pairs


def enough(folds: Sequence[Split], n_rows: float) -> Sequence[Split]:
    """Take as many of the first folds as validate on so many rows."""
    return folds[: 1 + int(np.searchsorted(np.cumsum([len(rows) for _, rows in folds]), n_rows))]


def last_folds(rows: TrainingRows, n_rows: float) -> Sequence[Split]:
    """Take as many of the last folds as validate on so many rows. In time order, they are the latest."""
    return enough(all_folds(rows)[::-1], n_rows)[::-1]


def covering_folds(rows: TrainingRows) -> list[Split]:
    """Give all folds, and more among the rows that none of them validates, such as the earliest ones."""
    pairs, every = all_folds(rows), counted(rows)
    rest = np.setdiff1d(every, np.concatenate([own for _, own in pairs]))
    units = np.unique(rest if rows.groups is None else rows.groups[rest], return_inverse=True)[1]
    folds = np.random.default_rng([rows.seed, 8]).permutation(units.max(initial=0) + 1)[units] % _FOLDS
    inner = [(rest[folds != fold], rest[folds == fold]) for fold in np.unique(folds)]
    if len(inner) == 1:  # a single row or group can only learn from the validated rows
        inner = [(np.setdiff1d(every, rest), rest)]
    return [*pairs, *inner]


def over_folds(
    problem: Problem,
    folds: Sequence[Split],
    kappa: Floats,
    mask: Bools | None,
    start: object,
    max_steps: int | None = None,
) -> Evaluation:
    return copy_of(problem, splits=Splits(None, folds)).evaluate(kappa, mask, start, max_steps=max_steps)  # type: ignore[arg-type]


def rough_evaluation(problem: Problem, kappa: Floats) -> Evaluation | None:
    """Train as many folds as there is time and memory for, roughly and from cold."""
    for count in (len(pairs := task_of(problem).splits.pairs), 1):
        with suppress(InputError, BudgetSpent):
            check_time()
            return over_folds(problem, pairs[-count:], kappa, None, None, _ROUGH_STEPS)
    return None


def row_gradient(problem: Problem, result: Result) -> Floats | None:
    """Give the share by which the validation error would fall without each row, to first order."""
    evaluation = problem.evaluate(result.kappa, result.mask, result.weights)
    if not (evaluation.error > 0 and all(fit.converged for fit in evaluation.fits)):
        return None
    data = task_of(problem).data
    return evaluation.sample_weight_gradient * data.weights * data.weight_scale / evaluation.error


def outputs_of(evaluation: Evaluation) -> Outputs:
    data, (at, _, outputs) = state_of(evaluation.fits[0]).task.data, held_out_of(evaluation)
    return Outputs(
        at, outputs + data.offset[at] if data.offset is not None and data.is_offset_in_targets else outputs
    )


def means_of(evaluation: Evaluation, scale: float = 1.0) -> OutOfFold:
    """`scale` is what the problem's y was divided by."""
    at, outputs = outputs_of(evaluation)
    return OutOfFold(at, predictors.pooled(state_of(evaluation.fits[0]).task.loss, scale * outputs))


def fill_left_out(
    rows: TrainingRows, into: Floats, problem: Problem, at: Ints, result: Result, folds: Sequence[Split]
) -> None:
    """Write the outputs of fits without each row `into` an array for all rows, at the kappa of `result`.

    `problem` has only the rows `at`. The others were never trained on, so their outputs stay.
    """
    check_time()
    pairs = [(at.searchsorted(a), at.searchsorted(b)) for a, b in Splits(None, folds).within(at).pairs]
    # Kappa weighs against the mean loss, so the same prior is a larger kappa on fewer rows.
    kappa = result.kappa * len(at) / np.mean([len(training) for training, _ in pairs])
    own, outputs = outputs_of(over_folds(problem, pairs, kappa, result.mask, result.weights, _FOLD_STEPS))
    check_time()  # a fold that was cut short still holds the targets of its own rows
    into[at[own]] = with_offset(rows, outputs, at[own], -1)


def by_leverage(rows: TrainingRows, fitted: Laplace) -> tuple[OutOfFold | None, float]:
    """Leave out single rows by one Newton step from a linear model of all, which is exact for least squares.

    Also give the largest variance of their outputs, in units of the weights' scale.
    """
    point, data, loss = fitted.point, fitted.task.data, fitted.task.loss
    own = point.sample.rows.searchsorted(at := drawn(point.sample.rows, rows.seed, _MOST_LEVERAGES))
    outputs, targets = point.outputs[own], point.sample.targets[own]
    forms = fitted.criterion.system.forms_of(at).under(fitted.whole_factor, size := rows.n_outputs)
    influences = data.share_at_hand * point.sample.shares[own, None, None] * forms
    leverages = influences @ as_blocks(capabilities.expected_hessian(loss, outputs, targets))
    kept = leverages.diagonal(axis1=1, axis2=2).max(axis=1) < _MOST_LEVERAGE
    pulls = (influences @ loss.gradient(outputs, targets)[:, :, None])[kept]
    outputs = outputs[kept] + np.linalg.solve(np.eye(size) - leverages[kept], pulls)[:, :, 0]
    outputs = with_offset(rows, outputs, at[kept]) if data.is_offset_in_targets else outputs
    left_out = OutOfFold(at[kept], predictors.pooled(loss, outputs)) if kept.any() else None
    return left_out, float(forms[:, 0, 0].max())


def _fold_count(rows: TrainingRows) -> int:
    return int(np.clip(len(counted(rows)) if rows.groups is None else rows.groups.max() + 1, 2, _FOLDS))
