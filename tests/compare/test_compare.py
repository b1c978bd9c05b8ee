import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss

import modelsel as ms


@attrs.frozen
class Fixed(ms.SelectionStrategy):
    kappa: float

    def search(self, problem, run):
        run.record(problem.evaluate(self.kappa))
        return ms.Status.CONVERGED


class FailsOnEvenRows(ms.SelectionStrategy):
    def search(self, problem, run):
        return Fixed(1 / (problem.n_rows % 2)).search(problem, run)


def draw(seed, n_rows=20):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + 50, 6))
    y = X[:, 0] + X[:, 1] + rng.normal(size=len(X))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def pairs(count):
    return ((ms.Problem(X, y), tuple(test)) for X, y, *test in map(draw, range(count)))


def test_the_summary_is_what_scikit_learn_and_scipy_give():
    def errors(model):
        return np.array(
            [np.mean((model.fit(X, y).predict(Xt) - yt) ** 2) for X, y, Xt, yt in map(draw, range(15))]
        )

    plain, ridge = errors(LinearRegression()), errors(Ridge(20 * 0.3))
    comparison = ms.compare(pairs(15), {"ridge": Fixed(0.3), "none": Fixed(0)})
    assert comparison.runs["test_error"].to_numpy() == pytest.approx(np.column_stack([ridge, plain]).ravel())
    row, gains = comparison.summary().loc["ridge"], 100 * (plain - ridge) / plain
    assert 0 < row.p_improve == np.mean(ridge < plain) < 1
    wilson = stats.binomtest((ridge < plain).sum(), 15).proportion_ci(method="wilson")
    assert [row.p_improve_low, row.p_improve_high] == pytest.approx(wilson)
    for name, values in {
        "rgi": gains[gains > 0],
        "gain": gains,
        "difference": ridge - plain,
        "test_error": ridge,
    }.items():
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        assert row[[name, f"{name}_low", f"{name}_high"]].tolist() == pytest.approx(
            [values.mean(), *interval]
        )
    assert comparison.summary().loc["none", ["ties", "p_improve", "gain", "weights"]].tolist() == [1, 0, 0, 7]


def test_a_label_can_be_the_baseline_and_a_function_the_test():
    problems = [(problem, lambda result: result.kappa[0]) for problem, _ in pairs(3)]
    summary = ms.compare(problems, {"a": Fixed(1), "b": ["lbfgs", Fixed(4)]}, baseline="b").summary()
    assert summary[["rgi", "difference", "ties"]].loc["a"].tolist() == [75, -3, 0]
    assert summary.loc["b", "ties"] == 1


def test_a_failed_run_is_a_row_and_the_others_are_kept():
    problems = [(ms.Problem(X, y), test) for X, y, *test in (draw(0, n) for n in (20, 21, 23))]
    comparison = ms.compare(problems, {"flaky": FailsOnEvenRows(), "steady": Fixed(1)})
    assert comparison.runs["status"].tolist() == ["failed"] + ["converged"] * 5
    assert comparison.runs["error"][0].startswith("ZeroDivisionError")
    summary = comparison.summary()
    assert summary["failed"].tolist() == [1, 0]
    assert summary.loc["flaky", "test_error"] == pytest.approx(comparison.runs["test_error"][[3, 5]].mean())


def test_a_failed_baseline_leaves_its_error_on_the_runs_that_it_would_pair_with():
    X, y, *_ = draw(0)
    tests = [lambda result: 1 / float(result.kappa[0]), lambda result: 1.0]
    runs = ms.compare([(ms.Problem(X, y), test) for test in tests], {"decay": Fixed(1)}).runs
    assert runs["status"].tolist() == ["converged"] * 2
    assert runs["error"][0].startswith("The baseline failed. ZeroDivisionError")
    assert runs["error"][1] == ""


def test_a_strategy_that_never_works_has_an_empty_row():
    summary = ms.compare(pairs(2), {"wrong": ms.strategy("vobs", unit="hidden")}).summary()
    assert summary.drop(columns="failed").isna().all(axis=None)


def test_test_rows_may_lack_a_class():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = np.array(list("abc"))[np.arange(60) % 3]
    runs = ms.compare([(ms.Problem(X, y, loss="softmax"), (X[:2], ["c", "b"]))], {"a": Fixed(0.1)}).runs
    peer = LogisticRegression(C=1 / (2 * 60 * 0.1), tol=1e-10).fit(X, y)
    assert runs["test_error"][0] == pytest.approx(
        log_loss(["c", "b"], peer.predict_proba(X[:2]), labels=list("abc"))
    )


def test_resamples_keep_groups_apart_and_weigh_the_test_rows():
    X, y, *_ = draw(0, 60)
    X[:, 5] = groups = np.arange(60) // 3
    weights = 1.0 + groups
    resamples = ms.resample(ms.Problem(X, y, groups=groups, sample_weight=weights), repeats=4, test_size=0.2)
    runs = ms.compare(resamples, {"ridge": Fixed(0.1)}).runs
    for (problem, (X_test, y_test)), error in zip(resamples, runs["test_error"], strict=True):
        held = np.isin(groups, X_test[:, 5])
        assert (held.sum(), len(y_test), problem.n_rows) == (12, 12, 48)
        peer = Ridge(0.1 * weights[~held].sum()).fit(X[~held], y[~held], weights[~held])
        assert error == pytest.approx(np.average((peer.predict(X_test) - y_test) ** 2, weights=weights[held]))
    assert runs["test_error"].is_unique


def test_listed_folds_keep_their_remaining_rows():
    X, y, *_ = draw(0, 40)
    rows = np.arange(40)
    ((problem, (X_test, _)),) = ms.resample(
        ms.Problem(X, y, validation=iter([(rows[:30], rows[30:])])), repeats=1
    )
    kept = ~np.isin(X[:, 0], X_test[:, 0])
    expected = ms.Problem(X[kept], y[kept], validation=[(rows[kept] < 30, rows[kept] >= 30)])
    assert problem.evaluate(0.1).error == expected.evaluate(0.1).error


def test_intervals_widen_where_resamples_share_rows():
    resamples = ms.resample(ms.Problem(*draw(0, 40)[:2]), repeats=12, test_size=0.25)
    shared, separate = (
        ms.compare(problems, {"ridge": Fixed(0.1)}).summary().eval("gain_high - gain")["ridge"]
        for problems in (resamples, [(problem, tuple(test)) for problem, test in resamples])
    )
    assert shared / separate == pytest.approx(np.sqrt(1 + 12 * 10 / 30))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"problems": []}, "problems is empty"),
        ({"problems": next(pairs(1))[0]}, "must be pairs"),
        ({"problems": [next(pairs(1))[0]]}, "Item 0"),
        ({"problems": [(next(pairs(1))[0], ([[1, 2]], [1]))]}, "6 columns"),
        ({"problems": [(next(pairs(1))[0], ([[1] * 6], [np.nan]))]}, "test of problem 0, y must be finite"),
        ({"strategies": ["lbfgs"]}, "must be a dict"),
        ({"strategies": {"a": "lbfg"}}, "Did you mean 'lbfgs'"),
        ({"baseline": "b"}, "one of the labels"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.compare(**{"problems": pairs(1), "strategies": {"a": "lbfgs"}} | arguments)


@pytest.mark.ci
def test_the_numbers_are_the_same_on_two_workers():
    problems = ms.resample(ms.Problem(*draw(0, 40)[:2], ms.MLP((2,)), validation=ms.Holdout()), repeats=3)
    one, two = (ms.compare(problems, {"a": "lbfgs", "b": "mean-field"}, n_jobs=n).runs for n in (1, 2))
    assert (one["status"] != "failed").all()
    pd.testing.assert_frame_equal(one.drop(columns="seconds"), two.drop(columns="seconds"), check_exact=True)
