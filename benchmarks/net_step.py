"""One training step of a net, against the J'J product and the Cholesky factorization that it cannot do without."""

import numpy as np
from scipy.linalg import cho_factor
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits
from timing import fastest

import modelsel as ms

STEPS = 20


def main():
    X, y = make_friedman1(2000, 20, noise=1, random_state=0)
    problem = ms.Problem(X, y, ms.MLP((23,)), ms.WeightDecay("input"))
    assert not problem.fit(problem.default_kappa, max_steps=STEPS).converged  # so every step is taken
    jacobian = np.random.default_rng(0).normal(size=(2000, problem.n_weights))
    ours, bare = fastest(
        lambda: problem.fit(problem.default_kappa, max_steps=STEPS),
        lambda: [cho_factor(jacobian.T @ jacobian, lower=True, check_finite=False) for _ in range(STEPS)],
    )
    print(
        f"{problem.n_weights} weights: {ours / STEPS * 1e3:.1f} ms a step, {ours / bare:.2f} times the bare work"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
