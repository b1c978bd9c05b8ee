"""`terms="auto"`: for each column, the term that suits its kind."""

from collections.abc import Iterator

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._tables.columns import Category, Column, Date, LeftOut
from modelsel._tables.dates import period_of
from modelsel._tables.kinds import learn_columns
from modelsel._tables.terms.collinearity import dependent_columns
from modelsel._tables.terms.kinds import Plain
from modelsel._tables.terms.learning import FEWEST_VALUES, MOST_SPLINE_COLUMNS, Columns, learn_terms
from modelsel._tables.terms.sizes import USUAL_SIZES
from modelsel._tables.terms.syntax import Written, parse, quoted
from modelsel._tables.terms.values import Measure

_MOST_PLAIN_LEVELS = 10
_ROWS_PER_PLAIN_LEVEL = 20  # with fewer, a level's effect is better shrunk


def automatic_terms(
    columns: Columns, weights: Floats, most_knots: int = MOST_SPLINE_COLUMNS
) -> tuple[list[Written], list[Column]]:
    """The terms, and what the table's columns were found to hold. `most_knots` is for all splines together."""
    found = learn_columns(columns.frame, weights, centred=True)
    used = [columns.natural(each.name) for each in found if each.width]
    size = int(np.clip(most_knots // max(len(used), 1), FEWEST_VALUES, USUAL_SIZES[1]))
    texts = [text for each in used if not isinstance(each, LeftOut) for text in _terms(each, columns, size)]
    written = [term for text in texts for term in parse(text)]
    shrunk = _undetermined([term for term in written if not term.function], columns)
    written = [parse(f"re({term.text})")[0] if term in shrunk else term for term in written]
    return [
        term for term in written if term.function != "re" or _has_repeats(term.columns[0], columns)
    ], found


def _has_repeats(name: str, columns: Columns) -> bool:
    return len(columns.as_levels(name).levels) < len(columns.counted)


def _terms(column: Measure | Category, columns: Columns, size: int) -> Iterator[str]:
    name = quoted(column.name)
    if isinstance(column, Date):
        for cycle in column.cycles:
            if columns.distinct(column, period := period_of(cycle.name)) >= FEWEST_VALUES:
                yield f"s({name}, period={period:.10g})"
        if column.is_time_of_day and column.cycles and columns.distinct(column) >= FEWEST_VALUES:
            return
    if not isinstance(column, Category) and (count := columns.distinct(column)) >= FEWEST_VALUES:
        yield f"s({name})" if min(count, USUAL_SIZES[1]) <= size else f"s({name}, k={size})"
    else:
        is_constant = not isinstance(column, Category) and columns.distinct(column) < 2
        is_plain = not is_constant and _has_telling_levels(column, columns)
        yield name if is_plain else f"re({name})"


def _has_telling_levels(column: Measure | Category, columns: Columns) -> bool:
    """Whether each has enough rows, and a finite effect: not all of one class, say, nor all counts of 0."""
    levels = columns.as_levels(column.name)
    if len(levels.levels) > _MOST_PLAIN_LEVELS:
        return False
    codes, targets = columns.values.codes[column.name][columns.counted], columns.targets[columns.counted]
    least, most = targets.min(axis=0), targets.max(axis=0)
    by_level = (targets[codes == code] for code in range(len(levels.levels)))
    return all(
        len(each) >= _ROWS_PER_PLAIN_LEVEL and ((each > least).any(axis=0) & (each < most).any(axis=0)).all()
        for each in by_level
    )


def _undetermined(plain: list[Written], columns: Columns) -> set[Written]:
    """The plain terms that need a penalty after all: all if they are many for the rows, else the collinear ones."""
    terms = [term for term in learn_terms(plain, columns).terms if isinstance(term, Plain)]
    owners = np.repeat(np.arange(len(terms)), [term.width for term in terms])
    if len(owners) > min(len(columns.counted) / _ROWS_PER_PLAIN_LEVEL, MOST_SPLINE_COLUMNS / 2):
        return set(plain)
    return {
        plain[owners[column]] for column, _ in dependent_columns(terms, columns.values.take(columns.counted))
    }
