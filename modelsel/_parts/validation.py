"""Turning the `validation` argument into folds."""

import math
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelsel._interfaces.arrays import Floats, Ints, as_array, as_count, refuse_where
from modelsel._interfaces.errors import InputError

Split = tuple[Ints, Ints]


@attrs.frozen
class Holdout:
    """One shuffled split with `ceil(ratio * N)` validation rows.

    Classes keep their proportions. Groups stay whole, so the count is then as near as they allow.
    """

    ratio: float = attrs.field(default=0.5)

    @ratio.validator
    def _check_ratio(self, _: object, ratio: float) -> None:
        if not (isinstance(ratio, Real) and 0 < float(ratio) < 1):
            raise InputError(f"The hold-out ratio must lie between 0 and 1, not {ratio!r}.")


@runtime_checkable
class Splitter(Protocol):
    """scikit-learn's protocol for cross-validation."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


Scheme = Holdout | int | np.integer | str | Splitter
"""A way to validate that applies to any number of rows."""

Validation = Scheme | Iterable[tuple[ArrayLike, ArrayLike]]


def make_splits(
    validation: Validation,
    X: Floats,
    y: NDArray[Any],
    rows: Ints,
    classes: Ints | None,
    groups: Ints | None,
    seed: int,
) -> list[Split]:
    """The training and validation rows of each fold. Our own schemes split only `rows`, which have weight."""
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
            "validation must be a number of folds, Holdout(ratio), 'loo', a scikit-learn splitter or "
            f"(training rows, validation rows) pairs, not {validation!r}."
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
