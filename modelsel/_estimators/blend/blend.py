"""Cross-validating the candidates, and training those that earn a share on all rows."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs
import numpy as np

from modelsel._estimators.blend import schedule, stacking
from modelsel._estimators.blend.entries import Entry, Variant, entries_of
from modelsel._estimators.blend.table import Table
from modelsel._estimators.outcome import Outcome, OutOfFold
from modelsel._estimators.predictor import Extrapolation
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, ModelselError
from modelsel._interfaces.loss import Loss
from modelsel._models.linear import Linear
from modelsel._problem.loss_parameters import Predictions
from modelsel._runtime.deadline import BudgetSpent, is_out_of_time, time_limit
from modelsel._search.result import with_loss
from modelsel._search.step import Status
from modelsel._search.strategy import strategy

_FALLBACK = "linear"
_ROUGH = 1e-3  # a tolerance for the linear model of many rows, where its decays hardly matter
_MANY_ROWS = 2000
_SHARE_FOR_LINEAR = 0.25  # of a time limit
_WORTH_VALIDATING_AGAIN = 0.25  # a change of the loss, as `Predictions.change` measures it
_MOST_ROUNDS = 3
_WORK_TO_VALIDATE = 0.85  # for the progress bar


def fit_blend(setup: Setup) -> Outcome:
    """The linear model comes first, so that there is a model however little time is left."""
    entries = entries_of(setup.candidates)
    is_rough = len(setup.y) > _MANY_ROWS and not setup.encoding.is_of_matrix
    tuning = strategy("auto", tol=_ROUGH) if is_rough else "auto"
    is_alone = setup.encoding.is_of_matrix or [entry.name for entry in entries] == [_FALLBACK]
    deadline = time.time() + (1 if is_alone else _SHARE_FOR_LINEAR) * (setup.deadline - time.time())
    linear = fit_single(attrs.evolve(setup, strategy=tuning, deadline=deadline), Linear())[0]
    return Blend(setup, linear, entries).fit()


class Blend:
    """One fit of the default model.

    If the loss has parameters to estimate, all candidates share one estimate. It is first the linear model's, and
    then that of the blend's predictions for rows left out, since a linear model takes what it misses for noise.
    """

    def __init__(self, setup: Setup, linear: Outcome, entries: Sequence[Entry]) -> None:
        self._setup, self._linear, self._entries = setup, linear, entries
        self._notes: dict[Entry, str] = {}
        self._status = Status.CONVERGED

    def fit(self) -> Outcome:
        if not self._setup.X.shape[1] or not self._linear.results[0].validation_error:
            return self._fallback("there is nothing more to learn from these rows")
        if time.time() >= self._setup.deadline:
            self._status = Status.BUDGET
            return self._fallback("there was no time for more")
        with time_limit(time.perf_counter() + self._setup.deadline - time.time()):
            try:
                table = Table.of(self._setup, self._linear)
            except InputError:
                return self._fallback("these rows are too few to split into folds")
            costs = self._costs(table, self._entries)
            if [entry.name for entry in costs] == [_FALLBACK]:
                return self._fallback("no other candidate suits these rows" * (len(self._entries) > 1))
            table, variants = self._settled(table, self._validate(table, costs))
            while variants:
                shares = self._shares(table, variants)
                if outcome := self._finished(table, variants, shares):
                    return outcome
        is_late = self._status is Status.BUDGET
        return self._fallback("there was no time for more" if is_late else "no candidate gave a model")

    def _fallback(self, reason: str) -> Outcome:
        notes = [f"model: a linear model{', since ' * bool(reason)}{reason}", *self._notes.values()]
        shares = {entry.name: 0.0 for entry in self._entries} | {_FALLBACK: 1.0}
        return attrs.evolve(
            self._linear, notes=[*notes, *self._linear.notes], status=self._status, shares=shares
        )

    def _costs(self, table: Table, entries: Sequence[Entry]) -> dict[Entry, float]:
        """Of the candidates that suit the rows."""
        costs = {}
        for entry in entries:
            with self._guarding(entry):
                costs[entry] = entry.cost(table)
        unsuited = [entry for entry, cost in costs.items() if math.isinf(cost)]
        if self._setup.candidates is not None:
            self._notes |= {
                entry: f"The candidate {entry.name} does not suit these rows." for entry in unsuited
            }
        return {entry: cost for entry, cost in costs.items() if entry not in unsuited}

    def _validate(self, table: Table, costs: dict[Entry, float]) -> list[Variant]:
        variants, waiting = list[Variant](), set(costs)
        for entry, seconds, done in schedule.turns(costs, self._setup.deadline):
            waiting.remove(entry)
            self._setup.show(f"trying {entry.name}", _WORK_TO_VALIDATE * done)
            with time_limit(time.perf_counter() + seconds), self._guarding(entry):
                for variant in entry.variants(table):
                    variants.append(variant)
                    table.rivals.append(variant.outputs)
            if entry in self._notes and variants and variants[-1].entry is entry:
                self._notes[entry] = f"The candidate {entry.name} could not try all of its variants."
        for entry in filter(waiting.__contains__, costs):
            self._ran_out_of_time(entry)
        return variants

    def _settled(self, table: Table, variants: list[Variant]) -> tuple[Table, list[Variant]]:
        """Those with a share are validated under a new estimate of the loss, while that differs much from the last."""
        for _ in range(_MOST_ROUNDS - 1 if variants and table.loss is not self._setup.loss else 0):
            shares = self._shares(table, variants)
            loss, change = self._estimate(table, variants, shares)
            if change < _WORTH_VALIDATING_AGAIN or self._status is Status.BUDGET:
                break
            with_share = {variant.entry for variant, share in zip(variants, shares, strict=True) if share}
            setup = attrs.evolve(self._setup, loss=loss)
            other = Table.of(setup, fit_single(setup, Linear())[0])
            again = self._validate(
                other, self._costs(other, [each for each in self._entries if each in with_share])
            )
            if self._status is not Status.CONVERGED or not again:
                break
            table, variants = other, again
        return table, variants

    def _shares(self, table: Table, variants: Sequence[Variant]) -> Floats:
        outputs, rows = np.array([each.outputs for each in variants]), table.held_out
        rng = np.random.default_rng([table.seed, 4])
        return stacking.shares(table.loss, outputs, table.targets[rows], table.weights[rows], rng)

    def _estimate(self, table: Table, variants: Sequence[Variant], shares: Floats) -> tuple[Loss, float]:
        """From this blend's predictions for the rows left out. Also gives how much the loss changes."""
        rows, outputs = table.held_out, capabilities.link(table.loss, _means(table, variants, shares))
        weights = table.weights[rows] * len(table.counted) / table.weights[rows].sum()
        predictions = Predictions(outputs, table.targets[rows], weights)
        estimate = predictions.estimate(self._setup.loss)
        return estimate, predictions.change(table.loss, estimate)

    def _finished(self, table: Table, variants: list[Variant], shares: Floats) -> Outcome | None:
        """None if a final fit fails. That variant is then taken off the list."""
        parts: list[tuple[Variant, float, Outcome]] = []
        for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
            variant, done = variants[index], len(parts) / np.count_nonzero(shares)
            self._setup.show(
                f"training {variant.entry.name}", _WORK_TO_VALIDATE + (1 - _WORK_TO_VALIDATE) * done
            )
            with self._guarding(variant.entry):
                parts.append((variant, float(shares[index]), variant.finish()))
                continue
            variants.remove(variant)
            return None
        is_open = table.loss is not self._setup.loss
        loss = self._estimate(table, variants, shares)[0] if is_open else table.loss
        out_of_fold = OutOfFold(table.held_out, _means(table, variants, shares))
        return attrs.evolve(self._joined(table, parts, loss), out_of_fold=out_of_fold)

    def _joined(self, table: Table, parts: Sequence[tuple[Variant, float, Outcome]], loss: Loss) -> Outcome:
        members = [
            attrs.evolve(each, share=share * each.share) for _, share, part in parts for each in part.members
        ]
        shares = {entry.name: 0.0 for entry in self._entries}
        for variant, share, _ in parts:
            shares[variant.entry.name] += share
        words = ", ".join(f"{share:.0%} {part.members[0].name}" for _, share, part in parts)
        error = table.linear.results[0].validation_error / table.n_outputs
        return Outcome(
            sorted(members, key=lambda member: member.model is None),  # so they pair with the results
            [with_loss(result, loss) for *_, part in parts for result in part.results],
            [f"model: {words}", *self._notes.values(), *(note for *_, part in parts for note in part.notes)],
            self._status,
            # Log odds and log rates that grow without end would do more harm than flat ones.
            Extrapolation(table.linear.members[0], error) if capabilities.is_squared_error(loss) else None,
            shares=shares,
            loss=loss,
        )

    @contextmanager
    def _guarding(self, entry: Entry) -> Iterator[None]:
        """A candidate that fails, or that runs out of time, does not end the fit."""
        try:
            yield
        except BudgetSpent:
            self._ran_out_of_time(entry)
        except Exception as error:
            reason = str(error) if isinstance(error, ModelselError) else f"{type(error).__name__}: {error}"
            self._notes[entry] = f"The candidate {entry.name} failed, and was dropped. {reason}"
        if is_out_of_time():
            self._status = Status.BUDGET

    def _ran_out_of_time(self, entry: Entry) -> None:
        self._notes[entry], self._status = (
            f"There was too little time for the candidate {entry.name}.",
            Status.BUDGET,
        )


def _means(table: Table, variants: Sequence[Variant], shares: Floats) -> Floats:
    return np.tensordot(shares, [table.loss.mean(each.outputs) for each in variants], axes=1)
