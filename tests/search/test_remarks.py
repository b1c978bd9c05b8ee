"""What a result says when all is not well."""

import numpy as np
import pytest
from support.curves import Curve, OneLayerNet, noisy, peak

import modelsel as ms

LINE = np.array([[-3.0], [-2], [-1], [1], [2], [3]])


def test_a_final_fit_that_is_no_minimum_shows_in_every_status(grid):
    X, y = noisy(peak, (1.5, 4, 451), np.linspace(400, 500, 35))
    lost = Curve(peak, (0.18, 0.6, 53.7))
    problem = ms.Problem(X, y, lost)
    result = ms.select(problem, grid(0.0))
    assert result.status is ms.Status.STALLED
    assert "stopped short of a minimum" in result.summary()
    assert ms.AdaptiveRegressor(lost, strategy=grid(0.0)).fit(X, y).status_ is ms.Status.STALLED
    assert ms.compare([(problem, (X, y))], {"a": grid(0.0)}).runs["status"].tolist() == ["stalled"]


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_separable_classes_get_a_note(loss):
    summary = ms.select(ms.Problem(LINE, LINE[:, 0] > 0, loss=loss, validation=3), "lbfgs").summary()
    assert "classes are separable" in summary
    assert "at the lower bound" in summary


@pytest.mark.parametrize("copies", [1, 6], ids=["linear", "blend"])
def test_so_does_the_default_classifier(copies):
    x = np.concatenate([LINE * (1 + copy / 10) for copy in range(copies)])
    classifier = ms.AdaptiveClassifier(
        random_state=0, candidates=None if copies == 1 else ["linear", "additive"]
    )
    assert "classes are separable" in classifier.fit(x, x[:, 0] > 0).summary()


def test_overlapping_classes_and_wide_tables_get_none():
    overlapping = ms.Problem(LINE, [0, 0, 1, 0, 1, 1], loss="logistic", validation=3)
    wide = ms.Problem(np.random.default_rng(0).normal(size=(6, 9)), [0, 1] * 3, loss="logistic", validation=3)
    for problem in (overlapping, wide):
        assert "separable" not in ms.select(problem, "lbfgs", kappa=1e-3, max_evaluations=1).summary()


def test_tuning_a_model_that_is_not_smooth_gets_a_note(data):
    class Kinked(OneLayerNet):
        is_smooth = False

    result = ms.select(ms.Problem(*data, Kinked(1, relu=True), validation=2), "lbfgs", max_evaluations=1)
    assert "not smooth" in result.summary()


def test_the_last_line_of_progress_describes_the_choice(problem, grid, capsys):
    result = ms.select(problem, grid(0.1, 100), progress=True)
    assert result.validation_error < result.history[-1].validation_error
    assert (
        f"validation error {result.validation_error:.5g} with 5 weights"
        in capsys.readouterr().err.splitlines()[-1]
    )
