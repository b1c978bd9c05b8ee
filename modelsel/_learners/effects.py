"""Giving a model a category's or a cycle's effect in a linear model, in place of its many columns.

A row's effect comes from a fit that did not see that row. Otherwise a rare level's effect would hold the row's
own target, and the model would learn to trust it.
"""

from contextlib import suppress

import attrs
import numpy as np

from modelsel._data import limits
from modelsel._design.matrices import made_dense
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.predictors import has_several
from modelsel._learners.inputs import Inputs, Summary, encoded
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import covering_folds, last_folds, over_folds
from modelsel._learners.rows import TrainingRows, counted, no_outputs, problem_of, validation_of, with_offset
from modelsel._learners.single import Single
from modelsel._models.linear import Linear
from modelsel._prediction.features import Effects
from modelsel._search.result import Result
from modelsel._search.strategy import strategy

ROUGH = 1e-3  # a tolerance for tuning whose details hardly matter
_MANY_ROWS, ROWS_TO_TUNE_ON = 2000, 4000
_CLEAR_GAIN = 1 - 1e-9  # more than rounding


def linear_model(rows: TrainingRows) -> Learnt:
    is_rough = len(rows.y) > _MANY_ROWS and not rows.design.reads_sparse
    inputs = rows.shared(encoded)
    if is_rough and len(counted(rows)) > ROWS_TO_TUNE_ON and validation_of(rows) is None:
        with suppress(InputError):  # such as that there is only one group
            rows = attrs.evolve(rows, validation=list(last_folds(rows, ROWS_TO_TUNE_ON)))
    return Single(rows, inputs, Linear()).fit(strategy("auto", tol=ROUGH) if is_rough else "auto")[0]


def dense(rows: TrainingRows) -> Inputs:
    """Give the inputs that a blend's models read: dense, and with effects in place of many levels."""
    if rows.shared(Summary.for_blend).blocks:
        return rows.shared(blend_effects)[0]
    return attrs.evolve(inputs := rows.shared(encoded), X=made_dense(inputs.X))


def blend_effects(rows: TrainingRows) -> tuple[Inputs, Floats]:
    return cross_fitted(rows, rows.shared(linear_model).results[0], rows.shared(Summary.for_blend))


def cross_fitted(rows: TrainingRows, linear: Result, summary: Summary) -> tuple[Inputs, Floats]:
    """Return the inputs with effects, and the outputs of `linear` for each row when it is trained without that row."""
    limits.check_cells(len(rows.y), summary.width, "columns for a net")
    plain, folds = rows.shared(encoded), rows.shared(covering_folds)
    penalties = plain.encoding.penalties(Linear().layout(plain.encoding.width, 1), plain.sources)
    penalties = attrs.evolve(penalties, per_output=True) if has_several(rows.loss) else penalties  # type: ignore[misc]
    problem = problem_of(
        rows, plain.X, Linear(), regularizer=penalties, loss=linear.loss, input_groups=plain.encoding.owners
    )
    X, outputs = np.zeros((len(rows.y), summary.width)), no_outputs(rows)
    for fit, (_, own) in zip(
        over_folds(problem, folds, linear.kappa, None, linear.weights).fits, folds, strict=True
    ):
        X[own] = _effects(fit.weights, summary)(held_out := plain.X[own])
        outputs[own] = problem.model.outputs(fit.weights, held_out)
    whole, scales = _effects(linear.weights, summary), np.ones(summary.width)
    complete = with_offset(rows, outputs, np.arange(len(outputs)))
    error = rows.weights @ linear.loss.value(complete, rows.targets)
    for columns in np.flatnonzero(whole.sizes > 1).reshape(-1, summary.n_outputs):
        # Enlarged, an effect that is only noise would mislead a net. So would one that is 0 in training but not
        # later, as that of the groups themselves is.
        helps = error < _CLEAR_GAIN * rows.weights @ linear.loss.value(complete - X[:, columns], rows.targets)
        scales[columns] = X[:, columns][rows.weights > 0].var(axis=0).mean() ** -0.5 if helps else 0.0
    effects = attrs.evolve(whole, factors=whole.factors * np.repeat(scales, whole.sizes))
    return Inputs(X * scales, plain.encoding, effects), outputs


def _effects(weights: Floats, summary: Summary) -> Effects:
    slopes = weights.reshape(-1, summary.n_outputs)
    sums = [(np.array([column]), np.ones(1)) for column in summary.copied]
    sums += [
        (np.arange(block.start, block.stop), each) for block in summary.blocks for each in slopes[block].T
    ]
    columns, factors = zip(*sorted(sums, key=lambda each: each[0][0]), strict=True)
    return Effects(np.cumsum([0, *map(len, columns)]), np.concatenate(columns), np.concatenate(factors))
