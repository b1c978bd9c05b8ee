"""Targets of one column, and class labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Ints, refuse_where
from modelsel._interfaces.errors import InputError


def class_codes(y: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The sorted classes of `y`, and each row's position among them."""
    labels = one_column(y)
    if labels.dtype.kind == "f":
        refuse_where(~np.isfinite(labels), labels, "y must be finite, without NaN or infinity")
    elif labels.dtype.kind == "O" and set(map(type, labels)) != {str}:
        known = [isinstance(label, str | int | float | np.generic) and label == label for label in labels]
        refuse_where(~np.array(known), labels, "y must have a class label in every row")
    try:
        classes, codes = (
            _sorted_objects(labels) if labels.dtype.kind == "O" else np.unique(labels, return_inverse=True)
        )
    except TypeError as error:
        raise InputError("y mixes text and numbers; give all labels one type.") from error
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes.item(0)!r}; classification needs two.")
    return classes, codes


def _sorted_objects(labels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Sort and number labels that are Python objects. Hashing is many times quicker than NumPy's sort of all rows."""
    positions = {label: position for position, label in enumerate(sorted(set(labels)))}
    return np.array(list(positions), dtype=object), np.fromiter(
        map(positions.get, labels), np.intp, len(labels)
    )


def one_column(y: NDArray[Any]) -> NDArray[Any]:
    if y.size != len(y):
        raise InputError(f"y must be a single column for this loss, but its shape is {y.shape}.")
    return y.ravel()
