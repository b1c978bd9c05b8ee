"""The default model on 100,000 simulated reviews of 100 words, beside TF-IDF and a tuned logistic regression."""

import resource
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import modelsel as ms

ROWS, TEST_ROWS, LENGTH, VOCABULARY = 100_000, 10_000, 100, 50_000


def reviews(rng):
    """The words follow Zipf's law, and a tenth of them matter."""
    letters, chances = list("abcdefghijklmnopqrstuvwxyz"), 1 / np.arange(1, VOCABULARY + 1)
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 9))) for _ in chances], dtype=object)
    effects = rng.normal(0, 0.5, VOCABULARY) * (rng.random(VOCABULARY) < 0.1)
    drawn = rng.choice(VOCABULARY, (ROWS + TEST_ROWS, LENGTH), p=chances / chances.sum())
    X = pd.DataFrame({"review": [" ".join(words[each]) for each in drawn], "x": rng.normal(size=len(drawn))})
    logits = effects[drawn].sum(axis=1) + X["x"]
    return X, rng.random(len(X)) < expit(logits - logits.mean())


if __name__ == "__main__":
    X, y = reviews(np.random.default_rng(0))
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=5, sublinear_tf=True)
    search = GridSearchCV(LogisticRegression(), {"C": [0.3, 1, 3, 10]}, scoring="neg_log_loss", cv=3)
    peer = make_pipeline(make_column_transformer((words, "review"), remainder="passthrough"), search)
    for estimator in (ms.AdaptiveClassifier(random_state=0), peer):
        began = time.perf_counter()
        with threadpool_limits(1):
            estimator.fit(X[:ROWS], y[:ROWS])
        seconds, peak = (
            time.perf_counter() - began,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        )
        loss = log_loss(y[ROWS:], estimator.predict_proba(X[ROWS:]))
        print(
            f"{type(estimator).__name__}: {seconds:.0f} s, test loss {loss:.4f}, peak so far {peak:.2f} GiB"
        )
