"""From the X of `predict` to the values that a fitted model reads."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

import pandas as pd

from modelsel._data.chunks.collections import is_dask, lazily
from modelsel._design import frames
from modelsel._design.design import Design
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.arrays import Matrix, issparse
from modelsel._interfaces.errors import InputError, as_input_error, listed, warn


def answered(fitted: Fitted, answer: Callable[[Matrix], Any], X: Any) -> Any:
    """Apply `answer` to the values of these rows. For Dask's rows, return a Dask array that is not yet computed."""
    design = fitted.predictor.design
    if is_dask(X):
        return lazily(partial(answered, fitted, answer), answer(design.usual_values()), X)
    return answer(values_of(fitted, X))


def values_of(fitted: Fitted, X: Any) -> Matrix:
    if is_dask(X):
        raise InputError("This needs all rows in one place. Compute Dask's rows first.")
    try:
        with as_input_error():
            table = _table(fitted, X)
    except TypeError as error:
        raise InputError(f"X must be a table, an array, a dict or a list of dicts: {error}") from error
    values, concerns = fitted.predictor.design.read(table)
    for concern in concerns:
        warn(concern)
    return values


def absent_groupings(fitted: Fitted, X: Any) -> list[str]:
    if not (optional := fitted.predictor.design.optional):
        return []
    named = X if is_dask(X) else frames.with_names(X)
    return sorted(optional - set(map(str, getattr(named, "columns", optional))))


def _table(fitted: Fitted, X: Any) -> pd.DataFrame | Matrix:
    """Find the columns by their names if both X and the training rows have them, and otherwise by position."""
    X = X.to_dict() if isinstance(X, pd.Series) and X.index.equals(fitted.labels) else X  # a table's row
    design, named = fitted.predictor.design, frames.with_names(X)
    name = fitted.estimator_name
    if named is not None and (fitted.labels is not None or isinstance(X, Mapping | list | tuple)):
        for record in X if isinstance(X, list | tuple) else ():
            _check_names(design.needed, record)  # a misspelt key would pass for an empty cell
        if (
            len(named) == 1 and named.columns.tolist() == design.names
        ):  # a service cannot wait for more checks
            return named
        _check_names(design.needed, named.columns.tolist())
        _warn_of_misspelt(design, named.columns.tolist())
        return frames.as_frame(named)
    if design.reads_sparse and issparse(X):
        table = frames.as_sparse(X)
    else:
        table = frames.as_frame(X if named is None else named, takes_text=design.takes_text)
    if table.shape[1] != len(design.names):
        raise InputError(
            f"X has {table.shape[1]} features, but {name} is expecting {len(design.names)} features as input."
        )
    if fitted.labels is not None and all(isinstance(label, str) for label in fitted.labels):
        warn(
            f"X does not have valid feature names, but {name} was fitted with feature names. "
            "Its columns are taken in order."
        )
    return table if issparse(table) else table.set_axis(design.names, axis=1)


def _check_names(needed: list[str], given: Iterable[object]) -> None:
    present = set(map(str, given))
    if lacking := [repr(name) for name in needed if name not in present]:
        raise InputError(
            f"X lacks the column{'s' * (len(lacking) > 1)} {listed(lacking)}, which the model reads."
        )


def _warn_of_misspelt(design: Design, given: list[object]) -> None:
    """A grouping may be left out, so nothing else would tell of a mistake in its name."""
    if lacking := design.optional.difference(map(str, given)):
        unknown = {str(name).casefold(): name for name in given if str(name) not in design.names}
        for name in sorted(lacking):
            for near in get_close_matches(name.casefold(), unknown, n=1, cutoff=0.8):
                warn(f"X has no column {name!r}, so a typical group is predicted. Is it {unknown[near]!r}?")
