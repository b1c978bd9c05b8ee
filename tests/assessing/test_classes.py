"""AUC and calibration, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from modelsel._assessing import classes
from modelsel._assessing.classes import calibration


def auc(probabilities, observed, weights):
    found = classes.auc(probabilities, observed, weights, np.arange(len(observed)))
    return found and found.value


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


@pytest.mark.parametrize(
    ("shift", "n_rare", "n_usual", "size"),
    [(1, 50, 50, 1), (1.5, 8, 150, 1), (3.3, 20, 20, 1), (1, 100, 100, 5)],
)
def test_the_interval_of_the_auc_holds_the_true_one(shift, n_rare, n_usual, size):
    """Rows come in groups of this size, which share most of their noise."""
    rng, observed = np.random.default_rng(0), np.repeat([1, 0], [n_rare, n_usual])
    true, units, found = norm.cdf(shift / np.sqrt(2)), np.arange(len(observed)) // size, []
    for _ in range(150):
        scores = (
            shift * observed + 0.8 * rng.normal(size=len(units))[units] + 0.6 * rng.normal(size=len(units))
        )
        found.append(classes.auc(np.column_stack([-scores, scores]), observed, np.ones(len(units)), units))
    assert np.mean([each.low <= true <= each.high for each in found]) >= 0.92
    spread = np.std([each.value for each in found])
    assert shift > 3 or np.mean([each.high - each.low for each in found]) < 1.35 * 2 * 1.96 * spread
