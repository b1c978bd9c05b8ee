"""From the predictions for rows that were left out to a regressor's intervals."""

import time

import attrs
import numpy as np

from modelsel._data.splits import Splits, Validation
from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.intervals.inputs import rows_of
from modelsel._estimators.intervals.model import Intervals, Noise
from modelsel._estimators.intervals.quantiles import Quantiles, effective_count
from modelsel._estimators.intervals.scales import Scale
from modelsel._estimators.intervals.spread import Spread, fit_spread
from modelsel._estimators.outcome import OutOfFold
from modelsel._estimators.predictor import Predictor
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._estimators.variances import output_variances
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.loss import Loss
from modelsel._runtime.threads import one_blas_thread
from modelsel._tables.terms.values import Values

MOST_ROWS = 10_000
NOT_VALIDATED = (
    "Intervals for observations come from the training rows' own residuals, and may be too narrow."
)
_ROWS_FOR_VARIANCE = 1000
_MOST_SPREADS = 10  # further outputs get a constant one
_STRETCHES_OF_TIME = 20
_SHARE_OF_TIME, _MOST_SECONDS = 0.05, 0.4
_MOST_FITTED_SHARE = 0.9


def leaving_time(deadline: float, loss: Loss) -> float:
    """When the model must be ready, for its intervals to be so by `deadline`."""
    kept = min(_SHARE_OF_TIME * max(deadline - time.time(), 0), _MOST_SECONDS)
    return deadline if loss.is_categorical else deadline - kept


@attrs.frozen(eq=False, kw_only=True)
class Calibration:
    """A trained regressor with its training rows.

    Attributes:
        X: As `predictor` reads them.
        deadline: On the clock of `time.time`.
    """

    predictor: Predictor | AdditiveModel
    uncertainty: Uncertainty | None
    X: Matrix | Values
    y: Floats
    weights: Floats
    groups: Ints | None
    validation: Validation | None
    seed: int
    deadline: float

    @property
    def goes_forward(self) -> bool:
        return isinstance(self.validation, list) and Splits(None, self.validation).go_forward

    def sample(self) -> Ints:
        """Some of the rows that count."""
        rows = np.flatnonzero(self.weights)
        return np.asarray(rows[self._drawn(len(rows))])

    def intervals(self, left_out: OutOfFold | None, effective_parameters: float) -> Intervals:
        """If no rows were left out, the training residuals are enlarged by what a linear fit takes off them."""
        rows, growth = self.sample(), 1.0
        if left_out is None:
            left_out = OutOfFold(rows, self.predictor.predict(rows_of(self.X, rows)))
            fitted = (
                np.nan_to_num(effective_parameters) / np.count_nonzero(self.weights) / left_out.means.shape[1]
            )
            growth = 1 / (1 - min(fitted, _MOST_FITTED_SHARE))
        X = rows_of(self.X, rows[:: 1 + len(rows) // _ROWS_FOR_VARIANCE])
        usual = output_variances(self.predictor, self.uncertainty, X).max() if self.uncertainty else 0.0
        return Intervals(self.noises(left_out, growth), float(usual))

    def noises(self, left_out: OutOfFold, growth: float = 1.0) -> tuple[Noise, ...]:
        rows, first = np.unique(left_out.rows, return_index=True)  # folds may repeat
        usable = np.flatnonzero(self.weights[rows])
        chosen = usable[self._drawn(len(usable))]
        rows, means = rows[chosen], np.nan_to_num(left_out.means[first[chosen]]).clip(-1e150, 1e150)
        loss, y = self.predictor.loss, self.y.reshape(len(self.y), -1)
        y = y if y.shape[1] == means.shape[1] else loss.targets(self.y)
        X, weights, units, noises = rows_of(self.X, rows), self.weights[rows], self._units(rows), []
        if self.goes_forward:  # the latest errors are the most like those to come
            weights = weights * np.arange(1, len(rows) + 1) / len(rows)
        for output in range(means.shape[1]):
            scale, targets = Scale.of(loss, y[self.weights > 0, output], means.shape[1]), y[rows, output]
            centres = scale.forward(means[:, output])
            # A 0 says only that the draw was low enough. Taken as exact, it would shut 0 out of many intervals.
            is_zero = (targets == 0) & (scale.kind == "root")
            residuals = growth * (scale.forward(np.where(is_zero, scale.least, targets)) - centres)
            sizes = np.where(is_zero, centres - np.minimum(centres, scale.least**0.5) / 2, np.abs(residuals))
            spread, spreads = Spread(), np.ones(len(rows))
            if output < (_MOST_SPREADS if time.time() < self.deadline else 1):
                with one_blas_thread():
                    spread, spreads = fit_spread(X, centres, sizes, weights, units, self.deadline)
            ratios = residuals / spreads
            count = effective_count(ratios, weights, units)
            noises.append(Noise(scale, spread, Quantiles.of(ratios, weights, is_zero, count)))
        return tuple(noises)

    def _drawn(self, count: int) -> Ints:
        if count <= MOST_ROWS:
            return np.arange(count)
        return np.sort(np.random.default_rng([self.seed, 15]).choice(count, MOST_ROWS, replace=False))

    def _units(self, rows: Ints) -> Ints | None:
        """What is taken to be independent: groups, or else stretches of time, or else single rows."""
        if self.groups is not None:
            return np.unique(self.groups[rows], return_inverse=True)[1]
        if self.goes_forward:
            return np.arange(len(rows)) * min(_STRETCHES_OF_TIME, len(rows)) // len(rows)
        return None
