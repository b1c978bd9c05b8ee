"""Eight splines and a random effect of 10,000 levels on up to a million rows, each fit in a new process."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

import modelsel as ms

LEVELS, DRAWS = 10_000, 3
TERMS = " + ".join(f"s(x{column})" for column in range(8)) + " + re(shop)"


def measure(n_rows, loss, seed):
    rng = np.random.default_rng(seed)
    numbers, shops = rng.random((n_rows, 8)), rng.integers(LEVELS, size=n_rows)
    link = np.sin(numbers * np.arange(8) + rng.random(8)).mean(axis=1) + rng.normal(0, 0.4, LEVELS)[shops]
    X = (
        pd.DataFrame(numbers)
        .add_prefix("x")
        .assign(shop=np.array([f"s{each}" for each in range(LEVELS)], object)[shops])
    )
    model = ms.AdaptiveRegressor(terms=TERMS, loss=loss)
    y = rng.poisson(np.exp(link)) if loss == "poisson" else rng.normal(link)
    began = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - began
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, model.terms_["sd"].iloc[-1]


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for loss in ("squared", "poisson"):
            for seed in range(DRAWS):
                small, large = (
                    pool.submit(measure, rows, loss, seed).result() for rows in (100_000, 1_000_000)
                )
                print(
                    f"{loss}: {large[0]:.1f} s for a million rows, {large[0] / small[0]:.1f} times a tenth of them; "
                    f"peak {large[1]:.2f} GiB; the levels' sd of 0.4 is estimated as {large[2]:.3f}",
                    flush=True,
                )
