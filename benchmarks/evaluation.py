"""One evaluation with its gradient, against the five Cholesky factorizations that it cannot do without."""

import numpy as np
from problems import grouped_ridge
from scipy.linalg import cho_factor
from threadpoolctl import threadpool_limits
from timing import ratios

import modelsel as ms


def main():
    data = grouped_ridge(2000, 1000, 50)
    problem = ms.Problem(data.X, data.y, regularizer=ms.WeightDecay(data.labels))
    gram = np.asfortranarray(data.X.T @ data.X / 2000 + np.eye(1000))
    ratio = ratios(
        lambda: problem.evaluate(problem.default_kappa).gradient,
        lambda: [cho_factor(gram, lower=True, check_finite=False) for _ in range(5)],
        repeats=60,
    )
    print(f"2,000 x 1,000, 50 groups: {ratio}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
