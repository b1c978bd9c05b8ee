"""Adaptive Gauss-Hermite quadrature, where the random effects fall into small sets that share no row."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import attrs
import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.loss import Loss
from modelsel._objective.point import Point
from modelsel._objective.sample import Sample
from modelsel._problem.marginal.prior import Prior

# The points along each dimension, for ever finer rules, by the number of dimensions.
_POINTS = {1: (7, 15, 31, 63, 127), 2: (5, 9, 15, 25), 3: (5, 9)}
_MOST_WORK = 4e7  # rows times points
_AT_ONCE = 2**15  # rows times points, which then stay in the processor's cache


class Integral(NamedTuple):
    """Minus the log of the integral, less the cost at the mode, and means over the posterior of the effects.

    Attributes:
        cotangent: The error's derivative in each row's output.
        moments: The product of the two weights at each of the prior's entries.
        errors: The error under each of some losses.
    """

    value: float
    cotangent: Floats
    moments: Floats
    errors: Floats


@attrs.frozen(eq=False)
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
        slots[by_set] = np.arange(len(labels)) - (np.cumsum(sizes) - sizes).repeat(sizes)
        members, design = np.full((n_sets, sizes.max()), -1), np.zeros((len(counts), sizes.max()))
        members[labels, slots], design[rows, slots[Z.indices]] = columns, Z.data
        sets = np.zeros(len(counts), dtype=np.intp)  # a row without effects changes no integral
        sets[rows] = labels[Z.indices]
        order = np.argsort(sets, kind="stable")
        return cls(members, order, sets[order].searchsorted(np.arange(n_sets + 1)), design[order])

    @property
    def rules(self) -> tuple[int, ...]:
        """The points along each dimension of the rules that can be afforded."""
        n_rows, size = self.design.shape
        return tuple(each for each in _POINTS[size] if n_rows * each**size <= _MOST_WORK or each**size < 10)

    def integral(
        self, point: Point, prior: Prior, precision: float, n_points: int, losses: Sequence[Loss]
    ) -> Integral:
        """Integrate around the mode `point`. `precision` turns the cost into a negative log probability."""
        (n_sets, size), order, sample = self.members.shape, self.order, point.sample
        nodes, log_weights = _rule(n_points, size)
        places = np.full(len(point.weights) + 1, -1)
        places[self.members.ravel()] = np.arange(self.members.size)
        at = (places[prior.rows] >= 0) & (places[prior.columns] >= 0)
        entries = *np.divmod(places[prior.rows[at]], size), places[prior.columns[at]] % size
        priors = np.eye(size) * (self.members < 0)[:, None]
        priors[entries] = prior.values[at]
        sets = np.arange(n_sets).repeat(np.diff(self.starts))
        squares = (
            np.abs(point.curvature[order]).reshape(-1, 1, 1) * self.design[:, :, None] * self.design[:, None]
        )
        lower = np.linalg.cholesky(priors + _sums(squares, self.starts))
        roots = np.linalg.inv(lower).mT / np.sqrt(precision)
        modes = np.append(point.weights, 0)[self.members]
        # The prior's part of the cost at each node, less that at the mode.
        linear = np.einsum("ga,gab->gb", np.einsum("gab,gb->ga", priors, modes), roots)
        pairs = (nodes[:, :, None] * nodes[:, None]).reshape(len(nodes), -1)
        rises = linear @ nodes.T + (roots.mT @ priors @ roots).reshape(n_sets, -1) @ pairs.T / 2
        reaches = np.einsum("ia,iab->ib", self.design, roots[sets])
        outputs, targets, shares = point.outputs[order], sample.targets[order], sample.shares[order, None]
        at_mode = losses[0].value(outputs, targets)[:, None]
        value = float(np.log(lower.diagonal(axis1=1, axis2=2)).sum())
        cotangent, errors = np.empty_like(outputs), np.zeros(len(losses))
        cuts = self.starts.searchsorted(np.arange(0, len(order), max(_AT_ONCE // len(nodes), 1)))
        for first, end in pairwise(np.unique([0, *cuts, n_sets]).tolist()):
            rows, own = slice(self.starts[first], self.starts[end]), slice(first, end)
            moved = (outputs[rows] + reaches[rows] @ nodes.T).reshape(-1, 1)
            where, shape = (moved, targets[rows].repeat(len(nodes), axis=0)), (-1, len(nodes))
            values = [loss.value(*where).reshape(shape) for loss in losses]
            of_rows = _sums(
                shares[rows] * (values[0] - at_mode[rows]), self.starts[first : end + 1] - rows.start
            )
            logs = log_weights - precision * (rises[own] + of_rows)
            chances = np.exp(logs - (top := logs.max(axis=1, keepdims=True)))
            value -= float(np.sum(top + np.log(total := chances.sum(axis=1, keepdims=True))))
            rises[own] = chances / total  # from here on, the posterior over the nodes
            by_row = shares[rows] * rises[sets[rows]]
            cotangent[order[rows], 0] = np.einsum(
                "iq,iq->i", by_row, losses[0].gradient(*where).reshape(shape)
            )
            errors += [np.vdot(by_row, each) for each in values]
        shifts = np.einsum("gab,gb->ga", roots, rises @ nodes)
        products = modes[:, :, None] * (modes + shifts)[:, None] + shifts[:, :, None] * modes[:, None]
        moments = point.weights[prior.rows] * point.weights[prior.columns]
        moments[at] = (products + roots @ (rises @ pairs).reshape(roots.shape) @ roots.mT)[entries]
        return Integral(value, cotangent, moments, errors)


@cache
def _rule(n_points: int, size: int) -> tuple[Floats, Floats]:
    """Give the nodes, and the logs of their weights over the standard normal density's shape."""
    points, weights = np.polynomial.hermite_e.hermegauss(n_points)
    logs = np.log(weights / weights.sum()) + points**2 / 2
    return np.array(list(product(points, repeat=size))), np.sum(list(product(logs, repeat=size)), axis=1)


def _sums(by_row: Floats, starts: Ints) -> Floats:
    """Add up the rows of each set, which may have none."""
    sums, has_rows = np.zeros((len(starts) - 1, *by_row.shape[1:])), np.diff(starts) > 0
    sums[has_rows] = np.add.reduceat(by_row, starts[:-1][has_rows])
    return sums
