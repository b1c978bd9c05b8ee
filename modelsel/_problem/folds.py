"""Training on each fold and on all rows, and where each of those fits starts."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, read_only
from modelsel._objective.point_on import point_on
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.fit_state import FitState
from modelsel._problem.leave_one_out.evaluation import LeaveOneOutEvaluation
from modelsel._problem.marginal.system import Systems
from modelsel._solvers.banded.sizes import require_room
from modelsel._solvers.choice import Form, Solvers, blas_threads, form_of, starts_from_all_rows
from modelsel._solvers.solver import Solution, Solver

Start = Evaluation | Fit | Solution | None


class Folds:
    """A task's solvers, with their caches. Nothing is computed before the first fit.

    `like` are the folds of a task that differs only by its targets, whose work on X is then shared.
    """

    def __init__(self, task: Task, like: "Folds | None" = None) -> None:
        self._task = task
        self._solvers: Solvers = Solvers(task, like._solvers.bands if like else None)
        solvers = self._solvers
        self.starts = solvers.starts
        self._moved: Folds | None = None
        self._whole = solvers.solver(task.data.rows)
        self.systems = Systems(solvers, self._whole)
        self._pairs = [
            (solvers.solver(train), solvers.held_out(train, held)) for train, held in task.splits.pairs
        ]
        masses = np.array([held_out.mass for _, held_out in self._pairs] or [1.0])
        self._shares = read_only(masses / masses.sum())
        validated = (
            [task.data.rows]
            if task.splits.is_leave_one_out
            else [held.rows[held.own] for _, held in self._pairs]
        )
        self.n_validation_rows = (
            task.data.count(np.flatnonzero(np.bincount(np.concatenate(validated)))) if validated else 0
        )

    def fit(self, kappa: Floats, mask: Bools, start: Start, max_steps: int) -> Fit:
        with blas_threads(self._task):
            return self._train(self._at(kappa)._whole, None, kappa, mask, self.single(start), max_steps)

    def evaluate(self, kappa: Floats, mask: Bools, start: Start, max_steps: int) -> Evaluation:
        if self._task.splits.is_leave_one_out:
            return LeaveOneOutEvaluation([self.fit(kappa, mask, start, max_steps)], self._shares)
        if form_of(self._task) is Form.BANDED:
            require_room(self._task, len(self._pairs))
        if start is None and len(self._pairs) > 1 and starts_from_all_rows(self._task):
            start = self.fit(kappa, mask, None, max_steps)
        if isinstance(start, Evaluation) and len(start.fits) == len(self._pairs):
            starts: list[Solution | None] = [state_of(fit).solution for fit in start.fits]
        else:
            starts = [self.single(start)] * len(self._pairs)

        pairs = self._at(kappa)._pairs

        def train(fold: int) -> Fit:
            fit = self._train(*pairs[fold], kappa, mask, starts[fold], max_steps)
            fit.validation_error  # noqa: B018  (now, while the folds share the cores or the passes)
            return fit

        with blas_threads(self._task):
            fits = self._solvers.over_folds(train, range(len(starts)))
        if (kappa < 0).any():
            self.fit(kappa, mask, None, max_steps)  # raises now if the final training would find no minimum
        return Evaluation(fits, self._shares)

    def untrained(self, kappa: Floats, mask: Bools, given: Solution) -> Fit:
        """Wrap the caller's weights as a fit, the form in which a strategy expects its start."""
        return Fit(FitState(self._solvers, self._at(kappa)._whole, None, kappa, mask, given))

    def _train(
        self,
        solver: Solver,
        held_out: Sample | None,
        kappa: Floats,
        mask: Bools,
        start: Solution | None,
        max_steps: int,
    ) -> Fit:
        solution = solver.train(kappa, mask, start, max_steps)
        return Fit(FitState(self._solvers, solver, held_out, kappa, mask, solution))

    def _at(self, kappa: Floats) -> "Folds":
        """Return the folds of the model at the hyperparameters in `kappa`. The latest are kept, with their caches."""
        task = self._task
        values = kappa[task.n_penalties :]
        for folds in (self, self._moved):
            if folds and np.array_equal(values, folds._task.hyperparameters):
                return folds
        with blas_threads(task):
            self._moved = Folds(attrs.evolve(task, model=task.model.with_hyperparameters(values.copy())))
        return self._moved

    def single(self, start: Start) -> Solution | None:
        """Choose one set of weights to start from. Of a nonlinear model's folds, it is the best on all rows."""
        if not isinstance(start, Evaluation):
            return state_of(start).solution if isinstance(start, Fit) else start
        states = [state_of(fit) for fit in start.fits]
        if self._task.model.is_linear or len(states) == 1:
            return states[0].solution
        costs = [
            point_on(self._whole.sample, each.solution.weights).error + each.penalty.value()
            for each in states
        ]
        return states[np.argmin(costs)].solution
