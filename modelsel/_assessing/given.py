"""From the arguments of `assess` and `compare_models` to `Rows`. X stays in the form that the user's models expect."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._assessing.chunked_split import with_sample
from modelsel._data.chunks.census import census_of
from modelsel._data.chunks.collections import as_chunks, is_dask
from modelsel._data.dataset import group_codes, per_row, row_weights, warn_of_unlike_indexes
from modelsel._design import frames
from modelsel._design.design import position_of
from modelsel._estimators.intake.follow_up import follow_up
from modelsel._estimators.intake.targets import class_targets, regression_targets
from modelsel._files.roles import FEWEST_ROWS, Rows
from modelsel._interfaces.arrays import Ints, as_floats, issparse, refuse_where
from modelsel._interfaces.errors import InputError, counted
from modelsel._interfaces.loss import Loss
from modelsel._losses.classification import Softmax
from modelsel._problem.checks import check_chunked


def given_rows(X: Any, y: Any, groups: Any, time: Any, sample_weight: Any, loss: Loss | None) -> Rows:
    """Check the arguments, and sort the rows by any time. Without a `loss`, y holds classes."""
    if y is None:
        raise InputError("y is None, but testing a model takes its targets.")
    if is_dask(X):
        return _of_dask(X, y, groups, time, sample_weight, loss)
    X = _with_rows(X)
    n_rows = len(X) if isinstance(X, list) else X.shape[0]
    is_survival = loss is not None and loss.is_survival
    targets: Any = per_row(follow_up(y) if is_survival else y, "y", n_rows, max_dimensions=2)
    events, targets = (targets[:, 1:3], targets[:, 0]) if is_survival else (None, targets)
    if targets.size == n_rows:
        targets = targets.ravel()
    if loss is None:
        targets, loss, _ = class_targets(targets)
    elif events is None:
        loss.targets(targets := regression_targets(targets, loss, may_be_several=True))
    if (count := int(np.count_nonzero(row_weights(sample_weight, n_rows)))) < FEWEST_ROWS:
        raise InputError(
            f"There are {counted(count, 'usable row')}; fitting and testing need at least {FEWEST_ROWS}."
        )
    warn_of_unlike_indexes(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
    times = None if time is None else _ranks(X, time, n_rows)
    rows = Rows(
        X=X,
        y=pd.Series(targets, name=_name_of(y) if events is None else "time")
        if targets.ndim == 1
        else pd.DataFrame(targets),
        weights=np.ones(n_rows) if sample_weight is None else as_floats(sample_weight, "sample_weight"),
        groups=group_codes(_column(X, groups, "groups"), n_rows),
        time_order=times is not None,
        times=times,
        loss=loss,
        task=_task(y, loss),
        notes=(),
        events=events,
    )
    return rows if times is None else rows.take(np.argsort(times, kind="stable"))


def as_table(X: Any) -> Any:
    """Give any X as a pandas table or a sparse matrix, with a column for each cell of a row."""
    if issparse(X):
        return X
    if (named := frames.with_names(X)) is not None:
        return named
    cells = pd.DataFrame(X if isinstance(X, list | pd.Series) else np.reshape(np.asarray(X), (len(X), -1)))
    return cells.infer_objects()


def _with_rows(X: Any) -> Any:
    """Give X a form whose rows can be counted and taken."""
    if issparse(X):
        return X.tocsr()
    if isinstance(X, Mapping) or hasattr(X, "collect"):  # columns by their names, or a lazy table to refuse
        return frames.with_names(X)
    if isinstance(X, list | tuple):
        return list(X)
    if not getattr(X, "shape", ()):
        raise InputError(f"X must be a table, an array or a list of rows, not a {type(X).__name__}.")
    return X


def _column(X: Any, given: Any, name: str) -> Any:
    """Look up an argument that names a column of X. Any other is returned as it is."""
    if not isinstance(given, str | int):
        return given
    if issparse(table := as_table(X)):
        raise InputError(f"With a sparse X, {name} needs a value for each row, not the name of a column.")
    return table.iloc[:, position_of(given, list(map(str, table.columns)), name)]


def _ranks(X: Any, time: Any, n_rows: int) -> Ints:
    """Number the rows' moments from 0, in their order."""
    moments = pd.Series(per_row(_column(X, time, "time"), "time", n_rows)).infer_objects()
    refuse_where(moments.isna().to_numpy(), moments.to_numpy(), "time must have a value in every row")
    if isinstance(moments[0], str):  # the order of other text says nothing of time
        parsed = pd.to_datetime(moments, format="ISO8601", utc=True, errors="coerce")
        rule = "time must hold numbers or dates, or text such as 2024-03-31"
        refuse_where(parsed.isna().to_numpy(), moments.to_numpy(), rule)
        moments = parsed
    ranks, distinct = pd.factorize(moments, sort=True)
    if len(distinct) == 1:
        raise InputError("time is the same in every row, so there is no later row to test on.")
    return np.asarray(ranks)


def _of_dask(X: Any, y: Any, groups: Any, time: Any, sample_weight: Any, loss: Loss | None) -> Rows:
    if loss is not None:
        check_chunked(loss)
    if time is not None:
        raise InputError("Testing in time order needs all rows in one place. Compute Dask's rows first.")
    if not hasattr(X, "columns"):
        raise InputError(
            "assess takes Dask's rows as a data frame. Make one with dask.dataframe.from_dask_array."
        )
    chunks = as_chunks(X, y, sample_weight=sample_weight, groups=groups)
    census = census_of(chunks, is_categorical=loss is None)
    if loss is None:
        loss = Softmax() if census.classes is None else class_targets(census.classes)[1]
    rows = Rows(
        X=None,
        y=pd.Series(name=_name_of(y)),
        weights=np.ones(0),
        groups=None,
        time_order=False,
        loss=loss,
        task=_task(y, loss),
        notes=(),
    )
    return with_sample(rows, attrs.evolve(chunks, census=census, lengths=census.lengths))


def _name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return "y" if name is None or name == "" else str(name)


def _task(y: Any, loss: Loss) -> str:
    if loss.is_survival:
        return "Survival: predicting the time to an event."
    return f"{'Classification' if loss.is_categorical else 'Regression'}: predicting {_name_of(y)!r}."
