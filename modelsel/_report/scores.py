"""How a model does on the test rows."""

import math
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._design.design import Design
from modelsel._estimators.attributes import fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._files.roles import Rows
from modelsel._inference.intervals.prediction import observation_interval
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.capabilities import is_squared_error
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._prediction.predictor import class_probabilities
from modelsel._report.classes import Calibration, auc, calibration
from modelsel._report.intervals import Mean, Units, loss_interval, share_interval, student_interval
from modelsel._report.naive import naive_forecasts

INTERVAL_LEVEL = 0.9
_LARGEST_PREDICTION = 1e72  # an interval takes its fourth power
_MOST_TRAINING_ROWS = 20_000  # enough to show the tail of the losses
_STRETCHES_OF_TIME = 40


@attrs.frozen(eq=False, kw_only=True)
class Score:
    """One model's figures on the test rows.

    Attributes:
        predictions: Each row's value or class.
        losses: Each row's loss.
        error: The mean loss.
        misses: The mean squared error, or the share of wrong classes.
        coverage, width: The share of the rows that a regressor's intervals hold, and their mean width.
    """

    predictions: NDArray[Any]
    losses: Floats
    error: Mean
    misses: Mean
    coverage: Mean | None = None
    width: float | None = None
    auc: float | None = None
    calibration: Calibration | None = None


class Scorer:
    """Scores models that were fitted to the training rows.

    Intervals take groups as independent, or else stretches of time, or else rows.
    """

    def __init__(self, training: Rows, test: Rows) -> None:
        self._is_grouped = (test.n_groups or 0) > 1
        self._stretch = math.ceil(len(test.y) / _STRETCHES_OF_TIME) if test.time_order else 1
        sample = _sample_of(training)
        self._test, self._training, self._all_training = test, training.take(sample), training
        # A loss can code the classes only if it sees them all.
        targets = test.loss.targets(np.concatenate([test.y.to_numpy(), training.y.to_numpy()]))
        self._test_targets, training_targets = np.split(targets, [len(test.y)])
        self._training_targets = training_targets[sample]

    def score(self, estimator: Adaptive, loss: Loss) -> Score:
        """Score it under `loss`, whatever the estimator found for the parameters of its own."""
        test, training = self._test, self._training
        means, losses = _predicted(estimator, loss, test, self._test_targets)
        training_means, training_losses = _predicted(estimator, loss, training, self._training_targets)
        error = self._interval(losses, training_losses)
        if test.loss.is_categorical:
            return self._score_of_classes(estimator.classes_, class_probabilities(means), losses, error)
        misses = error
        if not is_squared_error(test.loss):
            misses = self._interval(
                np.square(means[:, 0] - test.y.to_numpy()),
                np.square(training_means[:, 0] - training.y.to_numpy()),
            )
        y, (lower, upper) = test.y.to_numpy(), self._ends(estimator)
        return Score(
            predictions=means[:, 0],
            losses=losses,
            error=error,
            misses=misses,
            coverage=share_interval((lower <= y) & (y <= upper), test.weights, self._units(test)),
            width=float(np.average(upper - lower, weights=test.weights)),
        )

    def width(self, estimator: Adaptive) -> float:
        """Give the mean width of a regressor's intervals for the test rows."""
        lower, upper = self._ends(estimator)
        return float(np.average(upper - lower, weights=self._test.weights))

    def naive(self, design: Design, loss: Loss) -> tuple[str, Score] | None:
        """Score the best naive forecast, and say what it repeats. Only amounts in time order have one."""
        test, targets = self._test, self._test_targets
        if test.times is None or loss.is_categorical:
            return None
        name, outputs = min(
            naive_forecasts(design, loss, self._all_training, test),
            key=lambda each: float(test.weights @ loss.value(each[1], targets)),
        )
        means, losses = loss.mean(outputs)[:, 0], loss.value(outputs, targets)
        error, misses = (
            loss_interval(*[self._by_unit(each, test)] * 2)
            for each in (losses, np.square(means - targets[:, 0]))
        )
        return name, Score(predictions=means, losses=losses, error=error, misses=misses)

    def gain(self, model: Score, baseline: Score) -> Mean:
        """Estimate how much lower the model's loss is than the baseline's, paired by row."""
        return student_interval(self._by_unit(baseline.losses - model.losses, self._test))

    def _ends(self, estimator: Adaptive) -> Floats:
        fitted = fitted_of(estimator)
        return observation_interval(fitted, INTERVAL_LEVEL, fitted.predictor.design.read(self._test.X)[0]).T

    def _score_of_classes(
        self, classes: NDArray[Any], probabilities: Floats, losses: Floats, error: Mean
    ) -> Score:
        observed, weights = pd.Index(classes).get_indexer(self._test.y), self._test.weights
        likeliest = probabilities.argmax(axis=1)
        return Score(
            predictions=classes[likeliest],
            losses=losses,
            error=error,
            misses=share_interval(likeliest != observed, weights, self._units(self._test)),
            auc=auc(probabilities, observed, weights),
            calibration=calibration(probabilities, observed, weights),
        )

    def _interval(self, test_losses: Floats, training_losses: Floats) -> Mean:
        return loss_interval(
            self._by_unit(test_losses, self._test), self._by_unit(training_losses, self._training)
        )

    def _by_unit(self, values: Floats, rows: Rows) -> Units:
        return Units.of(values, rows.weights, self._units(rows))

    def _units(self, rows: Rows) -> Ints:
        if self._is_grouped and rows.groups is not None:
            return rows.groups
        return np.arange(len(rows.y)) // self._stretch


def _sample_of(training: Rows) -> Ints:
    """Take the latest rows, or else whole groups or single rows at random."""
    rows = np.arange(len(training.y))
    if not training.time_order:
        units = rows if training.groups is None else training.groups
        rows = np.argsort(np.random.default_rng(0).permutation(units.max() + 1)[units])
    return np.sort(rows[-_MOST_TRAINING_ROWS:])


def _predicted(estimator: Adaptive, loss: Loss, rows: Rows, targets: Floats) -> tuple[Floats, Floats]:
    """Return each row's predicted mean, and its loss."""
    predictor = attrs.evolve(fitted_of(estimator).predictor, loss=loss)
    # A level or a range that only the test rows have is no news to the user.
    X, _ = predictor.design.read(rows.X)
    means = predictor.predict(X)
    if np.abs(means).max() > _LARGEST_PREDICTION:
        raise InputError(
            f"Row {rows.y.index[np.abs(means).argmax()]} lies so far from the others that its prediction "
            "overflows. Correct its values, or delete it."
        )
    return means, predictor.losses(X, targets)
