"""A strategy that hands the search to another library."""

from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import numpy as np

import modelsel as ms
from modelsel_example._fields import count, positive


@attrs.frozen
class Optuna(ms.SelectionStrategy):
    """Search kappa with Optuna's TPE sampler, which needs no gradient.

    Args:
        trials: How many kappa to try. The first is the starting one.
        decades: How far each entry may move from its start, in powers of ten.
    """

    trials: int = attrs.field(default=40, validator=count)
    decades: float = attrs.field(default=3.0, validator=positive)

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        import optuna  # here, since every installed plugin is imported when any name is looked up

        best = problem.evaluate(run.kappa, run.mask, run.start)
        run.record(best)
        centre = np.where(run.kappa > 0, run.kappa, problem.default_kappa)
        names = [str(entry) for entry in range(problem.n_kappa)]
        with _quiet():
            sampler = optuna.samplers.TPESampler(seed=int(run.rng.integers(2**32)))
            study = optuna.create_study(sampler=sampler)
            for _ in range(self.trials - 1):
                trial = study.ask()
                powers = np.array([trial.suggest_float(name, -self.decades, self.decades) for name in names])
                evaluation = problem.evaluate(centre * 10**powers, run.mask, start=best)
                run.record(evaluation)
                study.tell(trial, evaluation.error)
                best = min(best, evaluation, key=lambda tried: tried.error)
        return ms.Status.BUDGET  # a sampler has no test of convergence


@contextmanager
def _quiet() -> Iterator[None]:
    import optuna

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
