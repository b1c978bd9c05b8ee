"""How much sooner conjugate gradient reaches the best error of 300 Optuna trials on the same `evaluate`."""

import time

import numpy as np
import optuna
from problems import grouped_ridge
from threadpoolctl import threadpool_limits

import modelsel as ms


def make_problem(data):
    return ms.Problem(data.X, data.y, regularizer=ms.WeightDecay(data.labels))


def by_optuna(data, seed):
    """The best error, and the seconds of all trials."""
    began = time.perf_counter()
    problem = make_problem(data)

    def error(trial):
        return problem.evaluate(
            [trial.suggest_float(name, 1e-3, 1e3, log=True) for name in problem.kappa_names]
        ).error

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(error, n_trials=300)
    return study.best_value, time.perf_counter() - began


def by_gradient(data, goal):
    """The first step at or below `goal`, the seconds to it with the set-up, and the whole search."""
    began = time.perf_counter()
    problem = make_problem(data)
    set_up = time.perf_counter() - began
    result = ms.select(problem, "conjugate-gradient")
    step = next(step for step in result.history if step.validation_error <= goal)
    return step, set_up + step.seconds, result


def main():
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    ms.select(make_problem(grouped_ridge(60, 40, 4)), "conjugate-gradient")  # imports are not timed
    ratios = []
    for seed in range(3):
        data = grouped_ridge(600, 400, 20, seed)
        goal, theirs = by_optuna(data, seed)
        step, ours, result = by_gradient(data, goal)
        ratios.append(theirs / ours)
        print(
            f"draw {seed}: Optuna {goal:.4f} in {theirs:.1f} s; passed after {step.evaluations} evaluations "
            f"and {ours:.3f} s, {ratios[-1]:.0f} times sooner; ends at {result.validation_error:.4f} "
            f"in {result.seconds:.2f} s"
        )
    print(f"median {np.median(ratios):.0f} times sooner")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
