"""How often tuning and then pruning a net keeps exactly the five true inputs of Friedman's problem."""

import numpy as np
from sklearn.datasets import make_friedman1

import modelsel as ms


def kept(problem, mask):
    return np.unique(problem.layout.input[mask & (problem.layout.input >= 0)]).tolist()


def main():
    exact = {"default": 0, "lowest error": 0}
    for seed in range(30):
        X, y = make_friedman1(200, noise=1, random_state=seed)
        problem = ms.Problem(X, y, ms.MLP((5,)), ms.WeightDecay("input"), seed=seed)
        result = ms.select(problem, ["conjugate-gradient", ms.strategy("vobs", unit="input")])
        lowest = min(
            (step for step in result.history if step.strategy == "vobs"), key=lambda step: step.score
        )
        for name, choice in zip(exact, (result, lowest), strict=True):
            exact[name] += kept(problem, choice.mask) == [0, 1, 2, 3, 4]
        print(f"draw {seed}: {kept(problem, result.mask)} in {result.seconds:.1f} s")
    print(f"exactly the true inputs, of 30: {exact}")


if __name__ == "__main__":
    main()
