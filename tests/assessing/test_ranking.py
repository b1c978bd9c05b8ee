"""`compare_models`, against scikit-learn's cross-validation and against models that watch what they are given."""

import pickle
import warnings
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import f1_score, make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import modelsel as ms

FOLDS = KFold(4, shuffle=True, random_state=1)


def draw(n_rows=120, seed=0):
    """The last column numbers the rows."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n_rows, 3)), np.arange(n_rows)])
    return X, X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=n_rows)


class Watching(RegressorMixin, BaseEstimator):
    """Predicts `slope` times the first column, and notes the numbers of the rows that it gets."""

    seen: ClassVar[list] = []

    def __init__(self, slope=1.0, fails_on=None):
        self.slope, self.fails_on = slope, fails_on

    def fit(self, X, y):
        self.rows_ = X[:, -1].astype(int)
        return self

    def predict(self, X):
        if self.fails_on in X[:, -1]:
            raise KeyError("Ada Example")
        self.seen.append((self.slope, self.rows_, X[:, -1].astype(int)))
        return self.slope * X[:, 0]


@pytest.fixture
def seen(monkeypatch):
    monkeypatch.setattr(Watching, "seen", [])
    return Watching.seen


def compare(models, X, y, **options):
    return ms.compare_models(models, X, y, **{"n_jobs": 1, "verbose": False} | options)


def watch(X, y, **options):
    return compare({"a": Watching(), "b": Watching(0.9)}, X, y, **options)


@pytest.mark.parametrize(
    ("scoring", "peer", "as_error"),
    [
        (None, "neg_mean_squared_error", np.negative),
        ("neg_mean_absolute_error", None, np.negative),
        ("neg_root_mean_squared_error", None, np.negative),
        ("neg_median_absolute_error", None, np.negative),
        ("r2", None, lambda score: 1 - score),
        (make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False), None, np.negative),
    ],
)
def test_a_regressors_error_is_that_of_cross_val_score(scoring, peer, as_error):
    (X, y), models = draw(), {"ridge": Ridge(30), "ours": ms.AdaptiveRegressor(terms="x0 + x1")}
    summary = compare(models, X, y, validation=FOLDS, scoring=scoring).summary()
    expected = [
        as_error(cross_val_score(each, X, y, cv=FOLDS, scoring=peer or scoring).mean())
        for each in models.values()
    ]
    assert summary["test_error"].tolist() == pytest.approx(expected)
    assert summary["difference"].tolist() == pytest.approx(expected - np.min(expected))


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc", "f1_macro", "neg_brier_score"])
def test_a_classifiers_error_is_that_of_cross_val_score(scoring):
    (X, y), models = draw(), {"tight": LogisticRegression(C=0.01), "loose": LogisticRegression()}
    X, y = X[:, :3], y > 0 if scoring == "neg_brier_score" else np.where(y > 0, "yes", "no")
    scores = np.array(
        [
            cross_val_score(each, X, y, cv=FOLDS, scoring=scoring or "neg_log_loss").mean()
            for each in models.values()
        ]
    )
    errors = compare(models, X, y, validation=FOLDS, scoring=scoring).summary()["test_error"]
    assert errors.tolist() == pytest.approx((scores > 0) - scores)


def test_the_jackknife_gives_a_scorer_the_interval_that_its_rows_give():
    (X, y), models = draw(48), {"a": Watching(), "b": Watching(0.2)}
    scorer = make_scorer(lambda y, predicted: -np.mean(np.square(y - predicted)))
    by_row, by_fold = (
        compare(models, X, y, validation=FOLDS, scoring=each).summary() for each in (None, scorer)
    )
    columns = ["difference", "difference_low", "difference_high"]
    assert by_fold[columns].to_numpy() == pytest.approx(by_row[columns].to_numpy())


def test_our_losses_score_any_model_and_a_shared_one_is_the_default():
    X, y = draw()
    X, y = X[:, :3], np.random.default_rng(0).poisson(np.exp(y / 2))
    ours = {terms: ms.AdaptiveRegressor(terms=terms, loss="poisson") for terms in ("x0", "x0 + x1")}
    assert compare(ours, X, y, validation=2).measure == "mean Poisson loss"
    models = {"ours": ours["x0"], "glm": PoissonRegressor(), "line": LinearRegression()}
    mixed = compare(models, X, y, validation=2)
    assert mixed.measure == "mean squared error"
    assert "different losses" in str(mixed)
    summary = compare(models, X, y, validation=FOLDS, scoring="poisson").summary()
    deviance = -cross_val_score(models["glm"], X, y, cv=FOLDS, scoring="neg_mean_poisson_deviance").mean()
    assert summary.loc["glm", "test_error"] == pytest.approx(deviance / 2)
    assert "It predicts -" in summary.loc["line", "failure"]


def test_without_probabilities_all_are_scored_by_their_classes():
    X, y = draw()
    ranking = compare({"svm": LinearSVC(), "prior": DummyClassifier()}, X[:, :3], y > 0, validation=3)
    assert (ranking.measure, ranking.best) == ("share misclassified", "svm")


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_the_errors_and_the_fits_that_take_them(is_routed):
    (X, y), weights = draw(), np.arange(120.0) % 4
    with config_context(enable_metadata_routing=is_routed):
        scaler, ridge = StandardScaler(with_mean=False, with_std=False), Ridge()
        if is_routed:
            scaler.set_fit_request(sample_weight=False), ridge.set_fit_request(sample_weight=True)
        models = {"ridge": make_pipeline(scaler, ridge), "near": KNeighborsRegressor()}
        ranking = compare(models, X, y, sample_weight=weights, validation=FOLDS)
    predicted = np.zeros(120)
    for a, b in FOLDS.split(X):
        predicted[b] = Ridge().fit(X[a], y[a], weights[a]).predict(X[b])
    assert ranking.summary()["test_error"]["ridge"] == pytest.approx(
        np.average((y - predicted) ** 2, weights=weights)
    )
    assert "fitted without them: 'near'." in str(ranking)


def test_groups_stay_whole_and_reach_a_search_that_asks_for_them(seen):
    (X, y), groups = draw(), np.arange(120) % 12
    search = GridSearchCV(Watching(), {"slope": [0.5, 1]}, cv=GroupKFold(2))
    summary = compare({"plain": Watching(), "search": search}, X, y, groups=groups).summary()
    assert summary["failure"].tolist() == ["", ""]
    assert len(seen) == 10 * (1 + 2 * 2 + 1)
    assert not any(set(groups[trained]) & set(groups[tested]) for _, trained, tested in seen)


@pytest.mark.parametrize("form", [np.asarray, lambda days: (np.datetime64("2024-01-01") + days).astype(str)])
def test_in_time_order_each_fold_tests_later_moments(seen, form):
    (X, y), days = draw(), np.random.default_rng(0).permutation(120) // 3
    watch(X, y, time=form(days))
    assert len(seen) == 10
    assert all(days[trained].max() < days[tested].min() for _, trained, tested in seen)


@pytest.mark.parametrize("options", [{}, {"validation": FOLDS}, {"groups": np.arange(160) % 7}])
def test_no_fold_trains_on_a_copy_of_a_row_that_it_tests(seen, options):
    (X, y), copied = draw(), np.append(np.arange(120), np.arange(40))
    assert "40 rows" in str(watch(X[copied], y[copied], **options))
    assert not any(set(trained) & set(tested) for _, trained, tested in seen)
    assert sum(len(tested) for *_, tested in seen) == 2 * 160


def test_copies_with_their_own_identifiers_neither_flatter_a_tree_nor_narrow_the_interval():
    X, y = draw()
    models = {"tree": DecisionTreeRegressor(), "mean": DummyRegressor()}
    once, copied = (compare(models, np.tile(X[:, 2:3], (n, 1)), np.tile(y, n), validation=2) for n in (1, 3))
    assert once.best == copied.best == "mean"
    widths = [each.summary().eval("difference_high - difference")["tree"] for each in (once, copied)]
    assert widths[1] > 0.75 * widths[0]


def test_copies_of_texts_do_not_flatter_a_tree():
    texts, y = (
        [f"word{at}" for at in range(100)] * 2,
        np.tile(np.random.default_rng(0).integers(2, size=100), 2),
    )
    models = {"tree": make_pipeline(CountVectorizer(), DecisionTreeClassifier()), "prior": DummyClassifier()}
    assert compare(models, texts, y, validation=4, scoring="accuracy").selection_error > 0.35


def test_a_stack_gives_probabilities_though_it_hides_them_until_it_is_fitted():
    X, y = draw()
    models = {"stack": StackingClassifier([("a", LogisticRegression())], cv=2), "prior": DummyClassifier()}
    ranking = compare(models, X[:, :3], y > 0, validation=2)
    assert (ranking.best, ranking.measure) == ("stack", "log loss")


def test_of_two_named_classes_the_last_is_positive_and_few_of_them_get_a_warning():
    X, y = draw()
    X, y, models = X[:, :3], np.where(y > 1, "yes", "no"), {"a": LogisticRegression(), "b": DummyClassifier()}
    ranking = compare(models, X, y, validation=FOLDS, scoring="f1")
    expected = cross_val_score(
        models["a"], X, y, cv=FOLDS, scoring=make_scorer(f1_score, pos_label="yes")
    ).mean()
    assert ranking.summary()["test_error"]["a"] == pytest.approx(1 - expected)
    assert "'yes' counts as positive" in str(ranking)
    assert "rows of a class" in ranking.warnings[0]


def test_folds_that_split_the_groups_are_not_said_to_keep_them(seen):
    with pytest.warns(UserWarning, match="on both sides"):
        page = watch(
            *draw(), groups=np.arange(120) % 9, validation=list(FOLDS.split(range(120)))
        )._repr_html_()
    assert "on both sides" in page
    assert "that keep groups whole" not in page


def test_errors_that_follow_each_other_widen_the_interval_of_forward_folds():
    X, y = draw(280)
    X[:, 0], y = np.repeat(X[:14, 0], 20), np.repeat(y[:14], 20) + 0.01 * y
    forward = [(np.arange(40), np.arange(40, 280))]
    widths = [
        watch(X, y, validation=folds).summary().eval("difference_high - difference").max()
        for folds in (forward, [(np.append(forward[0][0], 279), forward[0][1][:-1])])
    ]
    assert widths[0] > 2 * widths[1]


def test_a_model_that_is_clearly_out_gets_no_further_folds(seen):
    X, y = draw(2000)
    summary = compare({slope: Watching(slope) for slope in (0, 0.99, 1.01)}, X, y).summary()
    assert (
        summary["folds"].tolist()
        == [[each[0] for each in seen].count(slope) for slope in summary.index]
        == [1, 5, 5]
    )
    assert summary["is_contender"].tolist() == [False, True, True]
    assert summary["test_error"][0] == pytest.approx(2.25, rel=0.1)


def test_a_model_comes_back_when_the_one_that_beat_it_fails(seen):
    X, y = draw(2000)
    ranking = compare({"weak": Watching(0), "frail": Watching(1, fails_on=1500)}, X, y, validation=KFold(5))
    summary = ranking.summary()
    assert (ranking.best, summary["folds"].tolist()) == ("weak", [5, 3])
    assert summary.loc["frail", "failure"] == "KeyError: 'Ada Example'"
    assert np.isnan(summary.loc["frail", "test_error"])
    assert "Only 'weak' could be fitted" in ranking.verdict
    assert "Ada" in ranking.warnings[0]
    assert "Ada" not in ranking._repr_html_()
    assert "KeyError" in ranking._repr_html_()


def test_losing_on_the_easy_fold_of_a_sorted_table_is_not_enough(seen):
    X, y = draw(2000)
    y = np.where(X[:, -1] < 400, 1, 3) * X[:, 0]
    assert compare({slope: Watching(slope) for slope in (1, 2)}, X, y, validation=KFold(5)).best == 2


def test_one_wild_prediction_does_not_keep_a_bad_model_in(seen):
    X, y = draw(280)
    X[5, 0] = 300
    summary = compare({"wild": Watching(-1), "flat": Watching(0)}, X, y).summary()
    assert summary["is_contender"].tolist() == [False, True]


def test_equal_models_are_not_told_apart(seen):
    ranking = compare({"a": LinearRegression(), "b": Ridge(1e-12)}, *draw())
    assert (ranking.best, ranking.summary()["is_contender"].all()) == ("a", True)
    assert ranking.verdict.startswith("The rows cannot tell these models apart.")
    assert ranking.selection_error == pytest.approx(ranking.summary()["test_error"]["a"])


def test_when_every_model_fails_the_reasons_are_raised():
    with pytest.raises(ms.ModelselError, match=r"Every model failed.*alpha"):
        compare({"a": Ridge(-1), "b": Ridge(-2)}, *draw())


def test_a_warning_is_reported_once_and_stops_nothing():
    X, y = draw()
    with warnings.catch_warnings(action="error"):
        ranking = compare({"hasty": LogisticRegression(max_iter=1), "prior": DummyClassifier()}, X, y > 0)
    assert [each[:26] for each in ranking.warnings] == ["The model 'hasty' warned: "]


@pytest.mark.parametrize("form", ["pandas", "polars", "pyarrow", "sparse", "list"])
def test_every_form_of_table_gives_the_same_figures(form):
    X, y = draw(60)
    table, models = pd.DataFrame(X, np.arange(60) // 2, list("abcd")), {"mean": DummyRegressor()}
    forms = {
        "pandas": lambda: table,
        "polars": lambda: pytest.importorskip("polars").DataFrame(table.to_dict("list")),
        "pyarrow": lambda: pytest.importorskip("pyarrow").table(table.to_dict("list")),
        "sparse": lambda: sparse.coo_array(X),
        "list": X.tolist,
    }
    models["ours"] = ms.AdaptiveRegressor(ms.Linear(), ms.WeightDecay())
    usual, other = (compare(models, each, y, validation=2).summary() for each in (X, forms[form]()))
    assert other["test_error"].tolist() == pytest.approx(usual["test_error"].tolist())


def test_texts_and_several_targets_are_taken_as_they_are():
    texts, y = [f"{word} w{at}" for at in range(30) for word in ("good", "bad")], ["+", "-"] * 30
    models = {"words": make_pipeline(CountVectorizer(), LogisticRegression()), "prior": DummyClassifier()}
    assert compare(models, texts, y, validation=2).summary()["is_contender"].tolist() == [True, False]
    (X, y), models = draw(), {"ridge": Ridge(), "mean": DummyRegressor()}
    y = np.column_stack([y, X[:, 2]])
    expected = -cross_val_score(Ridge(), X, y, cv=FOLDS, scoring="neg_mean_squared_error").mean()
    assert compare(models, X, y, validation=FOLDS).summary()["test_error"]["ridge"] == pytest.approx(expected)


@pytest.mark.ci
def test_the_numbers_are_the_same_on_any_number_of_workers_and_the_models_stay_as_they_were():
    models = {depth: DecisionTreeRegressor(max_depth=depth, splitter="random") for depth in (1, 4, 5, None)}
    one, two = (
        compare(models, *draw(2000), n_jobs=count).summary().drop(columns="seconds") for count in (1, 8)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert one["folds"].min() < 5
    assert all(each.random_state is None and not hasattr(each, "tree_") for each in models.values())


def test_labels_stay_text_in_the_page_and_the_plot(tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ranking = compare(
        {"<script>$x$": Ridge(), ("a", 1): DummyRegressor(), "</td>": Ridge(-1)}, *draw(), validation=3
    )
    pickle.loads(pickle.dumps(ranking)).to_html(tmp_path / "page.html")
    for page in ((tmp_path / "page.html").read_text(encoding="utf-8"), ranking._repr_html_()):
        assert "<script" not in page
        assert "<td>&lt;script&gt;$x$</td>" in page
        assert "<td>&lt;/td&gt;</td>" in page
    ax = ranking.plot()
    assert [each.get_text() for each in ax.get_yticklabels()] == [r"<script>\$x\$", "('a', 1)"]
    assert len(ax.collections[0].get_offsets()) == 2 * 3
    pyplot.close(ax.figure)


CLASSIFIERS = {"models": {"a": LinearSVC(), "b": DummyClassifier()}, "y": np.arange(120) % 2}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"models": {"a": Ridge()}}, "at least two models"),
        ({"models": [Ridge(), Ridge()]}, "must be a dict"),
        ({"models": {"a": Ridge(), "b": Ridge}}, r"Did you mean Ridge\(\)"),
        ({"models": {"a": Ridge(), "b": StandardScaler()}}, "'b' is neither"),
        ({"models": {"a": Ridge(), "b": ms.AdaptiveRegressor(loss="poison")}}, "Did you mean 'poisson'"),
        ({"models": {"a": Ridge(), "b": LinearSVC()}}, "'b' is a classifier and 'a' is a regressor"),
        (CLASSIFIERS | {"scoring": "neg_log_loss"}, "'a' has no predict_proba"),
        (CLASSIFIERS | {"scoring": "neg_brier_score"}, "'a' cannot be scored.*predict_proba"),
        (CLASSIFIERS | {"scoring": "poisson"}, "'a' is a classifier"),
        (CLASSIFIERS | {"scoring": "roc_auc", "y": np.arange(120) < 3}, "may lack a class"),
        (CLASSIFIERS | {"y": np.arange(120) < 1}, "too few rows of class True"),
        ({"scoring": "accuracy"}, "'a' is a regressor"),
        ({"scoring": "roc_auc"}, "'a' cannot be scored"),
        ({"scoring": "poisson"}, "counts of 0 or more"),
        ({"scoring": "roc-auc"}, "Did you mean 'roc_auc'"),
        ({"scoring": mean_pinball_loss}, "make_scorer"),
        ({"scoring": make_scorer(mean_pinball_loss)}, "greater_is_better=False"),
        ({"scoring": "neg_root_mean_squared_error", "validation": "loo"}, "more than one row"),
        ({"models": {"a": Ridge(), "b": SVR(kernel="precomputed")}}, "precomputed"),
        ({"scoring": ["r2"]}, "one scorer or loss"),
        ({"groups": np.arange(120) % 4}, "only 4 groups"),
        ({"groups": np.arange(120) % 2, "validation": 2}, "only 2 groups"),
        ({"y": np.arange(119)}, "120 rows, but y has 119"),
        ({"y": np.full(120, np.nan)}, "y must be finite"),
        ({"time": ["3/4/2024"] * 120}, "such as 2024-03-31"),
        ({"time": np.zeros(120)}, "the same in every row"),
        ({"time": "date"}, "time names no column"),
        ({"time": np.arange(120), "validation": FOLDS}, "a number of folds"),
        ({"X": "table.csv"}, "X must be a table"),
    ],
)
def test_bad_input_is_refused_before_any_fit(monkeypatch, arguments, cause):
    monkeypatch.setattr("modelsel._assessing.race.Race.run", lambda self: pytest.fail("The race began."))
    X, y = draw()
    with pytest.raises(ms.ModelselError, match=cause):
        compare(**{"models": {"a": Ridge(), "b": DummyRegressor()}, "X": X, "y": y} | arguments)
