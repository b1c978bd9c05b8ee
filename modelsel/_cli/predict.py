"""`modelsel predict`."""

import sys
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import pandas as pd

from modelsel._cli.terminal import remark
from modelsel._estimators.base import fitted_of
from modelsel._estimators.estimators import AdaptiveClassifier
from modelsel._estimators.predictor import class_probabilities
from modelsel._interfaces.errors import InputError
from modelsel._report.text import printable
from modelsel._saving.document import load
from modelsel._tables import cells
from modelsel._tables.columns import Category, Column
from modelsel._tables.encoding import listed
from modelsel._tables.reading import Dialect, read_table

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TRUTH = {"true": "1", "false": "0"}


def run(model: Path, source: str, dialect: Dialect, keep: Sequence[str]) -> None:
    estimator = load(model)
    predictor, table = fitted_of(estimator).predictor, read_table(source, dialect)
    copied = table.cells[[table.find(name, "--keep") for name in keep]]
    read = list(compress(predictor.encoding.columns, predictor.kept()))
    found = pd.Index([table.find(column.name, "an input of the model") for column in read])
    for name in found[found.duplicated()]:
        raise InputError(
            f"The model has two inputs that are spelt like {name!r}, and the table has only that one."
        )
    inputs = {column.name: _usual(column) for column in predictor.encoding.columns} | {
        column.name: _values(column, table.cells[name], table.dialect)
        for column, name in zip(read, found, strict=True)
    }
    X, concerns = predictor.encoding.transform(pd.DataFrame(inputs, index=table.cells.index))
    if gaps := [name for name, values in inputs.items() if _has_empty_numbers(values)]:
        concerns.append(f"Empty numbers count as their column's mean in training, in {listed(gaps)}.")
    remark(*table.notes, *(f"Warning: {concern}" for concern in concerns))
    means = predictor.predict(X)
    if isinstance(estimator, AdaptiveClassifier):
        means = class_probabilities(means)
        answers = pd.DataFrame(means, columns=[f"probability_{label}" for label in estimator.classes_])
        answers.insert(0, "prediction", estimator.classes_[means.argmax(axis=1)])
    else:
        answers = pd.DataFrame(means, columns=[f"prediction_{i + 1}" for i in range(means.shape[1])])
        answers = answers.rename(columns={"prediction_1": "prediction"})
    _write(pd.concat([answers, copied.reset_index(drop=True)], axis=1))


def _usual(column: Column) -> str | float | None:
    """Stands in for a column that the model does not read."""
    return column.levels[0] if isinstance(column, Category) else column.mean


def _values(column: Column, found: pd.Series, dialect: Dialect) -> pd.Series:
    """A column as the model was trained on it, whatever this table's cells look like."""
    if isinstance(column, Category):
        return cells.as_levels(found, column.levels, dialect)
    if found.dtype == object and (column.low, column.high) == (0, 1):  # it may have held booleans
        found = found.map(lambda text: _TRUTH.get(text.casefold(), text)).astype(object)
    return cells.as_numbers(found, dialect)


def _has_empty_numbers(values: object) -> bool:
    return isinstance(values, pd.Series) and values.dtype == float and bool(values.hasnans)


def _write(answers: pd.DataFrame) -> None:
    columns = [column if column.dtype.kind in "biuf" else _inert(column) for _, column in answers.items()]
    safe = pd.concat(columns, axis=1).set_axis(_inert(answers.columns.to_series()), axis=1)
    safe.to_csv(sys.stdout.buffer, index=False, encoding="utf-8", errors="backslashreplace")


def _inert(values: pd.Series) -> pd.Series:
    """A leading apostrophe makes a spreadsheet take a cell for text."""
    texts = values.map(printable if sys.stdout.isatty() else str)
    is_formula = texts.str.match(r"[\t\r]|\s*[-=+@]") & ~texts.str.fullmatch(_NUMBER)
    return texts.mask(is_formula, "'" + texts)
