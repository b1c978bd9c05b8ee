"""The candidate `trees`: gradient boosting, in two variants."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._learners.additive import Start, start_of
from modelsel._learners.boosting import Boosting, Grown, library
from modelsel._learners.candidate import Trial
from modelsel._learners.constant import constants_of_folds
from modelsel._learners.effects import dense
from modelsel._learners.inputs import MOST_PLAIN_LEVELS, encoding_of
from modelsel._learners.learner import Flexible, bounds, error_of, finished
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import constant_problem, enough
from modelsel._learners.rows import TrainingRows, counted
from modelsel._learners.tree_export import as_forest
from modelsel._prediction.features import TreeColumns
from modelsel._prediction.forest import MOST_LEAVES
from modelsel._prediction.predictor import Member, bounded
from modelsel._problem.problem import folds_of, task_of
from modelsel._runtime.deadline import check_time, share_of_time

_MOST_LEVELS = 255  # a larger category is read by its effect alone
_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 8, 32, 511
_MANY_COLUMNS = 20  # beyond it, those that a split tries grow only as the root of their number
_FEW_ROWS, _SMOOTHING = 1200, 8.0  # with so few, a leaf is pulled toward its parent by so many rows' worth
_COLUMNS_PER_TREE = 6  # at least, so that they can interact

# A quick pilot finds how far boosting should go. The learning rate then gets there in the rounds that are affordable.
_PILOT_RATE, _PILOT_ROUNDS, _PILOT_ROWS = 0.3, 150, 200
_RATES = (0.03, 0.2)
_FURTHER = 1.3  # smaller steps go further before they overfit
_NEARLY_AS_GOOD = 1.04
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROWS_PER_ROUND = 150, 700, 14

# Under a time limit.
_LEAST_SHARE_OF_WORK = 0.02
_TOO_HURRIED_FOR_A_PILOT, _HURRIED_RATE = 1.5, 0.08
_SHARE_TO_GROW = 0.8  # predicting and exporting the trees take the rest
_FINAL_FOLDS = 2.0  # the time of the final trees and their export, in that of a fold


class _Style(NamedTuple):
    name: str
    options: Mapping[str, Any]
    share_of_columns: float


_GREEDY = _Style(
    "boosted trees",
    {"max_depth": 7, "num_leaves": MOST_LEAVES, "min_data_in_leaf": 3, "lambda_l2": 5.0},
    0.45,
)
_CORRECTING = _Style(
    "boosted trees on the additive model",
    {"max_depth": 6, "num_leaves": 20, "min_data_in_leaf": 10, "lambda_l2": 5.0},
    0.6,
)


@attrs.frozen
class TreeLearner(Flexible):
    """Boosted trees, grown by LightGBM."""

    def seconds(self, rows: TrainingRows) -> float:
        """They can stop at any round, so they ask for no more than a part of the time that there is."""
        library()
        full = _seconds(rows)
        return float(np.clip(rows.seconds_left / 2, _LEAST_SHARE_OF_WORK * full, full))

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        plain = _Variant(rows, _GREEDY, None)
        yield plain.trial()
        if math.isfinite(plain.pilot_error) and (start := start_of(rows)):
            correcting = _Variant(rows, _CORRECTING, start)
            if correcting.pilot_error < _NEARLY_AS_GOOD * plain.pilot_error:
                yield correcting.trial()


class _Variant:
    def __init__(self, rows: TrainingRows, style: _Style, start: Start | None) -> None:
        self._rows, self._name, self._start = rows, style.name, start
        X, self._columns, categories = rows.shared(_columns)
        self._constant, self._unit = rows.shared(_constant)
        n_rows = len(counted(rows))
        # Leaving a column out of a whole tree saves time, and leaving it out of a split does not.
        per_split = style.share_of_columns * min(1, np.sqrt(_MANY_COLUMNS / X.shape[1]))
        per_tree = float(np.clip(_COLUMNS_PER_TREE / X.shape[1], 1.2 * per_split, 1))
        options = {
            **style.options,
            "num_leaves": int(np.clip(n_rows / 80, 12, style.options["num_leaves"])),
            "max_bin": int(np.clip(n_rows / _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)),
            "min_data_in_bin": 1,
            "path_smooth": _SMOOTHING * (n_rows <= _FEW_ROWS),
            "feature_fraction": per_tree,
            "feature_fraction_bynode": per_split / per_tree,
            "bagging_fraction": 0.8,
            "bagging_freq": int(min(len(training) for training, _ in rows.folds) > 1),
            "max_delta_step": 2.0,
        }
        first = start.outputs if start else np.tile(self._constant, (len(X), 1))
        self._boosting = Boosting(rows, X, categories, first, self._unit, options)
        self._shifts = (rows.shared(constants_of_folds) - self._constant) * (start is None)
        self.pilot_error = math.inf
        hurry = _seconds(rows) / max(rows.seconds_left, 1e-3)
        # With no time for a pilot, longer steps make up for fewer rounds.
        hurried = min(_HURRIED_RATE * hurry**0.5, _PILOT_RATE)
        self._rate = self._piloted() if hurry < _TOO_HURRIED_FOR_A_PILOT else hurried

    def _piloted(self) -> float:
        rows, folds = self._rows, enough(self._rows.folds, _PILOT_ROWS)
        pilot = self._boosting.cross_validate(folds, self._shifts, _PILOT_RATE, _PILOT_ROUNDS)
        self.pilot_error = error_of(rows, self._boosting.held_out(pilot, folds))
        return float(np.clip(_FURTHER * _PILOT_RATE * pilot[0].rounds / _rounds(rows), *_RATES))

    def trial(self) -> Trial:
        check_time()
        rows, began = self._rows, time.perf_counter()
        with share_of_time(_SHARE_TO_GROW):
            grown = self._boosting.cross_validate(
                rows.folds, self._shifts, self._rate, int(_FURTHER * _rounds(rows))
            )
        per_fold = (time.perf_counter() - began) / len(grown)
        outputs = bounded(self._boosting.held_out(grown, rows.folds), *rows.shared(bounds))
        return outputs, lambda: self._finish(grown, per_fold, outputs)

    def _finish(self, grown: list[Grown], seconds_per_fold: float, outputs: Floats) -> Learnt:
        """Grow trees on all rows. Without time for that, those of the largest fold stand in."""
        rows, final = self._rows, None
        seen = np.array([len(training) for training, _ in rows.folds]) / len(counted(rows))
        if rows.seconds_left > _FINAL_FOLDS * seconds_per_fold:
            final = self._boosting.train(self._rate, int(grown[0].rounds / np.sqrt(seen.mean())))
        final = final or grown[seen.argmax()]
        forest = as_forest(final, (self._constant + final.shift) / self._unit * (self._start is None))
        base = self._start.member if self._start else None
        member = Member(features=(self._columns, forest), scale=self._unit, base=base, name=self._name)
        return finished(self._rows, Learnt(members=[member]), outputs)


def _seconds(rows: TrainingRows) -> float:
    """Estimate the time that they take without a limit."""
    cells = len(counted(rows)) * (len(encoding_of(rows).used) + 10)
    return 0.1 + (len(rows.folds) + 2) * rows.n_outputs * _rounds(rows) * (4e-4 + 1.5e-8 * cells)


def _rounds(rows: TrainingRows) -> int:
    return int(
        np.clip(len(counted(rows)) / _ROWS_PER_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS) / np.sqrt(rows.n_outputs)
    )


def _constant(rows: TrainingRows) -> tuple[Floats, float]:
    """Give the outputs of a model that reads no input, and the unit of the outputs."""
    problem = rows.shared(constant_problem)
    return folds_of(problem).starts.constant.weights, float(np.sqrt(task_of(problem).output_variance)) or 1.0


def _columns(rows: TrainingRows) -> tuple[Floats, TreeColumns, list[int]]:
    """Give the training rows, the feature that makes their like of new rows, and the columns that are categories."""
    encoding = encoding_of(rows)
    X, effects, levels = (
        TreeColumns(encoding, None)(rows.X),
        None,
        np.array([each.n_levels for each in encoding.used]),
    )
    X[:, np.flatnonzero(levels > _MOST_LEVELS)] = 0
    if (levels > MOST_PLAIN_LEVELS).any() and (every := rows.shared(dense).effects):
        is_large = every.sizes > MOST_PLAIN_LEVELS
        X, effects = np.hstack([X, rows.shared(dense).X[:, is_large]]), every.only(is_large)
    return X, TreeColumns(encoding, effects), np.flatnonzero((levels > 2) & (levels <= _MOST_LEVELS)).tolist()
