"""Finite differences, kept apart from those of `modelsel.testing` so that each checks the other."""

import numpy as np


def slopes(function, at, step=1e-5):
    """The derivative of `function` in each entry of the vector `at`, along a new last axis."""
    rises = [np.subtract(function(at + move), function(at - move)) for move in step * np.eye(len(at))]
    return np.stack(rises, axis=-1) / (2 * step)


def assert_close(actual, expected, tolerance=1e-6, floor=1e-3):
    """Within `tolerance` of the largest expected entry, or of `floor` if all are smaller."""
    assert np.shape(actual) == np.shape(expected)
    allowed = tolerance * np.abs(expected).max(initial=floor)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, equal_nan=False)
