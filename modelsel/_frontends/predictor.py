"""A fitted estimator's models, without anything of how they were found."""

from collections.abc import Iterator

import attrs
import numpy as np
from scipy.special import logsumexp

from modelsel._frontends.encoding import Encoding
from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._parts.linear import Linear
from modelsel._parts.losses import Poisson

_ROWS_FOR_RELEVANCE = 20_000


@attrs.frozen(eq=False, kw_only=True)
class Member:
    """One trained model of a blend.

    Attributes:
        scale: What its outputs are multiplied by, if it was trained on scaled targets.
        share: Its part of the blend.
    """

    model: Model
    weights: Floats
    mask: Bools
    scale: float = 1.0
    share: float = 1.0

    def outputs(self, X: Floats) -> Floats:
        return self.scale * self.model.outputs(self.weights, X)

    def outputs_at_means(self, X: Floats, encoding: Encoding) -> Iterator[Floats]:
        """The outputs with each of the table's columns in turn set to its mean."""
        means = encoding.means
        if type(self.model) is Linear:
            outputs = self.outputs(X)
            slopes = self.scale * self.weights.reshape(-1, outputs.shape[1])
            yield from (outputs - (X[:, block] - means[block]) @ slopes[block] for block in encoding.blocks)
            return
        changed = X.copy()
        for block in encoding.blocks:
            changed[:, block] = means[block]
            yield self.outputs(changed)
            changed[:, block] = X[:, block]


@attrs.frozen(eq=False)
class Predictor:
    """The weighted mean of its members' predictions."""

    encoding: Encoding
    loss: Loss
    members: tuple[Member, ...]
    n_outputs: int

    def predict(self, X: Floats) -> Floats:
        """The mean of y for encoded rows, with one column per output."""
        return self._blend([member.outputs(X) for member in self.members])

    def losses(self, X: Floats, targets: Floats) -> Floats:
        """The loss of each encoded row."""
        shares = np.array([member.share for member in self.members])
        return blended_losses(
            self.loss, np.array([member.outputs(X) for member in self.members]), shares, targets
        )

    def relevance(self, X: Floats, weights: Floats) -> Floats:
        """Each column's share of the mean squared change in prediction when it is set to its mean."""
        rows = np.flatnonzero(weights)
        rows = rows[:: 1 + (len(rows) - 1) // _ROWS_FOR_RELEVANCE]
        X, weights = X[rows], weights[rows]
        usual = self.predict(X)
        without = zip(*(member.outputs_at_means(X, self.encoding) for member in self.members), strict=True)
        changes = np.array(
            [weights @ np.square(self._blend(list(each)) - usual).sum(axis=1) for each in without]
        )
        rounding = 1e-28 * weights @ np.square(usual).sum(axis=1)
        return changes / changes.sum() if changes.sum() > rounding else np.zeros_like(changes)

    def kept(self) -> Bools:
        """For each of the table's columns, whether any member reads it."""
        kept = np.zeros(len(self.encoding.columns), dtype=bool)
        for member in self.members:
            inputs = member.model.layout(len(self.encoding.owners), self.n_outputs).input
            kept[self.encoding.owners[inputs[member.mask & (inputs >= 0)]]] = True
        return kept

    def coefficients(self) -> tuple[Floats, Floats]:
        """A single linear member's slopes, a row per encoded column, and intercepts, in the table's units."""
        (member,) = self.members
        means, scales = self.encoding.units
        matrix = member.scale * member.weights.reshape(-1, self.n_outputs)
        slopes = matrix[: len(scales)] / scales[:, None]
        return slopes, (matrix[-1] - means @ slopes if self.encoding.centred else np.zeros(self.n_outputs))

    def _blend(self, outputs: list[Floats]) -> Floats:
        pairs = zip(self.members, outputs, strict=True)
        return np.asarray(sum(member.share * self.loss.mean(each) for member, each in pairs))


def blended_losses(loss: Loss, outputs: Floats, shares: Floats, targets: Floats) -> Floats:
    """Each row's loss under the weighted mean of several predictions: `outputs` is (members, rows, outputs)."""
    if loss.is_categorical:  # the loss is -log p, and the probabilities are averaged
        return -np.asarray(
            logsumexp([-loss.value(each, targets) for each in outputs], axis=0, b=shares[:, None])
        )
    if isinstance(loss, Poisson):
        return loss.value(logsumexp(outputs, axis=0, b=shares[:, None, None]), targets)
    return loss.value(np.tensordot(shares, outputs, axes=1), targets)
