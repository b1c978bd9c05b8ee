"""Checks of the arguments of `Problem` and its methods."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from modelsel._interfaces.arrays import (
    Bools,
    Floats,
    Ints,
    Matrix,
    as_array,
    as_floats,
    read_only,
    refuse_entry,
    refuse_where,
)
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._parts.validation import Split
from modelsel._service import plan
from modelsel._service.task import Task

_LARGEST_VALUE = 1e70  # its fourth power, which a net's Hessian can hold, is still finite


def per_row(values: object, name: str, n_rows: int, max_dimensions: int = 1) -> NDArray[Any]:
    array = as_array(values, name)
    if not 1 <= array.ndim <= max_dimensions or 0 in array.shape[1:]:
        raise InputError(f"{name} must have one entry per row of X, but its shape is {array.shape}.")
    if len(array) != n_rows:
        raise InputError(f"X has {n_rows} rows, but {name} has {len(array)}.")
    if array.dtype.kind == "U" and (array == "nan").any():  # NumPy turns NaN in a list of text into text
        return np.asarray(values, dtype=object)
    return array


def moderate(table: Matrix, name: str) -> Matrix:
    if table.size and max(float(table.max()), -float(table.min())) > _LARGEST_VALUE:
        rule = f"{name} must stay within {_LARGEST_VALUE:g} in size, or its powers overflow"
        if issparse(table):
            refuse_entry(table, np.abs(table.data) > _LARGEST_VALUE, rule)
        refuse_where(np.abs(table) > _LARGEST_VALUE, table, rule)
    return table


def memory(max_memory: object) -> float:
    if isinstance(max_memory, bool) or not isinstance(max_memory, Real) or not 0 < float(max_memory) < np.inf:
        raise InputError(f"max_memory must be a number of bytes above 0, not {max_memory!r}.")
    return float(max_memory)


def row_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """The weights, scaled so that the largest is 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_floats(per_row(sample_weight, "sample_weight", n_rows), "sample_weight")
    refuse_where(weights < 0, weights, "sample_weight must be 0 or more")
    if not weights.any():
        raise InputError("sample_weight is zero in every row; at least one weight must be above zero.")
    return np.asarray(weights / weights.max())


def group_codes(groups: ArrayLike | None, n_rows: int) -> Ints | None:
    if groups is None:
        return None
    labels = per_row(groups, "groups", n_rows)
    try:
        refuse_where(labels != labels, labels, "groups must have a label in every row")
        return np.unique(labels, return_inverse=True)[1]
    except TypeError as error:
        raise InputError("groups must have a label in every row, and all labels of one type.") from error


def input_codes(labels: ArrayLike | None, n_columns: int) -> Ints:
    given = np.arange(n_columns) if labels is None else as_array(labels, "input_groups")
    if given.shape != (n_columns,):
        raise InputError(
            f"input_groups must label all {n_columns} columns of X, but its shape is {given.shape}."
        )
    numbers: dict[object, int] = {}
    return read_only(np.array([numbers.setdefault(label, len(numbers)) for label in given.tolist()], np.intp))


def weighted_splits(splits: Sequence[Split], weights: Floats) -> list[Split]:
    """The splits without their rows of zero weight."""
    kept = [(train[weights[train] > 0], held[weights[held] > 0]) for train, held in splits]
    for number, split in enumerate(kept):
        for side, rows in zip(("training", "validation"), split, strict=True):
            if not rows.size:
                raise InputError(f"sample_weight is zero in all {side} rows of validation fold {number}.")
    return kept


def every_class_trains(splits: Sequence[Split], labels: NDArray[Any], codes: Ints, rows: Ints) -> None:
    """A class that a fold never trains on has a probability of 0 there, and an infinite loss."""
    counts = np.bincount(codes[rows], minlength=len(labels))
    if not splits and counts.min() < 2:
        raise InputError(
            f"y has too few rows of class {labels.item(counts.argmin())!r} ({counts.min()}): leave-one-out "
            "needs two. Add rows of it, merge it with another or drop it."
        )
    for number, (train, _) in enumerate(splits):
        absent = np.flatnonzero(np.bincount(codes[train], minlength=len(counts)) == 0)
        if absent.size:
            raise InputError(
                f"y has too few rows of class {labels.item(absent[0])!r} ({counts[absent[0]]}): validation "
                f"fold {number} has none to train on. Add rows of it, merge it with another or drop it."
            )


def can_leave_one_out(task: Task, groups: Ints | None) -> None:
    if groups is not None:
        reason = "would split groups"
    elif not task.model.is_linear:
        reason = f"needs a model that is linear in its weights, unlike {task.model}"
    elif not task.regularizer.is_quadratic:
        reason = f"needs a quadratic regularizer, unlike {task.regularizer}"
    elif task.is_sparse:
        reason = "needs a dense X"
    elif plan.form_of(task) is plan.Form.MATRIX_FREE and not plan.has_room(task, len(task.layout.layer)):
        reason = "needs a factor of the Hessian, which would not fit in max_memory"
    elif len(task.rows) < 2:
        raise InputError("validation='loo' needs at least two rows.")
    else:
        return
    raise InputError(f"validation='loo' {reason}. Pass a number of folds.")


def as_kappa(values: ArrayLike, names: Sequence[str], task: Task) -> Floats:
    kappa = as_floats(values, "kappa")
    if kappa.ndim == 0:
        kappa = np.full(len(names), kappa)
    if kappa.shape != (len(names),):
        raise InputError(f"kappa must be one number or {len(names)}, but its shape is {kappa.shape}.")
    if len(names) > 1 or not plan.has_closed_form(task):
        rule = "kappa must be 0 or more (except a single kappa in linear least squares)"
        refuse_where(kappa < 0, kappa, rule, axis="entry")
    return read_only(kappa)


def as_mask(values: ArrayLike | None, layout: Layout) -> Bools:
    if values is None:
        return read_only(np.ones(len(layout.layer), dtype=bool))
    flags = as_array(values, "mask")
    if flags.shape != layout.layer.shape:
        raise InputError(
            f"mask must have one flag for each of the {len(layout.layer)} weights, biases too, "
            f"but its shape is {flags.shape}."
        )
    if flags.dtype != bool:
        refuse_where((flags != 0) & (flags != 1), flags, "mask must hold True or False", axis="entry")
    mask = flags.astype(bool)
    refuse_where(~(mask | layout.penalized), mask, "mask must keep the output bias", axis="entry")
    return read_only(mask)
