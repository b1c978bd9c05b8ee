"""The linear experiment of Larsen, Hansen, Svarer and Ohlsson (1996): ten inputs, three of them true."""

import argparse
from collections.abc import Callable

import attrs
import numpy as np
import pandas as pd

import modelsel as ms

TRUE_WEIGHTS = np.array([0.0] * 7 + [1.0] * 3)
DataSet = tuple[np.ndarray, np.ndarray, Callable[[ms.Result], float]]


def data_set(draw: int, number: int) -> DataSet:
    """X, y and a result's true error. `draw` fixes the inputs' covariance, and `number` the 60 rows."""
    mixing = np.vander(np.random.default_rng(draw).uniform(-1, 1, 10))
    noise = 0.2 * np.sum((TRUE_WEIGHTS @ mixing) ** 2)
    rng = np.random.default_rng([draw, number, 1])
    X = rng.normal(size=(60, 10)) @ mixing.T
    y = X @ TRUE_WEIGHTS + rng.normal(scale=np.sqrt(noise), size=60)
    return X, y, lambda result: noise + np.sum(((result.weights - TRUE_WEIGHTS) @ mixing) ** 2)


@attrs.frozen
class Fixed(ms.SelectionStrategy):
    """Take one kappa. First in a list, it is where the next strategy starts."""

    kappa: float

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        run.record(problem.evaluate(self.kappa))
        return ms.Status.CONVERGED


EARLY_STOP = ms.strategy("gradient-descent", space="linear", tol=2e-4, patience=1, max_factor=None)
# A step size has the units x^4 / y^2, so the paper's value suits only the paper's own data.
PAPERS_STEP = attrs.evolve(EARLY_STOP, step_size=1e-5)
START = Fixed(0.01)
PER_WEIGHT = {
    f"per weight from {kappa}{remark}": [Fixed(kappa), descent]
    for kappa in (1e-10, 0.01)
    for remark, descent in (("", EARLY_STOP), (", step 1e-5", PAPERS_STEP))
}
PRUNERS = {
    **{name: name for name in ("vobd", "vobs", "obd")},
    **{f"{name}, first rise": ms.strategy(name, choose="first-rise") for name in ("vobd", "vobs", "obd")},
    "mean field": ms.strategy("mean-field", restarts=0),
}
# The grouping of the decays, the validation scheme, and the strategies that meet those problems.
SETUPS = [
    *[("shared", ms.Holdout(r), {f"one decay, {r}": "conjugate-gradient"}) for r in (0.4, 0.5, 0.6, 0.7)],
    ("shared", ms.Holdout(0.5), {"one decay, early stop": [START, EARLY_STOP], "untuned": START}),
    ("weight", ms.Holdout(0.5), PER_WEIGHT),
    ("weight", "loo", {"per weight, leave-one-out": ms.strategy("conjugate-gradient", shrink=0.5)}),
    ("shared", ms.Holdout(0.7), {label: [Fixed(0), pruner] for label, pruner in PRUNERS.items()}),
]
PAPER = pd.DataFrame(
    {
        "one decay, 0.4": (0.846, 9.49),
        "one decay, 0.5": (0.892, 9.61),
        "one decay, 0.6": (0.911, 9.87),
        "one decay, 0.7": (0.939, 9.88),
        "per weight from 1e-10": (0.964, 9.99),
        "per weight from 1e-10, step 1e-5": (0.964, 9.99),
        "vobd": (0.863, 4.57),
        "vobd, first rise": (0.863, 4.57),
        "obd": (0.835, 3.65),
        "obd, first rise": (0.835, 3.65),
    },
    index=["p_improve", "rgi"],
).T


def experiment(draw: int, repeats: int, n_jobs: int) -> pd.DataFrame:
    """A row per strategy, measured against the unregularized fit."""
    data = [data_set(draw, number) for number in range(repeats)]
    summaries = []
    for by, validation, strategies in SETUPS:
        parts = ms.Linear(bias=False), ms.WeightDecay(by)
        problems = [(ms.Problem(X, y, *parts, validation=validation), error) for X, y, error in data]
        summaries.append(ms.compare(problems, strategies, n_jobs=n_jobs).summary())
    return pd.concat(summaries)


def pooled(draws: pd.DataFrame) -> pd.DataFrame:
    """The figures of equally large draws taken together. `rgi` is a mean over the improved cases alone."""
    means = draws.assign(rgi=draws.rgi * draws.p_improve).fillna(0).groupby("strategy", sort=False).mean()
    return means.assign(rgi=means.rgi / means.p_improve)


def inside_range(draws: pd.DataFrame, figures: pd.DataFrame) -> pd.DataFrame:
    """1 for each of `figures` that lies between the lowest and the highest draw, and 0 for the others."""
    by_strategy = draws[figures.columns].groupby("strategy")
    lowest, highest = by_strategy.min().loc[figures.index], by_strategy.max().loc[figures.index]
    return ((lowest <= figures) & (figures <= highest)).astype(int)


def show(title: str, table: pd.DataFrame) -> None:
    print(title, table.round(3).to_string(index_names=False), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20, help="how many covariances to draw")
    parser.add_argument("--repeats", type=int, default=100, help="how many data sets for each draw")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--quick", action="store_true", help="3 draws of 5 data sets")
    options = parser.parse_args()
    n_draws, repeats = (3, 5) if options.quick else (options.draws, options.repeats)
    columns = ["p_improve", "ties", "rgi", "gain", "evaluations", "failed"]
    tables = []
    for draw in range(n_draws):
        tables.append(experiment(draw, repeats, options.jobs)[columns])
        show(f"draw {draw}", tables[-1])
    draws = pd.concat(tables)
    show("pooled", pooled(draws))
    show("lowest draw", draws.groupby("strategy", sort=False).min())
    show("highest draw", draws.groupby("strategy", sort=False).max())
    show("the paper's figure is inside the range", inside_range(draws, PAPER))
