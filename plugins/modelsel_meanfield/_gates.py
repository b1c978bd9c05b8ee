"""Which weights each gate switches."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import modelsel as ms

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


class Gates:
    """One gate per part. A subset is True for each open gate.

    A part keeps the weights that it has in `mask`. One that has none comes back whole, if `reopen`.

    Attributes:
        largest: The mask with every gate open.
        gated: True for each weight that a gate switches.
        owners: The gate of each gated weight.
        sizes: How many weights each gate switches.
    """

    def __init__(self, parts: ms.Parts, mask: Bools, reopen: bool) -> None:
        self._parts, labels = parts, parts.labels
        absent = (labels >= 0) & ~np.isin(labels, labels[mask])
        self.largest: Bools = mask | (absent & reopen)
        self.gated: Bools = self.largest & (labels >= 0)
        self._numbers, self.owners, self.sizes = np.unique(
            labels[self.gated], return_inverse=True, return_counts=True
        )
        self._members = np.full((len(self), self.sizes.max(initial=0)), -1)
        filled = np.arange(self._members.shape[1]) < self.sizes[:, None]
        self._members[filled] = np.argsort(self.owners, kind="stable")

    def __len__(self) -> int:
        return len(self._numbers)

    def subset(self, mask: Bools) -> Bools:
        return np.isin(self._numbers, self._parts.labels[mask])

    def mask(self, subset: Bools) -> Bools | None:
        """Return the mask of a subset, or None if a column in `keep` would go unread."""
        return self._parts.without(self.largest, self._numbers[~subset])

    def stacks(self, moves: Ints) -> Iterator[tuple[Bools, Ints]]:
        """Stack rows of gates by size. Yield which rows have each size, and their weights among the gated ones."""
        members, sizes = self._members[moves], self.sizes[moves].sum(axis=1)
        for size in np.unique(sizes):
            padded = members[sizes == size]
            yield sizes == size, padded[padded >= 0].reshape(-1, size)

    def block_sums(self, matrix: Floats) -> Floats:
        """A matrix over the gated weights, summed into one over the gates."""
        cells = self.owners[:, None] * len(self) + self.owners
        return np.bincount(cells.ravel(), matrix.ravel()).reshape(len(self), -1).astype(np.float64)
