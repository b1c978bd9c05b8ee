"""Cross-validating the candidates, and training those that earn a share on all rows."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import cycle

import attrs
import numpy as np
from joblib import Parallel, delayed

from modelsel._estimators.blend import candidates, stacking
from modelsel._estimators.blend.candidates import BASELINE, LINEAR, Candidate
from modelsel._estimators.blend.training import Job, train
from modelsel._estimators.cross_fitting import copied_columns, cross_fitted, summarized_blocks
from modelsel._estimators.outcome import Outcome, OutOfFold, in_units
from modelsel._estimators.predictor import Extrapolation, Member, made_dense
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._problem.loss_parameters import Predictions
from modelsel._problem.problem import Problem, copy_of, folds_of, task_of
from modelsel._registry.pickling import ByValue
from modelsel._search.result import Result, with_loss
from modelsel._search.settling import carried_over
from modelsel._search.step import Status
from modelsel._tables import limits

_FEWEST_ROWS = 25
_MOST_LINEAR_WEIGHTS = 2000
_MOST_ROWS_TO_VALIDATE = 10_000
_MOST_ROWS_FOR_NETS = 40_000
_SHARE_PER_NET = 0.1  # averaging more nets does little for a small part of the blend
_NEAR_TIE = 1.1  # times the lowest error
_ERROR_TO_WIDEN_AGAIN = 0.6
_LEAST_USE_TO_WIDEN = 0.7  # the share of a net's weights that the data determine
_WORTH_VALIDATING_AGAIN = 0.25  # a change of the loss, as `Predictions.change` measures it
_MOST_REVALIDATIONS = 2
# Gaps to the best net's log evidence, per row.
_BAD_MINIMUM = 0.1
_WORTH_A_SECOND_START = 0.2  # wider, since folds differ in their rows too


@attrs.frozen(eq=False)
class CrossValidated:
    """A candidate's result on each fold, and its outputs for the rows that each fold left out."""

    candidate: Candidate
    problem: Problem
    scale: float
    results: Sequence[Result]
    outputs: Floats
    error: float


def fit_blend(setup: Setup) -> Outcome:
    linear = fit_single(setup, LINEAR.model)[0]  # first, so that there is a model however little time is left
    (result,) = linear.results
    encoding, n_outputs = setup.encoding, setup.n_outputs
    width = len(copied_columns(encoding)) + len(summarized_blocks(encoding)) * n_outputs
    if not width or not result.validation_error:
        reason = "there is nothing more to learn from these rows"
    elif np.count_nonzero(setup.weights) < _FEWEST_ROWS:
        reason = f"nets need at least {_FEWEST_ROWS} rows"
    elif encoding.is_of_matrix:
        reason = "X is a large sparse matrix"
    elif (width + 1) * n_outputs > _MOST_LINEAR_WEIGHTS or width * len(setup.weights) > limits.MOST_CELLS:
        reason = "the table is too wide for nets"
    else:
        return Blend(setup, linear).fit()
    return attrs.evolve(linear, notes=[f"model: a linear model, since {reason}", *linear.notes])


class Blend:
    """One fit of the default model.

    If the loss has parameters to estimate, all candidates share one estimate. It is first the linear model's, and
    then that of the best predictions for rows left out, since a linear model takes what it misses for noise.
    """

    def __init__(self, setup: Setup, linear: Outcome) -> None:
        self._given, setup = setup, attrs.evolve(setup, loss=linear.results[0].loss)
        self._setup, self._linear, self._rng = setup, linear, np.random.default_rng([setup.seed, 4])
        self._targets, self._status = setup.loss.targets(setup.y), Status.CONVERGED
        self._order = self._rng.permutation(np.flatnonzero(setup.weights))
        self._sample = np.sort(self._order[:_MOST_ROWS_TO_VALIDATE])
        splits = task_of(setup.problem(LINEAR.model, leave_one_out=False)[0]).splits
        self._splits, self._go_forward = splits.within(self._sample).pairs, splits.go_forward
        self._held_out = np.concatenate([rows for _, rows in self._splits])

    def fit(self) -> Outcome:
        validated = self._validate_linear() if time.time() < self._setup.deadline else []
        if not validated:
            notes = ["model: a linear model, since there was no time for more", *self._linear.notes]
            return attrs.evolve(self._linear, notes=notes, status=Status.BUDGET)
        X, n_outputs = self._setup.X[self._sample], self._targets.shape[1]
        validated += self._cross_validate(
            [BASELINE] * self._go_forward + candidates.first_round(X, n_outputs)
        )
        validated = self._settled(validated)
        # Plain nets come first and win a near tie: the kinks of rank-scaled columns spoil a very close fit.
        near = _NEAR_TIE * min(each.error for each in validated)
        if nets := [each for each in validated if each.candidate.width and each.error <= near]:
            validated += self._widen(nets[0], X)
        shares = self._shares(validated)
        if self._has_open_loss and shares[1:].any():
            validated = self._under(self._estimate(validated, shares)[0], validated)
        chosen = [
            (validated[index], shares[index]) for index in np.argsort(-shares, kind="stable") if shares[index]
        ]
        parts = [self._finish(*pair) for pair in chosen]
        error = self._linear.results[0].validation_error / n_outputs
        results = [result for part in parts for result in part.results]
        # How the linear model was tuned is no news here, but trouble with it is, and so are dropped inputs.
        remarks = [note for part in parts for note in part.notes if not note.startswith("auto:")]
        if any(result.selection_frequency is not None for result in results):
            remarks.append("The linear model uses only a subset of the inputs.")
        return Outcome(
            [member for part in parts for member in part.members],
            # A model that there was no time to finish was trained under an earlier estimate.
            [with_loss(result, self._setup.loss) for result in results] if shares[1:].any() else results,
            ["model: " + ", ".join(f"{share:.0%} {each.candidate.name}" for each, share in chosen), *remarks],
            self._status,
            # Log odds and log rates that grow without end would do more harm than flat ones.
            Extrapolation(self._linear.members[0], error)
            if capabilities.is_squared_error(self._setup.loss)
            else None,
            out_of_fold=OutOfFold(
                self._held_out,
                np.tensordot(shares, [self._setup.loss.mean(each.outputs) for each in validated], 1),
            ),
        )

    def _validate_linear(self) -> list[CrossValidated]:
        """This also turns the rows into the dense ones that the other candidates read."""
        if not summarized_blocks(self._setup.encoding):
            self._setup = attrs.evolve(self._setup, X=made_dense(self._setup.X))
            return self._cross_validate([LINEAR])
        self._setup, outputs = cross_fitted(self._setup, self._linear.results[0])
        problem = self._setup.problem(LINEAR.model)[0]
        return [self._scored(LINEAR, problem, 1.0, self._linear.results, outputs[self._held_out])]

    def _cross_validate(self, tried: Sequence[Candidate]) -> list[CrossValidated]:
        """Those for which there was time."""
        validated = []
        for candidate in tried:
            problem, scale = attrs.evolve(self._setup, regularizer=candidate.regularizer).problem(
                candidate.model, candidate.features, candidate.model.is_linear
            )
            job = self._job_maker(candidate, problem)
            folds = enumerate(zip(self._splits, cycle(candidate.levels)))
            jobs = [job(rows=rows, number=number, level=level) for number, ((rows, _), level) in folds]
            results = [result for result in self._run(jobs, f"trying {candidate.name}") if result]
            if len(results) < len(jobs):
                break
            if candidate.width:
                results = self._second_starts(jobs, results)
            validated.append(self._validated(candidate, problem, scale, results))
        return validated

    def _job_maker(self, candidate: Candidate, problem: Problem) -> Callable[..., Job]:
        is_sparse = candidate is LINEAR and self._linear.results[0].selection_frequency is not None
        return partial(
            Job, candidate=candidate, problem=problem, deadline=self._setup.deadline, is_sparse=is_sparse
        )

    def _validated(
        self, candidate: Candidate, problem: Problem, scale: float, results: Sequence[Result]
    ) -> CrossValidated:
        outputs = [
            self._member(candidate, result, scale, 1.0).outputs(task_of(problem).data.X[rows])
            for result, (_, rows) in zip(results, self._splits, strict=True)
        ]
        return self._scored(candidate, problem, scale, results, np.concatenate(outputs))

    @property
    def _has_open_loss(self) -> bool:
        return self._setup.loss is not self._given.loss

    def _settled(self, validated: list[CrossValidated]) -> list[CrossValidated]:
        """The folds train on under a new estimate of the loss, for as long as that differs much from the last."""
        for _ in range(_MOST_REVALIDATIONS if self._has_open_loss else 0):
            best = np.argmin([each.error for each in validated])
            loss, change = self._estimate(validated, np.eye(len(validated))[best])
            if change < _WORTH_VALIDATING_AGAIN:
                break
            validated = [self._trained_on(each) for each in self._under(loss, validated)]
        return validated

    def _estimate(self, validated: Sequence[CrossValidated], shares: Floats) -> tuple[Loss, float]:
        """From this blend's predictions for the rows left out. Also gives how much the loss changes."""
        loss, rows = self._setup.loss, self._held_out
        means = np.tensordot(shares, [loss.mean(each.outputs) for each in validated], axes=1)
        weights = self._setup.weights[rows] * len(self._order) / self._setup.weights[rows].sum()
        predictions = Predictions(capabilities.link(loss, means), self._targets[rows], weights)
        estimate = predictions.estimate(self._given.loss)
        return estimate, predictions.change(loss, estimate)

    def _under(self, loss: Loss, validated: Sequence[CrossValidated]) -> list[CrossValidated]:
        """Go on with this loss. The candidates keep their weights, and get their errors and kappa in its units."""
        self._setup, moved = attrs.evolve(self._setup, loss=loss), []
        for each in validated:
            problem, results = copy_of(each.problem, loss=loss), each.results
            if self._has_folds(each):
                results = [
                    attrs.evolve(result, kappa=carried_over(result.kappa, each.problem, problem))
                    for result in results
                ]
            moved.append(self._scored(each.candidate, problem, each.scale, results, each.outputs))
        return moved

    def _has_folds(self, validated: CrossValidated) -> bool:
        """Where the nets read effects, the linear model's outputs came from the cross-fitting."""
        return validated.candidate is not LINEAR or self._setup.effects is None

    def _trained_on(self, validated: CrossValidated) -> CrossValidated:
        """Each fold from where it ended. One for which there is no time stays as it is."""
        candidate, problem = validated.candidate, validated.problem
        if not self._has_folds(validated):
            return validated
        job = self._job_maker(candidate, problem)
        pairs = zip(self._splits, validated.results, strict=True)
        ends = self._run(
            [job(rows=rows, start=start) for (rows, _), start in pairs], f"trying {candidate.name}"
        )
        results = [end or start for end, start in zip(ends, validated.results, strict=True)]
        return self._validated(candidate, problem, validated.scale, results)

    def _scored(
        self, candidate: Candidate, problem: Problem, scale: float, results: Sequence[Result], outputs: Floats
    ) -> CrossValidated:
        losses = self._setup.loss.value(outputs, self._targets[self._held_out])
        error = float(np.average(losses, weights=self._setup.weights[self._held_out]))
        return CrossValidated(candidate, problem, scale, results, outputs, error)

    def _second_starts(self, jobs: Sequence[Job], results: Sequence[Result]) -> list[Result]:
        """Nets that ended in a bad minimum start again, from new weights and the best one's level."""
        scores = [_score(result) / len(job.rows) for job, result in zip(jobs, results, strict=True)]
        level, best = jobs[scores.index(min(scores))].level, list(results)
        bad = [fold for fold, score in enumerate(scores) if score > min(scores) + _WORTH_A_SECOND_START]
        again = [attrs.evolve(jobs[fold], number=len(jobs) + fold, level=level) for fold in bad]
        for fold, result in zip(bad, self._run(again, "starting again") if again else [], strict=True):
            best[fold] = min(best[fold], result or best[fold], key=_score)
        return best

    def _shares(self, validated: Sequence[CrossValidated]) -> Floats:
        outputs, rows = np.array([each.outputs for each in validated]), self._held_out
        return stacking.shares(
            self._setup.loss, outputs, self._targets[rows], self._setup.weights[rows], self._rng
        )

    def _widen(self, nets: CrossValidated, X: Floats) -> list[CrossValidated]:
        """Ever wider nets, for as long as that cuts the error by much."""
        if max(each.effective_parameters / len(each.weights) for each in nets.results) < _LEAST_USE_TO_WIDEN:
            return []
        constant = folds_of(nets.problem).starts.constant.error * nets.scale**2
        wide = candidates.wider(nets.candidate, X, self._targets.shape[1], nets.error / constant)
        validated = self._cross_validate([wide] if wide else [])
        if validated and validated[0].error < _ERROR_TO_WIDEN_AGAIN * nets.error:
            validated += self._widen(validated[0], X)
        return validated

    def _finish(self, validated: CrossValidated, share: float) -> Outcome:
        """The best folds' models train on, on all rows. Where time has run out, a fold's model stays as it is."""
        candidate = validated.candidate
        if candidate is LINEAR:
            linear = self._linear
            if self._has_open_loss and share < 1 and time.time() < self._setup.deadline:
                linear = fit_single(attrs.evolve(self._given, loss=self._setup.loss), LINEAR.model)[0]
            return attrs.evolve(
                linear, members=[attrs.evolve(linear.members[0], share=share, name=LINEAR.name)]
            )
        count = 1 if candidate.model.is_linear else max(2, math.ceil(share / _SHARE_PER_NET))
        starts = sorted(validated.results, key=_score)[:count]
        rows = np.sort(self._order[: None if candidate.model.is_linear else _MOST_ROWS_FOR_NETS])
        job = Job(candidate=candidate, problem=validated.problem, rows=rows, deadline=self._setup.deadline)
        finished = self._run(
            [attrs.evolve(job, start=start) for start in starts], f"training {candidate.name}"
        )
        results = [result for result in finished if result]
        if len(results) == len(starts):
            scores = np.array([_score(result) for result in results]) / len(rows)
            results = [results[index] for index in np.flatnonzero(scores <= scores.min() + _BAD_MINIMUM)]
        else:
            results += starts[len(results) :]
        return Outcome(
            [self._member(candidate, result, validated.scale, share / len(results)) for result in results],
            [
                attrs.evolve(in_units(result, validated.scale), validation_error=validated.error)
                for result in results
            ],
        )

    def _run(self, jobs: Sequence[Job], doing: str) -> list[Result | None]:
        self._setup.show(doing)
        # Linear models take less time than sending them away.
        n_jobs = 1 if jobs[0].problem.model.is_linear else self._setup.n_jobs
        results: list[Result | None] = Parallel(n_jobs)(delayed(train)(ByValue(job)) for job in jobs)
        if time.time() >= self._setup.deadline:
            self._status = Status.BUDGET
        return results

    def _member(self, candidate: Candidate, result: Result, scale: float, share: float) -> Member:
        return Member(
            model=candidate.model,
            weights=result.weights,
            mask=result.mask,
            features=(*self._setup.features, *candidate.features),
            scale=scale,
            share=share,
            name=candidate.name,
            ceiling=None if candidate is LINEAR else self._ceiling,
        )

    @cached_property
    def _ceiling(self) -> float | None:
        """Under a rising link, the output of the largest target. One wild log rate would swamp the mean rate."""
        loss, targets = self._setup.loss, self._targets
        if loss.is_categorical or not capabilities.has_link(loss):
            return None
        usual, highest = capabilities.link(loss, np.array([targets.mean(axis=0), targets.max(axis=0)]))
        return float(highest.max()) if np.isfinite(highest).all() and (usual <= highest).all() else None


def _score(result: Result) -> float:
    """The negative log evidence where the search ended."""
    return result.history[-1].score
