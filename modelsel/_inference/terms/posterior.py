"""The covariance of a model's weights, allowing for what else was estimated and for uneven noise."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from modelsel._design.terms.design import Terms
from modelsel._design.terms.random import Autoregression
from modelsel._inference.freedom import Freedom
from modelsel._inference.terms.loss_errors import LossErrors
from modelsel._inference.uncertainty import Uncertainty
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.predictors import has_thresholds
from modelsel._interfaces.protocols import declares
from modelsel._linalg.arrowhead import Arrowhead
from modelsel._linalg.covariance import Covariance
from modelsel._linalg.eliminated import Eliminated
from modelsel._linalg.factors import cholesky, factorize
from modelsel._problem.marginal.criterion import has_joint_parameters
from modelsel._problem.marginal.hessian import hessian_of
from modelsel._problem.marginal.laplace import Laplace
from modelsel._problem.marginal.likelihood import fit_of, laplace_at
from modelsel._problem.marginal.prior import Prior
from modelsel._problem.marginal.system import FLOOR

VANISHED = 0.01  # of a weight that the data determine

_MOST_SHARED, _MOST_CORRECTED = 2500, 500  # weights, for a dense covariance, and for one in the saved model
_MANY_LEVELS = 400  # from here on, the average information is as good as the observed
# The outer weights get differences if they are few, or not many and their number times the rows is small.
_FEW_WEIGHTS, _MANY_WEIGHTS, _MOST_WORK = 30, 120, 1e6
_MOST_CHANGES = 2e6
_VAGUE, _PLAUSIBLE = 1e-3, 0.25  # the precision of a prior on each log kappa
_CLEAR_CHANGE = 0.15  # of a standard error: with less, a model keeps those of its own likelihood
_MOST_LEVERAGE = 0.95
_LEAST_NOISE = 1e-10  # of the variance of the groups' effects


class Posterior:
    """The weights that are no random effects are *shared*. Their covariance is corrected, and the others follow them.

    Matrices are in the system's coordinates, and in units of `scale`. `is_tuned` says that `point` is the maximum.
    """

    def __init__(self, point: Laplace, terms: Terms, is_tuned: bool, is_uneven: bool) -> None:
        self.point, self.terms, self.is_tuned, self._is_uneven = point, terms, is_tuned, is_uneven
        self._system, task, free = point.criterion.system, point.task, point.criterion.free
        self.owners: Ints = np.append(terms.owners, -1).repeat(task.n_outputs)
        is_random = np.append(terms.is_grouped, False)[self.owners]
        self._is_plain = np.append(terms.is_plain, True)[self.owners] & free
        self.has_groups = bool((is_random & free).any())
        is_shared = free & ~is_random
        self.shared: Ints = np.flatnonzero(is_shared if is_shared.sum() <= _MOST_SHARED else self._is_plain)
        self.is_of_groups: Bools = np.zeros(len(point.position.kappa), dtype=bool)
        for term in terms.grouped:
            self.is_of_groups[terms.kappa_of[term]] = True
        used = point.determined_weights
        self.residual_df = math.inf if task.loss.is_likelihood else task.data.n_rows - used[~is_random].sum()
        self.scale = 1 / point.precision
        if not (task.loss.is_likelihood or (is_tuned and capabilities.is_squared_error(task.loss))):
            left = task.data.n_rows - used.sum()
            self.scale = (
                self.scale if point.criterion.has_dispersion else point.point.dispersion / max(left, 1e-3)
            )
            self.residual_df = self.residual_df if left > 0.5 or self.has_groups else left

    @property
    def has_noise(self) -> bool:
        """Whether anything is left to measure errors by. Beside far larger group effects, it is lost to rounding."""
        point = self.point.point
        if self.residual_df <= 0.5 or not (
            self.has_groups and capabilities.is_squared_error(point.task.loss)
        ):
            return self.residual_df > 0.5
        # A series can be the noise itself.
        numbers = [
            self.terms.terms.index(term)
            for term in self.terms.grouped
            if not isinstance(term, Autoregression)
        ]
        return bool(
            point.error
            > _LEAST_NOISE * np.var(point.forward.jvp(point.weights * np.isin(self.owners, numbers)))
        )

    @cached_property
    def uncertainty(self) -> Uncertainty:
        system, free, prior = self._system, self.point.criterion.free, self.prior
        rows, columns, values = self._gram.triangle()
        floor = 0 if self.point.task.has_constant_hessian else FLOOR
        parts = [
            (rows, columns, values * (1 + floor * (rows == columns))),
            (prior.rows, prior.columns, prior.values),
        ]
        first, second = np.sort(system.coupled_pairs(), axis=0)
        parts.append((first, second, np.zeros(len(first))))
        if self.covariance is not self._working:
            change = _inverse(self.covariance) - _inverse(self._working)
            parts.append((self.shared.repeat(len(change)), np.tile(self.shared, len(change)), change.ravel()))
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        at = (rows <= columns) & free[rows] & free[columns]
        triangle = csr_array((values[at], (rows[at], columns[at])), (len(free),) * 2)
        triangle.sum_duplicates()  # which SciPy 1.13 leaves undone
        centre = system.coordinates.centre
        assert centre is not None
        covariance = Covariance(triangle, centre, self.point.task.n_outputs, bool(system.order.stages))
        return Uncertainty(covariance, self.scale, self.residual_df, self.freedom)

    @cached_property
    def prior(self) -> Prior:
        """The prior in which each curve's variance is raised by half its standard error, in squares.

        Otherwise a curve that has vanished would have a band of no width.
        """
        if (curves := self._curves) is None:
            return self.point.prior
        kappa, at = self.point.position.kappa.copy(), curves.criterion.tuned
        informations = np.where(self.is_of_groups[at], np.inf, curves.information.diagonal().clip(1e-30))
        kappa[at] /= np.sqrt(1 + 1 / (4 * informations))
        return self.point.criterion.priors.at(kappa)

    @cached_property
    def modelled(self) -> Floats:
        """The shared weights' covariance if the noise is as the loss says, and the smoothness is known."""
        criterion = self.point.criterion
        if criterion.restricted or not (self.has_groups and np.array_equal(criterion.outer, self.shared)):
            if self._loss_errors is None:
                return self._working
            return self._working + (moves := self._loss_errors.weights[self.shared]) @ moves.T / self.scale
        count = len(self._hessian) - len(self.shared)
        across, among = self._hessian[count:, :count], _made_positive(self._hessian[:count, :count])
        precision = self.scale * (self._hessian[count:, count:] - across @ _inverse(among) @ across.T)
        precision += np.diag((self.prior.diagonal - self.point.prior.diagonal)[self.shared])
        return factor.inverse() if (factor := cholesky(precision)) else self._working

    @cached_property
    def robust(self) -> Floats:
        """The same with each row's own noise, if that is uneven: the sandwich of Huber and White."""
        if self.has_sampling_weights:
            return self._by_jackknife()
        if not (self._is_uneven or self._is_unmodelled):
            return self.modelled
        point, share = self.point.point, self.point.task.data.share_at_hand
        curvature, leverages = point.expected_curvature(), self._leverages
        # A residual is smaller than the noise by the row's leverage. Once more makes up for its own noisiness.
        rests = (1 - leverages.clip(max=_MOST_LEVERAGE)) * (
            1 - leverages.clip(max=0.5) * (not self.has_groups)
        )
        excess = (share * np.square(point.cotangent) / rests / self.scale - curvature) * (
            leverages < _MOST_LEVERAGE
        )
        covariance = self.modelled + self._columns.T @ self._system.gram(point, excess).times(self._columns)
        if not cholesky(covariance.copy()):
            return self.modelled
        if self._is_unmodelled:  # where most rows lie on a kink, even their own residuals show too little
            return np.asarray(
                covariance * np.mean(self._under_left_out_noise() / covariance.diagonal()).clip(1)
            )
        # A band can change where no coefficient's error does. A mixed model's errors mostly come from its groups.
        ratios = covariance.diagonal() / self.modelled.diagonal()
        if not self.has_groups:
            ratios = np.linalg.eigvals(factorize(self.modelled.copy).solve(covariance)).real.astype(
                np.float64
            )
        is_clear = np.abs(np.log(ratios.clip(1e-300))).max() / 2 > _CLEAR_CHANGE
        return covariance if is_clear else self.modelled

    @cached_property
    def covariance(self) -> Floats:
        """The same with the error of the smoothness carried over (Wood, Pya and Safken, 2016)."""
        if (curves := self._curves) is None or len(self.shared) > _MOST_CORRECTED:
            return self.robust
        at = np.flatnonzero(~self.is_of_groups[curves.criterion.tuned])
        tangents = curves.tangents[np.ix_(self.shared, at)]
        spread = _inverse(_made_positive(curves.information[np.ix_(at, at)]) + _PLAUSIBLE * np.eye(len(at)))
        return self.robust + tangents @ spread @ tangents.T / self.scale

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """Columns in which the groups' log kappa, and then the log of the scale, have independent errors of 1."""
        point, criterion = self.point, self.point.criterion
        count, n_tuned = len(self._hessian) - len(criterion.outer), len(criterion.tuned)
        across, hessian = self._hessian[:count, count:], self._hessian[:count, :count]
        if across.size:
            hessian = hessian - across @ _inverse(self._hessian[count:, count:]) @ across.T
        at = np.flatnonzero(np.append(self._is_open, np.ones(count - n_tuned, dtype=bool)))
        root = np.zeros((count, len(at) + 1))
        root[at, :-1] = np.linalg.inv(np.linalg.cholesky(_made_positive(hessian[np.ix_(at, at)]))).T
        in_kappa, in_scale = np.zeros((len(self.is_of_groups), len(at) + 1)), np.zeros(len(at) + 1)
        in_kappa[criterion.tuned] = root[:n_tuned]
        if criterion.has_dispersion:
            in_scale = root[n_tuned]
        elif not point.task.loss.is_likelihood:  # it is in proportion to the cost
            in_scale = point.sizes @ root / (2 * point.precision * max(point.cost.value, 1e-300))
            in_scale[-1] = math.sqrt(2 / max(self.residual_df, 1))
        return in_kappa, in_scale

    @property
    def errors_of_intercepts(self) -> tuple[float, ...]:
        loss, centre = self.point.task.loss, self._system.coordinates.centre
        if not has_thresholds(loss) or centre is None:
            return ()
        row, variance = (
            np.append(-centre, 1.0),
            self.uncertainty.of_rows(np.eye(1, len(centre) + 1, len(centre)))[0, 0],
        )
        errors = self._loss_errors or LossErrors(
            np.zeros((len(loss.free_parameters()), 0)), np.zeros((len(row), 0))
        )
        return errors.of_intercepts(loss, float(row @ self.point.weights), row, variance)

    @property
    def has_sampling_weights(self) -> bool:
        """Whether rows that depend on each other have weights that cannot be counts. R's coxph reads them so too."""
        task = self.point.task
        weights = task.data.total_weight * self.point.point.sample.shares
        return task.is_coupled and not self.has_groups and not np.allclose(weights, weights.round())

    def _by_jackknife(self) -> Floats:
        """Sum the squares of each row's pull on the weights. A penalty's part of the covariance stays."""
        point, decays = self.point.point, self.prior.diagonal[self.shared]
        pulls = np.array(
            [point.sample.shares * point.row_slopes(point.forward.jvp(each)) for each in self._columns.T]
        )
        return np.asarray(
            pulls @ pulls.T / self.scale + self._working * decays @ self._working + 1e-9 * self._working
        )

    @cached_property
    def _loss_errors(self) -> LossErrors | None:
        if not has_joint_parameters(self.point.task):
            return None
        criterion = self.point.criterion
        if self.has_groups and criterion.estimates_loss:  # the variances' errors count too
            covariance, n_tuned = _inverse(_made_positive(self._hessian)), len(criterion.tuned)
            own = slice(n_tuned, len(covariance) - len(criterion.outer))
            root, moves = (
                np.linalg.cholesky(covariance[own, own]),
                np.zeros((len(self.owners), own.stop - n_tuned)),
            )
            moves[criterion.outer] = np.linalg.solve(root, covariance[own, own.stop :]).T
            return LossErrors(np.asarray(root, np.float64), moves)
        return LossErrors.of(self.point.point, self._factor.solve, self.scale)

    @cached_property
    def hidden_noise(self) -> float:
        """By what share the noise in a level's effect exceeds what the fitted rows show, if the loss is no density."""
        if not self._is_unmodelled:
            return 0.0
        return max(self._noise_at(self._left_out) / self._noise_at(self.point.point.outputs) - 1, 0.0)

    @cached_property
    def _left_out(self) -> Floats:
        """Each row's output without that row. A quantile's effects draw their own rows onto its kink."""
        point = self.point.point
        rests = 1 - self._leverages.clip(max=_MOST_LEVERAGE)
        return np.asarray(
            point.outputs
            + self._leverages * point.cotangent / rests / point.expected_curvature().clip(1e-300)
        )

    @cached_property
    def _leverages(self) -> Floats:
        point = self.point.point
        forms = self._system.forms.under(self._factor)[:, 0]
        return np.asarray(point.task.data.share_at_hand * point.expected_curvature() * forms)

    def _noise_at(self, outputs: Floats) -> float:
        """Give the variance with which one row tells its output."""
        sample, loss = self.point.point.sample, self.point.task.loss
        curvature = float(sample.shares @ np.abs(loss.hessian(outputs, sample.targets)).ravel())
        return loss.measure_dispersion(outputs, sample.targets, sample.shares) / max(curvature, 1e-300)

    def _under_left_out_noise(self) -> Floats:
        """Give the shared weights' variances if each row tells its output as exactly as rows left out suggest."""
        point, data = self.point.point, self.point.task.data
        curvature = point.sample.shares[:, None] * data.n_rows * self.scale / self._noise_at(self._left_out)
        factor = self._system.factor(
            self._system.gram(point, curvature), self.prior, self.point.criterion.free
        )
        return factor.inverse_entries(self.shared, self.shared)

    @property
    def error_of_log_scale(self) -> float:
        """By the average information, under the squared loss."""
        point = self._restricted
        slopes = point.sizes / (2 * point.precision * max(point.cost.value, 1e-300))
        values, vectors = np.linalg.eigh(point.information)
        return math.sqrt(
            np.sum(np.square(slopes @ vectors) / np.abs(values).clip(1e-30)) + 2 / max(self.residual_df, 1)
        )

    @cached_property
    def freedom(self) -> Freedom | None:
        at, (in_kappa, in_scale) = np.flatnonzero(self._is_plain[self.shared]), self.directions
        if not self.has_groups or len(in_scale) * len(at) ** 2 > _MOST_CHANGES:
            return None
        prior, columns, changes = (
            self.point.prior,
            self._columns[:, at],
            np.zeros((len(in_scale), len(at), len(at))),
        )
        for owner in np.flatnonzero(in_kappa.any(axis=1)):
            entries, slopes = prior.entries[own := prior.owners == owner], prior.slopes[own]
            change = (slopes * columns[prior.rows[entries]].T) @ columns[prior.columns[entries]]
            changes -= np.multiply.outer(in_kappa[owner], change)
        working = self._working[np.ix_(at, at)]
        shifts = (np.tensordot(changes, _inverse(working)) + len(at) * in_scale) / 2
        ratios = np.sqrt(self.scale * self.modelled.diagonal()[at] / working.diagonal().clip(1e-300))
        return Freedom(
            self.shared[at],
            changes * np.outer(ratios, ratios),
            in_scale,
            shifts * (not self.point.criterion.restricted),
            np.array(list(self._spans()), dtype=np.intp),
        )

    @property
    def is_corrected(self) -> bool:
        """Whether the covariance is much unlike the inverse of the cost's Hessian."""
        return self._curves is not None or self.robust is not self.modelled

    @cached_property
    def has_vanished(self) -> Bools:
        """For each kappa, whether it is a strength that leaves the data no say."""
        criterion, marks = self.point.criterion, np.zeros(len(self.is_of_groups), dtype=bool)
        marks[criterion.tuned] = criterion.is_strength & (self.point.determined < VANISHED)
        return marks

    @property
    def _is_unmodelled(self) -> bool:
        """Whether groups meet a loss that is no density, as a quantile's is. Their effects then hide much noise."""
        loss = self.point.task.loss
        return self.has_groups and not (
            loss.is_likelihood or declares(loss, "log_density") or capabilities.is_squared_error(loss)
        )

    @property
    def _is_open(self) -> Bools:
        return np.asarray((self.is_of_groups & ~self.has_vanished)[self.point.criterion.tuned])

    @cached_property
    def _hessian(self) -> Floats:
        if not self.has_groups:
            return np.eye(len(self.point.parameters))
        criterion, is_wanted = self.point.criterion, np.ones(len(self.is_of_groups), dtype=bool)
        for term in self.terms.grouped if criterion.restricted else ():
            is_wanted[self.terms.kappa_of[term]] = term.group.n_levels < _MANY_LEVELS
        is_varied, n_outer = np.ones(len(self.point.parameters), dtype=bool), len(criterion.outer)
        is_varied[: len(criterion.tuned)] = is_wanted[criterion.tuned] & self._is_open
        is_varied[len(is_varied) - n_outer :] = n_outer <= np.clip(
            _MOST_WORK / self.point.task.data.n_rows, _FEW_WEIGHTS, _MANY_WEIGHTS
        )
        return hessian_of(self.point, is_varied & self.is_tuned)

    @cached_property
    def _curves(self) -> Laplace | None:
        """The restricted likelihood, if it has tuned any penalty that is not a random effect's."""
        point = self.point
        if not self.is_tuned or self.is_of_groups.all() or point.point.error <= point.task.rounding_error:
            return None
        return self._restricted

    @cached_property
    def _restricted(self) -> Laplace:
        point, criterion = self.point, self.point.criterion
        if criterion.restricted:
            return point
        return laplace_at(criterion.systems, point.position.kappa, criterion.mask, fit_of(point), True)

    @cached_property
    def _gram(self) -> Arrowhead:
        return self._system.expected_gram(self.point.point) or self.point.gram

    @cached_property
    def _factor(self) -> Eliminated:
        if self._gram is self.point.gram and self.prior is self.point.prior:
            return self.point.whole_factor
        return self._system.factor(self._gram, self.prior, self.point.criterion.free)

    @cached_property
    def _columns(self) -> Floats:
        """The shared weights' columns of the inverse Hessian."""
        units = np.zeros((len(self.owners), len(self.shared)))
        units[self.shared, np.arange(len(self.shared))] = 1
        return self._factor.solve(units)

    @cached_property
    def _working(self) -> Floats:
        return np.asarray((self._columns[self.shared] + self._columns[self.shared].T) / 2)

    def _spans(self) -> Iterator[int]:
        for block in (self.terms.blocks[term] for term in self.terms.grouped):
            yield from (end * self.point.task.n_outputs for end in (block.start, block.stop))


def _inverse(matrix: Floats) -> Floats:
    return factorize(matrix.copy).inverse()


def _made_positive(matrix: Floats) -> Floats:
    """Raise the information in the directions of which the data say nothing."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(np.abs(values), _VAGUE) @ vectors.T)
