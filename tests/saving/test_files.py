import json
import os
from types import SimpleNamespace

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from saving.samples import answers, fitted, inputs, rows
from sklearn.base import clone
from sklearn.model_selection import KFold

import modelsel as ms
from modelsel._registry.registry import registry
from modelsel._saving.document import VERSION

LONGER = [
    pytest.param(kind, marks=pytest.mark.ci)
    for kind in ("blend-wide", "blend-orders", "blend-bases", "trees-orders")
]


@pytest.fixture(scope="module")
def linear():
    return fitted("linear")


@pytest.fixture
def saved(linear, path):
    ms.save(linear, path)
    return path.read_text()


@pytest.mark.parametrize(
    "kind", ["linear", "outputs", "binary", "pruned-net", "blend-classes", "kernel", "plugin", *LONGER]
)
def test_a_loaded_model_is_the_fitted_one(kind, path, plugin):
    estimator, X = fitted(kind), inputs(kind, rows(60, 0)[0])
    ms.save(estimator, path)
    loaded = ms.load(str(path))
    assert_array_equal(answers(loaded, X), answers(estimator, X), strict=True)
    assert_array_equal(loaded.predict(X), estimator.predict(X), strict=True)
    assert vars(loaded).keys() == vars(estimator).keys()
    assert loaded.get_params() == estimator.get_params()
    pd.testing.assert_series_equal(loaded.relevance_, estimator.relevance_)
    assert_array_equal(getattr(loaded, "coef_", 0), getattr(estimator, "coef_", 0))
    for ours, theirs in zip(loaded.results_, estimator.results_, strict=True):
        assert ours.summary() == theirs.summary()
        np.testing.assert_equal(*([attrs.astuple(step) for step in each.history] for each in (ours, theirs)))


@pytest.mark.parametrize("labels", [[2020, 2021], [("x", 1), ("x", 2)], pd.to_datetime(["2020", "2021"])])
def test_columns_need_not_be_named_by_text(labels, path):
    X, y = rows(30, 0)
    X = X[["a", "noise"]].set_axis(labels, axis=1)
    estimator = ms.AdaptiveRegressor(ms.Linear()).fit(X, y)
    ms.save(estimator, path)
    assert_array_equal(ms.load(path).predict(X), estimator.predict(X))


def test_a_setting_that_json_cannot_hold_stops_only_a_new_fit(path):
    X, y = rows(30, 0)
    estimator = ms.AdaptiveRegressor(ms.Linear(), validation=KFold(3)).fit(X, y)
    ms.save(estimator, path)
    assert_array_equal(ms.load(path).predict(X), estimator.predict(X))
    with pytest.raises(ms.InputError, match=r"not restored.*KFold"):
        clone(ms.load(path)).fit(X, y)


@attrs.frozen
class Line(ms.Linear):
    pass


def test_a_model_of_a_plugin_needs_that_plugin(monkeypatch, path):
    X, y = rows(30, 0)
    estimator = ms.AdaptiveRegressor(Line()).fit(X, y)
    with pytest.raises(ms.InputError, match="no plugin offers"):
        ms.save(estimator, path)
    with monkeypatch.context() as patch:
        patch.setattr(registry, "_plugins", dict(registry._plugins))
        ms.register(SimpleNamespace(modelsel_models=ms.hookimpl(lambda: {"line": Line})))
        ms.save(estimator, path)
        assert_array_equal(ms.load(path).predict(X), estimator.predict(X))
    with pytest.raises(ms.PluginError, match="needs a plugin with the model 'line'"):
        ms.load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:500], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[1]", "not a saved modelsel model"),
        (lambda text: text.replace(f'"version": {VERSION}', '"version": 99'), "version 99.*upgrade"),
        (lambda text: text.replace(f'"version": {VERSION}', '"version": "x"'), "damaged"),
        (lambda text: text.replace('"weights"', '"waits"'), "lacks 'weights'"),
        (lambda text: text.replace('"scale": 1.0', '"scale": 2.0'), "changed after it was saved"),
        (
            lambda text: text.replace('"name": "linear"', '"name": "os.system"'),
            "plugin with the model 'os.system'",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(saved, path, change, cause):
    path.write_text(change(saved))
    with pytest.raises(ms.ModelselError, match=cause):
        ms.load(path)


def test_the_layout_of_the_text_does_not_matter(linear, saved, path):
    path.write_text(json.dumps(json.loads(saved), indent=2, sort_keys=True, ensure_ascii=False), "utf-8-sig")
    assert ms.load(path).intercept_ == linear.intercept_


def test_a_full_disk_leaves_the_old_file_whole(linear, saved, path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ms.InputError, match="No space left"):
        ms.save(fitted("binary"), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == saved


def test_what_cannot_be_saved_or_found_is_named(linear, path):
    with pytest.raises(ms.InputError, match="not fitted"):
        ms.save(ms.AdaptiveRegressor(), path)
    with pytest.raises(ms.InputError, match="not a Result"):
        ms.save(linear.results_[0], path)
    with pytest.raises(ms.InputError, match="there is no folder"):
        ms.save(linear, path / "model.json")
    with pytest.raises(ms.InputError, match="No such file"):
        ms.load(path)
