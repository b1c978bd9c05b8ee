import numpy as np
import pytest


@pytest.fixture
def curved():
    """A bump in the first of two inputs, with noise of variance 0.04."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    return X, 3 * np.exp(-(X[:, 0] ** 2)) + 0.2 * rng.normal(size=120)


@pytest.fixture
def sparse():
    """X, y and the true coefficients, of which 2 in 10 are not 0."""
    rng = np.random.default_rng(0)
    X, coefficients = rng.normal(size=(60, 10)), np.array([3.0, -2.0] + [0.0] * 8)
    return X, X @ coefficients + rng.normal(size=60), coefficients
