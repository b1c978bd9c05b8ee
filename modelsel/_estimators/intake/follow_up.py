"""A survival model's y: each row's time, whether it ended in the event, and perhaps its start."""

from typing import Any

import numpy as np
import pandas as pd

from modelsel._design import frames
from modelsel._interfaces.arrays import Floats, as_array
from modelsel._interfaces.errors import InputError, as_input_error, listed
from modelsel._losses.cox import COLUMNS, check_follow_up

_NAMES = COLUMNS[:3]
_FORMS = "a table with the columns time, event and perhaps start, or scikit-survival's structured array"


def follow_up(y: Any) -> Floats:
    """Give the columns of Cox's loss, with one stratum for all rows."""
    table, names = _as_table(y)
    targets = np.zeros((len(table), len(COLUMNS)))
    for at, name in enumerate(names):
        targets[:, at] = _numbers(table[name], "numbers" if at != 1 else "0 and 1, or False and True")
    check_follow_up(targets, table.index, names)
    return targets


def _as_table(y: Any) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Also give its names for the time, the event and any start."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        table = pd.DataFrame(y)
        if len(fields) == 2 and table.dtypes.iloc[0].kind == "b":
            return table, fields[::-1]
    else:
        with as_input_error():
            table = frames.with_names(y)
    if table is None:
        if (array := as_array(y, "y")).ndim != 2 or not 2 <= array.shape[1] <= len(_NAMES):
            raise InputError(f"y must be {_FORMS}, but it is an array of shape {array.shape}.")
        table = pd.DataFrame(array, columns=_NAMES[: array.shape[1]])
    if sorted(map(str, table.columns)) not in (sorted(_NAMES), sorted(_NAMES[:2])):
        raise InputError(
            f"y must be {_FORMS}, but its columns are {listed([repr(each) for each in table.columns])}."
        )
    return table, _NAMES[: table.shape[1]]


def _numbers(cells: pd.Series, kind: str) -> Floats:
    if cells.dtype.kind in "mM":
        raise InputError(
            f"{cells.name!r} holds dates or durations. Give it as numbers, such as days since entry."
        )
    numbers = pd.to_numeric(cells if cells.dtype.kind in "biuf" else cells.astype(object), errors="coerce")
    numbers = numbers.to_numpy(np.float64, na_value=np.nan)
    for at in np.flatnonzero(~np.isfinite(numbers))[:1]:
        found = (
            "is empty"
            if pd.isna(cell := cells.iloc[at])
            else f"has {cell if np.isinf(numbers[at]) else repr(cell)}"
        )
        raise InputError(f"{cells.name!r} must hold {kind}, but its row {cells.index[at]} {found}.")
    return np.asarray(numbers)
