"""The effect of each column that has blocks, such as a text's words, from one linear model of all inputs.

Each block has its own decay. As for a large category, a training row gets its effect from a fit that did not see it.
"""

from collections.abc import Sequence
from itertools import accumulate

import attrs
import numpy as np

from modelsel._data.splits import Split
from modelsel._design.columns.blocks import Sums, Telling, side_by_side
from modelsel._design.columns.column import Column
from modelsel._design.columns.plugged import InTraining
from modelsel._design.encoding import Encoding
from modelsel._design.few_rows import FEWEST_ROWS
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._learners.inputs import MOST_PLAIN_LEVELS
from modelsel._learners.out_of_fold import covering_folds, enough, over_folds
from modelsel._learners.rows import TrainingRows, counted, problem_of, show, with_offset
from modelsel._learners.single import search_by
from modelsel._models.linear import Linear
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._runtime.deadline import lifted_limit
from modelsel._search.strategy import strategy

_ROWS_TO_TUNE_ON = 450
_SPREAD, _TOL, _MOST_STEPS = 2.0, 1e-3, 6
_CLEAR_GAIN = 1.0  # standard errors
_MOST_TELLING = 6
_MOST_WEIGHTS = 1_000_000  # with many outputs, only the largest columns have weights


def with_effects(rows: TrainingRows) -> dict[str, Column]:
    """Give each column with blocks its effect. One that was only guessed, and tells nothing, is not read so."""
    columns = [each for each in rows.design.columns if isinstance(each, InTraining) and each.blocks]
    show(rows, f"reading {', '.join(each.name for each in columns)}")
    X, labels, spans = _matrix(rows, columns)
    folds, left_out = rows.shared(covering_folds), np.zeros_like(rows.targets)
    whole, *by_fold = _trained(rows, X, labels, folds)
    for weights, (_, own) in zip(by_fold, folds, strict=True):
        left_out[own] = with_offset(rows, X[own] @ weights[:-1] + weights[-1], own)
    found = {}
    for column, span in zip(columns, spans, strict=True):
        block, effects = X[:, span], np.zeros_like(left_out)
        means = rows.weights @ block / rows.weights.sum()
        for weights, (_, own) in zip(by_fold, folds, strict=True):
            effects[own] = block[own] @ weights[span] - means @ weights[span]
        if _helps(rows, left_out, effects):
            found[column.name] = _with_effect(rows, column, block, whole[span], effects + means @ whole[span])
        else:
            found[column.name] = column.otherwise or column
    return found


def _matrix(rows: TrainingRows, columns: Sequence[InTraining]) -> tuple[Matrix, list[str], list[slice]]:
    """Give the blocks and then the other inputs, the name of each column's decay, and where each one's blocks are."""
    design, blocks = rows.design, [block for each in columns for block in each.blocks.values()]
    inputs = [each for each in design.inputs if each.width and each.name not in design.summaries]
    plain = Encoding(tuple(inputs), (), True, True)
    others = plain(rows.X[:, [design.inputs.index(each) for each in inputs]]) if inputs else rows.X[:, :0]
    names = [f"{each.name}[{name}]" for each in columns for name in each.blocks]
    names += [each.name if each.n_levels > MOST_PLAIN_LEVELS else "" for each in inputs]
    widths = [*(each.shape[1] for each in blocks), *(each.width for each in inputs)]
    ends = [0, *accumulate(sum(block.shape[1] for block in each.blocks.values()) for each in columns)]
    return (
        side_by_side([*blocks, others]),
        np.repeat(names, widths).tolist(),
        list(map(slice, ends, ends[1:])),
    )


def _trained(rows: TrainingRows, X: Matrix, labels: list[str], folds: Sequence[Split]) -> list[Floats]:
    """Give the weights of all rows and then of each fold, with a column for each output."""
    sizes = np.bincount(X.indices, X.data**2, X.shape[1])
    kept = np.sort(np.argsort(-sizes, kind="stable")[: _MOST_WEIGHTS // rows.n_outputs])
    X, decays = X[:, kept] if len(kept) < len(sizes) else X, WeightDecay([labels[at] for at in kept.tolist()])
    with lifted_limit() as deadline:  # a fold that was cut short would give no fair effects
        tuning = strategy("newton", shrink=_SPREAD, tol=_TOL, max_steps=_MOST_STEPS)
        problem = problem_of(
            rows, X, Linear(), regularizer=decays, validation=list(enough(folds, _ROWS_TO_TUNE_ON))
        )
        result = search_by(deadline, rows, problem, [tuning])[1]
        fits = over_folds(problem, folds, result.kappa, None, None).fits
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


def _with_effect(
    rows: TrainingRows, column: InTraining, block: Matrix, weights: Floats, effects: Floats
) -> Column:
    numbers = [f" {number + 1}" for number in range(rows.n_outputs)] if rows.n_outputs > 1 else [""]
    names = [f"{column.name}[effect{each}]" for each in numbers]
    sums = Sums.rounded(names, column.blocks, used := np.flatnonzero(weights.any(axis=1)), weights[used])
    column = attrs.evolve(column, telling=_telling(column, block[counted(rows)], weights))
    return column.with_parts(dict(zip(names, effects.T, strict=True)), rows.weights, sums)


def _telling(column: InTraining, block: Matrix, weights: Floats) -> tuple[Telling, ...]:
    """Rank the entries that have a label, and enough rows, by how much they move each output over all rows."""
    given = column.plugin.labels(column.learnt)
    labels = np.array(
        [each for name, own in column.blocks.items() for each in given.get(name, [""] * own.shape[1])], object
    )
    squares, counts = (np.bincount(block.indices, each, len(weights)) for each in (block.data**2, None))
    sizes = weights * (np.sqrt(squares) * (counts >= FEWEST_ROWS) * (labels != ""))[:, None]

    def highest(values: Floats) -> tuple[str, ...]:
        return tuple(labels[np.argsort(-values, kind="stable")[: min(_MOST_TELLING, np.sum(values > 0))]])

    return tuple(Telling(highest(each), highest(-each)) for each in sizes.T) if sizes.any() else ()
