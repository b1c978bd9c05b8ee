"""Which inputs the size of the residuals depends on by more than chance."""

import math

import numpy as np

from modelsel._interfaces.arrays import Floats

_MOST_CHOSEN = 10
_ROWS_FOR_QUANTILES = 1000
_CHANCE_PICKS = 0.2  # how many inputs that tell nothing are expected to pass
_LEAST_GAIN = 0.003  # of the sizes' variance: less would change the intervals' width by a few percent


def screened(inputs: Floats, sizes: Floats, weights: Floats) -> list[int]:
    """Choose rows of `inputs`, each for what it adds to those before."""
    roots = np.sqrt(weights / weights.sum())
    shapes = _shapes(inputs, roots)
    rest = np.log(sizes + np.median(sizes) / 2)
    rest = roots * (rest - roots**2 @ rest)
    count = 1 / float(np.sum(roots**4))
    # By chance, a gain over two shapes exceeds t with the probability exp(-t / 2).
    bar = max(2 * math.log(len(inputs) / _CHANCE_PICKS), _LEAST_GAIN * count)
    chosen: list[int] = []
    while len(chosen) < _MOST_CHOSEN and rest @ rest > 1e-20:
        slopes = (shapes.reshape(-1, len(rest)) @ rest).reshape(2, -1)
        margins = count * np.square(slopes).sum(axis=0) / (rest @ rest) - bar
        margins[chosen] = -np.inf
        if margins[best := int(margins.argmax())] <= 0:
            break
        chosen.append(best)
        span = shapes[:, chosen].reshape(-1, len(rest))
        rest = rest - np.linalg.lstsq(span @ span.T, span @ rest, rcond=1e-10)[0] @ span
    return chosen


def _shapes(inputs: Floats, roots: Floats) -> Floats:
    """Give each input a slope and a bend. Each pair is orthonormal, but for a shape that the input cannot take."""
    sample = inputs[:, :: 1 + len(roots) // _ROWS_FOR_QUANTILES]
    low, middle, high = np.quantile(sample, [0.01, 0.5, 0.99], axis=1, method="nearest")[:, :, None]
    shapes = np.empty((2, *inputs.shape))
    slope, bend = shapes
    np.clip(inputs, low, high, out=slope)
    slope -= middle
    slope /= np.where(high > low, high - low, 1)
    np.abs(slope, out=bend)
    shapes -= (shapes @ roots**2)[:, :, None]
    shapes *= roots
    _normalize(slope)
    bend -= np.einsum("ij,ij->i", bend, slope)[:, None] * slope
    _normalize(bend)
    return shapes


def _normalize(rows: Floats) -> None:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 1e-9, lengths, np.inf)[:, None]
