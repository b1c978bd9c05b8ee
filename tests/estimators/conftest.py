import numpy as np
import pandas as pd
import pytest

import modelsel as ms


@pytest.fixture
def table():
    """Numbers in unlike units, a category and a column of noise, with a target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(50, 10, 90),
            "town": rng.choice(["Ayr", "Bude", "Cork"], 90, p=[0.5, 0.3, 0.2]),
            "dose": rng.uniform(0, 0.01, 90),
            "noise": rng.normal(size=90),
        }
    )
    effects = X["town"].map({"Ayr": 0, "Bude": 2, "Cork": -1})
    return X, (0.2 * X["age"] + effects - 300 * X["dose"] + rng.normal(0, 0.5, 90)).to_numpy()


def maker(kind):
    usual = {"model": ms.Linear(), "strategy": "conjugate-gradient", "validation": 3, "random_state": 0}
    return lambda **options: kind(**usual | options)


@pytest.fixture
def regressor():
    return maker(ms.AdaptiveRegressor)


@pytest.fixture
def classifier():
    return maker(ms.AdaptiveClassifier)


@pytest.fixture(params=["linear", "net"])
def either_model(request):
    """Options for a linear model, and for a net that is quick to fit."""
    net = {"model": ms.MLP(hidden=(2,)), "strategy": ms.strategy("conjugate-gradient", max_steps=2)}
    return net if request.param == "net" else {}
