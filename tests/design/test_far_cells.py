import warnings

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


def fit(x, **options):
    X = pd.DataFrame({"age": x, "other": np.cos(np.arange(len(x)))}, index=100 + np.arange(len(x)))
    return ms.AdaptiveRegressor(**options or {"model": ms.Linear()}).fit(X, np.sin(np.arange(len(x))))


@pytest.mark.parametrize("options", [{}, {"terms": "age + other"}])
@pytest.mark.parametrize(("code", "rows"), [(9999, [7]), (999, [7]), (-999, [7, 20, 33, 40, 90, 200])])
def test_a_cell_far_from_the_others_is_named(code, rows, options):
    x = np.random.default_rng(0).normal(45, 12, 300)
    x[rows], x[5] = code, np.nan
    with pytest.warns(
        UserWarning, match=f"Column 'age' has {code} in row 107.* so far from its other values"
    ):
        fit(x, **options)


@pytest.mark.parametrize("shape", ["lognormal", "heavy", "mostly 0", "rare flag"])
def test_columns_with_long_tails_seldom_raise_it(shape):
    rng = np.random.default_rng(0)
    draw = {
        "lognormal": lambda: rng.lognormal(0, 1.5, 200),
        "heavy": lambda: rng.standard_t(3, 200),
        "mostly 0": lambda: rng.lognormal(0, 2, 200) * (rng.random(200) < 0.05),
        "rare flag": lambda: 1.0 * (np.arange(200) < 2),
    }[shape]
    with warnings.catch_warnings(record=True, action="always") as raised:
        for _ in range(20):
            fit(draw(), terms="age")
    assert len(raised) <= 1


@pytest.mark.parametrize("kind", ["among flags", "in many rows"])
def test_a_code_of_nines_is_named(kind):
    rng = np.random.default_rng(0)
    x = 1.0 * (rng.random(300) < 0.05) if kind == "among flags" else rng.normal(45, 12, 300)
    x[7 : 8 if kind == "among flags" else 100] = 9999
    with pytest.warns(UserWarning, match="Column 'age' has 9999 in row 107"):
        fit(x)
