"""The Matern 5/2 kernel between rows that are already divided by their length scales."""

import numpy as np

from modelsel._interfaces.arrays import Floats

_CELLS_AT_ONCE = 30_000  # the temporaries then stay in the processor's cache
_FARTHEST = 300.0  # beyond it the kernel would underflow, and such numbers make BLAS very slow


def matern(left: Floats, factor: Floats) -> Floats:
    """Return the kernel between some rows and those of a `right_factor`.

    With d the distance times the root of 5, it is `(1 + d + d**2 / 3) exp(-d)`.
    """
    kernel = _left_factor(left) @ factor
    for block in _blocks(kernel):
        distances = np.sqrt(block.clip(0, _FARTHEST**2, out=block))
        block *= 1 / 3
        block += distances
        block += 1
        block *= np.exp(np.negative(distances, out=distances), out=distances)
    return kernel


def with_log_scale_gradient(left: Floats, right: Floats, cotangent: Floats) -> tuple[Floats, Floats]:
    """The kernel, and the gradient of `sum(cotangent * kernel)` in the log of each column's length scale."""
    kernel = _left_factor(left) @ right_factor(right)
    pulls = np.array(cotangent, order="C")
    for block, pull in zip(_blocks(kernel), _blocks(pulls), strict=True):
        distances = np.sqrt(block.clip(0, _FARTHEST**2, out=block))
        decays = np.exp(-distances)
        slopes = (distances + 1) * decays
        pull *= slopes
        block *= decays / 3
        block += slopes
    squares = pulls.sum(axis=1) @ left**2 + pulls.sum(axis=0) @ right**2
    return kernel, np.asarray(5 / 3 * (squares - 2 * np.einsum("ij,ij->j", left, pulls @ right)))


def right_factor(rows: Floats) -> Floats:
    """Return the right factor of five times the squared distances. One product is far faster than `cdist`."""
    return 5 * np.vstack([-2 * rows.T, np.ones(len(rows)), np.square(rows).sum(axis=1)])


def _left_factor(rows: Floats) -> Floats:
    return np.column_stack([rows, np.square(rows).sum(axis=1), np.ones(len(rows))])


def _blocks(matrix: Floats) -> list[Floats]:
    step = max(_CELLS_AT_ONCE // matrix.shape[1], 1)
    return [matrix[start : start + step] for start in range(0, len(matrix), step)]
