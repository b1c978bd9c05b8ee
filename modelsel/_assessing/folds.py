"""The folds on which all models of a ranking are scored."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

from modelsel._assessing.copies import copies_in
from modelsel._compare.paired import Paired
from modelsel._data.forward import ForwardSplit
from modelsel._data.labels import class_codes
from modelsel._data.splits import (
    Split,
    Splits,
    Validation,
    check_classes,
    is_foreign,
    make_splits,
    warn_of_split_groups,
    with_weight,
)
from modelsel._files.roles import Rows
from modelsel._interfaces.arrays import Floats, Ints, as_count
from modelsel._interfaces.errors import InputError, counted

_FOLDS = 5
_FOLDS_OF_FEW_ROWS, _FEW_ROWS = 10, 1000  # there, a fifth less to train on makes every model look worse
_FIRST_TRAINING = 0.4  # of the rows, in time order. Models of a shorter past say little of the final one
_FEWEST_UNITS = 3
# Two rows that each train the other's model have correlated losses, which forward in time cannot happen. That doubles
# the part of a difference's variance that comes from training. Taking that for half of it kept 95% in simulations.
_OVERLAP = 0.5


@attrs.frozen(eq=False)
class Folds:
    """Pairs of training and validation rows, in the order in which to score them.

    Attributes:
        units: For each row, the independent unit that it belongs to: itself, its copies, its group or a stretch.
    """

    pairs: Sequence[Split]
    units: Ints
    weights: Floats
    go_forward: bool
    notes: list[str]
    doubts: list[str]

    def paired(self, losses: Sequence[Sequence[Floats]]) -> Paired:
        """Pair some models, each with its losses on equally many of the first folds."""
        training, own = zip(*self.pairs[: len(losses[0])], strict=True)
        rows = np.concatenate(own)
        share = min(len(np.unique(rows)) / float(np.mean(list(map(len, training)))), 1.0)
        return Paired(
            np.array([np.concatenate(each) for each in losses]),
            self.weights[rows],
            self.units[rows],
            np.repeat(np.arange(len(own)), list(map(len, own))),
            0.0 if self.go_forward else _OVERLAP * share,
        )


def folds_of(data: Rows, validation: Validation | None, seed: int) -> Folds:
    rows, y = np.flatnonzero(data.weights), data.y.to_numpy()
    labels, classes = class_codes(y) if data.loss.is_categorical else (None, None)
    (originals, kin), notes, doubts = copies_in(data), [], list[str]()
    together = data.groups if data.groups is not None else originals if kin is None else kin
    if data.groups is None and kin is not None:
        notes.append("Rows that share their target and several cells count as a group.")
    if data.time_order:
        pairs = _forward(data, validation, seed)
    elif validation is not None and is_foreign(validation):
        pairs = make_splits(validation, data.X, y, rows, None, data.groups, seed)
        doubts = warn_of_split_groups(pairs, data.groups)
        if any(np.isin(own, training).any() for training, own in pairs):
            notes.append("Rows on both sides of a fold were only tested on.")
    elif isinstance(validation, str) and validation == "loo":
        pairs = make_splits(LeaveOneGroupOut(), data.X, y, rows, None, together, seed)
    else:
        groups = together if len(np.unique(together[rows])) < len(rows) else None
        scheme = _fold_count(data, together[rows], classes) if validation is None else validation
        pairs = make_splits(scheme, data.X, y, rows, classes, groups, seed)
    pairs = [(a[~np.isin(originals[a], originals[b])], b) for a, b in pairs]
    if not all(len(training) for training, _ in pairs):
        raise InputError(
            "All training rows of a fold are also among its validation rows, or copies of those."
        )
    if count := int(np.sum(originals != np.arange(len(y)))):
        notes.append(
            f"The table repeats {counted(count, 'row')}. No fold trains on a copy of a row that it tests."
        )
    splits = Splits(None, with_weight(pairs, data.weights))
    if labels is not None and classes is not None:
        check_classes(splits, labels, classes, rows)
    tested = np.unique(np.concatenate([own for _, own in splits.pairs]))
    go_forward, units = data.time_order or splits.go_forward, together.copy()
    if go_forward and data.groups is None:
        units[tested] = stretches(tested if data.times is None else data.times[tested])
    if (count := len(np.unique(units[tested]))) < _FEWEST_UNITS:
        kind = "group" if data.groups is not None else "time" if data.time_order else "row"
        raise InputError(
            f"The folds test on only {counted(count, kind)}, and an interval needs {_FEWEST_UNITS}."
        )
    # The latest folds are the most like the future.
    return Folds(splits.pairs[:: -1 if go_forward else 1], units, data.weights, go_forward, notes, doubts)


def stretches(times: Ints) -> Ints:
    """Cut rows in time order into stretches of whole moments, whose errors are nearly independent.

    Their number is the root of that of the moments, so that with more rows they are both more and longer.
    """
    ranks = np.unique(times, return_inverse=True)[1]
    n_moments = int(ranks.max()) + 1
    count = min(max(math.isqrt(n_moments), 2 * _FOLDS), n_moments)
    return np.asarray(ranks * count // n_moments)


def _fold_count(data: Rows, units: Ints, classes: Ints | None) -> int:
    if (count := len(np.unique(units))) < _FOLDS:
        kind = "distinct row" if data.groups is None else "group"
        raise InputError(
            f"There are only {counted(count, kind)}, and comparing models needs at least {_FOLDS}."
        )
    if len(units) >= _FEW_ROWS:
        return _FOLDS
    rarest = count if classes is None else int(np.bincount(classes).min())
    return max(min(_FOLDS_OF_FEW_ROWS, count, rarest), _FOLDS)


def _forward(data: Rows, validation: Any, seed: int) -> list[Split]:
    if not isinstance(validation, int | np.integer | None):
        raise InputError(
            "With time, validation must be a number of folds. For a splitter, sort the rows yourself."
        )
    count = _FOLDS if validation is None else as_count(validation, "validation, as a number of folds,", 1)
    cuts = len(data.y) * np.linspace(_FIRST_TRAINING, 1, count, endpoint=False)
    splitter = ForwardSplit(count, data.times, data.loss.is_categorical, seed)
    return splitter.split_at(cuts, len(data.y), data.y, data.groups)
