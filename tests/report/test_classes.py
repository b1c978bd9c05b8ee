"""AUC and calibration, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from modelsel._report.classes import auc, calibration


def calibrated(n_classes, n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(n_classes), n_rows)
    return probabilities, rng.multinomial(1, probabilities).argmax(axis=1)


def test_the_auc_of_two_classes_is_the_share_of_pairs_in_the_right_order():
    probabilities, observed = calibrated(2)
    second, first = probabilities[observed == 1, 1], probabilities[observed == 0, 1]
    pairs = mannwhitneyu(second, first).statistic
    assert auc(probabilities, observed, np.ones(400)) == pytest.approx(pairs / len(first) / len(second))


def test_several_classes_are_each_scored_against_the_rest_with_their_weights():
    (probabilities, observed), weights = calibrated(4), np.arange(1.0, 401)
    expected = roc_auc_score(observed, probabilities, multi_class="ovr", sample_weight=weights)
    assert auc(probabilities, observed, weights) == pytest.approx(expected)


def test_only_the_classes_among_the_test_rows_have_an_auc():
    probabilities = np.array([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
    assert auc(probabilities, np.array([0, 2]), np.ones(2)) == 1
    assert auc(probabilities, np.array([2, 2]), np.ones(2)) is None


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_reliability_curve_is_that_of_scikit_learn(n_classes):
    probabilities, observed = calibrated(n_classes)
    event = (observed == 1, probabilities[:, 1])
    if n_classes > 2:
        event = (observed == probabilities.argmax(axis=1), probabilities.max(axis=1))
    shares, means = calibration_curve(*event, n_bins=10, strategy="quantile")
    found = calibration(probabilities, observed, np.ones(400))
    assert (found.observed, found.predicted) == (pytest.approx(shares), pytest.approx(means))
    assert found.error == pytest.approx(np.abs(shares - means).mean())


def test_a_weight_counts_as_copies_of_its_row():
    found = calibration(np.full((2, 2), 0.5), np.array([0, 1]), np.array([1.0, 3.0]))
    assert (found.observed.tolist(), found.error) == ([0.75], 0.25)


def test_right_probabilities_have_the_error_that_is_put_down_to_chance():
    found = [calibration(*calibrated(2, seed=seed), np.ones(400)) for seed in range(100)]
    assert np.mean([each.error / each.by_chance for each in found]) == pytest.approx(1, abs=0.06)
