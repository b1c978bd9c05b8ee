"""Mistakes that a fit would otherwise pass over in silence, and the weights of classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import KFold
from sklearn.utils.class_weight import compute_sample_weight

import modelsel as ms

GROUPS = np.array([f"g{row % 9}" for row in range(90)])


@pytest.mark.parametrize("folds", [list(KFold(3).split(GROUPS)), KFold(3)], ids=["listed", "splitter"])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_that_split_groups_give_a_warning(table, regressor, folds):
    X, y = table
    with pytest.warns(UserWarning, match="fold 0 has 9 of the groups on both sides"):
        regressor(validation=folds).fit(X, y, groups=GROUPS)
    with pytest.warns(UserWarning, match="fold 0 has 9 of the groups on both sides"):
        ms.Problem(X[["age"]], y, validation=folds, groups=GROUPS)


def test_a_splitter_gets_the_users_own_table_and_groups(table, regressor):
    seen = []

    class ByName:
        def split(self, X, y, groups):
            seen.append(X)
            yield np.flatnonzero(groups != "g3"), np.flatnonzero(groups == "g3")

    regressor(validation=ByName()).fit(*table, groups=GROUPS)
    assert len(seen) == 1
    assert seen[0] is table[0]
    assert ms.Problem(table[0][["age"]], table[1], validation=ByName(), groups=GROUPS).n_validation_rows == 10


def test_a_target_that_outweighs_all_others_is_named(table, regressor):
    X, y = table[0].set_axis(range(100, 190)), table[1]
    with pytest.warns(UserWarning, match="row 117 has 99999, row 140 has 99999"):
        regressor().fit(X, np.where(X.index.isin([117, 140]), 99999, y))
    regressor().fit(X, np.exp(np.random.default_rng(0).normal(size=90)))  # mere skew is no mistake


def test_classes_that_look_alike_are_named_and_kept(table, classifier):
    with pytest.warns(UserWarning, match="classes that look alike.*'yes' and 'Yes'"):
        assert len(classifier().fit(table[0], ["yes", "no", "Yes"] * 30).classes_) == 3


def test_a_copy_of_the_target_is_named(table, regressor, classifier):
    X, y = table
    with pytest.warns(UserWarning, match="'total' is a copy of the target"):
        regressor().fit(X.assign(total=y), y)
    with pytest.warns(UserWarning, match="'town' is a copy of the target"):
        classifier(strategy=ms.strategy("lbfgs", max_steps=0)).fit(X, X["town"])


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_rows_pair_by_position_with_a_warning_if_the_indexes_disagree(table, regressor, name):
    X = table[0].sort_values("age")
    given = {"y": table[1], "sample_weight": 1 + np.arange(90) % 2, "groups": GROUPS}
    with pytest.warns(UserWarning, match=f"indexes of X and {name} .* by position") as caught:
        fitted = regressor().fit(X, **given | {name: pd.Series(given[name])})
    assert [each.filename for each in caught] == [__file__]
    assert_allclose(fitted.coef_, regressor().fit(X, **given).coef_)


def test_a_class_without_weight_is_blamed_on_the_weights(table, classifier):
    with pytest.raises(ms.InputError, match="sample_weight is zero in every row of class 'b'"):
        classifier().fit(table[0], list("abc") * 30, sample_weight=[1, 0, 1] * 30)


def test_constant_inputs_give_no_warning_of_numpys(table, regressor):
    assert_allclose(
        regressor(regularizer="weight-decay").fit(np.ones((90, 2)), table[1]).intercept_, table[1].mean()
    )


def test_a_refused_fit_leaves_nothing_of_the_one_before(table, regressor):
    X, y = table
    estimator = regressor().fit(X, y)
    with pytest.raises(ms.InputError, match="y must be finite"):
        estimator.fit(X.add_prefix("new_"), y * np.nan)
    assert vars(estimator) == vars(regressor())


@pytest.mark.parametrize("class_weight", ["balanced", {"high": 4}])
def test_class_weights_are_scikit_learns(table, classifier, class_weight, tmp_path):
    X, y = table[0], np.where(table[1] > 11, "high", "low")
    fitted = classifier(class_weight=class_weight).fit(X, y)
    expected = classifier().fit(X, y, sample_weight=compute_sample_weight(class_weight, y))
    assert_allclose(fitted.predict_proba(X), expected.predict_proba(X))
    ms.save(fitted, tmp_path / "model.json")
    assert ms.load(tmp_path / "model.json").class_weight == class_weight


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("equal", "'balanced', a dict"),
        ({"hihg": 2}, "not in class_weight"),
        ({"low": -1}, "class 'low' is -1"),
    ],
)
def test_bad_class_weights_are_named(table, classifier, class_weight, message):
    with pytest.raises(ms.InputError, match=message):
        classifier(class_weight=class_weight).fit(table[0], ["high", "low"] * 45)


def test_selectors_keep_what_matters_when_told_to_read_the_relevance(regressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"tiny": rng.normal(0, 0.01, 90), "income": rng.normal(0, 1e4, 90)})
    y, by = X @ [10, 1e-4] + rng.normal(0, 0.1, 90), {"importance_getter": "feature_importances_"}
    assert list(RFE(regressor(), n_features_to_select=1, **by).fit(X, y).get_feature_names_out()) == [
        "income"
    ]
    with_town = X.assign(town=["Ayr", "Bude", "Cork"] * 30)
    assert list(SelectFromModel(regressor(), **by).fit(with_town, y).get_feature_names_out()) == ["income"]
