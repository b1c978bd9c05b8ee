"""The test error that `fit` states, and the rows that it is measured on."""

import warnings
from types import SimpleNamespace

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import modelsel as ms
from modelsel._assessing import assessment
from modelsel._assessing.caveats import on_final_model
from modelsel._assessing.measures import LogLoss
from modelsel._assessing.models import trained
from modelsel._assessing.scores import Scorer
from modelsel._assessing.split import split
from modelsel._data import limits
from modelsel._report.report import report_on
from modelsel._runtime.progress import silent

LINEAR = {"model": ms.Linear(), "strategy": "conjugate-gradient", "random_state": 0}


def assess(data, settings):
    return report_on(ms.AdaptiveRegressor(**settings), data, 0, silent)


@pytest.fixture
def line(rows):
    rng = np.random.default_rng(0)
    return rows(np.arange(100) + rng.normal(size=100), time_order=True)


@pytest.fixture
def watch_fits(monkeypatch):
    """Call a function before each fit, with its estimator and rows. It may return other rows to fit."""

    def watch(before):
        def fit(model, data, show, names_rows):
            return trained(ms.AdaptiveRegressor(**LINEAR), before(model, data) or data, show)

        monkeypatch.setattr(assessment, "trained", fit)

    return watch


def test_time_order_tests_on_the_last_rows(fit, houses):
    jumped = houses.assign(price=houses["price"] + 1e5 * (houses.index >= 48))
    assert fit(jumped, "--time-order").answer["test_error"] == pytest.approx(1e10, rel=0.02)


@pytest.mark.ci
@pytest.mark.parametrize(("n_rows", "warned"), [(28, True), (40, False)])
def test_it_says_when_only_the_fit_to_all_rows_was_a_blend(fit, houses, n_rows, warned):
    curved = houses.assign(price=houses["price"] + 3000 * houses["slope"] ** 2)[:n_rows]
    assert ("test error is a linear model's" in fit(curved, "--model", "auto").err) is warned


@pytest.mark.parametrize(("status", "count"), [(ms.Status.BUDGET, 1), (ms.Status.CONVERGED, 0)])
def test_it_says_when_time_left_the_final_model_linear_but_not_the_tested_one(status, count):
    blend, linear = (
        SimpleNamespace(predictor=SimpleNamespace(is_blend=True, is_linear=is_linear), status=status)
        for is_linear in (False, True)
    )
    assert ["only had time" in text for text in on_final_model(linear, blend)] == [True] * count
    assert list(on_final_model(blend, blend)) == []


def test_no_mistake_in_twelve_rows_is_no_certainty(fit, modelsel, houses):
    fit(houses.assign(price=houses["town"] == "NA"))
    ran = modelsel("fit", "table.csv", "--target", "price", "--model", "linear")
    assert f"0.0% (0.0% to {1 - 0.025 ** (1 / 12):.1%})" in ran.out


def test_a_classifier_is_scored_as_scikit_learn_scores_it(rows, table):
    X, y = table
    data = rows(np.array(["low", "mid", "high"])[np.digitize(y, [7.5, 10])], X, weights=np.arange(1.0, 91))
    training, test = split(data, 0)
    estimator = trained(ms.AdaptiveClassifier(**LINEAR), training)
    score, probabilities = Scorer(training, test, LogLoss()).score(estimator), estimator.predict_proba(test.X)
    weighted = {"sample_weight": test.weights}
    assert score.error.value == pytest.approx(log_loss(test.y, probabilities, **weighted))
    assert score.auc.value == pytest.approx(
        roc_auc_score(test.y, probabilities, multi_class="ovr", **weighted)
    )
    assert score.misses.value == pytest.approx(1 - estimator.score(test.X, test.y, **weighted))


def test_auc_and_calibration_reach_the_terminal_the_json_and_the_page(fit, modelsel, houses, tmp_path):
    answer = fit(houses.assign(price=houses["price"] > 25_000), "--report", "r.html").answer
    shown = modelsel("fit", "table.csv", "--target", "price", "--model", "linear").out
    for text in (shown, (tmp_path / "r.html").read_text(encoding="utf-8")):
        assert "{:.3f} ({:.3f} to {:.3f})".format(answer["auc"], *answer["auc_interval"]) in text
        assert f"{100 * answer['calibration_error']:.1f} percentage points" in text
    assert sum(answer["test_rows_by_class"].values()) == 12


@pytest.mark.parametrize("settings", [{}, {"strategy": "lbfgs"}, {"model": ms.MLP()}])
def test_only_a_default_that_loses_gives_way_to_the_baseline(line, watch_fits, settings):
    watch_fits(lambda how, data: None if how.model == ms.Linear() else attrs.evolve(data, y=0.5 * data.y))
    assessed, is_default = assess(line, settings), not settings
    answer = assessed.to_dict()
    assert assessed.estimator.coef_["x"] == pytest.approx(1 if is_default else 0.5, abs=0.02)
    assert answer["is_baseline"] is is_default
    assert (answer["test_error"] == answer["baseline_test_error"]) is is_default
    assert (answer["rejected_test_error"] or answer["test_error"]) == pytest.approx(45**2, rel=0.05)
    for text in (answer["verdict"], assessed._repr_html_()):
        assert "worse than the baseline" in text
        assert ("baseline was fitted to all rows instead" in text) is is_default


def test_only_the_warnings_of_the_fit_on_all_rows_are_kept_and_each_once(line, watch_fits):
    def warn_twice(_, data):
        for _ in range(2):
            warnings.warn(f"Odd in {len(data.y)} rows.", stacklevel=1)

    watch_fits(warn_twice)
    assert [text for text in assess(line, LINEAR).warnings if "Odd" in text] == ["Odd in 100 rows."]


def test_a_table_beyond_the_limits_is_refused_before_any_fit(line, watch_fits, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 99)
    watch_fits(lambda *_: pytest.fail("A fit began."))
    with pytest.raises(ms.InputError, match="limit of 99"):
        assess(line, LINEAR)


def test_three_fits_that_each_run_a_second_over_share_one_limit(line, watch_fits, monkeypatch):
    spent = []
    monkeypatch.setattr(assessment, "time", SimpleNamespace(monotonic=lambda: sum(spent)))
    watch_fits(lambda how, _: spent.append(how.max_seconds + 1))
    assess(line, LINEAR | {"max_seconds": 20})
    assert sum(spent) == pytest.approx(20 - 1.5)  # the rest is for the report
    assert spent == sorted(spent)


@pytest.mark.ci
def test_rows_from_a_join_stay_on_one_side_of_the_test(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 3)).repeat(3, axis=0), columns=["a", "b", "price"])
    answer = fit(
        table.assign(order=rng.normal(size=450)), "--model", "kernel", "--strategy", "evidence"
    ).answer
    assert answer["test_error"] > 0.6  # the price is noise with a variance of 1


def test_copies_of_rows_do_not_flatter_the_test(fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"]).assign(price=rng.normal(size=150))
    options = "--model", "kernel", "--strategy", "evidence"
    once, copied = (fit(each, *options).answer for each in (table, pd.concat([table] * 3)))
    assert (copied["rows"], copied["test_rows"]) == (450, 30)
    assert copied["test_error_interval"] == pytest.approx(once["test_error_interval"])
