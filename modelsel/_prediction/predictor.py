"""A fitted estimator's models, without anything of how they were found."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from modelsel._design.design import Design
from modelsel._design.encoding import Encoding
from modelsel._design.matrices import made_dense
from modelsel._design.saved import Feature, applied
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._prediction.baseline import Baseline
from modelsel._prediction.extrapolation import Edges
from modelsel._prediction.features import CandidateOutputs, Effects
from modelsel._prediction.forecast import Forecast
from modelsel._runtime.threads import map_on_threads

_ROWS_AT_ONCE = 10_240  # features can be far wider than the table


@attrs.frozen(eq=False, kw_only=True)
class Member:
    """One trained model of a blend. Its outputs leave out the design's offset.

    Attributes:
        model: None if the last of its features gives the outputs, as trees do.
        pruned: The positions of the weights that are held at 0.
        features: The steps from a table's values to what the model reads.
        scale: What its outputs are multiplied by, if it was trained on scaled targets.
        base: The member whose outputs it corrects, and adds to its own.
        floor, ceiling: The least and the most that an output may be.
        units: For each of several targets, a last factor on the outputs. One output can so be given its place.
        share: Its part of the blend.
        name: Its kind among those of the blend.
    """

    model: Model | None = None
    weights: Floats = attrs.Factory(lambda: np.zeros(0))
    pruned: Ints = attrs.Factory(lambda: np.arange(0))
    features: tuple[Feature, ...] = ()
    scale: float = 1.0
    base: "Member | None" = None
    floor: float | None = None
    ceiling: float | None = None
    units: tuple[float, ...] = ()
    share: float = 1.0
    name: str = ""

    @property
    def mask(self) -> Bools:
        return ~np.isin(np.arange(len(self.weights)), self.pruned)

    @property
    def is_thread_safe(self) -> bool:
        """A plugin's candidate makes no such promise."""
        return (
            self.model.is_thread_safe if self.model else not isinstance(self.features[-1], CandidateOutputs)
        )

    def outputs(self, values: Matrix, known: dict[Any, Matrix] | None = None) -> Floats:
        """`known` keeps the features and bases of these rows, which members share."""
        known = {} if known is None else known
        if self not in known:
            features, last = self._steps
            outputs = self.scale * last(applied(features, values, known))
            outputs += self.base.outputs(values, known) if self.base else 0.0
            outputs = bounded(outputs, self.floor, self.ceiling)
            known[self] = outputs * self.units if self.units else outputs
        return np.asarray(known[self])

    @cached_property
    def _steps(self) -> tuple[tuple[Feature, ...], Callable[[Matrix], Floats]]:
        """The features to compute, and the function that turns the last of them into outputs."""
        if (model := self.model) is None:
            return self.features, np.asarray
        if (
            self.features
            and isinstance(last := self.features[-1], Design)
            and (folded := last.folded(self.weights))
        ):
            return self.features[:-1], folded
        readable = (lambda X: X) if capabilities.accepts_sparse(model) else made_dense
        return self.features, lambda X: model.outputs(self.weights, readable(X))


@attrs.frozen(eq=False)
class Extrapolation:
    """In files of format versions 1 to 4, a linear model of `encoding` for rows beyond the training range.

    It takes over as the trend that they miss there outgrows its own mean squared `error`. The trend
    counts from a `margin` beyond each range: among collinear columns, one that is a little out tells nothing.
    """

    encoding: Encoding
    member: Member
    error: float
    margin: float = 0.2

    def moved(self, outputs: list[Floats], values: Floats, known: dict[Any, Matrix]) -> list[Floats]:
        slopes = self.member.scale * self.member.weights.reshape(self.encoding.width + 1, -1)
        trend = np.square(self.encoding.beyond(values, self.margin, slopes))
        if not trend.any():
            return outputs
        line, gate = self.member.outputs(values, known), trend / (trend + self.error)
        return [each + gate * (line - each) for each in outputs]


@attrs.frozen(eq=False)
class Predictor:
    """The weighted mean of its members' predictions. Its methods take the values that `design` reads of a table.

    Attributes:
        shift: What is added to each output, so that the totals balance, or a scale suits new rows.
    """

    design: Design
    loss: Loss
    members: tuple[Member, ...]
    n_outputs: int
    extrapolation: Extrapolation | None = None
    edges: Edges | None = None
    shift: tuple[float, ...] = ()
    forecast: Forecast | None = None
    baseline: Baseline | None = None

    def predict(self, values: Matrix) -> Floats:
        """Give the mean of y, with one column per output."""
        return self.blend(self.outputs(values))

    def pooled_outputs(self, values: Matrix) -> Floats:
        """Give the outputs of the blend as a whole."""
        outputs = self.outputs(values)
        return outputs[0] if len(outputs) == 1 else capabilities.link(self.loss, self.pool(outputs))

    def offset(self, values: Matrix) -> Floats | None:
        return None if (given := self.design.offset(values)) is None else predictors.placed(self.loss, given)

    def losses(self, values: Matrix, targets: Floats) -> Floats:
        shares = np.array([member.share for member in self.members])
        return blended_losses(self.loss, np.array(self.outputs(values)), shares, targets)

    def outputs(self, values: Matrix) -> list[Floats]:
        """Give each member's outputs, with the offset."""
        if (n_rows := values.shape[0]) > _ROWS_AT_ONCE:
            blocks = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, n_rows, _ROWS_AT_ONCE)]
            run = map_on_threads if self.is_thread_safe else map
            parts = run(lambda block: self.outputs(values[block]), blocks)
            return [np.concatenate(each) for each in zip(*parts, strict=True)]
        if self.forecast is None or not (is_beyond := self.forecast.is_beyond(values)).any():
            return self._of_members(values)
        outputs = np.empty((len(self.members), n_rows, self.n_outputs))
        outputs[:, is_beyond] = self.forecast.outputs(values[is_beyond], self.mean_outputs)
        if not is_beyond.all():
            outputs[:, ~is_beyond] = self._of_members(values[~is_beyond])
        return list(outputs)

    def mean_outputs(self, values: Floats) -> Floats:
        """Average the members' outputs on the link's scale, without any forecast."""
        blocks = (
            self._of_members(values[at : at + _ROWS_AT_ONCE]) for at in range(0, len(values), _ROWS_AT_ONCE)
        )
        shares = [member.share for member in self.members]
        return np.concatenate([np.tensordot(shares, each, axes=1) for each in blocks])

    def _of_members(self, values: Matrix) -> list[Floats]:
        known: dict[Any, Matrix] = {}
        held, trend = self.edges.held(values) if self.edges else (values, None)
        outputs = [member.outputs(held, known) for member in self.members]
        outputs = self.extrapolation.moved(outputs, values, known) if self.extrapolation else outputs
        for added in (trend, self.shift or None, self.offset(values)):
            outputs = outputs if added is None else [each + added for each in outputs]
        return outputs

    def blend(self, outputs: list[Floats]) -> Floats:
        """Give the mean of y, from the outputs of each member."""
        return predictors.means(self.loss, self.pool(outputs))

    def pool(self, outputs: list[Floats]) -> Floats:
        pairs = zip(self.members, outputs, strict=True)
        return np.asarray(sum(member.share * predictors.pooled(self.loss, each) for member, each in pairs))

    def kept(self, mask: Bools | None = None) -> Bools:
        """Tell for each of the table's columns whether any member reads it, or would with this mask."""
        is_read = np.zeros(self.design.width, dtype=bool)
        for member in self.members:
            is_read[self._columns_read(member, member.mask if mask is None else mask)] = True
        return self.design.reading(is_read)

    @property
    def is_thread_safe(self) -> bool:
        return all(member.is_thread_safe for member in self.members)

    @property
    def is_blend(self) -> bool:
        """Only the members of a blend have names."""
        return bool(self.members[0].name)

    @cached_property
    def is_linear(self) -> bool:
        """Whether this is one linear model of the design matrix itself."""
        first, *others = self.members
        is_direct = not others and first.features == (self.design,)
        return (
            is_direct
            and first.model is not None
            and capabilities.has_coefficients(first.model, self.design.width)
        )

    @cached_property
    def slopes(self) -> Floats:
        """If it `is_linear`, its weights, with a row for each column of the matrix and then one for any biases."""
        (member,) = self.members
        return member.scale * member.weights.reshape(-1, self.n_outputs) * (member.units or 1)

    def _columns_read(self, member: Member, mask: Bools) -> Ints:
        every = np.arange(self.design.width)
        match member.features:
            case (design,) | (design, Effects()) if design is self.design and member.model is not None:
                sources = last.sources if isinstance(last := member.features[-1], Effects) else every
                inputs = member.model.layout(len(sources), self.n_outputs - member.units.count(0)).input
                if (inputs >= 0).any():
                    return sources[inputs[mask & (inputs >= 0)]]
        return every  # no weight of such a member belongs to one column


def bounded(outputs: Floats, floor: float | None, ceiling: float | None) -> Floats:
    outputs = outputs if floor is None else np.maximum(outputs, floor)
    return outputs if ceiling is None else np.minimum(outputs, ceiling)


def blended_losses(
    loss: Loss, outputs: Floats, shares: Floats, targets: Floats, weights: Floats | None = None
) -> Floats:
    """Each row's loss under the weighted mean of several predictions: `outputs` is (members, rows, outputs)."""
    return losses_by_shares(loss, outputs, targets, weights)(shares)


def losses_by_shares(
    loss: Loss, outputs: Floats, targets: Floats, weights: Floats | None
) -> Callable[[Floats], Floats]:
    """Prepare `blended_losses` for many shares. The weights matter only if the rows depend on each other."""
    if loss.predictors:
        values = predictors.row_values(loss, targets, np.ones(len(targets)) if weights is None else weights)
        return lambda shares: values(np.tensordot(shares, outputs, axes=1))
    if len(outputs) == 1:
        return lambda _: loss.value(outputs[0], targets)
    if loss.is_categorical:  # the loss is -log p, and a probability near 1 would lose its digits in the link
        least = (losses := np.array([loss.value(each, targets) for each in outputs])).min(axis=0)
        ratios = np.exp(least - losses)
        return lambda shares: least - np.log(shares @ ratios)
    if not capabilities.has_link(loss):
        return lambda shares: loss.value(np.tensordot(shares, outputs, axes=1), targets)
    means = np.array([loss.mean(each) for each in outputs])
    return lambda shares: loss.value(capabilities.link(loss, np.tensordot(shares, means, axes=1)), targets)


def class_probabilities(means: Floats) -> Floats:
    """With two classes, the one output is the second's probability."""
    return np.hstack([1 - means, means]) if means.shape[1] == 1 else means
