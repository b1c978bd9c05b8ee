"""The default model's time and peak memory on a table of 200,000 rows and 50 columns, beside CatBoost's time."""

import resource
import sys
import time

import catboost
import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, mean_squared_error
from threadpoolctl import threadpool_limits

import modelsel as ms

ROWS, COLUMNS, TEST_ROWS = 200_000, 50, 20_000

if __name__ == "__main__":
    has_classes = sys.argv[1:] == ["classification"]
    X, y = make_friedman1(ROWS + TEST_ROWS, COLUMNS, noise=1, random_state=0)
    y = y > np.median(y) if has_classes else y
    ours = (ms.AdaptiveClassifier if has_classes else ms.AdaptiveRegressor)(random_state=0)
    peer = catboost.CatBoostClassifier if has_classes else catboost.CatBoostRegressor
    for estimator in (ours, peer(thread_count=1, verbose=0, allow_writing_files=False)):
        began = time.perf_counter()
        with threadpool_limits(1):
            estimator.fit(X[:ROWS], y[:ROWS])
        seconds, peak = (
            time.perf_counter() - began,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        )
        predict, score = (
            (estimator.predict_proba, log_loss) if has_classes else (estimator.predict, mean_squared_error)
        )
        error = score(y[ROWS:], predict(X[ROWS:]))
        print(
            f"{type(estimator).__name__}: {seconds:.0f} s, test error {error:.4f}, peak {peak:.2f} GiB",
            flush=True,
        )
