"""A kernel's inducing points. They lie among the training rows, but a saved model must not give those away."""

import hashlib

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints

_ROWS_PER_POINT = 4  # among which the points are spread
_POINTS_PER_ROW = 2  # at most. So many span nearly the same functions as the rows themselves
_NEIGHBOURS = 8
_NOISE = 0.3  # of the neighbours' standard deviation, which makes up for part of what averaging takes away


def inducing_points(X: Floats, scales: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Make up to `count` points that lie far apart. Each is a random mixture of neighbouring rows, plus noise."""
    X = _drawn(X, count, rng)
    scaled, rng = (X - X.mean(axis=0)) / scales, _keyed(rng, X)
    centres = scaled[np.resize(_spread_out(scaled, count, rng), min(count, _POINTS_PER_ROW * len(X)))]
    # In single precision, rounding errors do not decide between rows that are equally near.
    sizes = np.square(centres).sum(axis=1)[:, None] + np.square(scaled).sum(axis=1)
    distances = (sizes - 2 * centres @ scaled.T).astype(np.float32)
    nearest = np.argpartition(distances, min(_NEIGHBOURS, len(X)) - 1, axis=1)[:, :_NEIGHBOURS]
    near = X[np.sort(nearest, axis=1)]
    mixtures = np.einsum("pn,pnc->pc", rng.dirichlet(np.ones(near.shape[1]), len(near)), near)
    return np.asarray(mixtures + _NOISE * near.std(axis=1) * rng.normal(size=mixtures.shape))


def rows_far_apart(X: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Choose up to `count` of the rows themselves, as the points of a kernel that is never saved."""
    X = _drawn(X, count, rng)
    return X[np.sort(_spread_out(X - X.mean(axis=0), count, rng))]


def _drawn(X: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw the distinct rows among which so many points are spread."""
    drawn = rng.permutation(len(X))[: _ROWS_PER_POINT * count]
    return np.asarray(X[np.sort(drawn[np.unique(X[drawn], axis=0, return_index=True)[1]])])


def _keyed(rng: np.random.Generator, X: Floats) -> np.random.Generator:
    """Make the draws depend on the order of the values too. A file holds the seed, which alone could undo them."""
    ranks = np.argsort(X.astype(np.float32), axis=0, kind="stable").astype("<i4", order="C")
    return np.random.default_rng(
        [int(rng.integers(2**32)), int.from_bytes(hashlib.sha256(ranks.data).digest())]
    )


def _spread_out(rows: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Choose up to so many rows. Each is drawn by its distance from those before it, much as k-means++ draws."""
    if len(rows) <= count:
        return rng.permutation(len(rows))
    sizes, nearest = np.square(rows).sum(axis=1), np.full(len(rows), np.inf)
    luck, chosen = rng.exponential(size=len(rows)), [0]
    while len(chosen) < count:
        last = chosen[-1]
        nearest = np.minimum(nearest, np.maximum(sizes + sizes[last] - 2 * (rows @ rows[last]), 0))
        nearest[last] = -1
        chosen.append(int(np.argmax(nearest / luck)))
    return np.array(chosen)
