"""Some rows of every part, as one table. It settles what the columns hold, so that all parts are read alike."""

from functools import partial

import attrs
import numpy as np
import pandas as pd

from modelsel._data import limits
from modelsel._data.chunks.tree import itself, tree_sum
from modelsel._files.cells import as_written
from modelsel._files.classes import FEWEST_OF_A_CLASS
from modelsel._files.folder.parts import Folder, PartReader
from modelsel._files.formats.table import Table, is_empty
from modelsel._files.roles import row_numbers
from modelsel._interfaces.arrays import Bools
from modelsel._interfaces.errors import InputError

_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000
_WITNESSES = 20  # of a column that is empty in all drawn rows
_MOST_TARGETS = 5 * limits.MOST_CLASSES  # a class may have several spellings


@attrs.frozen(eq=False)
class _Glance:
    """Some rows of several parts, of which `first` is the first. A row that was not drawn has a rare target or cell."""

    first: str
    table: Table
    is_drawn: Bools

    def thinned(self, target: str) -> "_Glance":
        codes = pd.factorize(self.table.cells[self.table.find(target, "--target")])[0]
        is_early = pd.Series(codes).groupby(codes).cumcount().to_numpy() < FEWEST_OF_A_CLASS
        is_kept = self.is_drawn | (is_early & (codes.max() < _MOST_TARGETS))
        for name in self.table.cells.columns[is_empty(self.table.cells[is_kept]).all()]:
            is_kept[np.flatnonzero(~is_empty(self.table.cells[name]))[:_WITNESSES]] = True
        return _Glance(
            self.first, attrs.evolve(self.table, cells=self.table.cells[is_kept]), self.is_drawn[is_kept]
        )


def pilot_of(folder: Folder, reader: PartReader) -> Table:
    """Draw rows from every part, and from every class however rare. Their labels name their parts."""
    work, join = partial(_glance_at, reader, len(folder.names)), partial(_joined, reader.target)
    glance: _Glance = tree_sum(work, [(name,) for name in folder.names], join, itself)
    return glance.table


def _glance_at(reader: PartReader, n_parts: int, name: str) -> _Glance | None:
    if (table := reader.table(name)) is None:
        return None
    notes: list[str] = []
    cells = table.cells.drop(columns=row_numbers(table.cells, table.unnamed, notes))
    count = 1 + min(_MOST_ROWS, _MOST_CELLS // cells.shape[1]) // n_parts
    is_drawn = np.random.default_rng(0).permutation(len(cells)) < count
    glance = _Glance(name, attrs.evolve(table, cells=cells, notes=notes), is_drawn).thinned(reader.target)
    labelled = glance.table.cells.rename(index=lambda row: f"{row} ({name})")
    return attrs.evolve(glance, table=attrs.evolve(glance.table, cells=labelled))


def _joined(target: str, first: _Glance, second: _Glance) -> _Glance:
    ours, theirs = first.table.cells, second.table.cells
    for name in ours.columns.symmetric_difference(theirs.columns):
        has, lacks = (first.first, second.first) if name in ours else (second.first, first.first)
        raise InputError(
            f"All parts must have the same columns, but {lacks} lacks {name!r}, which {has} has."
        )
    unlike = [name for name in ours if ours[name].dtype != theirs[name].dtype]
    cells = pd.concat(
        [each.assign(**{name: as_written(each[name]) for name in unlike}) for each in (ours, theirs)]
    )
    categories = first.table.categories | second.table.categories
    table = attrs.evolve(
        first.table, cells=cells, categories=categories, texts=first.table.texts & second.table.texts
    )
    return _Glance(first.first, table, np.append(first.is_drawn, second.is_drawn)).thinned(target)
