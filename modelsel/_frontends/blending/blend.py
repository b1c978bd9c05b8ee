"""Judging the candidates on folds, and training those that earn a share on all rows."""

import math
import time
from collections.abc import Sequence
from functools import partial
from itertools import cycle

import attrs
import numpy as np
from joblib import Parallel, delayed

from modelsel._frontends.blending import candidates, stacking
from modelsel._frontends.blending.candidates import LINEAR, Candidate
from modelsel._frontends.blending.training import Job, train
from modelsel._frontends.predictor import Member, Outside
from modelsel._frontends.study import Outcome, Study, in_units
from modelsel._interfaces.arrays import Floats
from modelsel._parts.losses import Poisson, Squared
from modelsel._running.result import Result
from modelsel._running.shipping import Parcel
from modelsel._running.step import Status
from modelsel._service.problem import Problem

_FEWEST_ROWS = 25
_MOST_LINEAR_WEIGHTS = 2000
_MOST_ROWS_TO_JUDGE = 10_000
_MOST_ROWS_FOR_NETS = 40_000
_SHARE_PER_NET = 0.1  # averaging more nets does little for a small part of the blend
_NEAR_TIE = 1.1  # times the lowest error
_ERROR_TO_WIDEN_AGAIN = 0.6
_LEAST_USE_TO_WIDEN = 0.7  # the share of a net's weights that the data determine
# Gaps to the best net's log evidence, per row.
_BAD_MINIMUM = 0.1
_WORTH_A_SECOND_START = 0.2  # wider, since folds differ in their rows too


@attrs.frozen(eq=False)
class Judged:
    """A candidate's result on each fold, and its outputs for the rows that each fold left out."""

    candidate: Candidate
    problem: Problem
    scale: float
    results: Sequence[Result]
    outputs: Floats
    error: float


def fit_blend(study: Study) -> Outcome:
    linear = study.fit(LINEAR.model)  # first, so that there is a model however little time is left
    (result,) = linear.results
    if not study.X.size or not result.validation_error:
        reason = "there is nothing more to learn from these rows"
    elif np.count_nonzero(study.weights) < _FEWEST_ROWS:
        reason = f"nets need at least {_FEWEST_ROWS} rows"
    elif len(result.weights) > _MOST_LINEAR_WEIGHTS:
        reason = "the table is too wide for nets"
    else:
        return Blend(study, linear).fit()
    return attrs.evolve(linear, notes=[f"model: a linear model, since {reason}", *linear.notes])


class Blend:
    """One fit of the default model."""

    def __init__(self, study: Study, linear: Outcome) -> None:
        self._study, self._linear, self._rng = study, linear, np.random.default_rng([study.seed, 4])
        self._targets, self._status = study.loss.targets(study.y), Status.CONVERGED
        self._order = self._rng.permutation(np.flatnonzero(study.weights))
        self._sample = np.sort(self._order[:_MOST_ROWS_TO_JUDGE])
        self._splits = study.problem(LINEAR.model, leave_one_out=False)[0]._splits_within(self._sample)
        self._held_out = np.concatenate([rows for _, rows in self._splits])

    def fit(self) -> Outcome:
        X, n_outputs = self._study.X[self._sample], self._targets.shape[1]
        judged = self._judge([LINEAR, *candidates.first_round(X, n_outputs)])
        if not judged:
            notes = ["model: a linear model, since there was no time for more", *self._linear.notes]
            return attrs.evolve(self._linear, notes=notes, status=Status.BUDGET)
        # Plain nets come first and win a near tie: the kinks of tamed columns spoil a very close fit.
        near = _NEAR_TIE * min(each.error for each in judged)
        if nets := [each for each in judged if not each.candidate.model.is_linear and each.error <= near]:
            judged += self._widen(nets[0], X)
        shares = self._shares(judged)
        chosen = [
            (judged[index], shares[index]) for index in np.argsort(-shares, kind="stable") if shares[index]
        ]
        parts = [self._finish(*pair) for pair in chosen]
        error = self._linear.results[0].validation_error / n_outputs
        return Outcome(
            [member for part in parts for member in part.members],
            [result for part in parts for result in part.results],
            ["model: " + ", ".join(f"{share:.0%} {each.candidate.name}" for each, share in chosen)],
            self._status,
            # Log odds and log rates that grow without end would do more harm than flat ones.
            outside=Outside(self._linear.members[0], error) if type(self._study.loss) is Squared else None,
        )

    def _judge(self, tried: Sequence[Candidate]) -> list[Judged]:
        """Those for which there was time."""
        judged = []
        for candidate in tried:
            problem, scale = self._study.problem(
                candidate.model, candidate.features, candidate.model.is_linear
            )
            job = partial(Job, candidate=candidate, problem=problem, deadline=self._study.deadline)
            folds = enumerate(zip(self._splits, cycle(candidate.levels)))
            jobs = [job(rows=rows, number=number, level=level) for number, ((rows, _), level) in folds]
            results = [result for result in self._run(jobs, f"trying {candidate.name}") if result]
            if len(results) < len(jobs):
                break
            if not candidate.model.is_linear:
                results = self._second_starts(jobs, results)
            outputs = [
                self._member(candidate, result, scale, 1.0).outputs(problem._task.X[rows])
                for result, (_, rows) in zip(results, self._splits, strict=True)
            ]
            losses = self._study.loss.value(np.concatenate(outputs), self._targets[self._held_out])
            error = float(np.average(losses, weights=self._study.weights[self._held_out]))
            judged.append(Judged(candidate, problem, scale, results, np.concatenate(outputs), error))
        return judged

    def _second_starts(self, jobs: Sequence[Job], results: Sequence[Result]) -> list[Result]:
        """Nets that ended in a bad minimum start again, from new weights and the best one's level."""
        scores = [_score(result) / len(job.rows) for job, result in zip(jobs, results, strict=True)]
        level, best = jobs[scores.index(min(scores))].level, list(results)
        bad = [fold for fold, score in enumerate(scores) if score > min(scores) + _WORTH_A_SECOND_START]
        again = [attrs.evolve(jobs[fold], number=len(jobs) + fold, level=level) for fold in bad]
        for fold, result in zip(bad, self._run(again, "starting again") if again else [], strict=True):
            best[fold] = min(best[fold], result or best[fold], key=_score)
        return best

    def _shares(self, judged: Sequence[Judged]) -> Floats:
        outputs, rows = np.array([each.outputs for each in judged]), self._held_out
        return stacking.shares(
            self._study.loss, outputs, self._targets[rows], self._study.weights[rows], self._rng
        )

    def _widen(self, nets: Judged, X: Floats) -> list[Judged]:
        """Ever wider nets, for as long as that cuts the error by much."""
        if max(each.effective_parameters / len(each.weights) for each in nets.results) < _LEAST_USE_TO_WIDEN:
            return []
        constant = nets.problem._folds.origin.constant.error * nets.scale**2
        wide = candidates.wider(nets.candidate, X, self._targets.shape[1], nets.error / constant)
        judged = self._judge([wide] if wide else [])
        if judged and judged[0].error < _ERROR_TO_WIDEN_AGAIN * nets.error:
            judged += self._widen(judged[0], X)
        return judged

    def _finish(self, judged: Judged, share: float) -> Outcome:
        """The best folds' models train on, on all rows. Where time has run out, a fold's model stays as it is."""
        candidate = judged.candidate
        if candidate is LINEAR:
            return attrs.evolve(
                self._linear, members=[attrs.evolve(self._linear.members[0], share=share, name=LINEAR.name)]
            )
        count = 1 if candidate.model.is_linear else max(2, math.ceil(share / _SHARE_PER_NET))
        starts = sorted(judged.results, key=_score)[:count]
        rows = np.sort(self._order[: None if candidate.model.is_linear else _MOST_ROWS_FOR_NETS])
        job = Job(candidate=candidate, problem=judged.problem, rows=rows, deadline=self._study.deadline)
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
            [self._member(candidate, result, judged.scale, share / len(results)) for result in results],
            [
                attrs.evolve(in_units(result, judged.scale), validation_error=judged.error)
                for result in results
            ],
        )

    def _run(self, jobs: Sequence[Job], doing: str) -> list[Result | None]:
        if self._study.show:
            self._study.show(doing)
        # Linear models take less time than sending them away.
        n_jobs = 1 if jobs[0].problem.model.is_linear else self._study.n_jobs
        results: list[Result | None] = Parallel(n_jobs)(delayed(train)(Parcel(job)) for job in jobs)
        if time.time() >= self._study.deadline:
            self._status = Status.BUDGET
        return results

    def _member(self, candidate: Candidate, result: Result, scale: float, share: float) -> Member:
        # One wild log rate would swamp the mean of the rates.
        is_capped = isinstance(self._study.loss, Poisson) and candidate is not LINEAR
        return Member(
            model=candidate.model,
            weights=result.weights,
            mask=result.mask,
            features=candidate.features,
            scale=scale,
            share=share,
            name=candidate.name,
            ceiling=float(np.log(self._targets.max())) if is_capped else None,
        )


def _score(result: Result) -> float:
    """The negative log evidence where the search ended."""
    return result.history[-1].score
