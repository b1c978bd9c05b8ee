"""A linear model of many classes on 5,000 rows of 10 columns, against LogisticRegressionCV. Each has one core."""

import resource
import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import modelsel as ms

N_ROWS, N_TEST, N_COLUMNS = 5000, 20_000, 10


def by_logits(rng, n_classes, size):
    X = rng.normal(size=(N_ROWS + N_TEST, N_COLUMNS))
    logits = X @ rng.normal(0, size, (N_COLUMNS, n_classes))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def clusters(rng, n_classes):
    y = rng.integers(n_classes, size=N_ROWS + N_TEST)
    return rng.normal(size=(n_classes, N_COLUMNS))[y] + rng.normal(size=(len(y), N_COLUMNS)), y


KINDS = {
    "weak signal": lambda rng, n_classes: by_logits(rng, n_classes, 0.3),
    "strong signal": lambda rng, n_classes: by_logits(rng, n_classes, 1.0),
    "clusters": clusters,
}


def measure(estimator, X, y):
    """The seconds of a fit, and its test loss."""
    began = time.perf_counter()
    estimator.fit(X[:N_ROWS], y[:N_ROWS])
    seconds = time.perf_counter() - began
    return seconds, log_loss(y[N_ROWS:], estimator.predict_proba(X[N_ROWS:]), labels=estimator.classes_)


def compare(kind, n_classes, model):
    for seed in range(3):
        X, y = KINDS[kind](np.random.default_rng(seed), n_classes)
        ours, our_loss = measure(ms.AdaptiveClassifier(model, random_state=0), X, y)
        theirs, their_loss = measure(LogisticRegressionCV(scoring="neg_log_loss"), X, y)
        print(
            f"{model or 'the default model'}, {n_classes} classes, {kind}, draw {seed}: {ours:.1f} s, "
            f"{ours / theirs:.2f} times the peer's time and {our_loss / their_loss:.4f} times its test loss",
            flush=True,
        )


def main():
    X, y = clusters(np.random.default_rng(0), 3)
    for estimator in (ms.AdaptiveClassifier(ms.Linear()), LogisticRegressionCV()):
        estimator.fit(X[:100], y[:100])  # imports are not timed
    for kind in KINDS:
        compare(kind, 30, ms.Linear())
    compare("clusters", 200, ms.Linear())
    print(f"peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
    for kind in KINDS:
        compare(kind, 30, None)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
