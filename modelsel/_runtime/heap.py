"""Keeping freed memory at hand, for work that makes and drops many arrays of a megabyte or so."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_PIECE_BYTES = 120_000  # glibc takes a piece of under 128 kB from its heap
_PIECES = 256


@contextmanager
def spare_heap() -> Iterator[None]:
    """Dask tells glibc to give freed memory back at once, so on a worker each new array starts with page faults.

    That doubles the time of a pass. But glibc gives back only the top of its heap, and reuses a gap below it first.
    So this takes many small pieces, and frees all but the last. With another allocator it changes nothing.
    """
    top = [np.empty(_PIECE_BYTES, np.uint8) for _ in range(_PIECES)][-1]
    yield
    del top
