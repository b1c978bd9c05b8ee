"""From the arguments of `fit` to the rows that learners get."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._data import limits
from modelsel._data.copies import originals
from modelsel._data.dataset import group_codes, per_row, row_weights, warn_of_unlike_indexes
from modelsel._data.splits import Splits, Validation, is_foreign, make_splits, warn_of_split_groups
from modelsel._design import frames
from modelsel._design.design import Design
from modelsel._design.encoding import MOST_DENSE_LEVELS
from modelsel._design.plan import KnownColumns, Plan, Remarks, Sample
from modelsel._estimators.intake.follow_up import follow_up
from modelsel._estimators.intake.kin import n_levels, with_kin
from modelsel._estimators.intake.suspicions import suspicions
from modelsel._estimators.intake.targets import (
    class_targets,
    effective_share,
    regression_targets,
    with_class_weight,
)
from modelsel._estimators.settings import Settings
from modelsel._interfaces.arrays import Floats, Ints, Matrix, as_array, as_floats, issparse
from modelsel._interfaces.errors import InputError, as_input_error, warn
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import for_targets, placed
from modelsel._learners.blocks import with_effects
from modelsel._learners.rows import TrainingRows
from modelsel._runtime.deadline import share_of_time

# Terms keep up to this share of copies as they are, so that a table with a few gives the figures that R gives.
_FEW_COPIES = 0.1
_SHARE_FOR_BLOCKS = 0.5  # of the time that is left


class Intake(NamedTuple):
    """The rows, the column names that X came with, a classifier's classes, and notes for the summary.

    If copies were merged, `originals` has the position of the first like each row that was given.
    """

    rows: TrainingRows
    labels: pd.Index | None
    classes: NDArray[Any] | None
    notes: list[str]
    originals: Ints | None = None


@attrs.frozen(eq=False, kw_only=True)
class Checked:
    """The arguments of `fit`, before a design is learnt.

    Attributes:
        weights: Scaled so that the largest is 1. `total_weight` is the observations that they stand for.
    """

    table: pd.DataFrame | Matrix
    labels: pd.Index | None
    y: NDArray[Any]
    classes: NDArray[Any] | None
    loss: Loss
    weights: Floats
    total_weight: float
    groups: Ints | None
    validation: Validation | None

    @classmethod
    def of(cls, settings: Settings, X: Any, y: Any, sample_weight: Any, groups: Any) -> "Checked":
        with as_input_error():
            named = frames.with_names(X)
            is_large = issparse(X) and (
                X.shape[-1] > MOST_DENSE_LEVELS or np.prod(X.shape) > limits.MOST_CELLS
            )
            if is_large and settings.plan.keeps_sparse:
                table = frames.as_sparse(X)
            else:
                table = frames.as_frame(X if named is None else named, takes_text=bool(settings.plan.columns))
        if y is None:
            raise InputError(f"{settings.name} requires y to be passed, but the target y is None.")
        weights, classes = row_weights(sample_weight, n_rows := table.shape[0]), None
        if np.count_nonzero(weights) < 2:
            raise InputError(
                "X has only 1 sample to learn from, and choosing a model takes at least two rows."
            )
        total_weight = float(
            n_rows if sample_weight is None else as_floats(sample_weight, "sample_weight").sum()
        )
        is_survival = (loss := settings.loss) is not None and loss.is_survival
        targets: NDArray[Any] = per_row(follow_up(y) if is_survival else y, "y", n_rows, max_dimensions=2)
        loss = loss and for_targets(loss, y)
        if loss is not None and not settings.is_classifier:
            targets = regression_targets(targets, loss, settings.plan.takes_several_targets)
        else:
            targets, loss, classes = class_targets(targets, loss)
            given, weights = weights, with_class_weight(weights, targets, settings.class_weight)
            total_weight *= effective_share(weights[given > 0] / given[given > 0], given[given > 0])
        codes = group_codes(groups, n_rows)
        warn_of_unlike_indexes(X, y=y, sample_weight=sample_weight, groups=groups)
        return cls(
            table=table,
            labels=None if named is None else named.columns,
            y=targets,
            classes=classes,
            loss=loss,
            weights=weights,
            total_weight=total_weight,
            groups=codes,
            validation=_listed_folds(settings.validation, X, targets, groups, codes),
        )

    def design(
        self, settings: Settings, gaps: Sequence[str] = (), learnt: KnownColumns | None = None
    ) -> tuple[Design, Remarks]:
        """Its columns may still hold the training rows. `settled` gives it without them."""
        targets = self.loss.targets(self.y)
        sample = Sample(self.table, self.labels is not None, self.weights, targets, self.loss, gaps, learnt)
        design, remarks = settings.plan.learn(sample)
        offered = (
            None if self.labels is None else self.table.loc[:, [each.is_offered for each in design.columns]]
        )
        remarks.doubts.extend(suspicions(offered, self.y, self.weights, self.loss))
        return design, remarks

    def values(self, design: Design) -> Matrix:
        return design.read(self.table if issparse(self.table) else self.table.set_axis(design.names, axis=1))[
            0
        ]

    def merged(self, first: Ints) -> "Checked":
        """Keep one of each row's copies, with the weight of them all. `first` has each row's original."""
        kept, positions = np.unique(first, return_inverse=True)
        weights, validation = np.bincount(positions, self.weights), self.validation
        if isinstance(validation, list):
            pairs = Splits(None, validation).within(kept).pairs
            validation = [(positions[training], positions[own]) for training, own in pairs] or None
        return attrs.evolve(
            self,
            table=self.table[kept] if issparse(self.table) else self.table.iloc[kept],
            y=self.y[kept],
            weights=weights / weights.max(),
            total_weight=self.total_weight * self.weights[kept].sum() / self.weights.sum(),
            groups=None if self.groups is None else np.unique(self.groups[kept], return_inverse=True)[1],
            validation=validation,
        )

    def intake(
        self, settings: Settings, merges_copies: bool = True, fits_blocks: bool = True, **more: Any
    ) -> Intake:
        """Learn a design and read the rows through it. If some are copies, start again without those."""
        design, remarks = self.design(settings)
        values = self.values(design) if remarks.values is None else remarks.values
        counted = np.flatnonzero(weights_for(settings.plan, values, self.weights))
        first = originals(values, self.y, n_levels(design), counted)
        if self.classes is not None:  # a class needs two rows to be validated, so a lone one keeps a copy
            for own in (counted[at] for at in pd.Series(counted).groupby(self.y[counted]).indices.values()):
                if (first[own] == own[0]).all():
                    first[own[1:2]] = own[1:2]
        count = np.count_nonzero(first != np.arange(len(first)))
        if count <= design.counts_weights * _FEW_COPIES * len(counted) or not merges_copies:
            return self._with_effects(settings, design, remarks._replace(values=values), fits_blocks, **more)
        merged = self.merged(first)
        intake = merged._with_effects(settings, *merged.design(settings), fits_blocks, **more)
        intake.notes.append(
            f"copies of other rows add weight, but no evidence: {count:,} of {len(counted):,} rows"
        )
        return intake._replace(originals=first)

    def _with_effects(
        self, settings: Settings, design: Design, remarks: Remarks, fits_blocks: bool, **more: Any
    ) -> Intake:
        """If some columns have blocks, learn their effects, and then the design again with those."""
        values = self.values(design) if remarks.values is None else remarks.values
        if design.summaries and fits_blocks:
            rows = self.through(settings, design, Remarks([], []), values, **more).rows
            with share_of_time(_SHARE_FOR_BLOCKS):
                design, remarks = self.design(settings, learnt=with_effects(with_kin(rows)[0]))
            values = self.values(design) if remarks.values is None else remarks.values
        return self.through(settings, design.settled(), remarks, values, **more)

    def through(
        self, settings: Settings, design: Design, remarks: Remarks, values: Matrix, **more: Any
    ) -> Intake:
        """Make the rows of a design's values. `more` is for `TrainingRows`."""
        for doubt in remarks.doubts:
            warn(doubt)
        y, offset, weights = self.y, design.offset(values), weights_for(settings.plan, values, self.weights)
        if (strata := design.strata(values)) is not None:
            y = np.column_stack([y[:, :3], strata.clip(0)])
        if self.loss.is_survival and not weights @ y[:, 1]:
            raise InputError(
                "There are no events among the rows that count: those with weight, and no empty cell."
            )
        rows = TrainingRows(
            X=values,
            y=y,
            targets=self.loss.targets(y),
            weights=weights,
            groups=self.groups,
            loss=self.loss,
            folds=(),
            seed=settings.seed,
            offset=None if offset is None else placed(self.loss, offset),
            design=design,
            n_jobs=settings.n_jobs,
            validation=self.validation,
            unit=self.total_weight / self.weights.sum(),
            **more,
        )
        return Intake(rows, self.labels, self.classes, remarks.notes)


def weights_for(plan: Plan, values: Matrix, weights: Floats) -> Floats:
    """Take the weight from the rows that the model cannot learn from."""
    return weights * ~np.isnan(values).any(axis=1) if plan.needs_complete_rows else weights


def _listed_folds(
    validation: Validation | None, X: Any, y: NDArray[Any], groups: Any, codes: Ints | None
) -> Validation | None:
    """A splitter runs here, once, since it may read the user's own columns and groups."""
    if validation is None or not is_foreign(validation):
        return validation
    X, groups = (
        each if each is None or hasattr(each, "shape") else as_array(each, "X") for each in (X, groups)
    )
    pairs = make_splits(validation, X, y, np.arange(len(y)), None, groups, seed=0)
    warn_of_split_groups(pairs, codes)
    return pairs
