"""Symmetric matrices that are 0 outside some blocks along the diagonal."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._linalg.factors import Restricted, factorize, submatrix


class Blocks:
    """A block-diagonal matrix. `spans` says which rows and columns each of `matrices` covers."""

    def __init__(self, matrices: Sequence[Floats]) -> None:
        self.matrices = matrices
        self.spans = [slice(*ends) for ends in pairwise(accumulate(map(len, matrices), initial=0))]

    def plus_diagonal(self, diagonal: Floats) -> "Blocks":
        return Blocks([matrix + np.diag(diagonal[span]) for span, matrix in self.items()])

    def times(self, vector: Floats) -> Floats:
        return np.concatenate([matrix @ vector[span] for span, matrix in self.items()])

    def items(self) -> list[tuple[slice, Floats]]:
        return list(zip(self.spans, self.matrices, strict=True))


class BlockFactor:
    """A factor of the kept rows and columns of each block."""

    def __init__(self, blocks: Blocks, kept: Bools) -> None:
        self._factors = [
            (span, Restricted(factorize(partial(submatrix, matrix, kept[span])), kept[span]))
            for span, matrix in blocks.items()
        ]
        self.rank = sum(factor.rank for _, factor in self._factors)

    def solve(self, right: Floats) -> Floats:
        return np.concatenate([factor.solve(right[span]) for span, factor in self._factors])

    def inverse_diagonal(self) -> Floats:
        return np.concatenate([factor.inverse_diagonal() for _, factor in self._factors])

    def log_determinant(self) -> float:
        return sum(factor.log_determinant() for _, factor in self._factors)
