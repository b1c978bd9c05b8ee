"""The matrix in which a design's blocks get their weights, and the columns that those weights make."""

from typing import NamedTuple

import attrs
import numpy as np

from modelsel._design.columns.column import Column, Telling
from modelsel._design.columns.plugged import InTraining
from modelsel._design.columns.sums import Sums, joined_blocks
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

    def with_effect(
        self, X: Matrix, weights: Floats, effects: Floats, residuals: Floats, row_weights: Floats
    ) -> Column:
        """`X` and `weights` are those of its span. `effects` are what the training rows are to have.

        `residuals` are what the other inputs leave unexplained.
        """
        column, n_outputs, used = self.column, weights.shape[1], np.flatnonzero(weights.any(axis=1))
        numbers = [f" {number + 1}" for number in range(n_outputs)] if n_outputs > 1 else [""]
        names = [f"{column.name}[effect{each}]" for each in numbers]
        sums = Sums.rounded(names, column.blocks, used, weights[used])
        counted = np.flatnonzero(row_weights)
        column = attrs.evolve(column, telling=self._telling(X[counted], weights, residuals[counted]))
        return column.with_parts(dict(zip(names, effects.T, strict=True)), row_weights, sums)

    def _telling(self, X: Matrix, weights: Floats, residuals: Floats) -> tuple[Telling, ...]:
        """Rank the entries that have a label and enough rows by how clearly their rows' residuals go their way."""
        given, blocks = self.column.plugin.labels(self.column.learnt), self.column.blocks
        labels = np.array(
            [each for name in blocks for each in given.get(name, [""] * blocks[name].shape[1])], object
        )
        has, residuals = (X != 0).astype(np.float64), residuals - residuals.mean(axis=0)
        counts = has.sum(axis=0)
        is_shown = (counts >= FEWEST_ROWS) & (labels != "")
        errors = np.outer(np.sqrt(counts * (1 - counts / len(residuals))), residuals.std(axis=0))
        scores = has.T @ residuals / (errors + 1e-6 * errors.max() + 1e-100)
        by_chance = np.sqrt(
            2 * np.log(2 + is_shown.sum())
        )  # about the largest score of entries that tell nothing
        scores *= is_shown[:, None] & (np.abs(scores) > by_chance) & (scores * weights > 0)

        def highest(values: Floats) -> tuple[str, ...]:
            """A phrase says nothing new after one of its words."""
            found = list[str]()
            for label in labels[np.argsort(-values, kind="stable")[: np.sum(values > 0)]]:
                if len(found) < _MOST_TELLING and not set(label.split()).intersection(found):
                    found.append(label)
            return tuple(found)

        return tuple(Telling(highest(each), highest(-each)) for each in scores.T) if scores.any() else ()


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
        return cls(joined_blocks(blocks), decays, parts)
