"""A fitted estimator's models, without anything of how they were found."""

from collections.abc import Iterator
from functools import cached_property

import attrs
import numpy as np

from modelsel._estimators.features import Feature, transformed
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._tables.encoding import Encoding

_ROWS_FOR_RELEVANCE = 20_000
_CELLS_FOR_RELEVANCE = 30_000  # where each column costs a whole prediction
_FEWEST_ROWS_FOR_RELEVANCE = 300


@attrs.frozen(eq=False, kw_only=True)
class Member:
    """One trained model of a blend.

    Attributes:
        features: What it reads in place of the encoded columns, each made from the one before.
        ceiling: The most that an output may be.
        scale: What its outputs are multiplied by, if it was trained on scaled targets.
        share: Its part of the blend.
        name: Its kind among those of the blend.
    """

    model: Model
    weights: Floats
    mask: Bools
    features: tuple[Feature, ...] = ()
    ceiling: float | None = None
    scale: float = 1.0
    share: float = 1.0
    name: str = ""

    def outputs(self, inputs: Floats) -> Floats:
        """`inputs` are its features."""
        outputs = self.scale * self.model.outputs(self.weights, inputs)
        return outputs if self.ceiling is None else np.minimum(outputs, self.ceiling)


@attrs.frozen(eq=False)
class Extrapolation:
    """A linear model for rows beyond the training range, where nets and curves go flat.

    It takes over as the trend that they miss there outgrows its own mean squared `error`. The trend
    counts from a `margin` beyond each range: among collinear columns, one that is a little out tells nothing.
    """

    member: Member
    error: float
    margin: float = 0.2


@attrs.frozen(eq=False)
class Predictor:
    """The weighted mean of its members' predictions."""

    encoding: Encoding
    loss: Loss
    members: tuple[Member, ...]
    n_outputs: int
    extrapolation: Extrapolation | None = None

    def predict(self, X: Floats) -> Floats:
        """The mean of y for encoded rows, with one column per output."""
        return self._blend(self._outputs(X))

    def losses(self, X: Floats, targets: Floats) -> Floats:
        """The loss of each encoded row."""
        shares = np.array([member.share for member in self.members])
        return blended_losses(self.loss, np.array(self._outputs(X)), shares, targets)

    def relevance(self, X: Floats, weights: Floats) -> Floats:
        """Each column's share of the mean squared change in prediction when it is set to its mean."""
        rows = np.flatnonzero(weights)
        affordable = max(
            _CELLS_FOR_RELEVANCE // max(len(self.encoding.columns), 1), _FEWEST_ROWS_FOR_RELEVANCE
        )
        rows = rows[:: 1 + (len(rows) - 1) // (_ROWS_FOR_RELEVANCE if self.has_coefficients else affordable)]
        X, weights = X[rows], weights[rows]
        usual = self.predict(X)
        changes = np.array(
            [weights @ np.square(self._blend(each) - usual).sum(axis=1) for each in self._outputs_at_means(X)]
        )
        rounding = 1e-28 * weights @ np.square(usual).sum(axis=1)
        return changes / changes.sum() if changes.sum() > rounding else np.zeros_like(changes)

    def kept(self) -> Bools:
        """For each of the table's columns, whether any member reads it."""
        kept = np.zeros(len(self.encoding.columns), dtype=bool)
        for member in self.members:
            if member.features:  # such a member is never pruned
                kept[self.encoding.owners] = True
                continue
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

    @property
    def is_blend(self) -> bool:
        """Only the members of a blend have names."""
        return bool(self.members[0].name)

    @cached_property
    def has_coefficients(self) -> bool:
        """Whether this is one linear model of the encoded columns themselves."""
        first, width = self.members[0], len(self.encoding.owners)
        return (
            len(self.members) == 1
            and not first.features
            and capabilities.has_coefficients(first.model, width)
        )

    def _outputs(self, X: Floats) -> list[Floats]:
        inputs = {
            features: transformed(X, features) for features in {member.features for member in self.members}
        }
        outputs = [member.outputs(inputs[member.features]) for member in self.members]
        if self.extrapolation is None:
            return outputs
        line = self.extrapolation.member.outputs(X)
        low, high = self.encoding.ranges
        room = self.extrapolation.margin * (high - low)
        trend = np.square(line - self.extrapolation.member.outputs(np.clip(X, low - room, high + room)))
        gate = trend / (trend + self.extrapolation.error)
        return [each + gate * (line - each) for each in outputs]

    def _outputs_at_means(self, X: Floats) -> Iterator[list[Floats]]:
        """The members' outputs with each of the table's columns in turn set to its mean."""
        means, blocks = self.encoding.means, self.encoding.blocks
        if self.has_coefficients:
            (outputs,), (member,) = self._outputs(X), self.members
            slopes = member.scale * member.weights.reshape(-1, self.n_outputs)
            yield from ([outputs - (X[:, block] - means[block]) @ slopes[block]] for block in blocks)
            return
        changed = X.copy()
        for block in blocks:
            changed[:, block] = means[block]
            yield self._outputs(changed)
            changed[:, block] = X[:, block]

    def _blend(self, outputs: list[Floats]) -> Floats:
        pairs = zip(self.members, outputs, strict=True)
        return np.asarray(sum(member.share * self.loss.mean(each) for member, each in pairs))


def blended_losses(loss: Loss, outputs: Floats, shares: Floats, targets: Floats) -> Floats:
    """Each row's loss under the weighted mean of several predictions: `outputs` is (members, rows, outputs)."""
    if len(outputs) == 1:
        return loss.value(outputs[0], targets)
    if loss.is_categorical:  # the loss is -log p, and a probability near 1 would lose its digits in the link
        return -_log_mean(-np.array([loss.value(each, targets) for each in outputs]), shares)
    if not capabilities.has_link(loss):
        return loss.value(np.tensordot(shares, outputs, axes=1), targets)
    means = np.tensordot(shares, [loss.mean(each) for each in outputs], axes=1)
    return loss.value(capabilities.link(loss, means), targets)


def class_probabilities(means: Floats) -> Floats:
    """With two classes, the one output is the second's probability."""
    return np.hstack([1 - means, means]) if means.shape[1] == 1 else means


def _log_mean(logs: Floats, shares: Floats) -> Floats:
    """SciPy's `logsumexp` would take most of the time of choosing the shares."""
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.tensordot(shares, np.exp(logs - top), axes=1)))
