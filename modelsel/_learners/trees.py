"""The candidate `trees`: gradient boosting, in up to two variants."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._learners.additive import Start, start_of
from modelsel._learners.boosting import Boosting, Grown, library, side_by_side
from modelsel._learners.candidate import Trial
from modelsel._learners.constant import constants_of_folds
from modelsel._learners.effects import dense
from modelsel._learners.inputs import MOST_PLAIN_LEVELS, encoding_of
from modelsel._learners.learner import Flexible, bounds, error_of, finished
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import constant_problem, enough
from modelsel._learners.rows import TrainingRows, counted, gain_unit, shared_work
from modelsel._learners.tree_export import as_forest
from modelsel._prediction.features import TreeColumns
from modelsel._prediction.forest import MOST_LEAVES
from modelsel._prediction.predictor import Member, bounded
from modelsel._problem.problem import folds_of, task_of
from modelsel._runtime.deadline import BudgetSpent, check_time, in_time, share_of_time

_MOST_LEVELS = 255  # a larger category is read by its effect alone
_MANY_LEVELS, _FEW_ROWS_PER_LEVEL = (
    100,
    20,
)  # otherwise trees learn the levels better than their effects show them
_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 6, 32, 511
_BINS_OF_AN_EFFECT = 16  # finer ones would tell the folds apart, whose effects go against their own targets
_ON_LEVELS = {"min_data_per_group": 20, "cat_smooth": 5.0, "cat_l2": 5.0}  # LightGBM's own suit far more rows
_MANY_COLUMNS = 20  # beyond it, those that a split tries grow only as the root of their number
_COLUMNS_PER_TREE = 10  # at least, so that they can interact
_FEW_ROWS = 1200
_MOST_ROWS_FOR_RANDOM_TREES, _LEAST_DISTANCE = (
    4000,
    4.0,
)  # where boosting ends sooner, noise hides what they gain

# A quick pilot finds how far boosting should go. The learning rate then gets there in the rounds that are affordable.
_PILOT_RATE, _PILOT_ROUNDS, _PILOT_ROWS = 0.3, 120, 400
_RATES = (0.05, 0.2)
_FURTHER = 1.3  # smaller steps go further before they overfit
_NEARLY_AS_GOOD = 0.05
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROWS_PER_ROUND = 150, 700, 14

# Under a time limit.
_LEAST_SHARE_OF_WORK = 0.02
_TOO_HURRIED_FOR_A_PILOT, _HURRIED_RATE = 1.5, 0.08
_TOO_HURRIED_FOR_EFFECTS = 5.0  # they take a linear fit for every fold
_SPARE_TIME, _MOST_EFFORT = 4.0, 4.0  # with so many times the time that they need, they take smaller steps
_SHARE_TO_GROW = 0.8  # predicting and exporting the trees take the rest
_FINAL_FOLDS = 2.0  # the time of the final trees and their export, in that of a fold


class _Style(NamedTuple):
    """On few rows, a leaf is pulled toward its parent by `smoothing` rows' worth."""

    name: str
    options: Mapping[str, Any]
    share_of_columns: float
    rows_per_leaf: int = 80
    smoothing: float = 8.0


_GREEDY = _Style("boosted trees", {"num_leaves": MOST_LEAVES, "min_data_in_leaf": 3, "lambda_l2": 5.0}, 0.6)
_RANDOM = _Style(
    "boosted trees with random cuts",
    {"num_leaves": MOST_LEAVES, "min_data_in_leaf": 2, "lambda_l2": 1.0, "extra_trees": True},
    1.0,
    rows_per_leaf=60,
    smoothing=0.0,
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
        if (hurry := _hurry(rows)) >= _TOO_HURRIED_FOR_A_PILOT:  # longer steps make up for fewer rounds
            yield _Variant(rows, _GREEDY).trial(min(_HURRIED_RATE * hurry**0.5, _PILOT_RATE), _rounds(rows))
            return
        X = rows.shared(_columns).X
        pilots = [each for each in side_by_side(partial(_pilot, rows), [_GREEDY, _CORRECTING], X) if each]
        effort = float(np.clip(1 / (_SPARE_TIME * hurry), 1, _MOST_EFFORT)) if hurry else 1.0
        bar = pilots[0].error + _NEARLY_AS_GOOD * gain_unit(rows, pilots[0].error)
        plans = [(each.variant, *_steps(rows, each.distance, effort)) for each in pilots if each.error <= bar]
        if (
            len(counted(rows)) * np.sqrt(rows.n_outputs) < _MOST_ROWS_FOR_RANDOM_TREES
            and pilots[0].distance > _LEAST_DISTANCE
        ):
            plans.append((_Variant(rows, _RANDOM), *plans[0][1:]))
        trials = side_by_side(lambda plan: in_time(partial(_Variant.trial, *plan)), plans, X)
        yield from filter(None, trials)
        if not all(trials):
            raise BudgetSpent


class _Pilot(NamedTuple):
    """`distance` is the best number of rounds times the learning rate."""

    variant: "_Variant"
    error: float
    distance: float


def _pilot(rows: TrainingRows, style: _Style) -> _Pilot | None:
    if style is not _CORRECTING:
        return _Variant(rows, style).pilot()
    start = in_time(partial(start_of, rows))
    return _Variant(rows, style, start).pilot() if start else None


def _steps(rows: TrainingRows, distance: float, effort: float) -> tuple[float, int]:
    """Give a learning rate and the rounds to plan for. A long way is covered by both longer and more steps."""
    usual = _FEWEST_ROUNDS / np.sqrt(rows.n_outputs)
    rounds = max(_rounds(rows), np.sqrt(distance * usual / _RATES[0]))
    return float(np.clip(distance / rounds, *_RATES)) / effort, int(effort * rounds)


class _Variant:
    def __init__(self, rows: TrainingRows, style: _Style, start: Start | None = None) -> None:
        self._rows, self._name, self._start = rows, style.name, start
        X, self._columns, categories, n_effects = rows.shared(_columns)
        self._constant, self._unit = rows.shared(_constant)
        n_rows, n_columns = len(counted(rows)), X.shape[1]
        # Leaving a column out of a whole tree saves time, and leaving it out of a split does not.
        per_split = style.share_of_columns * min(1, np.sqrt(_MANY_COLUMNS / n_columns))
        per_tree = float(np.clip(_COLUMNS_PER_TREE / n_columns, min(1.2 * per_split, 1), 1))
        bins = int(
            np.clip(n_rows / _ROWS_PER_BIN * min(1, _COLUMNS_PER_TREE / n_columns), _FEWEST_BINS, _MOST_BINS)
        )
        options = {
            **style.options,
            "num_leaves": int(np.clip(n_rows / style.rows_per_leaf, 14, style.options["num_leaves"])),
            "max_bin_by_feature": [bins] * (n_columns - n_effects) + [_BINS_OF_AN_EFFECT] * n_effects,
            **_ON_LEVELS,
            "min_data_in_bin": 1,
            "path_smooth": style.smoothing * (n_rows <= _FEW_ROWS),
            "feature_fraction": per_tree,
            "feature_fraction_bynode": per_split / per_tree,
            "bagging_fraction": 0.8,
            "bagging_freq": int(min(len(training) for training, _ in rows.folds) > 1),
            "max_delta_step": 2.0,
        }
        first = start.outputs if start else np.tile(self._constant, (len(X), 1))
        self._boosting = Boosting(rows, X, categories, first, self._unit, options)
        self._shifts = (rows.shared(constants_of_folds) - self._constant) * (start is None)

    def pilot(self) -> _Pilot:
        folds = enough(self._rows.folds, _PILOT_ROWS)
        grown = self._boosting.cross_validate(folds, self._shifts, _PILOT_RATE, _PILOT_ROUNDS)
        error = error_of(self._rows, np.concatenate([each.outputs for each in grown]))
        return _Pilot(self, error, _FURTHER * _PILOT_RATE * grown[0].rounds)

    def trial(self, rate: float, rounds: int) -> Trial:
        check_time()
        rows, began = self._rows, time.perf_counter()
        seen = np.array([len(training) for training, _ in rows.folds]) / len(counted(rows))
        self._boosting.grow_ahead(rate, rounds)
        with share_of_time(_SHARE_TO_GROW):
            grown = self._boosting.cross_validate(rows.folds, self._shifts, rate, int(_FURTHER * rounds))
        self._boosting.grow_ahead(rate, rounds := int(grown[0].rounds / np.sqrt(seen.mean())))
        seconds = _FINAL_FOLDS * (time.perf_counter() - began) / len(grown) + 1e-9
        outputs = bounded(np.concatenate([each.outputs for each in grown]), *rows.shared(bounds))

        def finish() -> Learnt:
            """Without time for trees on all rows, those of the largest fold stand in."""
            final = self._boosting.train(rounds, rows.seconds_left / seconds)
            return self._learnt(final or grown[seen.argmax()], outputs)

        return outputs, finish

    def _learnt(self, final: Grown, outputs: Floats) -> Learnt:
        forest = as_forest(final, (self._constant + final.shift) / self._unit * (self._start is None))
        base = self._start.member if self._start else None
        member = Member(features=(self._columns, forest), scale=self._unit, base=base, name=self._name)
        return finished(self._rows, Learnt(members=[member]), outputs)


def _seconds(rows: TrainingRows) -> float:
    """Estimate the time that they take without a limit."""
    cells = len(counted(rows)) * (len(encoding_of(rows).used) + 10)
    return 0.1 + (len(rows.folds) + 2) * rows.n_outputs * _rounds(rows) * (4e-4 + 1.5e-8 * cells)


def _hurry(rows: TrainingRows) -> float:
    return _seconds(rows) / max(rows.seconds_left, 1e-3)


def _rounds(rows: TrainingRows) -> int:
    return int(
        np.clip(len(counted(rows)) / _ROWS_PER_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS) / np.sqrt(rows.n_outputs)
    )


def _constant(rows: TrainingRows) -> tuple[Floats, float]:
    """Give the outputs of a model that reads no input, and the unit of the outputs."""
    problem = rows.shared(constant_problem)
    return folds_of(problem).starts.constant.weights, float(np.sqrt(task_of(problem).output_variance)) or 1.0


class _Columns(NamedTuple):
    """The training rows, the feature that makes their like of new rows, and the kinds of their columns."""

    X: Floats
    feature: TreeColumns
    categories: list[int]
    n_effects: int  # they come last


def _columns(rows: TrainingRows) -> _Columns:
    encoding, effects = encoding_of(rows), None
    X, levels = TreeColumns(encoding, None)(rows.X), np.array([each.n_levels for each in encoding.used])
    # Trees find a derived category in its own inputs. But its order may help, as that of the calendar's days does.
    is_derived = np.isin([each.name for each in encoding.used], list(encoding.summaries))
    X[:, np.flatnonzero((levels > _MOST_LEVELS) & ~is_derived)] = 0
    most = np.clip(len(counted(rows)) / _FEW_ROWS_PER_LEVEL, MOST_PLAIN_LEVELS, _MANY_LEVELS)
    has_time = _hurry(rows) < _TOO_HURRIED_FOR_EFFECTS or dense in shared_work(rows)
    if (levels > most).any() and has_time and (every := rows.shared(dense).effects):
        is_large = np.isin(every.sources, [block.start for block in compress(encoding.blocks, levels > most)])
        X, effects = np.hstack([X, rows.shared(dense).X[:, is_large]]), every.only(is_large)
    categories = np.flatnonzero((levels > 2) & (levels <= _MOST_LEVELS) & ~is_derived).tolist()
    return _Columns(X, TreeColumns(encoding, effects), categories, len(effects.sizes) if effects else 0)
