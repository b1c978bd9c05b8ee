"""An evaluation with its gradient on problems that no dense Hessian holds, each in a process of at most 6 GiB."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import sklearn.model_selection  # noqa: F401  (so that its import is not timed)
from scipy import sparse

import modelsel as ms

CAP = 6 * 2**30
GROUPS = 10


def linear(X, rng, loss="squared"):
    labels = np.arange(X.shape[1]) * GROUPS // X.shape[1]
    signal = X @ (rng.normal(size=X.shape[1]) * (labels < 3))
    y = signal / signal.std() + rng.normal(size=X.shape[0])
    return X, (y > 0 if loss == "logistic" else y), {"regularizer": ms.WeightDecay(labels), "loss": loss}


def net(rng):
    X = rng.normal(size=(1000, 300))
    y = np.tanh(X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3] / 2 + rng.normal(0, 0.3, 1000)
    return X, y, {"model": ms.MLP((100,)), "regularizer": ms.WeightDecay("input")}


CASES = {
    "tall 100,000 x 100": lambda rng: linear(rng.normal(size=(100_000, 100)), rng),
    "tall 1,000,000 x 100": lambda rng: linear(rng.normal(size=(1_000_000, 100)), rng),
    "wide 500 x 10,000": lambda rng: linear(rng.normal(size=(500, 10_000)), rng),
    "wide 500 x 100,000": lambda rng: linear(rng.normal(size=(500, 100_000)), rng),
    "wide 500 x 100,000, logistic": lambda rng: linear(rng.normal(size=(500, 100_000)), rng, "logistic"),
    "sparse 100,000 x 100,000": lambda rng: linear(
        sparse.random_array((100_000,) * 2, density=2e-4, rng=rng), rng
    ),
    "net of 30,201 weights": net,
}


def measure(name):
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    X, y, options = CASES[name](np.random.default_rng(0))
    began = time.perf_counter()
    problem = ms.Problem(X, y, **options)
    first = problem.evaluate(problem.default_kappa)
    assert np.isfinite(first.gradient).all()
    middle = time.perf_counter()
    # A short step downhill, so that the change in the error shows whether the gradient is right.
    move = -0.01 * np.sign(first.gradient)
    second = problem.evaluate(first.kappa * np.exp(move), start=first)
    predicted = (first.kappa * first.gradient + second.kappa * second.gradient) @ move / 2
    ended = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{name}: first {middle - began:.2f} s, next {ended - middle:.3f} s, peak {peak:.2f} GiB; "
        f"change over predicted {(second.error - first.error) / predicted:.4f}; "
        f"{sum(fit.converged for fit in first.fits)} of 5 folds converged"
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in CASES:
            if name.startswith(tuple(sys.argv[1:]) or ""):
                print(pool.submit(measure, name).result(), flush=True)
