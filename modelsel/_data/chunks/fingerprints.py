"""Telling whether a chunk holds the same rows, in the same order, as in an earlier pass."""

import zlib
from typing import Any

import numpy as np

# So few cells cost little beside a pass, and still show a new order or a new draw.
_MOST_ROWS, _MOST_COLUMNS = 64, 8


def fingerprint(values: Any) -> tuple[int, int]:
    """Return the number of rows, and a hash of some cells from all over them."""
    n_rows = values.shape[0]
    steps = (1 + n_rows // _MOST_ROWS, *(1 + size // _MOST_COLUMNS for size in values.shape[1:]))
    where = tuple(slice(None, None, step) for step in steps)
    if hasattr(values, "iloc"):
        cells = values.iloc[where].to_numpy(dtype=object)
    else:
        cells = values.tocsr()[where].toarray() if hasattr(values, "tocsr") else np.asarray(values[where])
    # The last digits of a sum may depend on the order in which the workers finish.
    texts = [f"{cell:.5g}" if isinstance(cell, float) else cell for cell in cells.ravel().tolist()]
    return n_rows, zlib.crc32(ascii(texts).encode())
