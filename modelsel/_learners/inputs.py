"""The forms in which models read a table."""

from collections.abc import Sequence
from typing import cast

import attrs
import numpy as np

from modelsel._design.encoding import Encoding
from modelsel._design.saved import Feature
from modelsel._interfaces.arrays import Ints, Matrix
from modelsel._learners.rows import TrainingRows
from modelsel._prediction.features import Effects

MOST_PLAIN_LEVELS = 12
_MOST_UNORDERED_LEVELS = 4


@attrs.frozen(eq=False)
class Inputs:
    """The training rows as the design matrix, or as what `effects` makes of it."""

    X: Matrix
    encoding: Encoding
    effects: Effects | None = None

    @property
    def features(self) -> tuple[Feature, ...]:
        """What turns the values of new rows into the like of X."""
        return (self.encoding,) if self.effects is None else (self.encoding, self.effects)

    @property
    def sources(self) -> Ints:
        """For each column of X, the first column of the design matrix that it comes from."""
        return np.arange(self.encoding.width) if self.effects is None else self.effects.sources

    @property
    def group_names(self) -> list[str]:
        """For each column of X, the name of the group whose decay it shares by default."""
        return [self.encoding.groups[source] for source in self.sources]


def encoding_of(rows: TrainingRows) -> Encoding:
    return cast(Encoding, rows.design)


def encoded(rows: TrainingRows) -> Inputs:
    return Inputs(rows.design(rows.X), encoding_of(rows))


@attrs.frozen(eq=False)
class Summary:
    """Which `blocks` of encoded columns are read as their effect, and which columns are `copied` as they are."""

    blocks: Sequence[slice]
    copied: Ints
    n_outputs: int

    @classmethod
    def for_net(cls, rows: TrainingRows) -> "Summary":
        """Sum up the cycles, and the larger categories of a sparse matrix."""
        large = _categories(rows, MOST_PLAIN_LEVELS) if rows.design.is_sparse else []
        return cls._of(rows, large, large)

    @classmethod
    def for_blend(cls, rows: TrainingRows) -> "Summary":
        """Sum up the cycles and all larger categories. Smaller ones get an effect too, to order their levels."""
        large = _categories(rows, MOST_PLAIN_LEVELS)
        return cls._of(
            rows, _categories(rows, _MOST_UNORDERED_LEVELS) if rows.n_outputs == 1 else large, large
        )

    @classmethod
    def _of(cls, rows: TrainingRows, summed: Sequence[slice], replaced: Sequence[slice]) -> "Summary":
        """The first wave of each cycle is copied too, to show a model how the cycle acts with other inputs."""
        is_copied, cycles = np.ones(rows.design.width, dtype=bool), encoding_of(rows).cycles.values()
        for block in replaced:
            is_copied[block] = False
        for block in cycles:
            is_copied[block][2:] = False
        return cls([*cycles, *summed], np.flatnonzero(is_copied), rows.n_outputs)

    @property
    def width(self) -> int:
        return len(self.copied) + len(self.blocks) * self.n_outputs


def _categories(rows: TrainingRows, more_levels_than: int) -> list[slice]:
    encoding = encoding_of(rows)
    pairs = zip(encoding.used, encoding.blocks, strict=True)
    return [block for each, block in pairs if each.n_levels > more_levels_than]
