"""Turning the `validation` argument into folds."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelsel._data.dataset import Dataset
from modelsel._data.labels import class_codes
from modelsel._interfaces.arrays import Floats, Ints, as_array, as_count, between, refuse_where
from modelsel._interfaces.errors import InputError, warn

Split = tuple[Ints, Ints]


@attrs.frozen
class Holdout:
    """One shuffled split into training and validation rows.

    Classes keep their proportions. Groups stay whole, so the count is then as near as they allow.

    Parameters
    ----------
    ratio : float, default 0.5
        The share of the rows to validate on. Their number is rounded up.
    """

    ratio: float = attrs.field(
        default=0.5, validator=between(0, 1, "The hold-out ratio must lie between 0 and 1")
    )


@runtime_checkable
class Splitter(Protocol):
    """scikit-learn's protocol for cross-validation."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


Scheme = Holdout | int | np.integer | str | Splitter
"""A way to validate that applies to any number of rows."""

Validation = Scheme | Iterable[tuple[ArrayLike, ArrayLike]]


@attrs.frozen(eq=False)
class Splits:
    """The training and validation rows of each fold. Leave-one-out has none, and nor has `validation=None`.

    `scheme` is the rule that made them, or None if they were listed.
    """

    scheme: Scheme | None
    pairs: Sequence[Split]

    @classmethod
    def of(cls, validation: Validation | None, data: Dataset, is_categorical: bool, seed: int) -> Splits:
        scheme = validation if isinstance(validation, Scheme) else None
        classes, codes = class_codes(data.y) if is_categorical else (None, None)
        splits = cls(scheme, [])
        if validation is not None and not splits.is_leave_one_out:
            groups = data.group_labels if is_foreign(validation) else data.groups
            pairs = make_splits(validation, data.X, data.y, data.rows, codes, groups, seed)
            if is_foreign(validation):
                warn_of_split_groups(pairs, data.groups)
            splits = cls(scheme, with_weight(pairs, data.weights))
        if classes is not None and codes is not None:
            check_classes(splits, classes, codes, data.rows)
        return splits

    @property
    def is_leave_one_out(self) -> bool:
        return isinstance(self.scheme, str) and self.scheme == "loo"

    @property
    def go_forward(self) -> bool:
        """Whether each fold validates only on rows after those that it trains on, as in time order."""
        return bool(self.pairs) and all(train.max() < held.min() for train, held in self.pairs)

    def within(self, rows: Ints) -> Splits:
        """Cut each fold down to `rows`, and drop the folds that lose a whole side."""
        cut = [(train[np.isin(train, rows)], held[np.isin(held, rows)]) for train, held in self.pairs]
        return Splits(self.scheme, [(train, held) for train, held in cut if train.size and held.size])


def is_foreign(validation: Validation) -> bool:
    """Whether the folds are a splitter's or were listed, and so not made by our own rules."""
    return isinstance(validation, Splitter | Iterable) and not isinstance(validation, str)


def warn_of_split_groups(pairs: Sequence[Split], groups: Ints | None) -> list[str]:
    """Warn of the first fold that splits a group, and return that warning."""
    for number, (training, validation) in enumerate(pairs):
        if groups is not None and (count := len(np.intersect1d(groups[training], groups[validation]))):
            text = (
                f"validation fold {number} has {count:,} of the groups on both sides, which makes its error "
                "too low. Pass a number of folds, or a splitter that keeps groups whole, such as GroupKFold."
            )
            warn(text)
            return [text]
    return []


def make_splits(
    validation: Validation,
    X: Floats,
    y: NDArray[Any],
    rows: Ints,
    classes: Ints | None,
    groups: Ints | None,
    seed: int,
) -> list[Split]:
    """Make and check the folds. A number of folds or a hold-out splits only `rows`, which have weight."""
    pairs: Iterable[object]
    if isinstance(validation, Holdout | int | np.integer):
        classes, groups = _recoded(classes, rows), _recoded(groups, rows)
        if isinstance(validation, Holdout):
            own = [_hold_out(validation.ratio, len(rows), classes, groups, np.random.default_rng(seed))]
        else:
            own = _run(_k_fold(validation, len(rows), classes, groups, seed), rows[:, None], classes, groups)
        pairs = [(rows[training], rows[held_out]) for training, held_out in own]
    elif isinstance(validation, str) or not isinstance(validation, Splitter | Iterable):
        raise InputError(
            "validation must be a number of folds, Holdout(ratio), 'loo', a scikit-learn splitter, "
            f"(training rows, validation rows) pairs or None, not {validation!r}."
        )
    elif isinstance(validation, Splitter):
        pairs = _run(validation, X, y, groups)
    else:
        pairs = validation
    splits = [_checked(pair, number, len(y)) for number, pair in enumerate(pairs)]
    if not splits:
        raise InputError("validation has no folds. A generator of folds can be used only once.")
    return splits


def _recoded(codes: Ints | None, rows: Ints) -> Ints | None:
    return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]


def _hold_out(
    ratio: float, n_rows: int, classes: Ints | None, groups: Ints | None, rng: np.random.Generator
) -> Split:
    wanted = max(1, math.ceil(round(ratio * n_rows, 9)))  # 0.1 * 30 is a hair above 3
    if groups is not None:
        sizes = np.bincount(groups)
        if len(sizes) < 2:
            raise InputError("groups has a single group, which cannot be on both sides of a split.")
        order = rng.permutation(len(sizes))
        taken = np.abs(np.cumsum(sizes[order])[:-1] - wanted).argmin() + 1
        held = np.isin(groups, order[:taken])
    else:
        order = rng.permutation(n_rows)
        if classes is not None:
            # Spread each class evenly over the order, with one row of each at the far end.
            order = order[np.argsort(classes[order], kind="stable")]
            sizes = np.bincount(classes)
            position = np.concatenate([np.arange(1, size + 1) / size for size in sizes])
            order = order[np.argsort(position, kind="stable")]
        held = np.isin(np.arange(n_rows), order[:wanted])
    return np.flatnonzero(~held), np.flatnonzero(held)


def _k_fold(k: object, n_rows: int, classes: Ints | None, groups: Ints | None, seed: int) -> Splitter:
    from sklearn import model_selection  # slow to import

    folds = as_count(k, "validation, as a number of folds,", 2)
    available, unit = (n_rows, "rows") if groups is None else (groups.max() + 1, "groups")
    if folds > available:
        raise InputError(f"validation asks for {folds} folds, but there are only {available} {unit}.")
    if groups is None:
        kind = model_selection.KFold if classes is None else model_selection.StratifiedKFold
    else:
        kind = model_selection.GroupKFold if classes is None else model_selection.StratifiedGroupKFold
    splitter: Splitter = kind(folds, shuffle=True, random_state=seed)
    return splitter


def _run(splitter: Splitter, X: NDArray[Any], y: NDArray[Any] | None, groups: Ints | None) -> list[Any]:
    with warnings.catch_warnings():
        # A small class is harmless while every fold trains on it, and that is checked later.
        warnings.filterwarnings("ignore", "The least populated class")
        try:
            return list(splitter.split(X, y, groups))
        except ValueError as error:
            raise InputError(f"validation cannot split these rows: {error}") from error


def _checked(pair: Any, number: int, n_rows: int) -> Split:
    name = f"validation fold {number}"
    try:
        training, validation = pair
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a pair: (training rows, validation rows).") from error
    return _rows(training, name, "training", n_rows), _rows(validation, name, "validation", n_rows)


def _rows(values: object, name: str, side: str, n_rows: int) -> Ints:
    rows = as_array(values, name)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise InputError(f"{name} has no {side} rows.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise InputError(f"{name} must give its {side} rows as whole numbers, or as one flag per row of X.")
    rule = f"{name} must take its {side} rows from 0 to {n_rows - 1}"
    refuse_where((rows < 0) | (rows >= n_rows), rows, rule, axis="entry")
    return rows.astype(np.intp)


def with_weight(splits: Sequence[Split], weights: Floats) -> list[Split]:
    """The splits without their rows of zero weight."""
    kept = [(train[weights[train] > 0], held[weights[held] > 0]) for train, held in splits]
    for number, split in enumerate(kept):
        for side, rows in zip(("training", "validation"), split, strict=True):
            if not rows.size:
                raise InputError(f"sample_weight is zero in all {side} rows of validation fold {number}.")
    return kept


def check_classes(splits: Splits, labels: NDArray[Any], codes: Ints, rows: Ints) -> None:
    """Refuse a class that some fold never trains on: its probability would be 0 there, and its loss infinite."""
    counts = np.bincount(codes[rows], minlength=len(labels))
    if not counts.min():
        raise InputError(
            f"sample_weight is zero in every row of class {labels.item(counts.argmin())!r}. Give it some weight, "
            "or drop its rows."
        )
    if splits.is_leave_one_out and counts.min() < 2:
        raise InputError(
            f"y has too few rows of class {labels.item(counts.argmin())!r} ({counts.min()}): leave-one-out "
            "needs two. Add rows of it, merge it with another or drop it."
        )
    for number, (train, _) in enumerate(splits.pairs):
        absent = np.flatnonzero(np.bincount(codes[train], minlength=len(counts)) == 0)
        if absent.size:
            raise InputError(
                f"y has too few rows of class {labels.item(absent[0])!r} ({counts[absent[0]]}): validation "
                f"fold {number} has none to train on. Add rows of it, merge it with another or drop it."
            )
