"""Whether `compare_models` can be taken at its word, in simulations where each model's true error is known.

A model's true error is its mean over the draws, when it is fitted to all rows and scored on 20,000 fresh ones.
The arguments are any of `contenders` and `winner`, and then perhaps the number of draws. `winner` has twice
as many.
"""

import sys
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import modelsel as ms

COLUMNS, FRESH_ROWS, ROWS_PER_GROUP, AUTOCORRELATION = 42, 20_000, 10, 0.6
WORSE = "30% worse"


class Subset(RegressorMixin, BaseEstimator):
    """Least squares on some columns, without the time that scikit-learn's checks take."""

    def __init__(self, columns):
        self.columns = columns

    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(self._matrix(X), y)[0]
        return self

    def predict(self, X):
        return self._matrix(X) @ self.coef_

    def _matrix(self, X):
        return np.column_stack([np.ones(len(X)), X[:, list(self.columns)]])


def reading(columns, model):
    return make_pipeline(FunctionTransformer(lambda X: X[:, list(columns)]), model)


def normal(rng, structure, shape):
    """Draw standard normal columns. Groups share half of their variance, and in time they follow the row before."""
    values = rng.normal(size=shape)
    if structure == "groups":
        return (values + rng.normal(size=shape)[::ROWS_PER_GROUP].repeat(ROWS_PER_GROUP, axis=0)) / np.sqrt(2)
    if structure == "time":
        values[1:] *= np.sqrt(1 - AUTOCORRELATION**2)
        return lfilter([1], [1, -AUTOCORRELATION], values, axis=0)
    return values


def usual(X):
    return X[:, 0] + np.sqrt(0.3) * X[:, 1]


# Each case has its models, and draws y from X and standard normal noise.
CASES = {
    "nested": (
        {WORSE: Subset([0])} | {count: Subset(range(count)) for count in (2, 3, 5, 10)},
        lambda X, noise, rng: usual(X) + noise,
    ),
    "near ties": (
        {WORSE: Subset([0])}
        | {at: Subset([0, 1, *range(2 + 4 * at, 6 + 4 * at - (at == 0))]) for at in range(10)},
        lambda X, noise, rng: usual(X) + noise,
    ),
    "weak inputs": (
        {WORSE: Subset([0, 2])} | {at: Subset([0, 1, at]) for at in range(2, 10)},
        lambda X, noise, rng: (
            usual(X) + 0.12 * X[:, 2] + 0.1 * X[:, 3:10].sum(axis=1) + np.sqrt(0.93) * noise
        ),
    ),
    "one weak input": (
        {"with": Subset([0, 1]), "without": Subset([0])},
        lambda X, noise, rng: X[:, 0] + 0.12 * X[:, 1] + noise,
    ),
    "skewed, neighbours": (
        {"line": Subset([0, 1])} | {k: reading([0, 1], KNeighborsRegressor(k)) for k in (3, 10, 20)},
        lambda X, noise, rng: usual(X) + 0.25 * X[:, 0] ** 2 + np.exp(0.6 * noise),
    ),
    "classes": (
        {WORSE: reading([0], LogisticRegression())}
        | {n: reading(range(n), LogisticRegression()) for n in (2, 3, 6)},
        lambda X, noise, rng: rng.random(len(X)) < expit(2 * X[:, 0] + 1.78 * X[:, 1] + noise),
    ),
}


def table(draw_y, structure, n_rows, rng):
    X = normal(rng, structure, (n_rows, COLUMNS))
    return X, draw_y(X, normal(rng, structure, (n_rows,)), rng)


def true_error(model, X, y, fresh):
    fitted = clone(model).fit(X, y)
    if y.dtype == bool:
        return log_loss(fresh[1], fitted.predict_proba(fresh[0]))
    return np.mean(np.square(fitted.predict(fresh[0]) - fresh[1]))


def draws_of(models, draw_y, structure, n_rows, n_draws):
    """Give the rankings, and each model's true error in each draw."""
    rankings, errors = [], []
    for seed in range(n_draws):
        rng = np.random.default_rng([n_rows, seed])
        X, y = table(draw_y, structure, n_rows, rng)
        given = {
            "groups": {"groups": np.arange(n_rows) // ROWS_PER_GROUP},
            "time": {"time": np.arange(n_rows)},
        }
        options = given.get(structure, {}) | {"random_state": seed, "n_jobs": 1, "verbose": False}
        rankings.append(ms.compare_models(models, X, y, **options))
        if seed % 10 == 0:
            fresh = table(draw_y, "rows", FRESH_ROWS, rng)
        errors.append([true_error(model, X, y, fresh) for model in models.values()])
    return rankings, np.array(errors)


def contenders(case, structure, n_rows, n_draws):
    models, draw_y = CASES[case]
    rankings, errors = draws_of(models, draw_y, structure, n_rows, n_draws)
    truths, summaries = errors.mean(axis=0), [each.summary() for each in rankings]
    held = np.mean([each["is_contender"] for each in summaries], axis=0)
    covered = []
    for ranking, summary in zip(rankings, summaries, strict=True):
        true = truths - truths[list(models).index(ranking.best)]
        covered += list(
            ((summary["difference_low"] <= true) & (true <= summary["difference_high"]))[true != 0]
        )
    said = f"{case:19} {structure:7} {n_rows:5}  holds the best {held[truths.argmin()]:6.1%}"
    said += f"  intervals cover {np.mean(covered):6.1%}  contenders {held.sum():4.1f} of {len(held):2}"
    return said + f"  {truths[0] / truths.min() - 1:.0%} worse is out {1 - held[0]:6.1%}" * (WORSE in models)


EQUALS = {
    "each has one of twenty inputs": (
        [Subset([at]) for at in range(20)],
        lambda X: 0.3 * X[:, :20].sum(axis=1),
    ),
    "each has two useless inputs": ([Subset([0, 2 + 2 * at, 3 + 2 * at]) for at in range(20)], usual),
    "neighbours on a useless input": (
        [reading([0, 2 + at], KNeighborsRegressor(5)) for at in range(20)],
        usual,
    ),
}


def winner(case, n_draws):
    models, mean = EQUALS[case]
    rankings, errors = draws_of(
        dict(enumerate(models)), lambda X, noise, rng: mean(X) + noise, "rows", 100, n_draws
    )
    true = np.array([own[each.best] for each, own in zip(rankings, errors, strict=True)])
    stated = np.array([(each.selection_error, each.summary()["test_error"].min()) for each in rankings])
    honest, naive = stated.mean(axis=0) / true.mean()
    chance = np.std(stated[:, 0] - true) / true.mean() / np.sqrt(n_draws)
    return f"{case:30} over the true error: selection_error {honest:.3f} (+-{chance:.3f}), naive {naive:.3f}"


if __name__ == "__main__":
    count = int(sys.argv.pop()) if sys.argv[-1].isdigit() else 200
    settings = product(CASES, ("rows", "groups", "time"), (100, 1000))
    jobs = {
        "contenders": [delayed(contenders)(*each, count) for each in settings],
        "winner": [delayed(winner)(case, 2 * count) for case in EQUALS],
    }
    chosen = [job for name in sys.argv[1:] or jobs for job in jobs[name]]
    for line in Parallel(-1, return_as="generator")(chosen):
        print(line, flush=True)
