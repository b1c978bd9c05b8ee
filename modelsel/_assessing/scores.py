"""How a model does on the test rows."""

import warnings
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._assessing.classes import Calibration, auc, calibration
from modelsel._assessing.folds import stretches
from modelsel._assessing.measures import Answers, LogLoss, LogScore, Measure, PowerError
from modelsel._assessing.models import own_fit
from modelsel._assessing.naive import naive_forecasts
from modelsel._assessing.survival import Brier, Curves, OneCurve, concordance_of
from modelsel._compare.intervals import Mean, Units, loss_interval, share_interval
from modelsel._compare.paired import Paired
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.loss import Loss

INTERVAL_LEVEL = 0.9
_MOST_TRAINING_ROWS = 20_000  # enough to show the tail of the losses


@attrs.frozen(eq=False, kw_only=True)
class Score:
    """One model's figures on the test rows.

    Attributes:
        predictions: Each row's value or class.
        losses: Each row's loss.
        error: The mean loss.
        misses: The mean squared error, or the share of wrong classes.
        coverage, width: The share of the rows that our regressors' intervals hold, and their mean width.
    """

    predictions: NDArray[Any]
    losses: Floats
    error: Mean
    misses: Mean
    coverage: Mean | None = None
    width: float | None = None
    auc: Mean | None = None
    calibration: Calibration | None = None
    concordance: Mean | None = None
    curves: Curves | None = None
    horizons: Floats | None = None


class Scorer:
    """Scores models that were fitted to the training rows.

    Intervals take groups as independent, or else stretches of time, or else rows.
    """

    def __init__(self, training: Rows, test: Rows, measure: Measure) -> None:
        self._test, self._training, self._all_training = test, training.take(_sample_of(training)), training
        self._is_grouped, self._measure = (test.n_groups or 0) > 1, measure
        self._test_units = self._units(test)

    def score(self, estimator: Any) -> Score:
        if isinstance(self._measure, Brier):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                return self._score_of_survival(estimator, self._measure)
        test, both = self._test, [Answers(estimator, rows) for rows in (self._test, self._training)]
        losses = [self._measure.losses(each, self._units(each.rows)) for each in both]
        if test.loss.is_categorical:
            return self._score_of_classes(both[0], *losses)
        squares = [PowerError().losses(each, self._units(each.rows)) for each in both]
        error = self._interval(*losses, has_zero=not isinstance(self._measure, LogScore))
        score = Score(
            predictions=both[0].means[:, 0],
            losses=losses[0],
            error=error,
            misses=error if self._measure == PowerError() else self._interval(*squares),
        )
        if own_fit(estimator) is None:
            return score
        y, (lower, upper) = test.y.to_numpy(), self._ends(estimator)
        return attrs.evolve(
            score,
            coverage=share_interval((lower <= y) & (y <= upper), test.weights, self._test_units),
            width=float(np.average(upper - lower, weights=test.weights)),
        )

    def width(self, estimator: Any) -> float:
        """Give the mean width of a regressor's intervals for the test rows."""
        lower, upper = self._ends(estimator)
        return float(np.average(upper - lower, weights=self._test.weights))

    def naive(self, reader: Fitted, loss: Loss) -> tuple[str, Score] | None:
        """Score the best naive forecast, and say what it repeats. Amounts in time order and survival have one."""
        test = self._test
        if test.events is not None:
            return "Kaplan-Meier", self.score(OneCurve.of(self._all_training))
        if (
            test.times is None
            or loss.is_categorical
            or loss.predictors
            or reader.predictor.design.reads_sparse
        ):
            return None
        # A loss may refuse rows that are all alike, as the test rows can be.
        targets = loss.targets(np.concatenate([test.y, self._all_training.y]))[: len(test.y)]
        name, outputs = min(
            naive_forecasts(reader, loss, self._all_training, test),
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
        paired = Paired.of_one_fold([baseline.losses, model.losses], self._test.weights, self._test_units)
        return paired.difference(0, 1)

    def _ends(self, estimator: Any) -> Floats:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return np.asarray(estimator.predict_interval(self._test.X, INTERVAL_LEVEL)).T

    def _score_of_classes(self, answers: Answers, losses: Floats, training_losses: Floats) -> Score:
        observed, weights, units = answers.observed, self._test.weights, self._test_units
        predictions = answers("predict").ravel()
        misses = share_interval(predictions != self._test.y.to_numpy(), weights, units)
        error = self._interval(losses, training_losses) if isinstance(self._measure, LogLoss) else misses
        score = Score(predictions=predictions, losses=losses, error=error, misses=misses)
        if hasattr(answers.model, "predict_proba"):
            chances = answers("predict_proba")
            return attrs.evolve(
                score,
                auc=auc(chances, observed, weights, units),
                calibration=calibration(chances, observed, weights),
            )
        if (
            hasattr(answers.model, "decision_function")
            and (margins := answers("decision_function")).ndim == 1
        ):
            return attrs.evolve(
                score, auc=auc(np.column_stack([-margins, margins]), observed, weights, units)
            )
        return score

    def _score_of_survival(self, estimator: Any, brier: Brier) -> Score:
        answers, training = (Answers(estimator, rows) for rows in (self._test, self._training))
        losses, is_model = brier.losses(answers, self._test_units), not isinstance(estimator, OneCurve)
        error = self._interval(losses, brier.losses(training, self._units(self._training)))
        return Score(
            predictions=answers("predict") if is_model else 0 * losses,
            losses=losses,
            error=error,
            misses=error,
            concordance=concordance_of(answers, self._test_units, brier.middle) if is_model else None,
            calibration=brier.calibration(answers),
            curves=brier.curves(answers),
            horizons=brier.horizons,
        )

    def _interval(self, test_losses: Floats, training_losses: Floats, *, has_zero: bool = True) -> Mean:
        least = 0.0 if has_zero else min(test_losses.min(), training_losses.min())
        found = loss_interval(
            self._by_unit(test_losses - least, self._test),
            self._by_unit(training_losses - least, self._training),
        )
        return Mean(*(float(least + each) for each in attrs.astuple(found)))

    def _by_unit(self, values: Floats, rows: Rows) -> Units:
        return Units.of(values, rows.weights, self._units(rows))

    def _units(self, rows: Rows) -> Ints:
        if self._is_grouped and rows.groups is not None:
            return rows.groups
        positions = np.arange(len(rows.y))
        return stretches(positions if rows.times is None else rows.times) if rows.time_order else positions


def _sample_of(training: Rows) -> Ints:
    """Take the latest rows, or else whole groups or single rows at random."""
    rows = np.arange(len(training.y))
    if not training.time_order:
        units = rows if training.groups is None else training.groups
        rows = np.argsort(np.random.default_rng(0).permutation(units.max() + 1)[units])
    return np.sort(rows[-_MOST_TRAINING_ROWS:])
