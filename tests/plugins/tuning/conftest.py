from functools import partial
from itertools import product

import numpy as np
import pytest

import modelsel as ms

SPACES = ["log", "linear", "exp-linear"]
IN_ANY_SPACE = ["gradient-descent", "conjugate-gradient", "steepest-descent", "lbfgs"]


@pytest.fixture(params=[*IN_ANY_SPACE, "newton"])
def name(request):
    return request.param


@pytest.fixture(params=[*product(IN_ANY_SPACE, SPACES), ("newton", "log")], ids="-".join)
def tuner(request):
    """Makes each strategy in each space that it has, with further options."""
    return partial(ms.strategy, request.param[0], space=request.param[1])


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
