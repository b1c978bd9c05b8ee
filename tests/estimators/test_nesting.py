import numpy as np
import pytest

import modelsel as ms
from modelsel._runtime.deadline import BudgetSpent


def draw(seed, n_rows=40, n_columns=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, 0] + rng.normal(size=n_rows)


def is_nested(model):
    return hasattr(model, "selection_frequency_")


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "vobs"},
        {"strategy": ms.strategy("vobd", choose="one-se")},
        {"strategy": ms.strategy("mean-field", restarts=0)},
        {"strategy": ["newton", "vobs"]},
        {"strategy": ["vobs", "newton"]},
        {"strategy": "vobs", "max_seconds": 600},
        {"strategy": "vobs", "model": None, "terms": "x0 + x1 + x2"},
        {"strategy": "vobd", "model": ms.MLP((1,)), "validation": 2},
    ],
)
def test_estimators_nest_by_default(regressor, options):
    model = regressor(**options).fit(*draw(0))
    assert is_nested(model)
    assert "optimistic" not in model.summary()


def test_the_default_is_the_explicitly_nested_search_also_under_a_long_limit(regressor):
    X, y = draw(1)
    explicit = regressor(strategy=ms.strategy("vobs", nested=True)).fit(X, y)
    for limit in (None, 600):
        model = regressor(strategy="vobs", max_seconds=limit).fit(X, y)
        assert model.predict(X) == pytest.approx(explicit.predict(X))
        assert model.results_[0].validation_error == pytest.approx(explicit.results_[0].validation_error)


@pytest.mark.parametrize("nested", [None, True])
def test_each_fold_repeats_the_earlier_tuning(regressor, nested):
    starts = []

    class Watched(ms.SelectionStrategy):
        def search(self, problem, run):
            starts.append(problem.n_rows)
            run.record(problem.evaluate(run.kappa))
            return ms.Status.CONVERGED

    regressor(strategy=[Watched(), ms.strategy("vobs", nested=nested)], validation=4).fit(*draw(1))
    assert starts == [40, 30, 30, 30, 30]


def test_a_later_strategy_does_not_make_the_error_optimistic(regressor):
    alone, chained = (regressor(strategy=each).fit(*draw(1)) for each in ("vobs", ["vobs", "vobd", "newton"]))
    assert chained.results_[0].validation_error == alone.results_[0].validation_error


@pytest.mark.parametrize("options", [{"nested": False}, {"size": 2}])
def test_a_choice_against_nesting_is_kept(regressor, options):
    assert not is_nested(regressor(strategy=ms.strategy("vobs", **options)).fit(*draw(0)))


def test_select_does_not_nest():
    assert ms.select(ms.Problem(*draw(0)), "vobs").selection_frequency is None


def test_a_saved_model_keeps_the_default(regressor, tmp_path):
    ms.save(regressor(strategy=ms.strategy("vobs")).fit(*draw(0)), tmp_path / "m.json")
    assert is_nested(ms.load(tmp_path / "m.json").fit(*draw(1)))


def test_the_command_line_nests(fit, houses):
    assert "selection_frequency" in fit(houses, "--strategy", "vobs").answer
    assert "selection_frequency" not in fit(houses, "--strategy", "vobs:nested=false").answer


@pytest.mark.parametrize("name", ["vobs", "mean-field"])
def test_too_few_groups_or_rows_of_a_class_get_a_note(regressor, classifier, name):
    X, y = draw(0)
    by_groups = regressor(strategy=name, validation=2).fit(X, y, groups=np.arange(40) % 2)
    by_classes = classifier(strategy=name, validation=2).fit(X, np.arange(40) < 2)
    for model in (by_groups, by_classes):
        assert not is_nested(model)
        assert "was not nested" in model.summary()


@pytest.mark.parametrize(("validation", "can_nest"), [(3, True), (2, False), (ms.Holdout(0.5), False)])
def test_dasks_rows_nest_among_three_folds_and_otherwise_get_a_note(regressor, validation, can_nest):
    import dask.array as da

    X, y = draw(0, 200, 3)
    model = regressor(strategy="vobs", validation=validation)
    model.fit(da.from_array(X, (100, 3)), da.from_array(y, 100))
    assert model.kept_[0]
    assert is_nested(model) == can_nest == ("was not nested" not in model.summary())


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_time_limit_falls_back_on_the_plain_search(regressor, monkeypatch, is_foreseen):
    X, y = draw(1)
    plain = regressor(strategy=ms.strategy("vobs", nested=False)).fit(X, y)
    nested_path = ms.SubsetStrategy.nested_path

    def cut_short(*arguments):
        yield next(nested_path(*arguments))
        raise BudgetSpent

    if is_foreseen:
        monkeypatch.setattr("modelsel._search.search.seconds_left", lambda: 1e-6)
    else:
        monkeypatch.setattr(ms.SubsetStrategy, "nested_path", cut_short)
    model = regressor(strategy="vobs", max_seconds=600).fit(X, y)
    assert model.predict(X) == pytest.approx(plain.predict(X))
    assert model.results_[0].validation_error == pytest.approx(plain.results_[0].validation_error)
    assert "Raise max_seconds" in model.summary()


@pytest.mark.ci
@pytest.mark.parametrize("strategy", ["vobs", ["newton", "vobs"], ["vobs", "newton"]])
def test_the_stated_error_is_near_the_true_one(regressor, strategy):
    stated = true = 0
    for seed in range(20):
        model = regressor(strategy=strategy, validation=None).fit(*draw(seed, 60, 20))
        X, y = draw(100 + seed, 4000, 20)
        stated, true = (
            stated + model.results_[0].validation_error,
            true + np.mean((model.predict(X) - y) ** 2),
        )
    assert stated / true == pytest.approx(1, abs=0.12)
