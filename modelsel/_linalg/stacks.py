"""Stacks of small matrices: one for each row, over the outputs."""

import numpy as np

from modelsel._interfaces.arrays import Floats


def by_row(blocks: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...ab,...b->...a", blocks, vectors))


def as_blocks(hessians: Floats) -> Floats:
    return hessians if hessians.ndim == 3 else hessians[:, :, None] * np.eye(hessians.shape[1])


def diagonals(hessians: Floats) -> Floats:
    return hessians if hessians.ndim == 2 else hessians.diagonal(axis1=1, axis2=2)


def are_convex(hessians: Floats) -> bool:
    """Tell whether no Hessian curves downward by more than rounding."""
    values = hessians if hessians.ndim == 2 else np.linalg.eigvalsh(hessians)
    return not values.min() < -1e-12 * hessians.max()


def square_roots(hessians: Floats) -> Floats:
    """R with R R' equal to each Hessian, less any negative curvature."""
    if hessians.ndim == 2:
        return as_blocks(np.sqrt(np.maximum(hessians, 0)))
    values, vectors = np.linalg.eigh(hessians)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0))[:, None, :])
