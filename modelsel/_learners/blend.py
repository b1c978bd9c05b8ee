"""The default model: cross-validating the candidates, and training those that earn a share on all rows."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from modelsel._inference.intervals.calibration import OutOfFold, Validated
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, ModelselError
from modelsel._interfaces.quoting import Quoting
from modelsel._learners import stacking
from modelsel._learners.constant import constant_trial
from modelsel._learners.effects import linear_model
from modelsel._learners.entries import Entry, Variant
from modelsel._learners.inputs import encoded
from modelsel._learners.learner import Learner
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.linear import line_ceiling
from modelsel._learners.out_of_fold import all_folds, enough
from modelsel._learners.rows import TrainingRows, counted, held_out, shared_work, show, with_offset
from modelsel._problem.loss_parameters import Predictions
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time, seconds_left, share_of_time, time_limit
from modelsel._search.result import with_loss
from modelsel._search.settling import ROUGH_CHANGE, Estimate, settled
from modelsel._search.step import Status

_FALLBACK = "linear"
_ENOUGH_TO_VALIDATE = 2000  # rows: further folds would not change the shares
_SHARE_FOR_LINEAR, _SHARE_TO_VALIDATE = 0.25, 0.75  # of the time that is left: the final fits take the rest
_MOST_HURRY = 4.0  # a candidate with a smaller part of its cost than one in so many gets nowhere
_SLACK = 3.0  # on a candidate's cost, which is only rough
_WORK_TO_VALIDATE = 0.85  # for the progress bar


@attrs.frozen
class Blend(Learner):
    """The linear model comes first, so that there is a model however little time is left."""

    entries: Sequence[Entry]

    is_blend: ClassVar[bool] = True

    def fit(self, rows: TrainingRows) -> Learnt:
        is_alone = rows.design.reads_sparse or [entry.name for entry in self.entries] == [_FALLBACK]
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
        at, rng = held_out(rows), np.random.default_rng([rows.seed, 4])
        outputs = np.array([with_offset(rows, each.outputs, at) for each in variants])
        shares = (
            stacking.shares(
                rows.loss, outputs, rows.targets[at], rows.weights[at], rng, variants[0].is_constant
            )
            if variants
            else outputs
        )
        return cls(rows, variants, shares)

    def left_out(self) -> OutOfFold:
        at = held_out(self.rows)
        means = [self.rows.loss.mean(with_offset(self.rows, each.outputs, at)) for each in self.variants]
        return OutOfFold(at, np.tensordot(self.shares, means, axes=1))


class _Blending:
    """One fit of the default model.

    If the loss has parameters to estimate, all candidates share one estimate. It is first the linear model's, and
    then that of the blend's predictions for rows left out, since a linear model takes what it misses for noise.
    """

    def __init__(self, rows: TrainingRows, linear: Learnt, entries: Sequence[Entry]) -> None:
        self._given, self._linear, self._entries = rows, linear, entries
        self._is_open = linear.results[0].loss is not rows.loss
        self._notes: dict[Entry, str] = {}
        self._status = Status.CONVERGED

    def fit(self) -> Learnt:
        given, (linear,) = self._given, self._linear.results
        if not given.design.width or not linear.validation_error:
            return self._fallback("there is nothing more to learn from these rows")
        if is_out_of_time():
            self._status = Status.BUDGET
            return self._fallback("there was no time for more")
        try:  # in time order, the last folds are the latest
            folds = enough(all_folds(given)[::-1], _ENOUGH_TO_VALIDATE)[::-1]
        except InputError:
            return self._fallback("these rows are too few to split into folds")
        rows = attrs.evolve(given, loss=linear.loss, folds=folds)
        shared_work(rows).update({work: given.shared(work) for work in (encoded, linear_model)})
        costs = self._costs(rows, self._entries)
        if [entry.name for entry in costs] == [_FALLBACK]:
            return self._fallback("no other candidate suits these rows" * (len(self._entries) > 1))
        last = self._validate(rows, costs)
        if self._is_open and last.variants:
            last = settled(last, self._estimate, self._validate_again, ROUGH_CHANGE, 2)[0]
        while any(each.entry.name != _FALLBACK for each in last.variants):
            if learnt := self._finished(last):
                return learnt
            last = _Round.of(last.rows, last.variants)
        return self._fallback(
            "there was no time for more"
            if self._status is Status.BUDGET
            else "no other candidate gave a model"
        )

    def _fallback(self, reason: str) -> Learnt:
        notes = [f"model: a linear model{', since ' * bool(reason)}{reason}", *self._notes.values()]
        shares = {entry.name: 0.0 for entry in self._entries} | {_FALLBACK: 1.0}
        return attrs.evolve(
            with_members(self._linear, ceiling=line_ceiling(self._given)),
            notes=[*notes, *self._linear.notes],
            status=self._status,
            shares=shares,
            line=_line(self._linear, self._given, 1.0),
        )

    def _costs(self, rows: TrainingRows, entries: Sequence[Entry]) -> dict[Entry, float]:
        """Ask each candidate for its cost, and leave out those that do not suit the rows."""
        costs = {}
        for entry in entries:
            with self._guarding(entry):
                if math.isfinite(cost := entry.cost(rows)):
                    costs[entry] = cost
                elif entry.is_named:
                    takes_none = rows.offset is not None and not entry.candidate.accepts_offset
                    reason = "takes no exposure or offset" if takes_none else "does not suit these rows"
                    self._notes[entry] = f"The candidate {entry.name} {reason}."
        return costs

    def _validate(self, rows: TrainingRows, costs: dict[Entry, float]) -> _Round:
        """Divide the time by the costs. Where it is short, the candidates that were listed last give way."""
        variants, total = list[Variant](), sum(costs.values())
        end, planned = time.perf_counter() + _SHARE_TO_VALIDATE * seconds_left(), total
        for entry, cost in costs.items():
            left = end - time.perf_counter()
            if cost > _MOST_HURRY * left:
                self._ran_out_of_time(entry)
            else:
                show(rows, f"trying {entry.name}", _WORK_TO_VALIDATE * (1 - planned / total))
                seconds = min(max(_SLACK * cost, left * cost / planned), left)
                with time_limit(time.perf_counter() + seconds), self._guarding(entry):
                    if entry.name == _FALLBACK:
                        variants.insert(0, Variant(entry, *constant_trial(rows), is_constant=True))
                    for variant in entry.variants(rows):
                        variants.append(variant)
                        rows.rivals.append(variant.outputs)
                if entry in self._notes and variants and variants[-1].entry is entry:
                    self._notes[entry] = f"The candidate {entry.name} could not try all of its variants."
            planned -= cost
        return _Round.of(rows, variants)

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
        if estimate.change < ROUGH_CHANGE or self._status is Status.BUDGET:
            return None
        with_share = {
            variant.entry for variant, share in zip(last.variants, last.shares, strict=True) if share
        }
        rows = attrs.evolve(last.rows, loss=estimate.loss)
        again = self._validate(
            rows, self._costs(rows, [each for each in self._entries if each in with_share])
        )
        return again if again.variants and self._status is Status.CONVERGED else None

    def _finished(self, last: _Round) -> Learnt | None:
        """Train the variants that have a share. If one fails, take it off the list and return None."""
        (rows, variants, shares), parts = last, list[tuple[Variant, float, Learnt]]()
        for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
            variant, done = variants[index], len(parts) / np.count_nonzero(shares)
            show(rows, f"training {variant.entry.name}", _WORK_TO_VALIDATE + (1 - _WORK_TO_VALIDATE) * done)
            with self._guarding(variant.entry):
                parts.append((variant, float(shares[index]), variant.finish()))
                continue
            variants.remove(variant)
            return None
        loss, linear = self._estimate(last).loss if self._is_open else rows.loss, rows.shared(linear_model)
        members = [
            attrs.evolve(each, share=share * each.share) for _, share, part in parts for each in part.members
        ]
        words = ", ".join(f"{share:.0%} {part.members[0].name}" for _, share, part in parts)
        flat = sum(share for variant, share, _ in parts if variant.is_constant)
        return Learnt(
            members=members,
            results=[with_loss(result, loss) for *_, part in parts for result in part.results],
            notes=[
                f"model: {words}",
                *self._notes.values(),
                *(note for *_, part in parts for note in part.notes),
            ],
            status=self._status,
            loss=loss,
            shares={
                entry.name: sum((share for each, share, _ in parts if each.entry is entry), 0.0)
                for entry in self._entries
            },
            line=_line(linear, rows, 1 - flat**2),
            validated=Validated(last.left_out()),
            row_gradient=linear.row_gradient,
        )

    @contextmanager
    def _guarding(self, entry: Entry) -> Iterator[None]:
        """Drop a candidate that runs out of time or refuses the rows, and a plugin's that fails. Our own bugs raise."""
        dropping = InputError if type(entry.candidate).__module__.startswith("modelsel.") else Exception
        try:
            yield
        except BudgetSpent:
            self._ran_out_of_time(entry)
        except dropping as error:
            reason = str(error) if isinstance(error, ModelselError) else f"{type(error).__name__}: {error}"
            told = f"The candidate {entry.name} failed, and was dropped."
            self._notes[entry] = Quoting(f"{told} {reason}", told)
        if is_out_of_time():
            self._status = Status.BUDGET

    def _ran_out_of_time(self, entry: Entry) -> None:
        self._notes[entry], self._status = (
            f"There was too little time for the candidate {entry.name}.",
            Status.BUDGET,
        )
