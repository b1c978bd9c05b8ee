"""A full vOBS path over 100 columns, beside scikit-learn's backward selection and abess."""

import time

import abess
import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import modelsel as ms

ROWS, COLUMNS, TRUE = 500, 100, 10
KAPPA = 1e-3
FOLDS = KFold(5, shuffle=True, random_state=0)
CORRELATION = 0.5 ** np.abs(np.subtract.outer(np.arange(COLUMNS), np.arange(COLUMNS)))


def draw(seed):
    """Ten true columns, and noise of a fifth of y's variance, which is 1."""
    rng = np.random.default_rng(seed)
    X = rng.multivariate_normal(np.zeros(COLUMNS), CORRELATION, ROWS)
    truth = np.zeros(COLUMNS)
    truth[rng.choice(COLUMNS, TRUE, replace=False)] = rng.choice([-1, 1], TRUE) * rng.uniform(0.5, 1.5, TRUE)
    truth *= np.sqrt(0.8 / (truth @ CORRELATION @ truth))
    return X, X @ truth + np.sqrt(0.2) * rng.normal(size=ROWS), truth


def ours(strategy):
    return lambda X, y: ms.select(ms.Problem(X, y, validation=FOLDS), strategy, kappa=KAPPA).weights[:-1]


def by_abess(X, y):
    return abess.LinearRegression(support_size=range(COLUMNS + 1), cv=5, thread=1).fit(X, y).coef_


def by_scikit_learn(X, y):
    """The last column of the whole path."""
    ridge = Ridge(KAPPA * ROWS * 4 / 5)
    options = {"direction": "backward", "scoring": "neg_mean_squared_error", "cv": FOLDS}
    return SequentialFeatureSelector(ridge, n_features_to_select=1, **options).fit(X, y).get_support()


def timed(method, X, y):
    began = time.perf_counter()
    return method(X, y), time.perf_counter() - began


def main():
    methods = {
        "vobs": ours("vobs"),
        "vobs, one-se": ours(ms.strategy("vobs", choose="one-se")),
        "obs": ours("obs"),
        "abess, 5 folds": by_abess,
        "abess, its default": lambda X, y: abess.LinearRegression(thread=1).fit(X, y).coef_,
    }
    print("means over 10 draws: true columns, false columns, true error (noise 0.2), seconds")
    for name, method in methods.items():
        rows = []
        for X, y, truth in map(draw, range(10)):
            weights, seconds = timed(method, X, y)
            error = 0.2 + (weights - truth) @ CORRELATION @ (weights - truth)
            rows.append(
                [np.count_nonzero(weights[truth != 0]), np.count_nonzero(weights[truth == 0]), error, seconds]
            )
        print("{:20} {:5.1f} {:5.1f} {:8.4f} {:7.3f}".format(name, *np.mean(rows, axis=0)))
    X, y, _ = draw(0)
    (_, quick), (_, slow) = timed(methods["vobs"], X, y), timed(by_scikit_learn, X, y)
    print(f"whole path: {quick:.3f} s against scikit-learn's {slow:.1f} s, {slow / quick:.0f} times faster")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
