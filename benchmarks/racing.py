"""The time of `compare_models` beside `cross_val_score` for each of twenty models, on the same folds of 5,000 rows.

Both get one core, and then all. `pick` is the true error of our choice over that of theirs, on 20,000 fresh rows.
"""

import time

import numpy as np
from sklearn import datasets, ensemble, linear_model, neighbors, tree
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_score
from threadpoolctl import threadpool_limits

import modelsel as ms

ROWS, FRESH_ROWS, DRAWS = 5000, 20_000, 3


def twenty(kind):
    def make(module, stem, **options):
        model = getattr(module, stem + kind)(**options)
        return model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})

    lines = [
        linear_model.Ridge(each) if kind == "Regressor" else linear_model.LogisticRegression(C=1 / each)
        for each in (1, 100, 10_000)
    ]
    return [
        *lines,
        *(make(neighbors, "KNeighbors", n_neighbors=each) for each in (5, 20, 80)),
        *(make(tree, "DecisionTree", max_depth=each, min_samples_leaf=20) for each in (2, 5, 10)),
        *(make(ensemble, "RandomForest", n_estimators=30, max_depth=each) for each in (3, 6, None)),
        *(make(ensemble, "ExtraTrees", n_estimators=30, max_depth=each) for each in (5, None)),
        *(make(ensemble, "GradientBoosting", n_estimators=each) for each in (20, 100)),
        *(make(ensemble, "HistGradientBoosting", learning_rate=each) for each in (0.01, 0.05, 0.1, 0.5)),
    ]


def nearly_linear(count, seed):
    """Here many of the models come close, so few can be dropped early."""
    X = np.random.default_rng(seed).normal(size=(count, 10))
    return X, X[:, :5].sum(axis=1) / 2 + np.random.default_rng([seed, 1]).normal(0, 1.5, count)


TABLES = {
    "Friedman": ("Regressor", lambda count, seed: datasets.make_friedman1(count, noise=1, random_state=seed)),
    "nearly linear": ("Regressor", nearly_linear),
    "classes": (
        "Classifier",
        lambda count, seed: datasets.make_classification(
            count, 10, n_informative=6, flip_y=0.1, random_state=seed
        ),
    ),
}


def timed(work, *arguments, **options):
    began = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - began


def measure(kind, draw, n_folds, n_jobs, seed):
    X, y = draw(ROWS + FRESH_ROWS, seed)
    (X, X_fresh), (y, y_fresh) = np.split(X, [ROWS]), np.split(y, [ROWS])
    models, scoring = twenty(kind), "neg_mean_squared_error" if kind == "Regressor" else "neg_log_loss"
    folds = KFold(n_folds, shuffle=True, random_state=seed)
    with threadpool_limits(1 if n_jobs == 1 else None):
        scores, theirs = timed(
            lambda: [
                cross_val_score(each, X, y, cv=folds, scoring=scoring, n_jobs=n_jobs).mean()
                for each in models
            ]
        )
        ranking, ours = timed(
            ms.compare_models, dict(enumerate(models)), X, y, validation=folds, n_jobs=n_jobs, verbose=False
        )
    errors = {
        pick: get_scorer(scoring)(clone(models[pick]).fit(X, y), X_fresh, y_fresh)
        for pick in {ranking.best, np.argmax(scores)}
    }
    return ours / theirs, errors[ranking.best] / errors[np.argmax(scores)]


if __name__ == "__main__":
    for n_folds, n_jobs in ((5, 1), (5, -1)):
        for name, (kind, draw) in TABLES.items():
            ratios, picks = np.transpose(
                [measure(kind, draw, n_folds, n_jobs, seed) for seed in range(DRAWS)]
            )
            print(
                f"{name:14} {n_folds:2} folds, n_jobs={n_jobs:2}: time {ratios.mean():.2f} (worst {ratios.max():.2f}), "
                f"pick {picks.mean():.3f} (worst {picks.max():.3f})",
                flush=True,
            )
