"""Removing gates in rounds. Each round takes fresh derivatives from the net, and lets a strategy choose by them."""

import math
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

import modelsel as ms
from modelsel_torch._arrays import Bools, Floats, Ints
from modelsel_torch._batch_problem import Data
from modelsel_torch._clock import Clock
from modelsel_torch._pruning.gates import Gated
from modelsel_torch._pruning.model import Gates, NearOne
from modelsel_torch._pruning.ranking import Expansion, Ranker
from modelsel_torch._pruning.sizing import Cost, Family, narrowest, plan

NOT_FINITE = "The module's loss is NaN or infinite before any pruning. Look for a log or a root in it."
_DAMPING = 0.3  # of the mean curvature of a gate
_ROUNDS = 16
_KEPT_IN_A_LARGE_ROUND = 0.8  # at least, where the gates are so many that their Hessian is in blocks
_KEPT_WITHOUT_A_SIZE = 0.92  # in a round
_OUT_OF_THE_RUNNING = 1.5  # times the lowest error: no smaller module will win
_SHARE_FOR_THE_ROUNDS = 0.75  # of max_seconds, and of the progress bar


class Goal(NamedTuple):
    """The most that the module may cost. With None, the validation error chooses."""

    cost: Cost
    most: float | None
    counts_units: bool


@attrs.frozen(eq=False, slots=False)
class Search:
    """The gates of one module as a `Problem`. With `is_brief`, there is one round, and the gates are not trained."""

    gated: Gated
    families: list[Family]
    data: Data
    ranker: Ranker
    clock: Clock
    seed: int
    is_brief: bool

    @cached_property
    def problem(self) -> ms.Problem:
        trains = self.ranker.adjusts and not self.is_brief
        model = Gates(self.gated, self.data, self.seed, self.clock.tick, trains)
        return self.data.problem(model, NearOne(), seed=self.seed, max_steps=int(trains))

    @cached_property
    def start(self) -> ms.Evaluation:
        self.clock.stage("measuring the units", 0.55 if self.is_brief else 0.1, len(self.data.batches))
        start = self.problem.evaluate(0.0, start=np.ones(self.gated.size), max_steps=0)
        if not math.isfinite(start.fits[0].training_error + start.error):
            raise ms.InputError(NOT_FINITE)
        return start

    @cached_property
    def kappa(self) -> float:
        blocks = self.start.fits[0].training_hessian.blocks()
        return float(_DAMPING / 2 * (np.concatenate([block.diagonal() for _, block in blocks]).mean() or 1))

    def run(self, goal: Goal) -> ms.Result:
        result = ms.select(self.problem, _Rounds(self, goal), kappa=self.kappa, refit=False)
        return attrs.evolve(
            result, history=tuple(attrs.evolve(each, strategy=self.ranker.name) for each in result.history)
        )

    def expansions(self, fit: ms.Fit) -> list[tuple[Ints, Expansion]]:
        """For each block of the Hessian, the gates that are left, and the errors as a function of them."""
        found = []
        for (span, training), (_, validation) in zip(
            fit.training_hessian.blocks(), fit.validation_hessian.blocks(), strict=True
        ):
            damped = training.dense() + 2 * self.kappa * np.eye(span.stop - span.start)
            whole = Expansion(
                fit.weights[span],
                damped,
                validation.dense(),
                fit.validation_gradient[span],
                fit.validation_error,
            )
            if (left := fit.mask[span]).any():
                found.append((span.start + np.flatnonzero(left), whole.part(left)))
        return found

    def worths(self, expansions: list[tuple[Ints, Expansion]]) -> list[Floats]:
        """For each group, the worth of each gate that is left."""
        worth = np.concatenate([self.ranker.worth(each) for _, each in expansions])
        gates = np.concatenate([each for each, _ in expansions])
        worth[self.gated.anchors[gates]] = np.inf
        return np.split(worth, np.searchsorted(gates, self.gated.starts[1:-1]))

    def smaller(self, fit: ms.Fit, goal: Goal, rounds: int) -> Bools:
        """The mask after the first of so many rounds, each of which keeps the same share."""
        assert goal.most is not None
        expansions, mask = self.expansions(fit), np.zeros_like(fit.mask)
        if goal.counts_units and len(expansions) == 1 and self._has_free_widths:
            ((gates, expansion),) = expansions
            end = max(int(goal.most), len(self.families))
            mask[self._chosen(gates, expansion, end if rounds == 1 else self._next_size(len(gates), end))] = (
                True
            )
            return mask
        worths = self.worths(expansions)
        ends = plan(self.families, worths, goal.cost, goal.most).widths
        widths = _on_the_way(np.array([len(each) for each in worths]), ends, rounds)
        # The worths share a group's width among its blocks. Within a block, the strategy chooses.
        mask[fit.mask] = np.concatenate(
            [np.argsort(np.argsort(-each)) < width for each, width in zip(worths, widths, strict=True)]
        )
        for gates, expansion in expansions:
            groups = np.searchsorted(self.gated.starts, gates, side="right")
            for part in (groups == each for each in np.unique(groups)):
                chosen = self._chosen(gates[part], expansion.part(part), int(mask[gates[part]].sum()))
                mask[gates[part]] = np.isin(gates[part], chosen)
        return mask

    def _next_size(self, size: int, end: int) -> int:
        """Each round takes the same share of the gates that may go, and a little more since it is rounded down."""
        n_anchors, n_gates = len(self.families), self.gated.size
        share = 1 - (max(end - n_anchors, 1) / (n_gates - n_anchors)) ** (1 / _ROUNDS) + 2 / n_gates
        return max(size - max(int(share * (size - n_anchors)), 1), end)

    @property
    def _has_free_widths(self) -> bool:
        pairs = zip(self.families, self.gated.groups, strict=False)
        return all(
            len(family.members) == 1 and len(family.widths) == group.size and not group.rows
            for family, group in pairs
        )

    def _chosen(self, gates: Ints, expansion: Expansion, size: int) -> Ints:
        if size in (0, len(gates)):
            return gates[:size]
        order = self.ranker.order(
            expansion, size, self.gated.anchors[gates], self.clock.left(_SHARE_FOR_THE_ROUNDS)
        )
        self.clock.tick()
        return gates[order[-size:]]


@attrs.frozen
class _Rounds(ms.SelectionStrategy):
    _search: Search
    _goal: Goal

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        search, goal, here = self._search, self._goal, self._search.start
        step = run.record(here)
        if goal.most is not None and self._cost(here) <= goal.most:
            return ms.Status.CONVERGED
        began = search.clock.spent
        if search.ranker.adjusts and not search.is_brief:
            run.record(here := problem.evaluate(run.kappa, start=here))
        least, errors = int(goal.cost(narrowest(search.families))), [step.score, here.error]
        rounds, status = self._rounds(max(goal.most or 0, least) / self._cost(here)), ms.Status.CONVERGED
        while rounds and self._cost(here) > max(least, goal.most or 0):
            # This round and a last one must fit, and one that trains takes about twice what its training does.
            seconds, began = search.clock.spent - began, search.clock.spent
            if (rounds > 1 or goal.most is None) and search.clock.left(_SHARE_FOR_THE_ROUNDS) <= 3 * seconds:
                rounds, status = 1, ms.Status.BUDGET
                if goal.most is None:
                    break
            self._announce(here, rounds)
            if goal.most is None:
                nearer = goal._replace(most=int(_KEPT_WITHOUT_A_SIZE * self._cost(here)))
                mask = search.smaller(here.fits[0], nearer, 1)
            else:
                mask = search.smaller(here.fits[0], goal, rounds)
            if not np.array_equal(mask, here.mask):
                step = run.record(here := problem.evaluate(run.kappa, mask, here))
                errors.append(here.error)
            if goal.most is not None:
                run.choose(step)
            elif errors[-1] > _OUT_OF_THE_RUNNING * min(errors):
                break
            rounds -= 1
        return status

    def _cost(self, here: ms.Evaluation) -> int:
        return int(self._goal.cost(self._search.gated.widths(here.mask)))

    def _rounds(self, kept: float) -> int:
        if self._goal.most is None:
            return math.ceil(math.log(kept, _KEPT_WITHOUT_A_SIZE))
        if self._search.is_brief:
            return 1
        is_dense = len(self._search.start.fits[0].training_hessian.blocks()) == 1
        return _ROUNDS if is_dense else max(math.ceil(math.log(kept, _KEPT_IN_A_LARGE_ROUND)), 1)

    def _announce(self, here: ms.Evaluation, rounds: int) -> None:
        search, clock = self._search, self._search.clock
        text = f"{search.ranker.name}: validation error {here.error:.5g} with {here.mask.sum():,} units"
        ticks = len(here.fits[0].training_hessian.blocks()) + len(search.data.batches) * (
            1 if search.is_brief else 4
        )
        clock.stage(text, clock.done + (_SHARE_FOR_THE_ROUNDS - clock.done) / rounds, ticks)


def _on_the_way(here: Ints, end: Ints, rounds: int) -> Ints:
    return np.asarray(
        np.maximum(np.floor(here * np.divide(end, here) ** (1 / rounds) + 1e-6), end), dtype=np.intp
    )
