"""The effect of each column that has blocks, such as a text's words, from one linear model of all inputs.

Each block has its own decay. As for a large category, a training row gets its effect from a fit that did not see it.
"""

from collections.abc import Sequence

import numpy as np

from modelsel._data.splits import Split
from modelsel._design.blocks import BlockMatrix
from modelsel._design.plan import KnownColumns
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError, listed
from modelsel._learners.out_of_fold import covering_folds, enough, over_folds
from modelsel._learners.rows import TrainingRows, no_outputs, problem_of, show, with_offset
from modelsel._learners.single import search_by
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._runtime.deadline import lifted_limit
from modelsel._search.strategy import strategy

_ROWS_TO_TUNE_ON = 900
_SPREAD, _TOL, _MOST_STEPS = 2.0, 1e-3, 6
_CLEAR_GAIN = 1.5  # standard errors
_MOST_WEIGHTS = 1_000_000  # with many outputs, only the largest columns have weights


def with_effects(rows: TrainingRows) -> KnownColumns:
    """Give each column with blocks its effect, if that helps."""
    X, decays, parts = BlockMatrix.of(rows.design, rows.X)
    show(rows, f"reading {listed([part.column.name for part in parts])}")
    found = {part.column.name: part.without_effect() for part in parts}
    try:
        folds, left_out = rows.shared(covering_folds), no_outputs(rows)
    except InputError:  # the rows cannot be split
        return found
    whole, *by_fold = _trained(rows, X, decays, folds)
    for weights, (_, own) in zip(by_fold, folds, strict=True):
        left_out[own] = with_offset(rows, X[own] @ weights[:-1] + weights[-1], own)
    for part in parts:
        span, effects = part.span, np.zeros_like(left_out)
        means = rows.weights @ (block := X[:, span]) / rows.weights.sum()
        for weights, (_, own) in zip(by_fold, folds, strict=True):
            # Uncentred, an effect's level would tell the fold.
            effects[own] = block[own] @ weights[span] - means @ weights[span]
        if _helps(rows, left_out, effects):
            residuals = -rows.loss.gradient(left_out - effects, rows.targets)
            effects += means @ whole[span]
            found[part.column.name] = part.with_effect(block, whole[span], effects, residuals, rows.weights)
    return found


def _trained(rows: TrainingRows, X: Matrix, labels: list[str], folds: Sequence[Split]) -> list[Floats]:
    """Give the weights of all rows and then of each fold, with a column for each output."""
    sizes = np.bincount(X.indices, X.data**2, X.shape[1])
    kept = np.sort(np.argsort(-sizes, kind="stable")[: _MOST_WEIGHTS // rows.n_outputs])
    X, decays = X[:, kept] if len(kept) < len(sizes) else X, WeightDecay([labels[at] for at in kept.tolist()])
    with lifted_limit() as deadline:  # a fold that was cut short would give no fair effects
        tuning = strategy("newton", shrink=_SPREAD, tol=_TOL, max_steps=_MOST_STEPS)
        problem = problem_of(
            rows,
            X,
            Linear(),
            regularizer=decays,
            validation=list(enough(folds, _ROWS_TO_TUNE_ON / rows.n_outputs)),
        )
        result = search_by(deadline, rows, problem, [tuning])[1]
        fits = over_folds(problem, folds, result.kappa, None, result.weights).fits
    weights = np.zeros((1 + len(fits), len(sizes) + 1, rows.n_outputs))
    for into, found in zip(weights, (result.weights, *(fit.weights for fit in fits)), strict=True):
        into[np.append(kept, -1)] = found.reshape(-1, rows.n_outputs)
    return list(weights)


def _helps(rows: TrainingRows, outputs: Floats, effects: Floats) -> bool:
    gains = rows.weights * (
        rows.loss.value(outputs - effects, rows.targets) - rows.loss.value(outputs, rows.targets)
    )
    return bool(
        gains.sum() > _CLEAR_GAIN * np.linalg.norm(gains - rows.weights * gains.sum() / rows.weights.sum())
    )
