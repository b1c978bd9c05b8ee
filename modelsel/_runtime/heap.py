"""Keeping freed memory at hand, for work that makes and drops many arrays of a megabyte or so."""

import threading

import numpy as np

_PIECE_BYTES = 120_000  # glibc takes a piece of under 128 kB from its heap
_PIECES = 256
_of_thread = threading.local()


def keep_spare_heap() -> None:
    """Dask tells glibc to give freed memory back at once, so on a worker each new array starts with page faults.

    That doubles the time of a pass. But glibc gives back only the top of its heap, and reuses a gap below it first.
    So this takes 30 MB in small pieces, and keeps only the last. With another allocator it changes nothing.
    """
    _of_thread.top = [np.empty(_PIECE_BYTES, np.uint8) for _ in range(_PIECES)][-1]
