"""The matrix in which a design's blocks get their weights, and the columns that those weights make."""

from typing import NamedTuple

import attrs
import numpy as np

from modelsel._design.columns.column import Column, Telling
from modelsel._design.columns.plugged import InTraining
from modelsel._design.columns.sums import Sums, side_by_side
from modelsel._design.design import Design
from modelsel._design.encoding import Encoding
from modelsel._design.few_rows import FEWEST_ROWS
from modelsel._interfaces.arrays import Floats, Matrix

_MOST_TELLING = 6
_MOST_LEVELS_TO_SHARE_A_DECAY = 12


class Part(NamedTuple):
    """A column with blocks, and where those are in the matrix."""

    column: InTraining
    span: slice

    def without_effect(self) -> Column:
        """A column whose kind was only guessed is then not read so at all."""
        return self.column.otherwise or self.column

    def with_effect(self, X: Matrix, weights: Floats, effects: Floats, row_weights: Floats) -> Column:
        """`X` and `weights` are those of its span. `effects` are what the training rows are to have."""
        column, n_outputs, used = self.column, weights.shape[1], np.flatnonzero(weights.any(axis=1))
        numbers = [f" {number + 1}" for number in range(n_outputs)] if n_outputs > 1 else [""]
        names = [f"{column.name}[effect{each}]" for each in numbers]
        sums = Sums.rounded(names, column.blocks, used, weights[used])
        column = attrs.evolve(column, telling=self._telling(X[np.flatnonzero(row_weights)], weights))
        return column.with_parts(dict(zip(names, effects.T, strict=True)), row_weights, sums)

    def _telling(self, X: Matrix, weights: Floats) -> tuple[Telling, ...]:
        """Rank the entries that have a label, and enough rows, by how much they move each output over all rows."""
        given, blocks = self.column.plugin.labels(self.column.learnt), self.column.blocks
        labels = np.array(
            [each for name in blocks for each in given.get(name, [""] * blocks[name].shape[1])], object
        )
        squares, counts = (np.bincount(X.indices, each, len(weights)) for each in (X.data**2, None))
        sizes = weights * (np.sqrt(squares) * (counts >= FEWEST_ROWS) * (labels != ""))[:, None]

        def highest(values: Floats) -> tuple[str, ...]:
            return tuple(labels[np.argsort(-values, kind="stable")[: min(_MOST_TELLING, np.sum(values > 0))]])

        return tuple(Telling(highest(each), highest(-each)) for each in sizes.T) if sizes.any() else ()


class BlockMatrix(NamedTuple):
    """All blocks and then the other inputs, with the name of each column's decay."""

    X: Matrix
    decays: list[str]
    parts: list[Part]

    @classmethod
    def of(cls, design: Design, values: Floats) -> "BlockMatrix":
        blocks, decays, parts = list[Matrix](), list[str](), list[Part]()
        for column in (each for each in design.columns if isinstance(each, InTraining) and each.blocks):
            start = len(decays)
            for name, block in column.blocks.items():
                blocks.append(block)
                decays += [f"{column.name}[{name}]"] * block.shape[1]
            parts.append(Part(column, slice(start, len(decays))))
        others = {
            each: at
            for at, each in enumerate(design.inputs)
            if each.width and each.name not in design.summaries
        }
        for each in others:
            decays += [each.name if each.n_levels > _MOST_LEVELS_TO_SHARE_A_DECAY else ""] * each.width
        if others:
            blocks.append(Encoding(tuple(others), (), True, True)(values[:, list(others.values())]))
        return cls(side_by_side(blocks), decays, parts)
