"""A table's columns as a saved model was trained on them, whatever this table's cells look like."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column
from modelsel._design.columns.date import Date
from modelsel._design.columns.number import Duration, Number
from modelsel._design.terms.formula import Formula, written_in
from modelsel._files.cells import CellReader, as_text
from modelsel._files.conventions import Reading
from modelsel._files.formats.table import Table, trimmed
from modelsel._files.spelling.numbers import CURRENCY
from modelsel._interfaces.errors import InputError, listed

ROLE = "an input of the model"

_TRUTH = {"true": "1", "false": "0"}
# pandas reads these as empty cells, so a model that was fitted in Python has no such levels.
_READ_AS_EMPTY = ("NA", "N/A", "NaN", "nan", "None", "NULL", "null")
_CODE = re.compile(r"[-+]?(?:\d+(?:\.\d*|,\d\d?)?|\.\d+)(?:[eE][-+]\d{1,3})?")
_SAME_UNITS = {"EUR": "€", "USD": "$", "US$": "$", "GBP": "£"}


def read_inputs(
    table: Table, columns: Sequence[Column], training: Reading
) -> tuple[dict[str, pd.Series], list[str]]:
    """Return the cells of these columns by name, and notes on them."""
    columns = [column.as_given for column in columns]
    found = pd.Index([table.find(column.name, ROLE) for column in columns])
    for name in found[found.duplicated()]:
        raise InputError(
            f"The model has two inputs that are spelt like {name!r}, and the table has only that one."
        )
    by_name = dict(zip(found, columns, strict=True))
    texts = {name for name, column in by_name.items() if not isinstance(column, Number)}
    reader = CellReader(table, [name for name in table.cells if name not in texts], training)
    inputs = {
        column.name: _values(column, table.cells[name], reader, name in table.texts)
        for name, column in by_name.items()
    }
    reader.check()
    notes = reader.notes()
    for name, column in by_name.items():
        if isinstance(column, Number) and not isinstance(column, Date):
            unit, trained_unit = reader.units.get(name, ""), training.units.get(column.name, "")
            _check_unit(table.cells[name], unit, trained_unit)
            if unit == "%" and not trained_unit and max(-column.low, column.high) > 1:
                inputs[column.name] *= 100
                notes.append(f"But {name!r} did not hold fractions in training, so 12% counts as 12 there.")
            elif trained_unit == "%" and not unit and (inputs[column.name].abs() > 1).any():
                notes.append(
                    f"Warning: {name!r} had percent signs in training and has none here, so 2 counts as 200%."
                )
    imputed = (each.name for each in columns if isinstance(each, Number) and each.imputes_gaps)
    if gaps := [name for name in imputed if inputs[name].hasnans]:
        notes.append(f"Warning: Empty cells count as their column's mean in training, in {listed(gaps)}.")
    return inputs, notes


def levels_of(columns: Sequence[Column]) -> set[str]:
    return {level for each in columns if isinstance(each, Category) for level in each.levels if level}


def curves_in(terms: Formula) -> list[str]:
    """Name the columns that these terms fit a curve to."""
    return [
        each.source
        for term in written_in(terms) or ()
        if term.function in ("s", "te")
        for each in term.columns
    ]


def _values(column: Column, cells: pd.Series, reader: CellReader, is_typed_text: bool) -> pd.Series:
    if isinstance(column, Category):
        return _levels(cells, column.levels, is_typed_text)
    if isinstance(column, Date):
        reader.known_years[cells.name] = _year(column.low), _year(column.high)
        return (
            reader.times_of_day(cells)
            if column.is_time_of_day
            else reader.dates(cells, in_utc=bool(column.zone))
        )
    if not isinstance(column, Number):  # a plugin's kind reads text
        return as_text(cells)
    if isinstance(column, Duration):
        return reader.durations(cells)
    if cells.dtype == object and (column.low, column.high) == (0, 1):  # it may have held booleans
        cells = cells.map(lambda text: _TRUTH.get(text.casefold(), text)).astype(object)
    return reader.numbers(cells)


def _year(days: float) -> int:
    return 1970 + int(days // 365.2425)


def _check_unit(cells: pd.Series, unit: str, trained_unit: str) -> None:
    """Refuse a unit other than that of training. Money and percentages may have been bare numbers there."""
    is_same = _SAME_UNITS.get(unit, unit) == _SAME_UNITS.get(trained_unit, trained_unit)
    if unit and not is_same and (trained_unit or not (unit == "%" or CURRENCY.fullmatch(unit))):
        row, text = next((row, text) for row, text in cells.items() if unit.split()[0] in text)
        trained = f"in {trained_unit}" if trained_unit else "without a unit"
        raise InputError(
            f"Column {cells.name!r} holds numbers, but row {row} has {text!r}, and the model was trained on numbers "
            f"{trained}. Convert them if need be, and remove the unit."
        )


def _levels(cells: pd.Series, levels: Sequence[str | None], is_typed_text: bool) -> pd.Series:
    """Spell levels as the model does. Its table may have had 1.0 for 1, True for TRUE or NaN for NA."""
    known = {level: level for level in levels if level is not None}
    alike = dict.fromkeys(_READ_AS_EMPTY if None in levels else ()) | {_key(level): level for level in known}
    # 1.10 is not the level 1.1 if the file's type or the levels show that such digits are text.
    if is_typed_text or len(set(map(_key, known))) < len(known):
        alike = {key: level for key, level in alike.items() if not isinstance(key, Decimal)}
    codes, distinct = pd.factorize(as_text(cells))
    names = [known.get(text) or alike.get(_key(text), text) for text in map(str, distinct)]
    return pd.Series(np.array([*names, None], dtype=object)[codes], index=cells.index, dtype=object)


def _key(level: str) -> str | Decimal:
    text = trimmed(level)
    if _CODE.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return text.casefold() if text.casefold() in _TRUTH else text
