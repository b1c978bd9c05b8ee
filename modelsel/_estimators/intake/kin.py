"""Groups that the rows themselves prove: those that a join made of one customer, say."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._data.copies import kin
from modelsel._design.design import Design
from modelsel._interfaces.arrays import Ints
from modelsel._interfaces.predictors import is_coupled
from modelsel._learners.rows import TrainingRows, counted, has_all_rows, validation_of

_FEWEST_GROUPS = 3  # in a class: one to test on, and two to train and to validate on


def n_levels(design: Design) -> Ints:
    return np.array([each.n_levels for each in design.inputs])


def with_kin(rows: TrainingRows) -> tuple[TrainingRows, list[str]]:
    """Group rows that are nearly copies, unless the user has said how to validate. Also give a note, if it does."""
    is_told = rows.groups is not None or validation_of(rows) is not None or rows.design.counts_weights
    if is_told or not has_all_rows(rows):
        return rows, []
    y = rows.y[:, 0] if is_coupled(rows.loss) and rows.y.ndim == 2 else rows.y  # a survival model's time
    if (groups := kin(rows.X, y, n_levels(rows.design), counted(rows))) is None:
        return rows, []
    groups = without_rare_classes(groups, rows.y) if rows.loss.is_categorical else groups
    note = f"rows that share their target and several cells were validated together, in {groups.max() + 1:,} groups"
    return attrs.evolve(rows, groups=groups), [note]


def without_rare_classes(groups: Ints, y: NDArray[Any]) -> Ints:
    """Dissolve the groups of a class that has few, since its rows must stay free to fill the folds."""
    is_rare = pd.Series(groups).groupby(y).transform("nunique").to_numpy() < _FEWEST_GROUPS
    return np.asarray(pd.factorize(np.where(is_rare, -1 - np.arange(len(groups)), groups))[0])
