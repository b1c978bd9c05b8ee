"""A lasso with a strength for each of 20 groups, beside `LassoCV` and 300 trials of Optuna.

Arguments choose the cases: `tall`, `wide`, and the numbers of the draws.
"""

import sys
import time
import warnings

import numpy as np
import optuna
from problems import unequal_groups
from sklearn.linear_model import LassoCV
from threadpoolctl import threadpool_limits

import modelsel as ms

SIZES = {"tall": (600, 400, 20), "wide": (200, 1000, 20)}
STRATEGIES = ("auto", "lbfgs", "conjugate-gradient")


def make_problem(data):
    return ms.Problem(data.X, data.y, regularizer=ms.Lasso(data.labels))


def by_optuna(data, seed):
    """The best validation error, the seconds of all trials, and the predictions. Trials start warm."""
    began = time.process_time()
    problem, last = make_problem(data), None
    top = problem.zeroing_kappa.max()

    def error(trial):
        nonlocal last
        kappa = [trial.suggest_float(name, top / 100, top, log=True) for name in problem.kappa_names]
        last = problem.evaluate(kappa, start=last)
        return last.error

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(error, n_trials=300)
    seconds = time.process_time() - began
    weights = problem.fit([study.best_params[name] for name in problem.kappa_names]).weights
    return study.best_value, seconds, data.X_test @ weights[:-1] + weights[-1]


def by_gradient(data, strategy, goal):
    """The seconds to the first step at or below `goal`, those of the whole search, and the predictions."""
    began, reached = time.process_time(), []

    def watch(step):
        if step.validation_error <= goal:
            reached.append(time.process_time() - began)

    result = ms.select(make_problem(data), strategy, callback=watch)
    return min(reached, default=np.inf), time.process_time() - began, result.predict(data.X_test)


def compare(size, seed):
    data = unequal_groups(*SIZES[size], seed)
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        peer = LassoCV(cv=5).fit(data.X, data.y)
    peer_seconds = time.process_time() - began

    def ratio(predictions):
        return np.mean((predictions - data.y_test) ** 2) / np.mean(
            (peer.predict(data.X_test) - data.y_test) ** 2
        )

    goal, theirs, predictions = by_optuna(data, seed)
    print(
        f"{size}, draw {seed}: Optuna has {ratio(predictions):.3f} of LassoCV's test error, in {theirs:.1f} s"
    )
    for strategy in STRATEGIES:
        reached, seconds, predictions = by_gradient(data, strategy, goal)
        print(
            f"  {strategy}: {ratio(predictions):.3f} of LassoCV's test error in {seconds:.2f} s, "
            f"{seconds / peer_seconds:.2f} of its time; reaches Optuna's best {theirs / reached:.0f} times sooner",
            flush=True,
        )


def main(arguments):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    ms.select(make_problem(unequal_groups(60, 40, 4)), "lbfgs")  # imports are not timed
    for size in [each for each in SIZES if each in arguments] or SIZES:
        for seed in [int(each) for each in arguments if each.isdigit()] or range(5):
            compare(size, seed)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
