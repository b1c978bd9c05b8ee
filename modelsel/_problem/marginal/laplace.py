"""The marginal likelihood at one set of parameters: its value, its exact gradient, and about its Hessian."""

import math
from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.protocols import declares
from modelsel._linalg.eliminated import Eliminated
from modelsel._linalg.stacks import as_blocks
from modelsel._objective.cost import Cost
from modelsel._objective.coupled import CoupledPoint
from modelsel._objective.point_on import point_on
from modelsel._objective.task import Task
from modelsel._problem.leave_one_out.approximate import through_curvature
from modelsel._problem.marginal.criterion import Criterion
from modelsel._problem.marginal.quadrature import Integral

_STEP = 1e-4  # in the dispersion's log and the loss's parameters
_NEAR = 0.3  # in any log kappa: within this, the outer weights' Hessian is as good as new
_WIDEST_RATIO = 1e4


@attrs.frozen(eq=False, kw_only=True)
class Position:
    """Where the likelihood is taken. The weights are in the system's coordinates, and only the outer ones are final.

    Attributes:
        n_points: Those of the quadrature along each dimension. With 1, it is Laplace's approximation.
    """

    kappa: Floats
    weights: Floats
    task: Task
    dispersion: float = 1.0
    n_points: int = 1


class Laplace:
    """`value` is minus the log likelihood. The restricted one lacks a constant.

    `start` is a point nearby. It saves work, and sets that constant where the dispersion is only measured.
    """

    def __init__(self, criterion: Criterion, position: Position, start: "Laplace | None" = None) -> None:
        self.criterion, self.position, self.task = criterion, position, position.task
        self.prior, system = criterion.priors.at(position.kappa), criterion.system
        is_alike = start is not None and start.criterion is criterion
        cost = Cost(
            point_on(system.sample.under(self.task), position.weights), position.kappa, criterion.integrated
        )
        self.factor: Eliminated
        self.cost, self.gram, self.factor, self.converged = system.mode(
            cost, self.prior, start.factor if start and is_alike else None
        )
        self.hessian_columns: dict[int, Floats] = {}
        self.coarser: Laplace | None = None  # the same point under a quicker rule that gave the same answer
        self.point, self.weights = self.cost.point, self.cost.point.weights
        self._log_ratio = (self.factor.log_determinant() - self.prior.log_determinant) / 2
        self.value = self._value(start) if math.isfinite(self.cost.value) else math.inf
        is_near = start and np.abs(np.log(position.kappa / start.position.kappa)).max(initial=0) < _NEAR
        if start and is_alike and is_near and "outer_parts" in vars(start):
            self.outer_parts = start.outer_parts

    @cached_property
    def parameters(self) -> Floats:
        criterion, position = self.criterion, self.position
        return np.concatenate(
            [np.log(position.kappa[criterion.tuned]), self._noise, self.weights[criterion.outer]]
        )

    def moved(self, step: Floats, n_points: int | None = None) -> "Laplace":
        """Take a step in the parameters. The weights that are integrated out start where they would follow it to."""
        criterion, kappa, weights = self.criterion, self.position.kappa.copy(), self.weights.copy()
        in_kappa, in_noise, in_weights = np.split(step, np.cumsum([len(criterion.tuned), len(self._noise)]))
        kappa[criterion.tuned] *= np.exp(in_kappa)
        if in_weights.any():
            weights += self.outer_parts[0] @ in_weights
        if np.abs(in_kappa).max(initial=0) < 1 and not self.task.has_constant_hessian:
            weights += self.tangents @ in_kappa
        loss, dispersion = self._with_noise(self._noise + in_noise)
        task = self.task if loss is self.task.loss else self.task.with_loss(loss)
        points = n_points or self.position.n_points
        position = Position(kappa=kappa, weights=weights, task=task, dispersion=dispersion, n_points=points)
        return Laplace(criterion, position, self)

    @cached_property
    def precision(self) -> float:
        """What turns the cost into a negative log probability."""
        data, loss = self.task.data, self.task.loss
        if loss.is_likelihood:
            return data.total_weight
        if self.criterion.has_dispersion:
            return data.n_rows / self.position.dispersion
        if capabilities.is_squared_error(loss):
            return max(data.n_rows - self.factor.rank + self.prior.rank, 1) / 2 / self._cost
        return max(data.n_rows - self.effective_parameters, 1e-3) / max(self.point.dispersion, 1e-300)

    @cached_property
    def inverse(self) -> Floats:
        """The inverse Hessian over the integrated weights, at the prior's entries."""
        return self.factor.inverse_entries(self.prior.rows, self.prior.columns)

    @cached_property
    def effective_parameters(self) -> float:
        """How many of the integrated weights the data determine."""
        return max(self.factor.rank - float(self.prior.values @ self.inverse), 0.0)

    @cached_property
    def whole_factor(self) -> Eliminated:
        """A factor of the cost's Hessian over the outer weights too."""
        criterion = self.criterion
        return (
            self.factor
            if criterion.restricted
            else criterion.system.factor(self.gram, self.prior, criterion.free)
        )

    @cached_property
    def determined_weights(self) -> Floats:
        """Each weight counts 1, less the share of its precision that is the prior's."""
        prior, factor = self.prior, self.whole_factor
        inverse = self.inverse if factor is self.factor else factor.inverse_entries(prior.rows, prior.columns)
        shares = self.criterion.free - np.bincount(prior.rows, prior.values * inverse, len(self.weights))
        return np.asarray(shares)

    @cached_property
    def determined(self) -> Floats:
        """For each strength, how many of its weights the data determine: MacKay's gamma."""
        return self.prior.traces(self.prior.covariances - self.inverse)[self.criterion.tuned]

    @cached_property
    def ranks(self) -> Floats:
        return self.prior.traces(self.prior.covariances)[self.criterion.tuned]

    @cached_property
    def sizes(self) -> Floats:
        """For each strength, twice its penalty as a log probability. At the maximum, that is `determined`."""
        return np.asarray(self.precision * (self.weights @ self.pulls))

    @cached_property
    def pulls(self) -> Floats:
        return self.prior.pulls(self.weights)[:, self.criterion.tuned]

    @cached_property
    def tangents(self) -> Floats:
        """How the integrated weights follow each log kappa."""
        return -self.factor.solve(self.pulls)

    @cached_property
    def leverages(self) -> Floats:
        """For each row, the inverse Hessian over the integrated weights as its outputs see it."""
        if self._integral:
            return self._integral.leverages
        return self.criterion.system.forms.under(self.factor, self.task.n_outputs)

    @cached_property
    def gradient(self) -> Floats:
        criterion, prior, precision, point = self.criterion, self.prior, self.precision, self.point
        if integral := self._integral:
            by_entry = precision * integral.moments + integral.inverse - prior.covariances
            in_kappa = prior.traces(by_entry)[criterion.tuned] / 2
            pulled = np.bincount(prior.rows, prior.values * integral.means[prior.columns], len(self.weights))
            in_weights = precision * (point.forward.vjp(integral.cotangent) + pulled)
            spread = (
                precision * (integral.errors[0] + prior.values @ integral.moments / 2) - integral.stretch / 2
            )
        else:
            in_kappa, spread = (self.sizes - self.determined) / 2, precision * self.cost.value
            in_weights = np.zeros(len(self.weights))  # it is 0 at the mode of those that are integrated out
            if len(outer := criterion.outer):
                in_weights[outer] = precision * (point.gradient + self.cost.penalty.gradient())[outer]
        in_loss = np.zeros(0)
        if not self.task.has_constant_hessian:  # the Hessian follows the weights, which follow the parameters
            if isinstance(point, CoupledPoint):
                by_outputs = point.through_determinant(self.factor.solve(np.eye(len(self.weights))))
            else:
                by_outputs = through_curvature(point, self.leverages / 2)
            in_weights = in_weights + point.forward.vjp(by_outputs)
            adjoint = self.factor.solve(in_weights)
            in_kappa, in_weights = in_kappa - adjoint @ self.pulls, in_weights - self.gram.times(adjoint)
            in_loss = self._in_loss(adjoint)
        in_noise = np.append([-spread] * criterion.has_dispersion, in_loss) + self._noise_scores[0]
        return np.concatenate([in_kappa, in_noise, in_weights[criterion.outer]])

    @cached_property
    def information(self) -> Floats:
        """About the Hessian, in which a strength counts by the relative change of its variance.

        It is the average information (Gilmour, Thompson and Cullis, 1995). That is too large by the ratio of `sizes`
        to `determined`, so this is divided out. A step of Fisher's scoring then solves a balanced design at once.
        """
        criterion, n_tuned, is_strength = (
            self.criterion,
            len(self.criterion.tuned),
            self.criterion.is_strength,
        )
        pulls, followed = self.pulls, self.tangents
        if criterion.has_dispersion:  # the prior is relative to it
            pull = -self.cost.penalty.gradient()[:, None] * criterion.integrated[:, None]
            pulls, followed = np.hstack([pulls, pull]), np.hstack([followed, -self.factor.solve(pull)])
        average = self.precision / 2 * pulls.T @ (self.prior.solve(pulls) + followed)
        if criterion.restricted and not self.task.loss.is_likelihood:  # the dispersion follows kappa
            average -= np.outer(self.sizes, self.sizes) / (4 * self.precision * self._cost)
        scales, determined = np.ones(len(average)), self.determined[is_strength].clip(1e-100)
        ratios = np.clip(self.sizes[is_strength] / determined, 1 / _WIDEST_RATIO, _WIDEST_RATIO**2)
        scales[:n_tuned][is_strength] = ratios**-0.5
        matrix, end = np.zeros((len(self.parameters),) * 2), n_tuned + len(self._noise)
        matrix[: len(average), : len(average)] = (average + average.T) / 2 * np.outer(scales, scales)
        at = np.flatnonzero(is_strength)
        matrix[at, at] = np.maximum(matrix[at, at], determined**2 / (2 * self.ranks[at].clip(1e-100)))
        matrix[n_tuned:end, n_tuned:end] += self._noise_scores[1]
        if len(criterion.outer):
            matrix[end:, end:] = self.precision * self.outer_parts[1]
        return matrix

    @cached_property
    def outer_parts(self) -> tuple[Floats, Floats]:
        """How all weights follow each outer one, and the cost's Hessian in the outer ones when they do."""
        outer = self.criterion.outer
        units = np.zeros((len(self.weights), len(outer)))
        units[outer, np.arange(len(outer))] = 1
        columns = self.gram.times(units) + self.cost.penalty.matvec(units)
        follow = units - self.factor.solve(columns)
        schur = columns.T @ follow
        return follow, (schur + schur.T) / 2

    @property
    def _cost(self) -> float:
        return max(self.cost.value, self.task.rounding_error, 1e-300)

    def _value(self, start: "Laplace | None") -> float:
        criterion, loss = self.criterion, self.task.loss
        if criterion.restricted and not loss.is_likelihood:
            if capabilities.is_squared_error(loss) or start is None or not start.criterion.restricted:
                return self.precision * self._cost * math.log(self._cost) + self._log_ratio
            # A measured dispersion maximizes nothing. So the change from the start is taken at the start's.
            change = start.precision * start._cost * math.log(self._cost / start._cost)
            return start.value + change + self._log_ratio - start._log_ratio
        value = self.precision * self.cost.value
        if (
            start
            and start.criterion is criterion
            and np.array_equal(start._noise, self._noise)
            and "_constant" in vars(start)
        ):
            self._constant = start._constant
        value += self._constant
        return value + (
            self._integral.value - self.prior.log_determinant / 2 if self._integral else self._log_ratio
        )

    @cached_property
    def _constant(self) -> float:
        """The part of minus the log density that only the noise's parameters change."""
        if self.criterion.restricted or not declares(self.task.loss, "log_density"):
            return 0.0
        parts, whole = self._constants(self.task.loss, self.position.dispersion)
        if isinstance(point := self.point, CoupledPoint):  # the hold on the level is in the determinant too
            return float(whole.sum() - self.precision * point.error - math.log(point.hold or 1) / 2)
        return float(parts.sum())

    @cached_property
    def _integral(self) -> Integral | None:
        if self.position.n_points == 1 or (groups := self.criterion.groups) is None:
            return None
        losses = [self.task.loss, *self._nearby_losses]
        with np.errstate(over="ignore"):
            return groups.integral(self.point, self.prior, self.precision, self.position.n_points, losses)

    @cached_property
    def _noise(self) -> Floats:
        """The parameters of the noise: the dispersion's log, and the loss's own."""
        own = self.task.loss.free_parameters() if self.criterion.estimates_loss else np.zeros(0)
        return np.append([math.log(self.position.dispersion)] * self.criterion.has_dispersion, own)

    def _with_noise(self, noise: Floats) -> tuple[Loss, float]:
        has_dispersion, loss = self.criterion.has_dispersion, self.task.loss
        if not np.array_equal(own := noise[has_dispersion:], self._noise[has_dispersion:]):
            loss = loss.with_free_parameters(own)
        return loss, math.exp(noise[0]) if has_dispersion else 1.0

    @cached_property
    def _nearby(self) -> list[tuple[Loss, float]]:
        """The loss and the dispersion a step up and a step down in each parameter of the noise."""
        moves = _STEP * np.eye(len(self._noise))
        return [self._with_noise(self._noise + side * move) for move in moves for side in (1, -1)]

    @property
    def _nearby_losses(self) -> list[Loss]:
        return [loss for loss, _ in self._nearby[2 * self.criterion.has_dispersion :]]

    def _in_loss(self, adjoint: Floats) -> Floats:
        """Differentiate in the loss's own parameters, apart from the density's constants."""
        if not (losses := self._nearby_losses):
            return np.zeros(0)
        shares, where = self.point.sample.shares, (self.point.outputs, self.point.sample.targets)
        errors = (
            self._integral.errors[1:] if self._integral else [shares @ loss.value(*where) for loss in losses]
        )
        moves = self.point.forward.jvp(adjoint)
        rest = [
            shares @ np.einsum("iab,iab->i", self.leverages, as_blocks(loss.hessian(*where))) / 2
            - shares @ np.vecdot(moves, loss.gradient(*where))
            for loss in losses
        ]
        values = self.precision * np.array(errors) + np.ravel(rest)
        return np.asarray((values[::2] - values[1::2]) / (2 * _STEP))

    def _constants(self, loss: Loss, dispersion: float) -> tuple[Floats, Floats]:
        """Give what each row's negative log density has beyond its loss, and then all of it."""
        data, sample, outputs = self.task.data, self.point.sample, self.point.outputs
        weights = sample.shares * (data.total_weight if loss.is_likelihood else data.n_rows)
        whole = -loss.log_density(outputs, sample.targets, weights, dispersion)
        return whole - weights * loss.value(outputs, sample.targets) / dispersion, whole

    @cached_property
    def _noise_scores(self) -> tuple[Floats, Floats]:
        """The constants' derivative in the noise's parameters, and the rows' information about these."""
        if not self._nearby:
            return np.zeros(0), np.zeros((0, 0))
        rows = np.array([self._constants(*each) for each in self._nearby])
        constants, scores = ((rows[::2] - rows[1::2]) / (2 * _STEP)).swapaxes(0, 1)
        counts = self.point.sample.shares * self.precision if self.task.loss.is_likelihood else 1
        information = scores / counts @ scores.T
        if (
            self.criterion.has_dispersion
        ):  # far from the maximum, the squared scores overstate it without bound
            most = max(self.precision * self.point.error, self.task.data.n_rows)
            information *= min(most / max(information[0, 0], 1e-300), 1)
        return constants.sum(axis=1), information
