import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    n_rows = 600
    return pd.DataFrame(
        {
            "x": rng.random(n_rows),
            "z": rng.random(n_rows),
            "year": rng.integers(2015, 2025, n_rows),
            "region": rng.choice(["south", "north", "west"], n_rows),
            "sex": rng.choice(["f", "m"], n_rows),
            "shop": rng.integers(0, 30, n_rows),
            "years": rng.uniform(0.2, 2, n_rows),
        }
    )
