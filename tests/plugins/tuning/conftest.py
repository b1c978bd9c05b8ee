import numpy as np
import pytest


@pytest.fixture(params=["gradient-descent", "conjugate-gradient", "steepest-descent", "lbfgs"])
def name(request):
    return request.param


@pytest.fixture(params=["log", "linear", "exp-linear"])
def space(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    """Three pairs of columns, from strong to weak. In this draw each pair's best kappa is finite and above 0."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 6))
    return X, X @ [0.8, -0.8, 0.5, 0.5, 0.3, -0.3] + 1 + rng.normal(size=60)


@pytest.fixture(scope="session")
def folds():
    thirds = np.arange(60) % 3
    return [(np.flatnonzero(thirds != k), np.flatnonzero(thirds == k)) for k in range(3)]
