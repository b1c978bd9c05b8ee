"""The intervals of a model with terms, which is usually tuned without leaving any row out."""

import time

import attrs
import numpy as np

from modelsel._data.splits import Split, Splits
from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.intervals.calibration import MOST_ROWS, NOT_VALIDATED, Calibration
from modelsel._estimators.intervals.model import Intervals
from modelsel._estimators.outcome import OutOfFold
from modelsel._estimators.single import out_of_fold
from modelsel._estimators.variances import output_variances
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Ints
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.problem import copy_of, task_of
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time, time_limit
from modelsel._search.search import Search
from modelsel._tables.terms.kinds import Random

_FOLDS = 5
_ENOUGH_UNITS = 200
_MOST_LEVERAGE = 0.999  # a row that alone decides a weight cannot be predicted without itself


def intervals_of_terms(
    rows: Calibration, search: Search, effective_parameters: float
) -> tuple[Intervals, list[str]]:
    """Also gives what to say of them."""
    evaluation, left_out, at_hand = search.evaluation, None, task_of(search.problem).data.share_at_hand
    if evaluation is None and rows.groups is None and rows.validation is None:
        left_out = _by_leverage(rows, at_hand)
    if left_out is None and (evaluation := evaluation or _over_folds(rows, search)):
        left_out = out_of_fold(evaluation)
    intervals = rows.intervals(left_out, at_hand * effective_parameters)
    if left_out is None:
        return intervals, [NOT_VALIDATED]
    if groupings := _nested_in_groups(rows):
        known = None if rows.goes_forward else _by_leverage(rows, at_hand)
        within = known and attrs.evolve(rows, groups=None).noises(known)[0]
        intervals = attrs.evolve(intervals, groupings=groupings, within_groups=within)
    return intervals, []


def _by_leverage(rows: Calibration, share_at_hand: float) -> OutOfFold | None:
    """One Newton step from the fit on all rows, which is exact for least squares."""
    model, uncertainty, sample = rows.predictor, rows.uncertainty, rows.sample()
    if uncertainty is None or not uncertainty.scale:
        return None
    assert isinstance(model, AdditiveModel)
    values, loss = rows.X.take(sample), model.loss
    outputs, targets = model.outputs(values), loss.targets(rows.y)[sample]
    shares = share_at_hand * rows.weights[sample, None] / rows.weights.sum()
    influences = shares * output_variances(model, uncertainty, values) / uncertainty.scale
    leverages = influences * capabilities.expected_hessian(loss, outputs, targets).reshape(-1, 1)
    kept = leverages[:, 0] < _MOST_LEVERAGE
    moves = (influences * loss.gradient(outputs, targets))[kept] / (1 - leverages[kept])
    return OutOfFold(sample[kept], loss.mean(outputs[kept] + moves)) if kept.any() else None


def _over_folds(rows: Calibration, search: Search) -> Evaluation | None:
    """At the chosen kappa. It is None if there is no time, or only one group."""
    task, fit = task_of(search.problem), search.fit
    assert fit is not None
    units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
    pairs = task.splits.pairs or ([] if task.data.is_sample else _folds(task.data.rows, units, rows.seed))
    if not pairs or time.time() >= rows.deadline:
        return None
    try:
        with time_limit(time.perf_counter() + rows.deadline - time.time()):
            evaluation = copy_of(search.problem, splits=Splits(None, pairs)).evaluate(
                fit.kappa, fit.mask, fit
            )
            # A fold that was cut short still knows its own rows from the start.
            is_cut = is_out_of_time() and not all(each.converged for each in evaluation.fits)
    except BudgetSpent:
        return None
    return None if is_cut else evaluation


def _folds(rows: Ints, units: Ints, seed: int) -> list[Split]:
    """Of a large table, only as many as leave enough rows out."""
    distinct, codes = np.unique(units[rows], return_inverse=True)
    if len(distinct) < 2:
        return []
    folds = np.random.default_rng([seed, 16]).permutation(len(distinct))[codes] % _FOLDS
    needed = np.ceil(_FOLDS * max(MOST_ROWS / len(rows), _ENOUGH_UNITS / len(distinct)))
    return [(rows[folds != k], rows[folds == k]) for k in range(int(min(needed, _FOLDS, len(distinct))))]


def _nested_in_groups(rows: Calibration) -> tuple[str, ...]:
    """The columns of random effects each of whose levels lies within one group."""
    assert isinstance(rows.predictor, AdditiveModel)
    if rows.groups is None:
        return ()
    names = dict.fromkeys(
        term.group.name for term in rows.predictor.encoding.terms if isinstance(term, Random)
    )
    groups = rows.groups[rows.weights > 0]
    return tuple(name for name in names if _is_nested(rows.X.codes[name][rows.weights > 0], groups))


def _is_nested(levels: Ints, groups: Ints) -> bool:
    group_of = np.empty(levels.max() + 2, dtype=groups.dtype)
    group_of[levels] = groups
    return bool((group_of[levels] == groups).all())
