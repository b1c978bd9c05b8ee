"""Whether a target holds amounts or classes, and the loss that goes with it."""

import re

import pandas as pd

from modelsel._files.cells import CellReader, as_text
from modelsel._files.classes import as_classes, checked_classes
from modelsel._files.spelling.numbers import is_number
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import for_targets
from modelsel._losses.classification import Logistic, Softmax
from modelsel._losses.regression import Poisson, Squared

_MOST_CLASS_CODES = 10


def read_target(
    reader: CellReader, loss: Loss | None, is_category: bool, notes: list[str], cells: pd.Series
) -> pd.Series:
    """Read amounts as floats, and classes as text."""
    if cells.empty:
        raise InputError(f"The target {cells.name!r} is empty in every row.")
    if loss is not None and not loss.is_categorical:
        return reader.numbers(cells)
    if loss is None and not is_category:
        y = reader.target(cells)
        if y.dtype == float and not _are_class_codes(y.dropna()):
            return y
    labels, remarks = as_classes(as_text(cells), is_declared=is_category)
    notes += remarks
    return labels


def _are_class_codes(y: pd.Series) -> bool:
    """Whether there are two values, or a few whole numbers of which none is rare. Counts have a thin tail."""
    counts = y.value_counts()
    if len(counts) == 2:
        return True
    return 1 < len(counts) <= _MOST_CLASS_CODES and _are_whole(y) and counts.min() >= max(5, 0.02 * len(y))


def _are_whole(values: pd.Series) -> bool:
    return bool((values % 1 == 0).all())


def task_of(y: pd.Series, loss: Loss | None) -> tuple[pd.Series, Loss, str]:
    """Return the target as it will be fitted, its loss, and a sentence that says so."""
    if y.dtype != float:
        are_numbers = loss is None and all(map(is_number, y.unique()))
        hint = " If its numbers are amounts, pass --loss squared." if are_numbers else ""
        y = checked_classes(y, hint)
        task = f"Classification: predicting {y.name!r}, with {y.nunique()} classes.{hint}"
        if loss is not None and loss.predictors:
            return y, for_targets(loss, y), task
        return y, Logistic() if y.nunique() == 2 else Softmax(), task
    if loss is not None and loss.is_survival:
        return y, loss, f"Survival: predicting the time {y.name!r} to an event."
    if loss is not None and loss.predictors:
        _check_by_loss(y, loss)
    are_counts = loss == Poisson()
    if loss is not None and loss.support != "real":
        _check_amounts(y, loss, "Counts" if are_counts else "The target")
    hint = (
        " If it is a count, pass --loss poisson." if loss is None and _are_whole(y) and y.min() == 0 else ""
    )
    return (
        y,
        loss or Squared(),
        f"Regression{' on counts' if are_counts else ''}: predicting {y.name!r}.{hint}",
    )


def _check_amounts(y: pd.Series, loss: Loss, subject: str) -> None:
    """Refuse amounts that the loss cannot fit. Its own refusal would not give their rows in the file."""
    lowest = f"row {y.idxmin()} of {y.name!r} has {y.min():g}"
    if y.min() <= 0 and loss.support == "positive":
        hint = " For amounts that can be 0, pass --loss tweedie." if y.min() == 0 else ""
        raise InputError(f"{subject} must be above 0, but {lowest}.{hint}")
    if y.min() < 0:
        raise InputError(f"{subject} must be 0 or more, but {lowest}.")
    if (y > 0).sum() < 2:
        where = f"every row but row {y.idxmax()}" if y.any() else "every row"
        raise InputError(
            f"The target {y.name!r} is 0 in {where}, which is too little to learn and test a rate."
        )


def _check_by_loss(y: pd.Series, loss: Loss) -> None:
    """A loss counts the rows from 0, and a user as the file does."""
    try:
        loss.targets(y.to_numpy())
    except InputError as error:
        told = re.sub(r"\brow (\d+)", lambda row: f"row {y.index[int(row[1])]} of {y.name!r}", str(error))
        raise InputError(re.sub(r"^y\b", "The target", told)) from error
