"""From a table and the user's options to the rows that a model is fitted to."""

import re
from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.capabilities import refuses_negatives
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._losses.classification import Logistic, Softmax
from modelsel._losses.regression import Poisson, Squared
from modelsel._tables import cells
from modelsel._tables.reading import Table, counted, is_empty

FEWEST_ROWS = 10
_FEWEST_OF_A_CLASS = 3  # one to test on, one to validate on and one to train on
_MOST_CLASS_CODES = 10
_SUMMARY = re.compile(r"(grand |sub-?)?((?P<total>totals?|sum)|average|mean)\s?:?", re.IGNORECASE)


@attrs.frozen(kw_only=True)
class Roles:
    """What the user said of the columns."""

    target: str
    loss: Loss | None = None
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time_order: bool = False


@attrs.frozen(eq=False, kw_only=True)
class Rows:
    """The usable rows. `task` says in words what is to be learnt, and `notes` what was left out.

    With `time_order` the rows are in the order of time. `times` then numbers their moments from 0, and rows
    of the same moment share a number. It is None if the order of the file is all that is known.
    """

    X: pd.DataFrame
    y: pd.Series
    weights: Floats
    groups: Ints | None
    time_order: bool
    loss: Loss
    task: str
    notes: tuple[str, ...]
    times: Ints | None = None

    def take(self, rows: Ints) -> "Rows":
        return attrs.evolve(
            self,
            X=self.X.iloc[rows],
            y=self.y.iloc[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )


def prepare(table: Table, roles: Roles) -> Rows:
    if roles.group and roles.time_order:
        raise InputError("--group and --time-order ask for different splits; pass one of them.")
    target = table.find(roles.target, "--target")
    weight = table.find(roles.weight, "--weight") if roles.weight else None
    group = table.find(roles.group, "--group") if roles.group else None
    categories = {table.find(name, "--category") for name in roles.category} | table.categories
    ignored = {table.find(name, "--ignore") for name in roles.ignore}
    if target in (weight, group, *ignored):
        raise InputError(
            f"Column {target!r} is the target, so it cannot be a weight, a group or ignored too."
        )

    notes = list(table.notes)
    rows = _without(table.cells, is_empty(table.cells[target]), f"without a value of {target!r}", notes)
    y = _target(rows[target], table, roles.loss, target in categories)
    rows = _without(rows, y.isna(), f"with a missing value of {target!r}", notes)
    weights = pd.Series(1.0, index=rows.index) if weight is None else _weights(rows[weight], table)
    rows = _without(rows, weights == 0, "of weight 0", notes)
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"The table has {counted(len(rows), 'usable row')}; fitting and testing need at least {FEWEST_ROWS}."
        )
    y = y[rows.index]
    _refuse_totals(rows, y)

    inputs = {
        name: cells.as_category(column) if name in categories else cells.as_input(column, table.dialect)
        for name, column in rows.items()
        if name not in (target, weight, group, *ignored)
    }
    for name in table.unnamed:
        if name in inputs:
            _refuse_unless_row_numbers(inputs.pop(name))
            notes.append(f"Left out {name}, which has no name and numbers the rows.")
    if not inputs:
        raise InputError(f"The table has no column to predict {target!r} from.")
    y, loss, task = _task(y, roles.loss)
    return Rows(
        X=pd.DataFrame(inputs),
        y=y,
        weights=weights[rows.index].to_numpy(),
        groups=None if group is None else _groups(rows[group]),
        time_order=roles.time_order,
        loss=loss,
        task=task,
        notes=tuple(notes),
    )


def _without(rows: pd.DataFrame, unusable: pd.Series, why: str, notes: list[str]) -> pd.DataFrame:
    if unusable.any():
        notes.append(
            f"Left out {counted(unusable.sum(), 'row')} {why}, the first in row {unusable.idxmax()}."
        )
    return rows[~unusable]


def _target(column: pd.Series, table: Table, loss: Loss | None, is_category: bool) -> pd.Series:
    if loss is not None and not loss.is_categorical:
        return cells.as_numbers(column, table.dialect)
    if loss is None and not is_category:
        return cells.as_target(column, table.dialect)
    try:
        return cells.as_numbers(column, table.dialect).astype("category")
    except InputError:
        return cells.as_category(column)


def _weights(column: pd.Series, table: Table) -> pd.Series:
    weights = cells.as_numbers(column, table.dialect)
    for row in weights.index[~(weights >= 0)]:
        raise InputError(f"Weights must be 0 or more, but row {row} of {column.name!r} has {column[row]!r}.")
    return weights


def _groups(column: pd.Series) -> Ints:
    for row in column.index[is_empty(column)]:
        raise InputError(f"Every row needs a group, but row {row} of {column.name!r} is empty.")
    return np.asarray(pd.factorize(column)[0])


def _refuse_totals(rows: pd.DataFrame, y: pd.Series) -> None:
    """A spreadsheet's first or last row often sums or averages the others."""
    for row in rows.index[[-1, 0]]:
        labels = [
            match
            for name, cell in rows.loc[row].items()
            if (match := _SUMMARY.fullmatch(str(cell))) and (rows[name] == cell).sum() == 1
        ]
        is_summary = any(match["total"] for match in labels)
        if y.dtype == float:
            others = y.drop(row)
            is_summary |= others.abs().max() * 2 < abs(y[row]) and np.isclose(others.sum(), y[row], rtol=1e-3)
            is_summary |= bool(labels) and np.isclose(others.mean(), y[row], rtol=1e-2)
        if is_summary:
            raise InputError(f"Row {row} looks like the totals or means of the other rows. Delete it.")


def _refuse_unless_row_numbers(column: pd.Series) -> None:
    if column.dtype != float or not (column.is_unique and (column % 1 == 0).all()):
        raise InputError(
            f"The header gives {column.name} no name. Name it, or pass --ignore {column.name!r}."
        )


def _task(y: pd.Series, loss: Loss | None) -> tuple[pd.Series, Loss, str]:
    """The target as it will be fitted, its loss, and a sentence that says so."""
    counts = y.value_counts()[lambda count: count > 0]
    whole = y.dtype == float and bool((y % 1 == 0).all())
    # A few whole numbers, none of them rare, are class codes. Counts have a thin tail.
    codes = whole and 1 < len(counts) <= _MOST_CLASS_CODES and counts.min() >= max(5, 0.02 * len(y))
    two = len(counts) == 2
    if y.dtype == float and (loss is not None or not (codes or two)):
        kind, values = (
            ("Regression on counts", "Counts") if loss == Poisson() else ("Regression", "The target")
        )
        if loss is not None and refuses_negatives(loss) and y.min() < 0:
            raise InputError(
                f"{values} must be 0 or more, but row {y.idxmin()} of {y.name!r} has {y.min():g}."
            )
        hint = " If it is a count, pass --loss poisson." if loss is None and whole and y.min() == 0 else ""
        return y, loss or Squared(), f"{kind}: predicting {y.name!r}.{hint}"
    if len(counts) < 2:
        raise InputError(f"The target {y.name!r} has only one class, {counts.index[0]!r}.")
    if counts.min() < _FEWEST_OF_A_CLASS:
        raise InputError(
            f"Class {counts.idxmin()!r} of {y.name!r} has only {counted(counts.min(), 'row')}, and each class needs "
            f"{_FEWEST_OF_A_CLASS}. Correct its spelling, merge it with another class or delete its rows."
        )
    hint = " If its numbers are amounts, pass --loss squared." if y.dtype == float else ""
    task = f"Classification: predicting {y.name!r}, with {len(counts)} classes.{hint}"
    return _labels(y.astype(object)), Logistic() if len(counts) == 2 else Softmax(), task


def _labels(y: pd.Series) -> pd.Series:
    """Class labels as the table shows them: 1 and not 1.0."""
    if isinstance(y.iloc[0], str):
        return y
    return y.astype(np.int64) if all(label % 1 == 0 and abs(label) < 2**53 for label in y) else y.map(str)
