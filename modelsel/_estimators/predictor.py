"""A fitted estimator's models, without anything of how they were found."""

from functools import cached_property

import attrs
import numpy as np
from scipy.sparse import issparse

from modelsel._estimators.features import Effects, Feature
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._tables import limits
from modelsel._tables.encoding import Encoding

_ROWS_AT_ONCE = 20_000  # of a blend, whose features can be far wider than the table

_Known = dict[tuple[Feature, ...], Matrix]


@attrs.frozen(eq=False, kw_only=True)
class Member:
    """One trained model of a blend.

    Attributes:
        model: None if the last of its features gives the outputs, as trees do.
        features: What it reads in place of the encoded columns, each made from the one before.
        scale: What its outputs are multiplied by, if it was trained on scaled targets.
        base: The member whose outputs it corrects, and adds to its own.
        floor, ceiling: The least and the most that an output may be.
        share: Its part of the blend.
        name: Its kind among those of the blend.
    """

    model: Model | None = None
    weights: Floats = attrs.Factory(lambda: np.zeros(0))
    mask: Bools = attrs.Factory(lambda: np.zeros(0, dtype=bool))
    features: tuple[Feature, ...] = ()
    scale: float = 1.0
    base: "Member | None" = None
    floor: float | None = None
    ceiling: float | None = None
    share: float = 1.0
    name: str = ""

    def outputs(self, X: Matrix, known: _Known | None = None) -> Floats:
        """For encoded rows. `known` holds their features, which members share."""
        known = {} if known is None else known
        inputs = X
        for count, feature in enumerate(self.features, 1):
            if (chain := self.features[:count]) not in known:
                known[chain] = feature(inputs)
            inputs = known[chain]
        own = inputs if self.model is None else self.model.outputs(self.weights, readable(inputs, self.model))
        outputs: Floats = self.scale * own + (self.base.outputs(X, known) if self.base else 0.0)
        return bounded(outputs, self.floor, self.ceiling)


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

    def predict(self, X: Matrix) -> Floats:
        """The mean of y for encoded rows, with one column per output."""
        return self.blend(self.outputs(X))

    def losses(self, X: Matrix, targets: Floats) -> Floats:
        """The loss of each encoded row."""
        shares = np.array([member.share for member in self.members])
        return blended_losses(self.loss, np.array(self.outputs(X)), shares, targets)

    def kept(self) -> Bools:
        """For each of the table's columns, whether any member reads it."""
        return self.reading(None)

    def reading(self, mask: Bools | None) -> Bools:
        """The same, if a single member had this mask in place of its own."""
        kept = np.zeros(len(self.encoding.columns), dtype=bool)
        for member in self.members:
            owners: Ints | None
            match member.features:
                case ():
                    owners = self.encoding.owners
                case (Effects() as effects,):
                    owners = self.encoding.owners[effects.sources]
                case _:
                    owners = None
            if owners is not None and member.model is not None:
                inputs = member.model.layout(len(owners), self.n_outputs).input
                if (inputs >= 0).any():
                    kept[owners[inputs[(member.mask if mask is None else mask) & (inputs >= 0)]]] = True
                    continue
            kept[self.encoding.owners] = True  # no weight of such a member belongs to one column
        return kept

    def coefficients(self) -> tuple[Floats, Floats]:
        """A single linear member's slopes, a row per encoded column, and intercepts, in the table's units."""
        means, scales = self.encoding.units
        slopes, biases = self.slopes[: len(scales)] / scales[:, None], self.slopes[len(scales) :].sum(axis=0)
        return slopes, (biases - means @ slopes if self.encoding.centred else biases)

    @cached_property
    def slopes(self) -> Floats:
        """A single linear member's weights, with a row for each encoded column and then one for any biases."""
        (member,) = self.members
        return member.scale * member.weights.reshape(-1, self.n_outputs)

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
            and first.model is not None
            and capabilities.has_coefficients(first.model, width)
        )

    def outputs(self, X: Matrix) -> list[Floats]:
        """Those of each member, for encoded rows."""
        if self.is_blend and X.shape[0] > _ROWS_AT_ONCE:
            parts = [self.outputs(X[at : at + _ROWS_AT_ONCE]) for at in range(0, X.shape[0], _ROWS_AT_ONCE)]
            return [np.concatenate(each) for each in zip(*parts, strict=True)]
        known: _Known = {}
        outputs = [member.outputs(X, known) for member in self.members]
        if self.extrapolation is None:
            return outputs
        line = self.extrapolation.member.outputs(X)
        low, high = self.encoding.ranges
        room = self.extrapolation.margin * (high - low)
        trend = np.square(line - self.extrapolation.member.outputs(_clipped(X, low - room, high + room)))
        gate = trend / (trend + self.extrapolation.error)
        return [each + gate * (line - each) for each in outputs]

    def blend(self, outputs: list[Floats]) -> Floats:
        """The mean of y, from the outputs of each member."""
        pairs = zip(self.members, outputs, strict=True)
        return np.asarray(sum(member.share * self.loss.mean(each) for member, each in pairs))


def bounded(outputs: Floats, floor: float | None, ceiling: float | None) -> Floats:
    return outputs.clip(-np.inf if floor is None else floor, np.inf if ceiling is None else ceiling)


def readable(X: Matrix, model: Model) -> Matrix:
    """X, made dense for a model that cannot read it otherwise."""
    return made_dense(X) if not capabilities.accepts_sparse(model) else X


def made_dense(X: Matrix) -> Floats:
    if issparse(X):
        limits.check_cells(X.shape[0], X.shape[1], "dense encoded columns")
        return np.asarray(X.toarray())
    return np.asarray(X)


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


def _clipped(X: Matrix, low: Floats, high: Floats) -> Matrix:
    if not issparse(X):
        return np.clip(X, low, high)
    clipped = X.copy()
    clipped.data = np.clip(X.data, low[X.indices], high[X.indices])
    return clipped


def _log_mean(logs: Floats, shares: Floats) -> Floats:
    """SciPy's `logsumexp` would take most of the time of choosing the shares."""
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.tensordot(shares, np.exp(logs - top), axes=1)))
