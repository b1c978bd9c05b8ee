"""Running the pruning strategies on the gates."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import attrs
import numpy as np

import modelsel as ms
from modelsel_torch._clock import Clock

_Counted = TypeVar("_Counted", ms.Step, ms.Result)

NOT_FINITE = "The module's loss is NaN or infinite before any pruning. Look for a log or a root in it."
_DAMPING = 0.3  # of the mean curvature of a gate
_ROUNDS = 16  # each takes fresh derivatives
_KEPT_IN_A_LARGE_ROUND = 0.8  # at least, where the gates are so many that their Hessian is in blocks
_FRACTION_WITHOUT_A_SIZE = 0.08
_OUT_OF_THE_RUNNING = 1.5  # times the lowest error: no smaller module will win
_SHARE_BEFORE_THE_LAST_ROUND = 0.6  # of max_seconds


def search(problem: ms.Problem, name: str, size: int | None, clock: Clock, progress: bool) -> ms.Result:
    """Prune down to `size` gates, or else to the lowest validation error."""
    start = problem.evaluate(0.0, start=np.ones(problem.n_weights), max_steps=0).fits[0]
    if not math.isfinite(start.training_error + start.validation_error):
        raise ms.InputError(NOT_FINITE)
    blocks = [block for _, block in start.training_hessian.blocks()]
    if name == "mean-field" and len(blocks) > 1:
        raise ms.InputError(
            f"mean-field needs a dense matrix over the gates, and {problem.n_weights:,} are too many. Use vobs, or "
            "name fewer layers."
        )
    kappa = _DAMPING / 2 * (np.concatenate([block.diagonal() for block in blocks]).mean() or 1)
    select = partial(ms.select, problem, kappa=kappa, start=start, progress=progress, refit=False)
    first, pruner = ([ms.strategy(name, restarts=2)], "vobs") if name == "mean-field" else ([], name)
    if size is None:
        return (
            select(first, max_seconds=clock.left()) if first else _to_the_best(select, pruner, clock.left())
        )
    n_anchors = int(problem.layout.is_exempt.sum())
    kept = max(size - n_anchors, 1) / (problem.n_weights - n_anchors)
    rounds = _ROUNDS if len(blocks) == 1 else max(math.ceil(math.log(kept, _KEPT_IN_A_LARGE_ROUND)), 1)
    # A little more than the even share, since each round's count is rounded down.
    fraction = min(1 - kept ** (1 / rounds) + 2 / problem.n_weights, 0.9)
    to_size = partial(ms.strategy, pruner, size=size - n_anchors)
    result = select(
        [*first, to_size(fraction=fraction)], max_seconds=clock.left(_SHARE_BEFORE_THE_LAST_ROUND)
    )
    if result.mask.sum() <= size:
        return result
    at_once = to_size(fraction=1 - 1e-9)
    return _joined(result, select(at_once, mask=result.mask, start=result.weights))


def _to_the_best(select: Callable[..., ms.Result], pruner: str, max_seconds: float) -> ms.Result:
    scores: list[float] = []

    def is_hopeless() -> bool:
        return bool(scores) and scores[-1] > _OUT_OF_THE_RUNNING * min(scores)

    def on_step(step: ms.Step) -> bool:
        scores.append(step.score)
        return is_hopeless()

    result = select(
        ms.strategy(pruner, fraction=_FRACTION_WITHOUT_A_SIZE), max_seconds=max_seconds, callback=on_step
    )
    return attrs.evolve(result, status=ms.Status.CONVERGED) if is_hopeless() else result


def _joined(first: ms.Result, last: ms.Result) -> ms.Result:
    """Join the results of a search that ran out of time and of the round that finished it."""

    def later(each: _Counted) -> _Counted:
        return attrs.evolve(
            each, seconds=each.seconds + first.seconds, evaluations=each.evaluations + first.evaluations
        )

    return attrs.evolve(
        later(last), status=ms.Status.BUDGET, history=(*first.history, *map(later, last.history))
    )
