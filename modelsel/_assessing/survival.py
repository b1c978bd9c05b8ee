"""Scoring survival curves on rows of which some are censored.

All times count from a row's own start. A row whose fate is known counts for the like of it that were censored before
(Graf and others, 1999).
"""

from typing import Any, NamedTuple

import attrs
import numpy as np

from modelsel._assessing.classes import Calibration, calibration
from modelsel._assessing.measures import Answers, Measure
from modelsel._compare.intervals import Mean, Units, student_interval
from modelsel._design.few_rows import FEWEST_ROWS
from modelsel._files.roles import Rows
from modelsel._inference.survival.concordance import concordance
from modelsel._inference.survival.kaplan_meier import KaplanMeier
from modelsel._interfaces.arrays import Bools, Floats, Ints

_HORIZONS = (0.1, 0.3, 0.5, 0.7, 0.9)  # as shares of the events
_LEAST_FOLLOWED = 0.1  # of the rows: beyond that, a few would stand for all
_BATCHES, _RISK_GROUPS, _POINTS = 40, 3, 20


class Curves(NamedTuple):
    """For groups of rows from the lowest risk up, their mean predicted curve and Kaplan and Meier's, or NaN."""

    times: Floats
    predicted: Floats
    observed: Floats


@attrs.frozen(eq=False)
class Brier(Measure):
    """The squared error of the chance to survive, as a mean over some `horizons`."""

    horizons: Floats
    censoring: KaplanMeier

    name, method = "Brier score", "predict_survival"

    @classmethod
    def of(cls, data: Rows) -> "Brier":
        spans = _spans(data)
        censoring, ends = KaplanMeier.of(spans, data.weights, of_censoring=True), spans[spans[:, 1] > 0, 0]
        usable = ends[(censoring.before(ends) >= _LEAST_FOLLOWED) | (ends == ends.min())]
        return cls(np.quantile(usable, _HORIZONS, method="lower"), censoring)

    @property
    def middle(self) -> float:
        return float(np.median(self.horizons))

    def losses(self, answers: Answers, units: Ints) -> Floats:
        has_survived, factors = self._fates(answers.rows, self.horizons)
        return np.asarray(
            (factors * np.square(has_survived - _survival(answers, self.horizons))).mean(axis=1)
        )

    def calibration(self, answers: Answers) -> Calibration | None:
        """Compare the chance of an event by the middle horizon with how often there was one."""
        times = np.array([self.middle])
        (has_survived, factors), chances = self._fates(answers.rows, times), _survival(answers, times)
        if not (known := factors[:, 0] > 0).any():
            return None
        both, weights = np.hstack([chances, 1 - chances]), factors[:, 0] * answers.rows.weights
        return calibration(both[known], 1 - has_survived[known, 0].astype(np.intp), weights[known])

    def curves(self, answers: Answers) -> Curves:
        times, spans = np.linspace(0, self.horizons[-1], _POINTS + 1), _spans(answers.rows)
        chances, predicted, observed = _survival(answers, times), [], []
        count = int(np.clip(len(spans) // (4 * FEWEST_ROWS), 1, _RISK_GROUPS))
        for own in np.array_split(np.argsort(-chances.sum(axis=1), kind="stable"), count):
            weights, is_shown = (
                answers.rows.weights[own],
                (spans[own, :1] >= times).sum(axis=0) >= FEWEST_ROWS,
            )
            predicted.append(np.average(chances[own], axis=0, weights=weights))
            observed.append(np.where(is_shown, KaplanMeier.of(spans[own], weights).at(times), np.nan))
        return Curves(times, np.array(predicted), np.array(observed))

    def _fates(self, rows: Rows, times: Floats) -> tuple[Bools, Floats]:
        """Tell which rows are known to have survived each time, and what each row counts for then."""
        spans, events = _spans(rows)[:, :2].T[:, :, None]
        has_ended = (events > 0) & (spans <= times)
        has_survived = ~has_ended & (spans >= times)
        followed = self.censoring.before(np.minimum(spans, times)).clip(_LEAST_FOLLOWED**2)
        return has_survived, (has_ended | has_survived) / followed


class OneCurve(NamedTuple):
    """Stands in for a model, and gives every row Kaplan and Meier's curve."""

    curve: KaplanMeier

    @classmethod
    def of(cls, training: Rows) -> "OneCurve":
        return cls(KaplanMeier.of(training.follow_up, training.weights))

    def predict_survival(self, X: Any, times: Floats) -> Floats:
        return self.curve.at(times)


def concordance_of(answers: Answers, units: Ints, time: float) -> Mean | None:
    """Its interval is the jackknife's, over batches of units. Without a pair of rows to compare, there is none."""
    rows, codes = answers.rows, np.unique(units, return_inverse=True)[1]
    # All rows are compared, so strata must count too. Without them, this is the order of the hazards.
    targets, risks = rows.follow_up, -answers.model.predict_survival(rows.X, [time])[:, 0]
    if np.isnan(whole := concordance(targets, risks, rows.weights)):
        return None
    batches = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % _BATCHES
    without = np.array(
        [
            concordance(targets[at], risks[at], rows.weights[at])
            for at in batches != np.unique(batches)[:, None]
        ]
    )
    values = whole + (len(without) - 1) * np.nan_to_num(np.nanmean([*without, whole]) - without)
    reach = student_interval(Units(values, np.ones(len(values))))
    return Mean(whole, max(whole - reach.high + reach.value, 0.0), min(whole + reach.high - reach.value, 1.0))


def _spans(rows: Rows) -> Floats:
    times, events, starts, _ = rows.follow_up.T
    return np.column_stack([times - starts, events, 0 * starts])


def _survival(answers: Answers, times: Floats) -> Floats:
    """Give each row's chance to survive so long after its start, if it has survived up to that."""
    starts = answers.rows.follow_up[:, 2:3]
    chances = answers.model.predict_survival(answers.rows.X, np.hstack([starts, starts + times]))
    return np.asarray(chances[:, 1:] / np.where(starts > 0, chances[:, :1].clip(1e-300), 1))
