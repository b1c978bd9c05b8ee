"""`assess`, for our estimators and for any other."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import modelsel as ms
from modelsel._estimators.attributes import fitted_of
from modelsel._report.dependence import Dependence


def assess(*arguments, **options):
    return ms.assess(*arguments, verbose=False, **options)


def pipeline(last):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough"), last)


@pytest.mark.parametrize(("flags", "options"), [((), {}), (("--time", "area"), {"time": "area"})])
def test_it_gives_what_the_command_gives(fit, houses, tmp_path, flags, options):
    answer, y = fit(houses, *flags).answer, houses.pop("price")
    report = assess(ms.AdaptiveRegressor(ms.Linear()), houses, y, **options)
    assert (report.verdict, report.to_dict().keys()) == (answer["verdict"], answer.keys())
    assert [report.test_error, *report.test_error_interval] == pytest.approx(
        [answer["test_error"], *answer["test_error_interval"]]
    )
    ms.save(report.estimator, tmp_path / "model.json")
    assert fitted_of(ms.load(tmp_path / "model.json")).assessment["test_error"] == report.test_error


def test_a_pipeline_is_tested_on_the_latest_rows_and_then_fitted_to_all(table):
    (X, y), weights, given = table, 1.0 + np.arange(90) % 3, pipeline(LinearRegression())
    report = assess(given, X, y, time=-np.arange(90), sample_weight=weights)

    def fitted(rows):
        return pipeline(LinearRegression()).fit(
            X[rows], y[rows], linearregression__sample_weight=weights[rows]
        )

    errors = np.square(fitted(slice(18, None)).predict(X[:18]) - y[:18])
    assert report.test_error == pytest.approx(np.average(errors, weights=weights[:18]))
    assert report.estimator.predict(X) == pytest.approx(fitted(slice(None)).predict(X))
    assert not hasattr(given[-1], "coef_")


def test_relevance_and_effects_of_any_model_follow_its_predictions(table, rows):
    X, y = table
    report = assess(pipeline(LinearRegression()), X, y)
    ours = ms.AdaptiveRegressor(terms="age + town + dose + noise").fit(X, y)
    assert report.to_dict()["relevance"] == pytest.approx(ours.relevance_.to_dict(), abs=0.15)
    dependence = Dependence(report.estimator, fitted_of(ours), rows(y, X), [0])
    for position, name in enumerate(["age", "town"]):
        ((sweep, means),) = dependence.effects(position)
        assert means[:, 0] == pytest.approx(
            [ours.predict(X.assign(**{name: each})).mean() for each in sweep.points]
        )
    assert "Effects of the main inputs" in report._repr_html_()


def test_what_a_model_has_only_memorized_has_no_relevance(table):
    X, y = table
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["id"]), remainder="passthrough"
    )
    report = assess(make_pipeline(encoder, Ridge()), X[["age"]].assign(id=X.index.map("n{}".format)), y)
    assert report.to_dict()["relevance"] == {"age": 1, "id": 0}


def test_the_baseline_of_terms_reads_only_their_columns(table):
    X, y = table
    report = assess(ms.AdaptiveRegressor(terms="age + town"), X.assign(y=y), y)
    assert report.to_dict()["baseline_test_error"] > 0.5


def test_copies_do_not_flatter_a_model_that_memorizes():
    X, y = np.random.default_rng(0).normal(size=(100, 2)), np.random.default_rng(1).normal(size=100)
    assert assess(KNeighborsRegressor(1), np.tile(X, (3, 1)), np.tile(y, 3)).test_error > 1


def test_a_classifier_without_probabilities_has_an_error_rate_and_an_auc(table):
    X, y = table
    answer = assess(LinearSVC(), X[["age", "noise"]].to_numpy(), y > 9).to_dict()
    assert (answer["measure"], answer["calibration_error"]) == ("share misclassified", None)
    assert 0.5 < answer["auc_interval"][0] < answer["auc"] < answer["auc_interval"][1]


@pytest.mark.parametrize("form", ["texts", "sparse", "sparse, ours", "polars"])
def test_other_forms_of_input_get_their_text_their_page_and_their_json(tmp_path, form):
    texts, y = [f"{word} w{at}" for at in range(120) for word in ("good", "bad")], ["+", "-"] * 120
    counts, model = sparse.csr_array(CountVectorizer().fit_transform(texts)), LogisticRegression()
    model, X = {
        "texts": lambda: (make_pipeline(CountVectorizer(), model), texts),
        "sparse": lambda: (model, counts),
        "sparse, ours": lambda: (ms.AdaptiveClassifier(ms.Linear(), ms.WeightDecay(), "lbfgs", 2), counts),
        "polars": lambda: (model, pytest.importorskip("polars").DataFrame(counts[:, :3].toarray())),
    }[form]()
    report = assess(model, X, y)
    report.to_html(tmp_path / "page.html")
    assert json.loads(json.dumps(report.to_dict()))["auc"] == 1
    assert ("a constant" in report.summary()) == (form == "texts")
    assert report.verdict in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("small_samples")
def test_dasks_rows_are_assessed_where_they_are():
    frames, rng = pytest.importorskip("dask.dataframe"), np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000)}).eval("y = 2 * x") + rng.normal(size=(2000, 1)) * [0, 1]
    parts = frames.from_pandas(table, 3)
    report = assess(ms.AdaptiveRegressor(terms="x"), parts[["x"]], parts["y"])
    assert report.test_error_interval[0] < 1 < report.test_error_interval[1]
    assert report.estimator.coefficients()["estimate"]["x"] == pytest.approx(
        np.polyfit(table["x"], table["y"], 1)[0]
    )
    assert "2,000 rows" in report._repr_html_()
    with pytest.raises(ms.InputError, match="Compute the rows"):
        assess(Ridge(), parts[["x"]], parts["y"])


def test_the_style_of_a_notebooks_output_stays_inside_it(table):
    X, y = table
    style = assess(Ridge(), X[["age"]], y)._repr_html_().partition("<style>")[2].partition("</style>")[0]
    selectors = [each.strip() for rule in style.split("}")[:-1] for each in rule.partition("{")[0].split(",")]
    assert len(selectors) > 20
    assert all(each.startswith(".modelsel") for each in selectors)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"estimator": ms.Linear()}, "must be a scikit-learn estimator"),
        ({"estimator": LogisticRegression(), "y": [0] + [1, 2] * 14 + [1]}, "too few rows of class 0"),
        ({"X": pd.DataFrame({"a": list("abc") * 10})}, "the model cannot be fitted"),
        ({"y": np.ones((30, 2))}, "one target"),
        ({"groups": np.arange(30) % 2}, "at least 3 groups"),
        ({"sample_weight": np.arange(30) < 5}, "5 usable rows"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ms.InputError, match=cause):
        assess(**{"estimator": Ridge(), "X": np.eye(30), "y": np.arange(30.0)} | arguments)


@pytest.mark.parametrize(
    "options", [(), ("--terms", "area + town"), ("--model", "auto", "--candidates", "linear,additive")]
)
def test_a_row_with_a_mistake_is_listed_by_its_number_in_the_file(fit, houses, tmp_path, options):
    table = pd.concat([houses[:3], houses], ignore_index=True)  # the copies must not shift the numbers
    table.loc[20, "price"] *= 10
    answer = fit(table, *options, "--report", "r.html", "--out", "m.json").answer
    assert answer["harmful_rows"][0]["row"] == 22
    assert (
        "<td>22</td>"
        in (tmp_path / "r.html").read_text(encoding="utf-8").partition("raise the validation")[2]
    )
    assert "harmful_rows" not in (tmp_path / "m.json").read_text(encoding="utf-8")


def test_in_python_such_a_row_is_counted_from_0_whatever_the_order_in_time(table):
    X, y = table
    report = assess(ms.AdaptiveRegressor(ms.Linear()), X, y + 30 * (X.index == 70), time=-X.index.to_numpy())
    assert "raise the validation error most: 70 (" in report.summary()
