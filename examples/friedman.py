"""The experiment of Goutte and Larsen (1998): a 10-5-1 net with a decay per input, five of them noise."""

import argparse
import math

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import make_friedman1

import modelsel as ms

STARTS = 3  # a single start often ends in a poor minimum
SPLIT = [(np.arange(100), np.arange(100, 200))]


def data_set(draw: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """X, y, X_test and y_test. y depends on the first five columns alone."""
    X, y = make_friedman1(4200, noise=1, random_state=draw)
    return X[:200], y[:200], X[200:], y[200:]


def best(problems: list[ms.Problem], name: str) -> ms.Result:
    """The search that ends with the lowest validation error."""
    strategy = ms.strategy(name, space="exp-linear", start="eigenvalue")
    results = [ms.select(problem, strategy) for problem in problems]
    return min(results, key=lambda result: result.validation_error)


def evaluations_to(error: float, result: ms.Result) -> float:
    return next((step.evaluations for step in result.history if step.validation_error <= error), math.inf)


def one_draw(hessian: str, draw: int) -> dict[str, float]:
    X, y, X_test, y_test = data_set(draw)
    parts = ms.MLP(hidden=(5,), init="fan-in"), ms.WeightDecay("input")
    problems = [ms.Problem(X, y, *parts, validation=SPLIT, hessian=hessian, seed=s) for s in range(STARTS)]
    conjugate, steepest = best(problems, "conjugate-gradient"), best(problems, "steepest-descent")
    linear = ms.select(ms.Problem(X, y), "conjugate-gradient")
    return {
        "validation": conjugate.validation_error,
        "test": np.mean((conjugate.predict(X_test) - y_test) ** 2),
        "linear_test": np.mean((linear.predict(X_test) - y_test) ** 2),
        "true_decay": np.median(conjugate.kappa[:5]),
        "noise_decay": np.median(conjugate.kappa[5:10]),
        "sd_validation": steepest.validation_error,
        "sd_evaluations": evaluations_to(steepest.validation_error, steepest),
        "cg_evaluations": evaluations_to(steepest.validation_error, conjugate),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one draw, not ten")
    parser.add_argument("--hessian", choices=["gauss-newton", "exact"], default="gauss-newton")
    options = parser.parse_args()
    draws, n_jobs = (1, 1) if options.quick else (10, 2)
    table = pd.DataFrame(Parallel(n_jobs)(delayed(one_draw)(options.hessian, draw) for draw in range(draws)))
    print(pd.concat([table, table.agg(["median"])]).to_string(float_format="{:.3g}".format))
    print(f"Noise inputs have the larger decays in {sum(table.noise_decay > table.true_decay)} of {draws}.")
    print(f"Conjugate gradient is sooner in {sum(table.cg_evaluations < table.sd_evaluations)} of {draws}.")
