"""Square matrices whose memory is used again.

Each fresh page costs a fault. For a few hundred columns, those take as long as the Gram matrices and their factors.
"""

import weakref
from functools import cached_property
from typing import Any

import numpy as np

from modelsel._interfaces.arrays import Floats

_FEWEST_NUMBERS = 2**14  # the allocator keeps the memory of a smaller matrix by itself
_MOST_NUMBERS = 2**22  # in all: 32 MB


class Squares:
    """Hands out up to `count` matrices from one block, which the system can serve in large pages, and then new ones."""

    def __init__(self, size: int, count: int) -> None:
        self._size = size
        self._count = min(count, _MOST_NUMBERS // size**2) if size**2 >= _FEWEST_NUMBERS else 0
        self._free = list(reversed(range(self._count)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Squares, (self._size, self._count)

    def empty(self) -> Floats:
        """Give a matrix in row order, whose place is free again once nothing refers to it."""
        try:
            place = self._free.pop()
        except IndexError:
            return np.empty((self._size, self._size))
        # Through the memoryview, NumPy makes this array the owner of its own views.
        matrix = np.asarray(self._block[place].data)
        weakref.finalize(matrix, self._free.append, place).atexit = False
        return matrix

    def copy(self, matrix: Floats) -> Floats:
        copy = self.empty()
        copy[:] = matrix
        return copy

    @cached_property
    def _block(self) -> Floats:
        return np.empty((self._count, self._size, self._size))
