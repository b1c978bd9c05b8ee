"""A table with one very large category: `Linear()` beside scikit-learn's sparse ridge, each in a new process.

The peer is the quickest grid of ten values that one can run: a single hold-out split, and then a refit.
`RidgeCV` with folds takes five times as long, and without them it needs a dense matrix over the levels.
"""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import modelsel as ms

SIZES = [(1_000_000, 100_000), (100_000, 100_000), (1_000_000, 10_000)]
DRAWS = 3
TEST_ROWS = 200_000


def draw(n_rows, n_levels, seed):
    """Ten numbers of which half matter, a region of 20 levels, and a customer. The noise has variance 1."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 10))
    activity = rng.exponential(size=n_levels)
    customers, regions = (
        rng.choice(n_levels, n_rows, p=activity / activity.sum()),
        rng.integers(20, size=n_rows),
    )
    y = (
        numbers[:, :5] @ rng.normal(size=5)
        + rng.normal(0, 0.7, n_levels)[customers]
        + rng.normal(size=20)[regions]
    )
    names = np.array([f"c{number}" for number in range(n_levels)], dtype=object)
    X = pd.DataFrame(numbers).add_prefix("x").assign(region=names[regions], customer=names[customers])
    return X, y + rng.normal(size=n_rows)


def peer():
    levels = (OneHotEncoder(handle_unknown="ignore"), ["region", "customer"])
    ridge = RidgeCV(np.logspace(-2, 3, 10), cv=ShuffleSplit(1, test_size=0.2, random_state=0))
    return make_pipeline(make_column_transformer(levels, remainder=StandardScaler()), ridge)


def measure(is_ours, n_rows, n_levels, seed):
    X, y = draw(n_rows + TEST_ROWS, n_levels, seed)
    estimator = ms.AdaptiveRegressor(ms.Linear(), random_state=0) if is_ours else peer()
    began = time.perf_counter()
    estimator.fit(X[:n_rows], y[:n_rows])
    seconds = time.perf_counter() - began
    with warnings.catch_warnings(action="ignore"):  # of new customers
        error = np.mean(np.square(estimator.predict(X[n_rows:]) - y[n_rows:]))
    return seconds, error, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for n_rows, n_levels in SIZES:
            for seed in range(DRAWS):
                ours, theirs = (
                    pool.submit(measure, side, n_rows, n_levels, seed).result() for side in (True, False)
                )
                print(
                    f"{n_rows:,} rows, {n_levels:,} levels: {ours[0]:.1f} s, {ours[0] / theirs[0]:.2f} of the peer's; "
                    f"test error {ours[1]:.5f} against {theirs[1]:.5f}; peak {ours[2]:.2f} GiB",
                    flush=True,
                )
