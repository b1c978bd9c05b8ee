"""Tuning a lasso on a wide table and on text, beside `LassoCV`. Each runs in a process of at most 4 GiB.

Arguments choose the cases: `wide`, `text`, and the numbers of the draws.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LassoCV
from threadpoolctl import threadpool_limits

import modelsel as ms

CAP = 4 * 2**30
COLUMNS = 100_000


def wide(rng):
    """Twenty true columns. Test rows are not needed, since the columns are independent."""
    X, truth = rng.normal(size=(500, COLUMNS)), np.zeros(COLUMNS)
    truth[rng.choice(COLUMNS, 20, replace=False)] = rng.choice([-1, 1], 20)
    y = X @ truth + 2 * rng.normal(size=500)
    return X, y, lambda slopes, bias: 1 + (np.square(slopes - truth).sum() + bias**2) / 4


def text(rng):
    """Documents of 150 words that follow Zipf's law, as tf-idf. Of the 5,000 commonest words, 300 matter."""
    rows, length, shares = 25_000, 150, 1 / np.arange(10, COLUMNS + 10)
    words = rng.choice(COLUMNS, rows * length, p=shares / shares.sum()).astype(np.int32)
    counts = sparse.csr_array(
        (np.ones(len(words)), (np.arange(rows, dtype=np.int32).repeat(length), words)), (rows, COLUMNS)
    )
    X, truth = TfidfTransformer().fit_transform(counts), np.zeros(COLUMNS)
    truth[rng.choice(5000, 300, replace=False)] = rng.normal(size=300)
    signal = X @ truth
    noise = signal.var() / 2
    y = signal + np.sqrt(noise) * rng.normal(size=rows)
    test, expected = X[20_000:], signal[20_000:]
    return (
        X[:20_000],
        y[:20_000],
        lambda slopes, bias: 1 + np.mean((test @ slopes + bias - expected) ** 2) / noise,
    )


def ours(X, y):
    result = ms.select(ms.Problem(X, y, regularizer=ms.Lasso()), "lbfgs")
    assert result.status is ms.Status.CONVERGED
    return result.weights[:-1], result.weights[-1]


def peer(X, y):
    """A fifth of its default path, and without the last decade, which takes most of the default's time."""
    with warnings.catch_warnings(action="ignore"):
        model = LassoCV(cv=5, alphas=20, eps=1e-2).fit(X, y)
    return model.coef_, model.intercept_


def measure(case, method, seed):
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    X, y, error = case(np.random.default_rng(seed))
    with threadpool_limits(1):
        began = time.process_time()
        slopes, bias = method(X, y)
        seconds = time.process_time() - began
    return seconds, error(slopes, bias), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(arguments):
    cases = [case for case in (wide, text) if case.__name__ in arguments] or [wide, text]
    seeds = [int(each) for each in arguments if each.isdigit()] or range(3)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in cases:
            for seed in seeds:
                first, second = (pool.submit(measure, case, each, seed).result() for each in (ours, peer))
                print(
                    f"{case.__name__}, draw {seed}: {first[0]:.1f} s, {first[0] / second[0]:.2f} of LassoCV's time; "
                    f"error {first[1]:.3f} against {second[1]:.3f}; peak {first[2]:.2f} GiB against {second[2]:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
