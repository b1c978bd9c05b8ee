"""Two large groupings that cross, beside GPBoost's iterative method, on one core and each in a new process.

It needs `gpboost`. Both times include the standard errors of the coefficients.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import modelsel as ms

ROWS, CUSTOMERS, PRODUCTS = 300_000, 20_000, 10_000
DRAWS = 3
CASES = {
    "even": (False, False),
    "a few levels hold most rows": (True, False),
    "two classes": (False, True),
}


def draw(share, is_skewed, is_binary, seed):
    rng, n = np.random.default_rng(seed), round(share * ROWS)
    X, link = pd.DataFrame({"x": rng.normal(size=n), "z": rng.random(n)}), 0
    for name, count, sd in (
        ("customer", round(share * CUSTOMERS), 0.8),
        ("product", round(share * PRODUCTS), 0.5),
    ):
        activity = rng.lognormal(0, 1.5 * is_skewed, count)
        X[name] = rng.choice(count, n, p=activity / activity.sum())
        link = link + rng.normal(0, sd, count)[X[name]]
    link = link + 0.5 * X.x - 0.7 * X.z
    return X, rng.binomial(1, expit(link)) if is_binary else rng.normal(link)


def ours(X, y, is_binary):
    make = ms.AdaptiveClassifier if is_binary else ms.AdaptiveRegressor
    model = make(terms="x + z + (1 | customer) + (1 | product)").fit(X, y)
    return np.square(model.variance_components()["estimate"].to_numpy()[:2])


def theirs(X, y, is_binary):
    import gpboost

    model = gpboost.GPModel(
        group_data=X[["customer", "product"]].to_numpy(),
        likelihood="bernoulli_logit" if is_binary else "gaussian",
        matrix_inversion_method="iterative",
        num_parallel_threads=1,
    )
    model.fit(y=y, X=X[["x", "z"]].assign(one=1.0).to_numpy())
    model.get_coef(std_err=True)
    return np.ravel(model.get_cov_pars(format_pandas=False))[-2:]


def measure(fit, share, case, seed):
    """Seconds, the two variances, and the peak memory in GiB."""
    with threadpool_limits(1):
        fit(*draw(0.02, *case, seed), case[1])  # what is imported on first use is not the fit's time
        X, y = draw(share, *case, seed)
        began = time.perf_counter()
        variances = fit(X, y, case[1])
    return time.perf_counter() - began, variances, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for label in sys.argv[1:] or CASES:
            for seed in range(DRAWS):
                own, peer, tenth = (
                    pool.submit(measure, fit, share, CASES[label], seed).result()
                    for fit, share in ((ours, 1), (theirs, 1), (ours, 0.1))
                )
                print(
                    f"{label}: {own[0]:.1f} s, {own[0] / peer[0]:.2f} of GPBoost's; peak {own[2]:.2f} GiB; "
                    f"variances differ by {np.abs(own[1] / peer[1] - 1).max():.2%}; "
                    f"{own[0] / tenth[0]:.1f} times as long as a tenth of the size",
                    flush=True,
                )
