"""The default model: cross-validating the candidates, and training those that earn a share on all rows."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from modelsel._inference.intervals.calibration import OutOfFold, Validated
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._learners import stacking
from modelsel._learners.effects import linear_model
from modelsel._learners.entries import FALLBACK, Entry, Variant
from modelsel._learners.inputs import encoded
from modelsel._learners.learner import Learner
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.linear import line_ceiling
from modelsel._learners.out_of_fold import last_folds
from modelsel._learners.recalibration import correction
from modelsel._learners.rows import TrainingRows, counted, gain_unit, held_out, shared_work, with_offset
from modelsel._learners.straightness import is_plainly_linear
from modelsel._learners.trials import Trials
from modelsel._problem.loss_parameters import Predictions
from modelsel._runtime.deadline import is_out_of_time, seconds_left, share_of_time
from modelsel._search.result import with_loss
from modelsel._search.settling import ROUGH_CHANGE, Estimate, settled
from modelsel._search.step import Status

_ENOUGH_TO_VALIDATE = 2000  # rows, or events: further folds would hardly change the shares
_SHARE_FOR_LINEAR = 0.25  # of the time that is left
_SPARE_TIME = 3.0  # a limit of so many times the candidates' costs is spent on further folds


@attrs.frozen
class Blend(Learner):
    """The linear model comes first, so that there is a model however little time is left."""

    entries: Sequence[Entry]

    is_blend: ClassVar[bool] = True

    def fit(self, rows: TrainingRows) -> Learnt:
        is_alone = rows.design.reads_sparse or [entry.name for entry in self.entries] == [FALLBACK]
        with share_of_time(1 if is_alone else _SHARE_FOR_LINEAR):
            linear = rows.shared(linear_model)
        return _Blending(rows, linear, self.entries).fit()


def _line(linear: Learnt, rows: TrainingRows, share: float) -> Floats:
    """Give the weights of a linear model, with only a share of its slopes."""
    weights = linear.members[0].weights.reshape(-1, rows.n_outputs)
    return np.vstack([share * weights[:-1], weights[-1:]])


class _Round(NamedTuple):
    """The variants that were validated under one estimate of the loss."""

    rows: TrainingRows
    variants: list[Variant]
    shares: Floats

    @classmethod
    def of(cls, rows: TrainingRows, variants: list[Variant]) -> "_Round":
        at = held_out(rows)
        outputs = np.array([with_offset(rows, each.outputs, at) for each in variants])
        # The blend will be shifted too, so a variant's shift is no fault.
        if predictors.has_several(rows.loss):
            outputs += np.array(
                [correction(rows, rows.loss, at, each.outputs, False)[1][None] for each in variants]
            )
        shares = (
            stacking.shares(rows.loss, outputs, rows.targets[at], rows.weights[at], variants[0].is_constant)
            if variants
            else outputs
        )
        return cls(rows, variants, shares)

    def units(self) -> tuple[float, ...]:
        """Give the factor on each output of a mixture of classifiers. The balancing shift then centres them again."""
        rows, at, used = self.rows, held_out(self.rows), np.flatnonzero(self.shares)
        if not rows.loss.is_categorical or rows.loss.predictors or len(used) == 1:
            return ()
        outputs = np.array([self.variants[index].outputs for index in used])
        offset = with_offset(rows, np.zeros_like(outputs[0]), at)
        factor = stacking.confidence(
            rows.loss, outputs, offset, self.shares[used], rows.targets[at], rows.weights[at]
        )
        return (factor,) * rows.n_outputs

    def left_out(self) -> OutOfFold:
        at = held_out(self.rows)
        means = [
            predictors.pooled(self.rows.loss, with_offset(self.rows, each.outputs, at))
            for each in self.variants
        ]
        return OutOfFold(at, np.tensordot(self.shares, means, axes=1))


class _Blending:
    """One fit of the default model.

    If the loss has parameters to estimate, all candidates share one estimate. It is first the linear model's, and
    then that of the blend's predictions for rows left out, since a linear model takes what it misses for noise.
    """

    def __init__(self, rows: TrainingRows, linear: Learnt, entries: Sequence[Entry]) -> None:
        self._given, self._linear, self._entries = rows, linear, entries
        self._is_open = linear.results[0].loss is not rows.loss
        self._trials = Trials(entries)

    def fit(self) -> Learnt:
        given, (linear,) = self._given, self._linear.results
        if not given.design.width or not linear.validation_error:
            return self._fallback("there is nothing more to learn from these rows")
        if is_out_of_time():
            self._trials.status = Status.BUDGET
            return self._fallback("there was no time for more")
        try:
            rows = self._on_folds(_ENOUGH_TO_VALIDATE / (2 * gain_unit(given, 0.5) or 1))
        except InputError:
            return self._fallback("these rows are too few to split into folds")
        costs = self._trials.costs(rows, self._entries)
        if 1 < (spare := seconds_left() / (_SPARE_TIME * sum(costs.values()) + 1e-9)) < math.inf:
            rows = self._on_folds(spare * len(held_out(rows)))
            costs = self._trials.costs(rows, list(costs))
        if [entry.name for entry in costs] == [FALLBACK]:
            return self._fallback("no other candidate suits these rows" * (len(self._entries) > 1))
        if not any(entry.is_named for entry in costs) and is_plainly_linear(rows):
            return self._fallback("its residuals show nothing that the other candidates could learn")
        last = _Round.of(rows, self._trials.validate(rows, costs))
        if self._is_open and last.variants:
            last = settled(last, self._estimate, self._validate_again, ROUGH_CHANGE, 2)[0]
        while any(each.entry.name != FALLBACK for each in last.variants):
            if learnt := self._finished(last):
                return learnt
            last = _Round.of(last.rows, last.variants)
        return self._fallback(
            "there was no time for more"
            if self._trials.status is Status.BUDGET
            else "no other candidate gave a model"
        )

    def _on_folds(self, n_rows: float) -> TrainingRows:
        given = self._given
        rows = attrs.evolve(given, loss=self._linear.results[0].loss, folds=last_folds(given, n_rows))
        shared_work(rows).update({work: given.shared(work) for work in (encoded, linear_model)})
        return rows

    def _fallback(self, reason: str) -> Learnt:
        notes = [f"model: a linear model{', since ' * bool(reason)}{reason}", *self._trials.notes]
        shares = {entry.name: 0.0 for entry in self._entries} | {FALLBACK: 1.0}
        return attrs.evolve(
            with_members(self._linear, ceiling=line_ceiling(self._given)),
            notes=[*notes, *self._linear.notes],
            status=self._trials.status,
            shares=shares,
            line=_line(self._linear, self._given, 1.0),
        )

    def _estimate(self, last: _Round) -> Estimate:
        rows, (at, means) = last.rows, last.left_out()
        weights = rows.weights[at] * len(counted(rows)) / rows.weights[at].sum()
        return Estimate.of(
            self._given.loss,
            rows.loss,
            Predictions(capabilities.link(rows.loss, means), rows.targets[at], weights),
        )

    def _validate_again(self, last: _Round, estimate: Estimate) -> _Round | None:
        """Validate the candidates that have a share under a new estimate of the loss, if that differs much."""
        if estimate.change < ROUGH_CHANGE or self._trials.status is Status.BUDGET:
            return None
        with_share = {
            variant.entry for variant, share in zip(last.variants, last.shares, strict=True) if share
        }
        rows = attrs.evolve(last.rows, loss=estimate.loss)
        costs = self._trials.costs(rows, [each for each in self._entries if each in with_share])
        again = _Round.of(rows, self._trials.validate(rows, costs))
        return again if again.variants and self._trials.status is Status.CONVERGED else None

    def _finished(self, last: _Round) -> Learnt | None:
        """Train the variants that have a share. If one fails, take it off the list and return None."""
        rows, variants, shares = last
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        chosen = [variants[index] for index in order]
        found = self._trials.finish(rows, chosen)
        parts = [
            (each, float(shares[at]), part)
            for at, each, part in zip(order, chosen, found, strict=True)
            if part
        ]
        if len(parts) < len(chosen):
            variants.remove(chosen[found.index(None)])
            return None
        loss, linear = self._estimate(last).loss if self._is_open else rows.loss, rows.shared(linear_model)
        units = last.units()
        members = [
            attrs.evolve(each, share=share * each.share, units=units)
            for _, share, part in parts
            for each in part.members
        ]
        words = ", ".join(f"{share:.0%} {part.members[0].name}" for _, share, part in parts)
        flat = sum(share for variant, share, _ in parts if variant.is_constant)
        return Learnt(
            members=members,
            results=[with_loss(result, loss) for *_, part in parts for result in part.results],
            notes=[
                f"model: {words}",
                *self._trials.notes,
                *(note for *_, part in parts for note in part.notes),
            ],
            status=self._trials.status,
            loss=loss,
            shares={
                entry.name: sum((share for each, share, _ in parts if each.entry is entry), 0.0)
                for entry in self._entries
            },
            line=_line(linear, rows, 1 - flat**2),
            validated=Validated(last.left_out()),
            row_gradient=linear.row_gradient,
        )
