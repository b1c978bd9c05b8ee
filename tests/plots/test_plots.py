import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import modelsel as ms

X = np.random.default_rng(0).normal(size=(60, 12))
Y = 2 * X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=60)
PROBLEM = ms.Problem(X, Y, regularizer=ms.WeightDecay("input"))


@pytest.fixture(autouse=True)
def _draw_and_close():
    pyplot.switch_backend("agg")
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(io.BytesIO())
    pyplot.close("all")


def test_a_search_shows_its_errors_and_kappa_on_given_axes():
    result = ms.select(PROBLEM, "conjugate-gradient")
    _, (left, right) = pyplot.subplots(1, 2)
    assert result.plot(left) is left
    assert list(left.lines[0].get_ydata()) == [step.validation_error for step in result.history]
    assert sorted(line.get_ydata()[-1] for line in result.plot(right, kind="kappa").lines) == sorted(
        result.kappa
    )
    with pytest.raises(ms.InputError, match="kind must be"):
        result.plot(kind="path")


@pytest.mark.parametrize("name", ["vobs", "obd"])
def test_pruning_shows_its_path_and_choice(name):
    result = ms.select(PROBLEM, ["lbfgs", name])
    path, choice = result.plot().lines
    assert list(path.get_xdata()) == list(range(13, 0, -1))
    assert choice.get_xdata()[0] == result.mask.sum()


def test_relevance_is_ranked_and_names_stay_text():
    frame = pd.DataFrame(X[:, [1, 0]], columns=["_small", r"$\no$"])
    model = ms.AdaptiveRegressor(ms.Linear()).fit(frame, Y)
    ax = model.plot()
    assert [bar.get_width() for bar in ax.patches] == model.relevance_[::-1].tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$\no\$", "_small"]


def test_a_comparison_shows_each_paired_difference():
    comparison = ms.compare(ms.resample(PROBLEM, 3), {"a": "obs", "fails": ms.strategy("obs", unit="hidden")})
    drawn = comparison.plot().collections[0].get_offsets()[::2, 0]
    assert drawn.tolist() == comparison.runs.eval("test_error - baseline_error")[::2].tolist()


def test_terms_show_their_effects_and_residuals_also_when_loaded(tmp_path):
    table = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(g=np.arange(60) % 6)
    model = ms.AdaptiveRegressor(terms="s(a) + (b | g)").fit(table, Y)
    ms.save(model, tmp_path / "model.json")
    for each in (model, ms.load(tmp_path / "model.json")):
        first = each.plot(kind="effects")
        assert [ax.get_title() for ax in first.figure.axes if ax.get_title()][:2] == [
            "s(a)",
            "Intercept in (b | g)",
        ]
        assert first.lines[0].get_ydata() == pytest.approx(model.effect("s(a)")["effect"].to_numpy())
        assert len(each.plot(kind="residuals").figure.axes) == 2
    assert len(model.plot(kind="residuals").collections[0].get_offsets()) == 60
    with pytest.raises(ms.InputError, match="terms="):
        ms.AdaptiveRegressor(ms.Linear()).fit(X, Y).plot(kind="effects")
