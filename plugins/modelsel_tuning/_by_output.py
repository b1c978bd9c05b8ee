"""Tuning targets that each have their own decays. All targets of a batch step together, each in its own direction.

Arrays of kappa have a row for each group and a column for each target.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

import modelsel as ms
from modelsel_tuning._spaces import Floats

_TRAINING_STEPS = (
    200  # any limit makes training rough: a minimum for a kappa that is about to change is wasted work
)
_LONGEST_MOVE = math.log(20)
_WIDEST_RANGE = 1e8  # times the default kappa, either way
_GROWTH, _SHRINKAGE = 1.5, 0.5  # of a step that goes the same way as the one before, or turns back
_MOST_GAIN = 4.0  # over the fixed point's own move
_PILOT_TARGETS = 128
_PRIOR_WEIGHTS = 4.0  # a group of one weight is pulled as by so many more, and a larger one by fewer
_SMALL_GAIN, _ROUGH_GAIN = (
    1e-4,
    0.01,
)  # of a target's log evidence. After the second, its predictions hardly change
_ROUGH_ROUNDS, _PILOT_ROUNDS, _FEW_VALIDATIONS = 8, 12, 8
_SPREAD_AROUND_EVIDENCE = 1.0
_SHORTEST_STEP = 0.03
_LEAST_FREEDOM = 1.0  # so that a fit through all rows does not make the noise look ever smaller


def applies(problem: ms.Problem, run: ms.Run | None = None) -> bool:
    try:
        problem.require("per_output", by="this")
    except ms.InputError:
        return False
    return run is None or bool(run.mask.all())


Report = Callable[[Floats], None]  # takes the kappa that a round has reached


class Tuned(NamedTuple):
    kappa: Floats
    scores: Floats
    is_finished: bool = True


def by_evidence(
    problem: ms.Problem, run: ms.Run, tol: float | None, max_steps: int, shrink: float | None
) -> ms.Status:
    run.note("Each target has its own noise, and its decays were tuned by its own evidence.")
    # Then log kappa has about the variance `shrink` squared under the prior.
    pull = 2 / shrink**2 if shrink else 0.0
    climb = FixedPoint(_SMALL_GAIN if tol is None else tol * problem.n_rows, max_steps, np.full((1, 1), pull))
    return _in_batches(problem, run, climb.run, run.kappa)


def by_validation(
    problem: ms.Problem, run: ms.Run, tol: float | None, max_steps: int, shrink: float | None
) -> ms.Status:
    run.note("Each target's decays followed the sign of the gradient of its own validation error.")
    descent = SignDescent(1e-5 if tol is None else tol, max_steps, shrink)
    return _in_batches(problem, run, descent.run, run.kappa, validates=True)


def automatically(problem: ms.Problem, run: ms.Run, tol: float | None) -> ms.Status:
    """Learn from some targets which groups matter in all, and pull each target's decays toward that pattern."""
    usual, count = problem.default_kappa.reshape(-1, problem.n_outputs), problem.n_outputs
    sizes = np.round(_group_sizes(problem))[:, None].clip(1)
    climb = FixedPoint(
        _ROUGH_GAIN if tol is None else tol * problem.n_rows, _ROUGH_ROUNDS, _PRIOR_WEIGHTS / sizes
    )
    start = run.kappa.reshape(usual.shape)
    _record(problem, run, start, math.inf)
    if count > _PILOT_TARGETS and len(usual) > 1:
        some = np.linspace(0, count - 1, _PILOT_TARGETS).astype(int)
        pilot = attrs.evolve(climb, max_steps=_PILOT_ROUNDS)
        typical = np.exp(np.log(pilot.run(problem.with_outputs(some), start[:, some]).kappa).mean(axis=1))
        # A decay falls more slowly than it rises, so the others start between the typical one and their own.
        climb, start = attrs.evolve(climb, pattern=pilot.pattern), np.sqrt(start * typical[:, None])
    if problem.shuffles_rows or not problem.n_validation_rows:
        run.note("auto: each target by its own evidence")
        _in_batches(problem, run, climb.run, start)
    else:
        run.note(
            "auto: each target by its own evidence, and then by its validation error, since the rows are grouped"
        )
        descent = SignDescent(1e-4, _FEW_VALIDATIONS, _SPREAD_AROUND_EVIDENCE, keeps_start=True)

        def both(part: ms.Problem, kappa: Floats, report: Report) -> Tuned:
            return descent.run(part, climb.run(part, kappa, report).kappa, report)

        _in_batches(problem, run, both, start)
    return ms.Status.CONVERGED


def _group_sizes(problem: ms.Problem) -> Floats:
    single = problem.with_outputs([0])
    ones = np.ones(single.n_weights)
    return single.regularizer.mixed_product(ones, single.default_kappa, single.layout, ones) / 2


def _in_batches(
    problem: ms.Problem,
    run: ms.Run,
    tune: Callable[[ms.Problem, Floats, Report], Tuned],
    start: Floats,
    validates: bool = False,
) -> ms.Status:
    """Record the kappa after each batch, or each round of the only one, for a search that is cut short."""
    usual = problem.default_kappa.reshape(-1, problem.n_outputs)
    kappa = start.reshape(usual.shape).clip(usual / _WIDEST_RANGE, usual * _WIDEST_RANGE)
    scores, status = np.full(problem.n_outputs, math.inf), ms.Status.CONVERGED
    if run.choice is None:
        _record(problem, run, kappa, math.inf)
    batches = problem.output_batches()
    report = partial(_record, problem, run, score=math.inf) if len(batches) == 1 else _ignore
    for batch in batches:
        kappa[:, batch], scores[batch], is_finished = tune(
            problem.with_outputs(batch), kappa[:, batch], report
        )
        status = status if is_finished else ms.Status.BUDGET
        _record(problem, run, kappa, float(scores.sum()))
    if validates and len(batches) == 1:
        run.choose(run.record(problem.evaluate(kappa.ravel())))
    else:
        run.choose(run.record(problem.fit(kappa.ravel()), float(scores.sum())))
    return status


def _record(problem: ms.Problem, run: ms.Run, kappa: Floats, score: float) -> None:
    """Record a kappa without training. A search that ends there trains it afterwards."""
    run.choose(run.record(problem.fit(kappa.ravel(), max_steps=0), score))
    run.forget_others()


def _ignore(kappa: Floats) -> None:
    pass


@attrs.define
class FixedPoint:
    """MacKay's update of each target's decays. Its score is generalized cross-validation's estimate of the error.

    Attributes:
        tol: A target is done when a round would raise its log evidence by less.
        pulls: For each group, as how many further weights a prior counts whose variance follows the pattern.
        pattern: The groups' prior variances, up to a factor for each target. Without it, each round estimates one.
    """

    tol: float
    max_steps: int
    pulls: Floats
    pattern: Floats | None = None

    def run(self, problem: ms.Problem, kappa: Floats, report: Report = _ignore) -> Tuned:
        usual, is_learning = problem.default_kappa.reshape(kappa.shape), self.pattern is None
        pattern = 1 / usual[:, :1] if self.pattern is None else self.pattern
        fit, gains, before = None, np.ones_like(kappa), np.zeros_like(kappa)
        is_open = np.ones(problem.n_outputs, dtype=bool)
        for _ in range(max(self.max_steps, 1)):
            fit = problem.fit(kappa.ravel(), start=fit, max_steps=_TRAINING_STEPS)
            errors, penalties, determined, freedom = attrs.astuple(fit.by_output)
            n_left = np.maximum(freedom, _LEAST_FREEDOM)
            sizes = (
                penalties / kappa / np.maximum(errors / n_left, 1e-300) + 1e-300
            )  # the weights' squares, over the noise
            counts = determined.clip(1e-12)
            levels = (sizes / pattern).sum(axis=0) / counts.sum(axis=0)
            if is_learning:
                pooled = (sizes / levels).sum(axis=1) / determined.sum(axis=1).clip(1e-12)
                self.pattern = pattern = pooled[:, None].clip(pattern / 20, pattern * 20)
            wanted = (counts + self.pulls) / (sizes + self.pulls * pattern * levels)
            moves = np.log(wanted.clip(usual / _WIDEST_RANGE, usual * _WIDEST_RANGE) / kappa)
            turns = moves * before
            gains = np.where(
                turns < 0,
                _SHRINKAGE * np.minimum(gains, 2),
                np.minimum(_GROWTH ** (turns > 0) * gains, _MOST_GAIN),
            )
            # The log evidence has a slope of about counts * moves / 2 in log kappa.
            is_open &= (counts * gains * moves**2).sum(axis=0) / 2 > self.tol
            if not (self.max_steps and is_open.any()):
                break
            before = (gains * moves).clip(-_LONGEST_MOVE, _LONGEST_MOVE) * is_open
            report(kappa := kappa * np.exp(before))
        return Tuned(kappa, errors * (problem.n_rows / n_left) ** 2, not is_open.any())


@attrs.frozen
class SignDescent:
    """Rprop (Riedmiller and Braun, 1993) in log kappa, which needs no line search and no common scale of the targets.

    Attributes:
        tol: A target is done when a step would change its error by a smaller share.
        shrink: The spread of a normal prior on each target's log kappa, around their own mean.
        keeps_start: Whether that prior follows the differences between the decays at the start.
    """

    tol: float
    max_steps: int
    shrink: float | None
    keeps_start: bool = False

    def run(self, problem: ms.Problem, kappa: Floats, report: Report) -> Tuned:
        usual = problem.default_kappa.reshape(kappa.shape)
        centre, precision = kappa if self.keeps_start else usual, 0.0
        if self.shrink:
            precision = 2 / (self.shrink**2 * problem.n_validation_rows)
        best, errors, lowest = kappa, *np.full((2, problem.n_outputs), math.inf)
        here, lengths, before = None, np.ones_like(kappa), np.zeros_like(kappa)
        for _ in range(self.max_steps + 1):
            here = problem.evaluate(kappa.ravel(), start=here, max_steps=_TRAINING_STEPS)
            own, deviations = here.output_errors + 1e-300, np.log(kappa / centre)
            deviations -= deviations.mean(axis=0)
            values = np.log(own) + precision * np.square(deviations).sum(axis=0) / 2
            is_better = values < lowest
            best, errors = np.where(is_better, kappa, best), np.where(is_better, own, errors)
            lowest = np.minimum(values, lowest)
            report(best)
            slopes = kappa * here.gradient.reshape(kappa.shape) / own + precision * deviations
            turns = np.sign(slopes) * before
            lengths = np.minimum(
                lengths * np.where(turns < 0, _SHRINKAGE, np.where(turns > 0, 1.2, 1)), _LONGEST_MOVE
            )
            is_open = ((np.abs(slopes) * lengths).sum(axis=0) > self.tol) & (
                lengths.max(axis=0) > _SHORTEST_STEP
            )
            if not is_open.any():
                break
            before = np.sign(slopes) * is_open
            kappa = (kappa * np.exp(-lengths * before)).clip(usual / _WIDEST_RANGE, usual * _WIDEST_RANGE)
            before *= turns >= 0  # a step that has just been halved is not halved again at once
        return Tuned(best, errors, not is_open.any())
