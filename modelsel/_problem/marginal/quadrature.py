"""Adaptive Gauss-Hermite quadrature, where the random effects fall into small sets that share no row."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise, product
from typing import NamedTuple

import attrs
import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.loss import Loss
from modelsel._linalg.stacks import by_row
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._problem.marginal.prior import Prior

# The points along each dimension, for ever finer rules, by the number of dimensions.
_POINTS = {1: (5, 11, 23, 47, 95), 2: (4, 8, 15, 25), 3: (4, 6, 9)}
_LITTLE_WORK, _MOST_WORK = 5e4, 4e7  # rows times points
_AT_ONCE = 2**15  # rows times points, which then stay in the processor's cache


class Integral(NamedTuple):
    """Minus the log of the integral, less the cost at the mode, and what its derivatives are made of.

    Attributes:
        cotangent: The posterior mean of the error's derivative in each row's output.
        means, moments: That of the weights, and of the product of the two at each of the prior's entries.
        errors: That of the error under each of some losses.
        inverse, leverages: Twice the derivative in the Hessian, which scales the rule, at the prior's entries and as
            each row sees it. Under Laplace's approximation it is the Hessian's inverse, and under an exact rule 0.
        stretch: Twice the derivative in the log of the rule's scale, apart from the rule's own volume.
    """

    value: float
    cotangent: Floats
    means: Floats
    moments: Floats
    errors: Floats
    inverse: Floats
    leverages: Floats
    stretch: float


@attrs.frozen(eq=False, slots=False)
class Groups:
    """The sets of weights, and their rows.

    Attributes:
        members: A row of weights for each set. A smaller set is filled up with -1.
        order: The rows of the sample, sorted by their sets, each of which begins at its entry of `starts`.
        design: For each of those rows, its factors on the members of its set.
    """

    members: Ints
    order: Ints
    starts: Ints
    design: Floats

    @classmethod
    def of(cls, sample: Sample, integrated: Bools, prior: Prior) -> "Groups | None":
        """Return None if some set is too large."""
        task, columns = sample.task, np.flatnonzero(integrated)
        if task.n_outputs > 1 or task.data.share_at_hand < 1 or not len(columns):
            return None
        Z = csr_array(task.features[:, columns][sample.rows])
        counts, codes = np.diff(Z.indptr), np.cumsum(integrated) - 1
        if counts.max() > max(_POINTS):
            return None
        rows, at = np.arange(len(counts)).repeat(counts), integrated[prior.rows] & integrated[prior.columns]
        left = np.append(Z.indices[Z.indptr[rows]], codes[prior.rows[at]])
        right = np.append(Z.indices, codes[prior.columns[at]])
        links = coo_array((np.ones(len(left), dtype=bool), (left, right)), (len(columns),) * 2)
        n_sets, labels = connected_components(links.tocsr(), directed=False)
        sizes, by_set = np.bincount(labels), np.argsort(labels, kind="stable")
        if sizes.max() > max(_POINTS):
            return None
        slots = np.empty_like(labels)
        # From the last to the first, so that the nodes turn smoothly as a later effect's variance vanishes.
        slots[by_set] = np.cumsum(sizes).repeat(sizes) - 1 - np.arange(len(labels))
        members, design = np.full((n_sets, sizes.max()), -1), np.zeros((len(counts), sizes.max()))
        members[labels, slots], design[rows, slots[Z.indices]] = columns, Z.data
        sets = np.zeros(len(counts), dtype=np.intp)  # a row without effects changes no integral
        sets[rows] = labels[Z.indices]
        order = np.argsort(sets, kind="stable")
        return cls(members, order, sets[order].searchsorted(np.arange(n_sets + 1)), design[order])

    @property
    def rules(self) -> tuple[int, ...]:
        """The points along each dimension of the rules that can be afforded. Few rows do without the coarsest."""
        n_rows, size = self.design.shape
        first, *others = _POINTS[size]
        finer = tuple(each for each in others if n_rows * each**size <= _MOST_WORK)
        return finer if n_rows * others[0] ** size <= _LITTLE_WORK else (first, *finer)

    def integral(
        self, point: Point, prior: Prior, precision: float, n_points: int, losses: Sequence[Loss]
    ) -> Integral:
        """Integrate around the mode `point`. `precision` turns the cost into a negative log probability."""
        (n_sets, size), design, sets = self.members.shape, self.design, self._sets
        nodes, pairs, log_weights = _rule(n_points, size)
        at, entries = self._entries(prior)
        priors = np.eye(size) * (self.members < 0)[:, None]
        priors[entries] = prior.values[at]
        curvatures = np.abs(point.curvature[self.order]).reshape(-1, 1, 1)
        lower = np.linalg.cholesky(
            priors + _sums(curvatures * design[:, :, None] * design[:, None], self.starts)
        )
        # A node z stands for the weights `mode + root @ z`. The prior's part of the cost is a quadratic in z.
        roots, modes = np.linalg.inv(lower).mT / np.sqrt(precision), np.append(point.weights, 0)[self.members]
        linear, quadratic = by_row(roots.mT @ priors, modes), roots.mT @ priors @ roots
        logs = log_weights - precision * (linear @ nodes.T + quadratic.reshape(n_sets, -1) @ pairs.T / 2)
        reaches = np.einsum("ia,iab->ib", design, roots[sets])
        value, slopes, errors = self._over_rows(point, reaches, nodes, logs, precision, losses)
        means, squares = logs @ nodes, (logs @ pairs).reshape(roots.shape)
        shifts, moments = by_row(roots, means), point.weights[prior.rows] * point.weights[prior.columns]
        products = modes[:, :, None] * (modes + shifts)[:, None] + shifts[:, :, None] * modes[:, None]
        moments[at] = (products + roots @ squares @ roots.mT)[entries]
        # The mean of z times the cost's gradient in z is the identity, but for the rule's error.
        stein = means[:, :, None] * linear[:, None] + squares @ quadratic
        stein = precision * (stein + _sums(slopes[:, 1:, None] * reaches[:, None], self.starts))
        error = np.tril(np.eye(size) - stein)
        inverses = precision * roots @ (error + np.tril(error, -1).mT) @ roots.mT
        inverse, cotangent, leverages = (
            np.zeros(len(at)),
            np.empty_like(point.outputs),
            np.empty((len(sets), 1, 1)),
        )
        inverse[at], cotangent[self.order, 0] = inverses[entries], slopes[:, 0]
        leverages[self.order, 0, 0] = np.einsum("ia,ia->i", by_row(inverses[sets], design), design)
        value += float(np.log(lower.diagonal(axis1=1, axis2=2)).sum())
        stretch = float(stein.diagonal(axis1=1, axis2=2)[self.members >= 0].sum())
        weights = np.append(point.weights, 0)
        weights[self.members] = modes + shifts
        return Integral(value, cotangent, weights[:-1], moments, errors, inverse, leverages, stretch)

    def _over_rows(
        self,
        point: Point,
        reaches: Floats,
        nodes: Floats,
        logs: Floats,
        precision: float,
        losses: Sequence[Loss],
    ) -> tuple[float, Floats, Floats]:
        """Add the rows' part to each set's `logs` over the nodes, and turn those into its posterior in place.

        Give minus the log of the sums, and the posterior means of each row's gradient times (1, z) and of the errors.
        """
        outputs, targets = point.outputs[self.order], point.sample.targets[self.order]
        shares, at_mode = point.sample.shares[self.order, None], losses[0].value(outputs, targets)[:, None]
        value, slopes, errors = 0.0, np.empty((len(outputs), 1 + nodes.shape[1])), np.zeros(len(losses))
        with_ones, shape = np.column_stack([np.ones(len(nodes)), nodes]), (-1, len(nodes))
        cuts = self.starts.searchsorted(np.arange(0, len(outputs), max(_AT_ONCE // len(nodes), 1)))
        for first, end in pairwise(np.unique([0, *cuts, len(logs)]).tolist()):
            rows, own = slice(self.starts[first], self.starts[end]), logs[first:end]
            where = (
                (outputs[rows] + reaches[rows] @ nodes.T).reshape(-1, 1),
                targets[rows].repeat(len(nodes), axis=0),
            )
            values = [loss.value(*where).reshape(shape) for loss in losses]
            own -= precision * _sums(
                shares[rows] * (values[0] - at_mode[rows]), self.starts[first : end + 1] - rows.start
            )
            np.exp(own - (top := own.max(axis=1, keepdims=True)), out=own)
            own /= (total := own.sum(axis=1, keepdims=True))
            value -= float(np.sum(top + np.log(total)))
            chances = shares[rows] * logs[self._sets[rows]]
            slopes[rows] = (chances * losses[0].gradient(*where).reshape(shape)) @ with_ones
            errors += [np.vdot(chances, each) for each in values]
        return value, slopes, errors

    def _entries(self, prior: Prior) -> tuple[Bools, tuple[Ints, Ints, Ints]]:
        """Mark the prior's entries among the members, and give each one's set, row and column."""
        places, size = np.full(prior.shape[0] + 1, -1), self.members.shape[1]
        places[self.members.ravel()] = np.arange(self.members.size)
        at = (places[prior.rows] >= 0) & (places[prior.columns] >= 0)
        return at, (*np.divmod(places[prior.rows[at]], size), places[prior.columns[at]] % size)

    @cached_property
    def _sets(self) -> Ints:
        return np.arange(len(self.members)).repeat(np.diff(self.starts))


@cache
def _rule(n_points: int, size: int) -> tuple[Floats, Floats, Floats]:
    """Give the nodes, their entries' products, and the logs of their weights over the normal density's shape."""
    points, weights = np.polynomial.hermite_e.hermegauss(n_points)
    nodes, logs = (
        np.array(list(product(points, repeat=size))),
        np.log(weights / weights.sum()) + points**2 / 2,
    )
    pairs = (nodes[:, :, None] * nodes[:, None]).reshape(len(nodes), -1)
    return nodes, pairs, np.sum(list(product(logs, repeat=size)), axis=1)


def _sums(by_row: Floats, starts: Ints) -> Floats:
    """Add up the rows of each set, which may have none."""
    sums, has_rows = np.zeros((len(starts) - 1, *by_row.shape[1:])), np.diff(starts) > 0
    sums[has_rows] = np.add.reduceat(by_row, starts[:-1][has_rows])
    return sums
