"""Whole searches on grouped ridge, against himalaya and scikit-learn. Each method has one core."""

import sys
import time
import warnings

import numpy as np
from himalaya.kernel_ridge import MultipleKernelRidgeCV
from himalaya.ridge import GroupRidgeCV
from problems import grouped_ridge
from sklearn.linear_model import ARDRegression, RidgeCV
from threadpoolctl import threadpool_limits

import modelsel as ms

SIZES = {"small": (600, 400, 20), "large": (2000, 1000, 50)}
ALPHAS = np.logspace(-1, 6, 15)


def ours(strategy):
    def fit(data):
        return ms.select(
            ms.Problem(data.X, data.y, regularizer=ms.WeightDecay(data.labels)), strategy
        ).predict

    return fit


def random_search(data):
    """The default 100 draws, or as many as fit in ten minutes at the larger size. float32 is its fast type."""
    draws = 100 if len(data.X) < 1000 else 40
    options = {"n_iter": draws, "alphas": ALPHAS, "progress_bar": False}
    peer = GroupRidgeCV(data.labels, solver_params=options, fit_intercept=True, random_state=0)
    peer.fit(data.X.astype(np.float32), data.y.astype(np.float32))
    return lambda X: peer.predict(X.astype(np.float32))


def hyper_gradient(data):
    """himalaya's gradient solver, which works on one kernel per group, from its start at the best single decay."""
    blocks = [data.labels == label for label in np.unique(data.labels)]

    def kernels(X):
        return np.array([(X[:, block] @ data.X[:, block].T).astype(np.float32) for block in blocks])

    options = {
        "max_iter": 20 if len(data.X) < 1000 else 8,
        "tol": 1e-3,
        "initial_deltas": "ridgecv",
        "hyper_gradient_method": "direct",
        "max_iter_inner_hyper": 10,
        "progress_bar": False,
    }
    peer = MultipleKernelRidgeCV(
        "precomputed", solver="hyper_gradient", solver_params=options, random_state=0
    )
    peer.fit(kernels(data.X), data.y.astype(np.float32))
    return lambda X: np.concatenate([peer.predict(kernels(part)) for part in np.array_split(X, 8)])


METHODS = {
    "newton": ours("newton"),
    "conjugate-gradient": ours("conjugate-gradient"),
    "auto": ours("auto"),
    "evidence": ours("evidence"),
    "RidgeCV": lambda data: RidgeCV(ALPHAS).fit(data.X, data.y).predict,
    "ARDRegression": lambda data: ARDRegression().fit(data.X, data.y).predict,
    "himalaya, random search": random_search,
    "himalaya, gradient": hyper_gradient,
}


def main(size):
    data = grouped_ridge(*SIZES[size])
    METHODS["auto"](grouped_ridge(60, 40, 4))  # imports are not timed
    for name, method in METHODS.items():
        began = time.perf_counter()
        predict = method(data)
        seconds = time.perf_counter() - began
        error = np.mean((predict(data.X_test) - data.y_test) ** 2)
        print(f"{size}, {name}: test error {error:.4f} in {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for size in sys.argv[1:] or SIZES:
            main(size)
