"""One evaluation with its gradient, against the five Cholesky factorizations that it cannot do without."""

import numpy as np
from problems import grouped_ridge
from scipy.linalg import cho_factor
from threadpoolctl import threadpool_limits
from timing import ratios

import modelsel as ms


def measure(n_rows, n_columns, n_groups, seed):
    data = grouped_ridge(n_rows, n_columns, n_groups, seed)
    problem = ms.Problem(data.X, data.y, regularizer=ms.WeightDecay(data.labels))
    gram = np.asfortranarray(data.X.T @ data.X / n_rows + np.eye(n_columns))

    def ratio(wanted):
        return ratios(
            lambda: getattr(problem.evaluate(problem.default_kappa), wanted),
            lambda: [cho_factor(gram, lower=True, check_finite=False) for _ in range(5)],
            repeats=60,
        )

    print(f"{n_rows:,} x {n_columns:,}, {n_groups} groups, draw {seed}:")
    for wanted in ("error", "gradient", "hessian"):
        print(f"  up to the {wanted}: {ratio(wanted)}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for size in (2000, 1000, 50), (600, 400, 20):
            for seed in range(3):
                measure(*size, seed)
