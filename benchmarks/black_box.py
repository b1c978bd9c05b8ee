"""How much sooner a gradient search reaches the best error of 300 Optuna trials on the same `evaluate`.

Arguments: the number of draws.
"""

import gc
import statistics
import sys
import time

import optuna
from problems import grouped_ridge
from threadpoolctl import threadpool_limits

import modelsel as ms

STRATEGIES = ("newton", "conjugate-gradient")
REPEATS = 7  # a search takes milliseconds, and the first also waits for the system to hand out memory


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


def by_gradient(data, strategy, goal):
    """The seconds to the first step at or below `goal`, with those to make the problem, and the whole search."""
    passed = []

    def note(step):
        if step.validation_error <= goal:
            passed.append(time.perf_counter() - began)

    gc.collect()
    began = time.perf_counter()
    result = ms.select(make_problem(data), strategy, callback=note)
    return passed[0], result


def main(n_draws=3):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for strategy in STRATEGIES:
        ms.select(make_problem(grouped_ridge(60, 40, 4)), strategy)  # imports are not timed
    ratios = {strategy: [] for strategy in STRATEGIES}
    for seed in range(n_draws):
        data = grouped_ridge(600, 400, 20, seed)
        goal, theirs = by_optuna(data, seed)
        print(f"draw {seed}: Optuna {goal:.4f} in {theirs:.1f} s")
        for strategy in STRATEGIES:
            times, results = zip(*(by_gradient(data, strategy, goal) for _ in range(REPEATS)), strict=True)
            ours = statistics.median(times)
            ratios[strategy].append(theirs / ours)
            print(
                f"  {strategy} passes it in {ours:.4f} s, {theirs / ours:.0f} times sooner "
                f"(the first run {theirs / times[0]:.0f} times), and ends at {results[0].validation_error:.4f}",
                flush=True,
            )
    for strategy, each in ratios.items():
        print(f"{strategy}: median {statistics.median(each):.0f} times sooner, at worst {min(each):.0f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
