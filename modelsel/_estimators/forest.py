"""A sum of decision trees as plain arrays, so that predicting needs nothing of the library that grew them.

A tree's leaves are numbered from the left. A row that goes right at a split cannot reach the leaves to the left of
it, and the row ends in the first leaf that none of the splits rules out (Lucchese et al., 2015). So all splits on
one column can be applied at once, as bit masks, with no walk down the trees.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Bools, Floats, Ints

MOST_LEAVES = 64

_Masks = NDArray[np.uint64]
_ALL = ~np.uint64(0)
_TREES_AT_ONCE = 256
_ROWS_AT_ONCE = 256  # their masks then stay in the processor's cache


@attrs.frozen(eq=False, kw_only=True)
class Forest:
    """The trees take turns among the outputs. The splits of one tree after another have an entry in each array.

    Attributes:
        start: What the outputs are before any tree.
        sizes: The number of leaves of each tree, which has one split less.
        leaves: The value of each leaf, tree by tree.
        thresholds: A number above it goes right.
        levels: For a split on a category, in place of its threshold: the values that go left. Otherwise empty.
        gaps_go_left: Where NaN goes.
        firsts, middles: The leaves from the first up to, but without, the middle are on the split's left.
    """

    start: Floats
    sizes: Ints
    leaves: Floats
    columns: Ints
    thresholds: Floats
    levels: Sequence[Sequence[int]]
    gaps_go_left: Bools
    firsts: Ints
    middles: Ints

    def __call__(self, X: Floats) -> Floats:
        n_trees, n_outputs = len(self.sizes), len(self.start)
        trees, leaf_starts = np.repeat(np.arange(n_trees), self.sizes - 1), np.cumsum(self.sizes) - self.sizes
        binned = {column: self._binned(X[:, column], column) for column in np.unique(self.columns)}
        outputs = np.tile(self.start, (len(X), 1))
        for first in range(0, n_trees, _TREES_AT_ONCE):
            chosen = np.arange(first, min(first + _TREES_AT_ONCE, n_trees))
            splits = np.arange(*trees.searchsorted([first, chosen[-1] + 1]))
            tables = [
                (
                    self._open_leaves(binned[column][0], own, trees[own] - first, len(chosen)),
                    binned[column][1],
                )
                for column, own in self._by_column(splits)
            ]
            to_outputs = 1.0 * (chosen[:, None] % n_outputs == np.arange(n_outputs))
            for at in range(0, len(X), _ROWS_AT_ONCE):
                rows = slice(at, at + _ROWS_AT_ONCE)
                masks = np.full((len(outputs[rows]), len(chosen)), _ALL)
                for table, bins in tables:
                    masks &= table[bins[rows]]
                reached = np.bitwise_count(~masks & (masks - np.uint64(1)))
                outputs[rows] += self.leaves[leaf_starts[chosen] + reached] @ to_outputs
        return outputs

    def _by_column(self, splits: Ints) -> Iterator[tuple[int, Ints]]:
        return (
            (column, splits[self.columns[splits] == column]) for column in np.unique(self.columns[splits])
        )

    def _binned(self, values: Floats, column: int) -> tuple[Floats, Ints]:
        """One value for each set of rows that no split tells apart, in order and with NaN last, and each row's set."""
        own = np.flatnonzero(self.columns == column)
        keys = values
        if not self.levels[own[0]]:
            keys = np.where(np.isnan(values), np.nan, np.unique(self.thresholds[own]).searchsorted(values))
        _, firsts, bins = np.unique(keys, return_index=True, return_inverse=True)
        return values[firsts], bins

    def _open_leaves(self, values: Floats, splits: Ints, trees: Ints, n_trees: int) -> _Masks:
        """For each value and tree, the leaves that these splits on one column leave open."""
        firsts, middles, one = (
            self.firsts[splits].astype(np.uint64),
            self.middles[splits].astype(np.uint64),
            np.uint64(1),
        )
        masks, table = ~((one << middles) - (one << firsts)), np.full((len(values) + 1, n_trees), _ALL)
        if self.levels[splits[0]]:
            sets = [self.levels[split] for split in splits]
            listed: Ints = np.concatenate(sets)
            owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
            goes_right = np.ones((len(values) + 1, len(splits)), dtype=bool)
            goes_right[np.where(np.isin(listed, values), values.searchsorted(listed), -1), owners] = False
            used, starts = np.unique(trees, return_index=True)
            table[:, used] = np.bitwise_and.reduceat(np.where(goes_right, masks, _ALL), starts, axis=1)
        else:
            np.bitwise_and.at(table, (values.searchsorted(self.thresholds[splits], "right"), trees), masks)
            np.bitwise_and.accumulate(table, out=table)
        if np.isnan(values[-1]):
            table[-2], right = _ALL, ~self.gaps_go_left[splits]
            np.bitwise_and.at(table[-2], trees[right], masks[right])
        return table
