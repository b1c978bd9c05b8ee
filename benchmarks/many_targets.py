"""Banded ridge with a decay for each band and target, beside himalaya. Each method has one thread.

himalaya gets float32 and 20 random mixes of the bands. `scale TARGETS` measures our time and memory alone instead.
"""

import resource
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import modelsel as ms

DRAWS = 3
# Rows, the bands' columns, targets, and the share of a column's variance that all bands have in common.
SETTINGS = {
    "tall": (600, (200, 200, 200), 2000, 0.0),
    "wide": (1000, (20, 100, 400, 1500), 1000, 0.0),
    "alike bands": (600, (200, 200, 200), 2000, 0.7),
}


def columns(rng, n_rows, sizes, common):
    """Within a band, the variance of the principal components falls as 1 / k."""

    def mixed(sources, size):
        band = (
            sources / np.sqrt(np.arange(1, sources.shape[1] + 1)) @ rng.normal(size=(sources.shape[1], size))
        )
        return band / band.std(axis=0)

    shared = rng.normal(size=(n_rows, min(sizes)))
    bands = [(mixed(rng.normal(size=(n_rows, size)), size), mixed(shared, size)) for size in sizes]
    return np.hstack([np.sqrt(1 - common) * own + np.sqrt(common) * others for own, others in bands])


def targets(rng, X, labels, count):
    """Each target has its own mix of the bands, which explains 5% to 70% of it."""
    mixes = rng.dirichlet(np.full(labels.max() + 1, 0.3), count).T
    signal, share = (
        X @ (rng.normal(size=(len(labels), count)) * np.sqrt(mixes[labels])),
        rng.uniform(0.05, 0.7, count),
    )
    return signal / signal.std(axis=0) * np.sqrt(share) + rng.normal(size=signal.shape) * np.sqrt(1 - share)


def ours(X, y, labels):
    return ms.select(ms.Problem(X, y, regularizer=ms.WeightDecay(labels, per_output=True)), "auto").predict


def himalaya(X, y, labels):
    """Take its quicker form: over the columns if they are no more than the rows, and otherwise over the rows."""
    from himalaya.kernel_ridge import MultipleKernelRidgeCV
    from himalaya.ridge import GroupRidgeCV

    X, y = X.astype(np.float32), y.astype(np.float32)
    search = {"n_iter": 20, "alphas": np.logspace(0, 6, 13), "progress_bar": False}
    if X.shape[1] <= len(X):
        peer = GroupRidgeCV(labels, solver_params=search, fit_intercept=True, random_state=0).fit(X, y)
        return lambda rows: peer.predict(rows.astype(np.float32))

    def kernels(rows):
        return np.float32([rows[:, labels == each] @ X[:, labels == each].T for each in np.unique(labels)])

    peer = MultipleKernelRidgeCV("precomputed", solver_params=search, random_state=0).fit(kernels(X), y)
    return lambda rows: peer.predict(kernels(rows))


def compare(name, seed):
    """Give each method's mean R squared on fresh rows, and its seconds."""
    (n_rows, sizes, count, common), rng = SETTINGS[name], np.random.default_rng(seed)
    X, labels = columns(rng, 2 * n_rows, sizes, common), np.repeat(np.arange(len(sizes)), sizes)
    (X, X_test), (y, y_test) = np.split(X, 2), np.split(targets(rng, X, labels, count), 2)
    for method in (ours, himalaya):
        began = time.process_time()
        errors = np.square(method(X, y, labels)(X_test) - y_test).mean(axis=0)
        yield np.mean(1 - errors / y_test.var(axis=0)), time.process_time() - began


def scale(count):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(4), 1250)
    X, y = columns(rng, 3000, [1250] * 4, 0.0), np.empty((3000, count))
    for start in range(0, count, 1000):
        y[:, start : start + 1000] = targets(rng, X, labels, 1000)
    began = time.process_time()
    ours(X, y, labels)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{count:,} targets: {time.process_time() - began:.0f} s, at most {peak:.2f} GiB with X and y")


def main():
    ours(np.eye(30), np.eye(30), [0] * 30)  # imports are not timed
    for name in SETTINGS:
        found = np.array([list(compare(name, seed)) for seed in range(DRAWS)])
        (own, other), gains, ratios = (
            found.mean(axis=0),
            found[:, 0, 0] - found[:, 1, 0],
            found[:, 0, 1] / found[:, 1, 1],
        )
        print(
            f"{name}: R squared {own[0]:.3f} against {other[0]:.3f} (least gain {gains.min():.4f}); {own[1]:.1f} s "
            f"against {other[1]:.1f} s, a ratio of {ratios.mean():.2f} (worst {ratios.max():.2f})",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        scale(int(sys.argv[2])) if sys.argv[1:2] == ["scale"] else main()
