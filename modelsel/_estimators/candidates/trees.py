"""The candidate `trees`: gradient boosting, in two variants."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.additive import Start, start_of
from modelsel._estimators.candidates.boosting import Boosting, Grown
from modelsel._estimators.candidates.built_in import BuiltIn
from modelsel._estimators.candidates.tree_export import as_forest
from modelsel._estimators.cross_fitting import MOST_PLAIN_LEVELS
from modelsel._estimators.features import Effects, TreeColumns
from modelsel._estimators.forest import MOST_LEAVES
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.predictor import Member
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear import Linear
from modelsel._problem.problem import folds_of, task_of
from modelsel._runtime.deadline import check_time, time_limit
from modelsel._tables.columns import Category
from modelsel._tables.decoding import used_columns

_MOST_LEVELS = 255  # a larger category is read by its effect alone
_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 8, 32, 511
_MANY_COLUMNS = 20  # beyond it, those that a split tries grow only as the root of their number
_WITH_FEW_ROWS = 2 / 3  # of those columns: the trees then differ more, and their sum is smoother
_SMOOTHING = 8.0  # with few rows: how many rows' worth a leaf is pulled toward its parent
_COLUMNS_PER_TREE = 6  # at least, so that they can interact

# A quick pilot finds how far boosting should go. The learning rate then gets there in the rounds that are affordable.
_PILOT_RATE, _PILOT_ROUNDS, _PILOT_ROWS = 0.3, 150, 200
_RATES = (0.03, 0.2)
_FURTHER = 1.3  # smaller steps go further before they overfit
_NEARLY_AS_GOOD = 1.04
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROWS_PER_ROUND = 150, 700, 14
_FEW_ROWS = 1200  # with so few, the folds' trees steady those of all rows
_LEAST_SEEN = 0.7  # of the rows, by each of those folds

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
class Trees(BuiltIn):
    """Boosted trees, grown by LightGBM."""

    def seconds(self, table: Table) -> float:
        """They can stop at any round, so they ask for no more than a part of the time that there is."""
        full = _seconds(table)
        return float(np.clip(table.seconds_left / 2, _LEAST_SHARE_OF_WORK * full, full))

    def trials(self, table: Table) -> Iterator[Trial]:
        plain = _Learner(table, _GREEDY, None)
        yield plain.trial()
        if math.isfinite(plain.pilot_error) and (start := start_of(table)):
            correcting = _Learner(table, _CORRECTING, start)
            if correcting.pilot_error < _NEARLY_AS_GOOD * plain.pilot_error:
                yield correcting.trial()


class _Learner:
    def __init__(self, table: Table, style: _Style, start: Start | None) -> None:
        self._table, self._name, self._start = table, style.name, start
        X, self._columns, categories = table.shared(_columns)
        self._constant, self._unit = table.shared(_constant)
        n_rows = len(table.counted)
        # Leaving a column out of a whole tree saves time, and leaving it out of a split does not.
        per_split = style.share_of_columns * min(1, np.sqrt(_MANY_COLUMNS / X.shape[1]))
        per_split *= _WITH_FEW_ROWS if n_rows <= _FEW_ROWS else 1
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
            "bagging_freq": int(min(len(rows) for rows, _ in table.folds) > 1),
            "max_delta_step": 2.0,
        }
        first = start.outputs if start else np.tile(self._constant, (len(X), 1))
        self._boosting = Boosting(table, X, categories, first, self._unit, options)
        self.pilot_error = math.inf
        hurry = _seconds(table) / max(table.seconds_left, 1e-3)
        # With no time for a pilot, longer steps make up for fewer rounds.
        hurried = min(_HURRIED_RATE * hurry**0.5, _PILOT_RATE)
        self._rate = self._piloted() if hurry < _TOO_HURRIED_FOR_A_PILOT else hurried

    def _piloted(self) -> float:
        table, folds = self._table, self._table.first_folds(_PILOT_ROWS)
        pilot = self._boosting.cross_validate(folds, _PILOT_RATE, _PILOT_ROUNDS)
        self.pilot_error = table.error(self._boosting.held_out(pilot, folds))
        return float(np.clip(_FURTHER * _PILOT_RATE * pilot[0].rounds / _rounds(table), *_RATES))

    def trial(self) -> Trial:
        check_time()
        table, began = self._table, time.perf_counter()
        with time_limit(began + _SHARE_TO_GROW * table.seconds_left):
            grown = self._boosting.cross_validate(table.folds, self._rate, int(_FURTHER * _rounds(table)))
        per_fold = (time.perf_counter() - began) / len(grown)
        outputs = table.bounded(self._boosting.held_out(grown, table.folds))
        return outputs, lambda: self._finish(self._final_trees(grown, per_fold))

    def _final_trees(self, grown: list[Grown], seconds_per_fold: float) -> list[tuple[Grown, float]]:
        """Each booster with its share. Without time for one of all rows, the folds' stand in."""
        table, final = self._table, None
        seen = np.array([len(training) for training, _ in table.folds]) / len(table.counted)
        if table.seconds_left > _FINAL_FOLDS * seconds_per_fold:
            final = self._boosting.train(self._rate, int(grown[0].rounds / np.sqrt(seen.mean())))
        # Folds in time order, for one, know too little of the latest rows.
        if len(table.counted) > _FEW_ROWS or seen.min() < _LEAST_SEEN:
            return [(final or grown[seen.argmax()], 1.0)]
        of_folds = [(each, (0.5 if final else 1.0) / len(grown)) for each in grown]
        return [*of_folds, (final, 0.5)] if final else of_folds

    def _finish(self, parts: list[tuple[Grown, float]]) -> Outcome:
        table, start = self._table, self._start
        forest = as_forest(parts, self._constant / self._unit * (start is None))
        base, (floor, ceiling) = start.member if start else None, table.bounds
        features = (self._columns, forest)
        member = Member(
            features=features, scale=self._unit, base=base, floor=floor, ceiling=ceiling, name=self._name
        )
        return Outcome([member], [])


def _seconds(table: Table) -> float:
    """Without a time limit."""
    cells = len(table.counted) * (len(used_columns(table.setup.encoding)) + 10)
    return 0.1 + (len(table.folds) + 2) * table.n_outputs * _rounds(table) * (4e-4 + 1.5e-8 * cells)


def _rounds(table: Table) -> int:
    return int(
        np.clip(len(table.counted) / _ROWS_PER_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS) / np.sqrt(table.n_outputs)
    )


def _constant(table: Table) -> tuple[Floats, float]:
    """The outputs of a model that reads no input, and the unit of the outputs."""
    problem = table.setup.problem(Linear(), leave_one_out=False)[0]
    return folds_of(problem).starts.constant.weights, float(np.sqrt(task_of(problem).output_variance)) or 1.0


def _columns(table: Table) -> tuple[Floats, TreeColumns, list[int]]:
    """The training rows, what makes their like of new rows, and which columns are categories."""
    encoding = table.setup.encoding
    X, effects = TreeColumns(encoding, None)(table.X), None
    levels = np.array([each.width if isinstance(each, Category) else 0 for each in used_columns(encoding)])
    X[:, np.flatnonzero(levels > _MOST_LEVELS)] = 0
    if (levels > MOST_PLAIN_LEVELS).any() and (every := table.dense.effects):
        is_large = np.diff(every.matrix.indptr) > MOST_PLAIN_LEVELS
        X, effects = np.hstack([X, table.dense.X[:, is_large]]), Effects(every.matrix[:, is_large])
    return X, TreeColumns(encoding, effects), np.flatnonzero((levels > 2) & (levels <= _MOST_LEVELS)).tolist()
