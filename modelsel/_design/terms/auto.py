"""`terms="auto"`: for each column, the term that suits its kind."""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.column import Column
from modelsel._design.columns.date import Date
from modelsel._design.columns.kinds import learn_columns
from modelsel._design.columns.number import Number
from modelsel._design.encoding import Encoding
from modelsel._design.terms.collinearity import dependent_columns
from modelsel._design.terms.columns import Columns
from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Plain
from modelsel._design.terms.learning import FEWEST_VALUES, MOST_SPLINE_COLUMNS, learn_terms
from modelsel._design.terms.sizes import USUAL_SIZES
from modelsel._design.terms.syntax import parse
from modelsel._design.terms.written import Written, quoted
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss

_MOST_PLAIN_LEVELS = 10
_ROWS_PER_PLAIN_LEVEL = 20  # with fewer, a level's effect is better shrunk


def automatic_terms(
    found: Iterable[Column], columns: Columns, most_knots: int = MOST_SPLINE_COLUMNS, output: int = 0
) -> list[Written]:
    """Write terms for the columns that were `found` in a table. `most_knots` is for all splines together."""
    used = [columns.natural(each.name) for column in found for each in column.inputs if each.width]
    most_knots = min(most_knots, len(columns.counted) // 2) if columns.predictors else most_knots
    size = int(np.clip(most_knots // max(len(used), 1), FEWEST_VALUES, USUAL_SIZES[1]))
    written = [term for each in used for text in _terms(each, columns, size) for term in parse(text)]
    plain = [term for term in written if not term.function]
    # The rows say less of a scale or of extra zeros than of a mean, and a level's estimate may well be infinite.
    shrunk = set(plain) if output else _undetermined(plain, columns)
    written = [parse(f"re({term.text})")[0] if term in shrunk else term for term in written]
    return [
        attrs.evolve(term, output=output)
        for term in written
        if term.function != "re" or _has_repeats(term.names[0], columns)
    ]


def terms_on(
    encoding: Encoding, values: Floats, weights: Floats, targets: Floats, loss: Loss, most_knots: int
) -> Terms:
    """Learn automatic terms from the decoded rows of a plain encoding. `Recoded` gives their values."""
    pairs = zip(encoding.used, encoding.decoded(values, {}).T, strict=True)
    frame = pd.DataFrame({column.name: column.as_cells(cells) for column, cells in pairs}, copy=False)
    columns, found = Columns(frame, weights, targets, {}, loss), learn_columns(frame, weights, True, {})
    outputs = range(len(columns.predictors) or 1)
    return learn_terms(
        [term for at in outputs for term in automatic_terms(found, columns, most_knots, at)], columns
    )


def _has_repeats(name: str, columns: Columns) -> bool:
    return len(columns.as_levels(name).levels) < len(columns.counted)


def _terms(column: Column, columns: Columns, size: int) -> Iterator[str]:
    name = quoted(column.name)
    if isinstance(column, Date):
        for cycle in column.cycles:
            if columns.distinct(column, period := cycle.period) >= FEWEST_VALUES:
                yield f"s({name}, period={period:.10g})"
        if column.is_time_of_day and column.cycles and columns.distinct(column) >= FEWEST_VALUES:
            return
    if isinstance(column, Number) and (count := columns.distinct(column)) >= FEWEST_VALUES:
        yield f"s({name})" if min(count, USUAL_SIZES[1]) <= size else f"s({name}, k={size})"
    else:
        is_constant = isinstance(column, Number) and columns.distinct(column) < 2
        is_plain = not is_constant and _has_telling_levels(column, columns)
        yield name if is_plain else f"re({name})"


def _has_telling_levels(column: Column, columns: Columns) -> bool:
    """Tell whether each level has enough rows and a finite effect, which one of a single class has not."""
    levels = columns.as_levels(column.name)
    if len(levels.levels) > _MOST_PLAIN_LEVELS:
        return False
    codes, targets = columns.values.codes[column.name][columns.counted], columns.targets[columns.counted]
    targets = targets[:, :2] if columns.loss.is_survival else targets  # the time and the event
    least, most = targets.min(axis=0), targets.max(axis=0)
    by_level = (targets[codes == code] for code in range(len(levels.levels)))
    return all(
        len(each) >= _ROWS_PER_PLAIN_LEVEL and ((each > least).any(axis=0) & (each < most).any(axis=0)).all()
        for each in by_level
    )


def _undetermined(plain: list[Written], columns: Columns) -> set[Written]:
    """Find the plain terms that need a penalty: all if they are many for the rows, else the collinear ones."""
    terms = [term for term in learn_terms(plain, columns).terms if isinstance(term, Plain)]
    owners = np.repeat(np.arange(len(terms)), [term.width for term in terms])
    if len(owners) > min(len(columns.counted) / _ROWS_PER_PLAIN_LEVEL, MOST_SPLINE_COLUMNS / 2):
        return set(plain)
    return {
        plain[owners[column]] for column, _ in dependent_columns(terms, columns.values.take(columns.counted))
    }
