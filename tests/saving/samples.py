"""One small estimator of each kind. Run this file to write the samples of a new format version.

The files of a released version are never written again.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import attrs
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import modelsel as ms
from modelsel._saving.document import VERSION


@attrs.frozen
class Bumps(ms.Candidate):
    """A plugin's candidate: least squares on bumps around the first rows."""

    count: int = 5

    def cost(self, rows):
        return 0.01

    def fit(self, rows):
        centres = rows.X[: self.count].astype(np.float32)
        heights = np.linalg.lstsq(self._bumps(centres, rows.X), rows.targets)[0]
        return {"centres": centres, "heights": heights}

    def outputs(self, learnt, X, loss):
        return self._bumps(learnt["centres"], X) @ learnt["heights"]

    def _bumps(self, centres, X):
        return np.exp(-np.square(X[:, None] - centres).mean(axis=2))


@attrs.frozen
class Folded(ms.ColumnKind):
    """A plugin's kind of column: the distance from the median, and the side of it."""

    def learn(self, cells, weights):
        return {"median": float(cells.astype(float).median())}

    def encode(self, learnt, cells):
        offsets = cells.astype(float) - learnt["median"]
        return {"distance": offsets.abs(), "side": np.sign(offsets)}


PLUGIN = SimpleNamespace(
    modelsel_candidates=ms.hookimpl(lambda: {"bumps": Bumps}),
    modelsel_columns=ms.hookimpl(lambda: {"folded": Folded}),
)


def rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(-1, 1, n_rows), "b": rng.exponential(size=n_rows), "constant": 1.0})
    X = X.assign(town=rng.choice(["Ayr", "None", "Zürich", None], n_rows), noise=rng.normal(size=n_rows))
    y = np.sin(3 * X["a"]) + X["a"] * np.log(X["b"]) + (X["town"] == "Ayr") + rng.normal(0, 0.2, n_rows)
    X.loc[3, "b"] = np.nan
    return X, y.to_numpy()


def spectra(X):
    """Sixty columns that are mixtures of two."""
    mixing = np.cos(np.outer([1, 2], np.arange(60)))
    return X[["a", "b"]].fillna(1).to_numpy() @ mixing


def orders(X):
    """A column of each further kind, made from the rows' numbers and `a`."""
    number = np.arange(len(X))
    return pd.DataFrame(
        {
            "order": [f"B{each}" for each in number],
            "placed": pd.Timestamp("2023-01-01", tz="Europe/Paris")
            + pd.to_timedelta(400 * (X["a"] + 1), "D"),
            "opens": [f"{each % 24:02}:30" for each in number],
            "waited": pd.to_timedelta(X["b"], "h").where(number % 5 > 0),
            "shop": [f"Shop {each % 110}" if each % 7 else f"shop {each % 110}" for each in number],
        }
    )


def words(X):
    """A sparse matrix of 120 columns."""
    return csr_array(np.eye(120)[(40 * X["a"]).astype(int)] + 2 * np.eye(120)[np.arange(len(X)) % 120])


def policies(X):
    """With dates, shops, a number that is also a category, and an exposure."""
    number = np.arange(len(X))
    return pd.concat([X, orders(X)], axis=1).assign(years=1 + number % 4 / 2, size=number % 3, sex=number % 2)


def remarks(X):
    """Short texts that follow `a`, in two scripts, and a number that names a unit."""
    moods = np.array(["very poor service", "service was slow", "ちょうど良い", "Great, thanks!"])
    number = np.arange(len(X))
    texts = moods[np.digitize(X["a"], [-0.5, 0, 0.5])] + pd.Series(number % 71).map(" at till w{}x".format)
    return pd.DataFrame({"remark": texts.where(number != 2), "unit": number % 20, "b": X["b"]})


def inputs(kind, X):
    if kind.startswith("terms") or kind == "exposure":
        return policies(X)
    if kind == "blend-bases":
        return X[["a", "b"]]
    tables = {
        "blend-wide": spectra,
        "blend-orders": orders,
        "trees-orders": orders,
        "words": words,
        "text": remarks,
    }
    return tables.get(kind, pd.DataFrame)(X)


def fitted(kind):
    """The kinds "plugin" and "exposure" can be saved only once `PLUGIN` is registered."""
    n_rows = 220 if kind.endswith(("orders", "text")) or kind.startswith("terms") else 60
    X, y = rows(4000 if kind == "blend-bases" else n_rows, 0)
    noisy = y + 5 * X["noise"].to_numpy()  # boosting then stops early, which keeps the file small
    short, linear = ms.strategy("conjugate-gradient", max_steps=3), ms.Linear()
    estimator, target = {
        "linear": (ms.AdaptiveRegressor(linear), y),
        "subset": (ms.AdaptiveRegressor(linear, strategy=ms.strategy("subset", keep=["b"])), y),
        "outputs": (ms.AdaptiveRegressor(ms.Linear(bias=False)), np.column_stack([y, y**2])),
        "many-targets": (ms.AdaptiveRegressor(linear), np.column_stack([y + k * noisy for k in range(11)])),
        "binary": (ms.AdaptiveClassifier(linear, validation=ms.Holdout(0.5)), y > 0),
        "pruned-net": (ms.AdaptiveRegressor(ms.MLP((2, 2)), strategy=[short, "vobs"], validation=2), y),
        "blend": (ms.AdaptiveRegressor(), y),
        "blend-counts": (ms.AdaptiveRegressor(loss="poisson"), np.exp(y + 1).round()),
        "blend-amounts": (
            ms.AdaptiveRegressor(loss="tweedie", candidates=["linear", "additive"]),
            np.maximum(y, 0),
        ),
        "blend-targets": (
            ms.AdaptiveRegressor(candidates=["linear", "additive"]),
            np.column_stack([y, 1000 * noisy]),
        ),
        "blend-classes": (
            ms.AdaptiveClassifier(candidates=["additive", "trees"]),
            np.array(["low", "mid", "=top"], object)[pd.qcut(y, 3, False)],
        ),
        "blend-wide": (ms.AdaptiveRegressor(candidates=["nets"]), y),
        "blend-orders": (ms.AdaptiveRegressor(candidates=["additive", "kernel"]), y),
        "blend-bases": (
            ms.AdaptiveRegressor(candidates=["trees"]),
            np.sin(9 * X["a"]) + X["b"].fillna(1) + 0.3 * X["noise"],
        ),
        "trees-orders": (ms.AdaptiveRegressor(candidates=["trees"]), noisy),
        "exposure": (
            ms.AdaptiveRegressor(
                loss="poisson",
                exposure="years",
                columns={"b": Folded(), "size": "category", "shop": "ignore"},
                candidates=["linear", "additive"],
            ),
            np.exp(y + 1).round(),
        ),
        "text": (
            ms.AdaptiveRegressor(candidates=["linear", "additive"]),
            y + np.cos(np.arange(len(y)) % 20 * 29) * 2,
        ),
        "kernel": (ms.AdaptiveRegressor(ms.Kernel(12)), y),
        "plugin": (ms.AdaptiveRegressor(candidates=[Bumps(8)]), y),
        "terms": (
            ms.AdaptiveRegressor(
                terms="factor(size) + sex:a + te(a, b, k=4) + s(opens, period=1, k=4) + s(waited, k=3) + offset(sex)"
            ),
            y,
        ),
        "terms-counts": (
            ms.AdaptiveRegressor(
                terms="size + re(size) + s(placed, by=sex, k=5) + re(shop) + re(a, by=shop) + exposure(years)",
                loss="poisson",
            ),
            np.exp(y + 1).round(),
        ),
        "terms-mixed": (
            ms.AdaptiveRegressor(
                terms="sex * log(b) + s(a, by=noise, k=4) + (a | size) + (1 | shop:sex) + ar1(placed, by=sex)"
            ),
            y + np.sin(15 * X["a"]) / 2,
        ),
        "terms-shares": (
            ms.AdaptiveRegressor(terms="a + (1 | shop)", loss="binomial"),
            np.clip(np.round(2 + 2 * y) / 8, 0, 1),
        ),
        "terms-scale": (
            ms.AdaptiveRegressor(
                terms={"mean": "s(a, k=5) + (1 | size)", "scale": "a + offset(sex)"}, loss="student"
            ),
            100 * y,
        ),
        "blend-zeros": (
            ms.AdaptiveRegressor(loss="zero-inflated-poisson", candidates=["linear", "kernel"]),
            np.exp(y + 1).round() * (X["noise"] < 0.5),
        ),
        "terms-ordinal": (
            ms.AdaptiveClassifier(terms="a + sex", loss="ordinal"),
            pd.qcut(y, 3, ["low", "mid", "high"]),
        ),
        "terms-survival": (
            ms.AdaptiveSurvival(terms="s(a, k=5) + sex + strata(size)"),
            {"time": np.exp(-y).round(1), "event": X["noise"] < 0.5},
        ),
        "terms-classes": (ms.AdaptiveClassifier(terms="noise + s(a, k=5)"), pd.qcut(y, 3, False)),
        "words": (ms.AdaptiveClassifier(class_weight={False: 1, True: 3}), y > 0),
    }[kind]
    return estimator.set_params(random_state=0).fit(inputs(kind, X), target)


KINDS = ["linear", "outputs", "binary", "pruned-net", "blend", "blend-counts", "blend-classes", "blend-wide"]
KINDS += ["blend-orders", "words", "terms", "terms-counts", "terms-classes", "subset"]
KINDS += ["terms-mixed", "terms-shares", "many-targets", "text"]
KINDS += ["blend-bases", "trees-orders", "kernel", "plugin", "exposure", "blend-amounts", "blend-targets"]
KINDS += ["terms-scale", "blend-zeros", "terms-ordinal", "terms-survival"]


def answers(estimator, X):
    if hasattr(estimator, "predict_survival"):
        return estimator.predict_survival(X, [0.5, 2])
    return estimator.predict_proba(X) if hasattr(estimator, "classes_") else estimator.predict(X)


def estimates(estimator, X):
    """The intervals of a model with terms."""
    tables = [estimator.coefficients(), estimator.terms_.fillna(0)]
    penalized = estimator.terms_.index.get_level_values(-1)[estimator.terms_["kappa"] > 0]
    tables += [estimator.effect(text)[::37] for text in penalized]
    if "p_value" in estimator.terms_:
        tables.append(estimator.variance_components())
    if len(getattr(estimator, "classes_", ())) <= 2:
        tables.append(estimator.predict_interval(X, of="mean"))
    return np.concatenate([np.ravel(table) for table in tables])


if __name__ == "__main__":
    folder = Path(__file__).parent / f"version-{VERSION}"
    folder.mkdir()
    ms.register(PLUGIN)
    new = rows(8, 1)[0]
    new.loc[0, "a"] = 1.6  # beyond the training range, and so after the last date too
    new.to_csv(folder / "rows.csv", index=False)
    expected = {}
    for kind in KINDS:
        estimator = fitted(kind)
        ms.save(estimator, folder / f"{kind}.json")
        expected[kind] = {
            "answers": answers(estimator, inputs(kind, new)).tolist(),
            "summary": estimator.summary(),
            "steps": [len(result.history) for result in estimator.results_],
        }
        if isinstance(estimator, ms.AdaptiveRegressor):
            expected[kind]["intervals"] = estimator.predict_interval(inputs(kind, new)).tolist()
        if estimator.terms:
            expected[kind]["estimates"] = estimates(estimator, inputs(kind, new)).tolist()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
