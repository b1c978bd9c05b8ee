"""How many useless inputs the strategy `stability` keeps, beside its bound. The argument is the number of draws."""

import sys
import warnings
from itertools import product

import numpy as np

import modelsel as ms

SIZES = ((100, 50), (100, 500))
N_TRUE = 3


def kept(n_rows, n_columns, correlation, loss, seed):
    """Give the numbers of true and of useless inputs that are kept. Neighbouring columns are correlated."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    for column in range(1, n_columns):
        X[:, column] = correlation * X[:, column - 1] + np.sqrt(1 - correlation**2) * X[:, column]
    is_true = np.isin(np.arange(n_columns), np.linspace(0, n_columns - 1, N_TRUE + 2, dtype=int)[1:-1])
    y = rng.normal(0.7 * X @ is_true)
    mask = ms.select(ms.Problem(X, y > 0 if loss == "logistic" else y, loss=loss), "stability").mask[:-1]
    return mask[is_true].sum(), mask[~is_true].sum()


def main(n_draws=30):
    warnings.filterwarnings("ignore", "stability left out")
    for (n_rows, n_columns), correlation, loss in product(SIZES, (0, 0.8), ("squared", "logistic")):
        true, useless = np.array(
            [kept(n_rows, n_columns, correlation, loss, seed) for seed in range(n_draws)]
        ).T
        print(
            f"{n_rows} x {n_columns}, correlation {correlation}, {loss}: {useless.mean():.2f} useless "
            f"(at most {useless.max()}; the mean is bound by 1), {true.mean():.1f} of {N_TRUE} true",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
