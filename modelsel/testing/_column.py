"""What a kind of column must satisfy."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modelsel._design.columns.plugged import Plugged
from modelsel._interfaces.column_kind import ColumnKind
from modelsel._saving.plain import read_plain, write_plain


class Example(NamedTuple):
    kind: ColumnKind
    cells: pd.Series

    def learn(self) -> Plugged:
        return Plugged.learn(self.kind, self.cells.copy(), np.ones(len(self.cells)), centred=True).settled()

    def expect(self, expected: pd.DataFrame, column: Plugged, cells: pd.Series, case: str) -> None:
        name = type(self.kind).__name__
        try:
            found = pd.DataFrame(column.parts(cells), cells.index).loc[expected.index]
        except Exception as error:
            raise AssertionError(f"{name}.encode raised {type(error).__name__} {case}: {error}") from error
        if not np.allclose(found, expected, 1e-9, 1e-12, equal_nan=True):
            raise AssertionError(f"{name}.encode gives\n{found[:3]}\n{case}, but otherwise\n{expected[:3]}")

    def encoded(self, column: Plugged) -> pd.DataFrame:
        return pd.DataFrame(column.parts(self.cells.copy()), self.cells.index)


def examples(kind: ColumnKind, cells: ArrayLike | None = None) -> Iterator[Example]:
    usual = np.random.default_rng(0).uniform(1, 300, 20).round(1)
    yield Example(kind, pd.Series(usual if cells is None else cells, name="cells").reset_index(drop=True))


def cells_are_independent(example: Example) -> None:
    every = example.encoded(column := example.learn())
    for rows in ([0], [-1, 0]):
        example.expect(every.iloc[rows], column, example.cells.iloc[rows], "for a few rows by themselves")


def takes_empty_cells(example: Example) -> None:
    every = example.encoded(column := example.learn())
    example.expect(every[1:], column, example.cells.where(example.cells.index > 0), "beside an empty cell")


def takes_text(example: Example) -> None:
    every = example.encoded(column := example.learn())
    example.expect(
        every, column, example.cells.map(str, na_action="ignore").astype(object), "for a file's text"
    )


def survives_saving(example: Example) -> None:
    """One instance serves every column and every fit, and a loaded model has a new one."""
    every = example.encoded(column := example.learn())
    loaded = read_plain(json.loads(json.dumps(write_plain(column.learnt))))
    example._replace(cells=example.cells[:5]).learn()
    again = attrs.evolve(column, learnt=loaded)
    example.expect(every, again, example.cells, "after saving, and after learning from other cells")
