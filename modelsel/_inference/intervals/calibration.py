"""From the predictions for rows that were left out to a regressor's intervals."""

from typing import NamedTuple

import attrs
import numpy as np

from modelsel._inference.intervals.laws import Law, law_of
from modelsel._inference.intervals.model import Intervals, Noise
from modelsel._inference.intervals.quantiles import Quantiles, effective_count
from modelsel._inference.intervals.scales import Scale
from modelsel._inference.intervals.spread import Spread, fit_spread
from modelsel._inference.intervals.unknowns import unknowns_of
from modelsel._inference.uncertainty import Uncertainty, of_outputs
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._losses.distributions import normal_scores
from modelsel._prediction.predictor import Predictor
from modelsel._runtime.deadline import is_out_of_time, lifted_limit
from modelsel._runtime.threads import one_blas_thread

MOST_ROWS = 10_000
_ROWS_FOR_VARIANCE = 1000
_MOST_SPREADS = 10  # further outputs get a constant one
_STRETCHES_OF_TIME = 20
_MOST_FITTED_SHARE = 0.9


class OutOfFold(NamedTuple):
    """Some training rows, and the means that were predicted for them by fits that had not seen them.

    Under a loss with named predictors, the outputs take the place of the means.
    """

    rows: Ints
    means: Floats


class Validated(NamedTuple):
    """What a learner predicted for rows that it left out.

    Attributes:
        groupings: The random effects' columns whose levels were all new to the folds, as those of groups are.
        within_groups: The predictions for single rows left out, whose levels of those columns were known.
        usual_variance: The largest variance of a training row's output, if the learner knows it.
    """

    left_out: OutOfFold
    groupings: tuple[str, ...] = ()
    within_groups: OutOfFold | None = None
    usual_variance: float | None = None


def drawn(rows: Ints, seed: int, most: int = MOST_ROWS) -> Ints:
    """Draw as many of these rows as are worth calibrating on, in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng([seed, 15]).choice(len(rows), most, replace=False))]


@attrs.frozen(eq=False, kw_only=True)
class Calibration:
    """A trained regressor with its training rows. `goes_forward` says that they were validated in time order."""

    predictor: Predictor
    uncertainty: Uncertainty | None
    relevance: Floats
    values: Matrix
    y: Floats
    weights: Floats
    groups: Ints | None
    goes_forward: bool
    seed: int

    def intervals(self, validated: Validated | None, effective_parameters: float) -> Intervals:
        """If no rows were left out, the training residuals are enlarged by what a linear fit takes off them."""
        rows, growth, usual = drawn(np.flatnonzero(self.weights), self.seed), 1.0, 0.0
        n_parameters = float(np.nan_to_num(effective_parameters))
        with lifted_limit():
            if validated is None:
                validated = Validated(
                    OutOfFold(rows, self.predictor.pool(self.predictor.outputs(self.values[rows])))
                )
                fitted = n_parameters / np.count_nonzero(self.weights) / self.predictor.n_outputs
                growth = 1 / (1 - min(fitted, _MOST_FITTED_SHARE))
            if validated.usual_variance is not None:
                usual = validated.usual_variance
            elif self.uncertainty:
                some = self.values[rows[:: 1 + len(rows) // _ROWS_FOR_VARIANCE]]
                first = np.eye(1, self.predictor.n_outputs).repeat(some.shape[0], axis=0)
                usual = float(of_outputs(self.predictor.design, self.uncertainty, some, first)[0].max())
            unknowns = unknowns_of(self.predictor, self.values[rows], self.relevance)
        left_out, groupings, known, _ = validated
        if (loss := self.predictor.loss).predictors and predictors.has_distribution(loss):
            return Intervals(
                (), usual, unknowns=unknowns, scores=self._normal_scores(known or left_out, growth)
            )
        within = known and attrs.evolve(self, groups=None)._noises(known, 1.0, n_parameters)[0]
        return Intervals(
            self._noises(left_out, growth, n_parameters),
            usual,
            groupings,
            within,
            unknowns=unknowns,
            dispersions=self._dispersions(left_out, growth),
        )

    def _dispersions(self, left_out: OutOfFold, growth: float) -> tuple[float, ...]:
        loss, weights = self.predictor.loss, self.weights[left_out.rows]
        if loss.is_likelihood or not predictors.has_distribution(loss):
            return ()
        outputs, targets = capabilities.link(loss, left_out.means), loss.targets(self.y)[left_out.rows]
        pairs = zip(outputs.T[:, :, None], targets.T[:, :, None], strict=False)
        return tuple(growth**2 * loss.measure_dispersion(*pair, weights / weights.sum()) for pair in pairs)

    def _normal_scores(self, left_out: OutOfFold, growth: float) -> Quantiles:
        loss, (rows, outputs) = self.predictor.loss, self._counted(left_out)
        distribution, weights = loss.target_distribution(outputs, 1.0), self.weights[rows]
        y = loss.targets(self.y)[rows, 0]
        scores = growth * normal_scores(distribution, y, predictors.is_discrete(loss), self.seed)
        count = effective_count(scores, weights, self._units(rows))
        return Quantiles.of(scores, weights, np.zeros(len(rows), dtype=bool), count)

    def _counted(self, left_out: OutOfFold) -> OutOfFold:
        rows, first = np.unique(left_out.rows, return_index=True)  # folds may repeat
        chosen = drawn(np.flatnonzero(self.weights[rows]), self.seed)
        return OutOfFold(rows[chosen], np.nan_to_num(left_out.means[first[chosen]]).clip(-1e150, 1e150))

    def _noises(self, left_out: OutOfFold, growth: float, n_parameters: float) -> tuple[Noise, ...]:
        loss, y, (rows, means) = self.predictor.loss, self.y.reshape(len(self.y), -1), self._counted(left_out)
        means = predictors.means(loss, means)
        y = y if y.shape[1] == means.shape[1] else loss.targets(self.y)
        X, weights, noises = self.predictor.design.plain(self.values[rows]), self.weights[rows], []
        units = self._units(rows)
        if self.goes_forward:  # the latest errors are the most like those to come
            weights = weights * np.arange(1, len(rows) + 1) / len(rows)
        for output, own in enumerate(means.T):
            scale, targets = Scale.of(loss, y[self.weights > 0, output]), y[rows, output]
            law = law_of(loss, targets, own, weights, n_parameters)
            centres, rng = scale.forward(own), np.random.default_rng([self.seed, 16])
            residuals, sizes, is_zero = (
                _scores(law, targets, own, rng) if law else _residuals(scale, targets, centres)
            )
            spread, spreads = Spread(), np.ones(len(rows))
            if output < (1 if is_out_of_time() else _MOST_SPREADS):
                with one_blas_thread():
                    spread, spreads = fit_spread(X, centres, sizes, weights, units)
            ratios = growth * residuals / spreads
            count = effective_count(ratios, weights, units)
            noises.append(Noise(scale, spread, Quantiles.of(ratios, weights, is_zero, count), law))
        return tuple(noises)

    def _units(self, rows: Ints) -> Ints | None:
        """Number what is taken to be independent: groups, or else stretches of time. None stands for single rows."""
        if self.groups is not None:
            return np.unique(self.groups[rows], return_inverse=True)[1]
        if self.goes_forward:
            return np.arange(len(rows)) * min(_STRETCHES_OF_TIME, len(rows)) // len(rows)
        return None


def _residuals(scale: Scale, targets: Floats, centres: Floats) -> tuple[Floats, Floats, Bools]:
    """Give the residuals on a scale, their sizes, and which of them are only upper bounds."""
    # A 0 says only that the draw was low enough. Taken as exact, it would shut 0 out of many intervals.
    is_zero = (targets == 0) & (scale.kind == "root")
    residuals = scale.forward(np.where(is_zero, scale.least, targets)) - centres
    sizes = np.where(is_zero, centres - np.minimum(centres, scale.least**0.5) / 2, np.abs(residuals))
    return residuals, sizes, is_zero


def _scores(
    law: Law, targets: Floats, means: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Bools]:
    """Do the same with normal scores. Their sizes are in the units of the root of y, as the centres are."""
    scores = law.scores(targets, means, rng)
    unit = np.abs(np.sqrt(targets) - np.sqrt(means)).mean() / np.abs(scores).mean()
    return scores, unit * np.abs(scores), np.zeros(len(scores), dtype=bool)
