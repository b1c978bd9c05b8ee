"""How often a strategy finds the best subset of columns, against trying every subset in plain NumPy."""

import time
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

import modelsel as ms

ROWS = 120
STRATEGIES = {
    "mean-field": ms.strategy("mean-field"),
    "mean-field, restarts=0": ms.strategy("mean-field", restarts=0),
    "mean-field, retrain=False": ms.strategy("mean-field", retrain=False),
    "vobs": ms.strategy("vobs"),
}


def draw(seed, widths=(12, 13, 14)):
    """X, y, folds and kappa. Columns are correlated along a chain, all alike, or through three factors."""
    rng = np.random.default_rng(seed)
    width, rho = rng.choice(widths), rng.uniform(0.5, 0.95)
    loadings = rng.normal(size=(width, 3))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    correlation = [
        rho ** np.abs(np.subtract.outer(np.arange(width), np.arange(width))),
        rho + (1 - rho) * np.eye(width),
        rho * loadings @ loadings.T + (1 - rho) * np.eye(width),
    ][seed % 3]
    X = rng.normal(size=(ROWS, width)) @ np.linalg.cholesky(correlation).T
    signal = X @ (rng.normal(size=width) * (rng.permutation(width) < rng.integers(2, width - 2)))
    y = signal + signal.std() * rng.uniform(0.3, 1.5) * rng.normal(size=ROWS)
    held_out = np.array_split(rng.permutation(ROWS), 5) if seed % 2 else [np.arange(ROWS // 2)]
    folds = [(np.setdiff1d(np.arange(ROWS), rows), rows) for rows in held_out]
    return X, y, folds, 10 ** rng.uniform(-4, -1)


def lowest_error(X, y, folds, kappa):
    """The lowest validation error of ridge regression on any subset of the columns."""
    lowest = np.inf
    for size in range(X.shape[1] + 1):
        subsets = np.array(list(combinations(range(X.shape[1]), size)), dtype=int)
        squares = 0
        for train, test in folds:
            A, b = X - X[train].mean(axis=0), y - y[train].mean()
            gram = A[train].T @ A[train] + kappa * len(train) * np.eye(X.shape[1])
            blocks = gram[subsets[:, :, None], subsets[:, None, :]]
            slopes = np.linalg.solve(blocks, (b[train] @ A[train])[subsets, None])
            squares += (((slopes * A[test].T[subsets]).sum(axis=1) - b[test]) ** 2).sum(axis=1)
        lowest = min(lowest, squares.min() / sum(len(test) for _, test in folds))
    return lowest


def excesses(strategies, seeds, widths=(12, 13, 14)):
    """For each strategy, a row per problem: its error's share above the lowest, and its seconds."""
    rows = {label: [] for label in strategies}
    for seed in seeds:
        X, y, folds, kappa = draw(seed, widths)
        lowest = lowest_error(X, y, folds, kappa)
        for label, strategy in strategies.items():
            began = time.perf_counter()
            result = ms.select(ms.Problem(X, y, validation=folds), strategy, kappa=kappa)
            rows[label].append((result.validation_error / lowest - 1, time.perf_counter() - began))
    return {label: np.array(each) for label, each in rows.items()}


def main():
    results = excesses(STRATEGIES, range(300))
    for label, rows in results.items():
        excess, seconds = rows.T
        print(
            f"{label}: the optimum in {(excess < 1e-8).sum()} of {len(rows)}, at worst {excess.max():.2%} above, "
            f"{seconds.mean():.3f} s each, {seconds.sum() / results['vobs'][:, 1].sum():.1f} times vobs"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
