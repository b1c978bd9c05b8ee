"""A sum of decision trees as plain arrays, so that predicting needs nothing of the library that grew them.

A few rows walk down all trees at once, a depth at a time. Many rows are packed into bits, so that one machine
instruction takes 64 of them or more through a split. That is several times faster than LightGBM's compiled walk.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._design.saved import Feature
from modelsel._interfaces.arrays import Bools, Floats, Ints

MOST_LEAVES = 64

_Bits = NDArray[np.uint8]
_MOST_WALKED = 150  # rows: about where the two ways take the same time
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 20_480, 8  # the bytes are a row's leaf codes. The quickest sizes measured


class Rules:
    """The distinct questions that a forest's splits ask. Each array has an entry for each."""

    def __init__(self, forest: "Forest") -> None:
        asked = (forest.columns.tolist(), forest.thresholds.tolist(), map(tuple, forest.levels))
        numbers: dict[tuple[int, float, tuple[int, ...], bool], int] = {}
        rules = zip(*asked, forest.gaps_go_left.tolist(), strict=True)
        self.of_splits = np.array([numbers.setdefault(rule, len(numbers)) for rule in rules], dtype=np.intp)
        splits = np.unique(self.of_splits, return_index=True)[1]
        self.columns, self.thresholds = forest.columns[splits], forest.thresholds[splits]
        self.gaps_go_left = forest.gaps_go_left[splits]
        self.levels = [np.array(levels, dtype=np.intp) for _, _, levels, _ in numbers]
        counts = np.array([len(levels) for levels in self.levels], dtype=np.intp)
        self._on_levels, self._starts = np.flatnonzero(counts), (counts.cumsum() - counts)[counts > 0]
        self._listed, self._listed_columns = np.concatenate([[], *self.levels]), self.columns.repeat(counts)

    def go_left(self, X: Floats) -> Bools:
        """Return whether each row goes left by each rule, as (rows, rules)."""
        values = X.take(self.columns, axis=1)
        left = values <= self.thresholds
        matches = X.take(self._listed_columns, axis=1) == self._listed
        left[:, self._on_levels] = np.logical_or.reduceat(matches, self._starts, axis=1)
        return np.where(np.isnan(values), self.gaps_go_left, left)

    def packed_go_left(self, X: Floats) -> _Bits:
        """Return the answers of `go_left` as (rules, bytes), with a bit for each row."""
        left = np.empty((len(self.columns), (len(X) + 7) // 8), dtype=np.uint8)
        for column in set(self.columns.tolist()):
            values, own = X[:, column].copy(), np.flatnonzero(self.columns == column)
            if len(self.levels[own[0]]):
                listed = np.unique(self._listed[self._listed_columns == column])
                matches = np.packbits(values == listed[:, None], axis=1)
                for rule in own.tolist():
                    left[rule] = np.bitwise_or.reduce(matches.take(listed.searchsorted(self.levels[rule]), 0))
            else:
                left[own] = np.packbits(values <= self.thresholds[own, None], axis=1)
            left[own[self.gaps_go_left[own]]] |= np.packbits(np.isnan(values))
        return left


class Nodes(NamedTuple):
    """How a forest's trees branch. The splits are numbered first, and then the leaves.

    Attributes:
        children: For each node, the one on its right and the one on its left. A leaf leads to itself.
        lasts: For each split, the number in its tree of the leaf after its last.
        by_depth: The splits at each depth, in order.
    """

    roots: Ints
    children: Ints
    lasts: Ints
    by_depth: list[Ints]


@attrs.frozen(eq=False, kw_only=True)
class Forest(Feature):
    """The trees take turns among the outputs. Their splits and leaves are listed tree by tree, from the left.

    Attributes:
        start: What the outputs are before any tree.
        sizes: The number of leaves of each tree, which has one split less.
        leaves: The value of each leaf.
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

    saved_as = "forest"

    def __call__(self, X: Floats) -> Floats:
        if len(X) <= _MOST_WALKED:
            return self.start + self._walked(X)
        blocks = np.array_split(X, -(-len(X) // _ROWS_AT_ONCE))
        return np.concatenate([self.start + self._packed(block) for block in blocks])

    @cached_property
    def rules(self) -> Rules:
        return Rules(self)

    @cached_property
    def nodes(self) -> Nodes:
        """Link the splits from the roots down. Raises ValueError if they do not form trees."""
        n_splits, n_leaves, ends = len(self.firsts), len(self.leaves), self.sizes.cumsum()
        offsets = (ends - self.sizes).repeat(self.sizes - 1)
        firsts, middles = offsets + self.firsts, offsets + self.middles
        order = np.lexsort([middles, firsts])
        keys = (firsts * n_leaves + middles)[order]
        children, lasts = np.arange(n_splits + n_leaves).repeat(2).reshape(-1, 2), np.zeros_like(firsts)

        def over(first: Ints, last: Ints) -> Ints:
            """Return the node over each range of leaves: the last split in it that begins where it does."""
            nodes, is_split = n_splits + first, last - first > 1
            nodes[is_split] = splits = order[keys.searchsorted((first * n_leaves + last)[is_split]) - 1]
            if ((firsts[splits] != first[is_split]) | (middles[splits] >= last[is_split])).any():
                raise ValueError("a forest has splits that do not form a tree")
            lasts[splits] = last[is_split]
            return nodes

        reached = roots = over(ends - self.sizes, ends)
        by_depth = []
        while len(splits := np.sort(reached[reached < n_splits])):
            by_depth.append(splits)
            sides = over(middles[splits], lasts[splits]), over(firsts[splits], middles[splits])
            children[splits] = reached = np.column_stack(sides)
        return Nodes(roots, children, lasts - offsets, by_depth)

    def _walked(self, X: Floats) -> Floats:
        """Sum the trees by taking each row from their roots to its leaves."""
        left, (roots, children, _, by_depth) = self.rules.go_left(X), self.nodes
        nodes, rows = np.tile(roots, (len(X), 1)), left.shape[1] * np.arange(len(X))[:, None]
        for _ in by_depth:
            rules = self.rules.of_splits.take(nodes, mode="clip")  # any rule will do for a leaf
            nodes = children.take(2 * nodes + left.take(rows + rules))
        leaves = self.leaves.take(nodes - len(self.firsts))
        return np.asarray(leaves.reshape(len(X), len(roots) // len(self.start), len(self.start)).sum(axis=1))

    def _packed(self, X: Floats) -> Floats:
        """Sum the trees with a bit for each row.

        `beyond[tree, m]` marks the rows that end in leaf m or right of it. A split gives that for its middle from
        those for its two ends. Their parities spell the leaf's number in Gray code, where a step flips one bit.
        """
        right = ~self.rules.packed_go_left(np.pad(X, [(0, -len(X) % 64), (0, 0)]))  # to whole words
        n_bits, n_bytes = self._n_bits, right.shape[1]
        sums = np.zeros((len(self.start), 8, n_bytes))
        for output, by_code, steps in self._groups:
            beyond = np.zeros((8 // n_bits, len(by_code), 2**n_bits + 1, n_bytes), dtype=np.uint8)
            beyond[:, :, 0], flat = 255, beyond.reshape(-1, n_bytes)
            for rules, firsts, middles, lasts in steps:
                marked = right.take(rules, axis=0)
                marked &= flat.take(firsts, axis=0)
                marked |= flat.take(lasts, axis=0)
                flat[middles] = marked
            codes = np.zeros((8, len(by_code), n_bytes), dtype=np.uint8)
            for bit in range(n_bits):
                own = codes[bit : len(beyond) * n_bits : n_bits]
                np.bitwise_xor.reduce(beyond[:, :, 1 << bit :: 2 << bit], axis=2, out=own)
            _transpose_bits(codes)
            for values, code in zip(by_code, codes.swapaxes(0, 1), strict=True):
                sums[output] += values.take(code)
        # The first of a byte's eight rows is its highest bit.
        return sums[:, ::-1].T.reshape(-1, len(sums))[: len(X)]

    @cached_property
    def _n_bits(self) -> int:
        """The length of a leaf's code. The codes of two small trees share a byte, and so one look-up."""
        return max(int(self.sizes.max(initial=1) - 1).bit_length(), 4)

    @cached_property
    def _groups(self) -> list[tuple[int, Floats, list[Ints]]]:
        """For each group of trees: their output, their leaves for each byte of codes, and their splits by depth."""
        n_outputs, n_codes, per_byte = len(self.start), 2**self._n_bits, 8 // self._n_bits
        size = per_byte * _BYTES_AT_ONCE
        trees, leaves = np.nonzero(np.arange(n_codes) < self.sizes[:, None])
        groups, places = trees // n_outputs // size * n_outputs + trees % n_outputs, trees // n_outputs % size
        by_code = np.zeros((groups.max(initial=-1) + 1, size, n_codes))
        by_code[groups, places, leaves ^ (leaves >> 1)] = self.leaves
        if per_byte == 2:
            low, high = np.split(by_code, 2, axis=1)
            by_code = (high[..., None] + low[..., None, :]).reshape(-1, _BYTES_AT_ONCE, 256)
        groups, offsets = groups[leaves > 0], places[leaves > 0] * (n_codes + 1)
        ends = offsets + np.array([self.firsts, self.middles, self.nodes.lasts])
        steps, by_group = np.vstack([self.rules.of_splits, ends]), [list[Ints]() for _ in by_code]
        for splits in self.nodes.by_depth:
            for group in np.unique(groups[splits]):
                by_group[group].append(steps[:, splits[groups[splits] == group]])
        return [(group % n_outputs, by_code[group], own) for group, own in enumerate(by_group)]


def _transpose_bits(planes: _Bits) -> None:
    """Swap bit i of `planes[j]` with bit j of `planes[i]` in each byte, by exchanging ever smaller blocks."""
    words = planes.reshape(8, -1).view(np.uint64)
    for size, mask in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        low, high = words.reshape(-1, 2, size, words.shape[1]).swapaxes(0, 1)
        changes = ((low >> size) ^ high) & (mask * 0x0101010101010101)
        high ^= changes
        low ^= changes << size
