"""The default estimator on draws of Friedman's problem and on stretches of the Mackey-Glass series."""

import runpy
from pathlib import Path

import numpy as np

import modelsel as ms

EXAMPLES = Path(__file__).parents[1] / "examples"
DRAWS = 8


def errors(name, draw):
    """The test error, and the same as a share of the variance."""
    X, y, X_test, y_test = runpy.run_path(str(EXAMPLES / f"{name}.py"))["data_set"](draw)
    error = np.mean((ms.AdaptiveRegressor(random_state=0).fit(X, y).predict(X_test) - y_test) ** 2)
    return error, error / y_test.var()


if __name__ == "__main__":
    cases = [(name, draw) for name in ("mackey_glass", "friedman") for draw in range(DRAWS)]
    found = np.array([errors(*case) for case in cases])
    series, friedman = found[:DRAWS, 1], found[DRAWS:, 0]
    print(f"Friedman: mean {friedman.mean():.3f} of {friedman.round(2)}")
    print(f"Mackey-Glass: geometric mean {np.exp(np.log(series).mean()):.5f} of {series.round(5)}")
