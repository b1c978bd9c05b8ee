"""The candidate `trees`: gradient boosting, in two variants."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.candidates.additive import Start, start_of
from modelsel._estimators.candidates.boosting import Boosting, as_forest
from modelsel._estimators.candidates.built_in import BuiltIn
from modelsel._estimators.cross_fitting import MOST_PLAIN_LEVELS
from modelsel._estimators.features import Effects, TreeColumns
from modelsel._estimators.forest import MOST_LEAVES
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.predictor import Member
from modelsel._interfaces.arrays import Floats
from modelsel._models.linear import Linear
from modelsel._problem.problem import folds_of, task_of
from modelsel._runtime.deadline import check_time
from modelsel._tables.columns import Category
from modelsel._tables.decoding import used_columns

_MOST_LEVELS = 255  # a larger category is read by its effect alone
_MOST_SMALL_LEAVES = 60_000  # the folds' trees join the final ones if they have no more

_COMMON = {"bagging_fraction": 0.8, "bagging_freq": 1, "max_delta_step": 2.0, "min_data_in_bin": 1}
_GREEDY = {
    "learning_rate": 0.07,
    "max_depth": 6,
    "num_leaves": MOST_LEAVES,
    "min_data_in_leaf": 3,
    "lambda_l2": 5.0,
    "feature_fraction_bynode": 0.45,
}
_SHALLOW = _GREEDY | {
    "max_depth": 5,
    "num_leaves": 20,
    "min_data_in_leaf": 10,
    "feature_fraction_bynode": 0.6,
}
_RANDOM = {
    "learning_rate": 0.1,
    "max_depth": 6,
    "num_leaves": 24,
    "min_data_in_leaf": 2,
    "lambda_l2": 1.0,
    "feature_fraction_bynode": 0.6,
    "extra_trees": True,
}


@attrs.frozen
class Trees(BuiltIn):
    """Boosted trees, grown by LightGBM."""

    def seconds(self, table: Table) -> float:
        fits = (len(table.folds) + 1) * table.n_outputs
        return 0.2 + fits * (0.1 + 6e-6 * len(table.counted) * (len(used_columns(table.setup.encoding)) + 5))

    def trials(self, table: Table) -> Iterator[Trial]:
        yield _trial(table, "boosted trees", _GREEDY, None)
        check_time()
        if start := start_of(table):
            yield _trial(table, "boosted trees on the additive model", _SHALLOW, start)
        else:
            yield _trial(table, "boosted trees with random splits", _RANDOM, None)


def _trial(table: Table, name: str, options: Mapping[str, Any], start: Start | None) -> Trial:
    X, columns, categories = table.shared(_columns)
    constant, unit = table.shared(_constant)
    first = start.outputs if start else np.tile(constant, (len(X), 1))
    options = {**_COMMON, **options, "seed": table.seed % 2**31}
    boosting = Boosting(X, categories, table.targets, table.weights, table.loss, first, unit, options)
    boosters, rounds = boosting.cross_validate(table.folds)
    pairs = zip(boosters, table.folds, strict=True)
    outputs = table.bounded(
        np.concatenate([boosting.outputs(each, rounds, rows) for each, (_, rows) in pairs])
    )

    def finish() -> Outcome:
        sizes = np.array([len(training) for training, _ in table.folds])
        longer = int(rounds * (len(table.counted) / sizes.mean()) ** 0.5)
        final = boosting.train(table.counted, longer)
        is_small = (
            len(boosters) * rounds * table.n_outputs * min(options["num_leaves"], sizes.max() / 20)
            <= _MOST_SMALL_LEAVES
        )
        joins = is_small and sizes.min() > 0.7 * len(table.counted)
        parts = (
            [(each, rounds, 1 / len(boosters)) for each in boosters]
            if joins
            else [(boosters[-1], rounds, 1.0)]
        )
        if final is not None:
            parts = (
                [*((each, count, share / 2) for each, count, share in parts), (final, longer, 0.5)]
                if joins
                else [(final, longer, 1.0)]
            )
        forest = as_forest(parts, 0 * constant if start else constant / unit)
        base, (floor, ceiling) = start.outcome.members[0] if start else None, table.bounds
        return Outcome(
            [
                Member(
                    features=(columns, forest), scale=unit, base=base, floor=floor, ceiling=ceiling, name=name
                )
            ],
            [],
        )

    return outputs, finish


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
