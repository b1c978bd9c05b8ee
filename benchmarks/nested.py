"""The stated validation error of the subset strategies over their true error, on 60 rows of 20 columns."""

import sys

import numpy as np

import modelsel as ms

ROWS, COLUMNS = 60, 20
STRATEGIES = {"subset": ms.strategy("subset")} | {
    f"{name}{', nested' * nested}": ms.strategy(name, nested=nested)
    for name in ("vobd", "vobs", "mean-field")
    for nested in (False, True)
}


def errors(strategy, n_true, seed):
    """The columns are independent and the noise has variance 1, so the true error has a closed form."""
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(ROWS, COLUMNS)), 0.8 * (np.arange(COLUMNS) < n_true)
    problem = ms.Problem(X, X @ truth + rng.normal(size=ROWS), regularizer=ms.WeightDecay("input"), seed=seed)
    result = ms.select(problem, strategy)
    return result.validation_error, 1 + np.sum(np.square(result.weights - np.append(truth, 0)))


if __name__ == "__main__":
    draws = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    for name, strategy in STRATEGIES.items():
        for n_true in (0, 4):
            stated, true = np.array([errors(strategy, n_true, seed) for seed in range(draws)]).T
            print(
                f"{name}, {n_true} true columns: stated over true error {stated.mean() / true.mean():.2f} "
                f"(standard error {np.std(stated / true) / np.sqrt(draws):.2f}); true error {true.mean():.2f}",
                flush=True,
            )
